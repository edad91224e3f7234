"""Decide where output goes, and make sure beforehand that writing it will work and harm nothing."""

import os
import stat
import tempfile
from collections.abc import Mapping
from pathlib import Path

import nervo
from nervo.errors import ModelFileError, NervoError
from nervo.files.parquet import SUFFIXES

STANDARD_INPUT, STANDARD_OUTPUT = 0, 1


def model_path(output: str | None, file: str) -> Path:
    """Where a model trained on this file is to be saved."""
    if output == "-":
        raise NervoError("A model cannot go to standard output. Name a file after -o.")
    path = Path(_default_name(file) if output is None else output).expanduser()
    check_output(path, {"input": file})
    if path.is_file() and path.stat().st_size:
        try:
            nervo.load(path)
        except ModelFileError:
            raise NervoError(
                f"{path} exists and is not a model that nervo can open, so it was left alone. "
                "Remove it, or name another file with -o."
            ) from None
    return path


def _default_name(file: str) -> str:
    path = Path("model" if file == "-" else file)
    path = path.resolve() if path.is_dir() else path  # which may be "."
    table = Path(path.stem) if path.suffix.lower() in (".gz", ".bz2", ".xz") else path
    return f"{table.stem}.nervo"


def check_output(path: Path | None, protected: Mapping[str, str]) -> None:
    """Refuse an output (None is standard output) that is one of these files, or that cannot be written."""
    identity = _identity(STANDARD_OUTPUT if path is None else path)
    for purpose, file in protected.items():
        if identity and identity == _identity(STANDARD_INPUT if file == "-" else Path(file).expanduser()):
            raise NervoError(
                f"{path or 'Standard output'} is the {purpose} file, which nervo never overwrites. "
                "Name another file with -o."
            )
    if path is None:
        return
    folder = Path(protected.get("input", "-")).expanduser()
    if (
        folder.is_dir()
        and path.suffix.lower() in SUFFIXES
        and path.resolve().is_relative_to(folder.resolve())
    ):
        raise NervoError(f"{path} would be part of the input folder. Name a file outside it.")
    if path.is_dir():
        raise NervoError(f"Cannot write {path}: it is a folder. Name a file with -o.")
    if path.exists() and not os.access(path, os.W_OK):
        raise NervoError(f"Cannot write {path}: it is read-only.")
    if path.is_file() or not path.exists():  # a pipe or a device is written in place
        try:
            tempfile.TemporaryFile(dir=Path(os.path.realpath(path)).parent).close()
        except OSError as error:
            raise NervoError(f"Cannot write {path}: {error.strerror}.") from None


def _identity(file: Path | int) -> tuple[int, int] | None:
    """What every spelling of a regular file's path, and every link to it, have in common."""
    try:
        status = os.stat(file)  # noqa: PTH116
    except OSError:
        return None
    return (status.st_dev, status.st_ino) if stat.S_ISREG(status.st_mode) else None


def page_path(output: str, protected: dict[str, str]) -> Path:
    """Where a report is to go. It may take the place of an earlier page, but of no other file."""
    if output == "-":
        raise NervoError("A report cannot go to standard output. Name a file, such as report.html.")
    path = Path(output).expanduser()
    check_output(path, protected)
    if path.is_file() and path.stat().st_size and path.suffix.lower() not in (".html", ".htm"):
        raise NervoError(f"{path} exists and is not a web page, so it was left alone. Name a .html file.")
    return path
