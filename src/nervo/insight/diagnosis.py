"""Say in plain words what is wrong with a fit, where, and what to change."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nervo.backends import Array
from nervo.files.table import count
from nervo.insight.evidence import Evidence
from nervo.insight.remedies import remedy
from nervo.insight.subject import Rows, Subject
from nervo.insight.wording import number, percent, some
from nervo.parts.layers import BatchNorm, Embedding, LayerNorm
from nervo.training.health import Health

MOST_ROWS = 2000
WIDEST_SIGNAL_RATIO = 1000
HUGE = 1000  # for a gradient, and for a loss in units of the constant's
CRUSHED = 0.01
MOSTLY = 0.6
FEWEST_ROWS_FOR_DEAD = 20
LARGEST_SCALE = 20
WEIGHTS_PER_ROW = 10


@dataclass(frozen=True)
class Finding:
    code: str
    message: str
    remedy: str
    serious: bool  # or else only worth knowing
    layers: tuple[int, ...] = ()

    def __str__(self) -> str:
        return f"{self.message} {self.remedy}"


@dataclass(frozen=True, eq=False, repr=False)
class Diagnosis:
    """Causes come before their symptoms. `"dead_units" in diagnosis` looks for a finding by its code."""

    findings: list[Finding]
    health: Health | None  # of the present weights on the given rows
    recorded: Health | None  # during the fit
    loss: float  # as a share of a constant prediction's
    linear_loss: float | None  # the same for a linear model, cross-validated on the given rows

    @property
    def problems(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.serious]

    def __contains__(self, code: str) -> bool:
        return any(finding.code == code for finding in self.findings)

    def __repr__(self) -> str:
        lines = [f"{'Problem' if x.serious else 'Note'}: {x}" for x in self.findings]
        return "\n".join(lines if self.problems else ["No problem found.", *lines])


class Sign(NamedTuple):
    code: str
    message: str
    serious: bool = True
    layers: tuple[int, ...] = ()


def diagnose(subject: Subject, rows: Rows, prediction: Array | None = None) -> Diagnosis:
    """`prediction` stands in for the model's own on rows that it was trained on."""
    evidence = Evidence.gather(
        subject, rows, subject.predict(rows.matrix) if prediction is None else prediction
    )
    scales = list(_scales(evidence))
    inner = list(_penalty(evidence)) or [*_units(evidence), *_explosion(evidence, bool(scales))]
    inner = inner or list(_vanishing(evidence))  # any of those starves the first layers too
    signs = [*scales, *_learning_rate(evidence, {sign.code for sign in scales + inner}), *inner]
    # A network that is too small creeps too, so a low rate does not explain underfitting away.
    signs += _fit(evidence, explained=any(x.serious and x.code != "learning_rate_low" for x in signs))
    findings = [Finding(x.code, x.message, remedy(subject, x.code), x.serious, x.layers) for x in signs]
    linear = evidence.comparison.linear
    linear_loss = None if linear is None else float(linear.mean())
    return Diagnosis(findings, evidence.health, subject.course.health, evidence.loss, linear_loss)


def _scales(evidence: Evidence) -> Iterator[Sign]:
    subject, rows, serious = evidence.subject, evidence.rows, not evidence.does_well
    if subject.tunes_itself or len(rows) < 2:
        return
    first = [network.layers[0] for network in subject.networks]
    sizes = np.sqrt(np.square(rows.matrix, dtype=float).mean(axis=0))
    if not any(isinstance(layer, Embedding | BatchNorm | LayerNorm) for layer in first):
        if large := [subject.columns[n] for n in np.argsort(-sizes) if sizes[n] > LARGEST_SCALE]:
            where = f"values in {some(large)} are typically as large as {number(sizes.max())}"
            yield Sign("unscaled_inputs", f"The inputs are not scaled: {where}.", serious)
        elif first and 0 < (largest := abs(rows.matrix).max()) < 1 / LARGEST_SCALE:
            yield Sign("unscaled_inputs", f"The inputs are tiny: none passes {number(largest)}.", serious)
    size = np.sqrt(np.square(rows.truth).mean())
    if subject.targets[0].labels is None and size > LARGEST_SCALE and evidence.underfits:
        yield Sign(
            "unscaled_targets", f"The targets are about {number(size)} in size, far from the weights' 1."
        )


def _penalty(evidence: Evidence) -> Iterator[Sign]:
    for network in evidence.subject.networks:
        if network.blueprint.penalty is not None and evidence.underfits and not evidence.takes_long_steps:
            sizes = [np.sqrt(np.square(x).mean()) for x in network.weights.values() if x.ndim > 1]
            if sizes and max(sizes) < CRUSHED:
                yield Sign(
                    "penalty_too_strong", "The penalty has crushed the weights of every layer to nearly 0."
                )


def _units(evidence: Evidence) -> Iterator[Sign]:
    if (health := evidence.inner_health) is None:
        return
    dead = health.dead[0] * (len(evidence.rows) >= FEWEST_ROWS_FOR_DEAD)
    for code, shares, words in (
        ("saturation", health.saturated[0], "values lie on a flat end of the activation"),
        ("dead_units", dead, "units respond to no row"),
    ):
        if layers := tuple(health.layers[shares > MOSTLY].tolist()):
            where = f"layer {layers[0]}," if len(layers) == 1 else f"layers {some(layers)}, up to"
            message = f"In {where} {np.nanmax(shares):.0%} of the {words}, and so cannot learn."
            yield Sign(code, message, not evidence.does_well, layers)


def _explosion(evidence: Evidence, unscaled: bool) -> Iterator[Sign]:
    if (health := evidence.inner_health) is None:
        return
    signals, sizes = health.signal[0], np.nan_to_num(health.gradient[0], nan=np.inf, posinf=np.inf)
    grows = signals[0] > WIDEST_SIGNAL_RATIO * signals[-1] > 0
    if grows or (sizes.max() > HUGE and not evidence.loss < HUGE and not unscaled):
        layer = int(health.layers[sizes.argmax()])
        message = f"Gradients explode: those of layer {layer} are about {sizes.max():.1g} in size."
        yield Sign("exploding_gradients", message, not evidence.does_well, (layer,))


def _vanishing(evidence: Evidence) -> Iterator[Sign]:
    if (health := evidence.inner_health) is None:
        return
    signals, layers = health.signal[0], health.layers
    starved = signals < signals[-2] / WIDEST_SIGNAL_RATIO
    if starved[0]:
        share = f"{signals[0] / signals[-2]:.1g}"
        message = f"Gradients vanish: layer {layers[0]} gets {share} of what layer {layers[-2]} does."
        yield Sign("vanishing_gradients", message, not evidence.does_well, tuple(layers[starved].tolist()))


def _learning_rate(evidence: Evidence, found: set[str]) -> Iterator[Sign]:
    if evidence.optimizer is None or not len(evidence.subject.course.loss) or evidence.overfits:
        return
    rate = "The learning rate" + ("" if evidence.rate is None else f", {evidence.rate:g},")
    harmed = evidence.underfits or bool(found & {"dead_units", "saturation"})
    if evidence.jitter > max(0.01, 0.05 * evidence.training_loss) and "exploding_gradients" not in found:
        yield Sign("learning_rate_high", f"{rate} is too high: the loss jumps about and does not settle.")
    elif evidence.takes_long_steps and harmed:
        message = f"{rate} is too high: each step moves a weight by much of its size."
        yield Sign("learning_rate_high", message, not evidence.does_well)
    elif evidence.creeps and not found:
        epochs = len(evidence.subject.course.loss)
        message = f"{rate} is too low for {epochs:,} epochs: the loss was still creeping down at the end."
        yield Sign("learning_rate_low", message)


def _fit(evidence: Evidence, explained: bool) -> Iterator[Sign]:
    subject, comparison = evidence.subject, evidence.comparison
    weights = sum(array.size for network in subject.networks for array in network.weights.values())
    share = f"{percent(evidence.loss)} of" if evidence.loss < 2 else f"{number(evidence.loss, 2)} times"
    rows, loss = subject.course.rows, f"{share} a constant prediction's"
    if rows and weights > WEIGHTS_PER_ROW * rows and not evidence.is_regularized and not evidence.underfits:
        message = f"There are {weights:,} weights for {rows:,} rows, which is enough to memorise them."
        yield Sign("too_many_weights", message, evidence.overfits)
    if evidence.overfits:
        trained = percent(evidence.training_loss)
        yield Sign(
            "overfitting", f"It overfits: its loss is {loss} on these rows, but {trained} in training."
        )
        return
    if not explained and (wild := evidence.wild_rows).size:
        part = comparison.loss[wild].sum() / comparison.loss.sum()
        where = f"{count(len(wild), 'row')} of these {len(evidence.rows):,}"
        yield Sign("wild_predictions", f"Its loss is {loss}, but {part:.0%} of that comes from just {where}.")
        return
    linear = "" if comparison.linear is None else f"a linear model's is {percent(comparison.linear.mean())}"
    if comparison.neighbours is not None and evidence.misses_curves and not explained:
        rival = f"that of the nearest rows' answers is {percent(comparison.neighbours)}"
        yield Sign("underfitting", f"It underfits: its loss is {loss}, and {rival}.")
        return
    if comparison.trails_linear and not explained:
        yield Sign("underfitting", f"It underfits: its loss is {loss}, and {linear}.")
    if not comparison.beats_constant:
        yield Sign(
            "no_gain_over_constant", "It is no better than a constant prediction, allowing for chance."
        )
    elif (
        linear and subject.networks and not comparison.beats_linear and (explained or not evidence.underfits)
    ):
        message = f"It has no clear gain over a linear model on these rows: its loss is {loss}, and {linear}."
        yield Sign("no_gain_over_linear", message, comparison.trails_linear)
