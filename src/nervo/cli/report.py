"""`nervo report`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import polars as pl
from cyclopts import Parameter

from nervo.cli import flags, rows
from nervo.cli.evaluate import _answers, _target_names
from nervo.cli.paths import page_path
from nervo.cli.source import changes_noted, load_model, read_for, with_inputs
from nervo.cli.terminal import say
from nervo.files.table import count


def report(
    model: flags.ModelFile,
    file: flags.File,
    /,
    *,
    output: Annotated[str, Parameter(alias="-o", metavar="PAGE")] = "report.html",
    target: Annotated[Sequence[str], Parameter(alias="-t", metavar="COLUMN", show_default=False)] = (),
    reader: flags.Reader = flags.USUAL_READING,
) -> None:
    """Write one HTML page on how a model does on a file that has the answers, and why.

    Args:
        output: Where to write the page.
        target: The column of answers, if it has a new name or the model was fitted in Python.
    """
    path = page_path(output, {"model": model, "input": file})
    estimator = load_model(model)
    whole = read_for(estimator, file, reader, also=None if target else estimator.source_["targets"])
    names = _target_names(estimator, whole.frame, target)
    reading = rows.labelled(whole, names)
    y = pl.DataFrame(_answers(estimator, reading, names))
    reading = with_inputs(estimator, reading, [] if estimator.encoding_.named else names)

    from nervo.insight.report import score, write_page
    from nervo.insight.subjects import TableSubject

    subject, name = TableSubject(estimator, names), "standard input" if file == "-" else Path(file).name
    with rows.naming_lines(reading), changes_noted():
        scored = score(subject, reading.frame, y, file=name, place=reading.places.name, notes=reading.notes)
    write_page(subject, scored, path)
    say(f"Wrote {path}, which scores {count(y.height, 'row')} of {name}.")
    say("If the model was trained on any of them, those scores flatter it. Held-out ones stand beside them.")
