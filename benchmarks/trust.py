"""Compare the scores that the table models report with their scores on new rows, where the two tend to part.

The folder holds tables/, wild/ and curves/, as docs/trust.md describes. Each ± is one standard error.
"""

import argparse
import json
import warnings
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn import metrics
from tables import read

import nervo
from nervo.files import read_file

MOST_ROWS = 8000
RESAMPLES = 200
WEEK = 7 * 24


@dataclass
class Bench:
    folder: Path
    effort: str
    seed: int

    @property
    def index(self):
        return {x["name"]: x for x in json.loads((self.folder / "tables" / "index.json").read_text())}

    def table(self, name):
        return read(self.folder / "tables", self.index[name])

    def split(self, X, y):
        """Three quarters of the rows to train on, at most 8,000, and the rest as new ones."""
        old, new = np.split(self.rng().permutation(len(X)), [min(MOST_ROWS, len(X) * 3 // 4)])
        return X.iloc[old], y[old], X.iloc[new], y[new]

    def incomes(self, positive_share=None):
        X, y = self.table("adult")
        y = np.char.startswith(y.astype(str), ">")
        if positive_share:
            chance = positive_share / (1 - positive_share) * (1 - y.mean()) / y.mean()
            kept = ~y | (self.rng(1).random(len(y)) < chance)
            X, y = X[kept], y[kept]
        return self.split(X, y)

    def rng(self, stream=0):
        return np.random.default_rng([self.seed, stream])

    def classifier(self, **parameters):
        return nervo.TableClassifier(self.effort, random_state=self.seed, **parameters)

    def regressor(self, **parameters):
        return nervo.TableRegressor(self.effort, random_state=self.seed, **parameters)


def predictions(model, X):
    return model.predict_proba(X)[:, 1] if hasattr(model, "classes_") else model.predict(X)


def with_error(score, y, predicted, units=None):
    """By resampling rows or, where rows are not separate evidence, whole units of them."""
    units = pd.factorize(np.arange(len(y)) if units is None else units)[0]
    rng, count = np.random.default_rng(0), units.max() + 1
    draws = (np.bincount(rng.integers(count, size=count), minlength=count) for _ in range(RESAMPLES))
    error = np.std([score(y, predicted, sample_weight=draw[units]) for draw in draws])
    return f"{score(y, predicted):.4g} ± {error:.2g}"


def compare(title, model, y, new, answers, units=None, new_units=None):
    """`y` and `units` describe the training rows. The sampling error of the report comes from them."""
    classes = hasattr(model, "classes_")
    name, score = ("auc", metrics.roc_auc_score) if classes else ("rmse", metrics.root_mean_squared_error)
    rows = slice(-model.evaluation_.rows, None) if model.split_.kind == "time" else slice(None)
    held_out = (model.oof_prediction_[:, 1] if classes else model.oof_prediction_)[rows]
    error = with_error(score, y[rows], held_out, None if units is None else units[rows]).split()[-1]
    real = with_error(score, answers, predictions(model, new), new_units)
    cover = "" if classes else f"; 90% intervals cover {coverage(model, new, answers):.1%}"
    print(f"  {title}: {name} reported {model.scores_[name]:.4g} ± {error}, real {real}{cover}")


def coverage(model, X, y):
    lower, upper = model.predict_interval(X).T
    return np.mean((lower <= y) & (y <= upper))


def time(bench):
    X, y = bench.table("bike_sharing")
    hours = (24 * (X["weekday"].astype(int).diff().fillna(0) % 7).cumsum() + X["hr"]).to_numpy()
    X["when"], weeks = pd.Timestamp("2011-01-01") + pd.to_timedelta(hours, "h"), hours // WEEK
    for end in 50, 65, 85:
        old, new = (weeks < end), (weeks >= end) & (weeks < 1.2 * end)  # as long as the period held out
        for split in "auto", "random":
            model = bench.regressor(split=split).fit(X[old], y[old])
            compare(f"{end} weeks, split={split}", model, y[old], X[new], y[new], weeks[old], weeks[new])


def duplicates(bench):
    X, y, new, answers = bench.incomes(0.1)
    rows = np.r_[np.arange(len(y)), bench.rng(2).choice(np.flatnonzero(y), len(y) - 2 * y.sum())]
    model = bench.classifier().fit(X.iloc[rows], y[rows])
    compare(f"{model.split_.duplicates:,} copies found", model, y[rows], new, answers, rows)


def groups(bench):
    """Each of 1,000 people appears five times, a year older each time."""
    X, y, new, answers = bench.incomes()
    rows = np.repeat(np.arange(1000), 5)
    X, y = X.iloc[rows].assign(customer_id=rows), y[rows]
    X["age"] += np.tile(np.arange(5), 1000)
    for group in None, "customer_id":
        model = bench.classifier(group=group).fit(X, y)
        compare(f"group={group}", model, y, new.assign(customer_id=-1), answers, rows)
        print(*(f"    {note}\n" for note in model.notes_), sep="", end="")


def far(bench):
    curve = pd.read_csv(bench.folder / "curves" / "hahn1.csv")
    X, y, near = curve[["x"]], curve["y"].to_numpy(), (curve["x"] < 400).to_numpy()
    model = bench.regressor().fit(X[near], y[near])
    compare("beyond x = 400", model, y[near], X[~near], y[~near])
    print(f"    {model.is_novel(X[~near]).mean():.1%} of those rows are novel")
    X, y, new, _ = bench.split(*bench.table("abalone"))
    model, rng = bench.regressor().fit(X, y), bench.rng(2)
    mixed = new.apply(lambda column: rng.permutation(column))
    for title, shells in ("new shells", new), ("shells with each column shuffled", mixed):
        print(f"  {model.is_novel(shells).mean():.1%} of {title} are novel")


def impossible(bench):
    X, y, new, answers = bench.split(*bench.table("bike_sharing"))
    model = bench.regressor().fit(X, y)
    compare("counts", model, y, new, answers)
    print(f"    least prediction {model.predict(new).min():g}, bound {model.predict_interval(new).min():g}")


def rare(bench):
    X, y, new, answers = bench.incomes(0.024)
    model = bench.classifier().fit(X, y)
    compare(f"{y.mean():.1%} positives", model, y, new, answers)
    reported = with_error(metrics.average_precision_score, y, model.oof_prediction_[:, 1])
    real = with_error(metrics.average_precision_score, answers, predictions(model, new))
    print(f"    average precision reported {reported}, real {real}")
    cut, flagged = model.cut_, model.predict(new, threshold=model.threshold_)
    for name, score in ("precision", metrics.precision_score), ("recall", metrics.recall_score):
        real = with_error(score, answers, flagged)
        print(f"    {name} at {cut.threshold}: reported {getattr(cut, name):.3f}, real {real}")
    print(f"    mean probability {predictions(model, new).mean():.4f}, real share {answers.mean():.4f}")


def changed(bench):
    X, y, new, _ = bench.incomes()
    model = bench.classifier().fit(X, y)
    respelled = new.assign(marital_status=" " + new["marital_status"].str.lower())
    print(f"  flagged: {model.predict(new).sum():,} as written, {model.predict(respelled).sum():,} respelled")
    print(f"  abbreviated: {model.changes(new.assign(marital_status=new['marital_status'].str[:3]))}")


def offsets(bench):
    X, y, new, answers = bench.split(*bench.table("airfoil"))
    for offset in 0, 1.7e9:
        model = bench.regressor().fit(X + offset, y + offset)
        compare(f"offset {offset:g}", model, y + offset, new + offset, answers + offset)


def codes(bench):
    """The sensor PT08.S2 is left out, since the benzene column was computed from it."""
    frame = read_file(bench.folder / "wild" / "AirQualityUCI_resaved.csv").frame
    X = pd.DataFrame(frame.drop("PT08.S2(NMHC)").to_dict(as_series=False))
    y, weeks = X.pop("C6H6(GT)").to_numpy(), np.arange(len(X)) // WEEK
    try:
        bench.regressor().fit(X, y)
    except nervo.errors.DataError as error:
        print(f"  {error}")
    X, y, weeks = X[y != -200], y[y != -200], weeks[y != -200]
    old = weeks < 46
    model = bench.regressor().fit(X[old], y[old])
    compare("without those rows, after 46 weeks", model, y[old], X[~old], y[~old], weeks[old], weeks[~old])


def leak(bench):
    X, y, new, answers = bench.incomes()
    filled = y & (bench.rng(2).random(len(y)) < 0.5)
    model = bench.classifier().fit(X.assign(audit=np.where(filled, bench.rng(3).random(len(y)), np.nan)), y)
    compare("empty in use", model, y, new.assign(audit=np.nan), answers)
    print(f"    {model.notes_[0]}")
    compare("ignored", bench.classifier().fit(X, y), y, new, answers)


def training_rows(bench):
    X, y, new, answers = bench.split(*bench.table("credit_g"))
    model = bench.classifier().fit(X, y)
    compare("out of fold", model, y, new, answers)
    print(f"    in sample {model.evaluate(X, y).scores['auc']:.4g}")


def noise(bench):
    X, y, *_ = bench.split(*bench.table("credit_g"))
    models = [bench.classifier().fit(X, bench.rng(2 + n).permutation(y)) for n in range(20)]
    scores, wins = [x.scores_["auc"] for x in models], sum(x.evaluation_.beats_baseline for x in models)
    print(f"  auc {np.mean(scores):.3f} ± {np.std(scores) / 19**0.5:.3f}; {wins} of 20 beat the baseline")


def clean(bench):
    covers = []
    for name, entry in bench.index.items():
        X, y, new, answers = bench.split(*bench.table(name))
        regression = entry["task"] == "regression"
        model = (bench.regressor() if regression else bench.classifier()).fit(X, y)
        score, real = "rmse" if regression else "log_loss", model.evaluate(new, answers)
        line = f"{score} reported {model.scores_[score]:.4g}, real {real.scores[score]:.4g}"
        if regression:
            covers.append(coverage(model, new, answers))
            line += f"; covered {covers[-1]:.1%}"
        print(f"  {name}: {line}; novel {model.is_novel(new).mean():.1%}; notes: {model.notes_ or 'none'}")
    print(f"  90% intervals cover {np.mean(covers):.1%} on average")


CASES = (
    time,
    duplicates,
    groups,
    far,
    impossible,
    rare,
    changed,
    offsets,
    codes,
    leak,
    training_rows,
    noise,
    clean,
)


def main():
    cases = {case.__name__: case for case in CASES}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", nargs="+", choices=cases, default=cases)
    parser.add_argument("--effort", choices=["fast", "balanced", "best"], default="balanced")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    warnings.filterwarnings("ignore", "Possible leak|Column 'customer_id'")  # the cases print the notes
    for name in arguments.only:
        print(name, flush=True)
        cases[name](Bench(arguments.folder, arguments.effort, arguments.seed))


if __name__ == "__main__":
    main()
