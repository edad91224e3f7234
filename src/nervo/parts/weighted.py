"""What dense and convolutional layers share: weights, a bias and an activation around a product."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import Any

from nervo.graph import Tensor
from nervo.parts.formula import as_part
from nervo.parts.initializers import as_initializer
from nervo.parts.scope import Scope


@dataclass(frozen=True)
class Weighted:
    """A subclass has an `activation` field too. `bias=None` leaves the bias out."""

    _: KW_ONLY
    init: Any = "glorot"
    bias: Any = 0.0

    def __post_init__(self) -> None:
        object.__setattr__(self, "activation", as_part(vars(self)["activation"], "activations"))
        object.__setattr__(self, "init", as_initializer(self.init))
        if isinstance(self.bias, bool):
            object.__setattr__(self, "bias", 0.0 if self.bias else None)
        if self.bias is not None:
            object.__setattr__(self, "bias", as_initializer(self.bias))

    def _layer(self, product: Callable[[Tensor], Any], shape: tuple[int, ...], scope: Scope) -> Tensor:
        scores: Tensor = product(scope.weight("weights", shape, self.init))
        if self.bias is not None:
            scores = scores + scope.weight("bias", shape[-1:], self.bias, penalized=False)
        scope.ledger.scores[scope.path] = scores
        activation = vars(self)["activation"]
        return scores if activation is None else scope.within("activation").apply(activation, scores)
