"""Fast multilayer perceptrons for tables and arrays.

Names are imported on first use, so that the command line starts at once.
"""

import importlib.util
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from nervo.errors import *  # noqa: F403
    from nervo.files import read_table as read_table
    from nervo.graph import Tensor as Tensor
    from nervo.graph import stop_gradient as stop_gradient
    from nervo.models.features import HiddenFeatures as HiddenFeatures
    from nervo.models.mlp import MLPClassifier as MLPClassifier
    from nervo.models.mlp import MLPRegressor as MLPRegressor
    from nervo.models.network import Network as Network
    from nervo.models.perceptron import Perceptron as Perceptron
    from nervo.models.table import TableClassifier as TableClassifier
    from nervo.models.table import TableRegressor as TableRegressor
    from nervo.parts import activations as activations
    from nervo.parts import initializers as initializers
    from nervo.parts import layers as layers
    from nervo.parts import losses as losses
    from nervo.parts import optimizers as optimizers
    from nervo.parts import penalties as penalties
    from nervo.parts import schedules as schedules
    from nervo.parts.activations import *  # noqa: F403
    from nervo.parts.convolution import *  # noqa: F403
    from nervo.parts.initializers import *  # noqa: F403
    from nervo.parts.layers import *  # noqa: F403
    from nervo.parts.losses import *  # noqa: F403
    from nervo.parts.optimizers import *  # noqa: F403
    from nervo.parts.penalties import *  # noqa: F403
    from nervo.parts.schedules import *  # noqa: F403
    from nervo.parts.scope import Scope as Scope
    from nervo.storage import load as load

__version__ = "0.1.0"

_HOMES = {
    "errors": [
        *("DataError", "DeviceError", "DivergenceError", "ExportError", "ModelFileError", "NervoError"),
        *("LimitError", "ShapeError", "TraceError"),
    ],
    "files": ["read_table"],
    "graph": ["Tensor", "stop_gradient"],
    "models.features": ["HiddenFeatures"],
    "models.mlp": ["MLPClassifier", "MLPRegressor"],
    "models.network": ["Network"],
    "models.perceptron": ["Perceptron"],
    "models.table": ["TableClassifier", "TableRegressor"],
    "parts.scope": ["Scope"],
    "storage": ["load"],
}


def _parts() -> dict[str, Any]:
    from nervo.parts.names import FAMILIES, family

    modules = {name: importlib.import_module(f"nervo.parts.{name}") for name in FAMILIES}
    return modules | {name: part for module in FAMILIES for name, part in family(module).items()}


def __dir__() -> list[str]:
    return sorted([*(name for names in _HOMES.values() for name in names), *_parts()])


def __getattr__(name: str) -> Any:
    if name == "__all__":
        return __dir__()
    return globals().setdefault(name, _find(name))


def _find(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(importlib.import_module(f"nervo.{module}"), name)
    # `from nervo import cli` asks here first, and must not load the parts to hear no.
    if not name.startswith("_") and not importlib.util.find_spec(f"nervo.{name}") and name in _parts():
        return _parts()[name]
    raise AttributeError(f"module 'nervo' has no attribute {name!r}")
