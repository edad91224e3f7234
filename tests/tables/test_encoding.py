"""The matrix's layout, matching columns at prediction, and the encoding as data."""

import dataclasses
import pickle
import re
import tracemalloc
from datetime import datetime
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from nervo.errors import DataError, ModelFileError
from nervo.tables import Change, Encoding

TABLE = pd.DataFrame(
    {
        "id": [1, 2, 3, 4],
        "city": ["Oslo", "Rome", "Bern", "Rome"],
        "member": [True, False, True, True],
        "age": [20, 30, np.nan, 40],
        "seen": pd.date_range("2024-01-01", periods=4, freq="9h"),
        "height": [1.5, 1.6, 1.7, 1.8],
    }
)


@pytest.fixture(scope="module")
def encoding():
    return Encoding.learn(TABLE)


def test_the_matrix_has_numbers_then_flags_then_codes(encoding):
    assert (encoding.n_numbers, encoding.n_flags, encoding.levels) == (2, 8, (4,))
    assert encoding.sources == ("age", "height", "member", "age", *["seen"] * 6, "city")
    matrix = encoding.encode(TABLE)
    assert_array_equal(np.sign(matrix[:, 0]), [-1, 0, 0, 1])
    assert_array_equal(matrix[:, [2, 3, -1]].T, [[1, -1, 1, 1], [0, 0, 1, 0], [2, 3, 1, 3]])


def test_columns_match_by_name_and_only_used_ones_are_needed(encoding):
    other = TABLE.iloc[:, ::-1].drop(columns="id").assign(extra=1j)
    assert_array_equal(encoding.encode(other), encoding.encode(TABLE))


def test_missing_columns_are_all_named(encoding):
    with pytest.raises(DataError, match=r"'city' \(did you mean 'City'\?\), 'age'\."):
        encoding.encode(TABLE.rename(columns={"city": "City"}).drop(columns="age"))


def test_columns_without_names_match_by_position(encoding):
    expected = encoding.encode(TABLE)
    assert_array_equal(encoding.encode(TABLE.to_numpy()), expected)
    assert_array_equal(Encoding.learn(TABLE.to_numpy(), {0: "ignored"}).encode(TABLE), expected)
    with pytest.raises(DataError, match="X has 5 features, but nervo is expecting 6"):
        encoding.encode(TABLE.to_numpy()[:, 1:])


def test_changes_are_counted_per_column(encoding):
    assert encoding.changes(TABLE) == ()
    new = TABLE.assign(city=[" OSLO", "Lima", "Lima", None], age=np.nan, seen=None, height=[1, 2, 3, None])
    assert encoding.changes(new) == (Change("city", 2, 1), Change("seen", 0, 4), Change("height", 0, 1))


def rebuild(value):
    """Copy by fields and constructors, accepting only what a model file can hold."""
    if dataclasses.is_dataclass(value):
        assert value.__dataclass_params__.frozen
        return type(value)(**{f.name: rebuild(getattr(value, f.name)) for f in dataclasses.fields(value)})
    assert type(value) in (tuple, str, int, float, bool, type(None))
    return tuple(map(rebuild, value)) if isinstance(value, tuple) else value


def test_an_encoding_is_plain_data(encoding):
    expected = encoding.encode(TABLE)
    for copy in (rebuild(encoding), pickle.loads(pickle.dumps(encoding))):
        assert copy == encoding
        assert_array_equal(copy.encode(TABLE), expected)


def test_damage_is_noticed(encoding):
    for part, damage in [
        (encoding, {"numbers": encoding.numbers[:1]}),
        (encoding, {"dates": encoding.numbers}),
        (encoding, {"columns": encoding.columns + encoding.columns[:1]}),
        (encoding.columns[0], {"role": "target"}),
        (encoding.numbers[0], {"scale": 0.0}),
        (encoding.numbers[0], {"centre": np.nan}),
        (encoding.categories[0], {"levels": ("a", "a")}),
        (encoding.dates[0], {"cycles": ("decade",)}),
    ]:
        with pytest.raises(ModelFileError, match="damaged"):
            dataclasses.replace(part, **damage)


def test_no_float64_copy_of_the_table_is_made():
    table = np.random.default_rng(0).standard_normal((20_000, 50), np.float32)
    tracemalloc.start()
    Encoding.learn(table).encode(table)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.5 * table.nbytes


def test_the_manual_runs():
    manual = (Path(__file__).parents[2] / "docs" / "columns.md").read_text(encoding="utf-8")
    exec("\n".join(re.findall(r"```python\n(.*?)```", manual, re.DOTALL)), {})


CELLS = [
    st.floats(allow_infinity=False),
    st.integers(-5, 5),
    st.booleans(),
    st.text("aB 07.-", max_size=3),
    st.datetimes(datetime(1, 1, 1), datetime(9999, 1, 1)),
    st.timedeltas(),
]


@st.composite
def tables(draw):
    kinds = draw(st.lists(st.sampled_from([*CELLS, st.one_of(CELLS)]), min_size=1, max_size=3))
    return draw(st.lists(st.tuples(*(st.none() | kind for kind in kinds)), min_size=1, max_size=25))


@pytest.mark.filterwarnings("error")
@given(tables())
def test_any_table_gives_bounded_features_and_valid_codes(rows):
    encoding = rebuild(Encoding.learn(rows))
    matrix = encoding.encode(rows)
    numbers, flags, codes = np.split(matrix, np.cumsum([encoding.n_numbers, encoding.n_flags]), axis=1)
    assert (abs(numbers) <= 3).all() and (abs(flags) <= 1).all()
    assert ((codes == codes.round()) & (codes >= 0) & (codes < encoding.levels)).all()
    assert encoding.changes(rows) == ()


@given(tables(), st.data())
def test_neither_row_order_nor_neighbours_matter(rows, data):
    encoding = Encoding.learn(rows)
    assert Encoding.learn(data.draw(st.permutations(rows))) == encoding
    assert_array_equal(np.vstack([encoding.encode([row]) for row in rows]), encoding.encode(rows))
