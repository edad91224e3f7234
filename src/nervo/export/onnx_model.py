"""A traced model as an ONNX model, with a table's text matched and its labels looked up."""

import itertools
import json
from typing import Any

import numpy as np
import onnx

from nervo.backends import Array, Target
from nervo.backends.onnx import Builder, Translation, declared
from nervo.errors import ExportError
from nervo.export.columns import Columns
from nervo.export.patterns import any_of
from nervo.export.spellings import spellings
from nervo.export.tracing import Portable
from nervo.graph import ROWS
from nervo.graph.shapes import row_size
from nervo.tables.categories import Category

CHARACTERS_A_PATTERN = 8000  # RE2 refuses, or slows down on, a very long one


def onnx_model(model: Portable) -> onnx.ModelProto:
    weights = sum(row_size(node.shape) for node in model.graph.nodes if node.op == "constant")
    if weights * np.dtype(model.dtype).itemsize > onnx.checker.MAXIMUM_PROTOBUF:
        raise ExportError(
            f"The model's {weights:,} weights are more than the 2 GiB of an ONNX file can hold."
        )
    columns = model.columns
    # The user's names are kept as they are, so it is ours that give way.
    taken = columns.names if columns else ("x",)
    build = Builder("_" * (1 + max(len(name) - len(name.lstrip("_")) for name in taken)))
    if columns:
        inputs = [declared(name, object if name in columns.texts else float, (ROWS,)) for name in taken]
        x = _matrix(build, columns)
    else:
        inputs, x = [declared("x", model.dtype, model.graph.inputs[0].shape)], "x"

    values, outputs = Translation(build, model.graph, model.dtype, {"x": x}).outputs, []
    for name, node in model.graph.outputs:
        value, dtype = values[name], Target(dtype=model.dtype).dtype_of(node.kind)
        if name in model.classes:
            labels = _storable(model.classes[name])
            value, dtype = build("Gather", build.constant(labels, labels.dtype), value), labels.dtype
        while name in taken:
            name += "_"
        outputs.append((value, declared(name, dtype, node.shape)))
    result = build.model(inputs, outputs)
    classes = {name: json.dumps(_storable(labels).tolist()) for name, labels in model.classes.items()}
    onnx.helper.set_model_props(result, classes)
    return result


def _matrix(build: Builder, columns: Columns) -> str:
    if "" in columns.names:
        raise ExportError("Column '' cannot be exported, since an ONNX input needs a name. Give it one.")
    numbers = [_code(build, columns.texts[name]) if name in columns.texts else name for name in columns.names]
    cells = build("Concat", *(build("Unsqueeze", x, build.constant([1])) for x in numbers), axis=1)
    return Translation(build, columns.graph, "float64", {"cells": cells}).outputs["x"]


def _code(build: Builder, category: Category) -> str:
    """ONNX can strip no spaces, and change case only through a locale, but it can match a pattern.

    So that n levels take log n matches, each finds one bit of the level's place in the list of codes.
    """
    code_of = spellings(category)
    codes = [0, *sorted(set(code_of.values()))]
    place_of = {code: place for place, code in enumerate(codes)}
    place = build("Expand", build.constant(0), build("Shape", category.name))
    for bit in (1 << n for n in range((len(codes) - 1).bit_length())):
        for texts in _chunks([text for text, code in code_of.items() if place_of[code] & bit]):
            found = build("RegexFullMatch", category.name, pattern=any_of(texts))
            place = build("BitwiseOr", place, build("Mul", build.cast(found, np.int64), build.constant(bit)))
    return build("Gather", build.constant(codes, float), place)


def _chunks(texts: list[str]) -> list[list[str]]:
    chunks: dict[int, list[str]] = {}
    for text, end in zip(texts, itertools.accumulate(map(len, texts)), strict=True):
        chunks.setdefault(end // CHARACTERS_A_PATTERN, []).append(text)
    return list(chunks.values())


def _storable(classes: Array) -> Any:
    """Numbers and truth values stay what they are, and any other label becomes text."""
    labels = np.array(classes.tolist()) if classes.dtype.kind in "biufO" else classes
    return labels if labels.dtype.kind in "biuf" else np.array([str(label) for label in classes], object)
