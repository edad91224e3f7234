import pickle

import numpy as np
import polars as pl
import pytest
from sklearn import metrics, model_selection

import nervo
from nervo.errors import DataError
from nervo.models.table.heads import Classes
from nervo.models.table.notes import NO_BETTER

QUICK = {"effort": "fast", "random_state": 0, "n_jobs": 1}


def classifier(**parameters):
    return nervo.TableClassifier(**QUICK | parameters)


def regressor(**parameters):
    return nervo.TableRegressor(**QUICK | parameters)


def sample(rows, seed=0):
    """Three columns, and a target with noise of standard deviation 0.5."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, 3))
    return X, 2 * X[:, 0] + X[:, 1] + rng.normal(0, 0.5, rows)


X, Y = sample(600)
NEW, NEW_Y = sample(4000, seed=1)


@pytest.fixture(scope="module")
def fitted():
    return regressor().fit(X, Y)


@pytest.mark.parametrize(("make", "y"), [(classifier, Y > 0), (regressor, Y)])
def test_threads_change_nothing(make, y):
    one, two = (make(n_jobs=n).fit(X, y) for n in (1, 2))
    np.testing.assert_array_equal(one.oof_prediction_, two.oof_prediction_)
    np.testing.assert_array_equal(one.predict(NEW), two.predict(NEW))
    assert one.scores_ == two.scores_


def test_scores_are_those_of_the_out_of_fold_predictions_and_hold_on_new_rows(fitted):
    assert fitted.scores_["rmse"] == pytest.approx(metrics.root_mean_squared_error(Y, fitted.oof_prediction_))
    assert fitted.scores_["rmse"] == pytest.approx(fitted.evaluate(NEW, NEW_Y).scores["rmse"], rel=0.12)
    assert fitted.notes_ == []


@pytest.mark.parametrize("coverage", [0.5, 0.9])
def test_intervals_cover_what_they_claim(fitted, coverage):
    lower, upper = fitted.predict_interval(NEW, coverage).T
    assert np.mean((lower <= NEW_Y) & (upper >= NEW_Y)) == pytest.approx(coverage, abs=0.04)


def test_probabilities_are_calibrated():
    model = classifier().fit(*(lambda X, y: (X, y > 0))(*sample(2000)))
    chance = model.predict_proba(NEW)[:, 1]
    for low, high in [(0, 0.2), (0.2, 0.8), (0.8, 1)]:
        rows = (low <= chance) & (chance <= high)
        assert chance[rows].mean() == pytest.approx((NEW_Y[rows] > 0).mean(), abs=0.06)


@pytest.mark.parametrize("rows", [15, 600])
def test_noise_shows_chance(rows):
    noises = [np.random.default_rng(seed).permutation(rows) for seed in range(8 if rows < 100 else 3)]
    classifiers = [classifier().fit(X[:rows], noise % 2) for noise in noises]
    regressors = [regressor().fit(X[:rows], noise) for noise in noises]
    standard_error = (3 * rows * len(noises)) ** -0.5  # of the mean AUC of random ranks
    assert np.mean([x.scores_["auc"] for x in classifiers]) == pytest.approx(0.5, abs=3 * standard_error)
    assert np.mean([x.scores_["r2"] for x in regressors]) < 0.01
    assert sum(NO_BETTER not in x.notes_ for x in classifiers + regressors) <= 1


def test_fifteen_rows_teach_something():
    assert regressor().fit(X[:15], Y[:15]).score(NEW, NEW_Y) > 0.4
    assert classifier().fit(X[:15], Y[:15] > np.median(Y[:15])).evaluate(NEW, NEW_Y > 0).scores["auc"] > 0.75


def test_a_few_rows_cannot_beat_the_baseline(fitted):
    assert [fitted.evaluate(NEW[:n], NEW_Y[:n]).beats_baseline for n in (1, 3, 100)] == [False, False, True]


def test_a_class_of_two_rows():
    y = np.where(Y > 0, "high", "low").astype(object)
    y[:2] = "odd"
    model = classifier().fit(X, y)
    assert list(model.classes_) == ["high", "low", "odd"] and np.isfinite(list(model.scores_.values())).all()
    assert model.predict_proba(NEW)[:, 2].mean() < 0.02 and model.scores_["accuracy"] > 0.85


def test_one_percent_of_positives():
    model = classifier().fit(NEW, np.quantile(NEW_Y, 0.99) < NEW_Y)
    assert model.scores_["auc"] > 0.97
    assert model.predict_proba(sample(20_000, seed=2)[0])[:, 1].mean() == pytest.approx(0.01, abs=0.004)


def test_a_category_of_100_000_levels():
    rng = np.random.default_rng(0)
    shop = rng.permutation(np.r_[np.arange(100_000), rng.integers(50, size=10_000)])
    table = pl.DataFrame({"shop": shop}).cast(pl.String)
    model = regressor(roles={"shop": "category"}).fit(table, (shop < 50) * (shop % 2 * 2.0 - 1))
    predictions = model.predict(pl.DataFrame({"shop": [6, 7, 99_999, -5]}))
    np.testing.assert_allclose(predictions, [-1, 1, 0, 0], atol=0.2)


def test_sample_weights_decide_between_rows():
    model = regressor().fit(np.r_[X, X], np.r_[Y, Y + 10], np.repeat([9, 1], len(X)))
    assert (model.predict(NEW) - NEW_Y).mean() == pytest.approx(1, abs=0.5)


def test_class_weights_move_the_probabilities_but_do_not_flatter_the_scores():
    y = Y > 3
    plain, balanced = (classifier(class_weight=weight).fit(X, y) for weight in (None, "balanced"))
    assert balanced.predict(NEW).mean() > 1.2 * plain.predict(NEW).mean()
    truth = metrics.average_precision_score(y, balanced.oof_prediction_[:, 1])
    assert balanced.scores_["average_precision"] == pytest.approx(truth)


@pytest.mark.filterwarnings("ignore:Possible leak")
def test_several_targets():
    values = regressor().fit(X, np.c_[Y, 1000 * X[:, 2]])
    assert values.score(NEW, np.c_[NEW_Y, 1000 * NEW[:, 2]]) > 0.9
    assert values.predict_interval(NEW[:5]).shape == (5, 2, 2)
    classes = classifier().fit(X, pl.DataFrame({"a": np.where(Y > 0, "up", "down"), "b": X[:, 2] > 1.5}))
    assert (classes.predict(NEW)[:, 0] == np.where(NEW_Y > 0, "up", "down")).mean() > 0.85
    assert list(classes.scores_) == ["auc", "log_loss", "accuracy"]


def test_a_validation_set_gives_the_scores():
    model = regressor().fit(X, Y, validation=(NEW[:300], NEW_Y[:300] + 3))
    assert (model.split_.kind, model.evaluation_.rows) == ("validation", 300)
    assert model.scores_["rmse"] == pytest.approx(3, abs=0.5)


@pytest.mark.parametrize(
    "cv",
    [
        6,
        model_selection.TimeSeriesSplit(5),
        model_selection.ShuffleSplit(2, random_state=0),
        model_selection.GroupKFold(3),
        [(range(500), range(500, 600))],
    ],
)
def test_any_splitter_holds_out_its_rows_and_the_model_saves(cv, tmp_path):
    groups = np.arange(len(X)) // 10 if isinstance(cv, model_selection.GroupKFold) else None
    model = regressor(cv=cv).fit(X, Y, groups=groups)
    held_out = {row for _, rows in model_selection.check_cv(cv).split(X, Y, groups) for row in rows}
    assert set(np.flatnonzero(np.isfinite(model.oof_prediction_))) == held_out
    model.save(tmp_path / "model.nervo")
    np.testing.assert_array_equal(nervo.load(tmp_path / "model.nervo").predict(X), model.predict(X))
    assert model.cv is cv


def test_a_saved_model_holds_no_training_rows(fitted, tmp_path):
    fitted.save(tmp_path / "model.nervo")
    loaded = nervo.load(tmp_path / "model.nervo")
    assert not hasattr(loaded, "oof_prediction_")
    assert len(pickle.loads(pickle.dumps(fitted)).oof_prediction_) == len(X)
    np.testing.assert_array_equal(loaded.predict_interval(3 * NEW), fitted.predict_interval(3 * NEW))
    points, centres = fitted.encoding_.encode(X) @ loaded.territory_.whitening, loaded.territory_.centres
    assert metrics.pairwise_distances(points, centres).min() > 1e-3


@pytest.mark.parametrize(
    ("parameters", "arguments", "message"),
    [
        ({"time": "4"}, {}, "time names a column that the table lacks"),
        ({"group": "0"}, {"groups": Y}, "not both"),
        ({}, {"groups": np.zeros(len(X))}, "one group"),
        ({}, {"groups": [1, 2]}, "groups has shape"),
        ({}, {"validation": X}, "a pair"),
        ({"split": "time"}, {"validation": (X, Y)}, "leave out validation"),
        ({"missing": "auto"}, {}, "missing must list"),
        ({"cv": [(range(9), range(5))]}, {}, "the same fold trains on"),
        ({"cv": 2.5}, {}, "cv must be"),
    ],
)
def test_a_mistake_is_named(parameters, arguments, message):
    with pytest.raises(DataError, match=message):
        regressor(**parameters).fit(X, Y, **arguments)


def test_too_few_groups_for_a_verdict_are_named_as_the_cause():
    model = regressor().fit(X[:90], Y[:90], groups=np.arange(90) % 3)
    assert model.scores_["r2"] > 0.5 and "the table has 3," in model.notes_[1]


def test_blank_text_is_no_class():
    with pytest.raises(DataError, match=r"gap.*row 2"):
        classifier().fit(X[:4], ["yes", "no", " ", "no"])


def test_few_rows_without_an_error_give_no_certainty():
    labels = np.arange(99) % 3
    head = Classes.learn(labels, None)
    outputs = 40 * np.eye(3)[labels]
    surest = head.calibrated(labels[:, None], outputs, None).predict(outputs).max()
    assert 0.98 < surest < 0.9999
