"""`nervo inspect`."""

from dataclasses import asdict
from typing import Any

from nervo.cli import flags
from nervo.cli.lesson import Lesson, read_lesson
from nervo.cli.rows import naming_lines
from nervo.cli.terminal import say, say_json, say_notes, say_table
from nervo.files import Reading
from nervo.files.table import count
from nervo.tables import Encoding
from nervo.tables.frames import open_table
from nervo.tables.structure import implied_roles

EXAMPLE_WIDTH = 20


def inspect(
    file: flags.File,
    /,
    *,
    json: flags.Json = False,
    columns: flags.ColumnChoices = flags.NO_CHOICES,
    reader: flags.Reader = flags.USUAL_READING,
) -> None:
    """Show how a file is read, and how nervo train would use each column given the same flags."""
    reading, lesson = read_lesson(file, reader, columns)
    notes = [*lesson.reading.notes, *lesson.doubts()]
    schema, (height, width) = _schema(reading, lesson), reading.frame.shape
    if lesson.large:
        notes.insert(0, f"The types, gaps and roles are those of a random sample of {count(height, 'row')}.")
        height = lesson.large.rows
    if json:
        say_json({"rows": height, "columns": width, "task": lesson.task, "schema": schema, "notes": notes})
        return
    say(f"{count(height, 'row')} and {count(width, 'column')}.", "bold")
    if lesson.task:
        say(f"Task: {lesson.describe_task()}.")
    lines = [
        (
            str(position),
            entry["name"],
            entry["type"],
            f"{entry['gaps']:,}",
            _example(reading, entry["name"]),
            entry["role"] + (f" ({entry['reason']})" if entry["reason"] else ""),
        )
        for position, entry in enumerate(schema, 1)
    ]
    say_table(lines, header=("", "column", "type", "gaps", "example", "role"), figures=(0, 3))
    say_notes(notes)


def _schema(reading: Reading, lesson: Lesson) -> list[dict[str, Any]]:
    """Each of the file's columns, with the gaps in all of its rows."""
    jobs = dict.fromkeys(lesson.targets.columns, "target")
    if lesson.weights is not None:
        jobs[lesson.weights.name] = "weight"
    with naming_lines(lesson.reading):
        table = open_table(lesson.inputs)
        roles = implied_roles(table, lesson.roles, lesson.time, lesson.group)
        columns = Encoding.learn(table, roles, lesson.missing).columns
        entries = {column.name: asdict(column) for column in columns}
    for name, job in jobs.items():
        (column,) = Encoding.learn(reading.frame[[name]], {name: "ignored"}).columns
        entries[name] = asdict(column) | {"role": job, "reason": None}
    return [entries[column.name] | {"gaps": column.null_count()} for column in reading.frame]


def _example(reading: Reading, name: str) -> str:
    text = str(next(iter(reading.frame[name].drop_nulls().head(1)), ""))
    return text if len(text) <= EXAMPLE_WIDTH else f"{text[: EXAMPLE_WIDTH - 3]}..."
