"""Files that parse without complaint, but mean something else than they seem to."""

import io
from datetime import date, time

import polars as pl
import pytest

from nervo.errors import DataError


def table(cells):
    return "n\tx\n" + "".join(f"1\t{cell}\n" for cell in cells)


@pytest.mark.parametrize(
    "cells", [["2020-04", "2021-11"], ["04/2020", "11/2021"], ["Apr 2020", "November 2021"]]
)
def test_months_are_dates(read, cells):
    assert read(table(cells)).frame["x"].to_list() == [date(2020, 4, 1), date(2021, 11, 1)]
    later = read(table([cells[0], "soon"]), {"n": "number", "x": "date"})
    assert later.frame["x"].to_list() == [date(2020, 4, 1), None]


def test_seasons_are_not_months(read):
    seasons = ["2010-11", "2011-12", "2012-13"]
    assert read(table(seasons)).frame["x"].to_list() == seasons


@pytest.mark.parametrize("mark", "-/.")
def test_a_short_year_first_is_not_taken_for_a_day(read, mark):
    text = table(mark.join(("23", "01", f"{day:02}")) for day in range(1, 29))
    with pytest.raises(DataError, match=r"year first.*line 2"):
        read(text)
    assert read(text, date_order="dmy").frame["x"][1] == date(2002, 1, 23)
    days = table(mark.join((f"{day:02}", "01", "23")) for day in range(1, 29))
    assert read(days).frame["x"][1] == date(2023, 1, 2)


@pytest.mark.parametrize(("first", "options"), [("01.13.2020", {}), ("01.12.2020", {"date_order": "mdy"})])
def test_dots_with_the_month_first_are_not_read_day_first(read, first, options):
    with pytest.raises(DataError, match=r"month first.*line 2"):
        read(table([first, *["02.03.2020"] * 20]), **options)


def test_an_accountants_dash_is_zero(read):
    reading = read(table(["$ 1,200.50", " $ -   ", "$ (3.00)"]))
    assert (reading.frame["x"].to_list(), reading.notes) == ([1200.5, 0, -3], ())


def test_a_stray_word_does_not_round_long_keys(read):
    keys = [2**53 + step for step in range(1, 6)]
    assert read(table([*keys, "unknown"])).frame["x"].to_list() == [*keys, None]


@pytest.mark.parametrize("model", [None, {"n": "number", "shop": "text", "sales": "number"}])
@pytest.mark.parametrize(
    "end", [",Total,60", ",,60", "Sum,,60", "Total,,60\nAverage,,20", "Total,,60\n\nSource: the tills"]
)
def test_a_total_is_found_in_any_column_and_above_a_footer(read, end, model):
    reading = read(f"n,shop,sales\n1,a,10\n2,b,20\n3,c,30\n{end},,\n", model)
    assert reading.frame.rows() == [(1, "a", 10), (2, "b", 20), (3, "c", 30)]
    assert "totals on line 5" in reading.notes[0]


def test_rows_that_ditto_marks_join_are_noted(read):
    text = 'n,shop,sales\n1,a,10\n2,",20\n3,",30\n4,b,40\n'
    assert "from line 3" in read(text).notes[0]
    assert read(text, quotes=False).frame["sales"].to_list() == [10, 20, 30, 40]
    assert not read('n,shop,sales\n1,"two\nlines",10\n2,b,20\n').notes


def test_a_number_sign_stays_in_a_name(read):
    assert read("# of rooms,price\n1,2\n3,4\n").frame.columns == ["# of rooms", "price"]


@pytest.mark.parametrize("text", ['{"a":{"0":1,"1":2},"b":{"0":4,"1":5}}', '{"data":[{"a":1},{"a":3}]}'])
def test_a_table_in_one_json_object_is_not_one_row(read, text):
    with pytest.raises(DataError, match="one object for each row"):
        read(text)


def test_a_workbooks_time_of_day_is_no_date(read):
    frame, file = pl.DataFrame({"at": [time(0, 0), time(13, 30)], "n": [1, 2]}), io.BytesIO()
    frame.write_excel(file)
    assert read(file.getvalue()).frame.rows() == [("00:00:00", 1), ("13:30:00", 2)]
