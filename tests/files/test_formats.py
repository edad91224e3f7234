"""Formats other than delimited text, and the ways into the reader."""

import io
from datetime import date, datetime
from decimal import Decimal

import polars as pl
import pytest
import xlsxwriter

from nervo.errors import DataError
from nervo.files import ReadWarning, find_column, read_table


def workbook(**sheets):
    file = io.BytesIO()
    with xlsxwriter.Workbook(file, {"default_date_format": "yyyy-mm-dd"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for index, row in enumerate(rows):
                sheet.write_row(index, 1, row)
    return file.getvalue()


def parquet(frame):
    file = io.BytesIO()
    frame.write_parquet(file)
    return file.getvalue()


def test_workbook_keeps_digits_codes_and_rows(read):
    rows = [(1e-12, "007", date(2020, 1, 2), True), (0.1234567890123456, "12", date(2020, 3, 4), False)]
    reading = read(workbook(Data=[[], ["Title"], ["x", "code", "day", "paid"], *rows]))
    assert reading.frame.rows() == rows
    assert reading.places.name(0) == "row 4"


def test_sheets(read):
    two = workbook(North=[["x"], [1]], South=[["x"], [2]])
    with pytest.raises(DataError, match=r"'North', 'South'.*--sheet"):
        read(two)
    with pytest.raises(DataError, match="no sheet 'West'"):
        read(two, sheet="West")
    assert read(two, sheet="south").frame.item() == read(two, sheet=2).frame.item() == 2
    reading = read(workbook(About=[["Notes"]], Data=[["x"], *([n] for n in range(20))]))
    assert reading.frame.height == 20 and "sheet 'Data'" in reading.notes[0]


def test_parquet(read):
    frame = pl.DataFrame(
        {
            "small": pl.Series([1, None], dtype=pl.UInt8),
            "real": pl.Series([0.5, float("nan")], dtype=pl.Float32),
            "money": [Decimal("1.25"), Decimal("2.00")],
            "grade": pl.Series(["1", "2"], dtype=pl.Categorical),
            "at": [datetime(2020, 1, 2, 3), None],
            "tags": [["a"], None],
            "nothing": [None, None],
        }
    )
    assert read(parquet(frame)).frame.rows() == [
        (1, 0.5, 1.25, "1", datetime(2020, 1, 2, 3), '["a"]', None),
        (None, None, 2.0, "2", None, None, None),
    ]
    assert read(parquet(frame), {"Small": "text"}).frame["Small"].to_list() == ["1", None]
    with pytest.raises(DataError, match="cut short"):
        read(parquet(frame)[:-20])


def test_json_lines(read):
    reading = read('{"a": 1, "at": {"day": "2020-01-02"}}\n\n{"a": 2.5, "code": "007"}\n')
    assert reading.frame.columns == ["a", "at.day", "code"]
    assert reading.frame.rows() == [(1, date(2020, 1, 2), None), (2.5, None, "007")]
    assert reading.places.name(1) == "line 3"
    assert read('[{"a": 1}, {"a": 2}]').frame["a"].to_list() == [1, 2]
    with pytest.raises(DataError, match="JSON on line 2"):
        read('{"a": 1}\n{"a": \n')


ARFF = """% A comment
@relation demo
@attribute 'leaf size'\tinteger
@attribute grade {1, 2}
@attribute remark string
@attribute day date "yyyy-MM-dd"
@data
1.5,1,'a, b',2020-01-02
% Another
?,2,c,?
"""


def test_arff(read):
    reading = read(ARFF)
    assert reading.frame.columns == ["leaf size", "grade", "remark", "day"]
    assert reading.frame.rows() == [(1.5, "1", "a, b", date(2020, 1, 2)), (None, "2", "c", None)]
    assert reading.places.name(1) == "line 10"
    with pytest.raises(DataError, match="line 11"):
        read(ARFF + "1,2%\n")


def test_libsvm(read):
    frame = read("+1 1:0.5 3:2\n-1 2:1\n").frame
    assert frame.columns == ["label", "feature_1", "feature_2", "feature_3"]
    assert frame.rows() == [(1, 0.5, 0, 2), (-1, 0, 1, 0)]
    assert read("1 1:4", dict.fromkeys(frame.columns, "number")).frame.rows() == [(1, 4, 0, 0)]
    assert read("1 0:4 1:5\n").frame.columns == ["label", "feature_0", "feature_1"]


@pytest.mark.parametrize(
    ("text", "encoding"),
    [("城市,人口\n北京,1\n上海,2\n", "gbk"), ("Größe,n\ngroß,1\nmäßig,2\n", "cp1252")],
)
def test_encodings(read, text, encoding):
    assert read(text.encode(encoding)).frame.equals(read(text).frame)


def test_a_named_encoding(read):
    data = "miasto,n\nŁódź,1\n".encode("cp1250")
    assert read(data, encoding="cp1250").frame["miasto"].item() == "Łódź"
    with pytest.raises(DataError, match="decoded as utf-8"):
        read(data, encoding="utf-8")


def test_read_table_warns(tmp_path, monkeypatch):
    path = tmp_path / "sales [1].CSV"
    path.write_text("Sales\na,b\n1,2\n")
    with pytest.warns(ReadWarning, match="Skipped line 1"):
        assert read_table(path).rows() == [(1, 2)]
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(b"a,b\n3,4\n")))
    assert read_table("-").rows() == [(3, 4)]
    assert read_table(io.StringIO("a,b\n5,6\n"), text=["a"]).rows() == [("5", 6)]
    with pytest.raises(DataError, match=r"absent\.csv\. No such file"):
        read_table(tmp_path / "absent.csv")


def test_find_column():
    frame = pl.DataFrame(schema=["body_mass", "3", "Species"])
    found = [find_column(frame, wanted) for wanted in ("Body Mass", "1", "3", 3, "last")]
    assert found == ["body_mass", "body_mass", "3", "Species", "Species"]
    with pytest.raises(DataError, match="Did you mean 'Species'"):
        find_column(frame, "speceis")
    with pytest.raises(DataError, match="from 1 to 3"):
        find_column(frame, 0)
