"""Write the loop nests: element-wise kernels, register-tiled reductions, and transpositions."""

import itertools
import math
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace

from nervo.backends.cpu import maths
from nervo.backends.cpu.expressions import Frame, Point
from nervo.backends.cpu.ir import POINTER, Type, Value
from nervo.backends.cpu.loops import Axis, Expr, Kernel, Transposition
from nervo.backends.cpu.schedule import Schedule


def _my_share(frame: Frame, count: Value | int) -> tuple[Value | int, Value | int]:
    if frame.share is None:
        return 0, count
    return frame.share * count // frame.shares, (frame.share + 1) * count // frame.shares


def _divided_up(count: Value | int, size: int) -> Value | int:
    return (count + (size - 1)) // size if size > 1 else count


class LoopNest:
    def __init__(self, kernel: Kernel, schedule: Schedule, frame: Frame) -> None:
        self.kernel, self.schedule, self.frame, self.code = kernel, schedule, frame, frame.code
        self._overlaps = self._last_vector_overlaps()

    def write(self, origin: Point) -> None:
        kernel = self.kernel
        untiled = [axis for axis in kernel.axes if axis not in self.schedule.tile]
        with self._loops(origin, untiled, hoisted=[] if kernel.reduction else kernel.roots) as point:
            if kernel.reduction:
                with self._tiles(point, kernel.reduction) as (firsts, panel):
                    self._tile(point, firsts, panel, kernel.reduction)
            else:
                point.store(kernel.stores, point.evaluate(kernel.roots))

    def _last_vector_overlaps(self) -> bool:
        """Masks are slow, so where work may be done twice, the last vector moves back instead."""
        kernel, lane, pointers = self.kernel, self.schedule.lane, self.frame.pointers
        if kernel.reduction or not lane or lane.rows or lane.extent < self.schedule.width:
            return False
        in_place = {pointers[x].name for x in kernel.reads} & {pointers[x].name for x in kernel.writes}
        if in_place or any(store.adds for store in kernel.stores):
            return False
        accesses = [(x, False) for x in kernel.loads] + [(store.element, True) for store in kernel.stores]
        return any(lane in x.flat.axes and not x.runs_into_padding(lane, writing) for x, writing in accesses)

    @contextmanager
    def _tiles(self, point: Point, reduction: Expr) -> Iterator[tuple[dict[Axis, Value], Value | None]]:
        """Loop over the tiles, giving each one's first steps and its part of the panel, if there is one."""
        code, tile, panel = self.code, self.schedule.tile, self.schedule.panel
        with ExitStack() as loops:
            if panel is None:
                numbers = {x: loops.enter_context(code.loop(*self._range(x, tile[x]))) for x in tile}
                yield {axis: number * tile[axis] for axis, number in numbers.items()}, None
                return
            (lane, across), (other, down) = tile.items()
            vector, each = self._vector, across * math.prod(axis.extent for axis in reduction.detail)
            memory = code.allocate(vector, panel.tiles * each)
            start, stop = map(code.index, self._range(lane, across))
            begin = (
                start
                + loops.enter_context(code.loop(0, _divided_up(stop - start, panel.tiles))) * panel.tiles
            )
            count = (stop - begin).at_most(panel.tiles)

            with self._walk(point, reduction, memory, across) as (inner, row), code.loop(0, count) as number:
                corner = self._corner(lane, (begin + number) * across)
                for shift in range(across):
                    value = self._enter(inner, lane, corner, shift).evaluate([panel.factor])[panel.factor]
                    code.store(row.offset(str(vector), number * each + shift), value)

            first = loops.enter_context(code.loop(*self._range(other, down))) * down
            number = loops.enter_context(code.loop(0, count))
            yield {lane: (begin + number) * across, other: first}, memory.offset(str(vector), number * each)

    @contextmanager
    def _walk(
        self, point: Point, reduction: Expr, panel: Value | None, across: int
    ) -> Iterator[tuple[Point, Value]]:
        """Loop over the terms of a sum, and over the rows of a panel with them."""
        cursor = self.code.variable(panel or Value(self.code, "null", POINTER))
        with self._loops(point, reduction.detail, hot=True) as inner:
            row = cursor.get()
            cursor.set(row.offset(str(self._vector), across))
            yield inner, row

    @property
    def _vector(self) -> Type:
        return Type(self.frame.float_type, self.schedule.width)

    def _corner(self, axis: Axis, first: Value) -> Value:
        """The last tile moves back to overlap its neighbour, so that one loop serves any length."""
        steps, size = self.schedule.steps(axis), self.schedule.tile[axis]
        return first.at_most(steps - size) if steps % size else first

    def _tile(self, point: Point, firsts: dict[Axis, Value], panel: Value | None, reduction: Expr) -> None:
        """Sum a tile in registers, park it on the stack, and finish it in a loop, to keep the code short."""
        code, tile, roots = self.code, self.schedule.tile, self.kernel.roots
        lanes_are_summed = self.schedule.lane in reduction.detail
        result = Type(self.frame.float_type) if lanes_are_summed else self._vector
        parked = code.allocate(result, math.prod(tile.values()))
        if self.schedule.distant:
            self._prefetch(point, firsts)
        corner = {axis: self._corner(axis, first) for axis, first in firsts.items()}
        for number, total in enumerate(self._totals(point, corner, panel, reduction)):
            total = self._across_lanes(total, reduction) if lanes_are_summed else total
            code.store(parked.offset(str(result), number), total)

        with self._within(point, firsts, roots) as (point, slot):
            total = code.load(parked.offset(str(result), slot), result, pure=False)
            point.store(self.kernel.stores, point.evaluate(roots, {reduction: total}))

    @contextmanager
    def _within(
        self, point: Point, firsts: dict[Axis, Value], hoisted: Iterable[Expr] = ()
    ) -> Iterator[tuple[Point, Value]]:
        """Loop over the positions of a tile that no earlier one had, with the number of each one's total."""
        with ExitStack() as loops:
            slot = self.code.index(0)
            for axis, size in reversed(self.schedule.tile.items()):
                point.hoist(hoisted)
                first, count = firsts[axis], self._steps(axis)
                if isinstance(count, int) and count % size == 0:
                    within = loops.enter_context(self.code.loop(0, size))
                    step = first + within
                else:
                    step = loops.enter_context(self.code.loop(first, (first + size).at_most(count)))
                    within = step - self._corner(axis, first)
                point, slot = self._enter(point, axis, step), slot * size + within
            yield point, slot

    def _prefetch(self, point: Point, firsts: dict[Axis, Value]) -> None:
        """Ask for what will finish a tile, so that it arrives while the tile is summed."""
        with self._within(point, firsts) as (inner, _):
            for element in self.schedule.distant:
                inner.prefetch(element)

    def _totals(
        self, point: Point, corner: dict[Axis, Value], panel: Value | None, reduction: Expr
    ) -> list[Value]:
        code, schedule, (term,) = self.code, self.schedule, reduction.operands
        start = code.constant(0 if reduction.op == "sum" else -math.inf, self._vector)
        offsets = list(itertools.product(*(range(size) for size in reversed(schedule.tile.values()))))
        totals = [code.variable(start) for _ in offsets]
        across = next(iter(schedule.tile.values()), 0)
        with self._walk(point, reduction, panel, across) as (inner, row):
            for total, offset in zip(totals, offsets, strict=True):
                here, known = inner, {}
                for axis, shift in zip(reversed(schedule.tile), offset, strict=True):
                    here = self._enter(here, axis, corner[axis], shift)
                if schedule.panel:
                    known[schedule.panel.factor] = code.load(
                        row.offset(str(self._vector), offset[-1]), self._vector
                    )
                before = total.get()
                after = self._combine(
                    before, here.evaluate([term], known)[term].spread(schedule.width), reduction
                )
                # Spare lanes hold anything, NaN too, so they are passed over and not multiplied by zero.
                total.set(
                    inner.mask.select(after, before)
                    if inner.mask and schedule.lane in reduction.detail
                    else after
                )
        return [total.get() for total in totals]

    def _combine(self, a: Value, b: Value, reduction: Expr) -> Value:
        return a + b if reduction.op == "sum" else maths.maximum(a, b)

    def _across_lanes(self, vector: Value, reduction: Expr) -> Value:
        while (half := vector.type.width // 2) > 1:
            low, high = vector.shuffle(vector, range(half)), vector.shuffle(vector, range(half, 2 * half))
            vector = self._combine(low, high, reduction)
        low, high = (
            self.code.emit(f"extractelement {vector}, i32 {lane}", Type(vector.type.element))
            for lane in (0, 1)
        )
        return self._combine(low, high, reduction)

    def _steps(self, axis: Axis) -> Value | int:
        count = self.frame.rows if axis.rows and axis.extent > 1 else axis.extent
        return _divided_up(count, self.schedule.width if axis is self.schedule.lane else 1)

    def _range(self, axis: Axis, tile: int = 1) -> tuple[Value | int, Value | int]:
        count = _divided_up(self._steps(axis), tile)
        return _my_share(self.frame, count) if axis is self.schedule.split else (0, count)

    def _enter(self, point: Point, axis: Axis, step: Value, shift: int = 0) -> Point:
        if axis is not self.schedule.lane:
            return point.at(axis, step, shift)
        width = self.schedule.width
        if self._overlaps:
            return replace(
                point.at(axis, (step * width).at_most(axis.extent - width)), lane=axis, width=width
            )
        return point.along(axis, width, step * width, shift * width)

    @contextmanager
    def _loops(
        self, point: Point, axes: Iterable[Axis], hoisted: Iterable[Expr] = (), hot: bool = False
    ) -> Iterator[Point]:
        """The lanes go innermost, and a sparse row inside the loops that say which row it is."""
        with ExitStack() as loops:
            for axis in sorted(axes, key=lambda axis: (axis is self.schedule.lane, axis.span is not None)):
                point.hoist(hoisted)
                start, stop = self._range(axis)
                if axis.span:
                    bounds = point.evaluate(axis.span)
                    start, stop = (bounds[bound].convert("sext", "i64") for bound in axis.span)
                point = self._enter(point, axis, loops.enter_context(self.code.loop(start, stop, hot)))
            yield point


def write_transposition(copy: Transposition, frame: Frame, lanes: int) -> None:
    """In square blocks, each turned over in registers by swapping ever smaller corners."""
    code, source, target = frame.code, copy.source.layout, copy.target.layout
    assert source.lane is not None and target.lane is not None
    shortest = min(lanes, source.shape[source.lane], source.shape[target.lane])
    width = 1 << shortest.bit_length() - 1
    element = frame.memory_type(copy.source.kind)
    origin, destination = frame.pointers[copy.source], frame.pointers[copy.target]
    with ExitStack() as loops:
        others = [axis for axis in range(len(source.shape)) if axis not in (source.lane, target.lane)]
        for axis in (*others, source.lane, target.lane):
            length, block = source.shape[axis], 1 if axis in others else width
            blocks = _divided_up(length, block)
            step = loops.enter_context(
                code.loop(*_my_share(frame, blocks) if axis == source.lane else (0, blocks))
            )
            position = (step * block).at_most(length - block)
            origin = origin.offset(element, position * source.strides[axis])
            destination = destination.offset(element, position * target.strides[axis])
        rows = [
            code.load(origin.offset(element, row * source.strides[target.lane]), Type(element, width))
            for row in range(width)
        ]
        for distance in (1 << bit for bit in range(width.bit_length() - 1)):
            upper = [width + lane - distance if lane & distance else lane for lane in range(width)]
            lower = [width + lane if lane & distance else lane + distance for lane in range(width)]
            rows = [
                rows[row & ~distance].shuffle(rows[row | distance], lower if row & distance else upper)
                for row in range(width)
            ]
        for number, row in enumerate(rows):
            code.store(destination.offset(element, number * target.strides[source.lane]), row)
