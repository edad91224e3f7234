"""Networks and the MLP estimators on sources of batches and on mapped arrays."""

import errno
import io
import os
import tracemalloc
from contextlib import ExitStack

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from hypothesis import given, settings
from hypothesis import strategies as st

from nervo import LBFGS, Adam, Dense, MLPClassifier, MLPRegressor, Network
from nervo.errors import DataError, DivergenceError, ShapeError
from nervo.training import rounds, spill

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


def network(**options):
    return Network([Dense(16, "tanh"), Dense(1)], optimizer=Adam(0.01), schedule="cosine", seed=0, **options)


def in_batches(*arrays, size=700):
    return (tuple(x[start : start + size] for x in arrays) for start in range(0, len(arrays[0]), size))


def error(model, X, y):
    return np.sqrt(np.mean((model.predict(X).ravel() - y) ** 2))


@pytest.fixture
def trained_rows(monkeypatch):
    """Every chunk that training meets."""
    chunks = []

    def watched(learners, chunk, *arguments):
        chunks.append(chunk)
        return rounds.train_on_chunk(learners, chunk, *arguments)

    monkeypatch.setattr(spill, "train_on_chunk", watched)
    return chunks


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.lists(st.integers(0, 9000), min_size=1, max_size=5).filter(any), st.integers(1, 5000))
def test_an_epoch_has_every_row_once_in_whole_batches(sizes, batch_size):
    numbers = np.split(np.arange(sum(sizes)), np.cumsum(sizes)[:-1])
    with ExitStack() as cleanup:
        pieces = ({"x": np.c_[x, -x], "y": x} for x in numbers)
        chunks = list(spill.Spill(pieces, np.random.default_rng(0), cleanup).chunks(batch_size))
    whole = spill.joined(chunks)
    assert sorted(whole["y"]) == list(range(sum(sizes)))
    np.testing.assert_array_equal(whole["x"], np.c_[whole["y"], -whole["y"]])
    assert not any(len(chunk["y"]) % batch_size for chunk in chunks[:-1])


def test_unshuffled_batches_give_the_bits_of_a_fit_in_memory(problem):
    X, y = problem(10_001)
    weights = np.linspace(1, 2, len(y))
    whole = network(average=0.9).fit(X, y, sample_weight=weights, epochs=2, shuffle=False)
    streamed = network(average=0.9).fit(in_batches(X, y, weights), epochs=2, shuffle=False)
    np.testing.assert_equal(dict(streamed.weights), dict(whole.weights))
    np.testing.assert_allclose(streamed.history.loss, whole.history.loss, rtol=1e-5)
    assert streamed.history.steps == whole.history.steps


def test_rows_sorted_by_their_target_train_as_well_as_shuffled_ones(problem):
    (X, y), test = problem(40_000), problem(5000, 1)
    order = np.argsort(y)
    shuffled = error(network().fit(X, y, epochs=3), *test)
    assert error(network().fit(in_batches(X[order], y[order]), epochs=3), *test) < 1.02 * shuffled < 0.34


def test_a_source_that_fits_in_memory_gives_the_usual_fit(problem):
    X, y = problem(1800)
    streamed, whole = network().fit(list(in_batches(X, y)), epochs=2), network().fit(X, y, epochs=2)
    np.testing.assert_equal(dict(streamed.weights), dict(whole.weights))


def test_a_loader_may_fill_the_same_array_again(problem, trained_rows):
    X, y = problem(5000)

    def loader(room=np.empty((100, 4), "f")):  # noqa: B008
        for x, targets in in_batches(X, y, size=100):
            room[...] = x
            yield room, targets

    network().fit(loader(), epochs=1, shuffle=False)
    np.testing.assert_array_equal(spill.joined(trained_rows)["x"], X)


def test_held_out_rows_are_never_trained_on_and_steps_are_counted(problem, trained_rows):
    X, y = problem(10_000)
    judged = set()
    model = network().fit(
        in_batches(X, y), epochs=1, validation=0.05, metric=lambda true, _: judged.update(true.tolist()) or 0
    )
    trained = set(spill.joined(trained_rows)["y"].ravel().tolist())
    assert len(judged) == 500 and not judged & trained and judged | trained == set(y.tolist())
    assert model.history.best_epoch == 1
    assert network().fit(in_batches(X, y), steps=400, restarts=2).history.steps == 400


def test_a_mapped_array_is_never_copied_whole(problem, tmp_path):
    X, y = problem(400_000)
    np.save(tmp_path / "X.npy", X.astype(float))
    mapped, model = np.load(tmp_path / "X.npy", mmap_mode="r"), network()
    model.fit(X[:64], y[:64], epochs=1).predict(X[:5])  # compiling takes memory too
    tracemalloc.start()
    predictions = model.fit(mapped, y, epochs=1).predict(mapped)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes * 0.75
    np.testing.assert_array_equal(predictions, model.predict(X))
    assert error(model, X, y) < 0.33


def test_changes_to_a_private_map_survive(problem, tmp_path):
    X, y = problem(10_000)
    np.save(tmp_path / "X.npy", X)
    mapped = np.load(tmp_path / "X.npy", mmap_mode="c")
    mapped[:, 3] = 7
    network().fit(mapped, y, epochs=1)
    assert (mapped[:, 3] == 7).all()


def test_the_estimators_learn_from_sorted_frames_and_a_class_that_the_sample_misses(problem):
    X, y = problem(30_000)
    order = np.argsort(y)
    frame, labels = pd.DataFrame(X[order], columns=list("abcd")), np.where(y[order] > 0, "up", "down")
    labels[17_001] = "odd"
    options = {"max_iter": 4, "learning_rate_init": 0.01, "early_stopping": True, "random_state": 0}
    model = MLPClassifier(16, **options).fit(in_batches(frame, labels))
    assert model.classes_.tolist() == ["down", "odd", "up"]
    assert model.feature_names_in_.tolist() == list("abcd")
    assert model.t_ == pytest.approx(4 * 29_000, abs=10)  # half of the sample is held out
    assert len(model.validation_scores_) == 4
    assert (
        model.score(frame, labels)
        > MLPClassifier(16, **options).fit(frame, labels).score(frame, labels) - 0.01
    )


def test_an_estimator_follows_its_own_rules_on_batches(problem):
    X, y = problem(6000)
    options = {"solver": "sgd", "learning_rate": "invscaling", "shuffle": False, "random_state": 0}
    whole = MLPRegressor(hidden_layer_sizes=16, max_iter=3, **options).fit(X, y)
    streamed = MLPRegressor(hidden_layer_sizes=16, max_iter=3, **options).fit(in_batches(X, y))
    np.testing.assert_equal(streamed.coefs_, whole.coefs_)
    assert streamed.t_ == whole.t_
    assert streamed.partial_fit(X, y).loss_ == whole.partial_fit(X, y).loss_


def test_balanced_weights_hold_in_batches_of_one_class(problem, trained_rows):
    X, _ = problem(9000)
    labels = np.arange(9000) < 1800
    MLPClassifier(16, class_weight="balanced", max_iter=1, random_state=0).fit(in_batches(X, labels))
    met = spill.joined(trained_rows)
    assert met["weight"][met["y"][:, 0] == 1].sum() / met["weight"].sum() == pytest.approx(0.5, abs=0.04)


def test_ctrl_c_keeps_the_model_and_closes_the_files(problem, monkeypatch):
    X, y = problem(20_000)
    files, calls, open_file = [], iter(range(100)), spill.tempfile.TemporaryFile

    def interrupted(*arguments):
        if next(calls) == 4:
            raise KeyboardInterrupt
        return rounds.train_on_chunk(*arguments)

    monkeypatch.setattr(spill, "train_on_chunk", interrupted)
    monkeypatch.setattr(
        spill.tempfile, "TemporaryFile", lambda **x: files.append(open_file(**x)) or files[-1]
    )
    with pytest.warns(UserWarning, match="interrupted"):
        model = network().fit(in_batches(X, y), epochs=5)
    assert model.history.reason == "interrupted" and error(model, X, y) < 0.8 * y.std()
    assert files and all(file.closed for file in files)


def test_a_full_disk_is_named(problem, monkeypatch):
    class Full(io.BytesIO):
        def write(self, _):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(spill.tempfile, "TemporaryFile", lambda **_: Full())
    with pytest.raises(DataError, match=r"No space left.*TMPDIR"):
        network().fit(in_batches(*problem(5000)))


def test_bad_sources_are_refused_by_their_cause(problem):
    X, y = problem(9000)
    holed = X.copy()
    holed[8123, 2] = np.nan
    for source, options, kind, message in [
        (iter(()), {}, DataError, "no rows"),
        (iter(X), {}, DataError, "item 0 is a ndarray"),
        (X, {}, DataError, "needs y"),
        ([(X, y[1:])], {}, ShapeError, "In batch 0"),
        ([(X, y), (X[:, :3], y)], {}, DataError, r"batch 1 has X with rows of shape \(3,\)"),
        ([(scipy.sparse.csr_array(X), y)], {}, DataError, "Sparse"),
        (in_batches(holed, y), {}, DataError, r"X\[8123, 2\] is NaN"),
        (in_batches(X, y), {"sample_weight": y}, DataError, "its own weights"),
        (in_batches(X, y), {"folds": 3}, ValueError, "`folds` needs all the rows"),
    ]:
        with pytest.raises(kind, match=message):
            network().fit(source, **options)
    with pytest.raises(ValueError, match="LBFGS needs all the rows"):
        Network([Dense(1)], optimizer=LBFGS()).fit(in_batches(X, y))
    with pytest.raises(DivergenceError):
        MLPRegressor(hidden_layer_sizes=16, solver="sgd", learning_rate_init=50).fit(in_batches(X, y))
