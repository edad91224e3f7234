"""Check values from a file against the annotations of the fields that they fill."""

import dataclasses
import inspect
import reprlib
from types import UnionType
from typing import Any, Literal, Union, get_args, get_origin, is_typeddict

import numpy as np

from nervo.backends import Array

# As in Python, a whole number serves as a float, and a file does not keep a list apart from a tuple.
_ALIKE: dict[Any, tuple[type, ...]] = {float: (int, float), bool: (int,), tuple: (tuple, list)}


def check_fields(kind: Any, given: dict[str, Any]) -> None:
    for field in dataclasses.fields(kind):
        if field.name in given and not conforms(given[field.name], field.type):
            raise TypeError(f"{kind.__name__}.{field.name} cannot be {reprlib.repr(given[field.name])}")


def conforms(value: Any, annotation: Any) -> bool:
    """Whether the value is of that type. An annotation that cannot be checked allows anything."""
    origin, arguments = get_origin(annotation) or annotation, get_args(annotation)
    if annotation == Array:
        return isinstance(value, np.ndarray)
    if origin in (Union, UnionType):
        return any(conforms(value, choice) for choice in arguments)
    if origin is Literal:
        return isinstance(value, str | int) and value in arguments
    if is_typeddict(origin):
        return isinstance(value, dict)
    if origin is Any or not inspect.isclass(origin) or getattr(origin, "_is_protocol", False):
        return True
    if not isinstance(value, _ALIKE.get(origin, origin)):
        return False
    if origin is list or (origin is tuple and arguments[1:] == (...,)):
        return not arguments or all(conforms(item, arguments[0]) for item in value)  # type: ignore[attr-defined]
    if isinstance(value, dict) and len(arguments) == 2:
        return all(conforms(key, arguments[0]) and conforms(x, arguments[1]) for key, x in value.items())
    return True
