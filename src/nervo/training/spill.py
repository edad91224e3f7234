"""Shuffle more rows than memory holds, through temporary files.

Rows are written in runs, each shuffled in memory. A chunk then takes an equal share of every run, so it is
a fair sample of the whole however the rows were sorted.
"""

import tempfile
from collections.abc import Generator, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import replace
from typing import IO

import numpy as np

from nervo.backends import Array, Poll
from nervo.errors import DataError
from nervo.training.descent import Span
from nervo.training.regimen import Data
from nervo.training.rounds import Learner, Round, batch_size_of, train_on_chunk

CHUNK_BYTES = 32 * 2**20

Stretch = tuple[int, int]  # a first row, and a count


def joined(pieces: Sequence[Data]) -> Data:
    return {name: np.concatenate([piece[name] for piece in pieces]) for name in pieces[0]}


def shuffled(data: Data, rng: np.random.Generator) -> Data:
    order = rng.permutation(len(data["y"]))
    return {name: array.take(order, axis=0) for name, array in data.items()}


def sliced(data: Data, start: int, stop: int | None) -> Data:
    return {name: array[start:stop] for name, array in data.items()}


def scratch_file(cleanup: ExitStack) -> IO[bytes]:
    """It has no name, so not even a crash leaves it behind."""
    return cleanup.enter_context(tempfile.TemporaryFile(prefix="nervo-", buffering=0))


def write_all(file: IO[bytes], contents: bytes | Array) -> None:
    view = memoryview(contents).cast("B")  # type: ignore[arg-type]
    try:
        while view:
            view = view[file.write(view) :]
    except OSError as error:
        raise DataError(
            f"The rows cannot be set aside in {tempfile.gettempdir()}: {error.strerror}. "
            "Point TMPDIR at a disk with more room."
        ) from None


def read_into(file: IO[bytes], start: int, room: bytearray | Array) -> None:
    view = memoryview(room).cast("B")  # type: ignore[arg-type]
    file.seek(start)
    while view and (count := file.readinto(view)):  # type: ignore[attr-defined]
        view = view[count:]


class Spill:
    """A `Pool` on disk. Without a generator, the rows keep their order."""

    def __init__(self, pieces: Iterable[Data], rng: np.random.Generator | None, cleanup: ExitStack) -> None:
        self.rows, self._rng = 0, rng
        self._runs: list[Stretch] = []
        self._files: dict[str, IO[bytes]] = {}
        for run in _in_runs(pieces):
            if not self._files:
                self._blank = {name: array[:0].copy() for name, array in run.items()}
                self._files = {name: scratch_file(cleanup) for name in run}
            for name, array in (run if rng is None else shuffled(run, rng)).items():
                write_all(self._files[name], array)
            self._runs.append((self.rows, len(run["y"])))
            self.rows += len(run["y"])

    def steps_per_epoch(self, batch_size: int) -> int:
        return -(-self.rows // batch_size)

    def epoch(self, learners: Sequence[Learner], span: Span, poll: Poll) -> Generator[Round]:
        size, steps = batch_size_of(learners), span.first
        with closing(self.chunks(size)) as chunks:
            for chunk in chunks:
                last = min(steps + -(-len(chunk["y"]) // size), span.last)
                losses = train_on_chunk(learners, chunk, replace(span, first=steps, last=last), poll)
                yield Round(last, min(len(chunk["y"]), (last - steps) * size), losses)
                if (steps := last) == span.last:
                    return

    def chunks(self, batch_size: int) -> Generator[Data]:
        """Every row once, in whole batches until the last. The next chunk is read while this one trains."""
        plans = self._plan()
        with ThreadPoolExecutor(1) as reader:
            coming = reader.submit(self._read, self._blank, plans[0])
            for plan in plans[1:]:
                chunk = coming.result()
                whole = len(chunk["y"]) // batch_size * batch_size
                coming = reader.submit(self._read, sliced(chunk, whole, None), plan)
                if whole:
                    yield sliced(chunk, 0, whole)
            yield coming.result()

    def _plan(self) -> list[list[Stretch]]:
        """What to read for each chunk. The runs are cut in other places in every epoch."""
        if self._rng is None:
            return [[run] for run in self._runs]
        count = len(self._runs)
        plans: list[list[Stretch]] = [[] for _ in range(count)]
        for first, rows in self._runs:
            turn, bounds = int(self._rng.integers(rows)), np.arange(count + 1) * rows // count
            for chunk, start, size in zip(
                self._rng.permutation(count), (bounds[:-1] + turn) % rows, np.diff(bounds), strict=True
            ):
                before_end = min(size, rows - start)
                plans[chunk] += [(first + start, before_end), (first, size - before_end)]
        return [[stretch for stretch in plan if stretch[1]] for plan in plans]

    def _read(self, left_over: Data, plan: Sequence[Stretch]) -> Data:
        chunk = {}
        for name, head in left_over.items():
            filled = len(head)
            array = np.empty((filled + sum(rows for _, rows in plan), *head.shape[1:]), head.dtype)
            array[:filled] = head
            for first, rows in plan:
                read_into(self._files[name], first * array.strides[0], array[filled : filled + rows])
                filled += rows
            chunk[name] = array
        return chunk


def _in_runs(pieces: Iterable[Data]) -> Iterator[Data]:
    waiting: list[Data] = []
    filled = 0
    for piece in pieces:
        while rows := len(piece["y"]):
            room = max(CHUNK_BYTES * rows // sum(array.nbytes for array in piece.values()), 1) - filled
            waiting.append(sliced(piece, 0, room))
            piece, filled = sliced(piece, room, None), filled + min(rows, room)
            if rows >= room:
                run, waiting, filled = joined(waiting), [], 0
                yield run
    if waiting:
        yield joined(waiting)
