"""Keep a long fit's progress in a file, so that a later run of the same job can go on from there."""

import hashlib
import threading
import time
import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from nervo.errors import ModelFileError
from nervo.storage import Saveable, load

SECONDS_BETWEEN_WRITES = 10.0  # so a shorter fit never writes one


@dataclass(frozen=True, eq=False)
class Checkpoint(Saveable):
    job: str  # a digest of the data, the folds, the plan and the seed
    size: tuple[int, int]  # members and epochs, as a time limit left them
    members: dict[int, dict[str, Any]]  # each one's state at its latest look


def digest(parts: Iterable[Any]) -> str:
    total = hashlib.sha256()
    for part in parts:
        total.update(np.ascontiguousarray(part).data if isinstance(part, np.ndarray) else repr(part).encode())
    return total.hexdigest()


class Keeper:
    """Gathers the members' states, from any thread, and writes them now and then. With no path it is idle."""

    def __init__(self, path: Path | None, job: Callable[[], str]) -> None:
        self._path, self._job = path, cache(job)  # hashing the data can wait until there is a file
        self._lock, self._written = threading.Lock(), time.monotonic()
        self._owns_file = False
        self.size: tuple[int, int] | None = None
        self.members: dict[int, dict[str, Any]] = {}
        if path is not None and path.exists():
            found = load(path)
            if not isinstance(found, Checkpoint):
                raise ModelFileError(f"{path} holds a model, not a checkpoint. Choose another path.")
            if found.job == self._job():
                self.size, self.members, self._owns_file = found.size, found.members, True

    def note(self, states: Callable[[], dict[int, dict[str, Any]]]) -> None:
        if self._path is not None:
            with self._lock:
                self.members |= states()
                if time.monotonic() - self._written >= SECONDS_BETWEEN_WRITES:
                    self._write(self._path)

    def close(self, finished: bool) -> None:
        if self._path is not None and self._owns_file:
            self._path.unlink(missing_ok=True) if finished else self._write(self._path)

    def _write(self, path: Path) -> None:
        assert self.size is not None
        try:
            Checkpoint(self._job(), self.size, self.members).save(path)
            self._owns_file = True
        except OSError as error:  # no reason to lose the fit
            warnings.warn(f"Cannot write the checkpoint {path}: {error.strerror}.", stacklevel=1)
        self._written = time.monotonic()
