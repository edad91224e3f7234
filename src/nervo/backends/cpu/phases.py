"""Order the kernels into phases, between which the threads wait for each other, and update state in place."""

from collections import defaultdict
from dataclasses import dataclass

from nervo.backends.cpu.loops import Axis, Buffer, Index, Kernel, Store, Transposition, walk
from nervo.backends.cpu.lowering import Lowering
from nervo.backends.cpu.schedule import WORTH_SHARING, Hardware, Schedule, schedule
from nervo.graph.node import inputs_first


@dataclass(frozen=True)
class Plan:
    phases: list[list[Schedule]]
    overwrites: dict[Buffer, Buffer]  # a state's next value, and the state whose memory it takes

    @property
    def cycles(self) -> float:
        """A rough count for one full batch on one core."""
        return sum(each.cycles for phase in self.phases for each in phase)


def is_shared(each: Schedule) -> bool:
    return each.split is not None or (isinstance(each.kernel, Transposition) and each.cycles > WORTH_SHARING)


def plan(lowering: Lowering, hardware: Hardware) -> Plan:
    schedules = [each for kernel in lowering.kernels for each in schedule(kernel, hardware)]
    writers: dict[Buffer, list[Schedule]] = defaultdict(list)
    readers: dict[Buffer, list[Schedule]] = defaultdict(list)
    after: dict[Schedule, list[Schedule]] = {}

    def add(each: Schedule) -> None:
        after[each] = [
            writer for buffer in each.kernel.reads | each.kernel.writes for writer in writers[buffer]
        ]
        for buffer in each.kernel.writes:
            writers[buffer].append(each)
        for buffer in each.kernel.reads:
            readers[buffer].append(each)

    for each in schedules:
        add(each)

    overwrites = {}
    for state, next_value in lowering.updates:
        (writer,) = writers[next_value]
        others = [reader for reader in readers[state] if reader is not writer]
        if _reads_in_step(writer, state, next_value) and writer not in inputs_first(
            others, after.__getitem__
        ):
            overwrites[next_value] = state
            after[writer] += others
        else:
            axes = tuple(map(Axis, state.layout.shape))
            at = tuple(map(Index.of, axes))
            (copy,) = schedule(Kernel(axes, (Store(state[at], next_value[at].load()),)), hardware)
            after[copy] = [writer, *readers[state]]

    position = {each: number for number, each in enumerate(after)}
    phase_of: dict[Schedule, int] = {}
    for each in inputs_first(after, lambda each: sorted(after[each], key=position.__getitem__)):
        # Kernels too small to share all run on one thread, in order, and need not wait for each other.
        phase_of[each] = max(
            (phase_of[x] + (is_shared(x) or is_shared(each)) for x in after[each]), default=0
        )
    phases: list[list[Schedule]] = [[] for _ in range(max(phase_of.values(), default=0) + 1)]
    for each, phase in phase_of.items():
        phases[phase].append(each)
    return Plan(phases, overwrites)


def _reads_in_step(writer: Schedule, state: Buffer, next_value: Buffer) -> bool:
    """Whether the kernel reads each element of the state only just before it writes that element."""
    kernel = writer.kernel
    assert isinstance(kernel, Kernel)
    written = next(store.element.indices for store in kernel.stores if store.element.buffer is next_value)
    summed = [x.detail for x in walk([kernel.reduction] if kernel.reduction else []) if x.op == "load"]
    return all(x.indices == written and x not in summed for x in kernel.loads if x.buffer is state)
