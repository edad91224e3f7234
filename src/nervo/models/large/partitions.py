"""Dask frames and arrays as a `Source`."""

import pickle
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from typing import Any

import dask.array
import numpy as np
from dask.delayed import delayed as later

from nervo.errors import DataError
from nervo.models.large import batches
from nervo.models.large.batches import Batch
from nervo.models.large.sources import Result, Source, Visit, is_lazy, recorded
from nervo.training.cluster import MOST_IMBALANCE, Cluster, Crew, Partition
from nervo.training.regimen import Data
from nervo.training.rounds import Pool
from nervo.training.spill import shuffled
from nervo.training.spreading import packed, unpacked


class ClusterSource:
    most_share = 0.2

    def __init__(self, crew: Crew, partitions: Sequence[Partition]) -> None:
        self._crew, self._partitions = crew, partitions

    def _each(self, function: Visit[Any]) -> list[Partition]:
        parcel = self._crew.submit(0, bytes, packed(function))
        return [
            Partition(self._crew.submit(x.worker, _visit, parcel, x.future, number), x.worker)
            for number, x in enumerate(self._partitions)
        ]

    def visit(self, function: Visit[Result]) -> list[Result]:
        return [self._crew.result(partition.future) for partition in self._each(function)]

    def pool(self, encode: Visit[Data], rng: np.random.Generator | None, cleanup: ExitStack) -> Pool:
        if rng is None:
            raise ValueError("shuffle=False cannot be had on a cluster, whose workers train side by side")
        seed = int(rng.integers(2**63))

        def encode_and_shuffle(batch: Batch, number: int) -> Data:
            return shuffled(encode(batch, number), np.random.default_rng([seed, number]))

        return Cluster(self._crew, self._each(encode_and_shuffle), rng)


def computed(client: Any, delayed: Sequence[Any], homes: Sequence[str]) -> ClusterSource:
    """`delayed` gives the batches, and `homes` the worker that already holds each one's rows."""
    crew = Crew(client)
    numbered = {address: number for number, address in enumerate(crew.addresses)}
    workers = _share_out([numbered.get(home) for home in homes or [""] * len(delayed)], len(crew))
    futures: dict[int, Any] = {}
    for worker in set(workers):
        numbers = [number for number, own in enumerate(workers) if own == worker]
        made = client.compute([delayed[number] for number in numbers], **crew.at(worker))
        futures |= dict(zip(numbers, made, strict=True))
    return ClusterSource(crew, [Partition(futures[number], worker) for number, worker in enumerate(workers)])


def sent(client: Any, source: Iterable[Batch]) -> ClusterSource:
    """Batches from this process. The scheduler keeps each, so that a lost worker's can be had again."""
    crew = Crew(client)
    partitions: list[Partition] = []
    for number, batch in enumerate(source):
        if partitions:  # or all of them would queue up here
            crew.wait(partitions[-1].future)
        worker = number % len(crew)
        partitions.append(Partition(crew.submit(worker, pickle.loads, packed(batch)), worker))
    return ClusterSource(crew, partitions)


def _visit(parcel: bytes, batch: Batch, number: int) -> Any:
    return unpacked(parcel)(batch, number)


def _share_out(homes: Sequence[int | None], workers: int) -> list[int]:
    """Each partition stays at home, unless that worker has too many."""
    loads, chosen = [0] * workers, []
    for home in homes:
        stays = home is not None and loads[home] + 1 <= MOST_IMBALANCE * len(homes) / workers
        chosen.append(home if home is not None and stays else loads.index(min(loads)))
        loads[chosen[-1]] += 1
    return chosen


def open_partitions(given: Mapping[str, Any], cleanup: ExitStack) -> Source:
    """On the cluster of the present `Client`. With none, the partitions are read here, one by one."""
    if "y" not in given:
        raise DataError("This estimator requires y to be passed, but the target y is None.")
    blocks = {name: blocks_of(_like(given["X"], value, name)) for name, value in given.items()}
    counts = {name: len(each) for name, each in blocks.items()}
    if len(set(counts.values())) > 1:
        raise DataError(
            f"The collections must be cut into the same partitions, but their counts are {counts}."
        )
    delayed = [
        later(batches.checked)({name: each[number] for name, each in blocks.items()}, number)
        for number in range(counts["X"])
    ]
    if (client := _client()) is None:
        return recorded((batch.compute() for batch in delayed), cleanup)
    return computed(client, delayed, list(_homes(client, given["X"], len(delayed))))


def blocks_of(collection: Any) -> list[Any]:
    """Its partitions as delayed objects, each of whole rows."""
    if hasattr(collection, "numblocks"):
        return list(collection.rechunk(dict.fromkeys(range(1, collection.ndim), -1)).to_delayed().ravel())
    return list(collection.to_delayed())


def _like(X: Any, value: Any, name: str) -> Any:
    """Cut an array's rows as those of X are, where both are known."""
    rows = X.chunks[0] if hasattr(X, "numblocks") else (np.nan,)
    known = not np.isnan(sum(rows))
    if not is_lazy(value):
        if not known:
            raise DataError(f"X is a Dask collection, so {name} must be one too, with the same partitions.")
        value = dask.array.asarray(np.asarray(value))  # type: ignore[no-untyped-call]
    if not known or not hasattr(value, "numblocks") or np.isnan(sum(value.chunks[0])):
        return value
    if value.shape[0] != sum(rows):
        raise DataError(f"X has {sum(rows)} rows, but {name} has shape {value.shape}.")
    return value.rechunk({0: rows})


def _client() -> Any:
    try:
        from distributed import get_client

        return get_client()
    except (ImportError, ValueError):
        return None


def _homes(client: Any, X: Any, count: int) -> Iterator[str]:
    """Where each partition lies, if the collection has been persisted."""
    from distributed import futures_of, wait

    futures = {
        future.key[1]: future
        for future in futures_of(X)  # type: ignore[no-untyped-call]
        if isinstance(future.key, tuple) and len(future.key) > 1
    }
    if futures.keys() == set(range(count)):
        wait(list(futures.values()))  # type: ignore[no-untyped-call]
        holders = client.who_has(list(futures.values()))
        yield from (min(holders[futures[number].key], default="") for number in range(count))
