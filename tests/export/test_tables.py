import json
import unicodedata
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from export.runtimes import assert_alike, both_formats, onnx, run_c, run_onnx

import nervo
from nervo import ExportError, TableClassifier, TableRegressor
from nervo.export import tracing
from nervo.export.columns import Columns
from nervo.graph import ROWS, Graph, leaf
from nervo.tables import Encoding

AWKWARD = 'a "b" */ ??/ \\n %s\n#é'
TOWNS = [
    "Oslo",
    "Maßstraße",
    "İzmir",
    "São Paulo",
    "ΟΔΟΣ",
    "a.b",
    "x|y (z)",
    "7",
    "true",
    "2024-03-01",
    "",
    AWKWARD,
]
FAST = {"effort": "fast", "random_state": 0, "n_jobs": 1}


def table(rows, seed):
    rng = np.random.default_rng(seed)

    def gappy(values):
        return np.where(rng.random(rows) < 0.1, np.nan, values)

    return pd.DataFrame({
        "serial time": 1.7e12 + rng.normal(size=rows),  # float32 would see one value
        "town": rng.choice(TOWNS, rows),
        AWKWARD: gappy(rng.lognormal(size=rows)),
        "constant": 1.0,
        "label": rng.choice(["yes", "no"], rows),
        "member": rng.random(rows) < 0.5,
        "_zone": gappy(rng.choice([1, 2.5, 30], rows)),
        "when": pd.to_datetime(gappy(rng.uniform(1.5e9, 1.7e9, rows).round()), unit="s"),
    })  # fmt: skip


def raw(frame):
    """Columns as exported models take them: a date is its seconds since 1970."""
    dates = {
        name: (x - pd.Timestamp(0)).dt.total_seconds() for name, x in frame.items() if x.dtype.kind == "M"
    }
    return {name: x.tolist() for name, x in frame.assign(**dates).items()}


@pytest.fixture(scope="module")
def data():
    X, new = table(200, 0), table(60, 1)
    signal = X["serial time"] - 1.7e12 + X["town"].str.len() / 4 + X["member"]
    new.loc[:4, "town"], new.loc[5:7, "_zone"], new.loc[8, "label"] = "Atlantis", 4, "maybe"
    new.loc[9, "serial time"], new.loc[10, AWKWARD] = np.nan, 1e300
    return SimpleNamespace(X=X, new=new, signal=signal.to_numpy())


@pytest.fixture(scope="module")
def models(data):
    kinds = np.array(["low", AWKWARD, "high"])[np.digitize(data.signal, [1, 3])]
    options = {"roles": {"_zone": "category"}, **FAST}
    return SimpleNamespace(
        classes=TableClassifier(**options).fit(data.X, pd.DataFrame({"a": kinds, "b": data.signal > 2})),
        values=TableRegressor(**options).fit(data.X, 1e3 * np.exp(data.signal / 3)),
    )


@both_formats
def test_a_classifier_of_two_targets(run, data, models, tmp_path):
    models.classes.save(tmp_path / "model.nervo")
    model, expected = nervo.load(tmp_path / "model.nervo"), {}
    for n, probabilities in enumerate(model.predict_proba(data.new)):
        expected |= {f"label_{n}": model.predict(data.new)[:, n], f"probabilities_{n}": probabilities}
    assert_alike(run(model, tmp_path, raw(data.new)), expected)


@both_formats
def test_a_regressor(run, data, models, tmp_path):
    assert_alike(run(models.values, tmp_path, raw(data.new)), {"prediction": models.values.predict(data.new)})


def test_onnx_names_its_inputs_after_the_used_columns(data, tmp_path):
    X = data.X[["label", "constant", "member"]]
    model = TableClassifier(**FAST).fit(X, data.signal > 2)
    assert list(run_onnx(model, tmp_path, raw(X))) == ["label_", "probabilities"]
    written = onnx.load(tmp_path / "model.onnx")
    assert [x.name for x in written.graph.input] == ["label", "member"]
    assert {x.key: json.loads(x.value) for x in written.metadata_props} == {"label": [False, True]}


@pytest.fixture
def check_encoding(tmp_path, monkeypatch):
    """Export a model that predicts its encoded matrix, so that no difference can hide."""

    def check(run, trained_on, new, **roles):
        encoding = Encoding.learn(trained_on, roles)
        columns, x = Columns.of(encoding), leaf("input", "x", (ROWS, len(encoding.sources)))
        portable = tracing.Portable(Graph((("prediction", x.node),)), "float32", {}, columns)
        monkeypatch.setattr(nervo.export, "trace", lambda *_: portable)
        actual = run(TableRegressor(), tmp_path, raw(new))["prediction"]
        np.testing.assert_allclose(actual, encoding.encode(new), 1e-6, 1e-7)

    return check


@both_formats
def test_spellings_of_a_category(run, check_encoding):
    changes = [str, str.upper, str.lower, " \t{}\u00a0 \n".format, lambda x: unicodedata.normalize("NFD", x)]
    changes += ["{}x".format, "x{}".format, "{}.00".format, "{}.".format, lambda x: x[:-1], lambda x: x * 40]
    texts = [change(town) for town in TOWNS for change in changes]
    texts.remove("2024-03-01.00")  # Python reads this as a date and an hour, which no file means
    texts += [
        "1",
        "07",
        "07.0",
        "axb",
        "2024-03-01T00:00:00",
        "2024-03-01 00:00",
        "Oslo" + " " * 500,
        "Os lo",
    ]
    check_encoding(run, pd.DataFrame({"town": TOWNS}), pd.DataFrame({"town": texts}), town="category")


@both_formats
def test_thousands_of_levels(run, check_encoding):
    texts = [f"Street {n}" for n in range(3000)]
    X = pd.DataFrame({"street": texts * 3 + ["rare"]})
    check_encoding(run, X, pd.DataFrame({"street": [*texts[::7], "rare", ""]}), street="category")


@both_formats
def test_the_calendar_across_centuries(run, check_encoding):
    firsts = np.arange("1895-01", "2105-01", dtype="M8[M]").astype("M8[s]")
    anywhere = np.random.default_rng(0).integers(-2e9, 4e9, 500).astype("M8[s]")
    moments = np.concatenate([firsts, firsts - np.timedelta64(1, "s"), anywhere, [np.datetime64("NaT", "s")]])
    X = pd.DataFrame({"when": moments, "trend": moments})
    check_encoding(run, X[-501:], X, trend="number")


def test_what_a_format_cannot_hold_is_refused_by_name(check_encoding):
    with pytest.raises(ExportError, match="Column '' cannot"):
        check_encoding(run_onnx, X := pd.DataFrame({"": [0.1, 0.7, 0.3]}), X)
    with pytest.raises(ExportError, match="Column 'town' has a category with a NUL"):
        check_encoding(run_c, X := pd.DataFrame({"town": ["a\0b", "c"] * 3}), X)
    with pytest.raises(ExportError, match="none of its table's columns"):
        check_encoding(run_c, X := pd.DataFrame({"same": [1, 1, 1]}), X)
