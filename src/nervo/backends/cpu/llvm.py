"""Every call into LLVM: describe the processor, turn IR into object code, and load that code."""

import ctypes
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

import llvmlite.binding as llvm
import numpy as np

from nervo.graph.locks import fork_safe_lock

VERSION = ".".join(map(str, llvm.llvm_version_info))
lock = fork_safe_lock()


@dataclass(frozen=True)
class Processor:
    triple: str
    name: str
    features: str
    vector_bytes: int
    registers: int

    @property
    def is_x86(self) -> bool:
        return self.triple.startswith("x86_64")

    def lanes(self, dtype: str) -> int:
        return self.vector_bytes // np.dtype(dtype).itemsize


NEON = Processor("aarch64-unknown-linux-gnu", "generic", "+neon", 16, 32)


@cache
def host(vector_bytes: int | None = None) -> Processor:
    """This machine's processor, with vectors of its widest kind or of the size asked for."""
    triple, features = llvm.get_process_triple(), llvm.get_host_cpu_features()
    widest = 64 if features.get("avx512vl") else 32 if features.get("avx") else 16
    vector_bytes = vector_bytes or widest
    text, registers = features.flatten(), 32 if widest == 64 or not triple.startswith("x86_64") else 16
    if (widest, vector_bytes) == (64, 32):  # as a processor with AVX2 alone would run it
        text, registers = text + ",-avx512f", 16
    return Processor(triple, llvm.get_host_cpu_name(), text, vector_bytes, registers)


@cache
def _start() -> None:
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    if sys.platform == "win32":
        give_way = ctypes.windll.kernel32.SwitchToThread
    else:
        give_way = ctypes.CDLL(None).sched_yield
    llvm.add_symbol("nervo_yield", ctypes.cast(give_way, ctypes.c_void_p).value)


def _target_machine(processor: Processor) -> Any:
    _start()
    target = llvm.Target.from_triple(processor.triple)
    return target.create_target_machine(cpu=processor.name, features=processor.features, opt=2, jit=True)


def _tidying_passes() -> Any:
    passes = llvm.create_new_module_pass_manager()
    passes.add_sroa_pass()
    passes.add_simplify_cfg_pass()
    passes.add_instruction_combine_pass()
    return passes


def _optimised(text: str, machine: Any, thorough: bool) -> Any:
    module = llvm.parse_assembly(text)
    module.triple, module.data_layout = machine.triple, str(machine.target_data)
    module.verify()
    options = llvm.create_pipeline_tuning_options(speed_level=2)
    options.loop_vectorization = options.slp_vectorization = options.loop_interleaving = False
    with llvm.create_pass_builder(machine, options) as builder:
        # The IR is already vectorised and tiled. Only a tiny step gains from the whole pipeline.
        passes = builder.getModulePassManager() if thorough else _tidying_passes()
        passes.run(module, builder)
        # llvmlite's `close` misses this method, and would leak the whole pipeline at each compilation.
        llvm.newpassmanagers.NewPassManager._dispose(passes)
        passes.detach()
    return module


def object_code(text: str, processor: Processor, thorough: bool) -> bytes:
    with lock:
        machine = _target_machine(processor)
        return bytes(machine.emit_object(_optimised(text, machine, thorough)))


def assembly(text: str, processor: Processor, thorough: bool) -> str:
    with lock:
        machine = _target_machine(processor)
        return str(machine.emit_assembly(_optimised(text, machine, thorough)))


def load(code: bytes, processor: Processor) -> Callable[[Any, int], None]:
    """The object code's `run` function. Calling it releases the GIL."""
    with lock:
        engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), _target_machine(processor))
        engine.add_object_file(llvm.ObjectFileRef.from_data(code))
        engine.finalize_object()
        run: Any = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_int64)(engine.get_function_address("run"))
    run.engine = engine  # the code lives as long as its engine
    return run  # type: ignore[no-any-return]
