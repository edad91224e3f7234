"""Scores and columns, as people read them and as JSON."""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from nervo.cli.terminal import say, say_table
from nervo.files.table import count
from nervo.insight.wording import figure, metric
from nervo.tables import Column

if TYPE_CHECKING:
    from nervo.models.table.ranking import Cut
    from nervo.models.table.scores import Evaluation

HEADINGS = {"number": "Numbers", "category": "Categories", "date": "Dates"}
MOST_NAMES = 12


def scores_json(evaluation: "Evaluation") -> dict[str, Any]:
    return {
        "scores": evaluation.scores,
        "baseline": evaluation.baseline,
        "beats_baseline": evaluation.beats_baseline,
    }


def say_scores(evaluation: "Evaluation", noun: str, where: str = "") -> None:
    """The verdict, then each score beside the baseline's. `noun` says what kind of row was scored."""
    scores, baseline = evaluation.scores, evaluation.baseline
    lead = next((name for name in scores if math.isfinite(scores[name])), next(iter(scores)))
    verdict = "beats" if evaluation.beats_baseline else "is no better than"
    say(
        f"The model {verdict} the baseline{'' if evaluation.beats_baseline else ', allowing for chance'}: "
        f"{metric(lead)[0]} {figure(lead, scores[lead])} against {figure(lead, baseline[lead])} "
        f"on {count(evaluation.rows, noun)}{where}.",
        "bold green" if evaluation.beats_baseline else "bold yellow",
    )
    if lead == "auc" and not evaluation.beats_baseline:
        say("That verdict goes by the log loss, not the AUC.")
    lines = [
        (title, figure(name, scores[name]), figure(name, baseline[name]), better and f"{better} is better")
        for name in scores
        for title, better in [metric(name)]
    ]
    say_table(lines, header=("", "model", "baseline", ""), figures=(1, 2))


def describe_cut(cut: "Cut", label: Any) -> str:
    return (
        f"{cut.threshold:.6g} for {label!r} flags {cut.flagged:.1%} of rows: "
        f"precision {figure('', cut.precision)}, recall {figure('', cut.recall)}"
    )


def column_summary(columns: Sequence[Column]) -> list[tuple[str, str]]:
    """A line for each role, and one for each reason to set columns aside."""
    groups: dict[tuple[str, str | None], list[str]] = defaultdict(list)
    for column in sorted(columns, key=lambda column: column.role == "ignored"):
        gaps = f" ({count(column.gaps, 'gap')})" if column.gaps and not column.reason else ""
        groups[HEADINGS.get(column.role, "Set aside"), column.reason].append(column.name + gaps)
    return [
        (heading, _some(names) + (f" ({reason})" if reason else ""))
        for (heading, reason), names in groups.items()
    ]


def _some(names: list[str]) -> str:
    more = f" and {len(names) - MOST_NAMES:,} more" if len(names) > MOST_NAMES else ""
    return ", ".join(names[:MOST_NAMES]) + more
