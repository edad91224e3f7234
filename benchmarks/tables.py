"""Error and fit time of default models on a folder of real tables.

The folder holds `NAME.csv.gz` for each table, and an `index.json` that lists each one's `name`,
`target`, `task` ("binary", "multiclass" or "regression") and `categorical` columns. A table is shuffled
and split: three quarters, or 8,000 rows at most, for training, and up to 20,000 of the rest for testing.
The error is 1 − AUC, log loss or RMSE.

The peers need `pip install catboost pytabkit`. Results are kept in `--results`, so only new ones are run.
"""

import argparse
import json
import os
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn import metrics
from table_models import MODELS
from threadpoolctl import threadpool_limits
from timing import geometric_mean, print_head, print_row, rounded


def read(folder, table):
    """The inputs and the target of one entry of the folder's index."""
    as_text = dict.fromkeys(table["categorical"], "str")
    X = pd.read_csv(folder / f"{table['name']}.csv.gz", dtype=as_text, keep_default_na=False, na_values=[""])
    return X, X.pop(table["target"]).to_numpy()


def splits(folder, seed):
    for table in json.loads((folder / "index.json").read_text()):
        X, y = read(folder, table)
        order, cut = np.random.RandomState(seed).permutation(len(X)), min(len(X) * 3 // 4, 8000)
        X, y = X.iloc[order].reset_index(drop=True), y[order]
        yield table, (X[:cut], y[:cut]), (X[cut : cut + 20_000], y[cut : cut + 20_000])


def error_of(model, task, X, y):
    if task == "regression":
        return metrics.root_mean_squared_error(y, model.predict(X))
    shares = np.asarray(model.predict_proba(X), float)
    if task == "binary":
        return 1 - metrics.roc_auc_score(y == model.classes_[1], shares[:, 1])
    return metrics.log_loss(y, shares / shares.sum(axis=1, keepdims=True), labels=model.classes_)


def measure(name, table, train, test, threads, seed):
    model, X, X_test = MODELS[name](table, train[0], test[0], threads, seed)
    with threadpool_limits(threads):
        started = time.perf_counter()
        model.fit(X, train[1])
        seconds = time.perf_counter() - started
        return {"seconds": seconds, "error": error_of(model, table["task"], X_test, test[1])}


def first_and_again(name, *arguments):
    """nervo's first fit on a table compiles its networks, so a second is timed too."""
    first = measure(name, *arguments)
    return first | ({"again": measure(name, *arguments)["seconds"]} if name.startswith("nervo") else {})


def report(results, reference):
    """Print the errors and the times, and return each model's mean time and mean relative error."""
    print_head("Table", *results)
    for table in results[reference]:
        print_row(
            table,
            *(
                f"{own[table]['error']:.4g}" if own[table]["error"] < 1000 else f"{own[table]['error']:,.0f}"
                for own in results.values()
            ),
        )
    points = {
        name: (
            geometric_mean(x["seconds"] for x in own.values()),
            geometric_mean(x["error"] / results[reference][table]["error"] for table, x in own.items()),
        )
        for name, own in results.items()
    }
    print_row(f"**Error / {reference}'s**", *(f"**{error:.3f}**" for _, error in points.values()))
    print_row("**Fit time**", *(f"**{rounded(seconds)} s**" for seconds, _ in points.values()))
    again = ([x["again"] for x in own.values() if "again" in x] for own in results.values())
    print_row("**Once compiled**", *(f"**{rounded(geometric_mean(x))} s**" if x else "" for x in again))
    return points


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS))
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--seed", type=int, default=0, help="of the split and of the models")
    parser.add_argument("--results", type=Path)
    parser.add_argument("--chart", type=Path)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    kept = json.loads(options.results.read_text()) if options.results and options.results.exists() else {}
    results = kept.setdefault(f"seed {options.seed}, {options.threads} thread(s)", {})
    for name in options.models:
        if name not in results:
            results[name] = {
                table["name"]: first_and_again(name, table, train, test, options.threads, options.seed)
                for table, train, test in splits(options.folder, options.seed)
            }
            if options.results:
                options.results.write_text(json.dumps(kept, indent=1))
    reference = "CatBoost" if "CatBoost" in options.models else options.models[0]
    points = report({name: results[name] for name in options.models}, reference)
    if options.chart:
        from charts import draw_errors

        draw_errors(points, reference, options.chart)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as os.environ["NERVO_CACHE_DIR"]:
        main()
