"""From one training column to its report and its encoder."""

import numpy as np

from nervo.tables.categories import Category
from nervo.tables.cells import Cells, without_gaps
from nervo.tables.content import content_type
from nervo.tables.cycles import Date, cycles_shown
from nervo.tables.features import Encoder
from nervo.tables.missing import Missing, suspected_codes
from nervo.tables.roles import NO_CYCLE, REQUESTED, Column, judge_labels, judge_numbers
from nervo.tables.scaling import Number, centre_and_scale
from nervo.tables.values import GAP_LABEL, as_moment, as_number

Learned = tuple[Column, Encoder | None]


def learn_column(cells: Cells, role: str | None, *, in_frame: bool, missing: Missing = None) -> Learned:
    """Learn to encode a column in the given role or, given None, in the role that its cells suggest."""
    content = content_type(cells, in_frame=in_frame)
    if role == "ignored":
        data = cells.data
        gaps = int(np.isnan(data).sum()) if isinstance(data, np.ndarray) else cells.label_counts[GAP_LABEL]
        return Column(cells.name, content, role, gaps, REQUESTED), None
    if role in ("number", "date") or (role is None and content in ("number", "duration", "date")):
        return _learn_quantity(cells, content, role, missing)
    return _learn_category(cells, content, role)


def _learn_category(cells: Cells, content: str, role: str | None) -> Learned:
    counts = cells.label_counts
    role, reason = (role, None) if role else judge_labels(counts)
    column = Column(cells.name, content, role, counts[GAP_LABEL], reason)
    return column, None if reason else Category.learn(cells.name, counts)


def _learn_quantity(cells: Cells, content: str, role: str | None, missing: Missing) -> Learned:
    """Numbers and dates alike are read as floats, with NaN for a gap."""
    name, dated = cells.name, "date" in (content, role)
    read, parse = (cells.moments, as_moment) if dated else (cells.numbers, as_number)
    ordered = without_gaps(read(lenient=True))
    if not len(ordered):
        read()  # names the first cell that cannot be read in the role asked for, if there is one
    gaps = len(cells.data) - len(ordered)
    lenient = gaps > 0 and isinstance(cells.data, list) and None in map(parse, cells.distinct[0])
    cycles = cycles_shown(ordered) if dated else ()

    reason = None
    if role is None:
        role, reason = judge_numbers(name, ordered, gaps, countable=content == "number")
        if role == "category":
            return _learn_category(cells, content, role)
        if role == "number" and dated:
            role, reason = ("date", None) if cycles else ("ignored", NO_CYCLE)

    codes = (*(missing or ()), *suspected_codes(ordered, missing)) if role == "number" and not dated else ()
    if codes:
        ordered = ordered[~np.isin(ordered, codes)]
        gaps = len(cells.data) - len(ordered)

    column = Column(name, content, role, gaps, reason)
    if role == "number":
        return column, Number(name, *centre_and_scale(ordered), gaps > 0, lenient, dated, codes)
    return column, Date(name, cycles, gaps > 0, lenient) if role == "date" else None
