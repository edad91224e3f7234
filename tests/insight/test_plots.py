import matplotlib.pyplot as plt
import numpy as np
import pytest
from insight.shops import CITY, MONEY, grades
from matplotlib.figure import Figure

import nervo
from nervo import plots


@pytest.fixture
def ax():
    return Figure().add_subplot()


def test_the_learning_curve_is_the_losses(mlp_classifier, ax):
    assert plots.learning_curve(mlp_classifier, ax=ax) is ax
    assert ax.lines[0].get_ydata().tolist() == mlp_classifier.loss_curve_


def test_a_tables_held_out_losses_are_joined_into_a_line(table_regressor, ax):
    held_out = plots.learning_curve(table_regressor, ax=ax).lines[1].get_ydata()
    assert len(held_out) > 1 and np.isfinite(held_out).all()


def test_gradient_flow_shows_ten_sigmoid_layers_starving(plane, ax):
    network = nervo.Network([*[nervo.Dense(8, "sigmoid")] * 10, nervo.Dense(1)], seed=0).build(2)
    sizes = plots.gradient_flow(network, plane[0], plane[0][:, 0], ax=ax).lines[0].get_ydata()
    assert len(sizes) == 11 and sizes[0] < 1e-4 * sizes[-1]
    with pytest.raises(nervo.DataError, match="Pass X and y"):
        plots.gradient_flow(network, ax=ax)


def test_the_network_has_a_line_for_each_weight(mlp_classifier, ax):
    first = plots.network(mlp_classifier, ax=ax).collections[0]
    weights = abs(mlp_classifier.coefs_[0]).ravel()
    np.testing.assert_allclose(first.get_linewidths(), 2.5 * weights / weights.max())


def test_each_units_line_is_where_its_score_is_zero(mlp_classifier, plane, ax):
    lines = plots.decision_boundary(mlp_classifier, *plane, ax=ax).lines
    for line, weights, bias in zip(
        lines, mlp_classifier.coefs_[0].T, mlp_classifier.intercepts_[0], strict=True
    ):
        np.testing.assert_allclose(np.array([line.get_xy1(), line.get_xy2()]) @ weights + bias, 0, atol=1e-9)


def test_the_interval_holds_its_share_of_the_rows(plane, ax):
    X, noise = plane[0][:, :1], plane[0][:, 1]
    y = X[:, 0] + 0.2 * noise
    line = nervo.Network([nervo.Dense(1)], optimizer=nervo.LBFGS(), backend="numpy").fit(X, y)
    band = plots.fitted_curve(line, X, y, coverage=0.8, ax=ax).collections[0].get_paths()[0]
    assert band.contains_points(np.column_stack([X, y])).mean() == pytest.approx(0.8, abs=0.02)
    with pytest.raises(nervo.DataError, match="just 2 numeric columns"):
        plots.decision_boundary(line, X, y, ax=ax)


def test_hidden_features_keep_the_layers_main_direction(mlp_classifier, plane, ax):
    points = np.vstack(
        [each.get_offsets() for each in plots.hidden_features(mlp_classifier, *plane, ax=ax).collections]
    )
    assert points[:, 0].var(ddof=1) == pytest.approx(
        np.linalg.eigvalsh(np.cov(mlp_classifier.hidden_features(plane[0]).T))[-1]
    )


@pytest.mark.filterwarnings("ignore:Glyph")  # where no font has Chinese
def test_a_tables_names_stay_text(table_classifier, new_shops):
    X, y = new_shops[0], grades(new_shops[1])
    axes = [
        plots.importance(table_classifier.importance(X, y)),
        plots.explanation(table_classifier.explain(X[:1])),
        plots.effect(table_classifier.effect(X, CITY)),
        plots.effect(table_classifier.effect(X, MONEY)),
        plots.hidden_features(table_classifier, X, y),
        plots.network(table_classifier),
    ]
    axes[0].figure.canvas.draw()
    texts = [*axes[0].get_yticklabels(), axes[3].xaxis.label]
    assert [text.get_text() for text in texts].count(MONEY) == 2
    assert not any(text.get_parse_math() for text in texts)
    plt.close("all")
