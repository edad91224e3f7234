"""`nervo export`."""

from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter
from sklearn.exceptions import NotFittedError

import nervo
from nervo.cli import flags
from nervo.cli.paths import check_output
from nervo.cli.terminal import tell
from nervo.errors import ExportError
from nervo.export import to_c, to_onnx


def export(
    model: flags.ModelFile,
    /,
    *,
    output: Annotated[str, Parameter(alias="-o", metavar="FILE")],
    dtype: Literal["float32", "float64"] | None = None,
    prefix: str | None = None,
) -> None:
    """Write a model as ONNX or C, to run without nervo.

    Args:
        output: A .onnx or .c file.
        dtype: The precision to compute in. By default, the model's own.
        prefix: What the public names of a C file start with, in place of nervo.
    """
    path = Path(output).expanduser()
    check_output(path, {"model": model})
    suffix = path.suffix.lower()
    if suffix not in (".onnx", ".c"):
        raise ExportError(f"Cannot tell the format of {path}. Name a .onnx or .c file after -o.")
    if suffix != ".c" and prefix is not None:
        raise ExportError("--prefix is for a .c file.")
    loaded = nervo.load(Path(model).expanduser())
    try:
        if suffix == ".c":
            to_c(loaded, path, dtype=dtype, prefix="nervo" if prefix is None else prefix)
        else:
            to_onnx(loaded, path, dtype=dtype)
    except NotFittedError:
        raise ExportError(f"{model} holds a model that was saved before it was fitted.") from None
    tell(f"Wrote {path}.")
