"""The forms that a primitive's attributes may take. They can come from a file, so nothing is assumed."""

from collections.abc import Callable

from nervo.graph.node import ROWS

Form = Callable[[object], bool]


def integer(value: object) -> bool:
    return type(value) is int and -(2**31) <= value < 2**31


def positive(value: object) -> bool:
    return type(value) is int and 0 < value < 2**31


def flag(value: object) -> bool:
    return type(value) is bool


def text(value: object) -> bool:
    return type(value) is str


def kind(value: object) -> bool:
    return type(value) is str and value in ("bool", "int", "float")


def _tuple_of(form: Form) -> Form:
    return lambda value: type(value) is tuple and all(map(form, value))


def _cut(value: object) -> bool:
    return type(value) is tuple and len(value) == 3 and _bounds(value) and value[2] != 0


_bounds = _tuple_of(lambda value: value is None or integer(value))
shape = _tuple_of(lambda length: length is ROWS or positive(length))
axes = _tuple_of(integer)
sizes = _tuple_of(positive)
cuts = _tuple_of(_cut)
numbers = _tuple_of(lambda value: type(value) in (bool, float) or integer(value))
