"""What `nervo train` says when it is done, to people and as JSON."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from nervo.cli import scores
from nervo.cli.lesson import Lesson
from nervo.cli.predictions import positive_label
from nervo.cli.terminal import say, say_json, say_notes, say_table
from nervo.files.table import count
from nervo.models.table import notes

# The model's notes are for Python too, so they name no flags.
FLAGS = {
    "name it as the group.": "name it with --group.",
    "ignore it and": "pass it to --ignore and",
    "ignore them and": "pass them to --ignore and",
    "from every period.": "from every period. --split random overrides.",
    "read as a gap.": "read as a gap. If it is real, pass --missing none.",
}


@dataclass(frozen=True)
class Summary:
    model: Any
    lesson: Lesson
    rows_read: int
    seconds: float
    path: Path
    replaced: bool  # an earlier model
    findings: Sequence[str] = ()

    @property
    def interrupted(self) -> bool:
        return notes.INTERRUPTED in self.model.notes_

    @property
    def remarks(self) -> list[str]:
        return [*map(_with_flags, self.model.notes_), *self.lesson.reading.notes]

    def say_json(self) -> None:
        model, lesson, without = self.model, self.lesson, self.model.evaluation_without_leaks_
        say_json(
            {
                "task": lesson.task,
                "targets": lesson.targets.columns,
                **scores.scores_json(model.evaluation_),
                "rows": lesson.height,
                "rows_scored": model.evaluation_.rows,
                "rows_without_target": self.rows_read - lesson.height,
                "split": asdict(model.split_),
                "cut": model.cut_ and asdict(model.cut_),
                "leaks": model.leaks_,
                "scores_without_leaks": without and without.scores,
                "schema": [asdict(column) for column in model.columns_],
                "notes": self.remarks,
                "findings": self.findings,
                "interrupted": self.interrupted,
                "seconds": round(self.seconds, 3),
                "model": str(self.path),
            }
        )

    def say(self) -> None:
        model, lesson = self.model, self.lesson
        timed = model.split_.kind == "time"
        scores.say_scores(model.evaluation_, "held-out row", " of the latest period" * timed)
        doubts = [_with_flags(note) for note in model.notes_ if notes.doubts_the_scores(note)]
        for doubt in doubts:
            say()
            say(doubt, "bold yellow")
        remarks = [note for note in self.remarks if note not in (notes.NO_BETTER, *doubts)]
        lines = [("Task", lesson.describe_task()), ("Scored on", model.split_.description)]
        if model.cut_:
            lines.append(("Threshold", scores.describe_cut(model.cut_, positive_label(model))))
            lines.append(("", "nervo predict uses it, unless given --threshold or --top"))
        if lesson.weights is not None:
            lines.append(("Weights", lesson.weights.name))
        override = ("", "To change these: --ignore COLUMN, or --role COLUMN=number|category|date")
        say_table([*lines, *scores.column_summary(model.columns_), override])
        say_notes([*remarks, *self.findings])
        say()
        say(
            f"Trained on {count(lesson.height, 'row')} in {self.seconds:.1f} s. "
            f"Saved to {self.path}{', in place of the earlier model' if self.replaced else ''}."
        )


def _with_flags(note: str) -> str:
    for words, flag in FLAGS.items():
        note = note.replace(words, flag)
    return note
