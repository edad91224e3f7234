import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from nervo.errors import DataError
from nervo.tables import Encoding

TABLE = pd.DataFrame(
    {
        "size": [1.5, np.nan, 3, -200, 1e300, 2],
        "small": np.float32([0.1, 0.2, 0.1, 0.3, np.nan, 0.2]),
        "dose": np.float32([0.1, 0.2, 0.1, 0.3, np.nan, 2]),
        "account": 2**60 + np.array([1, 2, 3, 1, 2, 3]),
        "count": pd.array([1, None, 3, 4, 4, 9], "Int64"),
        "member": [True, False] * 3,
        "city": ["Oslo", " oslo", None, "Rome", "7.0", "7"],
        "written": ["1.5", "NA", "2", None, "3.5", "4"],
        "day": pd.date_range("2024-01-01", periods=6, freq="50h", tz="Asia/Tokyo"),
        "wait": pd.to_timedelta([1, 2, None, 4, 5, 6], "m"),
    }
)
ROLES = {"dose": "category", "account": "category"}


@pytest.mark.parametrize(
    "convert", [lambda x: x, pl.from_pandas, pa.Table.from_pandas, pd.DataFrame.to_numpy]
)
@pytest.mark.parametrize("width", [4, TABLE.shape[1]])
def test_a_lone_row_gets_the_features_that_it_has_in_a_table(convert, width):
    encoding, table = Encoding.learn(TABLE.iloc[:, :width], ROLES, [-200]), convert(TABLE.iloc[:, :width])
    rows = [encoding.encode(table[row : row + 1]) for row in range(len(TABLE))]
    np.testing.assert_array_equal(np.concatenate(rows), encoding.encode(table))


@pytest.mark.parametrize(("cell", "message"), [(np.inf, "infinite"), ("big", "where a number")])
def test_a_lone_row_is_checked_too(cell, message):
    with pytest.raises(DataError, match=message):
        Encoding.learn(TABLE[["size"]]).encode([[cell]])
