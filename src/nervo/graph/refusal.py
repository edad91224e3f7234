"""The error for a formula that cannot be traced."""

import traceback
from pathlib import Path
from typing import NoReturn

import numpy as np

from nervo.errors import TraceError

_LIBRARIES = (Path(__file__).parent, Path(np.__file__).parent)


def refuse(problem: str, alternative: str) -> NoReturn:
    """Raise an error that names the line of the formula being traced."""
    frames = traceback.extract_stack()
    frame = next(f for f in reversed(frames) if not any(map(Path(f.filename).is_relative_to, _LIBRARIES)))
    source = f"\n    {frame.line}" if frame.line else ""
    raise TraceError(f"{frame.filename}, line {frame.lineno}: {problem}. {alternative}{source}")
