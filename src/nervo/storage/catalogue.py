"""The only classes and functions that a model file can name. These names are part of the format."""

import importlib
from functools import cache
from typing import Any

from nervo.parts.names import FAMILIES, family

# By module, so that opening a file imports only what it uses. Built-in parts are found by `parts.names`.
_CLASSES = {
    "nervo.parts.formula": ["Recording"],
    "nervo.parts.scope": ["Variable"],
    "nervo.network.blueprint": ["Blueprint"],
    "nervo.training.health": ["Health"],
    "nervo.training.regimen": ["History"],
    "nervo.training.runtime": ["Runtime"],
    "nervo.training.state": ["Weights"],
    "nervo.tables.encoding": ["Encoding"],
    "nervo.tables.roles": ["Column"],
    "nervo.tables.scaling": ["Number"],
    "nervo.tables.categories": ["Category"],
    "nervo.tables.cycles": ["Date"],
    "nervo.models.network": ["Network"],
    "nervo.models.features": ["HiddenFeatures"],
    "nervo.models.perceptron": ["Perceptron"],
    "nervo.models.mlp": ["MLPClassifier", "MLPRegressor"],
    "nervo.models.table": ["TableClassifier", "TableRegressor"],
    "nervo.models.table.checkpoint": ["Checkpoint"],
    "nervo.models.table.heads": ["Classes", "Values"],
    "nervo.models.table.novelty": ["Territory"],
    "nervo.models.table.ranking": ["Cut"],
    "nervo.models.table.splitting": ["Split"],
    "nervo.models.table.scores": ["Evaluation"],
}


@cache
def _modules() -> dict[str, str]:
    parts = {name: f"nervo.parts.{module}" for module in FAMILIES for name in family(module)}
    return parts | {name: module for module, names in _CLASSES.items() for name in names}


def definition(name: str) -> Any:
    return getattr(importlib.import_module(_modules()[name]), name)


def is_listed(candidate: Any) -> bool:
    return candidate.__name__ in _modules() and definition(candidate.__name__) is candidate
