"""A model's predictions as named columns, and the threshold that turns probabilities into answers."""

from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from nervo.errors import DataError

if TYPE_CHECKING:
    from nervo.backends import Array


def suffixes(model: Any) -> list[str]:
    """What tells one target's columns from another's: its name or, failing that, its position."""
    names = model.source_["targets"] or range(1, len(model.heads_) + 1)
    return [f"_{name}" for name in names] if len(names) > 1 else [""]


def threshold_for(model: Any, given: float | None, top: int | None = None) -> float | None:
    """The one given or, for a rare class, the one chosen on held-out rows. None means the likeliest class."""
    if given is not None and top is not None:
        raise DataError("Give --threshold or --top, not both.")
    if (given is not None or top is not None) and not hasattr(model, "positive_class_"):
        flag = "--threshold" if top is None else "--top"
        raise DataError(f"{flag} is for a model of one target with two classes.")
    return getattr(model, "threshold_", None) if given is None and top is None else given


def positive_label(model: Any) -> Any:
    return model.classes_.tolist()[model.heads_[0].positive]


def class_columns(
    model: Any, probabilities: Any, threshold: float | None, top: int = 0, ranks: pl.Series | None = None
) -> list[pl.Series]:
    """Given the rows' `ranks`, the `top` ones are the positive class."""
    classes = model.classes_
    if len(model.heads_) == 1:
        classes, probabilities = [classes], [probabilities]
    columns = []
    for suffix, head, labels, shares in zip(
        suffixes(model), model.heads_, classes, probabilities, strict=True
    ):
        labels, choices = pl.Series(f"prediction{suffix}", labels.tolist()), shares.argmax(axis=1)
        if ranks is not None or threshold is not None:
            flagged = shares[:, head.positive] >= threshold if ranks is None else ranks <= top
            choices = np.where(flagged, head.positive, 1 - head.positive)
        columns.append(labels.gather(choices))
        for label, share in zip(labels.cast(pl.String), shares.T, strict=True):
            columns.append(pl.Series(f"probability{suffix}_{label}", share))
    return columns if ranks is None else [*columns, ranks]


def value_columns(model: Any, predictions: "Array", bounds: "Array | None" = None) -> list[pl.Series]:
    made = {"prediction": predictions.reshape(len(predictions), -1)}
    if bounds is not None:
        bounds = bounds.reshape(len(predictions), -1, 2)
        made |= {"lower": bounds[..., 0], "upper": bounds[..., 1]}
    return [
        pl.Series(name + suffix, values[:, target])
        for target, suffix in enumerate(suffixes(model))
        for name, values in made.items()
    ]
