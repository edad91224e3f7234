import math
import pickle
import subprocess
import sys

import numpy as np
import pytest
from parts.table import FLAT, NUMBERS, gated, softsign_momentum

import nervo
from nervo import Dense, Network, TraceError
from nervo.network import Signature, graphs

ELSEWHERE = """
import pickle, numpy as np, nervo
X, y = np.load("X.npy"), np.load("y.npy")
models = nervo.load("model.nervo"), pickle.load(open("model.pickle", "rb"))
np.save("found.npy", [[model.predict(X), model.fit(X, y, epochs=3).predict(X)] for model in models])
"""


def test_parts_of_every_kind_load_and_train_on_in_a_process_that_lacks_their_code(tmp_path):
    network = Network(
        [gated, Dense(5, lambda x: x * np.tanh(x)), Dense(3)],
        loss=lambda y_true, y_pred: np.abs(y_true - y_pred),
        optimizer=softsign_momentum,
        penalty=lambda w: 0.01 * np.log1p(w**2),
        seed=0,
    ).fit(FLAT, NUMBERS, epochs=3)
    network.save(tmp_path / "model.nervo")
    (tmp_path / "model.pickle").write_bytes(pickle.dumps(network))
    np.save(tmp_path / "X.npy", FLAT)
    np.save(tmp_path / "y.npy", NUMBERS)
    subprocess.run([sys.executable, "-I", "-c", ELSEWHERE], cwd=tmp_path, check=True)

    expected = [network.predict(FLAT), network.fit(FLAT, NUMBERS, epochs=3).predict(FLAT)]
    assert not np.allclose(*expected)
    np.testing.assert_array_equal(np.load(tmp_path / "found.npy"), [expected] * 2)


def test_a_copy_of_a_built_in_activation_runs_the_very_same_graph():
    def step(activation):
        return graphs.step(Network([Dense(8, activation), Dense(1)]).blueprint, Signature((4,), y=(1,))).graph

    assert step(lambda x: np.where(x <= 0, 0, x)) == step("relu") != step("tanh")


def test_a_function_that_belongs_to_no_module_is_a_part_too():
    assert Network([eval("lambda x: 2 * x", {})], backend="numpy").predict([[3]]) == 6


def branching(x):
    return x if x > 0 else 0


def scalar_maths(x):
    return math.exp(x)


def sorting(x):
    return np.sort(x)


@pytest.mark.parametrize(
    ("formula", "alternative"),
    [(branching, "np.where"), (scalar_maths, "np.exp"), (sorting, "Write it with")],
)
def test_an_untraceable_formula_is_told_its_line_and_an_alternative(formula, alternative):
    line = formula.__code__.co_firstlineno + 1
    with pytest.raises(TraceError, match=rf"test_custom.py, line {line}: .*{alternative}"):
        Network([Dense(3, formula)]).fit(FLAT, NUMBERS)


def test_a_loss_that_takes_its_own_mean_matches_one_that_does_not():
    losses = lambda a, b: np.mean((a - b) ** 2), lambda a, b: (a - b) ** 2 / 3
    own, plain = (Network([Dense(3)], x, seed=0).backpropagate(FLAT, NUMBERS) for x in losses)
    np.testing.assert_allclose(own.gradients["0.weights"], plain.gradients["0.weights"], 1e-5)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Dense(3, "rleu"), "one of .*'relu'.* not 'rleu'"),
        (lambda: Dense(0), "units must be a whole number"),
        (lambda: Network([nervo.Flatten]), r"pass an instance, as in Flatten\(\)"),
        (lambda: Network([8, 1]), "neither a function nor a name"),
        (lambda: nervo.Dropout(1), r"rate must be a number in \[0, 1\)"),
        (lambda: nervo.Adam(-1), "learning_rate"),
        (lambda: nervo.LeakyReLU(math.nan), "slope must be a number"),
        (lambda: nervo.SquaredError(-1), "factor must be a number"),
        (lambda: Dense(1, init=[1, math.inf]), "must be finite"),
        (lambda: Dense(1, bias=math.nan), "must be a number"),
        (lambda: nervo.Select([]), "at least one column"),
        (lambda: nervo.Select([0.5]), "whole number"),
        (lambda: Network([nervo.Select([4])]).build(4), "Select.*4"),
        (lambda: Network([Dense(2, init=[1, 2, 3])]).build(3), r"\(3,\), but the layer needs \(3, 2\)"),
        (lambda: Network([nervo.Conv2D(4)]).build(9), r"layer 0, Conv2D\(4\).*2 axes"),
        (lambda: Network([nervo.Conv2D(4, 5)]).build((3, 3)), r"layer 0, Conv2D\(4, size=\[5, 5\]\)"),
    ],
)
def test_a_part_that_is_set_up_wrongly_says_how(make, message):
    with pytest.raises((ValueError, TypeError), match=message):
        make()
