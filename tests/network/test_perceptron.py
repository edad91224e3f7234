import numpy as np
import pytest
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.estimator_checks import parametrize_with_checks

import nervo
from nervo import Perceptron

rng = np.random.default_rng(0)
X = rng.normal(size=(60, 3))
NOISY = np.where(X[:, 0] + rng.normal(0, 0.7, 60) > 0, 1, -1)


def weights_seen(updates):
    """PLA in plain Python."""
    rows, seen, turn = np.column_stack([np.ones(60), X]), [np.zeros(4)], 0
    while len(seen) <= updates:
        x, y = rows[turn % 60], NOISY[turn % 60]
        if (1 if seen[-1] @ x > 0 else -1) != y:
            seen.append(seen[-1] + y * x)
        turn += 1
    return seen, [np.sum(np.where(rows @ w > 0, 1, -1) != NOISY) for w in seen]


@pytest.mark.parametrize("pocket", [False, True])
@pytest.mark.parametrize("updates", [1, 37, 200])
def test_pla_keeps_the_last_weights_and_pocket_the_best(pocket, updates):
    seen, mistakes = weights_seen(updates)
    model = Perceptron(pocket=pocket, max_updates=updates).fit(X, NOISY)
    assert model.n_updates_ == updates
    np.testing.assert_allclose(
        [*model.intercept_, *model.coef_[0]], seen[np.argmin(mistakes) if pocket else -1]
    )


def test_a_score_of_zero_means_the_negative_class():
    model = Perceptron(max_updates=1).fit([[-1], [1]], ["no", "yes"])
    assert (model.intercept_, model.coef_, model.predict([[-1]])) == (1, 1, "no")


def test_pla_warns_when_it_cannot_settle():
    with pytest.warns(ConvergenceWarning, match="pocket=True"):
        assert Perceptron(max_iter=5).fit(X, NOISY).n_iter_ == 5


def test_several_classes_are_separated_and_saved(tmp_path):
    classes = np.arange(60) % 3
    x, labels = X + 10 * np.eye(3)[classes], np.array(["a", "b", "c"])[classes]
    Perceptron(shuffle=True, random_state=0).fit(x, labels).save(tmp_path / "model.nervo")
    assert (nervo.load(tmp_path / "model.nervo").predict(x) == labels).all()


@parametrize_with_checks([Perceptron(pocket=True, max_updates=100)])
def test_scikit_learn_conventions(estimator, check):
    check(estimator)
