"""A user's part as data: the graphs that it traced to, which can be saved and replayed without its code."""

import inspect
from dataclasses import dataclass, replace
from typing import Any

from nervo.errors import ShapeError
from nervo.graph import ROWS, Graph, Node, Shape, Tensor, leaf
from nervo.graph.primitives import apply
from nervo.graph.tensor import shapes_read
from nervo.parts.names import is_built_in, named
from nervo.parts.scope import Ledger, Part, Scope, Variable, takes_scope

OWN = "own."  # keeps a recorded part's names apart from the trainer's


@dataclass(frozen=True)
class Recording:
    """One call of a part. Its arguments and variables are the graph's `input` and `state` leaves."""

    arguments: tuple[Node, ...]
    mode: tuple[bool, bool] | None  # the scope's `training` and `penalized`, if the part took a scope
    fits_any_shape: bool
    variables: tuple[Variable, ...]
    graph: Graph

    def replay(self, arguments: tuple[Tensor, ...], scope: Scope) -> Tensor:
        declared = {x.name: scope.declare(replace(x, name=x.name.removeprefix(OWN))) for x in self.variables}
        new = {placeholder: x.node for placeholder, x in zip(self.arguments, arguments, strict=True)}
        for node in self.graph.nodes:
            if node.op == "state" and node.name in declared:
                new[node] = declared[node.name].node
            elif node not in new:
                new[node] = apply(node.op, [new[x] for x in node.inputs], *node.attributes)
        for name, node in self.graph.updates:
            scope.update(declared[name], Tensor(new[node]))
        return Tensor(new[self.graph.outputs[0][1]])


def _placeholder(position: int, shape: Shape) -> Tensor:
    if ROWS not in shape:
        return leaf("state", f"argument {position}", shape)
    return leaf("input", f"argument {position}", shape)


def _record(function: Part, shapes: list[Shape], scope: Scope) -> Recording:
    arguments = [_placeholder(position, shape) for position, shape in enumerate(shapes)]
    own = Scope(Ledger(), scope.training, scope.penalized, path=OWN)
    read: list[Node] = []
    token = shapes_read.set(read)
    try:
        result = own.apply(function, *arguments)
    finally:
        shapes_read.reset(token)
    ledger = own.ledger
    graph = Graph((("result", result.node),), tuple(ledger.updates.items()))
    variables = tuple(
        replace(x, shape=None) if x.role == "state" and x.shape == shapes[0] and not read else x
        for x in ledger.variables.values()
    )
    mode = (scope.training, scope.penalized) if takes_scope(function) else None
    return Recording(tuple(x.node for x in arguments), mode, not read, variables, graph)


class Formula:
    """Wraps a user's function. A copy that was saved or pickled has the recordings alone."""

    def __init__(self, name: str, recordings: list[Recording], function: Part | None = None) -> None:
        self.name, self.recordings, self.function = name, recordings, function

    def __call__(self, *arguments: Tensor, scope: Scope) -> Tensor:
        shapes = [x.node.shape for x in arguments]
        candidates = [x for x in self.recordings if x.mode in (None, (scope.training, scope.penalized))]
        recording = next((x for x in candidates if [a.shape for a in x.arguments] == shapes), None)
        if recording is None and self.function is not None:
            self.recordings.append(recording := _record(self.function, shapes, scope))
        if recording is None:
            general = [x for x in candidates if x.fits_any_shape]
            if not general:
                raise ShapeError(
                    f"{self} was saved for other shapes than {shapes}; pass the function itself again"
                )
            ranks = list(map(len, shapes))
            recording = max(general, key=lambda x: [len(a.shape) for a in x.arguments] == ranks)
        return recording.replay(arguments, scope)

    def __reduce__(self) -> tuple[Any, ...]:
        return Formula, (self.name, self.recordings, None if self.recordings else self.function)

    def __deepcopy__(self, memo: Any) -> "Formula":
        return self

    def __repr__(self) -> str:
        return f"Formula({self.name})"


def as_part(given: Any, family: str) -> Any:
    """A name, a built-in part or a user's function, as a part that can be saved."""
    if isinstance(given, str):
        return named(family, given)
    if inspect.isclass(given):
        raise TypeError(f"{given.__name__} is a class; pass an instance, as in {given.__name__}()")
    if given is None or isinstance(given, Formula) or is_built_in(given):
        return given
    if not callable(given):
        raise TypeError(f"{given!r} is neither a function nor a name from nervo.{family}")
    return Formula(getattr(given, "__name__", type(given).__name__), [], given)
