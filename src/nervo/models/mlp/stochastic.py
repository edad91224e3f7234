"""The solvers "adam" and "sgd": epochs of compiled steps, under scikit-learn's rules for stopping."""

import math
import warnings
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from nervo.backends import Array, Batches
from nervo.models.inputs import is_finite
from nervo.models.mlp.holdout import Holdout
from nervo.models.mlp.progress import progress_bar
from nervo.models.mlp.stepper import Stepper
from nervo.models.mlp.verdicts import constant_advice, diverged, loss_to_beat
from nervo.training.descent import capacity_for, epoch_losses, round_length
from nervo.training.divergence import has_blown_up
from nervo.training.health import Recorder
from nervo.training.regimen import Data

if TYPE_CHECKING:
    from nervo.models.mlp.base import BaseMLP

AUTO_BATCH_SIZE = 200
DEFAULT_STOPPING = (1e-4, 10)  # tol and n_iter_no_change
RATE_CUT, LEAST_RATE = 5, 1e-6
SUSPECT_NORM = 1e4  # of all the weights together
_ONE_ROW = Batches(np.zeros(1, np.int32), 1, 1)


class Descent:
    """One call's training, on some `rows` of `data` or on all. It writes the model's fitted attributes."""

    def __init__(
        self, model: "BaseMLP", data: Data, rows: Array | None = None, holdout: Holdout | None = None
    ) -> None:
        self.model, self.data, self.rows, self.holdout = model, data, rows, holdout
        self.network, self.course = model._network, model._course
        self.count = len(data["y"] if rows is None else rows)
        asked = AUTO_BATCH_SIZE if model.batch_size == "auto" else int(model.batch_size)
        if asked > self.count and model.batch_size != "auto":
            message = f"Got `batch_size` of {asked}, larger than sample size. It is clipped to {self.count}."
            warnings.warn(message, stacklevel=4)
        self.size = min(asked, self.count)
        capacity = 1 if self.size == 1 else capacity_for(asked, self.count)

        stepper = model._stepper
        if (
            not stepper
            or stepper.network is not self.network
            or stepper.form != Stepper.form_of(data, capacity)
        ):
            stepper = model._stepper = Stepper(self.network, data, capacity, self.course.memory)
        self.stepper = stepper
        self.best_weights: dict[str, Array] = {}
        model.n_iter_ = 0

    def one_epoch(self) -> None:
        """For `partial_fit`."""
        model = self.model
        try:
            self._record(self._run(1)[0])
        except KeyboardInterrupt:
            warnings.warn("Training interrupted by user.", stacklevel=4)
            return
        if self.course.stalls > model.n_iter_no_change:
            self._cut_rate()
        # A stream's loss also leaps when its data change, so only huge weights raise the question.
        size = sum([float(np.vdot(array, array)) for array in model._arrays])
        suspect = not size < SUSPECT_NORM**2 or not math.isfinite(model.loss_)
        if suspect and (not self._is_finite() or self._has_blown_up(min(model.loss_curve_[-2:]))):
            raise diverged(self.data, len(model.loss_curve_), model._arrays)

    def to_the_end(self) -> None:
        model, stopped, network = self.model, False, self.network
        recorder = Recorder(
            network.blueprint, network.weights, self.data, self.rows, self.size, model.max_iter
        )
        try:
            with progress_bar(model.progress_bar, model.max_iter) as advance:
                while not stopped and model.n_iter_ < model.max_iter:
                    for loss in self._run(self._uneventful_epochs()):
                        self._record(loss)
                    recorder.look(model.n_iter_)
                    advance(model.n_iter_, model.loss_)
                    stopped = not math.isfinite(model.loss_) or self._should_stop()
            model.health_ = recorder.finish(model.n_iter_)
        except KeyboardInterrupt:
            stopped = True
            warnings.warn("Training interrupted by user.", stacklevel=3)
        if model.n_iter_:
            self._check_divergence()
        for name, array in self.best_weights.items():
            self.network.weights[name][...] = array
        if not stopped:
            message = (
                f"Stochastic Optimizer: Maximum iterations ({model.max_iter}) reached and the optimization "
                "hasn't converged yet."  # in scikit-learn's words, since programs filter on them
            )
            if len(model.loss_curve_) > DEFAULT_STOPPING[1] and self._is_constant():
                message += " " + constant_advice(self.network, f"After {len(model.loss_curve_)} epochs")
            warnings.warn(message, ConvergenceWarning, stacklevel=3)

    def _uneventful_epochs(self) -> int:
        """How many epochs can run in one call, because no rule could step in before the last of them."""
        model = self.model
        if self.holdout is not None or self._rate_mode == "invscaling":
            return 1
        patience_left = model.n_iter_no_change + 1 - self.course.stalls
        usual = round_length(model.n_iter_, self.count)
        return int(max(min(model.max_iter - model.n_iter_, usual, patience_left), 1))

    def _run(self, epochs: int) -> list[float]:
        """Train, and return each epoch's loss with its penalty."""
        batches = self._batches(epochs)
        outputs = self.stepper(self.data, batches, self._rate())
        self.latest = outputs["loss"], batches
        first = outputs["loss"].item(0) + (outputs["penalty"].item(0) if "penalty" in outputs else 0)
        if self.course.first_loss is None:
            self.course.first_loss = first
        if len(outputs["loss"]) == 1:
            return [first]
        with np.errstate(all="ignore"):
            return list(epoch_losses(outputs, batches).tolist())

    def _batches(self, epochs: int) -> Batches:
        if self.count == epochs == 1 and self.rows is None:
            return _ONE_ROW
        if self.model.shuffle:
            order = self.course.shuffler.take(self.count, epochs)
        else:
            order = np.tile(np.arange(self.count, dtype=np.int32), epochs)
        return Batches(order if self.rows is None else self.rows[order], self.size, self.count)

    @property
    def _rate_mode(self) -> str:
        return self.model.learning_rate if self.model.solver == "sgd" else "constant"

    def _rate(self) -> float:
        model, mode = self.model, self._rate_mode
        if mode == "invscaling":
            return float(model.learning_rate_init / (model.t_ + 1) ** model.power_t)
        return model.learning_rate_init / (RATE_CUT**self.course.rate_cuts if mode == "adaptive" else 1)

    def _record(self, loss: float) -> None:
        model = self.model
        model.n_iter_ += 1
        model.t_ += self.count
        model.loss_ = loss
        model.loss_curve_.append(loss)
        if model.verbose:
            print(f"Iteration {model.n_iter_}, loss = {loss:.8f}")
        if self.holdout is not None:
            score = self._validate(self.holdout)
        if model.early_stopping:
            gained = score >= model.best_validation_score_ + model.tol
        else:
            gained = loss <= model.best_loss_ - model.tol
            model.best_loss_ = min(model.best_loss_, loss)
        self.course.stalls = 0 if gained else self.course.stalls + 1
        if self.holdout is not None and score > model.best_validation_score_:
            model.best_validation_score_ = score
            if model.early_stopping:
                self.best_weights = {name: array.copy() for name, array in self.network.weights.items()}

    def _validate(self, holdout: Holdout) -> float:
        loss, score = holdout()
        self.model.validation_loss_curve_.append(loss)
        self.model.validation_scores_.append(score)
        if self.model.verbose:
            print(f"Validation score: {score:f}")
        return score

    def _should_stop(self) -> bool:
        model = self.model
        if self.course.stalls <= model.n_iter_no_change or self._cut_rate():
            return False
        if (model.tol, model.n_iter_no_change) == DEFAULT_STOPPING and self._is_constant():
            self.course.stalls = 0
            return False
        self._report_stall("Stopping.")
        return True

    def _cut_rate(self) -> bool:
        if self._rate_mode != "adaptive" or self._rate() <= LEAST_RATE:
            return False
        self.course.rate_cuts += 1
        self.course.stalls = 0
        self._report_stall(f"Setting learning rate to {self._rate():f}")
        return True

    def _report_stall(self, action: str) -> None:
        model = self.model
        if model.verbose:
            watched = "Validation score" if model.early_stopping else "Training loss"
            print(
                f"{watched} did not improve more than tol={model.tol:f} for {model.n_iter_no_change} "
                f"consecutive epochs. {action}"
            )

    @cached_property
    def _loss_to_beat(self) -> float:
        return loss_to_beat(
            self.network, self.data, np.arange(self.count) if self.rows is None else self.rows
        )

    def _is_constant(self) -> bool:
        losses, batches = self.latest
        return bool(epoch_losses({"loss": losses}, batches)[-1] > self._loss_to_beat)

    def _is_finite(self) -> bool:
        return math.isfinite(self.model.loss_) and all(map(is_finite, self.model._arrays))

    def _has_blown_up(self, loss: float) -> bool:
        return has_blown_up(self.network.blueprint, self.data, self.course.first_loss or 0, loss, self.size)

    def _check_divergence(self) -> None:
        """A blow-up may also subside, by killing every unit and leaving a constant."""
        model = self.model
        peak = max(model.loss_curve_[-model.n_iter_ :])
        if (
            not self._is_finite()
            or self._has_blown_up(model.loss_)
            or (self._has_blown_up(peak) and self._is_constant())
        ):
            raise diverged(self.data, model.n_iter_, model._arrays)
