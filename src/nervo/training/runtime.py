"""Where and how a network's graphs run."""

import math
import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from nervo.backends import BACKENDS, Array, Machine, Target, prepare
from nervo.backends.blank import BlankMachine, is_rehearsal
from nervo.backends.cpu.machine import CompiledProgram, available_cores
from nervo.backends.devices import DEVICES, has_gpu
from nervo.graph import Graph
from nervo.graph.limits import check_graph
from nervo.graph.shapes import with_rows
from nervo.memory import require_memory
from nervo.network import Traced
from nervo.parts.checks import check_choice


@dataclass(frozen=True)
class Runtime:
    dtype: str = "float32"
    backend: str = "cpu"
    n_jobs: int | None = None
    device: str = "cpu"

    def __post_init__(self) -> None:
        object.__setattr__(self, "dtype", np.dtype(self.dtype).name)
        check_choice("dtype", self.dtype, ("float32", "float64"))
        check_choice("backend", self.backend, BACKENDS)
        check_choice("device", self.device, DEVICES)
        if (self.backend, self.device) == ("numpy", "gpu"):
            raise ValueError("backend='numpy' cannot run on a GPU; leave the backend out")
        if self.n_jobs is not None and (not isinstance(self.n_jobs, int | np.integer) or self.n_jobs == 0):
            raise ValueError(f"n_jobs must be None or a whole number other than 0, not {self.n_jobs!r}")

    @property
    def threads(self) -> int:
        """`n_jobs` as in scikit-learn, except that None means every core that this process has been left."""
        if self.n_jobs is None:
            limit = os.environ.get("OMP_NUM_THREADS", "")  # how joblib shares the cores among its workers
            return min(max(int(limit), 1), available_cores()) if limit.isdecimal() else available_cores()
        return int(self.n_jobs) if self.n_jobs > 0 else max(available_cores() + 1 + self.n_jobs, 1)

    @property
    def uses_jax(self) -> bool:
        return self.device == "gpu" or self.backend == "jax"

    def for_prediction(self) -> "Runtime":
        """A model from a GPU must still predict where there is none."""
        on_processor = self.device == "gpu" and (is_rehearsal.get() or not has_gpu())
        return replace(self, device="cpu") if on_processor else self

    def machine(
        self, traced: Traced, state: Mapping[str, Array], capacity: int, members: int | None = None
    ) -> Machine:
        backend = "jax" if self.uses_jax else self.backend
        target = Target(backend, self.dtype, capacity, members, device=self.device)
        if is_rehearsal.get():
            return BlankMachine(traced.graph, target, state)
        require_memory(
            _workspace_bytes(traced.graph, target),
            f"The network's values for a batch of {capacity:,} rows",
            "Use narrower layers, fewer inputs or, in training, smaller batches.",
        )
        return prepare(traced.graph, target).bind(state)


@lru_cache(maxsize=128)
def _workspace_bytes(graph: Graph, target: Target) -> int:
    """What a machine needs beside its state. A graph past the limits is refused before it is compiled."""
    check_graph(graph)
    if target.backend == "numpy":  # which keeps every node's value
        sizes = (math.prod(with_rows(x.shape, target.capacity)) for x in graph.nodes)
        return sum(sizes) * np.dtype(target.dtype).itemsize
    program = prepare(graph, target)
    return program.module.workspace_bytes if isinstance(program, CompiledProgram) else 0  # JAX checks its own
