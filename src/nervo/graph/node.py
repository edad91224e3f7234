"""The form of a graph: immutable nodes, each one primitive applied to earlier nodes."""

import enum
import weakref
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, TypeVar

from nervo.errors import ShapeError
from nervo.graph.locks import fork_safe_lock
from nervo.graph.refusal import refuse


class Rows(enum.Enum):
    """The batch axis, whose length is known only when a graph runs."""

    ROWS = "rows"

    def __repr__(self) -> str:
        return "ROWS"

    def __index__(self) -> int:
        refuse(
            "the batch axis has no fixed length",
            "Use np.zeros_like(x) for an array of x's shape, and scope.random() for noise.",
        )


ROWS = Rows.ROWS
Shape = tuple[int | Rows, ...]
# "int" is 32 bits and wraps. The precision of "float" is chosen when a graph is run, not when it is traced.
Kind = Literal["bool", "int", "float"]


@dataclass(frozen=True, eq=False, repr=False)
class Node:
    """One value of a graph. Equal nodes are one object, so common subexpressions merge as they are built."""

    op: str
    inputs: tuple["Node", ...]
    attributes: tuple[Any, ...]
    shape: Shape
    kind: Kind
    depth: int = 0  # the length of the longest chain of operations that ends here

    @property
    def name(self) -> str:
        """The name of an `input`, `sparse_input` or `state` leaf."""
        return str(self.attributes[0])

    def __repr__(self) -> str:
        return f"{self.op}{list(self.attributes) or ''}: {self.kind}{list(self.shape)}"


_nodes: weakref.WeakValueDictionary[Hashable, Node] = weakref.WeakValueDictionary()
_nodes_lock = fork_safe_lock()


def intern(op: str, inputs: tuple[Node, ...], attributes: tuple[Any, ...], shape: Shape, kind: Kind) -> Node:
    """The one node with these fields."""
    node = Node(op, inputs, attributes, shape, kind, max([x.depth + 1 for x in inputs], default=0))
    with _nodes_lock:
        return _nodes.setdefault((op, inputs, attributes, kind), node)


Item = TypeVar("Item", bound=Hashable)


def inputs_first(roots: Iterable[Item], inputs_of: Callable[[Item], Iterable[Item]]) -> list[Item]:
    """Everything reachable from `roots`, each after its inputs. Iterative, since graphs can be deep."""
    order: list[Item] = []
    seen: set[Item] = set()
    path: list[Item] = []
    unvisited: list[Iterator[Item]] = [iter(roots)]
    while unvisited:
        for item in unvisited[-1]:
            if item not in seen:
                seen.add(item)
                path.append(item)
                unvisited.append(iter(inputs_of(item)))
                break
        else:
            unvisited.pop()
            if path:
                order.append(path.pop())
    return order


@dataclass(frozen=True)
class Graph:
    """What to compute on each batch: named outputs, and new values for named state.

    Every read of a state sees its value from before the batch.
    """

    outputs: tuple[tuple[str, Node], ...]
    updates: tuple[tuple[str, Node], ...] = ()

    def __post_init__(self) -> None:
        for name, node in self.outputs:
            if ROWS in node.shape[1:]:
                raise ShapeError(f"{name} has shape {node.shape}, but the batch axis must come first")
        for named in (self.outputs, self.updates):
            if len(dict(named)) < len(named):
                raise ShapeError(f"the names {[name for name, _ in named]} must all differ")
        leaves: dict[str, Node] = {}
        for node in self.nodes:
            if node.op in ("input", "sparse_input", "state") and leaves.setdefault(node.name, node) != node:
                raise ShapeError(f"{node.name} is both {leaves[node.name]} and {node}")
        for name, node in self.updates:
            state = leaves.get(name)
            if ROWS in node.shape or (state and (state.shape, state.kind) != (node.shape, node.kind)):
                raise ShapeError(f"{node} cannot be the next value of {state or name}")

    @cached_property
    def nodes(self) -> list[Node]:
        return inputs_first((node for _, node in self.outputs + self.updates), lambda node: node.inputs)

    @cached_property
    def inputs(self) -> list[Node]:
        return [node for node in self.nodes if node.op in ("input", "sparse_input")]

    def __str__(self) -> str:
        number = {node: f"%{position}" for position, node in enumerate(self.nodes)}
        lines = [f"{number[node]} = {node!r} {' '.join(number[x] for x in node.inputs)}" for node in number]
        lines += [f"output {name} = {number[node]}" for name, node in self.outputs]
        lines += [f"update {name} = {number[node]}" for name, node in self.updates]
        return "\n".join(line.rstrip() for line in lines)
