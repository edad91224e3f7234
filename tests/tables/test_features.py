"""The values that numbers, categories and dates turn into."""

from datetime import date
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from nervo.errors import DataError
from nervo.tables import Change, Encoding


def column(values):
    return pd.DataFrame({"x": values})


def encode(training, values=None, role=None):
    encoding = Encoding.learn(column(training), role and {"x": role})
    return encoding.encode(column(training if values is None else values))


def clip(z):
    return np.asarray(z) / np.sqrt(1 + (np.asarray(z) / 3) ** 2)


def test_numbers_are_centred_scaled_and_clipped():
    matrix = encode([1, 2, 3, 4, 1000], [3, 5, 0, np.nan, 1e308, -1e308])
    assert_allclose(matrix.ravel(), [*clip([0, 1, -1.5, 0]), 3, -3], rtol=1e-6)


def test_gaps_in_training_get_a_flag():
    assert_array_equal(encode([1, 2, 3, np.nan], [2, np.nan]), [[0, 0], [0, 1]])


def test_a_large_offset_costs_no_precision():
    values = np.random.default_rng(0).random(100)
    assert_allclose(encode(values + 1.7e9), encode(values), atol=1e-5)


@pytest.mark.parametrize("bulk", [[0] * 95, [0] * 14 + [1e-9] * 2])
def test_a_mostly_zero_column_keeps_its_other_values_apart(bulk):
    scaled = encode([*bulk, 10, 20, 30, 40, 1e9], [0, 10, 20, 30, 40]).ravel()
    assert scaled[0] == 0 and (np.diff(scaled) > 0.2).all()


def test_a_word_among_numbers_is_an_error_unless_training_had_some():
    assert_array_equal(encode([1, 2, 3], [" 2 ", "N/A", ""]), [[0], [0], [0]])
    with pytest.raises(DataError, match="'x' has '12 kg' in row 1"):
        encode([1, 2, 3], ["2", "12 kg"])
    assert_array_equal(encode([*np.linspace(0, 1, 30), "lost"], ["broken"]), [[0, 1]])


def test_infinity_is_refused_at_prediction():
    with pytest.raises(DataError, match="'x' has an infinite value in row 1"):
        encode([1, 2, 3], [1, np.inf])


@pytest.mark.parametrize(
    "spellings",
    [
        [7, 7.0, "7", " 7.0", np.int8(7), np.float32(7), Decimal("7.00"), b"7"],
        [0.1, "0.1", np.float32(0.1), Decimal("0.10")],
        ["Straße", " STRASSE\t"],
        ["caf\u00e9", "cafe\u0301"],
        [True, "TRUE", 1, np.True_],
        [date(2020, 5, 1), "2020-05-01", pd.Timestamp("2020-05-01"), np.datetime64("2020-05-01", "ns")],
        [None, np.nan, pd.NA, pd.NaT, "", " ", np.datetime64("NaT", "s"), Decimal("NaN")],
    ],
)
def test_spellings_of_one_category_share_a_code(spellings):
    codes = {encode([spellings[0], "y", "z"], [spelling], "category").item() for spelling in spellings}
    assert codes == {1}


def test_look_alikes_stay_apart():
    levels = Encoding.learn(column(["007", "7", "None", "NA", None])).categories[0].levels
    assert levels == ("", "007", "7", "na", "none")


def test_a_pair_is_one_flag_with_the_unknown_between():
    assert encode(["no", "yes"], ["no", "yes", "maybe", None]).ravel().tolist() == [-1, 1, 0, 0]


def test_a_gap_has_a_code_only_if_training_had_one():
    assert encode(["a", "b", "c"], [None, "b", "new"]).ravel().tolist() == [0, 2, 0]
    assert encode(["a", "b", None], [None, "b", "new"]).ravel().tolist() == [1, 3, 0]


def test_a_hundred_thousand_levels_take_one_column():
    labels = [f"k{i:06}" for i in range(100_000)]
    encoding = Encoding.learn(column([*labels * 3, "rare"]))
    new = column([labels[0], labels[-1], "rare", "new"])
    assert encoding.levels == (100_001,)
    assert encoding.encode(new).ravel().tolist() == [1, 100_000, 0, 0]
    assert encoding.changes(new) == (Change("x", unseen=1, new_gaps=0),)


@pytest.mark.parametrize(
    ("periods", "frequency", "cycles"),
    [
        (72, "h", ("day",)),
        (24 * 14, "h", ("day", "week")),
        (100, "D", ("week", "month")),
        (730, "D", ("week", "month", "year")),
        (36, "MS", ("year",)),
        (36, "ME", ("year",)),
    ],
)
def test_dates_use_only_the_cycles_that_training_went_round(periods, frequency, cycles):
    dates = pd.date_range("2020", periods=periods, freq=frequency)
    assert Encoding.learn(column(dates)).dates[0].cycles == cycles


def test_dates_give_the_local_time_of_day_and_no_trend():
    hours = pd.date_range("2020", periods=72, freq="h")
    matrix = encode(hours, ["2020-01-01 06:00", "2095-07-19T06:00:00+09:00", "1931-02-03T06:00Z", None])
    assert_allclose(matrix, [[1, 0, 0, -1, -1, 0]] * 3 + [[0] * 6], atol=1e-6)
    with pytest.raises(DataError, match="'x' has '2020-13-01' in row 0"):
        encode(hours, ["2020-13-01"])


def test_the_trend_can_be_asked_for():
    days = pd.date_range("2020-01-01", periods=5)
    assert_allclose(encode(days, ["2020-01-03", "2020-01-05"], "number").ravel(), clip([0, 1]), rtol=1e-6)
