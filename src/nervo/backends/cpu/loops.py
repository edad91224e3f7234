"""Kernels as loop nests: scalar expressions over loop axes, stored into buffers."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

from nervo.backends.cpu.layout import Layout
from nervo.graph import Kind
from nervo.graph.node import inputs_first


@dataclass(frozen=True, eq=False)
class Axis:
    """A loop from 0 to `extent`."""

    extent: int
    rows: bool = False  # it stops early, at the batch's row count
    span: tuple["Expr", "Expr"] | None = None  # its bounds over one sparse row, where `extent` is a guess


# Not loops of a kernel, but known to all: the batch's number, and its first position in the order of rows.
STEP, START = Axis(0), Axis(0)


@dataclass(frozen=True)
class Index:
    """A constant plus multiples of loop axes and of integers loaded from memory."""

    terms: tuple[tuple["Axis | Expr", int], ...] = ()
    offset: int = 0

    @staticmethod
    def of(atom: "Axis | Expr") -> "Index":
        return Index() if isinstance(atom, Axis) and atom.extent == 1 else Index(((atom, 1),))

    def __add__(self, other: "Index | int") -> "Index":
        if isinstance(other, int):
            return Index(self.terms, self.offset + other)
        terms = dict(self.terms)
        for atom, factor in other.terms:
            terms[atom] = terms.get(atom, 0) + factor
        return Index(tuple(terms.items()), self.offset + other.offset)

    def __mul__(self, scale: int) -> "Index":
        return Index(tuple((atom, factor * scale) for atom, factor in self.terms), self.offset * scale)

    @cached_property
    def loaded(self) -> list["Expr"]:
        return [atom for atom, _ in self.terms if isinstance(atom, Expr)]

    @cached_property
    def axes(self) -> frozenset[Axis]:
        direct = frozenset(atom for atom, _ in self.terms if isinstance(atom, Axis))
        return direct.union(*(atom.axes for atom in self.loaded))

    def stride(self, axis: Axis | None) -> int | None:
        """How far one step along `axis` moves this index; None if that depends on the data."""
        if any(axis in atom.axes for atom in self.loaded):
            return None
        return next((factor for atom, factor in self.terms if atom is axis), 0)


@dataclass(eq=False)
class Buffer:
    role: Literal["scratch", "constant", "state", "order", "data", "output"]
    layout: Layout
    kind: Kind
    name: str = ""
    values: tuple[float, ...] = ()  # of a constant
    part: str = ""  # of a sparse matrix: `indptr`, `indices` or `data`

    def __getitem__(self, indices: Iterable[Index]) -> "Element":
        return Element(self, tuple(indices))


@dataclass(frozen=True)
class Element:
    buffer: Buffer
    indices: tuple[Index, ...]

    @cached_property
    def flat(self) -> Index:
        scaled = (
            index * stride for index, stride in zip(self.indices, self.buffer.layout.strides, strict=True)
        )
        return sum(scaled, Index())

    def load(self) -> "Expr":
        return Expr("load", self.buffer.kind, tuple(self.flat.loaded), self)

    def dimension_of(self, axis: Axis) -> int | None:
        """The dimension that `axis` indexes all by itself."""
        return next((d for d, index in enumerate(self.indices) if index.terms == ((axis, 1),)), None)

    def runs_into_padding(self, lane: Axis, writing: bool) -> bool:
        """Whether the spare lanes of the last vector along `lane` can do no harm, and so need no mask."""
        layout = self.buffer.layout
        return (
            layout.lane is not None
            and self.indices[layout.lane] == Index.of(lane)
            and (not writing or layout.shape[layout.lane] == lane.extent)
        )


@dataclass(frozen=True, eq=False)
class Expr:
    """An element-wise primitive, or: `constant` (a number), `load` (an Element), `index` (an Index), `rows`,
    or `sum` and `max` (over a tuple of axes)."""

    op: str
    kind: Kind
    operands: tuple["Expr", ...] = ()
    detail: Any = None
    axes: frozenset[Axis] = field(init=False)

    def __post_init__(self) -> None:
        own = self.detail.flat.axes if self.op == "load" else self.detail.axes if self.op == "index" else ()
        object.__setattr__(self, "axes", frozenset(own).union(*(x.axes for x in self.operands)))

    @property
    def is_reduction(self) -> bool:
        return self.op in ("sum", "max")


def walk(roots: Iterable[Expr], into_reductions: bool = True) -> list[Expr]:
    return inputs_first(roots, lambda x: x.operands if into_reductions or not x.is_reduction else ())


@dataclass(frozen=True)
class Store:
    element: Element
    value: Expr
    adds: bool = False


@dataclass(frozen=True, eq=False)
class Kernel:
    """For every position of `axes`, make the stores. Their values hold at most one reduction between them."""

    axes: tuple[Axis, ...]
    stores: tuple[Store, ...]

    @cached_property
    def roots(self) -> list[Expr]:
        return [x for store in self.stores for x in (store.value, *store.element.flat.loaded)]

    @cached_property
    def reduction(self) -> Expr | None:
        return next((x for x in walk(self.roots) if x.is_reduction), None)

    @cached_property
    def all_axes(self) -> tuple[Axis, ...]:
        return self.axes + (self.reduction.detail if self.reduction else ())

    @cached_property
    def loads(self) -> list[Element]:
        bounds = [x for axis in self.all_axes for x in axis.span or ()]
        return [x.detail for x in walk(self.roots + bounds) if x.op == "load"]

    @cached_property
    def reads(self) -> set[Buffer]:
        return {element.buffer for element in self.loads}

    @cached_property
    def writes(self) -> set[Buffer]:
        return {store.element.buffer for store in self.stores}

    def substitute(self, replacement: Callable[[Expr], Expr | None]) -> "Kernel":
        """This kernel with some of the expressions in its stored values replaced."""
        new: dict[Expr, Expr] = {}
        for x in walk(store.value for store in self.stores):
            operands = tuple(new[operand] for operand in x.operands)
            unchanged = x.op == "load" or operands == x.operands
            new[x] = replacement(x) or (x if unchanged else Expr(x.op, x.kind, operands, x.detail))
        return Kernel(self.axes, tuple(replace(store, value=new[store.value]) for store in self.stores))


@dataclass(frozen=True, eq=False)
class Transposition:
    """Copy a buffer to one of the same shape with another lane axis."""

    source: Buffer
    target: Buffer

    @property
    def reads(self) -> set[Buffer]:
        return {self.source}

    @property
    def writes(self) -> set[Buffer]:
        return {self.target}
