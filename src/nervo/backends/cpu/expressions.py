"""Write the code for expressions and stores at one point of a loop nest."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

from nervo.backends.cpu import maths
from nervo.backends.cpu.ir import Function, Type, Value
from nervo.backends.cpu.loops import Axis, Buffer, Element, Expr, Index, Store, walk
from nervo.graph import Kind
from nervo.graph.node import inputs_first


@dataclass(frozen=True)
class Frame:
    """What a kernel is called with."""

    code: Function
    float_type: str
    pointers: dict[Buffer, Value]
    rows: Value
    share: Value | None  # which of `shares` equal parts of the work to do; None for all of it
    shares: Value

    def element_type(self, kind: Kind) -> str:
        return {"bool": "i1", "int": "i32", "float": self.float_type}[kind]

    def memory_type(self, kind: Kind) -> str:
        return "i8" if kind == "bool" else self.element_type(kind)


@dataclass(frozen=True)
class Point:
    """A position along each axis entered so far; along `lane`, that of the first of `width` lanes."""

    frame: Frame
    # A counter and a constant, kept apart so that a tile shares addresses.
    positions: dict[Axis, tuple[Value, int]]
    lane: Axis | None = None
    width: int = 1
    mask: Value | None = None  # the lanes inside the axis, unless they all are

    def at(self, axis: Axis, position: Value, offset: int = 0) -> "Point":
        return replace(self, positions={**self.positions, axis: (position, offset)})

    def along(self, lane: Axis, width: int, position: Value, offset: int = 0) -> "Point":
        mask = None
        if lane.rows or lane.extent % width:
            remaining = (self.frame.rows if lane.rows else lane.extent) - (position + offset)
            mask = self.frame.code.vector(range(width), "i32") < remaining.convert("trunc", "i32")
        return replace(self.at(lane, position, offset), lane=lane, width=width, mask=mask)

    def hoist(self, roots: Iterable[Expr]) -> None:
        """Evaluate all that is known by now, so that the loops inside find it ready."""
        ready: set[Expr] = set()
        for x in (expressions := walk(roots, into_reductions=False)):
            if not x.is_reduction and x.axes <= self.positions.keys() and ready.issuperset(x.operands):
                ready.add(x)
        self.evaluate(x for x in expressions if x in ready)

    def evaluate(self, roots: Iterable[Expr], known: Mapping[Expr, Value] = {}) -> dict[Expr, Value]:
        """The value of every expression under `roots`: a scalar, unless it varies along the lanes."""
        frame, values = self.frame, dict(known)
        for x in inputs_first(roots, lambda x: () if x in known else x.operands):
            if x in known:
                continue
            element = frame.element_type(x.kind)
            operands = [values[operand] for operand in x.operands]
            match x.op:
                case "constant":
                    values[x] = frame.code.constant(x.detail, Type(element))
                case "rows":
                    values[x] = frame.rows.convert("sitofp", element)
                case "index":
                    first, offset, lanes = self._index(x.detail, values)
                    values[x] = (first + offset + (lanes or 0)).convert("trunc", element)
                case "load":
                    values[x] = self._load(x.detail, values)
                case "cast":
                    values[x] = maths.cast(operands[0], element)
                case _:
                    width = max(operand.type.width for operand in operands)
                    values[x] = maths.OPERATIONS[x.op](*(operand.spread(width) for operand in operands))
        return values

    def store(self, stores: Iterable[Store], values: dict[Expr, Value]) -> None:
        for store in stores:
            element, value = store.element, values[store.value].spread(self.width)
            pointer, mask = self._address(element, values, writing=True)
            if store.adds:
                value = self.frame.code.load(pointer, value.type, mask, pure=False) + value
            self.frame.code.store(
                pointer, value.convert("zext", "i8") if value.type.element == "i1" else value, mask
            )

    def prefetch(self, element: Element) -> None:
        pointer, _ = self._address(element, self.evaluate(element.flat.loaded), writing=False)
        for_reading, into_second_cache, as_data = (
            self.frame.code.constant(n, Type("i32")) for n in (0, 2, 1)
        )
        self.frame.code.call_void("llvm.prefetch.p0", pointer, for_reading, into_second_cache, as_data)

    def _load(self, element: Element, values: dict[Expr, Value]) -> Value:
        width = self.width if self.lane in element.flat.axes else 1
        pointer, mask = self._address(element, values, writing=False)
        value = self.frame.code.load(pointer, Type(self.frame.memory_type(element.buffer.kind), width), mask)
        return maths.cast(value, "i1") if element.buffer.kind == "bool" else value

    def _index(self, index: Index, values: dict[Expr, Value]) -> tuple[Value, int, Value | None]:
        """An index as a scalar, plus a constant, plus what each lane adds."""
        code = self.frame.code
        first, offset, lanes = code.index(0), index.offset, None
        for atom, factor in index.terms:
            if isinstance(atom, Axis):
                position, shift = self.positions[atom]
                first, offset = first + position * factor, offset + shift * factor
                steps = code.vector([lane * factor for lane in range(self.width)], "i64")
                lanes = steps + (lanes or 0) if atom is self.lane else lanes
            elif (loaded := values[atom].convert("sext", "i64") * factor).type.width > 1:
                lanes = loaded + (lanes or 0)
            else:
                first += loaded
        return first, offset, lanes

    def _address(
        self, element: Element, values: dict[Expr, Value], writing: bool
    ) -> tuple[Value, Value | None]:
        """A pointer, or one for each lane, and the mask that keeps the access inside the tensor."""
        memory = self.frame.memory_type(element.buffer.kind)
        first, offset, lanes = self._index(element.flat, values)
        pointer = self.frame.pointers[element.buffer].offset(memory, first).offset(memory, offset)
        if lanes is None or self.lane is None:
            return pointer, None
        if element.flat.stride(self.lane) != 1:
            every_lane = self.frame.code.constant(1, Type("i1", self.width))
            return pointer.offset(memory, lanes), self.mask or every_lane
        return pointer, None if element.runs_into_padding(self.lane, writing) else self.mask
