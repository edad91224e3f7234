"""Train on a file that is too large for memory, here or on a cluster."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from nervo.cli import rows
from nervo.cli.lesson import Lesson
from nervo.errors import NervoError
from nervo.files import Reading
from nervo.files.streaming import LargeFile, Notes
from nervo.files.table import Places
from nervo.models.large.batches import Batch
from nervo.models.large.sample import Sample, draw
from nervo.models.large.sources import recorded

SECONDS_TO_CONNECT = 10


@contextmanager
def cluster_at(address: str) -> Iterator[Any]:
    """A client, over whose workers an ensemble's members spread."""
    try:
        from distributed import Client
    except ImportError:
        raise NervoError('--scheduler needs Dask. Install it with: pip install ".[dask]"') from None
    import joblib

    try:
        client = Client(address, timeout=SECONDS_TO_CONNECT)  # type: ignore[no-untyped-call]
    except (OSError, ValueError) as error:
        raise NervoError(f"Cannot reach a Dask scheduler at {address}: {error}") from None
    with client:
        try:
            client.wait_for_workers(1, timeout=SECONDS_TO_CONNECT)
        except TimeoutError:
            raise NervoError(f"The scheduler at {address} has no workers.") from None
        with joblib.parallel_config("dask"):
            yield client


@dataclass
class Stream:
    """All the rows of a file, taught as `lesson` teaches a sample of them."""

    file: LargeFile
    lesson: Lesson
    notes: Notes = field(default_factory=Notes)

    def sample(self, client: Any, seed: int, cleanup: ExitStack) -> Sample:
        if client is None:
            source: Any = recorded(self._batches(), cleanup)
        else:
            from nervo.models.large.partitions import sent

            source = sent(client, self._batches())
        return draw(source, self.lesson.task == "classification", np.random.default_rng(seed))

    def _batches(self) -> Iterator[Batch]:
        for piece in self.file.pieces():
            self.notes.add(piece.notes)
            labelled = rows.labelled(replace(piece, notes=()), self.lesson.targets.columns, in_part=True)
            self.notes.add(labelled.notes)
            if labelled.frame.height:
                X, y, weights = self.lesson.on(labelled).arguments
                batch = {"X": X, "y": y, "place": labelled.places.numbers.to_numpy()}
                yield batch if weights is None else batch | {"sample_weight": weights}

    def lesson_of(self, sample: Sample) -> Lesson:
        """Of the rows that the model's scores come from."""
        lesson, (X, y, weights) = self.lesson, sample.arguments
        targets = y if lesson.targets.width > 1 else pl.DataFrame({lesson.targets.columns[0]: y.tolist()})
        # Classes that were read as fractions or dates are text by now, and stay so.
        frame, places = (
            X.hstack(targets),
            Places(pl.Series(sample.batch["place"]), lesson.reading.places.unit),
        )
        reading = Reading(frame, frame, tuple(self.notes), places, lesson.reading.style)
        weights = None if lesson.weights is None else pl.Series(lesson.weights.name, weights)
        return replace(
            lesson, reading=reading, inputs=X, targets=targets, weights=weights, total=sample.total
        )

    def place_of(self, sample: Sample, row: int) -> str:
        number = int(sample.starts.searchsorted(row, "right")) - 1
        found = max(sample.source.visit(partial(_place, number, row - int(sample.starts[number]))))
        return Places(pl.Series([found]), self.lesson.reading.places.unit).name(0)


def _place(wanted: int, row: int, batch: Batch, number: int) -> int:
    return int(batch["place"][row]) if number == wanted else 0
