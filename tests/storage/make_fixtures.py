"""Write a small saved model of each kind, and what each predicts.

The fixtures show that old files still load, so write them again only when the format changes on purpose:

    python tests/storage/make_fixtures.py --overwrite
"""

import argparse
import json
import warnings
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import polars as pl

import nervo

FOLDER = Path(__file__).parent / "fixtures"
KINDS = [
    *("network", "custom_parts", "perceptron", "mlp_classifier", "mlp_regressor", "hidden_features"),
    *("table_classifier", "table_regressor"),
]
# By formula, since a random generator's stream may change between releases of NumPy.
X = np.sin(np.arange(60.0)[:, None] * [1.0, 2.3, 3.7, 5.9])
VALUES = X[:, 0] + X[:, 1] * X[:, 2]
NAMES = np.array(["low", "middle", "high"])[np.digitize(VALUES, [-0.4, 0.4])]
TABLE = pl.DataFrame({
    "size": pl.Series(X[:, 0]).scatter([2, 30], None),
    "town": ["Oslo", "Lima", "Pune"] * 20,
    "member": X[:, 1] > 0,
    "day": [date(2020, 1, 1) + timedelta(n) for n in range(60)],
})  # fmt: skip


def gated(x, scope):
    return x * np.tanh(x @ scope.weight("gate", (x.shape[-1], x.shape[-1])))


def fitted(kind):
    mlp = {"hidden_layer_sizes": (4,), "max_iter": 10, "random_state": 0}
    match kind:
        case "network":
            layers = [nervo.Conv1D(2, 2, "relu", padding="same"), nervo.MaxPool1D(), nervo.Flatten()]
            layers += [nervo.BatchNorm(), nervo.Residual([nervo.Dense(4, "tanh")]), nervo.Dense(1)]
            return nervo.Network(layers, penalty=nervo.L1(0.01), seed=0).fit(X, VALUES, epochs=5)
        case "custom_parts":
            network = nervo.Network([gated, nervo.Dense(1)], lambda y, p: np.log1p((y - p) ** 2), seed=0)
            return network.fit(X, VALUES, epochs=5)
        case "perceptron":
            return nervo.Perceptron(pocket=True).fit(X, NAMES)
        case "mlp_classifier":
            return nervo.MLPClassifier(**mlp).fit(X, NAMES)
        case "mlp_regressor":
            return nervo.MLPRegressor(**mlp).fit(X, VALUES)
        case "hidden_features":
            return nervo.HiddenFeatures(nervo.MLPRegressor(**mlp)).fit(X, VALUES)
        case "table_classifier":
            return nervo.TableClassifier("fast", cv=2, random_state=0).fit(TABLE, NAMES)
        case "table_regressor":
            return nervo.TableRegressor("fast", cv=2, random_state=0).fit(TABLE, VALUES)


def answers(kind, model):
    """What each of the model's methods gives for the first rows."""
    rows = (TABLE if kind.startswith("table") else X)[:4]
    methods = ("predict", "predict_proba", "predict_interval", "decision_function", "transform")
    return {name: getattr(model, name)(rows) for name in methods if hasattr(model, name)}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--overwrite", action="store_true", help="replace the fixtures that exist")
    if not parser.parse_args().overwrite and any(FOLDER.glob("*")):
        parser.error(f"{FOLDER} has fixtures already; pass --overwrite to replace them")
    warnings.filterwarnings("ignore", ".*converge")
    FOLDER.mkdir(exist_ok=True)
    for kind in KINDS:
        model = fitted(kind)
        model.save(FOLDER / f"{kind}.nervo")
        (FOLDER / f"{kind}.json").write_text(
            json.dumps(answers(kind, model), default=np.ndarray.tolist) + "\n"
        )


if __name__ == "__main__":
    main()
