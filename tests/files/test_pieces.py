"""A file read in pieces is the file read whole."""

import gzip
import io

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from nervo.errors import DataError
from nervo.files import ReadOptions, pieces, read_file, streaming
from nervo.files.streaming import LargeFile, read_pieces
from nervo.files.writing import write_pieces

ROWS = range(1, 241)


@pytest.fixture(autouse=True)
def small_limits(monkeypatch):
    for name, value in {
        "LARGE_BYTES": 200,
        "LARGE_CELLS": 100,
        "PIECE_CHARACTERS": 397,
        "PIECE_CELLS": 90,
    }.items():
        monkeypatch.setattr(pieces, name, value)
    monkeypatch.setattr(pieces, "LONGEST_ROW", 1500)
    monkeypatch.setattr(streaming, "SAMPLE_ROWS", 100)


def lines(header, row, end=""):
    return "".join(f"{line}\n" for line in [*[header] * bool(header), *map(row, ROWS)]) + end


def saved(tmp_path, contents):
    (path := tmp_path / "table").write_bytes(contents.encode() if isinstance(contents, str) else contents)
    return str(path)


def day(n):
    return f"{1 + n // 9:02}/03/2020"


FILES = {
    "titles and totals": lines("Sales\n\nshop,sum,n", lambda n: f"s{n % 3},{n}.5,{n}", "Total,9,9\n"),
    "quoted line ends": lines("a,b,c", lambda n: f'{n},"say ""{n}"",\n\nthen go",{n}" wide'),
    "late evidence": lines(
        "when;size;note", lambda n: f"{day(n)};{n},{500 if n < 150 else 5};{'x' * (n > 99)}"
    ),
    "late spellings": lines("a,b", lambda n: f"{n},{'Yes' if n < 180 else 'yes.' if n % 2 else 'No'}"),
    "late codes": lines("a,zip", lambda n: f"{n}.5,{1000 - n if n < 120 else f'0{n}'}"),
    "pasted tables": lines("aa,bb", lambda n: f"{n},{n}.25" + "\n\naa,bb" * (n % 70 == 0)),
    "no header": lines("", lambda n: f"{n}.5  {n}   7"),
    "a lone column": lines("a", lambda n: f"{n}.123456789012" * (n % 7 < 2 or n == 240), "\n\n"),
    "gzip": gzip.compress(lines("a,b", lambda n: f"{n},b{n % 4}").replace("\n", "\r\n").encode()),
    "UTF-16": lines("a\tb", lambda n: f"{n}\tÅ{n % 4}").encode("utf-16"),
    "Latin-1": lines("a,b,", lambda n: f"{n},{'café' if n > 200 else 'bar'},").encode("cp1252"),
}


@pytest.mark.parametrize("name", FILES)
def test_the_pieces_are_the_whole_with_the_same_lines(tmp_path, name):
    path = saved(tmp_path, FILES[name])
    whole, large = read_file(path), LargeFile(path, ReadOptions())
    assert pieces.is_large(path, ReadOptions()) and large.rows == whole.frame.height
    each = list(large.pieces())
    assert len(each) > 1
    assert_frame_equal(pl.concat([x.frame for x in each], how="vertical_relaxed"), whole.frame)
    assert pl.concat([x.places.numbers for x in each]).to_list() == whole.places.numbers.to_list()
    for_a_model = read_pieces(path, expected=whole.kinds, style=whole.style)
    expected = read_file(path, expected=whole.kinds, style=whole.style).original
    assert_frame_equal(pl.concat([x.original for x in for_a_model]), expected)


def test_the_sample_comes_from_all_of_the_file(tmp_path):
    sample = LargeFile(saved(tmp_path, lines("a,b", lambda n: f"{n},1.5")), ReadOptions()).sample
    assert (sample.frame["a"] + 1).to_list() == sample.places.numbers.to_list()
    assert np.histogram(sample.frame["a"], 4, (0, 240))[0] == pytest.approx([25] * 4, abs=10)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        (lambda n: f"{n},2,{',4' * (n == 200)}", "line 201 has 4 cells"),
        (lambda n: f"{n},{chr(34) * (n == 20)}open and long,", "row on line 21 does not end"),
        (lambda n: f"{n},{'25/03' if n < 120 else '03/04' if n < 200 else '03/25'}/2020,", "--date-order"),
    ],
)
def test_a_late_fault_is_named(tmp_path, row, message):
    with pytest.raises(DataError, match=message):
        list(read_pieces(saved(tmp_path, lines("a,b,", row))))


def test_a_nameless_column_is_not_dropped_if_it_fills_later(tmp_path):
    with pytest.raises(DataError, match="Column 2 has no name, and no value before line 201"):
        list(read_pieces(saved(tmp_path, lines("a,,c", lambda n: f"{n},{'x' * (n == 200)},2"))))


def test_a_compressed_file_that_is_cut_short_is_refused(tmp_path):
    with pytest.raises(DataError, match="cut short"):
        list(read_pieces(saved(tmp_path, FILES["gzip"][:-20])))


def test_one_stray_word_among_truth_values_is_one_gap():
    reading = read_file(
        io.StringIO("a,b\n1,true\n2,False\n3,maybe\n"), expected={"a": "number", "b": "number"}
    )
    assert reading.frame["b"].to_list() == [True, False, None] and "'maybe' on line 4" in reading.notes[0]


def test_a_folder_of_parquet_is_one_table(tmp_path):
    frame = pl.DataFrame({"n": ROWS, "city": ["Bern"] * 220 + ["Oslo"] * 20})
    for number, part in enumerate(frame.iter_slices(20)):
        (folder := tmp_path / f"city={part['city'][0]}").mkdir(exist_ok=True)
        part.drop("city").write_parquet(folder / f"part.{number}.parquet")
    (tmp_path / "_SUCCESS").touch()
    each = list(read_pieces(str(tmp_path)))
    assert len(each) == 6 and each[1].places.name(0) == "row 46"
    assert_frame_equal(pl.concat([x.frame for x in each]), frame)
    assert_frame_equal(read_file(tmp_path).frame, frame)
    pl.DataFrame({"other": [1]}).write_parquet(folder / "z.parquet")
    with pytest.raises(DataError, match="differ in their columns"):
        list(read_pieces(str(tmp_path)))
    (tmp_path / "empty").mkdir()
    with pytest.raises(DataError, match=r"no \.parquet file"):
        read_file(tmp_path / "empty")


@pytest.mark.parametrize("name", ["out.csv", "out.tsv.gz", "out.parquet"])
def test_pieces_are_written_as_one_table_or_not_at_all(tmp_path, name):
    frame, path = pl.DataFrame({"n": ROWS, "half": [n + 0.5 for n in ROWS]}), tmp_path / name

    def failing():
        yield from frame[::2].iter_slices(50)
        raise DataError("a late fault")

    write_pieces(frame.iter_slices(50), path)
    with pytest.raises(DataError, match="late fault"):
        write_pieces(failing(), path)
    assert_frame_equal(read_file(path).frame, frame)
    assert list(tmp_path.iterdir()) == [path]
