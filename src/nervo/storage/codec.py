"""A model as a JSON tree whose numeric arrays are set aside, and back.

JSON's own values stand for themselves. Anything else is an object with one key, which says what it is.
"""

import dataclasses
import inspect
import math
from typing import Any

import numpy as np

from nervo.errors import ModelFileError
from nervo.graph import ROWS, Graph, Node
from nervo.graph.primitives import apply
from nervo.parts.formula import Formula
from nervo.storage.catalogue import definition, is_listed

MOST_NODES = 20_000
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
                return tuple(self.decode(content))
            case "dict":
                return dict(self.decode(content))
            case "tensor":
                return self.tensors.pop(content)  # once each, so that a small file cannot fill the memory
            case "labels":
                return np.array(self.decode(content), str)
            case "objects":
                return np.fromiter(self.decode(content), object)
            case "generator" | "random_state":
                return self._random(tag, self.decode(content))
            case "formula":
                self._formulas.append(Formula(*self.decode(content)))
                return self._formulas[-1]
            case "same_formula":
                return self._formulas[content]
            case "node":
                return self._graph(*content).outputs[0][1]
            case "graph":
                return self._graph(*content)
            case "rows":
                return ROWS
            case "function" if inspect.isfunction(found := definition(content)):
                return found
            case "call" if inspect.isclass(found := definition(content[0])):
                return found(
                    *self.decode(content[1]), **{key: self.decode(x) for key, x in content[2].items()}
                )
            case "object" if not dataclasses.is_dataclass(found := definition(content[0])):
                instance = object.__new__(found)
                instance.__setstate__({key: self.decode(x) for key, x in content[1].items()})
                return instance
        raise ValueError(f"unknown entry {tag!r}")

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
        if len(entries) > MOST_NODES:
            raise ValueError(f"a formula has over {MOST_NODES:,} operations")
        nodes: list[Node] = []
        for op, inputs, attributes in entries:
            nodes.append(apply(op, [nodes[position] for position in inputs], *self.decode(attributes)))
        return Graph(
            *(tuple((str(name), nodes[position]) for name, position in x) for x in (outputs, updates))
        )
