"""A compiled program as a guest in the process: its checks, its memory, and what it leaves behind."""

import gc
import multiprocessing
import re
import sys
import threading
import weakref
from pathlib import Path

import numpy as np
import pytest
from backends.harness import DATA_ROWS, PAGE, Case, eager_threads, evaluate
from backends.networks import dense, sparse, trained

from nervo.backends import Batches, Target, place
from nervo.backends.cpu import llvm, machine, team
from nervo.errors import DataError, ShapeError
from nervo.graph.limits import MOST_DEPTH


def rows(*numbers, size=2):
    return Batches(np.array(numbers, np.int32), size, 10)


def damaged(matrix):
    matrix.indptr[3] = 10**6
    return matrix


@pytest.mark.parametrize("backend", ["cpu", "numpy"])
@pytest.mark.parametrize(
    ("batches", "name", "spoil", "message"),
    [
        (rows(0, DATA_ROWS), "x0", lambda x: x, "rows 0 to 23"),
        (rows(-1), "x0", lambda x: x, "rows -1"),
        (rows(0, size=3), "x0", lambda x: x, "capacity"),
        (rows(0, size=0), "x0", lambda x: x, "capacity"),
        (rows([0, 1]), "x0", lambda x: x, "order of rows"),
        (rows(9), "x1", lambda x: x[:5], "x1 has 5 rows"),
        (rows(0), "x1", lambda x: x[:, 0], "rows of x1"),
        (rows(0), "x0", lambda x: x[:, :7], "rows of x0"),
        (rows(0), "x0", lambda x: x.tocsc(), "CSR"),
        (rows(0), "x0", lambda x: x.toarray(), "CSR"),
        (rows(0), "x0", damaged, "damaged"),
    ],
)
def test_data_that_does_not_fit_is_refused(backend, batches, name, spoil, message):
    case = trained(sparse, Target(backend, capacity=2))
    case.data[name] = spoil(case.data[name])
    with pytest.raises((DataError, ShapeError), match=message):
        case.run(case.program(), batches)


@pytest.mark.parametrize(
    "fields", [{"dtype": "float16"}, {"capacity": 0}, {"members": 0}, {"vector_bytes": 24}]
)
def test_an_impossible_target_is_refused(fields):
    with pytest.raises(ValueError, match=next(iter(fields))):
        Target(**fields)


def test_state_of_the_wrong_shape_is_refused():
    case = trained(dense, Target())
    with pytest.raises(ShapeError, match="w0 has shape"):
        case.program().bind(case.states | {"w0": np.zeros(3)})


def test_no_rows_give_empty_outputs():
    case = trained(dense, Target(capacity=2))
    result = case.run(case.program(), rows())
    assert (result["y0"].shape, result["y1"].shape) == ((0, 3), (0,))


def test_placed_state_and_short_calls_change_nothing(monkeypatch):
    case = trained(dense, Target(capacity=2))
    program, batches = case.program(), case.batches(length=20)
    expected = case.run(program, batches)
    monkeypatch.setattr(team, "CYCLES_PER_CALL", 1)
    monkeypatch.setattr(machine, "CYCLES_PER_THREAD_AND_CALL", 1)
    state = {name: place(array, "float32") for name, array in case.states.items()}
    np.testing.assert_equal(program.bind(state).run(case.data, batches) | state, expected)


@pytest.mark.skipif(not llvm.host().is_x86, reason="denormals are flushed on x86 only")
def test_denormals_are_flushed_only_while_a_program_runs():
    tiny = np.finfo(np.float32).tiny
    assert evaluate(lambda x: x / 4, np.array(tiny), backend="cpu", dtype="float32") == 0
    assert (tiny / np.float32(4)).view(np.int32) > 0


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_child_forked_in_mid_compilation_compiles_and_runs_on_threads():
    case = trained(dense, Target(capacity=64))
    compiling = threading.Event()

    def compile_slowly():
        with llvm.lock:
            compiling.set()
            threading.Event().wait(0.1)

    with eager_threads():
        case.check(threads=2)
        threading.Thread(target=compile_slowly).start()
        compiling.wait()
        child = multiprocessing.get_context("fork").Process(target=case.check, args=(None, 2), daemon=True)
        child.start()
    child.join(30)
    assert child.exitcode == 0


def test_code_lives_as_long_as_a_machine_and_no_longer():
    case = trained(dense, Target(capacity=2))
    batches = case.batches()
    expected = case.run(case.program(), batches)["y0"]
    bound = case.program().bind(case.states)
    engine = weakref.ref(bound.program.entry.engine)
    gc.collect()
    np.testing.assert_array_equal(bound.run(case.data, batches)["y0"], expected)
    del bound
    gc.collect()
    assert engine() is None


@pytest.mark.skipif(sys.platform != "linux", reason="reads the resident size from /proc")
def test_compiling_and_loading_leak_little():
    processor = llvm.host()
    text = "define void @run(ptr %table, i64 %thread) { ret void }"

    def resident_bytes_after(count):
        for _ in range(count):
            llvm.load(llvm.object_code(text, processor, thorough=True), processor)
        gc.collect()
        return int(Path("/proc/self/statm").read_text().split()[1]) * PAGE

    before = resident_bytes_after(50)
    assert resident_bytes_after(200) - before < 200 * 10_000


def test_a_very_deep_graph_is_freed():
    x = Case(Target()).input()
    first = weakref.ref((x := x * 0.123).node)
    for _ in range(MOST_DEPTH - 10):
        x = -x
    del x
    assert first() is None


@pytest.mark.parametrize(("dtype", "lanes"), [("float32", "4s"), ("float64", "2d")])
def test_neon_code_multiplies_and_adds_in_vectors(dtype, lanes):
    target = Target(dtype=dtype, capacity=32)
    _, module = machine.generate(trained(dense, target).graph, target, llvm.NEON)
    assert re.search(rf"fmla\s+v\d+\.{lanes}", llvm.assembly(module.text, llvm.NEON, module.inlined))
