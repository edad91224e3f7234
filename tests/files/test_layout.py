"""The same table, laid out in the ways that people save it."""

import bz2
import gzip
import lzma

import pytest

from nervo.errors import DataError
from nervo.files import limits

CLEAN = "city,size,price\nMálaga,3,1.5\nMünchen,12,20.25\nMálaga,7,300.0\nSão Paulo,9,4.75\n"
ROWS = [("Málaga", 3, 1.5), ("München", 12, 20.25), ("Málaga", 7, 300.0), ("São Paulo", 9, 4.75)]
HEADER, *LINES = CLEAN.splitlines(keepends=True)
BODY = "".join(LINES)
MODEL = {"city": "text", "size": "number", "price": "number"}

QUIET = {
    "clean": CLEAN,
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "aligned": CLEAN.replace("São Paulo", '"São Paulo"').replace(",", "   "),
    "spaces around cells": CLEAN.replace(",", " , "),
    "quotes after spaces": CLEAN.replace(",3,", ', "3", '),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "blank rows": "\n" + CLEAN.replace("\n", "\n\n,,\n  \n"),
    "trailing separators": CLEAN.replace("\n", ",,\n"),
    "trailing separators below the header": HEADER + BODY.replace("\n", ",\n"),
    "trailing separator in the header": HEADER.replace("\n", ",\n") + BODY,
    "empty first column": "".join("," + line for line in [HEADER, *LINES]),
    "numpy header": "# " + CLEAN,
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "gzip": gzip.compress(CLEAN.encode()),
    "bzip2": bz2.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode()),
}
NOTED = {
    "latin-1": (CLEAN.encode("latin-1"), "Windows-1252"),
    "title": ("Sales, 2020\n\n" + CLEAN, "Skipped line 1 above"),
    "padded title": ("Sales,,\nExported by,Ann,\n" + CLEAN, "Skipped lines 1, 2 above"),
    "comments": ("# one, two, three\n# four\n" + CLEAN, "Skipped lines 1, 2 above"),
    "separator line": ("sep=;\n" + CLEAN.replace(",", ";"), "Skipped line 1 above"),
    "repeated header": (HEADER + LINES[0] + "South\n" + HEADER + "".join(LINES[1:]), "lines 3, 4"),
    "units": (HEADER + ",m,€\n" + BODY, "units below the header, on line 2"),
    "totals": (CLEAN + "Total,31,326.5\n", "totals on line 6"),
}


@pytest.mark.parametrize("name", QUIET)
def test_reads_like_the_clean_file_without_a_word(read, name):
    reading = read(QUIET[name])
    assert (reading.frame.columns, reading.frame.rows(), reading.notes) == (list(MODEL), ROWS, ())


@pytest.mark.parametrize("name", NOTED)
def test_reads_like_the_clean_file_and_says_what_it_did(read, name):
    contents, note = NOTED[name]
    reading = read(contents)
    assert (reading.frame.columns, reading.frame.rows()) == (list(MODEL), ROWS)
    assert len(reading.notes) == 1 and note in reading.notes[0]


def test_rows_know_their_lines(read):
    reading = read('Title\na,b\n1,"two\nlines"\n\n2,x\n')
    assert reading.frame.rows() == [(1, "two\nlines"), (2, "x")]
    assert reading.places.numbers.to_list() == [3, 6]
    assert reading.places.name(1) == "line 6"
    assert read("junk,1\n" + CLEAN, skip_lines=1).places.name(0) == "line 3"


@pytest.mark.parametrize(("row", "kept"), [("Oslo,5", ("Oslo", 5, None)), ("Oslo,5,6,7", ("Oslo", 5, 6.0))])
def test_an_uneven_row_needs_an_option(read, row, kept):
    text = f"{CLEAN}{row}\n"
    with pytest.raises(DataError, match=r"3 columns, but line 6 has \d cells.*--uneven-rows keep"):
        read(text)
    assert read(text, uneven_rows="keep").frame.rows() == [*ROWS, kept]
    skipped = read(text, uneven_rows="skip")
    assert skipped.frame.rows() == ROWS and "line 6" in skipped.notes[0]


def test_a_quoted_separator_does_not_hide_a_short_row(read):
    with pytest.raises(DataError, match="line 3 has 2 cells"):
        read('a,b,c\n"x,y",1,2\nz,3\nw,4,5\n')


def test_stray_quotes(read):
    assert read('n,item\n1,5" nail\n2,bolt\n3,3" nail\n').frame["item"].to_list() == [
        '5" nail',
        "bolt",
        '3" nail',
    ]
    unclosed = 'n,item\n1,"nail\n2,bolt\n'
    with pytest.raises(DataError, match=r"line 2.*--no-quotes"):
        read(unclosed)
    assert read(unclosed, quotes=False).frame["item"].to_list() == ['"nail', "bolt"]


@pytest.mark.parametrize(
    ("text", "names", "height"),
    [
        (BODY, ["column_1", "column_2", "column_3"], 4),
        ("1,2,3\n4,5,6\n", ["column_1", "column_2", "column_3"], 2),
        ("1,,\n4,5,6\n7,8,9\n", ["column_1", "column_2", "column_3"], 3),
        ("x,y\nx,z\nw,y\n", ["column_1", "column_2"], 3),
        (' 18.0   8\t"ford torino"\n 15.0   6\t"fiat"\n', ["column_1", "column_2", "column_3"], 2),
        ("colour,shape\nred,round\nred,flat\n", ["colour", "shape"], 2),
        ("0,1,2\n0.5,0.1,7\n", ["0", "1", "2"], 1),
        ("land,2019,2020\nPeru,5,6\nChad,7,8\n", ["land", "2019", "2020"], 2),
        (",a,b\n0,1,2\n1,3,4\n", ["column_1", "a", "b"], 2),
        ("a,,b,\n0,7,2,3\n1,3,4,5\n", ["a", "column_2", "b", "column_4"], 2),
        ('"a" "b"\n"1" 5 6\n"2" 7 8\n', ["column_1", "a", "b"], 2),
        ("a,a,a_2\n1,2,3\n", ["a", "a_3", "a_2"], 1),
        ("city\nNew York\nSan José\nLima\n", ["city"], 3),
        ("x\n1\n\n3\n\n", ["x"], 3),
        ("#,a\n1,x\n2,y\n", ["#", "a"], 2),
        ("#,a,b\nk,x,u\nm,y,v\n", ["#", "a", "b"], 2),
        ("a,b,c\n1,,\n2,,\n3,4,5\n", ["a", "b", "c"], 3),
    ],
)
def test_names(read, text, names, height):
    frame = read(text).frame
    assert (frame.columns, frame.height) == (names, height)


def test_an_unclear_header_needs_an_option(read):
    text = "oops,5,9\n1,2,3\n4,5,6\n"
    with pytest.raises(DataError, match=r"line 1.*--header or --no-header"):
        read(text)
    assert read(text, header=True).frame.columns == ["oops", "5", "9"]
    assert read(text, header=False).frame.height == 3


def test_a_lone_column_of_decimal_commas_is_not_split_in_two(read):
    with pytest.raises(DataError, match="--separator"):
        read("x\n1,5\n2,25\n")
    assert read("x\n1,5\n2,25\n", separator=";").frame["x"].to_list() == [1.5, 2.25]


@pytest.mark.parametrize(
    "text",
    [LINES[0], HEADER + LINES[0], "Price;City ;SIZE\n1,5;Málaga;3\n", "Málaga 3 1.5", "Málaga,3,1.5,\n"],
)
def test_one_row_reads_as_the_model_expects(read, text):
    assert read(text, MODEL).frame.select(*MODEL).rows() == ROWS[:1]


def test_a_headerless_file_may_lack_the_target(read):
    assert read("Oslo,2.5\n", MODEL, "size").frame.to_dicts() == [{"city": "Oslo", "price": 2.5}]
    assert read("Oslo,2,\n", MODEL, "size").frame.rows() == [("Oslo", 2, None)]
    assert read("x,y\n", {"a": "text", "b": "text"}).frame.rows() == [("x", "y")]
    with pytest.raises(DataError, match="no header, and its 4 columns"):
        read("Oslo,1,2,3\n", MODEL)


def test_a_row_of_gaps_is_still_a_row(read):
    assert read(CLEAN + "NA,NA,NA\n").frame.rows() == [*ROWS, (None, None, None)]


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        ("", "empty"),
        (",,\n,,\n", "empty"),
        (HEADER, "no data rows"),
        (gzip.compress(CLEAN.encode())[:-12], "cut short"),
        (b"PK\x03\x04 not a workbook", "not a workbook"),
        (bytes(range(256)) * 8, "not text"),
        ("," * 60_000 + "\n", "60,001 columns"),
        ("1 2000000000:1\n", "limit is 50,000"),
    ],
    ids=lambda value: repr(value)[:20],
)
def test_refusals(read, contents, message):
    with pytest.raises(DataError, match=message):
        read(contents)


def test_a_file_that_expands_too_far_is_refused(read, monkeypatch):
    monkeypatch.setattr(limits, "FREE_EXPANSION_BYTES", 2**20)
    with pytest.raises(DataError, match="more than 1 MiB"):
        read(gzip.compress(b"0" * 2**21))


@pytest.mark.parametrize(("last", "rows"), [("30,5", 2), ("7", 3)])
def test_for_a_model_a_total_must_add_up_to_be_skipped(read, last, rows):
    reading = read(f"firm;sales\nShell;10\nEni;20,5\nTotal;{last}\n", {"firm": "text", "sales": "number"})
    assert reading.frame.height == rows and "line 4" in reading.notes[0]
