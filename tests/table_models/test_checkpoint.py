import numpy as np
import pytest

import nervo
from nervo.errors import ModelFileError
from nervo.models.table import checkpoint

RNG = np.random.default_rng(0)
X = RNG.normal(size=(400, 3))
Y = np.sin(X[:, 0]) + X[:, 1] * X[:, 2]


class Killed(Exception):
    pass


def model(**options):
    return nervo.TableRegressor("fast", random_state=0, n_jobs=1, **options)


def stop_at(limit, error):
    def progress(share):
        if share > limit:
            raise error

    return progress


@pytest.fixture(scope="module")
def unbroken():
    return model().fit(X, Y)


@pytest.fixture
def path(tmp_path, monkeypatch):
    monkeypatch.setattr(checkpoint, "SECONDS_BETWEEN_WRITES", 0)
    return tmp_path / "fit.checkpoint"


@pytest.mark.filterwarnings("ignore:Training was interrupted")
@pytest.mark.parametrize("error", [Killed, KeyboardInterrupt])
@pytest.mark.parametrize("limit", [0.1, 0.6])
def test_a_resumed_fit_ends_where_an_unbroken_one_does(unbroken, path, limit, error):
    try:
        model(checkpoint=path).fit(X, Y, progress=stop_at(limit, error))
    except Killed:
        assert error is Killed
    shares = []
    resumed = model(checkpoint=path).fit(X, Y, progress=shares.append)
    assert shares[0] > limit
    for ours, theirs in zip(resumed.networks_, unbroken.networks_, strict=True):
        for name, array in theirs.weights.items():
            np.testing.assert_array_equal(ours.weights[name], array)
    assert resumed.scores_ == unbroken.scores_
    assert not path.exists()


def test_a_checkpoint_of_other_rows_is_not_used(unbroken, path):
    with pytest.raises(Killed):
        model(checkpoint=path).fit(X[::-1], Y, progress=stop_at(0.6, Killed))
    np.testing.assert_array_equal(model(checkpoint=path).fit(X, Y).predict(X), unbroken.predict(X))


def test_a_model_is_never_overwritten_by_a_checkpoint(unbroken, path):
    unbroken.save(path)
    with pytest.raises(ModelFileError, match="not a checkpoint"):
        model(checkpoint=path).fit(X, Y)
    assert nervo.load(path).scores_ == unbroken.scores_


def test_a_checkpoint_that_cannot_be_written_does_not_cost_the_fit(unbroken, path):
    with pytest.warns(UserWarning, match="Cannot write the checkpoint"):
        fitted = model(checkpoint=path / "no such folder" / "file").fit(X, Y)
    assert fitted.scores_ == unbroken.scores_
