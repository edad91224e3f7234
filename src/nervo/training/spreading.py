"""Hand work to other processes. Only formulas and arrays travel, so each compiles for its own processor."""

import pickle
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from typing import Any, TypeVar

import joblib

Result = TypeVar("Result")


def packed(value: Any) -> bytes:
    import cloudpickle  # which Dask brings, and which can send a part that was defined in a notebook

    return bytes(cloudpickle.dumps(value))


@lru_cache(maxsize=4)
def unpacked(parcel: bytes) -> Any:
    """The same object for the same bytes, so that a worker traces a network once and not for every task."""
    return pickle.loads(parcel)


def on_a_worker() -> bool:
    if (distributed := sys.modules.get("distributed")) is None:
        return False
    try:
        distributed.get_worker()
    except ValueError:
        return False
    return True


def dask_workers() -> int:
    """The threads behind joblib's Dask back end, if it is active. Work that it has spread stays put."""
    if "distributed" not in sys.modules or on_a_worker():
        return 0
    backend, _ = joblib.parallel.get_active_backend()
    return int(backend.effective_n_jobs(-1)) if type(backend).__name__ == "DaskDistributedBackend" else 0


@contextmanager
def sending_arrays() -> Iterator[None]:
    """Dask would rather have them scattered, but what is scattered is lost with its worker."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        yield


def spread(jobs: Sequence[Callable[[], Result]]) -> Iterator[Result]:
    """The jobs' results in order, through joblib's active back end."""
    with sending_arrays():
        # Packed, since joblib would scatter arrays that it could see.
        calls = (joblib.delayed(_Sealed(packed(job)))() for job in jobs)
        yield from joblib.Parallel(-1, batch_size=1, return_as="generator")(calls)


class _Sealed:
    def __init__(self, parcel: bytes) -> None:
        self.parcel = parcel

    def __call__(self) -> Any:
        return pickle.loads(self.parcel)()
