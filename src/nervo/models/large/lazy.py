"""Predict lazily on a Dask collection, and piece by piece on a large mapped array."""

import functools
import warnings
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np
import scipy.sparse

from nervo.errors import DataError
from nervo.models.large import batches
from nervo.models.large.sources import is_lazy
from nervo.training.spreading import packed, unpacked

Method = TypeVar("Method", bound=Callable[..., Any])


def at_any_size(method: Method) -> Method:
    """For a method that gives an array, or a list of them, with an entry for each row of X."""

    @functools.wraps(method)
    def wrapper(self: Any, X: Any, *arguments: Any, **options: Any) -> Any:
        is_small = type(X) is np.ndarray and X.nbytes <= batches.LARGE_MAP_BYTES  # quicker to tell
        if is_small or not (is_lazy(X) or batches.is_large_map(X)):
            return method(self, X, *arguments, **options)
        call = functools.partial(_call, self, method.__name__, arguments, options)
        return _lazily(call, X) if is_lazy(X) else _in_pieces(call, X)

    return cast(Method, wrapper)


def _call(model: Any, name: str, arguments: Any, options: Any, X: Any) -> Any:
    return getattr(model, name)(X, *arguments, **options)


def _in_pieces(call: Callable[[Any], Any], X: Any) -> Any:
    pieces, start = [], 0
    for batch in batches.slices_of({"X": X}):
        with batches.numbering_rows(range(start, start := start + batches.row_count(batch))):
            pieces.append(call(batch["X"].view(np.ndarray)))
    if isinstance(pieces[0], list):
        return [np.concatenate(each) for each in zip(*pieces, strict=True)]
    return np.concatenate(pieces) if isinstance(pieces[0], np.ndarray) else scipy.sparse.vstack(pieces)


def _lazily(call: Callable[[Any], Any], X: Any) -> Any:
    """A Dask array with the partitions of X. It holds the model as that is now."""
    import dask.array
    from dask.delayed import delayed

    from nervo.models.large.partitions import blocks_of

    example, blocks = _example(call, X), blocks_of(X)
    sizes = X.chunks[0] if hasattr(X, "numblocks") else (np.nan,) * len(blocks)
    parcel = delayed(packed(call), traverse=False)
    blank = [x[:0] for x in example] if isinstance(example, list) else example[:0]
    results = [delayed(_on_block)(parcel, block, blank) for block in blocks]

    def joined(each: list[Any], meta: Any) -> Any:
        arrays = [
            dask.array.from_delayed(x, (size, *meta.shape[1:]), meta=meta)  # type: ignore[no-untyped-call]
            for x, size in zip(each, sizes, strict=True)
        ]
        return dask.array.concatenate(arrays, allow_unknown_chunksizes=True)  # type: ignore[no-untyped-call]

    if isinstance(blank, list):
        return [joined([x[number] for x in results], meta) for number, meta in enumerate(blank)]
    return joined(results, blank)


def _example(call: Callable[[Any], Any], X: Any) -> Any:
    """The result for a made-up row, which also shows at once whether the columns are right."""
    with warnings.catch_warnings(action="ignore"):
        is_array = hasattr(X, "numblocks")
        row = np.zeros((1, *X.shape[1:]), X.dtype) if is_array else X._meta_nonempty.head(1)
        try:
            return call(row)
        except DataError as error:  # a made-up word is no date or number, but a table model takes no rows too
            try:
                return call(row[:0])
            except ValueError:
                raise error from None


def _on_block(parcel: bytes, block: Any, blank: Any) -> Any:
    return unpacked(parcel)(block) if len(block) else blank
