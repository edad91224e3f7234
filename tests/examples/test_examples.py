"""The scripts in `examples/` draw their pictures, and find the values that the textbooks give."""

import runpy
from pathlib import Path

import matplotlib
import matplotlib.pyplot as plt
import numpy as np
import pytest

matplotlib.use("agg")


@pytest.fixture
def run(tmp_path):
    def run(name, *data):
        script = runpy.run_path(str(Path(__file__).parents[2] / "examples" / f"{name}.py"))
        result = script["main"](*data, tmp_path / "picture.png")
        assert plt.imread(tmp_path / "picture.png").std() > 0
        plt.close()
        return result

    return run


def test_pla_and_pocket(run, shared_data):
    pla, errors = run("perceptron", shared_data)
    assert (pla.n_updates_, pla.intercept_) == (45, -3)
    np.testing.assert_allclose(pla.coef_[0], [3.0841436, -1.583081, 2.391305, 4.5287635], atol=1e-7)
    assert (errors["pocket", 50], errors["pocket", 100]) == pytest.approx((0.131, 0.115), abs=0.002)


def test_the_table_of_networks(run, shared_data):
    errors, references, margins = run("network_table", shared_data)
    assert len(errors) == 15
    np.testing.assert_array_less(abs(errors - references), margins)


def test_logic_gates_and_the_circle(run):
    points, regions = run("logic_gates")
    a, b = points.T > 0
    for name, truth in {"AND": a & b, "OR": a | b, "XOR": a ^ b}.items():
        assert (regions[name] == truth).all()
    for sides in 4, 8, 32:
        assert 9 * regions[f"{sides} sides"].mean() == pytest.approx(sides * np.tan(np.pi / sides), rel=0.01)
    assert np.mean(regions["32 sides"] != (np.hypot(*points.T) < 1)) < 0.002


def test_curves(run, shared_data):
    results = run("curves", shared_data)
    _, weights, residuals = results["hahn1"]
    assert weights <= 25
    assert residuals <= 1.2 * 1.5324382854
    assert results["thurber"][2] <= 1.2 * 5642.7082397
    assert results["enso"][2] <= 1.2 * 788.53978668
    assert results["mcycle"][2] <= 133 * 23**2

    x = np.linspace(-3, 3, 500)
    assert np.std(results["quadratic"][0](x) - x**2) < 0.25  # half the noise
    for name, ends in {
        "quadratic": (-3, 3),
        "hahn1": (15, 850),
        "thurber": (-3, 2.2),
        "mcycle": (3, 57),
    }.items():
        values = results[name][0](np.linspace(*ends, 2000))
        assert abs(np.diff(values)).sum() < 2.5 * np.ptp(values), f"{name} wiggles between the points"


def test_weight_elimination_finds_the_inputs_that_matter(run):
    results = run("weight_elimination")
    (pruned, error), (_, best_l2_error) = results["pruned"], results["L2"]
    assert sum(x.size for x in pruned.weights.values()) <= 0.1 * (51 * 20 + 21)
    assert pruned.layers[0].columns[:5] == (0, 1, 2, 3, 4)
    assert len(pruned.layers[0].columns) <= 5 + 2
    assert error <= best_l2_error
