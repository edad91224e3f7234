"""Built-in parts by name. A module's public functions and classes are its parts; none needs registering."""

import importlib
import inspect
import re
from dataclasses import MISSING, fields, is_dataclass, replace
from functools import cache
from typing import Any

import numpy as np

from nervo.parts.checks import check_choice

FAMILIES = (
    "activations",
    "convolution",
    "initializers",
    "layers",
    "losses",
    "optimizers",
    "penalties",
    "schedules",
)
MOST_ITEMS_SHOWN = 8
_NOT_PARTS = ("as_initializer", "Loss")


@cache
def family(name: str) -> dict[str, Any]:
    """The functions and classes that one module defines, by their Python names."""
    module = importlib.import_module(f"nervo.parts.{name}")
    return {
        key: value
        for key, value in vars(module).items()
        if (inspect.isfunction(value) or inspect.isclass(value))
        and value.__module__ == module.__name__
        and not key.startswith("_")
        and key not in _NOT_PARTS
    }


def spelled(python_name: str) -> str:
    """`CrossEntropy` is written "cross_entropy", `LeakyReLU` "leaky_relu" and `AdaGrad` "adagrad"."""
    return re.sub(r"(?<=[a-z])(?=ReLU|[A-Z](?!rad)[a-z]{3})", "_", python_name).lower()


@cache
def by_name(family_name: str) -> dict[str, Any]:
    """The parts of a family that need no arguments."""
    parts = {}
    for key, value in family(family_name).items():
        if not inspect.isclass(value):
            parts[key] = value
        elif all(x.default is not x.empty for x in inspect.signature(value).parameters.values()):
            parts[spelled(key)] = value()
    return parts


def named(family_name: str, name: str) -> Any:
    check_choice(f"a name from nervo.{family_name}", name, by_name(family_name))
    return by_name(family_name)[name]


def is_built_in(part: Any) -> bool:
    definition = part if inspect.isfunction(part) else type(part)
    package, _, module = (definition.__module__ or "").rpartition(".")  # `exec` may leave it None
    return (
        package == "nervo.parts"
        and module in FAMILIES
        and family(module).get(definition.__name__) is definition
    )


def describe(part: Any) -> str:
    """A part much as one would write it, without the settings that were left alone."""
    if inspect.isfunction(part):
        return part.__name__
    if isinstance(part, tuple):
        shown = [describe(each) for each in part[:MOST_ITEMS_SHOWN]]
        return f"[{', '.join(shown + ['...'] * (len(part) > MOST_ITEMS_SHOWN))}]"
    if not (is_dataclass(part) and is_built_in(part)):
        return repr(part)
    instance: Any = part
    given = []
    for field in sorted(fields(part), key=lambda field: field.kw_only is True):
        value = getattr(part, field.name)
        if field.default is MISSING:
            given.append("..." if isinstance(value, np.ndarray) else describe(value))
        elif getattr(replace(instance, **{field.name: field.default}), field.name) != value:
            given.append(f"{field.name}={describe(value)}")
    return f"{type(part).__name__}({', '.join(given)})"
