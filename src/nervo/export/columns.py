"""A table's encoding as a graph, to be run in float64. Only matching text is left to each format."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from nervo.errors import ExportError
from nervo.export.calendar import angle
from nervo.graph import ROWS, Graph, leaf
from nervo.tables import Encoding
from nervo.tables.categories import Category
from nervo.tables.cycles import Date
from nervo.tables.scaling import Number
from nervo.tables.values import GAP_LABEL, as_label, as_number


@dataclass(frozen=True, eq=False)
class Columns:
    """`graph` makes the matrix `x` from the input `cells`, which holds a number for each of `names`.

    For a column in `texts`, that number is the code of its text.
    """

    names: tuple[str, ...]
    texts: dict[str, Category]
    graph: Graph

    @classmethod
    def of(cls, encoding: Encoding) -> Self:
        encoders = encoding._encoders
        if not encoders:
            raise ExportError("The model uses none of its table's columns, so there is nothing to export.")
        cells = leaf("input", "cells", (ROWS, len(encoders)))
        types = {column.name: column.type for column in encoding.columns}
        texts, features = {}, []
        for position, encoder in enumerate(encoders):
            column = cells[:, position : position + 1]
            match encoder:
                case Number():
                    features += encoder.formula(column)
                case Date():
                    features += encoder.formula(column, angle)
                case Category() if types[encoder.name] in ("number", "boolean", "duration") and _is_numeric(
                    encoder
                ):
                    features.append(_code_of_number(encoder, column))
                case Category():
                    texts[encoder.name] = encoder
                    features.append(column)
                case _:
                    raise ExportError(f"Column {encoder.name!r} is of a kind that cannot be exported.")
        x: Any = np.concatenate([features[n].astype(float) for n in np.argsort(encoding._slots)], axis=1)
        return cls(tuple(encoder.name for encoder in encoders), texts, Graph((("x", x.node),)))


def _is_numeric(category: Category) -> bool:
    """Whether each level is a float64 exactly, as a 19-digit identifier or a stray word is not."""
    numbers = {level: as_number(level) for level in category.levels if level != GAP_LABEL}
    return all(x is not None and np.isfinite(x) and as_label(x) == level for level, x in numbers.items())


def _code_of_number(category: Category, column: Any) -> Any:
    numbers = np.array([float(level or "nan") for level in category.levels] or [np.nan])
    codes = np.array([category.codes[level] for level in category.levels] or [0], float)
    code = np.where(column == numbers, codes, 0.0).sum(axis=1, keepdims=True)
    return np.where(np.isnan(column), float(category.codes.get(GAP_LABEL, 0)), code)
