"""Which columns are used, as what, and why the others are not."""

import json

import numpy as np
import pandas as pd
import pytest

from nervo.errors import DataError
from nervo.tables import Encoding

random = np.random.default_rng(0)
AGES = random.integers(18, 90, 500)


def read(values, name="x", role=None):
    """The report on a column that stands beside another input."""
    table = pd.DataFrame({name: values, "other": np.linspace(0, 1, len(values))})
    return Encoding.learn(table, role and {name: role}).columns[0]


SET_ASIDE = {
    "constant number": ([3.5] * 20, "constant"),
    "constant text": (["a", " A"] * 10, "constant"),
    "no number": ([np.nan] * 20, "empty"),
    "no text": ([" ", None] * 10, "empty"),
    "row number": (np.arange(500), "identifier"),
    "row number as floats": (np.arange(500.0), "identifier"),
    "row number as text": (np.arange(500).astype(str), "identifier"),
    "row number of a tiny split": ([1, 14, 3, 9, 5, 6, 15, 8, 11, 12, 2], "identifier"),
    "shuffled row number": (random.permutation(500) + 10**6, "identifier"),
    "sampled row number": (random.permutation(50_000)[:2000], "identifier"),
    "row number with a repeat": ([*range(100, 600), 100], "identifier"),
    "text key": ([f"C-{i}" for i in range(500)], "identifier"),
    "digit key": (random.integers(10**9, 10**10, 500).astype(str), "identifier"),
    "sentences": ([f"the parcel came {i % 400} days late" for i in range(500)], "free text"),
    "years": (pd.date_range("1950", periods=50, freq="YS"), "no calendar cycle"),
}


@pytest.mark.parametrize(("values", "reason"), SET_ASIDE.values(), ids=SET_ASIDE)
def test_useless_columns_are_set_aside(values, reason):
    column = read(values)
    assert column.role == "ignored" and column.reason.startswith(reason)


USED = {
    "distinct prices": (random.permutation(np.unique(random.integers(10**5, 10**6, 500))), "number"),
    "evenly spaced fractions": (np.linspace(0, 1, 500), "number"),
    "seconds since 1970": (1_700_000_000 + 3600 * np.arange(500), "number"),
    "fractions as text": (["1.5", "2", "NA"] * 5, "number"),
    "ages with a gap word": (["?", *AGES.astype(str)], "number"),
    "ages with a stray word": (["unknown", *AGES], "number"),
    "digits as text": (["1", "2", "3"] * 5, "category"),
    "leading zeros": (["007", "1.5", "2"] * 5, "category"),
    "open-ended counts": ([0, 1, 2, "3+"] * 5, "category"),
    "repeated phrases": (["I agree with this fully", "I do not agree at all"] * 10, "category"),
    "one value or a gap": ([1.0, np.nan] * 10, "category"),
    "dates as text": (pd.date_range("2020", periods=50).astype(str), "date"),
}


@pytest.mark.parametrize(("values", "role"), USED.values(), ids=USED)
def test_useful_columns_are_kept(values, role):
    assert (read(values).role, read(values).reason) == (role, None)


def test_integer_measurements_are_not_taken_for_row_numbers():
    random = np.random.default_rng(1)
    for n_rows in (15, 50, 500):
        for spread in (0.3, 1, 3, 10, 100):
            table = random.normal(0, spread * n_rows, (n_rows, 40)).round()
            assert Encoding.learn(table).n_numbers == 40


@pytest.mark.parametrize("name", ["id", "PassengerId", "customerID", "Order No.", "Unnamed: 0", ""])
def test_a_key_is_known_by_its_name(name):
    assert read(np.arange(50) ** 3, name).role == "ignored"
    assert read(np.arange(50) % 5, name).role == "category"


@pytest.mark.parametrize("name", ["acid", "price_index", "reynolds_number", "%", "价格"])
def test_other_names_make_no_key(name):
    assert read(np.arange(50) ** 3, name).role == "number"


def test_the_only_input_of_a_curve_is_kept_unless_named_as_a_key():
    table = pd.DataFrame({"id": np.arange(100), "x": np.arange(100), "unit": "mm"})
    assert Encoding.learn(table).sources == ("x",)


def test_roles_can_be_overridden():
    assert read(np.arange(50), role="number").role == "number"
    assert read(AGES, role="category").role == "category"
    assert read(["1", "2", "3"], role="number").role == "number"
    ignored = read([1.5, np.nan, np.inf], role="ignored")
    assert (ignored.role, ignored.gaps, ignored.reason) == ("ignored", 1, "ignored on request")


@pytest.mark.parametrize(
    ("roles", "message"),
    [
        ({"Colour": "category"}, "'Colour' .did you mean 'color'"),
        ({"color": "categorical"}, "'categorical' .did you mean 'category'"),
        ({"color": "number"}, "'color' has 'red' in row 0.*a number"),
        ({"size": "date"}, "'size' has '1.5' in row 0.*a date"),
        (["color"], "must map column names to roles"),
    ],
)
def test_bad_roles_are_explained(roles, message):
    with pytest.raises(DataError, match=message):
        Encoding.learn(pd.DataFrame({"color": ["red", "blue"], "size": [1.5, 2]}), roles)


def test_real_tables_lose_only_their_constant_columns(shared_data):
    folder = shared_data / "tables"
    for entry in json.loads((folder / "index.json").read_text()):
        text = dict.fromkeys(entry["categorical"], "str")
        whole = pd.read_csv(
            folder / f"{entry['name']}.csv.gz", keep_default_na=False, na_values=[""], dtype=text
        )
        del whole[entry["target"]]
        for table in (whole, whole.sample(300, random_state=0)):
            for column in Encoding.learn(table).columns:
                n_values = table[column.name].nunique(dropna=False)
                role = "ignored" if n_values == 1 else "category" if column.name in text else "number"
                assert column.role == role, (entry["name"], column)


def test_the_passenger_list_loses_its_number_and_names(shared_data):
    columns = Encoding.learn(pd.read_csv(shared_data / "wild" / "titanic.csv")).columns
    assert {column.name.lower() for column in columns if column.reason} - {"passengerid"} == {"name"}
    assert all(column.reason for column in columns if column.name == "PassengerId")
