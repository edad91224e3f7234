"""On a real cluster of separate processes, on this machine's loopback."""

import os
import signal

import dask.array as da
import dask.dataframe as dd
import joblib
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster, wait
from sklearn.model_selection import GridSearchCV

from nervo import Adam, Dense, MLPClassifier, MLPRegressor, Network, TableRegressor, load
from nervo.cli import main
from nervo.errors import DataError
from nervo.models.large import partitions
from nervo.training import cluster

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    with LocalCluster(n_workers=2, threads_per_worker=1, **options) as own, Client(own) as client:
        yield client


@pytest.fixture
def pools(monkeypatch):
    made = []
    monkeypatch.setattr(partitions, "Cluster", lambda *x: made.append(cluster.Cluster(*x)) or made[-1])
    return made


def network():
    return Network([Dense(16, "tanh"), Dense(1)], optimizer=Adam(0.01), schedule="cosine", seed=0)


def lazy(*arrays, parts=4):
    return [da.from_array(x, chunks=(-(-len(x) // parts), *x.shape[1:])) for x in arrays]


def executed(client):
    return sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values())


def error(model, X, y):
    return np.sqrt(np.mean((model.predict(X).ravel() - y) ** 2))


@pytest.mark.parametrize("is_sorted", [False, True])
def test_the_error_is_within_2_percent_of_one_machines(client, problem, pools, is_sorted):
    (X, y), test = problem(40_000), problem(5000, 1)
    order = np.argsort(y) if is_sorted else slice(None)
    model = network().fit(*lazy(X[order], y[order]), epochs=3)
    assert error(model, *test) < 1.02 * error(network().fit(X, y, epochs=3), *test) < 0.34
    assert pools[0].dealt == is_sorted and pools[0].rows == len(y)


def test_persisted_partitions_train_where_they_lie(client, problem, pools):
    X, y = problem(8000)
    first, second = sorted(client.nthreads())
    halves = [
        client.persist(x, workers=[home])
        for x, home in zip(
            [lazy(X[:4000], parts=1)[0], lazy(X[4000:], parts=1)[0]], [second, first], strict=True
        )
    ]
    whole = client.persist(da.concatenate(halves))
    wait(whole)
    homes = [client.who_has(x)[x.key][0] for x in sorted(client.futures_of(whole), key=lambda x: x.key)]
    network().fit(whole, y, steps=8)
    assert [[first, second][x.worker] for x in pools[0]._partitions] == homes
    assert not pools[0].dealt


def test_a_deal_of_many_uneven_partitions_mixes_them_and_loses_no_row(client, monkeypatch):
    monkeypatch.setattr(cluster, "HANDS_PER_DEAL", 3)
    crew, numbers = cluster.Crew(client), np.split(np.arange(9000), [0, 500, 2000, 3000, 5000, 6000, 8000])
    parts = [
        cluster.Partition(crew.submit(0, dict, {"y": np.random.default_rng(0).permutation(x)}), 0)
        for x in numbers
    ]
    pool = cluster.Cluster(crew, parts, np.random.default_rng(0))
    hands = [x.future.result()["y"] for x in pool._partitions]
    assert sorted(np.concatenate(hands)) == list(range(9000))
    assert [len(hand) for hand in hands] == [x.rows for x in pool._partitions]
    assert all(hand.min() < 2000 and hand.max() > 7000 for hand in hands)
    assert max(pool._loads()) < 5400


def test_an_estimator_fits_a_frame_and_predicts_lazily(client, problem):
    X, y = problem(12_000)
    frame = pd.DataFrame(X, columns=list("abcd")).assign(label=np.where(y > 0, "up", "down"))
    spread = dd.from_pandas(frame.sort_values("label", ignore_index=True), npartitions=3)
    model = MLPClassifier(16, max_iter=6, batch_size=32, learning_rate_init=0.01, random_state=0)
    model.fit(spread[list("abcd")], spread["label"])
    assert model.score(frame[list("abcd")], frame["label"]) > 0.85

    rows = spread[list("abcd")]
    labels, probabilities = model.predict(rows), model.predict_proba(rows[rows["a"] > 3.5])
    expected = model.predict(rows.compute()), model.predict_proba(rows[rows["a"] > 3.5].compute())
    model.coefs_[0][...] = 0  # too late to matter
    np.testing.assert_array_equal(labels.compute(), expected[0])
    np.testing.assert_array_equal(probabilities.compute(), expected[1])

    def never(_):
        raise AssertionError("a partition was computed")

    assert model.predict(rows.map_partitions(never, meta=rows._meta)).dtype == model.classes_.dtype
    with pytest.raises(ValueError, match="feature names"):
        model.predict(spread[list("abc")])


def test_bad_collections_are_refused_by_their_cause(client, problem):
    X, y = problem(9000)
    X[8123, 2] = np.nan
    frame = dd.from_pandas(pd.DataFrame(X), npartitions=3)
    for arguments, message in [
        (lazy(X, y), r"X\[8123, 2\] is NaN"),
        (lazy(X, y[1:]), "X has 9000 rows"),
        (lazy(X), "requires y"),
        ((frame, y), "y must be one too"),
        ((frame, dd.from_pandas(pd.Series(y), npartitions=2)), "same partitions"),
    ]:
        with pytest.raises(DataError, match=message):
            network().fit(*arguments)


def test_members_and_searches_spread_with_the_same_bits(client, problem):
    X, y = problem(600)
    search = GridSearchCV(
        MLPRegressor(hidden_layer_sizes=16, max_iter=3, random_state=0), {"alpha": [0, 1]}, cv=2
    )

    def work():
        members = network().fit_many(X, y, seeds=3, epochs=2)
        members = [x.fit(X, y, epochs=1) for x in members]  # which reads the memory and the generator
        return [dict(x.weights) for x in members], search.fit(X, y).cv_results_["mean_test_score"]

    alone, before = work(), executed(client)
    with joblib.parallel_config("dask", n_jobs=-1):
        np.testing.assert_equal(work(), alone)
    assert executed(client) >= before + 3 + 2


def test_a_table_model_is_within_2_percent_and_predicts_lazily(client, problem, short_fits):
    (X, y), test = problem(60_000), problem(5000, 1)
    frame = pd.DataFrame(X, columns=list("abcd")).assign(city=["Oslo", "Rome"] * 30_000, y=y)
    spread = dd.from_pandas(frame.sort_values("y", ignore_index=True), npartitions=4)
    rows, new = spread.drop(columns="y"), pd.DataFrame(test[0], columns=list("abcd")).assign(city="Oslo")
    model = TableRegressor("fast", random_state=0).fit(rows, spread["y"])
    alone = TableRegressor("fast", random_state=0).fit(frame.drop(columns="y"), y)
    assert error(model, new, test[1]) < 1.02 * error(alone, new, test[1]) < 0.32
    predictions = model.predict_interval(dd.from_pandas(new, npartitions=2))
    np.testing.assert_allclose(predictions.compute(), model.predict_interval(new))


def test_the_command_trains_on_the_cluster(client, problem, short_fits, pools, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    X, y = problem(12_000)
    frame = pd.DataFrame(X, columns=list("abcd")).assign(y=y)
    frame[:300].to_csv("small.csv", index=False)
    frame.sort_values("y").to_csv("large.csv", index=False)
    train, there = ["train", "-t", "y", "--effort", "fast"], ["--scheduler", client.scheduler.address]
    assert main([*train, "large.csv", *there]) == 0
    assert pools[0].rows == 12_000 and error(load("large.nervo"), X, y) < 0.36

    before = executed(client)
    assert main([*train, "small.csv", *there]) == main([*train, "small.csv", "-o", "alone.nervo"]) == 0
    assert executed(client) >= before + 2
    np.testing.assert_array_equal(load("small.nervo").predict(X), load("alone.nervo").predict(X))
    assert main([*train, "small.csv", "--scheduler", "nonsense://127.0.0.1:0"]) == 1
    assert "Cannot reach a Dask scheduler" in capsys.readouterr().err


def test_a_killed_worker_loses_nothing(client, problem):
    X, y = lazy(*(x[np.argsort(problem(12_000)[1])] for x in problem(12_000)))
    calm, victim = network().fit(X, y, epochs=3), client.run(os.getpid)[min(client.nthreads())]

    def kill(epoch, *_):
        if epoch == 1:
            os.kill(victim, signal.SIGKILL)

    np.testing.assert_equal(dict(network().fit(X, y, epochs=3, on_epoch=kill).weights), dict(calm.weights))
    client.wait_for_workers(2)
    assert victim not in client.run(os.getpid).values()


def test_each_worker_compiles_for_its_own_processor(client, problem):
    """Last, since it changes the workers."""

    def pretend(vector_bytes):
        from nervo import backends
        from nervo.backends.cpu import llvm

        own, load, llvm.loaded = llvm.host(vector_bytes), llvm.load, []
        llvm.host = lambda _=None: own
        llvm.load = lambda code, processor: (
            llvm.loaded.append(processor.lanes("float32")) or load(code, processor)
        )
        backends.prepare.cache_clear()

    def loaded():
        from nervo.backends.cpu import llvm

        return set(llvm.loaded), llvm.host().lanes("float32")

    narrow, wide = sorted(client.nthreads())
    client.run(pretend, 16, workers=[narrow])
    client.run(pretend, None, workers=[wide])
    X, y = problem(20_000)
    assert error(network().fit(*lazy(X, y), epochs=3), X, y) < 0.36
    seen = client.run(loaded)
    assert seen[narrow] == ({4}, 4) and seen[wide][0] == {seen[wide][1]}
