"""Writing tables, replacing files, and reading back what was written."""

import csv
import io
import os
from datetime import date

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nervo.atomic import replacing
from nervo.errors import DataError
from nervo.files import read_table, write_table

FRAME = pl.DataFrame({"code": ["007", "=1+1"], "x": [-0.1, None], "day": [date(2020, 1, 2), None]})


@pytest.mark.parametrize("name", ["out.csv", "out.TSV", "out.csv.gz", "out.parquet"])
def test_written_files_read_back(tmp_path, name):
    write_table(FRAME, tmp_path / name)
    assert read_table(tmp_path / name).equals(FRAME)


def test_formulas_stay_text_and_numbers_stay_numbers(capsysbinary):
    write_table(pl.DataFrame({"=x": ["=A1", "@SUM(1)", "-2+3", "+cmd", "-5", "-1e-3", "-", "a=b"]}))
    lines = capsysbinary.readouterr().out.decode().split()
    assert lines == ["'=x", "'=A1", "'@SUM(1)", "'-2+3", "'+cmd", "-5", "-1e-3", "-", "a=b"]


def test_unwritable_paths(tmp_path):
    with pytest.raises(DataError, match=r"name a \.csv"):
        write_table(FRAME, tmp_path / "out.xlsx")
    with pytest.raises(DataError, match="No such file"):
        write_table(FRAME, tmp_path / "absent" / "out.csv")


def test_a_failed_write_leaves_the_earlier_file(tmp_path):
    path = tmp_path / "file"
    path.write_bytes(b"earlier")
    with pytest.raises(KeyboardInterrupt), replacing(path) as file:
        file.write(b"later")
        raise KeyboardInterrupt
    assert path.read_bytes() == b"earlier" and list(tmp_path.iterdir()) == [path]


@pytest.mark.skipif(os.name != "posix", reason="needs modes, links and pipes")
def test_replacing_respects_modes_links_and_pipes(tmp_path):
    real, link, fresh, pipe = (tmp_path / name for name in ("real", "link", "fresh", "pipe"))
    real.touch()
    usual_mode = real.stat().st_mode
    real.chmod(0o600)
    link.symlink_to(real)
    os.mkfifo(pipe)
    with os.fdopen(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        for path in (link, fresh, pipe):
            with replacing(path) as file:
                file.write(b"new")
        assert reader.read() == real.read_bytes() == b"new"
    assert link.is_symlink() and real.stat().st_mode & 0o777 == 0o600
    assert fresh.stat().st_mode == usual_mode


ROW = st.tuples(
    st.integers(-(2**63), 2**63 - 1),
    st.none() | st.floats(allow_nan=False),
    st.none() | st.dates(date(1700, 1, 1), date(2200, 1, 1)),
    st.none() | st.booleans(),
    st.none() | st.text("ab ,;|\t\n\"'é", max_size=8).map(lambda middle: f"<{middle}>"),
)


@settings(max_examples=100)
@given(
    rows=st.lists(ROW, min_size=1, max_size=6, unique_by=lambda row: "".join(str(row[4]).split())),
    separator=st.sampled_from(",;\t|"),
    line_end=st.sampled_from(["\n", "\r\n"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_round_trip(read, rows, separator, line_end, quoting, encoding):
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator, lineterminator=line_end, quoting=quoting)
    writer.writerows([("key", "real", "day", "flag", "label"), *rows])
    assert read(text.getvalue().encode(encoding), decimal=".").frame.rows() == rows


@settings(max_examples=300)
@given(st.text('01a,;\t ."\n#-/:', max_size=30), st.sampled_from([None, "keep", "skip"]), st.booleans())
def test_any_text_is_read_or_refused_clearly(read, text, uneven_rows, with_model):
    try:
        reading = read(text, {"a": "date", "b": "number"} if with_model else None, uneven_rows=uneven_rows)
    except DataError:
        return
    assert reading.frame.shape == reading.original.shape
    assert len(reading.places.numbers) == reading.frame.height
