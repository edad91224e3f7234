"""The methods that open up any fitted model. Each imports its part of `nervo.insight` when it is called."""

import os
from typing import TYPE_CHECKING, Any

from nervo.backends import Array

if TYPE_CHECKING:
    from nervo.insight.attribution import Explanation
    from nervo.insight.blame import Trace
    from nervo.insight.diagnosis import Diagnosis
    from nervo.insight.influence import Effect, Importance
    from nervo.insight.subject import Subject


class Inspectable:
    """A model's outputs are its values, or its classes' probabilities or margins; of two, the second's.

    It must come before `BaseEstimator` among the bases, whose notebook display it replaces.
    """

    def explain(self, X: Any, *, background: Any = None, permutations: int = 16) -> "Explanation":
        """Each column's Shapley value for each row. They add up to the prediction minus the baseline.

        Args:
            background: Rows whose mean prediction is the baseline. By default it is one typical row's.
            permutations: Orders of the columns to average over, if there are too many to try them all.
        """
        from nervo.insight.attribution import explain

        return explain(self._subject(), X, background, permutations)

    def importance(self, X: Any, y: Any, *, repeats: int = 3) -> "Importance":
        """How much worse the model does on these held-out rows when each column is shuffled."""
        from nervo.insight.influence import importance

        subject = self._subject()
        return importance(subject, subject.labelled(X, y, most=5000), repeats)

    def effect(self, X: Any, column: str | int) -> "Effect":
        """The mean prediction for these rows as one column, by name or position, goes over its values."""
        from nervo.insight.influence import effect

        subject = self._subject()
        return effect(subject, subject.rows(X, most=5000), subject.position(column))

    def predict_float64(self, X: Any) -> Any:
        """The outputs in double precision, for an optimiser. A vector is taken as one row."""
        from nervo.insight.derivatives import predict_float64

        return predict_float64(self._subject(), X)

    def jacobian(self, X: Any) -> Array:
        """Exact derivatives of `predict_float64`, along a last axis of X's columns and in their own units.

        A category, a date or a gap has none, and gets NaN.
        """
        from nervo.insight.derivatives import jacobian

        return jacobian(self._subject(), X)

    def trace(self, X: Any, y: Any, row: int | None = None) -> "Trace":
        """The layers, units and weights behind the error on one row, by default the worst."""
        from nervo.insight.blame import trace

        subject = self._subject()
        return trace(subject, subject.labelled(X, y), row)

    def diagnose(self, X: Any, y: Any) -> "Diagnosis":
        """What is wrong with the training, where, and what to change. Only held-out rows show overfitting."""
        from nervo.insight.diagnosis import MOST_ROWS, diagnose

        subject = self._subject()
        return diagnose(subject, subject.labelled(X, y, most=MOST_ROWS))

    def report(self, X: Any, y: Any, path: str | os.PathLike[str], *, title: str | None = None) -> None:
        """Write one self-contained HTML page on how the model does on these held-out rows, and why."""
        from nervo.insight.report import score, write_page

        subject = self._subject()
        write_page(subject, score(subject, X, y), path, title)

    def _subject(self) -> "Subject":
        from nervo.insight.subjects import subject_of

        return subject_of(self)

    def _repr_html_(self) -> str:
        from nervo.insight.notebook import summary_html

        return summary_html(self)

    def _repr_mimebundle_(self, **_: Any) -> dict[str, str]:
        return {"text/plain": repr(self), "text/html": self._repr_html_()}
