"""How a part asks for weights, memory, settings and random numbers."""

import inspect
import operator
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from nervo.errors import ShapeError
from nervo.graph import Kind, Node, Shape, Tensor, as_tensor, leaf
from nervo.graph.random import scramble, uniform
from nervo.parts.initializers import Initializer, as_initializer

Part = Callable[..., Any]

# The trainer's own state, which any part may read.
STEPS_TAKEN = leaf("state", "steps", (), "int")
RANDOM_KEY = leaf("state", "key", (), "int")
STEPS_OF_FIT = leaf("state", "fit.steps", (), "int")
LENGTH_OF_FIT = leaf("state", "fit.length", ())


@dataclass(frozen=True)
class Variable:
    """A declared value that lasts from step to step."""

    name: str
    role: Literal["weight", "state", "setting", "salt"]
    shape: tuple[int, ...] | None  # None stands for the shape of the part's first argument
    init: Initializer | float
    penalized: bool = False
    rate: float = 1.0

    @property
    def kind(self) -> Kind:
        return "int" if self.role == "salt" else "float"


@dataclass
class Ledger:
    """What the parts of one graph have declared."""

    variables: dict[str, Variable] = field(default_factory=dict)
    updates: dict[str, Node] = field(default_factory=dict)
    scores: dict[str, Tensor] = field(default_factory=dict)  # each layer's values before its activation


@dataclass(frozen=True)
class Scope:
    """A part gets one of these if it has a parameter named `scope`. Names are private to the part."""

    ledger: Ledger
    training: bool = False
    penalized: bool = True  # in an optimizer: whether this weight is one that decay should shrink
    path: str = ""
    settings_path: str | None = None  # an optimizer has state for each weight, but one set of settings
    like: Shape = ()

    def weight(
        self,
        name: str,
        shape: Sequence[int],
        init: Any = "glorot",
        *,
        penalized: bool = True,
        rate: float = 1.0,
    ) -> Tensor:
        """A trained value. `rate` scales its learning rate; `penalized` exposes it to penalty and decay."""
        return self.declare(Variable(name, "weight", _lengths(shape), as_initializer(init), penalized, rate))

    def state(self, name: str, shape: Sequence[int] | None = None, init: float = 0.0) -> Tensor:
        """A value that only `update` changes, by default in the shape of the part's first argument."""
        return self.declare(Variable(name, "state", None if shape is None else _lengths(shape), float(init)))

    def update(self, state: Tensor, value: Any) -> Tensor:
        """Make `value` the state's value in the next training step, and return it."""
        new = as_tensor(value, "float")
        if state.node.op != "state" or new.node.shape != state.node.shape:
            raise ShapeError(f"cannot update {state} with a value of shape {new.node.shape}")
        self.ledger.updates[state.node.name] = new.node
        return new

    def setting(self, name: str, value: float) -> Tensor:
        """A number that is not compiled in, so that changing it compiles nothing."""
        return self.declare(Variable(name, "setting", (), float(value)))

    def random(self, shape: Shape | None = None) -> Tensor:
        """Numbers uniform in [0, 1), new at each step, by default shaped like the part's first argument."""
        taken = sum(x.role == "salt" for x in self.ledger.variables.values())
        salt = self.declare(Variable(f"salt{taken}", "salt", (), 0))
        return uniform(scramble(RANDOM_KEY ^ salt), self.like if shape is None else tuple(shape))

    @property
    def step(self) -> Tensor:
        """The number of this training step, counted from 1."""
        return STEPS_TAKEN + 1.0

    @property
    def progress(self) -> Tensor:
        """The share of this fit's steps that have been taken, from 0 to 1."""
        return STEPS_OF_FIT / LENGTH_OF_FIT

    def within(self, name: object) -> "Scope":
        """A scope for a part inside this one."""
        return replace(self, path=f"{self.path}{name}.")

    def apply(self, part: Part, *arguments: Tensor) -> Tensor:
        """Call a part, with this scope if it takes one."""
        if takes_scope(part):
            return as_tensor(part(*arguments, scope=replace(self, like=arguments[0].node.shape)), "float")
        return as_tensor(part(*arguments), "float")

    def declare(self, variable: Variable) -> Tensor:
        shared = variable.role == "setting" and self.settings_path is not None
        name = f"{self.settings_path if shared else self.path}{variable.name}"
        shape = self.like if variable.shape is None else variable.shape
        init = zlib.crc32(name.encode()) >> 1 if variable.role == "salt" else variable.init
        declared = leaf("state", name, shape, variable.kind)
        known = self.ledger.variables.setdefault(
            name, replace(variable, name=name, shape=_lengths(shape), init=init)
        )
        if (known.role, known.shape) != (variable.role, shape):
            raise ShapeError(f"{name!r} is already a {known.role} of shape {known.shape}")
        return declared


def _lengths(shape: Any) -> tuple[int, ...]:
    return tuple(map(operator.index, shape if isinstance(shape, Sequence) else [shape]))


def takes_scope(part: Part) -> bool:
    try:
        return "scope" in inspect.signature(part).parameters
    except ValueError:  # a compiled function, such as a ufunc, may have no signature
        return False
