"""Write the loop nests: element-wise kernels, register-tiled reductions, and transpositions."""

import itertools
import math
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager

from nervo.backends.cpu import maths
from nervo.backends.cpu.expressions import Frame, Point
from nervo.backends.cpu.ir import Type, Value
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

    def write(self, origin: Point) -> None:
        kernel = self.kernel
        untiled = [axis for axis in kernel.axes if axis not in self.schedule.tile]
        with self._loops(origin, untiled) as point:
            if kernel.reduction:
                self._tiles(point, kernel.reduction)
            else:
                point.store(kernel.stores, point.evaluate(kernel.roots))

    def _tiles(self, point: Point, reduction: Expr) -> None:
        """Sum a tile in registers, park it on the stack, and finish it in a loop, to keep the code short."""
        code, tile = self.code, self.schedule.tile
        lanes_are_summed = self.schedule.lane in reduction.detail
        result = Type(self.frame.float_type, 1 if lanes_are_summed else self.schedule.width)
        parked = code.allocate(result, math.prod(tile.values()))
        with ExitStack() as loops:
            first, corner = {}, {}
            for axis, size in tile.items():
                first[axis] = loops.enter_context(code.loop(*self._range(axis, size))) * size
                # The last tile moves back to overlap its neighbour, so that one loop serves any length.
                steps = self.schedule.steps(axis)
                corner[axis] = first[axis].at_most(steps - size) if steps % size else first[axis]

            for number, total in enumerate(self._totals(point, corner, reduction)):
                total = self._across_lanes(total, reduction) if lanes_are_summed else total
                code.store(parked.offset(str(result), number), total)

            slot = code.index(0)
            for axis, size in reversed(tile.items()):
                count = self._steps(axis)
                if isinstance(count, int) and count % size == 0:
                    within = loops.enter_context(code.loop(0, size))
                    step = first[axis] + within
                else:
                    step = loops.enter_context(code.loop(first[axis], (first[axis] + size).at_most(count)))
                    within = step - corner[axis]
                point, slot = self._enter(point, axis, step), slot * size + within
            total = code.load(parked.offset(str(result), slot), result, pure=False)
            point.store(self.kernel.stores, point.evaluate(self.kernel.roots, total))

    def _totals(self, point: Point, corner: dict[Axis, Value], reduction: Expr) -> list[Value]:
        schedule, (term,) = self.schedule, reduction.operands
        start = self.code.constant(
            0 if reduction.op == "sum" else -math.inf, Type(self.frame.float_type, schedule.width)
        )
        offsets = list(itertools.product(*(range(size) for size in reversed(schedule.tile.values()))))
        totals = [self.code.variable(start) for _ in offsets]
        with self._loops(point, reduction.detail) as inner:
            for total, offset in zip(totals, offsets, strict=True):
                here = inner
                for axis, shift in zip(reversed(schedule.tile), offset, strict=True):
                    here = self._enter(here, axis, corner[axis], shift)
                before = total.get()
                after = self._combine(before, here.evaluate([term])[term].spread(schedule.width), reduction)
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
        return point.along(axis, width, step * width, shift * width)

    @contextmanager
    def _loops(self, point: Point, axes: Iterable[Axis]) -> Iterator[Point]:
        """The lanes go innermost, and a sparse row inside the loops that say which row it is."""
        with ExitStack() as loops:
            for axis in sorted(axes, key=lambda axis: (axis is self.schedule.lane, axis.span is not None)):
                start, stop = self._range(axis)
                if axis.span:
                    bounds = point.evaluate(axis.span)
                    start, stop = (bounds[bound].convert("sext", "i64") for bound in axis.span)
                point = self._enter(point, axis, loops.enter_context(self.code.loop(start, stop)))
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
