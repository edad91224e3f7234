"""Write a file so that a crash or a full disk leaves its earlier contents whole."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Yield a binary file that takes the place of `path` once the block ends without an error."""
    path = Path(path)
    if path.exists() and not path.is_file():  # a pipe or a device has no contents to protect
        with path.open("wb") as file:
            yield file
        return

    target = Path(os.path.realpath(path))  # replace what a link points to, not the link
    # A rename is atomic only within one file system, so the draft lies beside its target.
    draft = target.with_name(f".nervo-{secrets.token_hex(8)}.tmp")
    try:
        file = draft.open("xb")
    except OSError as error:  # name the file that was asked for, not the draft
        raise OSError(error.errno, error.strerror, str(path)) from None
    try:
        with file:
            if target.exists():
                shutil.copymode(target, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
