"""The columns of `nervo predict --reasons`."""

from typing import Any

import polars as pl

from nervo.insight.attribution import attribute
from nervo.insight.subjects import subject_of

ROWS_AT_ONCE = 10_000


def reason_columns(model: Any, frame: pl.DataFrame, n: int) -> list[pl.Series]:
    """Each row's strongest reasons as text, such as `age = 52 (+0.13)`, in `n` columns for each target.

    The amount is what the column added to the value, or to the probability of the predicted class.
    """
    subject = subject_of(model)
    n = min(n, len(set(subject.sources.tolist())))
    several = len(subject.targets) > 1
    found: dict[str, list[str | None]] = {
        f"{target.name}_" * several + f"reason_{rank + 1}": []
        for target in subject.targets
        for rank in range(n)
    }
    for part in frame.iter_slices(ROWS_AT_ONCE):
        explanation = attribute(subject, subject.rows(part))
        for row in range(part.height):
            texts: list[str | None] = []
            for target in range(len(subject.targets)):
                reasons = explanation.account(row, target).reasons[:n]
                texts += [*map(str, reasons), *[None] * (n - len(reasons))]
            for column, text in zip(found.values(), texts, strict=True):
                column.append(text)
    return [pl.Series(name, texts, pl.String) for name, texts in found.items()]
