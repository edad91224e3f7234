"""The code for Arm processors gives what the reference gives, when run under an emulator."""

import shutil
import subprocess
from functools import partial

import numpy as np
import pytest
from backends.harness import buffer_bytes, eager_threads, memory_at, small_caches
from backends.networks import NETWORKS, dense, trained

from nervo.backends import Target
from nervo.backends.cpu import driver, llvm, machine
from nervo.backends.cpu.layout import LINE_BYTES, round_up

TOOLS = ASSEMBLER, LINKER, EMULATOR = "aarch64-linux-gnu-as", "aarch64-linux-gnu-ld", "qemu-aarch64"
pytestmark = pytest.mark.skipif(not all(map(shutil.which, TOOLS)), reason=f"needs {', '.join(TOOLS)}")

BASE = 0x1000_0000
# A whole program: it calls `run` on the table at the start of its memory, and prints that memory.
START = """
.global _start, nervo_yield
_start:
    ldr x0, =first; mov x1, 0; bl run
    mov x0, 1; ldr x1, =first; ldr x2, =last; sub x2, x2, x1; mov x8, 64; svc 0  // write
    mov x0, 0; mov x8, 93; svc 0  // exit
nervo_yield:
    ret
.section .memory, "aw"
first: .incbin "before"
last:
"""


def run_program(code, memory, folder):
    (folder / "before").write_bytes(memory)
    (folder / "run.o").write_bytes(code)
    run = partial(subprocess.run, cwd=folder, check=True, timeout=60)
    run([ASSEMBLER, "-o", "start.o"], input=START.encode())
    run([LINKER, f"--section-start=.memory={BASE:#x}", "start.o", "run.o", "-o", "program"])
    with (folder / "after").open("wb") as output:
        run([EMULATOR, "./program"], stdout=output)
    return np.fromfile(folder / "after", np.uint8)


@pytest.fixture(autouse=True)
def emulated(monkeypatch, tmp_path):
    """Compile for Arm, and send each call's memory through the emulator."""

    def call(self, table, threads, arrays):
        table, slot = np.array(table), driver.ARGUMENTS.index
        blocks = {n: memory_at(table[n], size) for n, size in buffer_bytes(self, arrays).items()}
        blocks[slot("workspace")] = memory_at(table[slot("workspace")], self.program.module.workspace_bytes)
        blocks[slot("claims")] = np.zeros(driver.claims_bytes(threads), np.uint8)
        memory = bytearray(table.nbytes)
        for number, block in blocks.items():
            memory = memory.ljust(round_up(len(memory), LINE_BYTES), b"\0")
            table[number] = BASE + len(memory)
            memory += block.tobytes()
        memory[: table.nbytes] = table.tobytes()
        after = run_program(self.program.entry, memory, tmp_path)
        for number, block in blocks.items():
            block[:] = after[table[number] - BASE :][: block.size]

    monkeypatch.setattr(llvm, "host", lambda vector_bytes: llvm.NEON)
    monkeypatch.setattr(llvm, "load", lambda code, processor: code)
    monkeypatch.setattr(machine.CompiledMachine, "_call", call)


@pytest.mark.parametrize(
    "target", [Target(capacity=37), Target(capacity=1, dtype="float64")], ids=["many", "one"]
)
@pytest.mark.parametrize("network", NETWORKS)
def test_training_steps(network, target):
    trained(network, target).check(guarded=False)


def test_a_large_step_shared_among_threads():
    """The emulator runs one of the two threads, which must then do the other's work too."""
    with small_caches(), eager_threads():
        trained(dense, Target(capacity=50)).check(threads=2, guarded=False)
