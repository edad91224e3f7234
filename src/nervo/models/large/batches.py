"""Some of a user's rows, as they were given: arrays or frames under the names of `fit`'s arguments."""

import mmap
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import narwhals as nw
import numpy as np
import scipy.sparse

from nervo.backends import Array
from nervo.errors import DataError, ShapeError

Batch = dict[str, Any]
NAMES = ("X", "y", "sample_weight", "groups")
BATCH_BYTES = 16 * 2**20
LARGE_MAP_BYTES = 256 * 2**20  # a smaller mapped array is treated as any other


def as_batch(item: Any, number: int) -> Batch:
    """Check one item of a source of batches."""
    if not isinstance(item, tuple | list) or not 2 <= len(item) <= len(NAMES):
        raise DataError(
            f"With no y, X must yield batches (X, y) or (X, y, sample_weight), but item {number} is "
            f"a {type(item).__name__}{f' of {len(item)}' if isinstance(item, tuple | list) else ''}."
        )
    return checked(
        {name: value for name, value in zip(NAMES, item, strict=False) if value is not None}, number
    )


def checked(batch: Mapping[str, Any], number: int) -> Batch:
    if "X" not in batch or "y" not in batch:
        raise DataError(f"Batch {number} lacks its X or its y.")
    if any(map(scipy.sparse.issparse, batch.values())):
        raise DataError(
            "Sparse matrices cannot come in batches. Give one whole, or call partial_fit on each."
        )
    batch = {name: _as_rows(value, name) for name, value in batch.items()}
    for name, value in batch.items():
        if value.shape[:1] != batch["X"].shape[:1] or not value.shape:
            raise ShapeError(
                f"In batch {number}, X has shape {batch['X'].shape}, but {name} has {value.shape}."
            )
    return batch


def _as_rows(value: Any, name: str) -> Any:
    if _is_frame(value):
        return value
    # As objects, or one word would turn every cell into text.
    mixed = name == "X" and isinstance(value, list | tuple) and np.asarray(value[:1]).dtype.kind in "OU"
    return np.asarray(value, object if mixed else None)


def _is_frame(value: Any) -> bool:
    return isinstance(nw.from_native(value, pass_through=True), nw.DataFrame)


def form_of(batch: Batch) -> str:
    """What all the batches of a source must have in common."""
    return ", ".join(
        f"{name} with columns {nw.from_native(value).columns}"
        if _is_frame(value)
        else f"{name} with rows of shape {value.shape[1:]}"
        for name, value in batch.items()
    )


def row_count(batch: Batch) -> int:
    return int(batch["X"].shape[0])


def taken(batch: Batch, rows: Array | slice) -> Batch:
    return {
        name: nw.from_native(value)[rows].to_native() if _is_frame(value) else value[rows]
        for name, value in batch.items()
    }


def stacked(batches: Sequence[Batch]) -> Batch:
    return {name: _stack([batch[name] for batch in batches]) for name in batches[0]}


def _stack(values: Sequence[Any]) -> Any:
    """One batch may have read as integers what another read as floats."""
    if nw.dependencies.is_pandas_dataframe(values[0]):
        return nw.dependencies.get_pandas().concat(values)  # with the index, which may tell the time
    if nw.dependencies.is_polars_dataframe(values[0]):
        return nw.dependencies.get_polars().concat(values, how="vertical_relaxed")
    if nw.dependencies.is_pyarrow_table(values[0]):
        return nw.dependencies.get_pyarrow().concat_tables(values, promote_options="permissive")
    return np.concatenate(values)


def memory_map(array: Any) -> np.memmap[Any, Any] | None:
    """The mapped file behind an array, if there is one."""
    while isinstance(array, np.ndarray):
        if isinstance(array, np.memmap) and isinstance(array.base, mmap.mmap):
            return array
        array = array.base
    return None


def is_large_map(X: Any) -> bool:
    return isinstance(X, np.ndarray) and X.nbytes > LARGE_MAP_BYTES and memory_map(X) is not None


def slices_of(whole: Batch) -> Iterator[Batch]:
    """Of mapped arrays, whose pages are handed back as they are passed."""
    step = max(BATCH_BYTES // whole["X"][:1].nbytes, 1)
    for start in range(0, row_count(whole), step):
        yield taken(whole, slice(start, start + step))
        for mapped in map(memory_map, whole.values()):
            # A private map's pages may hold changes that its file does not.
            if mapped is not None and mapped.mode != "c" and hasattr(mmap, "MADV_DONTNEED"):
                mapped.base.madvise(mmap.MADV_DONTNEED)  # type: ignore[union-attr]


@contextmanager
def numbering_rows(numbers: Sequence[int] | Array) -> Iterator[None]:
    """An error counts the rows of a batch or a sample, where the user needs those of the whole."""

    def renumbered(match: re.Match[str]) -> str:
        return f"{match[1]}{numbers[int(match[2])]}" if int(match[2]) < len(numbers) else match[0]

    try:
        yield
    except DataError as error:
        error.args = (re.sub(r"(in row |^\w+\[)(\d+)", renumbered, str(error)),)
        raise
