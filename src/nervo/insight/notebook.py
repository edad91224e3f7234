"""What a model shows of itself in a notebook."""

from typing import Any

from sklearn.exceptions import NotFittedError

from nervo.insight.rendering import render
from nervo.insight.subjects import subject_of


def summary_html(model: Any) -> str:
    try:
        subject = None if getattr(model, "input_shape", ()) is None else subject_of(model)
    except NotFittedError:
        subject = None
    return render("summary.html", model=model, settings=repr(model), subject=subject)
