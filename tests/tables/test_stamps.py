import numpy as np
import pandas as pd
import pytest

from nervo.errors import DataError
from nervo.tables import Encoding

DAYS = pd.date_range("2023-11-20", periods=500).as_unit("s")
SECONDS = DAYS.astype(int).to_numpy()
DIGITS = DAYS.strftime("%Y%m%d").astype(int).to_numpy()


@pytest.mark.parametrize("stamps", [SECONDS, SECONDS * 1000, SECONDS * 10**9, SECONDS * 1.0, DIGITS])
def test_a_number_named_like_a_time_is_the_date_that_it_stands_for(stamps):
    dated, stamped = pd.DataFrame({"created_at": DAYS}), pd.DataFrame({"created_at": stamps})
    encoding, expected = Encoding.learn(stamped), Encoding.learn(dated).encode(dated)
    assert encoding.columns[0].role == "date"
    for table in stamped, stamped[:1], stamped.astype(object), dated:
        np.testing.assert_allclose(encoding.encode(table), expected[: len(table)], atol=1e-6)


@pytest.mark.parametrize(
    ("name", "numbers"),
    [("revenue", SECONDS), ("time", SECONDS / 1e4), ("date", np.append(DIGITS, 20230229))],
)
def test_other_numbers_stay_numbers(name, numbers):
    assert Encoding.learn(pd.DataFrame({name: numbers})).columns[0].type == "number"


def test_a_number_that_is_no_moment_is_named():
    with pytest.raises(DataError, match="'20241301' in row 1"):
        Encoding.learn(pd.DataFrame({"date": DIGITS})).encode(pd.DataFrame({"date": [20241201, 20241301]}))


def test_a_trend_is_used_only_as_the_sole_input():
    table = pd.DataFrame({"timestamp": 1.7e9 + np.arange(100) / 8})
    assert len(np.unique(Encoding.learn(table).encode(table))) == 100
    assert Encoding.learn(table.assign(load=np.arange(100) % 7)).columns[0].role == "ignored"
