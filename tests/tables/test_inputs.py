"""Every kind of table gives the same matrix, and a bad one gives a clear error."""

import subprocess
import sys
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse
from numpy.testing import assert_array_equal

from nervo.errors import DataError
from nervo.tables import Encoding


def with_gap(values):
    return [None, *values[1:]]


ROWS = range(30)
START = datetime(2020, 1, 1)
COLUMNS = {
    "float": (with_gap([i * 1.5 for i in ROWS]), "number", "number"),
    "int": (with_gap([i % 7 for i in ROWS]), "number", "number"),
    "decimal": (with_gap([Decimal(i) / 4 for i in ROWS]), "number", "number"),
    "bool": ([i % 3 == 0 for i in ROWS], "boolean", "category"),
    "bool with gap": (with_gap([i % 3 == 0 for i in ROWS]), "boolean", "category"),
    "text": (with_gap(["abc"[i % 3] for i in ROWS]), "text", "category"),
    "date": (with_gap([date(2020, 1, 1) + timedelta(19 * i) for i in ROWS]), "date", "date"),
    "moment": (with_gap([START + timedelta(hours=31 * i) for i in ROWS]), "date", "date"),
    "zoned": (
        with_gap([START.replace(tzinfo=ZoneInfo("Asia/Tokyo")) + timedelta(hours=5 * i) for i in ROWS]),
        "date",
        "date",
    ),
    "duration": (with_gap([timedelta(seconds=i) for i in ROWS]), "duration", "number"),
    "time": (with_gap([time(i % 24, 30) for i in ROWS]), "duration", "number"),
    "empty": ([None] * 30, None, "ignored"),
    "nested": ([[i, i] for i in ROWS], "text", "ignored"),
}
DATA = {name: values for name, (values, _, _) in COLUMNS.items()}
CONTAINERS = {
    "polars": lambda: pl.DataFrame(DATA),
    "lazy polars": lambda: pl.LazyFrame(DATA),
    "arrow": lambda: pa.table(DATA),
    "pandas": lambda: pd.DataFrame(DATA),
    "pandas objects": lambda: pd.DataFrame(DATA, dtype=object),
    "pandas nullable": lambda: pd.DataFrame(DATA).convert_dtypes(),
    "pandas on arrow": lambda: pa.table(DATA).to_pandas(types_mapper=pd.ArrowDtype),
    "object array": lambda: pd.DataFrame(DATA).to_numpy(),
    "rows": lambda: list(zip(*DATA.values(), strict=True)),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("container", CONTAINERS)
def test_every_container_is_read_alike(container):
    table, reference = CONTAINERS[container](), pl.DataFrame(DATA)
    encoding, expected = Encoding.learn(table), Encoding.learn(reference)
    for column, (values, content, role) in zip(encoding.columns, COLUMNS.values(), strict=True):
        assert (column.type, column.role, column.gaps) == (content or column.type, role, values.count(None))
    matrix = encoding.encode(table)
    assert matrix.dtype == np.float32 and matrix.flags.c_contiguous
    assert_array_equal(matrix, expected.encode(reference))
    assert_array_equal(matrix, expected.encode(table))


@pytest.mark.parametrize(
    "table",
    [
        pd.DataFrame({"a": pd.Categorical([1.5, 2.5, None, 4.5])}),
        pl.DataFrame({"a": ["1.5", "2.5", None, "4.5"]}, schema={"a": pl.Categorical}),
        pa.table({"a": pa.array([1.5, 2.5, None, 4.5]).dictionary_encode()}),
    ],
)
def test_a_categorical_dtype_is_respected(table):
    assert Encoding.learn(table).encode(table).ravel().tolist() == [2, 3, 1, 4]


@pytest.mark.parametrize("frame", [pl.DataFrame, pa.table, lambda data: pd.DataFrame(data, dtype="Int64")])
def test_long_integer_codes_keep_their_digits_beside_a_gap(frame):
    encoding = Encoding.learn(frame({"a": [2**60, 2**60 + 1, None]}), {"a": "category"})
    assert encoding.categories[0].levels == ("", str(2**60), str(2**60 + 1))


def test_a_string_array_holds_numbers_and_categories():
    encoding = Encoding.learn(np.array([[25, "red", 0.5], [31, "blue", np.nan], [47, "red", 1.5]]))
    assert [(column.name, column.role, column.gaps) for column in encoding.columns] == [
        ("0", "number", 0),
        ("1", "category", 0),
        ("2", "number", 1),
    ]


def test_masked_cells_are_gaps():
    table = np.ma.masked_equal([[1.0], [2.0], [-200.0]], -200)
    assert Encoding.learn(table).columns[0].gaps == 1


def test_odd_and_repeated_pandas_names_become_distinct_text():
    table = pd.DataFrame(np.eye(5), columns=["a", "a", 3, "3", ("b", 1)])
    assert Encoding.learn(table).sources == ("a", "a.1", "3", "3.1", "('b', 1)")


def test_repeated_arrow_names_become_distinct():
    assert Encoding.learn(pa.table([[1, 2], [3, 4]], names=["a", "a"])).sources == ("a", "a.1")


def test_pandas_periods_are_dates():
    table = pd.DataFrame({"month": pd.period_range("2020", periods=30, freq="M")})
    assert Encoding.learn(table).dates[0].cycles == ("year",)


def test_pandas_needs_no_pyarrow():
    program = """
import sys
sys.modules["pyarrow"] = None
import pandas as pd
from nervo.tables import Encoding
table = pd.DataFrame({"a": ["x", None, "y"], "b": pd.Categorical(["u", "v", "u"]), "c": [1, "z", 2.5]})
assert Encoding.learn(table).encode(table).tolist() == [[-1, 2, 1], [1, 1, 3], [-1, 3, 2]]
"""
    subprocess.run([sys.executable, "-c", program], check=True)


@pytest.mark.parametrize("dtype", [np.uint8, np.int64, np.float16, np.float32])
def test_small_arrays_work_and_are_left_unchanged(dtype):
    table = np.arange(60, dtype=dtype).reshape(20, 3)
    table.flags.writeable = False
    assert Encoding.learn(table).encode(table).shape == (20, 3)
    assert Encoding.learn(table).encode(table[:0]).shape == (0, 3)
    assert Encoding.learn(table[:, :1]).encode(table[:1, :1]).shape == (1, 1)
    assert Encoding.learn(table[:1]).encode(table).shape == (20, 0)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (np.ones((3, 2), complex), "Complex data not supported"),
        ([[1j], [2]], "Complex data not supported"),
        (scipy.sparse.eye_array(3), "sparse matrix"),
        (np.ones(3), "Reshape your data"),
        (np.ones((2, 2, 2)), "2-D table"),
        (np.ones((12, 0)), r"0 feature\(s\) \(shape=\(12, 0\)\) while a minimum of 1 is required"),
        (np.ones((0, 3)), "0 sample"),
        ([[1, 2], [3]], "rows differ in length"),
        ("table.csv", "got str"),
        (pd.DataFrame({"a": [1, -np.inf, 2]}), "'a' has an infinite value in row 1"),
        ([[1], [2], ["inf"]], "'0' has an infinite value in row 2"),
    ],
)
def test_bad_tables_are_explained(table, message):
    with pytest.raises(DataError, match=message):
        Encoding.learn(table)
