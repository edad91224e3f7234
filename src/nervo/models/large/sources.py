"""Where the rows come from: a mapped array, a source of batches or a Dask collection."""

import pickle
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from functools import partial
from typing import Any, Protocol, TypeVar

import numpy as np

from nervo.errors import DataError
from nervo.models.large import batches
from nervo.models.large.batches import Batch
from nervo.training.regimen import Data
from nervo.training.rounds import Pool
from nervo.training.spill import Spill, read_into, scratch_file, write_all

FEWEST_ROWS, FEWEST_CELLS = 2**14, 2**20  # smaller batches are joined until they have either

Result = TypeVar("Result")
Visit = Callable[[Batch, int], Result]  # given a batch and its number


class Source(Protocol):
    """Batches that can be visited any number of times, and are the same each time."""

    most_share: float  # of the rows, that may be brought together as a sample

    def visit(self, function: Visit[Result]) -> Iterable[Result]:
        """Call the function on each batch, where that lies."""

    def pool(self, encode: Visit[Data], rng: np.random.Generator | None, cleanup: ExitStack) -> Pool: ...


class LocalSource:
    most_share = 1.0

    def __init__(self, read: Callable[[], Iterator[Batch]]) -> None:
        self._read = read

    def visit(self, function: Visit[Result]) -> Iterator[Result]:
        return (function(batch, number) for number, batch in enumerate(self._read()))

    def pool(self, encode: Visit[Data], rng: np.random.Generator | None, cleanup: ExitStack) -> Pool:
        return Spill(self.visit(encode), rng, cleanup)


def is_lazy(X: Any) -> bool:
    return hasattr(type(X), "__dask_graph__")


def comes_in_rounds(X: Any, y: Any, obstacle: str | None = None) -> bool:
    """`obstacle` names an option that needs all the rows at once, as a mapped array can give them."""
    if not (is_lazy(X) or _yields_batches(X, y)):
        return obstacle is None and y is not None and batches.is_large_map(X)
    if obstacle:
        raise ValueError(f"{obstacle} needs all the rows at once, so it takes neither batches nor Dask data")
    return True


def _yields_batches(X: Any, y: Any) -> bool:
    if y is not None or hasattr(X, "shape") or hasattr(X, "__array__") or isinstance(X, str | bytes | dict):
        return False
    if isinstance(X, list | tuple):  # of batches, and not of rows
        first = X[0] if X else None
        return isinstance(first, tuple | list) and len(first) > 1 and len(getattr(first[0], "shape", ())) > 1
    return isinstance(X, Iterable)


def open_source(cleanup: ExitStack, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Source:
    arguments = dict(zip(batches.NAMES, (X, y, sample_weight, groups), strict=True))
    given = {name: value for name, value in arguments.items() if value is not None}
    if is_lazy(X):
        from nervo.models.large import partitions  # Dask is an extra

        return partitions.open_partitions(given, cleanup)
    if isinstance(X, np.ndarray):
        return LocalSource(partial(batches.slices_of, batches.checked(given, 0)))
    if len(given) > 1:
        raise DataError("Each batch must bring its own weights and groups: (X, y, sample_weight, groups).")
    return recorded((batches.as_batch(item, number) for number, item in enumerate(X)), cleanup)


def recorded(source: Iterable[Batch], cleanup: ExitStack) -> LocalSource:
    """Read once and kept on disk, since a generator would not come again, nor a loader in the same order."""
    file, sizes = scratch_file(cleanup), []
    for batch in _joined(source):
        write_all(file, parcel := pickle.dumps(batch, pickle.HIGHEST_PROTOCOL))
        sizes.append(len(parcel))

    def replay() -> Iterator[Batch]:
        for start, size in zip(np.cumsum([0, *sizes]).tolist(), sizes, strict=False):
            read_into(file, start, parcel := bytearray(size))
            yield pickle.loads(parcel)

    return LocalSource(replay)


def _joined(source: Iterable[Batch]) -> Iterator[Batch]:
    waiting: list[Batch] = []
    form, rows = None, 0
    for number, batch in enumerate(source):
        if (form := form or batches.form_of(batch)) != batches.form_of(batch):
            raise DataError(f"The first batch has {form}, but batch {number} has {batches.form_of(batch)}.")
        rows += batches.row_count(batch)
        if rows >= FEWEST_ROWS or rows * np.prod(batch["X"].shape[1:]) >= FEWEST_CELLS:
            yield batches.stacked([*waiting, batch]) if waiting else batch
            waiting, rows = [], 0
        elif batches.row_count(batch):
            waiting.append(batches.stacked([batch]))  # a copy, since a loader may fill the same array again
    if waiting:
        yield batches.stacked(waiting)
