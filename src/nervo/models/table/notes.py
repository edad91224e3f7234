"""The last step of a fit: say what the user should know before trusting the scores."""

import math
from collections.abc import Mapping

from nervo.models.table.scores import FEWEST_UNITS, Evaluation
from nervo.models.table.splitting import Split
from nervo.tables import Encoding
from nervo.tables.missing import Missing
from nervo.tables.roles import UNREAD_DATES

NO_BETTER = "The model is no better than the baseline, which ignores every column: any gain is within chance."
INTERRUPTED = "Training was interrupted; the best model so far is kept."
LEAK = "Possible leak"
SAME_ENTITIES = (
    "The scores hold only for more rows of the same ones. To score on new ones, name it as the group."
)
MANY_COPIES = 0.2


class LeakWarning(UserWarning):
    """A column seems to give the target away."""


def doubts_the_scores(note: str) -> bool:
    return note.startswith(LEAK) or note.endswith(SAME_ENTITIES)


def on_verdict(evaluation: Evaluation, units: int) -> list[str]:
    """`units` counts the rows, taking a group or a row's copies as one."""
    if evaluation.beats_baseline:
        return []
    too_few = (
        f"It takes {FEWEST_UNITS} separate rows or groups to tell a gain from chance, and the table has "
        f"{units}, so no model could have beaten the baseline here."
    )
    return [NO_BETTER, *[too_few] * (units < FEWEST_UNITS)]


def on_leaks(leaks: Mapping[str, str], scored: Evaluation, without: Evaluation | None) -> list[str]:
    if not leaks:
        return []
    evidence = "; ".join(f"column {name!r} {sign}" for name, sign in leaks.items())
    it = "it" if len(leaks) == 1 else "them"
    note = f"{LEAK}: {evidence}."
    if without:
        titles = {"auc": "AUC", "log_loss": "log loss", "rmse": "RMSE"}
        name = next(name for name in titles if math.isfinite(without.scores.get(name, math.nan)))
        lesser, reported = (_figure(each.scores[name]) for each in (without, scored))
        note += f" Without {it}, {titles[name]} is {lesser}, not {reported}."
    return [f"{note} Unless such values are known before the target is, ignore {it} and train again."]


def _figure(score: float) -> str:
    return f"{score:,.0f}" if score >= 100 else f"{score:#.3g}"


def on_split(split: Split, rows: int, keys: Mapping[str, int]) -> list[str]:
    notes = []
    if split.kind == "time":
        notes.append(
            f"The rows are ordered in time by {split.time!r}, so scores and intervals come from "
            "predicting the latest period from earlier rows. The model itself learned from every period."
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
        f"Column {name!r} looks like a key to {count:,} entities with several rows each. {SAME_ENTITIES}"
        for name, count in keys.items()
    ]


def on_codes(encoding: Encoding, declared: Missing) -> list[str]:
    """On values that were not taken as they are written."""
    columns: dict[float, list[str]] = {}
    for number in encoding.numbers:
        for code in set(number.missing).difference(declared or ()):
            columns.setdefault(code, []).append(repr(number.name))
    return [
        f"{code:.15g} repeats far outside the other values of {', '.join(names)}, so it was read as a gap."
        for code, names in sorted(columns.items())
    ] + [
        f"Column {column.name!r} seems to hold dates, in an order that only you know. Convert it to dates: "
        "until then it is set aside, and the scores ignore the order of the rows."
        for column in encoding.columns
        if column.reason == UNREAD_DATES
    ]
