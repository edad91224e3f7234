"""A model as a JSON tree whose numeric arrays are set aside, and back.

JSON's own values stand for themselves. Anything else is an object with one key, which says what it is.
"""

import dataclasses
import inspect
import math
import reprlib
from functools import cached_property
from typing import Any

import numpy as np

from nervo.errors import ModelFileError
from nervo.graph import ROWS, Graph, Node
from nervo.graph.primitives import apply
from nervo.parts.formula import Formula, Recording
from nervo.parts.names import FAMILIES
from nervo.storage.catalogue import definition, is_listed
from nervo.storage.fields import check_fields, conforms

MOST_LABEL_BYTES = 256 * 2**20  # in one array, where each takes the room of the longest
_BIT_GENERATORS = {"PCG64": np.random.PCG64, "MT19937": np.random.MT19937}


class Encoder:
    def __init__(self) -> None:
        self.tensors: dict[str, np.ndarray[Any, Any]] = {}
        self._formulas: dict[Formula, int] = {}  # written once each, since an ensemble's members share them

    def encode(self, value: Any) -> Any:
        match value:
            case np.generic():
                return self.encode(value.item())
            case float() if not math.isfinite(value):
                return {"float": repr(value)}
            case None | bool() | int() | float() | str():
                return value
            case list():
                return [self.encode(item) for item in value]
            case tuple() | range():
                return {"tuple": self.encode(list(value))}
            case dict():
                return {"dict": [[self.encode(key), self.encode(item)] for key, item in value.items()]}
            case np.ndarray() if value.dtype.kind in "biuf":
                self.tensors[name := str(len(self.tensors))] = np.array(value, order="C")
                return {"tensor": name}
            case np.ndarray() if value.dtype.kind in "OU" and value.ndim == 1:
                if value.nbytes > MOST_LABEL_BYTES:
                    return {"objects": self.encode(value.tolist())}
                return {"labels" if value.dtype.kind == "U" else "objects": self.encode(value.tolist())}
            case np.random.Generator() if value.bit_generator.state["bit_generator"] in _BIT_GENERATORS:
                return {"generator": self.encode(value.bit_generator.state)}
            case np.random.RandomState():
                return {"random_state": self.encode(value.get_state(legacy=False))}
            case Formula() if value in self._formulas:
                return {"same_formula": self._formulas[value]}
            case Formula():
                self._formulas[value] = len(self._formulas)
                return {"formula": self.encode(list(value.__reduce__()[1]))}
            case Node():
                return {"node": self._nodes(Graph((("", value),)))}
            case Graph():
                return {"graph": self._nodes(value)}
        if value is ROWS:
            return {"rows": None}
        if isinstance(value, np.dtype) or (inspect.isclass(value) and issubclass(value, np.floating)):
            return np.dtype(value).name
        if inspect.isfunction(value) and is_listed(value):
            return {"function": value.__name__}
        if is_listed(type(value)):
            return self._instance(value)
        raise ModelFileError(f"a model file cannot hold {value!r}, a {type(value).__name__}")

    def _instance(self, value: Any) -> Any:
        """Built again by its constructor, which checks what it is given, or else by `__setstate__`."""
        kind = type(value)
        if "__reduce__" in vars(kind):
            return {"call": [kind.__name__, self.encode(list(value.__reduce__()[1])), {}]}
        if dataclasses.is_dataclass(value):
            given = {x.name: self.encode(getattr(value, x.name)) for x in dataclasses.fields(value) if x.init}
            return {"call": [kind.__name__, [], given]}
        return {"object": [kind.__name__, {key: self.encode(x) for key, x in value.__getstate__().items()}]}

    def _nodes(self, graph: Graph) -> Any:
        number = {node: position for position, node in enumerate(graph.nodes)}
        nodes = [
            [x.op, [number[operand] for operand in x.inputs], self.encode(list(x.attributes))] for x in number
        ]
        return [
            nodes,
            *([[name, number[x]] for name, x in named] for named in (graph.outputs, graph.updates)),
        ]


class Decoder:
    def __init__(self, tensors: dict[str, np.ndarray[Any, Any]]) -> None:
        self.tensors = tensors
        self._formulas: list[Formula] = []

    def decode(self, tree: Any) -> Any:
        if isinstance(tree, list):
            return [self.decode(item) for item in tree]
        if not isinstance(tree, dict):
            return tree
        ((tag, content),) = tree.items()
        match tag:
            case "float":
                return float(content)
            case "tuple":
                return tuple(self._items(content))
            case "dict":
                return dict(self._items(content))
            case "tensor":
                return self.tensors.pop(content)  # once each, so that a small file cannot fill the memory
            case "labels":
                return _labels(self._items(content))
            case "objects":
                return np.fromiter(self._items(content), object)
            case "generator" | "random_state":
                return self._random(tag, self.decode(content))
            case "formula":
                self._formulas.append(_formula(*self._items(content)))
                return self._formulas[-1]
            case "same_formula":
                return _at(self._formulas, content)
            case "node":
                return self._graph(*content).outputs[0][1]
            case "graph":
                return self._graph(*content)
            case "rows":
                return ROWS
            case "function" if inspect.isfunction(found := definition(content)):
                return found
            case "call" if inspect.isclass(found := definition(content[0])):
                return _called(found, self._items(content[1]), self._fields(content[2]))
            case "object" if not dataclasses.is_dataclass(found := definition(content[0])):
                return _restored(found, self._fields(content[1]))
        raise ValueError(f"unknown entry {reprlib.repr(tag)}")

    def _items(self, content: Any) -> list[Any]:
        if not isinstance(content, list):
            raise TypeError(f"{reprlib.repr(content)} is not a list")
        return [self.decode(item) for item in content]

    def _fields(self, content: dict[str, Any]) -> dict[str, Any]:
        return {name: self.decode(value) for name, value in content.items()}

    def _random(self, tag: str, state: dict[str, Any]) -> Any:
        bits = _BIT_GENERATORS[state["bit_generator"]](0)
        if isinstance(bits, np.random.MT19937) and not 0 <= state["state"]["pos"] <= 624:
            raise ValueError("a random generator's position is out of range")  # which NumPy does not check
        if tag == "generator":
            bits.state = state
            return np.random.Generator(bits)
        legacy = np.random.RandomState(bits)
        legacy.set_state(state)
        return legacy

    def _graph(self, entries: list[Any], outputs: list[Any], updates: list[Any]) -> Graph:
        nodes: list[Node] = []
        for op, inputs, attributes in entries:
            nodes.append(apply(op, [_at(nodes, position) for position in inputs], *self._items(attributes)))
        return Graph(
            *(tuple((str(name), _at(nodes, position)) for name, position in x) for x in (outputs, updates))
        )


def _at(earlier: list[Any], position: Any) -> Any:
    if type(position) is not int or not 0 <= position < len(earlier):
        raise ValueError(f"{reprlib.repr(position)} is not the number of an earlier entry")
    return earlier[position]


def _labels(texts: list[Any]) -> Any:
    if not all(isinstance(text, str) for text in texts):
        raise TypeError("labels must be text")
    if 4 * len(texts) * max(map(len, texts), default=0) > MOST_LABEL_BYTES:
        raise ValueError("the labels take too much room")
    return np.array(texts, str)


def _formula(name: str, recordings: list[Recording], function: Any = None) -> Formula:
    if not (isinstance(name, str) and conforms(recordings, list[Recording]) and function is None):
        raise TypeError("a formula needs a name and its recordings")
    return Formula(name, recordings)


def _called(kind: type, arguments: list[Any], fields: dict[str, Any]) -> Any:
    """Built-in parts check their own arguments, and take more than their annotations say."""
    if dataclasses.is_dataclass(kind) and "__reduce__" not in vars(kind):
        if arguments:
            raise TypeError(f"the fields of {kind.__name__} must be named")
        if kind.__module__.removeprefix("nervo.parts.") not in FAMILIES:
            check_fields(kind, fields)
    elif "__reduce__" not in vars(kind):
        raise TypeError(f"{kind.__name__} is not saved as a call")
    return kind(*arguments, **fields)


def _restored(kind: type, state: dict[str, Any]) -> Any:
    instance: Any = object.__new__(kind)
    instance.__setstate__(state)
    for name in vars(instance):
        hidden = inspect.getattr_static(kind, name, None)
        if name.startswith("__") or (hasattr(hidden, "__get__") and not isinstance(hidden, cached_property)):
            raise ValueError(f"the field {name!r} would hide a method of {kind.__name__}")
    return instance
