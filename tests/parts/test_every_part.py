import inspect
import pickle

import numpy as np
import pytest
from parts.table import BUILT_IN, CUSTOM

import nervo
from nervo.parts.names import FAMILIES, describe, family

REFERENCE = {"backend": "numpy", "dtype": "float64"}
every_part = pytest.mark.parametrize("case", BUILT_IN + CUSTOM, ids=lambda case: describe(case.part)[:40])


def test_the_table_has_every_built_in_part():
    listed = {case.part if inspect.isfunction(case.part) else type(case.part) for case in BUILT_IN}
    assert [name for module in FAMILIES for name, part in family(module).items() if part not in listed] == []


@every_part
def test_gradients_agree_with_finite_differences(case):
    def one_step(nudges):
        """With a rate of 1 the step is the gradient, and the same seed drops the same units."""
        network = case.network(optimizer=nervo.SGD(1), schedule=None, **REFERENCE)
        for name, nudge in nudges.items():
            network.weights[name] += nudge
        before = {name: array.copy() for name, array in network.weights.items()}
        case.fit(network, epochs=1, batch_size=None)
        return network.history.loss[0], {name: before[name] - network.weights[name] for name in before}

    rng, size = np.random.default_rng(0), 1e-6
    for name, gradient in one_step({})[1].items():
        if not name.endswith((".mean", ".variance")):
            direction = rng.normal(size=gradient.shape)
            slope = (
                (one_step({name: size * direction})[0] - one_step({name: -size * direction})[0]) / 2 / size
            )
            assert np.vdot(gradient, direction) == pytest.approx(slope, rel=1e-6, abs=1e-7), name


@every_part
def test_compiled_code_agrees_with_the_reference(case):
    compiled, reference, tolerance = case.network(), case.network(**REFERENCE), 1e-5
    start = reference.predict(case.X)
    for network in compiled, reference:
        case.fit(network)
    assert not np.allclose(reference.predict(case.X), start)
    np.testing.assert_allclose(compiled.history.loss, reference.history.loss, tolerance)
    for name, weights in reference.weights.items():
        np.testing.assert_allclose(compiled.weights[name], weights, tolerance, tolerance)
    np.testing.assert_allclose(compiled.predict(case.X), reference.predict(case.X), tolerance, tolerance)


@every_part
def test_a_saved_or_pickled_network_predicts_and_trains_on_alike(case, tmp_path):
    network = case.fit(case.network())
    network.save(tmp_path / "model.nervo")
    copies = nervo.load(tmp_path / "model.nervo"), pickle.loads(pickle.dumps(network))
    before, after = network.predict(case.X), case.fit(network).predict(case.X)
    for copy in copies:
        np.testing.assert_array_equal(copy.predict(case.X), before)
        np.testing.assert_array_equal(case.fit(copy).predict(case.X), after)
