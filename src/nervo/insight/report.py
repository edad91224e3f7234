"""One self-contained HTML page on a model: how well it does, what it relies on, and how it was trained."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from nervo.atomic import replacing
from nervo.backends import Array
from nervo.insight import scoring
from nervo.insight.attribution import attribute
from nervo.insight.charts import Bar, Bars, Chart, Series, amount
from nervo.insight.diagnosis import MOST_ROWS, diagnose
from nervo.insight.influence import ROWS_PER_POINT, Effect, Importance, effect, importance
from nervo.insight.mistakes import error_figures
from nervo.insight.rendering import render
from nervo.insight.subject import Course, Rows, Subject
from nervo.insight.wording import cell_text
from nervo.models.table.scores import Evaluation
from nervo.training.health import column_means, spread_rows

SHUFFLED_CELLS = 50_000
MOST_TARGETS = 4
MOST_IMPORTANCES = 15
MOST_EFFECTS = 6
MOST_BARS = 8
WORST_ROWS = 4
REASONS = 5
MOST_EPOCHS = 300


@dataclass(frozen=True, eq=False)
class Scored:
    """The rows that a page is about."""

    rows: Rows
    prediction: Array
    evaluation: Evaluation
    in_training: bool = False  # they are training rows, each predicted while it was held out
    file: str | None = None
    place: Callable[[int], str] = "row {}".format  # a row's name, from its number in X
    notes: Sequence[str] = ()


@dataclass(frozen=True)
class Miss:
    place: str
    truth: str
    answer: str
    is_right: bool  # the class is, however doubtfully
    reasons: Bars


def score(subject: Subject, X: Any, y: Any, **about: Any) -> Scored:
    rows = subject.labelled(X, y)
    prediction, own = subject.predict_all(rows), getattr(subject.model, "evaluate", None)
    return Scored(
        rows, prediction, own(X, y) if own else scoring.evaluate(subject, rows, prediction), **about
    )


def write_page(
    subject: Subject, scored: Scored, path: str | os.PathLike[str], title: str | None = None
) -> None:
    rows, prediction = scored.rows, scored.prediction
    misses = _misses(subject, scored)  # first, since it refuses a model that is too wide
    some = spread_rows(len(rows), MOST_ROWS)
    diagnosis = diagnose(subject, rows.take(some), prediction[some])
    sample = rows.sample(max(SHUFFLED_CELLS // len(subject.columns), 200))
    ranked = importance(subject, sample, repeats=2) if len(sample) > 1 else Importance([], *np.empty((2, 0)))
    useful = [name for name, x, error in zip(*vars(ranked).values(), strict=True) if x > 2 * error]
    page = render(
        "report.html",
        title=title,
        subject=subject,
        scored=scored,
        diagnosis=diagnosis,
        errors=[
            (target, error_figures(target, y, prediction))
            for target, y in zip(subject.targets[:MOST_TARGETS], rows.truth.T, strict=False)
        ],
        useful=useful,
        importance=_importance_bars(ranked),
        effects=_effect_figures(subject, sample, useful),
        misses=misses,
        curve=learning_curve(subject.course),
    )
    with replacing(path) as file:
        file.write(page.encode(errors="replace"))


def _is_share(subject: Subject) -> bool:
    return subject.targets[0].labels is not None and not subject.targets[0].margins


def _importance_bars(ranked: Importance) -> Bars:
    shown = list(zip(ranked.columns, ranked.values, strict=True))[:MOST_IMPORTANCES]
    rest = len(ranked.columns) - len(shown)
    caption = "The rise in loss when a column is shuffled, as a share of the baseline's loss."
    bars = [Bar(name, max(value, 0), f"{value:z.1%}") for name, value in shown]
    return Bars("Importance", bars, caption + f" {rest:,} more matter less." * (rest > 0))


def _effect_figures(subject: Subject, rows: Rows, names: list[str]) -> list[Chart | Bars]:
    """Dates are left out: a model reads their place in the day, week and year, which no one curve shows."""
    places = [n for n in map(subject.position, names) if np.asarray(rows.cells[n]).dtype.kind != "M"]
    effects = [effect(subject, rows, place) for place in places[:MOST_EFFECTS]]
    usual = subject.predict(rows.sample(ROWS_PER_POINT).matrix).mean(axis=0)
    shown = [_most_moved(each) for each in effects]
    spanning = []
    if effects and (
        len(subject.targets) == 1 or _is_share(subject)
    ):  # one scale, so that a slight effect looks it
        every = np.concatenate([means for _, means in shown])
        spanning = [every.min(), every.max()]
    return [
        _effect_figure(each, output, means, usual[output], _is_share(subject), spanning)
        for each, (output, means) in zip(effects, shown, strict=True)
    ]


def _most_moved(found: Effect) -> tuple[int, Array]:
    means = found.prediction.reshape(len(found.values), -1)
    output = int(np.ptp(means, axis=0).argmax())
    return output, means[:, output]


def _effect_figure(
    found: Effect, output: int, means: Array, usual: float, share: bool, spanning: list[float]
) -> Chart | Bars:
    name = found.outputs[output]
    if found.values.dtype == object:
        order = np.argsort(-means[:MOST_BARS])
        bars = [Bar(found.values[n], means[n], amount(means[n], share)) for n in order]
        return Bars(found.column, bars, f"{name}, around its mean of {amount(usual, share)}", usual)
    series = [Series("line", found.values, means), Series("marks", found.values, means)]
    return Chart(found.column, ("", name), series[: 1 + (len(means) < 8)], "", "y" * share, spanning)


def _misses(subject: Subject, scored: Scored) -> list[Miss]:
    rows, share = scored.rows, _is_share(subject)
    # Held-out predictions come from networks in mid-training, and only the finished model is explained.
    own = subject.predict_all(rows) if scored.in_training else scored.prediction
    by_target = subject.losses_by_target(rows.truth, own)
    worst = np.argsort(-by_target.mean(axis=0), kind="stable")[:WORST_ROWS]
    if subject.typical is None:
        subject.typical, subject.typical_words = column_means(rows.matrix), "the mean of these rows"
    explanation, misses = attribute(subject, rows.take(worst)), []
    for place, row in enumerate(worst):
        number = int(by_target[:, row].argmax())
        target, prediction = subject.targets[number], own[[row]]
        answer = target.answer(prediction)[0]
        account = explanation.account(place, number, None if target.labels is None else int(answer))
        bars = [
            Bar(x.column, x.amount, amount(x.amount, share, signed=True), x.value) for x in account.reasons
        ]
        if rest := bars[REASONS:] * (len(bars) > REASONS + 1):
            total = sum(bar.value for bar in rest)
            bars[REASONS:] = [Bar(f"{len(rest):,} others", total, amount(total, share, signed=True))]
        start, end = (amount(value, share) for value in (account.baseline, account.prediction))
        shown = amount(answer, False) if target.labels is None else cell_text(target.shown(answer))
        truth = rows.truth[row, number]
        misses.append(
            Miss(
                scored.place(int(rows.numbers[row])),
                amount(truth, False) if target.labels is None else cell_text(target.shown(truth)),
                shown + (f" ({amount(target.by_class(prediction).max(), share)})" if share else ""),
                target.labels is not None and answer == truth,
                Bars("", bars, f"{account.output}: from {start} for the typical row to {end}"),
            )
        )
    return misses


def learning_curve(course: Course) -> Chart | None:
    if len(course.loss) < 2:
        return None
    kept = np.unique(np.linspace(0, len(course.loss) - 1, MOST_EPOCHS).astype(int))
    series = [Series("line", kept + 1, course.loss[kept], "training")]
    if course.validation_is_loss and len(course.validation) == len(course.loss):
        series.append(Series("second", kept + 1, course.validation[kept], "held out"))
    caption = f"Held-out rows chose epoch {course.best_epoch:,}." if course.best_epoch else ""
    return Chart("Learning curve", ("epoch", "loss"), series, caption)
