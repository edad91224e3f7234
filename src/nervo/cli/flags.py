"""The arguments that several commands share."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Literal

from cyclopts import Group, Parameter, validators

from nervo.files import ReadOptions

Task = Literal["classification", "regression"]

File = Annotated[
    str,
    Parameter(
        help="CSV or other text, a workbook, Parquet or a folder of it, JSON Lines, ARFF or libsvm. "
        "- is standard input."
    ),
]
ModelFile = Annotated[str, Parameter(help="A .nervo file.")]
Json = Annotated[bool, Parameter(negative=(), show_default=False, help="Print only JSON.")]
Jobs = Annotated[
    int | None,
    Parameter(validator=validators.Number(gte=1), help="The most threads to use. It never changes a result."),
]
Threshold = Annotated[
    float | None,
    Parameter(
        validator=validators.Number(gte=0, lte=1),
        help="Of two classes, answer the rare one (or else the second) from this probability up.",
    ),
]
Reader = Annotated[
    ReadOptions, Parameter(name="*", group=Group("Reading the file", sort_key=2), show_default=False)
]
USUAL_READING = ReadOptions()


@Parameter(name="*", group=Group("Columns", sort_key=1), show_default=False)
@dataclass(frozen=True, kw_only=True)
class ColumnChoices:
    target: Annotated[Sequence[str], Parameter(alias="-t", metavar="COLUMN")] = ()
    """The column to predict: a name, a position counted from 1, or last. Repeat it for several."""
    task: Task | None = None
    """Whether the target holds classes or a quantity. By default its values decide."""
    weight: Annotated[str | None, Parameter(metavar="COLUMN")] = None
    """A column that says how much each row counts."""
    ignore: Annotated[Sequence[str], Parameter(metavar="COLUMN")] = ()
    """A column not to learn from."""
    role: Annotated[Sequence[str], Parameter(metavar="COLUMN=ROLE")] = ()
    """Use a column as a number, a category or a date, as in zip=category."""
    time: Annotated[str | None, Parameter(metavar="COLUMN")] = None
    """The column that tells each row's time. The scores then come from the latest period."""
    group: Annotated[str | None, Parameter(metavar="COLUMN")] = None
    """A column, such as a patient's id, whose rows are held out together."""


NO_CHOICES = ColumnChoices()
