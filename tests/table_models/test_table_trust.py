"""The ways in which a model's score can be better than its use."""

import itertools
import json
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

import nervo
from nervo.errors import DataError
from nervo.models.table import scores
from nervo.models.table.changes import ChangedInputWarning
from nervo.models.table.examples import Examples, Targets
from nervo.models.table.folds import copy_identities
from nervo.models.table.heads import Classes
from nervo.models.table.judging import for_the_average
from nervo.models.table.leaks import find_leaks
from nervo.models.table.notes import LeakWarning
from nervo.models.table.ranking import Ranking
from nervo.tables import Change, structure
from nervo.tables.frames import open_table
from nervo.tables.missing import suspected_codes

QUICK = {"effort": "fast", "random_state": 0, "n_jobs": 1}


def classifier(**parameters):
    return nervo.TableClassifier(**QUICK | parameters)


def regressor(**parameters):
    return nervo.TableRegressor(**QUICK | parameters)


def people(rows, seed=0, offset=0.0):
    """Three columns, and classes that they tell apart with an AUC near 0.8."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(size=(rows, 3)), columns=list("abc"))
    return table, (1.3 * table["a"] + offset + rng.logistic(size=rows) > 0).to_numpy()


def covered(model, X, y):
    lower, upper = model.predict_interval(X).T
    return np.mean((lower <= y) & (y <= upper))


def examples_of(X, y, classify=True):
    encoding = nervo.tables.Encoding.learn(X)
    return Examples.of(encoding, encoding.encode(X), Targets([np.asarray(y)], None, None), classify=classify)


@pytest.fixture(scope="module")
def drifting():
    """A meter's reading rises with the time, and so does the target, in a way that no earlier row shows."""
    rng, hours = np.random.default_rng(0), np.arange(2500)
    table = pd.DataFrame({"when": pd.Timestamp("2024-01-01") + pd.to_timedelta(hours, "h")})
    table["weather"] = np.repeat(rng.normal(size=25), 100)
    return table, np.sin(hours * np.pi / 12) + np.repeat(rng.normal(size=25), 100)


def test_dated_rows_are_scored_on_the_latest_period(drifting):
    X, y = drifting
    timed, shuffled = (regressor(split=split).fit(X[:2000], y[:2000]) for split in ("auto", "random"))
    truth = timed.evaluate(X[2000:], y[2000:]).scores["rmse"]
    assert shuffled.scores_["rmse"] < 0.6 * shuffled.evaluate(X[2000:], y[2000:]).scores["rmse"]
    assert 0.6 * truth < timed.scores_["rmse"] < 2 * truth
    assert covered(timed, X[2000:], y[2000:]) > covered(shuffled, X[2000:], y[2000:])
    assert (timed.split_.time, timed.evaluation_.rows) == ("when", 400)
    assert timed.split_.description == "the latest period, from 'when' = 2024-03-07 16:00:00"
    assert any("ordered in time by 'when'" in note for note in timed.notes_)


def test_a_dated_index_orders_the_rows(drifting):
    X = drifting[0][:200].set_index("when")
    for table in X, X.tz_localize("UTC"), X.to_period("h"), X.set_index("weather", append=True, drop=False):
        timeline = structure.find_timeline(open_table(table), nervo.tables.Encoding.learn(table))
        assert timeline.spell(timeline.times[25]) == "'when' = 2024-01-02 01:00:00"


def test_dates_that_cannot_be_read_are_pointed_out(drifting):
    X, y = (each[:200] for each in drifting)
    model = regressor().fit(X.assign(when=X["when"].dt.strftime("%d/%m/%Y")), y)
    assert model.columns_[0].role == "ignored" and "'when' seems to hold dates" in model.notes_[-1]


def test_the_model_still_learns_from_the_latest_rows():
    X, _ = people(1000)
    X["step"], X["a"] = np.arange(1000), X["a"] + 6 * (np.arange(1000) >= 800)
    model = regressor(time="step").fit(X, y := -abs(X["a"] - 3))
    assert model.evaluate(X[800:], y[800:]).scores["rmse"] < model.scores_["rmse"] / 3
    assert model.columns_[-1].role == "ignored"


def test_too_few_rows_for_a_latest_period(drifting):
    X, y = (each[:30] for each in drifting)
    assert "The scores ignore the order of 'when'" in regressor().fit(X, y).notes_[-1]
    with pytest.raises(DataError, match="Cannot split the rows by time"):
        regressor(time="when").fit(X, y)


def test_the_time_column_is_the_one_that_tells_when_rows_came():
    rng = np.random.default_rng(0)
    days = pd.Timestamp("2020-01-01") + pd.to_timedelta(np.arange(200), "D")
    table = pd.DataFrame({"DateOfBirth": days, "closed": days.where(rng.random(200) < 0.5)})

    def chosen():
        timeline = structure.find_timeline(open_table(table), nervo.tables.Encoding.learn(table))
        return timeline and timeline.name

    assert chosen() is None
    for name, values in [
        ("joined", rng.permutation(days)),
        ("visited", rng.permutation(days + pd.Timedelta(days=90))),
        ("timestamp", 1.5e9 + 60 * np.arange(200)),
    ]:
        table[name] = values
        assert chosen() == name


def test_an_oversampled_class_does_not_flatter_the_score():
    excess = []
    for seed in range(2, 8):  # one table's 70 positives leave a sampling error of 0.035
        X, y = people(600, seed, offset=-2.5)
        rows = np.r_[np.arange(600), np.repeat(np.flatnonzero(y), 7)]
        model = classifier().fit(X.iloc[rows], y[rows])
        excess.append(model.scores_["auc"] - model.evaluate(*people(5000, 1, -2.5)).scores["auc"])
    assert -0.07 < np.mean(excess) < 0.04
    assert model.split_.duplicates == 7 * y.sum() and "are copies of others" in model.notes_[0]
    assert pd.Series(model.oof_prediction_[:, 1]).groupby(rows).nunique().median() == 1


def test_rows_that_repeat_by_chance_are_no_copies():
    X = np.random.default_rng(0).integers(2, size=(400, 3)).astype(np.float32)
    assert len(set(copy_identities(X, X.sum(axis=1, keepdims=True) % 2))) == 400
    assert classifier().fit(X, X.sum(axis=1) % 2).scores_["accuracy"] == 1


def test_an_entity_key_is_pointed_out_and_can_keep_its_rows_together():
    X, _ = people(40)
    X = X.assign(patient=range(40)).loc[np.repeat(range(40), 15)]
    X["c"] += np.random.default_rng(0).normal(0, 0.01, 600)
    y = X["patient"] % 2
    naive, grouped = classifier().fit(X, y), classifier(group="patient").fit(X, y)
    assert naive.scores_["auc"] > 0.9 and "'patient' looks like a key to 40 entities" in naive.notes_[0]
    assert not grouped.evaluation_.beats_baseline and grouped.columns_[-1].role == "ignored"


def test_rows_beyond_the_range_are_novel_and_their_intervals_widen():
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 400, (2300, 1))
    x[-300:] += 450
    y = np.sqrt(x[:, 0]) + rng.normal(0, 0.1, len(x))
    model = regressor().fit(x[:1000], y[:1000])
    assert model.is_novel(x[1000:2000]).mean() < 0.02 and model.is_novel(x[-300:]).all()
    assert covered(model, x[-300:], y[-300:]) > 0.9
    assert (np.diff(np.diff(model.predict_interval([[300], [420], [500], [900]]))[:, 0]) > 0).all()


@pytest.mark.parametrize(
    ("shape", "stranger"), [(lambda t: (t, t), [1, -1]), (lambda t: (np.sin(2 * t), np.cos(2 * t)), [0, 0])]
)
def test_a_row_can_be_novel_with_every_number_in_range(shape, stranger):
    rng = np.random.default_rng(0)
    X = np.c_[*shape(rng.uniform(-np.pi / 2, np.pi / 2, 2000)), rng.normal(size=2000)]
    X += rng.normal(0, 0.03, X.shape)
    model = regressor().fit(X[:1500], X[:1500, 0] + X[:1500, 2])
    assert model.is_novel([[*stranger, 0]]).all() and model.is_novel(X[1500:]).mean() < 0.02


def test_counts_are_never_predicted_below_zero():
    X, _ = people(600)
    model = regressor().fit(X, np.random.default_rng(0).poisson(np.exp(2 * X["a"].clip(upper=1.5))))
    new = people(2000, 1)[0] * 2
    assert min(model.predict(new).min(), model.predict_interval(new).min(), model.oof_prediction_.min()) == 0


def test_a_rare_class_gets_ranking_scores_and_a_useful_threshold():
    (X, y), (new, answers) = people(5000, offset=-4.3), people(20_000, 1, -4.3)
    model = classifier().fit(X, np.where(y, "left", "stayed"))
    assert list(model.scores_)[:3] == ["auc", "average_precision", "lift"] and model.positive_class_ == "left"
    assert (model.predict(new) == model.classes_[model.predict_proba(new).argmax(axis=1)]).all()
    flagged = model.predict(new, threshold=model.threshold_) == "left"
    assert metrics.recall_score(answers, flagged) == pytest.approx(model.cut_.recall, abs=0.12)
    assert metrics.f1_score(answers, flagged) > 0.18 > metrics.f1_score(answers, model.predict(new) == "left")


@given(st.lists(st.tuples(st.booleans(), st.integers(0, 9), st.integers(1, 3)), max_size=40))
def test_ranking_scores_match_scikit_learns(rows):
    positive, score, weights = map(np.array, zip(*rows, (True, 5, 1), (False, 4, 2), strict=True))
    ranking = Ranking.of(positive, score / 10, weights)
    truth = metrics.average_precision_score(positive, score, sample_weight=weights)
    assert ranking.average_precision == pytest.approx(truth)
    assert np.divide(*ranking.pairs) == pytest.approx(
        metrics.roc_auc_score(positive, score, sample_weight=weights)
    )
    precision, recall, _ = metrics.precision_recall_curve(positive, score, sample_weight=weights)
    cut, best = ranking.best_cut(), np.max(precision * recall / (precision + recall + 1e-12))
    assert cut.precision * cut.recall / (cut.precision + cut.recall) == pytest.approx(best)


def test_lift_compares_the_top_tenth_with_all():
    assert Ranking.of(np.isin(np.arange(100), [99, 95, 50, 3]), np.arange(100)).lift == pytest.approx(5)


def test_respelled_categories_change_nothing_and_new_ones_are_reported():
    X, y = people(300)
    X["c"] = np.where(y ^ (X["c"] > 1), "Full Time", "Part Time")
    model = classifier().fit(X, y)
    with warnings.catch_warnings(action="error"):
        respelled = model.predict_proba(X.assign(c=" " + X["c"].str.lower()))
    np.testing.assert_array_equal(respelled, model.predict_proba(X))
    changed = X.assign(c="FT", b=X["b"].where(X.index >= 5))
    assert model.changes(changed) == (Change("b", 0, 5), Change("c", 300, 0))
    with pytest.warns(ChangedInputWarning, match="'c' has a category that training never saw in 300 of 300"):
        model.predict(changed)


def test_large_offsets_cost_nothing():
    X, _ = people(600)
    y = X["a"] + X["b"]
    near, far = (regressor().fit(X + offset, y + offset).scores_["rmse"] for offset in (0, 1.7e9))
    assert far < 1.3 * near < 0.3


def test_a_code_for_missing_stops_the_fit_until_it_is_settled():
    X, _ = people(600)
    y = np.where(X.index < 30, -200, 10 + X["a"] + X["b"])
    with pytest.raises(DataError, match=r"is -200 in 30 rows.*missing=\[-200\]"):
        regressor().fit(X, y)
    model = regressor(missing=[-200]).fit(X, y)
    assert (
        model.evaluation_.rows == 570
        and max(model.scores_["rmse"], model.evaluate(X, y).scores["rmse"]) < 0.3
    )
    assert regressor(missing=[]).fit(X, y).scores_["rmse"] > 30


def test_a_code_in_an_input_is_a_gap():
    X, y = people(600)
    model = classifier().fit(X.assign(b=X["b"].where(X.index >= 30, 9999)), y)
    assert model.notes_ == ["9999 repeats far outside the other values of 'b', so it was read as a gap."]
    np.testing.assert_array_equal(*(model.predict_proba(X.assign(b=value)) for value in (9999, np.nan)))


def test_a_leak_is_named_with_the_score_without_it():
    (X, y), (new, answers) = people(2000, offset=-1.5), people(5000, 1, -1.5)
    with pytest.warns(LeakWarning, match="column 'refund' is filled in only for the class True"):
        model = classifier().fit(X.assign(refund=(X["c"] + 5).where(y & (X["b"] > 0))), y)
    truth = classifier().fit(X, y).evaluate(new, answers).scores["auc"]
    assert model.evaluation_without_leaks_.scores["auc"] == pytest.approx(truth, abs=0.04)
    assert model.scores_["auc"] > truth + 0.07


@pytest.mark.parametrize("bias", [-1, 1])
@pytest.mark.parametrize("rare", [0, 1])
def test_calibration_restores_a_rare_class_without_moving_the_baseline(bias, rare):
    rng = np.random.default_rng(0)
    signal = rng.normal(size=(20_000, 1))
    chance = 1 / (1 + np.exp(4 - signal))
    y = ((rng.random(signal.shape) < chance) == rare).astype(float)
    head, outputs = Classes.learn(y[:, 0], None), (2 * rare - 1) * signal + bias
    calibrated = head.calibrated(y, outputs, None)
    assert abs(calibrated.predict(outputs)[:, rare] / chance[:, 0] - 1).mean() < 0.1
    baseline = scores.evaluate([calibrated], y, outputs, None).baseline["log_loss"]
    assert baseline == pytest.approx(metrics.log_loss(y, np.full(len(y), y.mean())))
    useless = np.full_like(outputs, bias)
    assert not scores.evaluate([head.calibrated(y, useless, None)], y, useless, None).beats_baseline


def test_averaging_members_keeps_a_rare_class_as_likely_as_they_make_it():
    X, y = people(2000, offset=-4)
    model = classifier().fit(X, y)
    for network, offset in zip(model.networks_, itertools.cycle([-2, 2])):
        network.weights["2.bias"][...] += offset
    examples = examples_of(X, y)
    each = [model.heads_[0].predict(network.predict(examples.matrix))[:, 1] for network in model.networks_]
    assert model.predict_proba(X)[:, 1].mean() < 0.85 * np.mean(each)
    model.heads_ = for_the_average(model.heads_, model.networks_, examples, 4)
    assert model.predict_proba(X)[:, 1].mean() == pytest.approx(np.mean(each), rel=0.05)


@pytest.mark.parametrize(
    "column",
    [
        lambda y, u: np.where(y & (u > 0), u, 0),
        lambda y, u: np.where(y & (u > 0), np.where(u > 1, "moved", "price"), None),
        lambda y, u: np.where(y & (u > 0), np.nan, u),
        lambda y, u: np.where(y, "closed", np.where(u > 0, "active", "new")),
        lambda y, u: pd.to_datetime(np.where(y, 19_000 + 100 * u, np.nan), unit="D"),
        lambda y, u: 10 * y + u,
    ],
)
def test_leaks_of_every_kind_are_found(column):
    X, y = people(500, offset=-1.5)
    X["after"] = column(y, np.random.default_rng(5).normal(size=500))
    assert list(find_leaks(examples_of(X, y))) == ["after"]


def test_a_restated_quantity_is_a_leak():
    X, _ = people(500)
    y = X["a"] + X["b"]
    assert list(find_leaks(examples_of(X.assign(gross=1.2 * y), y, classify=False))) == ["gross"]


def test_the_clean_shared_tables_raise_no_alarm(shared_data):
    for entry in json.loads((shared_data / "tables" / "index.json").read_text()):
        file, text = shared_data / "tables" / f"{entry['name']}.csv.gz", entry["categorical"]
        X = pl.read_csv(file, infer_schema_length=None, schema_overrides=dict.fromkeys(text, pl.String))
        y, table = X.drop_in_place(entry["target"]).to_numpy(), open_table(X)
        examples = examples_of(table, y, classify=entry["task"] != "regression")
        encoding = examples.encoding
        assert not find_leaks(examples) and not any(x.missing for x in encoding.numbers), file.name
        assert entry["task"] != "regression" or not suspected_codes(np.sort(y)), file.name
        assert not structure.entity_keys(table, encoding, examples.originals), file.name
        assert not structure.find_timeline(table, encoding), file.name


def test_hourly_demand_is_not_flattered(shared_data):
    X = pd.read_csv(shared_data / "tables" / "bike_sharing.csv.gz")[:15_300]
    hours = 24 * (X["weekday"].diff().fillna(0) % 7).cumsum() + X["hr"]
    X["when"], y = pd.Timestamp("2011-01-01") + pd.to_timedelta(hours, "h"), X.pop("cnt")
    model = regressor().fit(X[:14_000], y[:14_000])
    assert model.scores_["rmse"] > 0.85 * model.evaluate(X[14_000:], y[14_000:]).scores["rmse"]
    assert covered(model, X[14_000:], y[14_000:]) > 0.85


def test_a_curve_is_covered_beyond_its_data(shared_data):
    curve = pd.read_csv(shared_data / "curves" / "hahn1.csv")
    near, far = curve[curve["x"] < 400], curve[curve["x"] > 430]
    model = regressor().fit(near[["x"]], near["y"])
    assert model.is_novel(far[["x"]]).all() and covered(model, far[["x"]], far["y"]) > 0.9
