"""Whatever its bytes, a file is read or is refused with a `DataError`."""

import io
import os
import signal
from itertools import combinations_with_replacement

import polars as pl
import pytest
from files.corruption import corrupted, samples

from nervo import DataError
from nervo.files import isolation, wide

SAMPLES = samples()


@pytest.mark.parametrize("name", SAMPLES)
def test_corrupted_bytes(name, read):
    assert read(SAMPLES[name]).frame.height >= 29
    refused = 0
    for seed in range(12 if name in ("parquet", "packed parquet", "workbook") else 40):
        try:
            assert read(corrupted(SAMPLES[name], seed)).frame.height
        except DataError as error:
            assert str(error).startswith("Cannot read the input. ")
            refused += 1
    assert refused


def crash(data):
    os.kill(os.getpid(), signal.SIGKILL)


def test_a_parser_that_crashes_takes_only_its_own_process():
    with pytest.raises(DataError, match=r"It is broken \(the parser crashed"):
        isolation.isolated("It is broken", crash, b"")
    assert isolation.isolated("It is broken", len, b"four") == 4


def test_a_stray_cell_in_the_far_corner_of_a_sheet(read):
    xlsxwriter = pytest.importorskip("xlsxwriter")
    with xlsxwriter.Workbook(file := io.BytesIO()) as book:
        sheet = book.add_worksheet()
        sheet.write_column("A1", ["size", 1, 2])
        sheet.write("XFD1048576", "stray")
    with pytest.raises(DataError, match="stray cell"):
        read(file.getvalue())


@pytest.mark.parametrize(("dtype", "infinity"), [(pl.Date, 2**31 - 1), (pl.Datetime("ms"), -(2**63) + 1)])
def test_dates_beyond_the_calendar_become_gaps(dtype, infinity, read):
    pl.DataFrame({"end": pl.Series([0, infinity, None]).cast(dtype)}).write_parquet(file := io.BytesIO())
    reading = read(file.getvalue())
    assert reading.frame["end"].dt.year().to_list() == [1970, None, None]
    assert reading.notes == ("In column 'end', dates outside the years 1 to 9999 became gaps, on row 2.",)


@pytest.mark.parametrize("separator", ",;")
def test_a_wide_table_reads_as_its_columns_would_alone(separator, read, monkeypatch):
    cells = [
        "1",
        "-7",
        "2.0",
        "1.250",
        ".5",
        "007",
        "",
        "NA",
        "nan",
        "inf",
        "1e3",
        "9" * 17,
        "9" * 20,
        " 3",
        "x",
    ]
    columns = [["12", a, b, "5"] for a, b in combinations_with_replacement(cells, 2)] + [[""] * 4]
    words = ["ant", "Ant", "a b", "a  b", "ant.", "", "NA", "None", "TRUE", "false", "inf", "USD inf", "May"]
    columns += [[a, b, a, b] for a, b in combinations_with_replacement(words, 2)]
    rows = [[f"c{n}" for n in range(len(columns))], *zip(*columns, strict=True)]
    text = "\n".join(map(separator.join, rows))
    together = read(text)
    monkeypatch.setattr(wide, "FEWEST_COLUMNS", len(columns) + 1)
    alone = read(text)
    assert together.frame.schema == alone.frame.schema and together.frame.equals(alone.frame)
    assert (together.notes, together.style) == (alone.notes, alone.style)
