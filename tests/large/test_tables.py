"""The table estimators on sources of batches and on mapped arrays."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.model_selection import KFold

import nervo
from nervo import TableClassifier, TableRegressor
from nervo.errors import DataError
from nervo.models.large import census
from nervo.training import rounds

QUICK = {"effort": "fast", "random_state": 0, "n_jobs": 1}
pytestmark = pytest.mark.usefixtures("short_fits")


def in_batches(*arrays, size=1700):
    return (tuple(x[start : start + size] for x in arrays) for start in range(0, len(arrays[0]), size))


def rmse(model, X, y):
    return np.sqrt(np.mean((model.predict(X) - y) ** 2))


@pytest.fixture
def met(monkeypatch):
    """For each network in order, the encoded targets and the weights of all that it trained on."""
    seen, descend = {}, rounds.descend

    def watched(task, lanes, *arguments):
        member = lanes.members[0]
        own = {name: array[member.rows] for name, array in task.data.items()}
        seen.setdefault(member.rng, []).append(own)
        return descend(task, lanes, *arguments)

    monkeypatch.setattr(rounds, "descend", watched)
    return lambda name: [np.concatenate([x[name] for x in each]) for each in seen.values()]


def rows_met(model, met):
    """Where each row's target is its number."""
    head = model.heads_[0]
    return [np.unique(np.rint(y * head.spread + head.mean).astype(int)) for y in met("y")]


def test_a_sorted_source_does_as_well_as_a_table_in_memory(problem, tmp_path):
    (X, y), test = problem(20_000), problem(4000, 1)
    order = np.argsort(y)
    np.save(tmp_path / "X.npy", X[order])
    mapped = np.load(tmp_path / "X.npy", mmap_mode="r")
    model = TableRegressor(**QUICK).fit(mapped, y[order])
    assert rmse(model, *test) < 1.02 * rmse(TableRegressor(**QUICK).fit(X, y), *test) < 0.34
    assert model.scores_["rmse"] == pytest.approx(rmse(model, *test), rel=0.1)
    assert len(model.oof_prediction_) == len(model.sample_rows_) == 2000
    assert np.nanstd(model.oof_prediction_ - y[order][model.sample_rows_]) < 0.36
    np.testing.assert_array_equal(model.predict(mapped), model.predict(X[order]))
    model.save(tmp_path / "model.nervo")
    assert not hasattr(nervo.load(tmp_path / "model.nervo"), "sample_rows_")


def test_the_folds_of_a_long_table_in_memory_stay_few(problem, monkeypatch):
    monkeypatch.setattr("nervo.models.table.effort.ENOUGH_HELD_OUT", 10)
    assert TableRegressor(**QUICK).fit(*problem(900)).split_.description.startswith("12 folds")


def test_a_source_that_fits_in_memory_gives_the_usual_fit(problem):
    X, y = problem(900)
    model = TableRegressor(**QUICK).fit(in_batches(X, y, size=200))
    np.testing.assert_array_equal(model.predict(X), TableRegressor(**QUICK).fit(X, y).predict(X))


@pytest.mark.parametrize("unit", ["row", "copy", "group", "labels"])
def test_no_member_meets_the_rows_that_judge_it_or_their_kin(problem, met, unit):
    X, y = problem(9000)[0], np.arange(9000.0)
    kin = np.arange(9000) % {"row": 9000, "copy": 3000}.get(unit, 300)
    frame, y = (pd.DataFrame(X[kin]), y[kin]) if unit == "copy" else (pd.DataFrame(X), y)
    frame = frame.assign(who=[f"p{n}" for n in kin]) if unit == "group" else frame
    model = TableRegressor(**QUICK, group="who" if unit == "group" else None)
    model.fit(in_batches(frame, y, np.ones(9000), kin) if unit == "labels" else in_batches(frame, y))
    judged = set(kin[model.sample_rows_[np.isfinite(model.oof_prediction_)]])
    unmet = [set(kin) - set(kin[rows]) for rows in rows_met(model, met)]
    assert judged == set.union(*unmet) and all(unmet)
    assert not set.intersection(*unmet)  # together, they learn from every row


@pytest.mark.parametrize("time", ["day", "index", None])
def test_the_latest_period_is_scored_by_networks_that_never_saw_it(problem, met, time):
    X, y = problem(9000)[0], np.arange(9000.0)
    days = np.arange(9000) // 10
    frame = pd.DataFrame(X, index=days.astype("M8[D]") if time == "index" else None)
    options = {"day": {"time": "day"}, "index": {}, None: {"split": "time"}}[time]
    frame = frame.assign(day=days) if time == "day" else frame
    model = TableRegressor(**QUICK, **options).fit(in_batches(frame, y))
    said = model.split_.description.split()[-1].replace(",", "")
    first = np.datetime64(said).astype(int) if time == "index" else int(said)
    start = first * 10 if time else first - 1
    delivered, trial = rows_met(model, met)[:2], rows_met(model, met)[2:]
    assert 7000 < start < 7400 and len(trial) == 2
    assert max(map(max, trial)) == start - 1 and len(np.union1d(*delivered)) == 9000


def test_what_the_sample_misses_is_still_learned_or_named(problem, monkeypatch):
    monkeypatch.setattr("nervo.models.large.sample.FEWEST_ROWS", 300)
    monkeypatch.setattr("nervo.models.large.sample.MOST_ROWS", 300)
    monkeypatch.setattr(census, "MOST_LEVELS", 5)
    X, y = problem(12_000)
    city, label = np.array(["a", "b", "c"] * 4000, object), np.where(y > 0, "up", "down").astype(object)
    size, flag = X[:, 0].astype(object), np.zeros(12_000)
    city[77], label[5001], size[9000], flag[11_000] = "rare", "odd", "unknown", 1
    frame = pd.DataFrame({"size": size, "city": city, "flag": flag, "shop": list("pqrstuvw") * 1500})
    model = TableClassifier(**QUICK).fit(in_batches(frame, label))
    assert not {77, 9000, 11_000} & set(model.sample_rows_)
    assert model.classes_.tolist() == ["down", "odd", "up"]
    assert model.encoding_.categories[0].levels == ("a", "b", "c", "rare")
    assert model.columns_[0].gaps == 1 and not model.changes(frame[8999:9001].assign(shop="p"))
    notes = " ".join(model.notes_)
    assert "'flag' leaves its usual value in only 1 of 12,000" in notes
    assert "'shop' has more than 5 categories. The rarest, in about 4,500 rows" in notes


def test_weights_and_codes_hold_in_batches_that_have_nothing_else(problem, met):
    X, y = problem(9000)
    y, weights = abs(y), np.where(np.arange(9000) < 2000, 0.0, 1.0)
    y[-2000:], y[4322] = -200, -1
    model = TableRegressor(**QUICK, missing=[-200]).fit(in_batches(pl.DataFrame(X), y, weights))
    assert len(np.unique(np.concatenate(met("x")), axis=0)) == 5000
    assert 4322 not in model.sample_rows_ and model.heads_[0].floor == -np.inf


def test_balanced_classes_weigh_alike_in_a_sorted_source(problem, met):
    X, y = problem(9000)
    TableClassifier(**QUICK, class_weight="balanced").fit(in_batches(X[np.argsort(y)], np.sort(y) > 1))
    assert np.average(met("y")[0][:, 0], weights=met("weight")[0]) == pytest.approx(0.5, abs=0.05)


def test_a_leak_is_blanked_in_all_the_rows_of_the_second_opinion(problem):
    X, y = problem(6000)
    with pytest.warns(match="Possible leak"):
        model = TableRegressor(**QUICK).fit(in_batches(np.column_stack([X[:, :3], 2 * y]), y))
    assert model.scores_["rmse"] < 0.15 and 0.28 < model.evaluation_without_leaks_.scores["rmse"] < 0.45


def test_a_validation_set_scores_and_a_time_limit_cuts_the_epoch_short(problem):
    X, y = problem(6000)
    model = TableRegressor(**QUICK, time_limit=1e-6).fit(in_batches(X, y), validation=problem(500, 1))
    assert model.evaluation_.rows == 500 and model.networks_[0].history.steps == 1


def test_bad_rows_and_options_are_refused_by_their_cause(problem, tmp_path):
    X, y = problem(6000)
    for row in range(5000, 5004):  # within the sample and beyond it
        with pytest.raises(DataError, match=f"infinite value in row {row} "):
            TableRegressor(**QUICK).fit(in_batches(np.where(np.arange(6000)[:, None] == row, np.inf, X), y))
        with pytest.raises(DataError, match=f"first in row {row} "):
            TableRegressor(**QUICK).fit(in_batches(X, np.where(np.arange(6000) == row, np.nan, y)))
    for options in ({"cv": KFold()}, {"checkpoint": tmp_path / "progress"}):
        with pytest.raises(ValueError, match="needs all the rows at once"):
            TableRegressor(**options).fit(in_batches(X, y))
