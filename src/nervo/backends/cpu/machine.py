"""Compile a graph, bind it to memory, and run it on a team of threads."""

import ctypes
import hashlib
import logging
import pickle
import threading
import time
from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path
from typing import Any

import joblib
import numpy as np

from nervo.backends.base import Array, Batches, Poll, Target, check_run, empty_outputs
from nervo.backends.cpu import llvm
from nervo.backends.cpu.cache import cached
from nervo.backends.cpu.driver import ARGUMENTS, Module, ModuleWriter, claims_bytes
from nervo.backends.cpu.layout import address, aligned_zeros, is_placed, place
from nervo.backends.cpu.loops import Buffer
from nervo.backends.cpu.lowering import Lowering
from nervo.backends.cpu.phases import Plan, plan
from nervo.backends.cpu.schedule import Hardware
from nervo.backends.cpu.team import Team
from nervo.errors import ShapeError
from nervo.graph import Graph

CYCLES_PER_THREAD_AND_BATCH = 3e4  # with less, waiting for the other threads costs more than they can save
CYCLES_PER_THREAD_AND_CALL = 2e6  # and so does starting them

_FIRST, _LAST, _THREADS, _CLAIMS = map(ARGUMENTS.index, ("first", "last", "threads", "claims"))
log = logging.getLogger("nervo.compiler")


@cache
def available_cores() -> int:
    """The cores that this process may use, given its affinity and its container's quota."""
    return int(joblib.cpu_count())


def generate(graph: Graph, target: Target, processor: llvm.Processor) -> tuple[Plan, Module]:
    cores = max(available_cores(), 2)
    lanes, float_bytes = processor.lanes(target.dtype), target.dtype_of("float").itemsize
    hardware = Hardware(lanes, processor.registers, cores, float_bytes, bool(target.members))
    planned = plan(Lowering(graph, target), hardware)
    threaded = planned.cycles >= 2 * CYCLES_PER_THREAD_AND_BATCH
    return planned, ModuleWriter(planned, target, processor, threaded).write()


@cache
def compiler_digest() -> str:
    """Of everything but the graph and the target that shapes the code: this compiler, LLVM and the cores."""
    package = Path(__file__).parents[2]
    sources = sorted([*package.glob("backends/**/*.py"), *package.glob("graph/*.py")])
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in sources))
    return f"{digest.hexdigest()} {llvm.VERSION} {available_cores()}"


class CompiledProgram:
    def __init__(self, graph: Graph, target: Target) -> None:
        self.graph, self.target, self.processor = graph, target, llvm.host(target.vector_bytes)
        with llvm.lock:  # so that threads that want the same program compile it once
            entry = cached(f"{compiler_digest()}\n{self.processor}\n{target}\n{graph}", self._compile)
        self.module: Module
        # The entry holds machine code, so unpickling it trusts the cache no further.
        self.cycles, self.module, code = pickle.loads(entry)
        log.debug("graph:\n%s\ncode:\n%s", graph, self.module.text)
        self.entry, self.team = llvm.load(code, self.processor), Team()

    def _compile(self) -> bytes:
        started = time.perf_counter()
        planned, module = generate(self.graph, self.target, self.processor)
        code = llvm.object_code(module.text, self.processor, module.inlined)
        log.info("compiled %d nodes in %.2f s", len(self.graph.nodes), time.perf_counter() - started)
        return pickle.dumps((max(planned.cycles, 1), module, code))

    def bind(self, state: Mapping[str, Array]) -> "CompiledMachine":
        return CompiledMachine(self, state)


class CompiledMachine:
    def __init__(self, program: CompiledProgram, state: Mapping[str, Array]) -> None:
        self.program, module, target = program, program.module, program.target
        self._workspace = aligned_zeros(module.workspace_bytes)
        for buffer, offset in module.offsets.items():
            if buffer.role == "constant":
                dtype = target.dtype_of(buffer.kind)
                strides = [stride * dtype.itemsize for stride in buffer.layout.strides]
                view = np.ndarray(
                    buffer.layout.shape, dtype, self._workspace, self._workspace.start + offset, strides
                )
                view[...] = np.reshape(buffer.values, view.shape)

        self._table = (ctypes.c_int64 * (len(ARGUMENTS) + len(module.outside)))()
        self._table[ARGUMENTS.index("workspace")] = address(self._workspace) + self._workspace.start
        self._slots = [
            (slot, x) for slot, x in enumerate(module.outside, len(ARGUMENTS)) if x.role != "state"
        ]
        self._state = dict(state)
        self._stand_ins: dict[str, Array] = {}  # for arrays that are not laid out as the code expects
        for slot, buffer in enumerate(module.outside, len(ARGUMENTS)):
            if buffer.role == "state":
                array, dtype = state[buffer.name], target.dtype_of(buffer.kind)
                if array.shape != buffer.layout.shape:
                    raise ShapeError(f"{buffer.name} has shape {array.shape}, not {buffer.layout.shape}")
                if not is_placed(array, buffer.layout, dtype):
                    array = self._stand_ins[buffer.name] = place(array, dtype, members=bool(target.members))
                self._table[slot] = address(array)

    def run(
        self, data: Mapping[str, Any], batches: Batches, threads: int = 1, poll: Poll | None = None
    ) -> dict[str, Array]:
        return self.repeater(data, batches, threads, poll)()

    def repeater(
        self, data: Mapping[str, Any], batches: Batches, threads: int = 1, poll: Poll | None = None
    ) -> Callable[[], dict[str, Array]]:
        program, target = self.program, self.program.target
        check_run(program.graph, target, data, batches)
        outputs = empty_outputs(program.graph, target, batches)
        arrays = [
            outputs[buffer.name] if buffer.role == "output" else self._data(buffer, data, batches)
            for _, buffer in self._slots
        ]
        table = type(self._table).from_buffer_copy(self._table)
        for (slot, _), array in zip(self._slots, arrays, strict=True):
            table[slot] = address(array)
        steps = len(batches)
        table[:6] = [0, steps, batches.size, batches.period, len(batches.order), 1]
        is_brief = program.cycles * steps < CYCLES_PER_THREAD_AND_CALL

        def run() -> dict[str, Array]:
            for name, stand_in in self._stand_ins.items():
                stand_in[...] = self._state[name]
            try:
                if is_brief:
                    if poll:
                        poll()
                    self._call(table, 1, arrays)
                else:
                    self._run_in_stretches(table, batches, threads, poll, arrays)
            finally:
                for name, _ in program.graph.updates if self._stand_ins else ():
                    if name in self._stand_ins:
                        self._state[name][...] = self._stand_ins[name]
            return outputs

        return run

    def _run_in_stretches(
        self, table: Any, batches: Batches, threads: int, poll: Poll | None, arrays: list[Array]
    ) -> None:
        program, steps, first = self.program, len(batches), 0
        cycles = program.cycles * min(batches.size, batches.period) / program.target.capacity
        worthwhile = min(cycles / CYCLES_PER_THREAD_AND_BATCH, cycles * steps / CYCLES_PER_THREAD_AND_CALL)
        most = max(min(threads, int(worthwhile)), 1)
        while first < steps:
            if poll:
                poll()
            threads, stretch = program.team.next_call(most, program.cycles)
            last, started = min(first + stretch, steps), time.perf_counter()
            table[_FIRST], table[_LAST], table[_THREADS] = first, last, threads
            self._call(table, threads, arrays)
            if most > 1:
                program.team.record(threads, program.cycles * (last - first), time.perf_counter() - started)
            first = last

    def _data(self, buffer: Buffer, data: Mapping[str, Any], batches: Batches) -> Array:
        array = batches.order if buffer.role == "order" else data[buffer.name]
        array = getattr(array, buffer.part) if buffer.part else array
        return np.ascontiguousarray(array, self.program.target.dtype_of(buffer.kind))

    def _call(self, table: Any, threads: int, arrays: list[Array]) -> None:
        entry = self.program.entry
        if not self.program.module.threaded:
            entry(table, 0)
            return
        claims = (ctypes.c_int64 * (claims_bytes(threads) // 8))()
        table[_CLAIMS] = ctypes.addressof(claims)
        if threads == 1:
            entry(table, 0)
            return

        # Threads are started anew, so none is left to be lost in a fork. They get a table of their own, and
        # hold on to the memory that it names, in case an interrupt leaves them behind.
        def help_out(thread: int, own: Any, *kept: Any) -> None:
            entry(own, thread)

        own = type(table).from_buffer_copy(table)
        helpers = [
            threading.Thread(target=help_out, args=(n, own, claims, arrays, self)) for n in range(1, threads)
        ]
        try:
            for helper in helpers:
                helper.start()
        finally:
            entry(table, 0)  # which returns only when all the work is done, whoever did it
        for helper in helpers:
            helper.join()
