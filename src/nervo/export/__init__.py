"""Write a fitted model for use without nervo: as an ONNX file, or as one C source file."""

import importlib.util
import os
from typing import Any

from nervo.atomic import replacing
from nervo.errors import ExportError
from nervo.export.c_source import c_source
from nervo.export.tracing import trace

__all__ = ["to_c", "to_onnx"]


def to_onnx(model: Any, path: str | os.PathLike[str], *, dtype: Any = None) -> None:
    """Write the model as ONNX, computing in `dtype`: "float32", "float64" or by default the model's own."""
    if importlib.util.find_spec("onnx") is None:
        raise ExportError("Writing ONNX needs the onnx package. In nervo's folder: pip install '.[onnx]'.")
    from nervo.export.onnx_model import onnx_model

    _write(path, onnx_model(trace(model, dtype)).SerializeToString())


def to_c(model: Any, path: str | os.PathLike[str], *, dtype: Any = None, prefix: str = "nervo") -> None:
    """Write the model as C99 that allocates nothing. Its public names start with `prefix`."""
    _write(path, c_source(trace(model, dtype), prefix).encode("ascii"))


def _write(path: str | os.PathLike[str], content: bytes) -> None:
    with replacing(path) as file:
        file.write(content)
