"""Reverse-mode gradients, derived on the graph with one rule per primitive."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

import numpy as np

from nervo.graph.axes import contract
from nervo.graph.node import ROWS, Node, Shape, inputs_first
from nervo.graph.shapes import fixed, row_size
from nervo.graph.tensor import Tensor, as_tensor, primitive


@dataclass(frozen=True)
class Slope:
    """An element-wise derivative: `factor` where `gate` holds, and exactly zero elsewhere.

    The gate keeps a NaN in the branch that `where` did not choose out of the gradient.
    """

    factor: Any = 1.0
    gate: Any = None

    def __mul__(self, other: "Slope") -> "Slope":
        gates = [gate for gate in (self.gate, other.gate) if gate is not None]
        return Slope(_times(self.factor, other.factor), reduce(np.logical_and, gates) if gates else None)

    def __add__(self, other: "Slope") -> "Slope":
        return Slope(self.value() + other.value(), _either([self.gate, other.gate]))

    def value(self) -> Any:
        return self.factor if self.gate is None else np.where(self.gate, self.factor, 0.0)


def _either(gates: list[Any]) -> Any:
    """The gate of a sum, which is shut only where every term's is."""
    return None if any(gate is None for gate in gates) else reduce(np.logical_or, gates)


def _times(a: Any, b: Any) -> Any:
    if isinstance(a, float) and a == 1:
        return b
    return a if isinstance(b, float) and b == 1 else a * b


def _larger(a: Tensor, b: Tensor) -> Slope:
    """Ties split the gradient evenly; otherwise a stable softplus would have no slope at zero."""
    return Slope(np.where(a == b, 0.5, 1.0), a >= b)


# Element-wise primitives: the derivative by each operand, from the result y and the operands.
SLOPES: dict[str, Callable[..., list[Any]]] = {
    "add": lambda y, a, b: [1.0, 1.0],
    "subtract": lambda y, a, b: [1.0, -1.0],
    "multiply": lambda y, a, b: [b, a],
    "divide": lambda y, a, b: [1 / b, -y * (1 / b)],
    "power": lambda y, a, b: [Slope(b * a ** (b - 1), b != 0), Slope(y * np.log(a), a > 0)],
    "maximum": lambda y, a, b: [_larger(a, b), _larger(b, a)],
    "minimum": lambda y, a, b: [_larger(b, a), _larger(a, b)],
    "where": lambda y, condition, a, b: [0.0, Slope(gate=condition), Slope(gate=~condition)],
    "negative": lambda y, x: [-1.0],
    "cast": lambda y, x: [1.0],
    "absolute": lambda y, x: [np.sign(x)],
    "sqrt": lambda y, x: [Slope(0.5 / y, x != 0)],  # so that a norm has slope 0, not NaN, at the origin
    "exp": lambda y, x: [y],
    "expm1": lambda y, x: [y + 1],
    "log": lambda y, x: [1 / x],
    "log1p": lambda y, x: [1 / (1 + x)],
    "tanh": lambda y, x: [1 - y * y],
    "expit": lambda y, x: [y * (1 - y)],
    "erf": lambda y, x: [np.exp(-x * x) * (2 / math.sqrt(math.pi))],
    "sin": lambda y, x: [np.cos(x)],
    "cos": lambda y, x: [-np.sin(x)],
}
FLAT = ("floor", "stop_gradient")


def _unbroadcast(gradient: Tensor, shape: Shape) -> Tensor:
    added = gradient.ndim - len(shape)
    aligned = zip((0,) * added + shape, gradient.node.shape, strict=True)
    axes = tuple(axis for axis, (before, after) in enumerate(aligned) if before != after)
    return gradient.sum(axes, keepdims=not added).reshape(shape) if axes else gradient


def _unreduce(x: Tensor, operand: Tensor, axes: tuple[int, ...], keep: bool) -> Any:
    shape: Any = operand.node.shape
    return np.broadcast_to(x if keep else np.expand_dims(x, axes), shape)


def _mean(g: Tensor, y: Tensor, x: Tensor, axes: tuple[int, ...], keep: bool) -> list[Any]:
    lengths = tuple(x.node.shape[axis] for axis in axes)
    count = math.prod([primitive("rows", [])] * lengths.count(ROWS), start=row_size(lengths))
    return [_unreduce(g / count, x, axes, keep)]


def _max(g: Tensor, y: Tensor, x: Tensor, axes: tuple[int, ...], keep: bool) -> list[Any]:
    winners = x == _unreduce(y, x, axes, keep)
    return [np.where(winners, _unreduce(g / winners.sum(axes, keepdims=keep), x, axes, keep), 0.0)]


def _concatenate(g: Tensor, y: Tensor, *arguments: Any) -> list[Any]:
    *parts, axis = arguments
    edges = np.cumsum([0, *(fixed(part.node.shape[axis], "split") for part in parts)])
    return [g[*[slice(None)] * axis, edges[i] : edges[i + 1]] for i in range(len(parts))]


def _adjoint_of(op: str) -> Callable[..., list[Any]]:
    return lambda g, y, x, *view: [primitive(op, [g], x.node.shape, *view)]


def _view_of(op: str) -> Callable[..., list[Any]]:
    return lambda g, y, x, shape, *view: [primitive(op, [g], *view)]


# The other primitives: each operand's gradient, from the result's gradient g, the result y and the operands.
PULLBACKS: dict[str, Callable[..., list[Any]]] = {
    "sum": lambda g, y, x, axes, keep: [_unreduce(g, x, axes, keep)],
    "mean": _mean,
    "max": _max,
    "contract": lambda g, y, a, b, i, j, k: [contract(g, b, k, j, i), contract(a, g, i, k, j)],
    "reshape": lambda g, y, x, shape: [g.reshape(x.node.shape)],
    "transpose": lambda g, y, x, axes: [g.transpose(np.argsort(axes).tolist())],
    "broadcast": lambda g, y, x, shape: [_unbroadcast(g, x.node.shape)],
    "concatenate": _concatenate,
    "slice": _adjoint_of("unslice"),
    "unslice": _view_of("slice"),
    "window": _adjoint_of("unwindow"),
    "unwindow": _view_of("window"),
    "take": lambda g, y, table, indices: [primitive("untake", [g, indices], table.node.shape), None],
    "untake": lambda g, y, x, indices, shape: [g[indices], None],
}


@dataclass(frozen=True)
class Term:
    """A share of a gradient, kept as `incoming * slope` through element-wise work.

    The slope then depends on forward values alone: a whole activation with its dropout leaves one tensor
    for the backward pass, and a ReLU leaves only its gate.
    """

    incoming: Tensor
    slope: Slope = Slope()

    def value(self) -> Any:
        factor, gate = self.slope.factor, self.slope.gate
        if gate is None or (isinstance(factor, Tensor) and factor.ndim):
            return _times(self.incoming, self.slope.value())
        return np.where(gate, _times(self.incoming, factor), 0.0)


def _total(terms: list[Term]) -> Term:
    by_incoming: dict[Node, Term] = {}
    for term in terms:
        same = by_incoming.get(term.incoming.node)
        by_incoming[term.incoming.node] = replace(term, slope=same.slope + term.slope) if same else term
    first, *others = by_incoming.values()
    if not others:
        return first
    gate = _either([term.slope.gate for term in by_incoming.values()])
    return Term(sum((term.value() for term in others), first.value()), Slope(gate=gate))


def _operand_terms(node: Node, term: Term, wanted: set[Node]) -> list[tuple[Node, Term]]:
    operands = [Tensor(x) for x in node.inputs]
    if node.op in PULLBACKS:
        results = PULLBACKS[node.op](term.value(), Tensor(node), *operands, *node.attributes)
        return [(x, Term(result)) for x, result in zip(node.inputs, results, strict=True) if x in wanted]
    terms = []
    for x, slope in zip(node.inputs, SLOPES[node.op](Tensor(node), *operands), strict=True):
        if x in wanted:
            chained = Term(term.incoming, term.slope * (slope if isinstance(slope, Slope) else Slope(slope)))
            terms.append(
                (x, chained if x.shape == node.shape else Term(_unbroadcast(chained.value(), x.shape)))
            )
    return terms


def gradients(output: Tensor, variables: Sequence[Tensor]) -> list[Tensor | None]:
    """The gradient of the sum of `output` by each variable; None for one that cannot move it."""
    nodes = inputs_first([output.node], lambda node: node.inputs)
    sources = {variable.node for variable in variables if variable.node.kind == "float"}
    moving = set(sources)
    for node in nodes:
        if node.kind == "float" and node.op not in FLAT and not moving.isdisjoint(node.inputs):
            moving.add(node)

    pending: dict[Node, list[Term]] = defaultdict(list)
    if output.node in moving:
        pending[output.node].append(Term(np.broadcast_to(as_tensor(1.0), output.node.shape)))  # type: ignore[arg-type]
    found: dict[Node, Tensor] = {}
    for node in reversed(nodes):
        if node in pending:
            term = _total(pending.pop(node))
            if node in sources:
                found[node] = term.value()
            if not moving.isdisjoint(node.inputs) and node.op not in FLAT:
                for operand, share in _operand_terms(node, term, moving):
                    pending[operand].append(share)
    return [found.get(variable.node) for variable in variables]
