"""A `Pool` on a Dask cluster: each worker trains a replica on the partitions that it holds.

Every step is a task that can be run again, so a lost worker changes nothing but the time.
"""

import math
from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from operator import attrgetter
from typing import Any

import numpy as np

from nervo.backends import Array, Poll
from nervo.training.averaging import Report, State, follow_mean, train_replica, trained_weights
from nervo.training.descent import Span
from nervo.training.members import take_over
from nervo.training.regimen import Data
from nervo.training.rounds import Learner, Round, batch_size_of
from nervo.training.spill import joined, shuffled, sliced
from nervo.training.spreading import packed, sending_arrays

# Rounds are sized by counting, so that no clock decides a result.
PRODUCTS_PER_ROUND = 8e9  # of a weight and a row, by one replica: enough to dwarf Dask's own delays
MOST_ROWS_PER_ROUND = 2**20
FEWEST_ROUNDS = 24  # in a fit, for the momentum to build up
FEWEST_STEPS_PER_ROUND = 8
ROUNDS_IN_FLIGHT = 3  # submitted ahead, so that no worker waits for the client

MOST_IMBALANCE = 1.2  # of the busiest worker's rows to its fair share
MOST_DEVIATION = 5  # of a partition's mean from the whole's, in standard errors
SUMMARY_ROWS = 10_000
HANDS_PER_DEAL = 16


class Crew:
    """The workers that the cluster has now, in a fixed order."""

    def __init__(self, client: Any) -> None:
        client.wait_for_workers(1)
        self.client, self.threads = client, client.nthreads()
        self.addresses: list[str] = sorted(self.threads)

    def __len__(self) -> int:
        return len(self.addresses)

    def at(self, worker: int) -> dict[str, Any]:
        return {"workers": [self.addresses[worker]], "allow_other_workers": True}

    def submit(self, worker: int, function: Callable[..., Any], *arguments: Any) -> Any:
        with sending_arrays():
            return self.client.submit(function, *arguments, pure=False, **self.at(worker))

    def result(self, future: Any, poll: Poll = lambda: None) -> Any:
        self.wait(future, poll)
        return future.result()

    def wait(self, future: Any, poll: Poll = lambda: None) -> None:
        """In short waits, since a library's own signal handler can make a wait deaf to Ctrl-C."""
        while True:
            poll()
            try:
                future.exception(timeout=0.2)
            except TimeoutError:
                continue
            return


@dataclass(frozen=True, eq=False)
class Partition:
    future: Any
    worker: int
    rows: int = 0


class Cluster:
    def __init__(self, crew: Crew, partitions: Sequence[Partition], rng: np.random.Generator) -> None:
        """The partitions' futures give encoded rows, in no order within each."""
        self._crew, self._rng = crew, rng
        summaries = [crew.submit(x.worker, _summary, x.future) for x in partitions]
        counts, means, squares = map(np.array, zip(*map(crew.result, summaries), strict=True))
        self.rows = int(counts.sum())
        self._partitions = [replace(x, rows=int(n)) for x, n in zip(partitions, counts, strict=True) if n]
        self.dealt = bool(self.rows) and not (
            max(self._loads()) <= MOST_IMBALANCE * self.rows / len(crew) and _alike(counts, means, squares)
        )
        if self.dealt:
            self._deal()
        self._velocities: dict[object, dict[str, Array]] = {}

    def _loads(self) -> list[int]:
        return [sum(x.rows for x in self._partitions if x.worker == n) for n in range(len(self._crew))]

    def _deal(self) -> None:
        """Mix the rows among the workers, a few partitions at a time so that the tasks stay few."""
        crew, parts = self._crew, self._partitions
        total = -(-len(parts) // len(crew)) * len(crew)
        groups = min(-(-total // HANDS_PER_DEAL), len(parts))
        for _ in range(1 if groups == 1 else math.ceil(math.log(total, HANDS_PER_DEAL)) + 1):
            dealt = []
            for first, hands in enumerate(np.array_split(range(total), groups)):
                group = parts[first::groups]  # one from each of several groups of the deal before
                for hand, number in enumerate(hands.tolist()):
                    cuts = [
                        (x, x.rows * hand // len(hands), x.rows * (hand + 1) // len(hands)) for x in group
                    ]
                    pieces = [crew.submit(x.worker, _cut, x.future, start, stop) for x, start, stop in cuts]
                    worker, rows = number % len(crew), sum(stop - start for _, start, stop in cuts)
                    future = crew.submit(worker, _mixed, int(self._rng.integers(2**63)), *pieces)
                    dealt.append(Partition(future, worker, rows))
            parts = dealt
        self._partitions = parts

    def steps_per_epoch(self, batch_size: int) -> int:
        return -(-max(self._loads()) // batch_size)

    def epoch(self, learners: Sequence[Learner], span: Span, poll: Poll) -> Generator[Round]:
        crew, size = self._crew, batch_size_of(learners)
        per_epoch = self.steps_per_epoch(size)
        # With every replica's steps cut alike, the same rounds can be taken in any order.
        count = self._rounds_per_epoch(learners, per_epoch, span)
        bounds = (np.arange(count + 1) * per_epoch // count).tolist()
        tasks = crew.submit(0, bytes, packed([(replace(x.task, **_bare(x)), x.lane) for x in learners]))
        velocities = [
            self._velocities.get(x.member) or {name: np.zeros((), "f") for name in trained_weights(x.task)}
            for x in learners
        ]
        start = Report([State.of(x.member) for x in learners], 0, np.empty(0), velocities)
        in_flight: list[tuple[int, Any]] = []

        def land() -> Round:
            last, future = in_flight.pop(0)
            report = crew.result(future, poll)
            for learner, state, velocity in zip(learners, report.states, report.velocities, strict=True):
                take_over(learner.member, state.weights, state.memory)
                self._velocities[learner.member] = velocity
            return Round(last, report.rows, report.losses)

        steps, latest = span.first, crew.submit(0, partial(replace, start))
        for number in self._rng.permutation(count):
            last = min(steps + bounds[number + 1] - bounds[number], span.last)
            states, replicas = crew.submit(0, attrgetter("states"), latest), []
            for worker, address in enumerate(crew.addresses):
                cuts = self._stretch(worker, bounds[number] * size, (bounds[number] + last - steps) * size)
                if cuts:
                    seed = [int(learners[0].member.rng.integers(2**63))]
                    work = _Work(
                        [x[1:] for x in cuts],
                        Span(steps, last, span.planned),
                        size,
                        seed,
                        crew.threads[address],
                    )
                    replicas.append(crew.submit(worker, work.run, tasks, states, *(x[0] for x in cuts)))
            latest = crew.submit(0, follow_mean, latest, replicas, last < span.planned)
            in_flight.append((last, latest))
            if len(in_flight) == ROUNDS_IN_FLIGHT:
                yield land()
            if (steps := last) == span.last:
                break
        while in_flight:
            yield land()

    def _rounds_per_epoch(self, learners: Sequence[Learner], per_epoch: int, span: Span) -> int:
        weights = sum(array.size for x in learners for array in x.member.weights.values())
        rows = min(PRODUCTS_PER_ROUND / weights, MOST_ROWS_PER_ROUND)
        steps = min(rows / batch_size_of(learners), span.planned / FEWEST_ROUNDS)
        return math.ceil(per_epoch / max(steps, FEWEST_STEPS_PER_ROUND))

    def _stretch(self, worker: int, start: int, stop: int) -> list[tuple[Any, int, int]]:
        """Where these rows of a worker's lie, if its partitions are laid end to end."""
        cuts, offset = [], 0
        for partition in self._partitions:
            if partition.worker == worker:
                first, last = max(start - offset, 0), min(stop - offset, partition.rows)
                cuts += [(partition.future, first, last)] * (first < last)
                offset += partition.rows
        return cuts


@dataclass(frozen=True)
class _Work:
    """One replica's part in a round."""

    cuts: list[tuple[int, int]]
    span: Span
    batch_size: int
    seed: list[int]
    threads: int

    def run(self, tasks: bytes, states: Sequence[State], *partitions: Data) -> Report:
        pieces = [sliced(data, *cut) for data, cut in zip(partitions, self.cuts, strict=True)]
        chunk = pieces[0] if len(pieces) == 1 else joined(pieces)
        span = replace(self.span, last=self.span.first + -(-len(chunk["y"]) // self.batch_size))
        return train_replica(tasks, states, chunk, span, self.seed, self.threads)


def _bare(learner: Learner) -> dict[str, Any]:
    """A task's sample and callbacks stay with the client."""
    regimen = replace(learner.task.regimen, metric=None, maximize=False, on_epoch=None)
    return {"regimen": regimen, "data": {}, "validation_data": {}}


def _cut(data: Data, start: int, stop: int) -> Data:
    return joined([sliced(data, start, stop)])


def _mixed(seed: int, *pieces: Data) -> Data:
    return shuffled(joined(pieces), np.random.default_rng(seed))


def _summary(data: Data) -> tuple[int, Array, Array]:
    """The count of rows, and the mean of each column's values and squares, with the mean squares of those."""
    rows = len(data["y"])
    sample = [
        array[:SUMMARY_ROWS].reshape(min(rows, SUMMARY_ROWS), math.prod(array.shape[1:]))
        for array in data.values()
    ]
    columns = np.concatenate(sample, axis=1, dtype=float)
    signs = np.concatenate([columns, columns**2], axis=1)
    return rows, signs.sum(axis=0) / max(len(signs), 1), (signs**2).sum(axis=0) / max(len(signs), 1)


def _alike(counts: Array, means: Array, squares: Array) -> bool:
    """Whether the partitions could all be random samples of the whole."""
    counts = np.minimum(counts, SUMMARY_ROWS)
    mean, square = (np.average(x, axis=0, weights=counts) for x in (means, squares))
    spread = np.sqrt(np.maximum(square - mean**2, 0)) + 1e-6 * abs(mean)
    return bool((abs(means - mean) * np.sqrt(counts[:, None]) <= MOST_DEVIATION * spread).all())
