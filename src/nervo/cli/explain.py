"""`nervo explain`."""

import math
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
from cyclopts import Parameter, validators

from nervo.cli import flags
from nervo.cli.rows import naming_lines
from nervo.cli.source import load_model, read_for, with_inputs
from nervo.cli.terminal import say, say_json, say_notes, say_table
from nervo.errors import DataError
from nervo.files.table import count
from nervo.insight.wording import number

if TYPE_CHECKING:
    from nervo.insight.attribution import Account, Explanation

MOST_ROWS = 1000
BAR_WIDTH = 24


def explain(
    model: flags.ModelFile,
    file: flags.File,
    /,
    *,
    row: Annotated[int | None, Parameter(metavar="N", validator=validators.Number(gte=1))] = None,
    json: flags.Json = False,
    reader: flags.Reader = flags.USUAL_READING,
) -> None:
    """Show which columns move a model's predictions for a file, or for one of its rows.

    Args:
        row: The row to explain, counted from 1 below the header.
    """
    estimator = load_model(model)
    reading = with_inputs(estimator, read_for(estimator, file, reader))
    if row is not None and row > reading.frame.height:
        raise DataError(f"There is no row {row:,}: the file has {count(reading.frame.height, 'row')}.")

    from nervo.insight.attribution import attribute
    from nervo.insight.subjects import TableSubject

    subject = TableSubject(estimator)
    with naming_lines(reading):
        rows = subject.rows(reading.frame)
    found = attribute(subject, rows.sample(MOST_ROWS) if row is None else rows.take([row - 1]))
    accounts = [found.account(0, target) for target in range(len(subject.targets))]
    if json:
        own = _overview_json(found) if row is None else {"row": row, "outputs": list(map(_json, accounts))}
        say_json(own | {"baseline_is": found.baseline_words, "notes": list(reading.notes)})
        return
    if row is None:
        _say_overview(found, len(rows))
    else:
        for account in accounts:
            _say_account(account, f"Row {row:,} ({reading.places.name(row - 1)})")
    say(f"The baseline is the prediction for {found.baseline_words}.")
    say_notes(reading.notes)


def _overview_json(found: "Explanation") -> dict[str, Any]:
    baselines = dict(zip(found.outputs, np.ravel(found.baseline).tolist(), strict=True))
    return {"rows_explained": len(found.values), "mean_sizes": found.mean_sizes(), "baseline": baselines}


def _json(account: "Account") -> dict[str, Any]:
    reasons = [{"column": x.column, "value": x.value, "amount": x.amount} for x in account.reasons]
    return vars(account) | {"reasons": reasons}


def _say_overview(found: "Explanation", rows: int) -> None:
    sizes = {name: size for name, size in found.mean_sizes().items() if size}
    what = found.outputs[0] if len(found.outputs) == 1 else "an output"
    sample = f"{len(found.values):,} of " * (len(found.values) < rows) + count(rows, "row")
    say(f"How far each column moves {what} from the baseline, on average over {sample}:", "bold")
    decimals = _decimals(list(sizes.values()))
    say_table(
        [(name, f"{x:,.{decimals}f}", _bar(x, max(sizes.values()))) for name, x in sizes.items()],
        figures=(1,),
    )
    say()
    say("To explain one row, pass --row N.")


def _say_account(account: "Account", place: str) -> None:
    ends = f"{number(account.prediction, 4)}, from a baseline of {number(account.baseline, 4)}"
    say(f"{place}, {account.output}: {ends}.", "bold")
    decimals = _decimals([x.amount for x in account.reasons])
    lines = [
        (x.column, x.value, f"{x.amount:+z,.{decimals}f}", _bar(x.amount, abs(account.reasons[0].amount)))
        for x in account.reasons
    ]
    say_table(lines, figures=(2,))
    say()


def _decimals(values: list[float]) -> int:
    """Enough for three digits of the largest."""
    return max(2 - math.floor(math.log10(max(map(abs, values), default=1))), 0)


def _bar(value: float, largest: float) -> str:
    return ("-" if value < 0 else "+") * round(BAR_WIDTH * abs(value) / largest)
