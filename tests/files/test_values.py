"""What the cells of one column become."""

import io
from datetime import date, datetime
from math import inf

import polars as pl
import pytest

from nervo.errors import DataError
from nervo.files import read_file


@pytest.fixture
def column(read):
    """The values and notes for these cells, written in a column named x."""

    def column(cells, kind=None, separator="\t", **options):
        text = f"n{separator}x\n" + "".join(f'1{separator}"{cell}"\n' for cell in cells)
        reading = read(text, {"n": "number", "x": kind} if kind else None, **options)
        return reading.frame["x"].to_list(), " ".join(reading.notes)

    return column


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1", "?", "NA", "", "n/a", "NaN", "2"], [1, None, None, None, None, None, 2]),
        (["12.0", "1e3"], [12, 1000]),
        (["9007199254740993", "NA"], [9007199254740993, None]),
        (["inf", "-Infinity", "0.5"], [inf, -inf, 0.5]),
        (["1,234.5", "1,234", "12,34,567"], [1234.5, 1234.0, 1234567.0]),
        (["1.234,5", "1.234", "0,5"], [1234.5, 1234.0, 0.5]),
        (["1 234,5", "1\xa0000", "2'500"], [1234.5, 1000.0, 2500.0]),
        (["$5.50", "-$3", "($1,200.00)"], [5.5, -3.0, -1200.0]),
        (["5,50 €", "−3 €", "7-"], [5.5, -3.0, -7.0]),
        (["1.234", "2.500"], [1.234, 2.5]),
        (["01.5", "02"], [1.5, 2.0]),
        (["TRUE", "false", ""], [True, False, None]),
        (["007", "12"], ["007", "12"]),
        (['=""007""', '=""12""'], ["007", "12"]),
        (["12345678901234567890123", "1"], ["12345678901234567890123", "1"]),
        (["None", "Na", " brick ", "?"], ["None", "Na", "brick", None]),
        (["0", "1", "2", "3+"] * 5, ["0", "1", "2", "3+"] * 5),
        (["1.2.10", "1.3.11"], ["1.2.10", "1.3.11"]),
        (["e\u0301", "é"], ["é", "é"]),
    ],
)
def test_cells(column, cells, values):
    assert repr(column(cells)) == repr((values, ""))  # repr tells 1 from 1.0 and True


def test_signs_that_change_the_meaning_are_noted(column):
    assert column(["45%", "2.5 %"]) == (
        [45, 2.5],
        "In column 'x', percent signs were dropped: 45% is read as 45.",
    )
    assert "mixes '$', '€'" in column(["$1", "€2"])[1]


def test_an_unclear_decimal_mark_needs_an_option(column):
    with pytest.raises(DataError, match=r"'1,234' on line 3.*1234 or 1\.234.*--decimal"):
        column(["5", "1,234"])
    with pytest.raises(DataError, match="--decimal"):
        column(["1.234"], separator=";")
    assert column(["1,234"], decimal=",")[0] == [1.234]
    assert column(["1.234"], decimal=",")[0] == [1234]
    values, notes = column(["1,234"], separator=",")
    assert values == [1234] and "thousands" in notes


def test_other_columns_settle_the_decimal_mark_and_date_order(read):
    assert read("a;b;c\n0,5;1.234;1,234\n").frame.rows() == [(0.5, 1234, 1.234)]
    assert read("a,b\n25/12/2020,03/04/2020\n").frame["b"][0] == date(2020, 4, 3)


def test_stray_words_become_gaps_and_are_reported(column):
    values, notes = column([*range(30), "broken", 31, "see note"])
    assert values == [*range(30), None, 31, None]
    assert "2 other values became gaps: 'broken', 'see note' on lines 32, 34" in notes


def test_a_fraction_far_down_is_not_lost(column):
    assert column([1] * 500 + [2.5])[0][-1] == 2.5


def test_spellings_of_a_label_merge(column):
    values, notes = column(["Yes", "yes", "Yes", "YES.", "no"])
    assert values == ["Yes"] * 4 + ["no"] and "2 labels" in notes
    assert column(["a", "A", "NA"], text="x") == (["a", "A", "NA"], "")


def test_more_words_for_a_gap(column):
    assert column(["-200", "-200.0", "1.5", "none"], missing=[-200, "none"]) == ([None, None, 1.5, None], "")


def test_the_expected_kind_wins(column):
    assert column(["1.10"], "text")[0] == ["1.10"]
    assert column(["007"], "number")[0] == [7]
    assert column(["20200403", "43924"], "date")[0] == [date(2020, 4, 3)] * 2
    values, notes = column(["soon"], "number")
    assert values == [None] and "'soon' on line 2" in notes


@pytest.mark.parametrize(
    "cell",
    [
        *("2020-04-23", "2020/4/23", "23/04/2020", "4/23/20", "23.04.2020", "23-Apr-20", "23 April 2020"),
        *("April 23rd, 2020", "Thu, 23 Apr 2020", "2020年4月23日", "2020-04-23 00:00:00"),
    ],
)
def test_dates(column, cell):
    assert column([cell, ""]) == ([date(2020, 4, 23), None], "")


@pytest.mark.parametrize(
    "cell",
    ["2020-04-23T15:30:00", "2020-04-23 15:30", "4/23/2020 3:30 PM", "2020-04-23T10:00:00.000-05:30"],
)
def test_timestamps(column, cell):
    assert column([cell]) == ([datetime(2020, 4, 23, 15, 30)], "")


def test_an_unclear_date_order_needs_an_option(column):
    with pytest.raises(DataError, match=r"'03/04/2020' on line 3.*--date-order"):
        column(["01/01/2020", "03/04/2020"])
    with pytest.raises(DataError, match=r"'25/12/2020' on line 2 and '12/25/2020' on line 3"):
        column(["25/12/2020", "12/25/2020"])
    assert column(["03/04/2020"], date_order="mdy")[0] == [date(2020, 3, 4)]
    assert column(["03/04/2020", "13/04/2020"])[0][0] == date(2020, 4, 3)


def test_an_impossible_date_is_reported(column):
    values, notes = column(["2021-02-01"] * 5 + ["2021-02-30"])
    assert values[-1] is None and "'2021-02-30' on line 7" in notes


def test_original_cells_are_untouched(read):
    reading = read("a,b,c\n1.10,NA,Yes\n$2,x,yes\n")
    assert reading.original.rows() == [("1.10", "NA", "Yes"), ("$2", "x", "yes")]
    assert reading.frame.dtypes == [pl.Float64, pl.String, pl.String]


def test_a_short_file_is_read_in_the_style_of_an_earlier_one():
    def read(text, **known):
        return read_file(io.BytesIO(text.encode()), **known)

    earlier = read("sent;paid;sum\n25/12/2020;12/26/2020;1,5\n")
    known = {"expected": {"sent": "date", "paid": "date", "sum": "number"}, "style": earlier.style}
    row = read("sent;paid;sum\n13/04/2020;05/04/2020;1.234\n", **known).frame.row(0)
    assert tuple(map(str, row)) == ("2020-04-13", "2020-05-04", "1234")
    assert read("sent,paid,sum\n2020-04-13,2020-05-04,1.234\n", **known).frame["sum"][0] == 1.234
