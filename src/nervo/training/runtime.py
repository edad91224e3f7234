"""Where and how a network's graphs run."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from nervo.backends import BACKENDS, Array, Machine, Target, prepare
from nervo.backends.cpu.machine import available_cores
from nervo.backends.devices import DEVICES, has_gpu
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
        return replace(self, device="cpu") if self.device == "gpu" and not has_gpu() else self

    def machine(
        self, traced: Traced, state: Mapping[str, Array], capacity: int, members: int | None = None
    ) -> Machine:
        backend = "jax" if self.uses_jax else self.backend
        target = Target(backend, self.dtype, capacity, members, device=self.device)
        return prepare(traced.graph, target).bind(state)
