"""Decide how each loop nest runs: the axis along the lanes, the register tile, and the threads' shares.

Each choice takes the lowest of some rough cycle counts. None depends on the number of threads at run time,
and each sum is made by one thread in one order, so results do not either.
"""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import lru_cache

from nervo.backends.cpu.layout import lane_axis, padded_layout, vector_width
from nervo.backends.cpu.loops import Axis, Buffer, Element, Expr, Index, Kernel, Store, Transposition, walk

# Costs, in cycles.
INSTRUCTION = 0.5
ADD_LATENCY = 4.0
ACROSS_LANES = 6.0
TILE_OVERHEAD = 12.0
TRANSPOSE_PER_ELEMENT = 0.25
BETWEEN_CORES_PER_ELEMENT = 0.5
WORTH_SHARING = 1500.0
SLOW = {"exp", "expm1", "log", "log1p", "tanh", "expit", "erf", "sin", "cos", "power", "sqrt", "divide"}

CACHE_BYTES = 384 * 1024  # what a core's second cache can be trusted to hold
PANEL_BYTES = 256 * 1024
PANEL_READS = 5  # fewer would not repay the copy


@dataclass(frozen=True)
class Hardware:
    lanes: int
    registers: int
    cores: int
    float_bytes: int
    members: bool  # every kernel's last axis is the members', and takes the lanes


@dataclass(frozen=True)
class Panel:
    """One factor of a product, copied out a few tiles at a time in the order in which it will be read."""

    factor: Expr
    tiles: int


@dataclass(frozen=True, eq=False)
class Schedule:
    kernel: Kernel | Transposition
    cycles: float
    lane: Axis | None = None
    width: int = 1
    tile: dict[Axis, int] = field(default_factory=dict)  # accumulators along each tiled axis, outermost first
    split: Axis | None = None
    panel: Panel | None = None
    distant: tuple[
        Element, ...
    ] = ()  # what a tile is finished with, if it is too large to be in a near cache

    def steps(self, axis: Axis) -> int:
        """Vectors along the lane axis, and elements along any other."""
        return -(-axis.extent // self.width) if axis is self.lane else axis.extent

    def tiles(self, axis: Axis) -> int:
        return -(-self.steps(axis) // self.tile.get(axis, 1))


def schedule(kernel: Kernel, hardware: Hardware) -> list[Schedule]:
    """The kernel's schedule, among those of any kernels that it is better off with."""
    if kernel.reduction is None:
        best = min(_plain(kernel, hardware), key=lambda option: option.cycles)
        return [_shared(kernel, best, hardware)]
    best, misfits = min(_tiled(kernel, kernel.reduction, hardware), key=lambda option: option[0].cycles)
    if parts := _in_two(kernel, kernel.reduction, best, hardware):
        return [each for part in parts for each in schedule(part, hardware)]
    copies = {
        element.buffer: replace(
            element.buffer,
            role="scratch",
            layout=padded_layout(element.buffer.layout.shape, element.dimension_of(best.lane)),
        )
        for element in misfits
        if best.lane
    }
    kernel = kernel.substitute(
        lambda x: (
            copies[x.detail.buffer][x.detail.indices].load()
            if x.op == "load" and x.detail in misfits
            else None
        )
    )
    best = replace(
        best, kernel=kernel, panel=_panel(kernel, best, hardware), distant=_distant(kernel, best, hardware)
    )
    return [
        *(Schedule(Transposition(a, b), a.layout.size * TRANSPOSE_PER_ELEMENT) for a, b in copies.items()),
        _shared(kernel, best, hardware),
    ]


def _independent(kernel: Kernel, axis: Axis) -> bool:
    """Whether different positions along `axis` can run at once."""
    bounds = [bound for other in kernel.all_axes for bound in other.span or ()]
    return (
        axis.extent > 1
        and not axis.span
        and not any(axis in bound.axes for bound in bounds)
        and (axis not in kernel.axes or _writes_apart(kernel, axis))
    )


def _writes_apart(kernel: Kernel, axis: Axis) -> bool:
    return all(not store.adds or store.element.dimension_of(axis) is not None for store in kernel.stores)


def _lane_options(kernel: Kernel, hardware: Hardware) -> Iterator[Schedule]:
    # Members that each walk a sparse row of their own cannot keep step.
    by_member = hardware.members and _independent(kernel, kernel.axes[-1])
    for lane in kernel.axes[-1:] if by_member else kernel.all_axes[::-1]:
        if _independent(kernel, lane):
            yield Schedule(kernel, 0, lane, vector_width(lane.extent, hardware.lanes))
    if not by_member:
        yield Schedule(kernel, 0)


def _contiguous(element: Element, lane: Axis | None) -> bool:
    return element.flat.stride(lane) in (0, 1)


def _access(element: Element, option: Schedule) -> float:
    return INSTRUCTION if _contiguous(element, option.lane) else ADD_LATENCY + 1.5 * option.width


def _arithmetic(expressions: list[Expr]) -> float:
    work = [x.op for x in expressions if x.op not in ("load", "constant") and not x.is_reduction]
    return INSTRUCTION * (len(work) + 15 * sum(op in SLOW for op in work))


def _finishing(kernel: Kernel) -> list[Element]:
    """What is loaded and stored outside the reduction."""
    loads = [x.detail for x in walk(kernel.roots, into_reductions=False) if x.op == "load"]
    return loads + [store.element for store in kernel.stores]


def _stores_cost(kernel: Kernel, option: Schedule) -> float:
    """Of everything but the reduction."""
    each = _arithmetic(walk(kernel.roots, into_reductions=False))
    each += sum(_access(element, option) for element in _finishing(kernel))
    return each * math.prod(map(option.steps, kernel.axes))


def _plain(kernel: Kernel, hardware: Hardware) -> Iterator[Schedule]:
    for option in _lane_options(kernel, hardware):
        yield replace(option, cycles=_stores_cost(kernel, option))


def _tiled(kernel: Kernel, reduction: Expr, hardware: Hardware) -> Iterator[tuple[Schedule, list[Element]]]:
    """The best tile for each lane axis and pair of tiled axes, with the operands to transpose for it."""
    body = walk(reduction.operands)
    loads = [x.detail for x in body if x.op == "load"]
    free = [axis for axis in kernel.axes if _independent(kernel, axis)]
    outputs = math.prod(axis.extent for axis in kernel.axes)
    for option in _lane_options(kernel, hardware):
        misfits = [element for element in loads if _transposable(element, option.lane)]
        extra = sum(element.buffer.layout.size * TRANSPOSE_PER_ELEMENT for element in misfits)
        if option.lane in reduction.detail:
            extra += outputs * ACROSS_LANES
        elif option.lane is not _natural_lane(kernel, hardware):
            extra += outputs * 1.5
        depth = math.prod(map(option.steps, reduction.detail))
        pairs: list[tuple[Axis, ...]] = [
            pair for pair in itertools.permutations(free, 2) if option.lane is not pair[1]
        ]
        for pair in pairs or [tuple(free[-1:])]:
            costs = tuple(
                (INSTRUCTION if x in misfits else _access(x, option), *(axis in x.flat.axes for axis in pair))
                for x in loads
            )
            work = max(_arithmetic(body), INSTRUCTION)
            cycles, sizes = _best_tile(tuple(map(option.steps, pair)), depth, work, costs, hardware.registers)
            repeats = math.prod(option.steps(axis) for axis in kernel.axes if axis not in pair)
            tile = dict(zip(pair, sizes, strict=True))
            yield replace(option, cycles=cycles * repeats + extra, tile=tile), misfits


def _transposable(element: Element, lane: Axis | None) -> bool:
    return (
        lane is not None
        and not _contiguous(element, lane)
        and element.buffer.layout.lane is not None
        and element.dimension_of(lane) is not None
        and sum(lane in index.axes for index in element.indices) == 1
    )


@lru_cache(maxsize=4096)
def _best_tile(
    steps: tuple[int, ...], depth: int, work: float, loads: tuple[tuple[float, ...], ...], registers: int
) -> tuple[float, tuple[int, ...]]:
    """`loads` holds each load's cost, and then whether it varies along each tiled axis."""
    options = []
    for sizes in itertools.product(*(range(1, min(count, 12) + 1) for count in steps)):
        accumulators = math.prod(sizes)
        held = sizes[0] + 1 if len(sizes) == 2 and sizes[1] > 1 else 2
        if accumulators > 1 and (accumulators + held > registers or accumulators * work > registers):
            continue
        loading = sum(cost * math.prod(itertools.compress(sizes, varies)) for cost, *varies in loads)
        # Loads that fit under the arithmetic still miss the first cache, so fewer is better.
        each = max(accumulators * work, loading, ADD_LATENCY) + 0.3 * loading
        tiles = math.prod(-(-count // size) for count, size in zip(steps, sizes, strict=True))
        options.append((tiles * (each * depth + TILE_OVERHEAD + accumulators), sizes))
    return min(options)


def _panel(kernel: Kernel, best: Schedule, hardware: Hardware) -> Panel | None:
    """A large factor's rows lie far apart, where no cache fetches ahead. A copy pays if it is read often."""
    assert kernel.reduction
    (term,), summed = kernel.reduction.operands, kernel.reduction.detail
    if term.op != "multiply" or len(best.tile) < 2 or any(axis.span for axis in summed):
        return None
    lane, other = best.tile
    factors = [x for x in term.operands if lane in x.axes and other not in x.axes]
    each = math.prod(axis.extent for axis in summed) * best.tile[lane] * best.width * hardware.float_bytes
    touched = sum(buffer.layout.size for buffer in kernel.reads | kernel.writes) * hardware.float_bytes
    large = touched > CACHE_BYTES and best.tiles(other) >= PANEL_READS
    if lane is not best.lane or not factors or not large or each > PANEL_BYTES:
        return None
    return Panel(factors[0], min(PANEL_BYTES // each, best.tiles(lane)))


def _distant(kernel: Kernel, best: Schedule, hardware: Hardware) -> tuple[Element, ...]:
    return tuple(
        element
        for element in _finishing(kernel)
        if element.buffer.layout.size * hardware.float_bytes > 3 * CACHE_BYTES
        and _contiguous(element, best.lane)
    )


def _natural_lane(kernel: Kernel, hardware: Hardware) -> Axis | None:
    extents = tuple(axis.extent for axis in kernel.axes)
    if math.prod(extents) == 1:
        return None
    return kernel.axes[-1 if hardware.members else lane_axis(extents)]


def _in_two(
    kernel: Kernel, reduction: Expr, best: Schedule, hardware: Hardware
) -> tuple[Kernel, Kernel] | None:
    """Cut a kernel where its halves want different lanes."""
    natural = _natural_lane(kernel, hardware)

    def scratch(axes: tuple[Axis, ...]) -> Element:
        return Buffer("scratch", padded_layout(tuple(axis.extent for axis in axes)), "float")[
            map(Index.of, axes)
        ]

    if natural is None and best.lane and len(reduction.detail) > 1 and best.cycles > 20 * TILE_OVERHEAD:
        # One long sum is a single chain of additions; a sum per column is many, and can be shared.
        columns = scratch((best.lane,))
        partial = replace(reduction, detail=tuple(axis for axis in reduction.detail if axis is not best.lane))
        total = replace(reduction, operands=(columns.load(),), detail=(best.lane,))
        first = Kernel((best.lane,), (Store(columns, partial),))
        return first, kernel.substitute(lambda x: total if x is reduction else None)
    has_epilogue = len(kernel.stores) > 1 or kernel.stores[0].value is not reduction
    if (
        best.lane is not natural
        and has_epilogue
        and _stores_cost(kernel, best) > 4 * TILE_OVERHEAD
        and natural
    ):
        sums = scratch(kernel.axes)
        first = Kernel(kernel.axes, (Store(sums, reduction),))
        return first, kernel.substitute(lambda x: sums.load() if x is reduction else None)
    return None


def _shared(kernel: Kernel, best: Schedule, hardware: Hardware) -> Schedule:
    """Split along the axis that balances the threads and makes them read the least of each other's work."""
    cycles = best.cycles + (_stores_cost(kernel, best) if kernel.reduction else 0)

    def cost(axis: Axis) -> float:
        common = {element.buffer for element in kernel.loads if axis not in element.flat.axes}
        # A weight that another core has read must also be won back before its update.
        traffic = sum(buffer.layout.size * (2 if buffer.role == "state" else 1) for buffer in common)
        tiles = best.tiles(axis)
        return cycles * -(-tiles // hardware.cores) / tiles + traffic * BETWEEN_CORES_PER_ELEMENT

    axes = [x for x in kernel.axes if best.tiles(x) > 1 and not x.span and _writes_apart(kernel, x)]
    return replace(
        best, cycles=cycles, split=min(axes, key=cost) if axes and cycles > WORTH_SHARING else None
    )
