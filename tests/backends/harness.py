"""Run one graph on both back ends, with the compiled code watched for stray memory accesses."""

import ctypes
import mmap
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field, replace

import numpy as np
import pytest
import scipy.sparse

from nervo.backends import BACKENDS, Batches, Target
from nervo.backends.cpu import driver, machine, phases, schedule
from nervo.backends.cpu.layout import address, round_up
from nervo.graph import ROWS, Graph, leaf

DATA_ROWS = 23
PAGE = mmap.PAGESIZE


@dataclass
class Case:
    """A graph under construction, with random values for its leaves."""

    target: Target
    random: np.random.Generator = field(default_factory=lambda: np.random.default_rng(0))
    data: dict = field(default_factory=dict)
    states: dict = field(default_factory=dict)
    outputs: list = field(default_factory=list)
    updates: dict = field(default_factory=dict)

    def values(self, shape, kind="float"):
        if kind == "float":
            return self.random.uniform(-1, 1, shape).astype(self.target.dtype)
        return (
            self.random.integers(-3, 12, shape, np.int32)
            if kind == "int"
            else self.random.random(shape) < 0.5
        )

    def input(self, *row_shape, kind="float"):
        self.data[name := f"x{len(self.data)}"] = self.values((DATA_ROWS, *row_shape), kind)
        return leaf("input", name, (ROWS, *row_shape), kind)

    def sparse_input(self, columns):
        dense = self.values((DATA_ROWS, columns)) * self.values((DATA_ROWS, columns), "bool")
        dense[::4] = 0
        self.data[name := f"x{len(self.data)}"] = scipy.sparse.csr_array(dense)
        return leaf("sparse_input", name, (ROWS, columns))

    def state(self, *shape, kind="float"):
        name = f"w{len(self.states)}"
        self.states[name] = np.asarray(self.values(self.target.array_shape(shape), kind))
        return leaf("state", name, shape, kind)

    def update(self, state, value):
        self.updates[state.node.name] = value.node

    @property
    def graph(self):
        outputs = tuple((f"y{number}", y.node) for number, y in enumerate(self.outputs))
        return Graph(outputs, tuple(self.updates.items()))

    def batches(self, size=None, period=None, length=None):
        size = size or self.target.capacity
        period = period or size + (size + 1) // 2
        shape = self.target.array_shape((ROWS,), length or period + 1)
        return Batches(self.random.integers(0, DATA_ROWS, shape, np.int32), size, period)

    def program(self, **changes):
        target = replace(self.target, **changes)
        return BACKENDS[target.backend](self.graph, target)

    def run(self, program, batches, threads=1):
        """The outputs and the final state."""
        state = {name: array.astype(_widened(array, program.target)) for name, array in self.states.items()}
        return program.bind(state).run(self.data, batches, threads) | state

    def check(self, batches=None, threads=1, guarded=True):
        """The compiled code gives what the reference gives."""
        batches = batches or self.batches()
        expected = self.run(self.program(backend="numpy"), batches)
        with guard_pages() if guarded else nullcontext():
            actual = self.run(self.program(), batches, threads)
        tolerance = 2e-3 if self.target.dtype == "float32" else 1e-9
        assert actual.keys() == expected.keys()
        for name, value in expected.items():
            assert (actual[name].shape, actual[name].dtype) == (value.shape, value.dtype)
            scale = np.abs(value[np.isfinite(value)].astype(float)).max(initial=1)
            slack = tolerance * scale if value.dtype.kind == "f" else 0
            np.testing.assert_allclose(actual[name], value, 0, slack, err_msg=f"{name} of\n{self.graph}")


def _widened(array, target):
    return target.dtype if array.dtype.kind == "f" else array.dtype


def evaluate(formula, *arrays, backend="numpy", dtype="float64", **target):
    """The formula's results, with each array held as a state."""
    kinds = {"f": "float", "i": "int", "b": "bool"}
    case = Case(Target(backend, dtype, **target))
    case.states = {f"w{number}": np.asarray(array) for number, array in enumerate(arrays)}
    results = formula(*(leaf("state", name, x.shape, kinds[x.dtype.kind]) for name, x in case.states.items()))
    case.outputs = results if isinstance(results, list) else [results]
    values = case.run(case.program(), Batches(np.zeros(1, np.int32), 1, 1))
    values = [values[name][0] for name, _ in case.graph.outputs]
    return values if isinstance(results, list) else values[0]


@contextmanager
def eager_threads():
    """Share even the smallest kernels among threads."""
    with pytest.MonkeyPatch.context() as patch:
        for module in (schedule, phases):
            patch.setattr(module, "WORTH_SHARING", 0)
        for name in ("CYCLES_PER_THREAD_AND_BATCH", "CYCLES_PER_THREAD_AND_CALL"):
            patch.setattr(machine, name, 1e-9)
        digest = machine.compiler_digest()
        patch.setattr(machine, "compiler_digest", lambda: f"{digest} with eager threads")
        yield


@contextmanager
def small_caches():
    """Treat even the smallest tensors as too large for the caches."""
    with pytest.MonkeyPatch.context() as patch:
        for name, value in {"CACHE_BYTES": 0, "PANEL_BYTES": 8192, "PANEL_READS": 1}.items():
            patch.setattr(schedule, name, value)
        digest = machine.compiler_digest()
        patch.setattr(machine, "compiler_digest", lambda: f"{digest} with small caches")
        yield


def memory_at(start, size):
    return np.frombuffer((ctypes.c_char * size).from_address(int(start)), np.uint8)


def _size_of(buffer, target):
    return buffer.layout.size * target.dtype_of(buffer.kind).itemsize


def buffer_bytes(bound, arrays):
    """The size of each state, input and output in a call, by its place in the table."""
    outside = enumerate(bound.program.module.outside, len(driver.ARGUMENTS))
    sizes = {slot: _size_of(buffer, bound.program.target) for slot, buffer in outside}
    return sizes | {slot: array.nbytes for (slot, _), array in zip(bound._slots, arrays, strict=True)}


def _forbid(start):
    assert ctypes.CDLL(None).mprotect(ctypes.c_void_p(start), ctypes.c_size_t(PAGE), 0) == 0


def _pages(size):
    """Bytes that read as NaN, so that a value used before it is written shows."""
    memory = np.frombuffer(mmap.mmap(-1, size), np.uint8)
    memory[:] = 0xFF
    return memory


def _guarded(source):
    """A copy of some bytes that ends where a forbidden page begins."""
    end = round_up(source.size, PAGE)
    memory = _pages(end + PAGE)
    _forbid(address(memory) + end)
    memory[end - source.size : end] = source
    return memory[end - source.size : end]


@contextmanager
def guard_pages():
    """End every buffer at a forbidden page, so that an access past its end stops the process."""

    def pack(buffers, target):
        offsets, size = {}, 0
        for buffer in buffers:
            size += round_up(_size_of(buffer, target), PAGE) + PAGE
            offsets[buffer] = size - PAGE - _size_of(buffer, target)
        return offsets, size + PAGE

    def call(self, table, threads, arrays):
        module, target = self.program.module, self.program.target
        saved, slot = list(table), driver.ARGUMENTS.index("workspace")
        workspace, constants = _pages(module.workspace_bytes), memory_at(table[slot], module.workspace_bytes)
        for buffer, offset in module.offsets.items():
            end = offset + _size_of(buffer, target)
            if buffer.role == "constant":
                workspace[offset:end] = constants[offset:end]
            _forbid(address(workspace) + end)
        table[slot] = address(workspace)
        sizes = buffer_bytes(self, arrays)
        copies = {slot: _guarded(memory_at(saved[slot], size)) for slot, size in sizes.items() if size}
        for slot, copy in copies.items():
            table[slot] = address(copy)
        plain_call(self, table, threads, arrays)
        for slot, copy in copies.items():
            memory_at(saved[slot], copy.size)[:] = copy
        table[:] = saved

    plain_call = machine.CompiledMachine._call
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(driver, "pack", pack)
        patch.setattr(machine.CompiledMachine, "_call", call)
        yield
