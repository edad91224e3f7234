"""Write a plan as one LLVM module: a function for each kernel, and `run`, which loops over batches.

Threads share a phase by claiming its parts. Each takes its own part first, and then any that nobody has
begun, so a thread that is late or descheduled holds up no one, and any one of them can finish the job.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from nervo.backends.base import Target
from nervo.backends.cpu.expressions import Frame, Point
from nervo.backends.cpu.ir import INDEX, POINTER, Function, Type, Value
from nervo.backends.cpu.kernels import LoopNest, write_transposition
from nervo.backends.cpu.layout import LINE_BYTES, round_up
from nervo.backends.cpu.llvm import Processor
from nervo.backends.cpu.loops import START, STEP, Buffer, Kernel
from nervo.backends.cpu.phases import Plan, is_shared
from nervo.backends.cpu.schedule import Schedule

# The first words of the table that `run` is called with. The addresses of outside buffers follow.
ARGUMENTS = ("first", "last", "size", "period", "length", "threads", "claims", "workspace")
INLINE_BELOW_CYCLES = 1500
SPINS = 200
FLUSH_DENORMALS = 0x8040


@dataclass(frozen=True)
class Module:
    text: str
    inlined: bool
    threaded: bool
    outside: list[Buffer]  # state, data and outputs, in the order of their addresses in the table
    offsets: dict[Buffer, int]  # of the other buffers in the workspace
    workspace_bytes: int


class ModuleWriter:
    def __init__(self, plan: Plan, target: Target, processor: Processor, threaded: bool) -> None:
        self.plan, self.target, self.processor, self.threaded = plan, target, processor, threaded
        self.inlined = plan.cycles < INLINE_BELOW_CYCLES
        self.declarations: dict[str, str] = {}
        self.functions: dict[str, str] = {}  # kernels that come out the same are compiled once

    def write(self) -> Module:
        calls = [[self._kernel(each) for each in phase] for phase in self.plan.phases]
        buffers = list(dict.fromkeys(buffer for phase in calls for _, used in phase for buffer in used))
        outside = [buffer for buffer in buffers if buffer.role not in ("scratch", "constant")]
        offsets, size = pack([buffer for buffer in buffers if buffer not in outside], self.target)

        code = Function(self.declarations)
        table = Value(code, "%table", POINTER)
        arguments = {name: _word(table, slot, name in ARGUMENTS[-2:]) for slot, name in enumerate(ARGUMENTS)}
        pointers = {buffer: _word(table, len(ARGUMENTS) + slot, True) for slot, buffer in enumerate(outside)}
        pointers |= {
            buffer: arguments["workspace"].offset("i8", offset) for buffer, offset in offsets.items()
        }
        with self._denormals_flushed(code), code.loop(arguments["first"], arguments["last"]) as step:
            start, rows = self._batch(step, arguments)
            for number, phase in enumerate(calls):
                with self._share(code, (step - arguments["first"]) * len(calls) + number, arguments) as share:
                    for name, used in phase:
                        values = [
                            *(pointers[x] for x in used),
                            rows,
                            start,
                            step,
                            share,
                            arguments["threads"],
                        ]
                        code.do(f"call void @{name}({', '.join(map(str, values))})")

        text = [f"define internal void @{name}{rest}" for rest, name in self.functions.items()]
        text.append(f"define void @run(ptr noalias %table, i64 %thread) nounwind {{\n{code.body}\n}}")
        text += self.declarations.values()
        return Module("\n\n".join(text), self.inlined, self.threaded, outside, offsets, size)

    def _kernel(self, each: Schedule) -> tuple[str, list[Buffer]]:
        """A kernel's function, and the buffers to call it with."""
        kernel, code = each.kernel, Function(self.declarations)
        if isinstance(kernel, Kernel):
            named = [element.buffer for element in kernel.loads] + [x.element.buffer for x in kernel.stores]
        else:
            named = [kernel.source, kernel.target]
        used = list(dict.fromkeys(self.plan.overwrites.get(buffer, buffer) for buffer in named))
        pointers = {x: Value(code, f"%p{used.index(self.plan.overwrites.get(x, x))}", POINTER) for x in named}
        numbers = [Value(code, f"%{name}", INDEX) for name in ("rows", "start", "step", "share", "shares")]
        rows, start, step, share, shares = numbers
        float_type = "float" if self.target.dtype == "float32" else "double"
        frame = Frame(
            code, float_type, pointers, rows, share if self.threaded and is_shared(each) else None, shares
        )
        with code.when(code.constant(1, Type("i1")) if frame.share else share.equals(0)):
            if isinstance(kernel, Kernel):
                LoopNest(kernel, each, frame).write(Point(frame, {START: (start, 0), STEP: (step, 0)}))
            else:
                write_transposition(kernel, frame, self.processor.lanes(self.target.dtype))
        parameters = ", ".join(
            [*(f"ptr noalias %p{number}" for number in range(len(used))), *map(str, numbers)]
        )
        text = f"({parameters}) nounwind {'alwaysinline' if self.inlined else 'noinline'} {{\n{code.body}\n}}"
        return self.functions.setdefault(text, f"kernel{len(self.functions)}"), used

    def _batch(self, step: Value, arguments: dict[str, Value]) -> tuple[Value, Value]:
        """Where a batch starts in the order, and its row count: `Batches.__getitem__` in machine code."""
        if self.target.capacity == 1:
            return step, step.code.index(1)
        size, period = arguments["size"], arguments["period"]
        per_period = (period + size - 1) // size
        periods = step // per_period
        start = periods * period + (step - periods * per_period) * size
        return start, (start + size).at_most((periods + 1) * period).at_most(arguments["length"]) - start

    @contextmanager
    def _denormals_flushed(self, code: Function) -> Iterator[None]:
        """Denormal numbers are a hundred times slower on x86, and decaying moments are full of them."""
        if not self.processor.is_x86:
            yield
            return
        saved = code.variable(code.constant(0, Type("i32")))
        code.call_void("llvm.x86.sse.stmxcsr", saved.pointer)
        code.call_void("llvm.x86.sse.ldmxcsr", code.variable(saved.get() | FLUSH_DENORMALS).pointer)
        yield
        code.call_void("llvm.x86.sse.ldmxcsr", saved.pointer)

    @contextmanager
    def _share(self, code: Function, phase: Value, arguments: dict[str, Value]) -> Iterator[Value]:
        """Run the body for each part of a phase that this thread wins, until all parts are done."""
        if not self.threaded:
            yield code.index(0)
            return
        threads, me, done = arguments["threads"], Value(code, "%thread", INDEX), arguments["claims"]
        trying = code.variable(me)
        with code.repeat_while() as unfinished:
            share = trying.get()
            claim = done.offset("i8", (share + 1) * (2 * LINE_BYTES))  # holds the next phase to be claimed
            with code.when(_observe(claim).equals(phase)):
                swap = code.emit(f"cmpxchg {claim}, {phase}, {phase + 1} acq_rel acquire", INDEX, pure=False)
                with code.when(code.emit(f"extractvalue {{i64, i1}} {swap.name}, 1", Type("i1"))):
                    yield share
                    code.emit(f"atomicrmw add {done}, i64 1 acq_rel", INDEX, pure=False)
            goal, spins = (phase + 1) * threads, code.variable(code.index(0))
            with code.repeat_while() as spinning:
                waiting = _observe(done) < goal
                with code.when(waiting):
                    self._pause(code)
                spins.set(spins.get() + 1)
                spinning.condition = waiting & (spins.get() < SPINS)
            trying.set((share + 1 < threads).select(share + 1, 0))
            with code.when(waiting & trying.get().equals(me)):
                code.call_void("nervo_yield")
            unfinished.condition = waiting

    def _pause(self, code: Function) -> None:
        if self.processor.is_x86:
            code.call_void("llvm.x86.sse2.pause")


def pack(buffers: list[Buffer], target: Target) -> tuple[dict[Buffer, int], int]:
    """Each buffer's offset in the workspace, and the workspace's size, in bytes."""
    offsets, size = {}, 0
    for buffer in buffers:
        offsets[buffer] = size
        size += round_up(buffer.layout.size * target.dtype_of(buffer.kind).itemsize, LINE_BYTES)
    return offsets, size


def claims_bytes(threads: int) -> int:
    return (threads + 1) * 2 * LINE_BYTES


def _word(table: Value, slot: int, is_pointer: bool) -> Value:
    return table.code.load(table.offset("i64", slot), POINTER if is_pointer else INDEX)


def _observe(counter: Value) -> Value:
    return counter.code.emit(f"load atomic i64, {counter} acquire, align 8", INDEX, pure=False)
