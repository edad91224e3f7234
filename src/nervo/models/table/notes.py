"""The last step of a fit: say what the user should know before trusting the scores."""

import math
from collections.abc import Mapping

from nervo.models.table.scores import Evaluation
from nervo.models.table.splitting import Split
from nervo.tables import Encoding
from nervo.tables.missing import Missing

NO_BETTER = "The model is no better than the baseline, which ignores every column: any gain is within chance."
INTERRUPTED = "Training was interrupted; the best model so far is kept."
MANY_COPIES = 0.2


class LeakWarning(UserWarning):
    """A column seems to give the target away."""


def on_leaks(leaks: Mapping[str, str], scored: Evaluation, without: Evaluation | None) -> list[str]:
    if not leaks:
        return []
    evidence = "; ".join(f"column {name!r} {sign}" for name, sign in leaks.items())
    it = "it" if len(leaks) == 1 else "them"
    note = f"Possible leak: {evidence}."
    if without:
        titles = {"auc": "AUC", "log_loss": "log loss", "rmse": "RMSE"}
        name = next(name for name in titles if math.isfinite(without.scores.get(name, math.nan)))
        note += f" Without {it}, {titles[name]} is {without.scores[name]:.4g}, not {scored.scores[name]:.4g}."
    return [f"{note} Unless such values are known before the target is, ignore {it} and train again."]


def on_split(split: Split, rows: int, keys: Mapping[str, int]) -> list[str]:
    notes = []
    if split.kind == "time":
        notes.append(
            f"The rows are ordered in time, so scores and intervals come from {split.description}, as "
            "predicted from the rows before it. The model itself learned from every period."
        )
    if split.duplicates and split.kind in ("cv", "validation") and split.duplicates > MANY_COPIES * rows:
        notes.append(
            f"{split.duplicates:,} rows are copies of others. The split that was given may put a row and its "
            "copy on opposite sides, which flatters the scores."
        )
    elif split.duplicates > MANY_COPIES * rows:
        notes.append(
            f"{split.duplicates:,} of {rows:,} rows are copies of others, and were held out with them. If a "
            "class was oversampled, its probabilities and precision are too high: train on the original rows."
        )
    return notes + [
        f"Column {name!r} looks like a key to {count:,} entities with several rows each. The scores hold for "
        "more rows of the same ones; to score on new ones, name it as the group."
        for name, count in keys.items()
    ]


def on_codes(encoding: Encoding, declared: Missing) -> list[str]:
    columns: dict[float, list[str]] = {}
    for number in encoding.numbers:
        for code in set(number.missing).difference(declared or ()):
            columns.setdefault(code, []).append(repr(number.name))
    return [
        f"{code:.15g} repeats far outside the other values of {', '.join(names)}, so it was read as a gap."
        for code, names in sorted(columns.items())
    ]
