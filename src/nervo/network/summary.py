"""A network's shapes and size, as text."""

import math

from nervo.graph.shapes import row_size
from nervo.network.blueprint import Blueprint, Signature
from nervo.network.passes import Forward
from nervo.parts.formula import Formula
from nervo.parts.names import describe


def summarize(blueprint: Blueprint, signature: Signature, rows: int | None) -> str:
    forward = Forward(blueprint, signature, training=True)
    table = [("", "Layer", "Output", "Parameters"), ("", "input", _shape(signature.x), "")]
    neurons = sum(row_size(scores.shape) for scores in forward.scope.ledger.scores.values())
    parameters = 0
    for number, (layer, output) in enumerate(zip(blueprint.layers, forward.outputs, strict=True)):
        count = sum(math.prod(x.shape or ()) for x in forward.weights if x.name.startswith(f"{number}."))
        parameters += count
        if count and isinstance(layer, Formula):  # a user's layer declares no scores
            neurons += row_size(output.shape)
        table.append((str(number), describe(layer), _shape(output.shape[1:]), f"{count:,}"))

    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    lines = [
        "  ".join(f"{cell:{side}{width}}" for cell, side, width in zip(line, "><>>", widths, strict=True))
        for line in table
    ]
    capacity = f"Capacity: V·D = {neurons:,} neurons × {parameters:,} weights = {neurons * parameters:,}"
    beside = "" if rows is None else f", beside {rows:,} rows"
    lines += ["", f"Parameters: {parameters:,}", f"{capacity} (an order of magnitude){beside}"]
    return "\n".join(line.rstrip() for line in lines)


def _shape(shape: tuple[object, ...]) -> str:
    return " × ".join(map(str, shape)) or "1"
