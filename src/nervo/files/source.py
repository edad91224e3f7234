"""From a path or a stream to bytes, and from bytes to text."""

import bz2
import gzip
import io
import lzma
import os
import re
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO, TextIO

from nervo.errors import DataError
from nervo.files import limits

Source = str | os.PathLike[str] | BinaryIO | TextIO

# With every encoding to choose from, a few Western accents are often taken for another alphabet.
ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252", "gb18030"]
COMPRESSIONS: dict[bytes, Callable[[BinaryIO], Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh\d1AY": bz2.open,
    rb"\xfd7zXZ": lzma.open,
}
SNIFFED_BYTES = 16 * 2**20
FOREIGN_WORD = r"[^\x00-\x7f]\w{0,12}"


def source_name(source: Source) -> str:
    if source == "-":
        return "standard input"
    return os.fspath(source) if isinstance(source, str | os.PathLike) else "the input"


def load(source: Source) -> bytes:
    """The contents of a file, of a stream or ('-') of standard input, decompressed."""
    if not isinstance(source, str | os.PathLike):
        return _decompress(_read(source, limits.MAX_BYTES))
    if source == "-":
        return load(sys.stdin.buffer)
    path = Path(source).expanduser()
    try:
        if not path.is_file():  # a pipe has no size to check beforehand
            with path.open("rb") as stream:
                return load(stream)
        limits.check_bytes(path.stat().st_size, limits.MAX_BYTES)
        return _decompress(path.read_bytes())
    except OSError as error:
        raise DataError(f"{error.strerror}.") from None


def _read(stream: BinaryIO | TextIO | io.BufferedIOBase, limit: int) -> bytes:
    contents = io.BytesIO()
    while piece := stream.read(2**24):
        contents.write(piece.encode() if isinstance(piece, str) else piece)
        limits.check_bytes(contents.tell(), limit)
    return contents.getvalue()


def _decompress(data: bytes) -> bytes:
    raw = io.BytesIO(data)
    with _decompressing(raw) as stream:
        return data if stream is raw else _read(stream, limits.expansion_limit(len(data)))


@contextmanager
def opened(path: Path) -> Iterator[Any]:
    """A stream of a file's contents, decompressed."""
    with path.open("rb") as raw, _decompressing(raw) as stream:
        yield stream


@contextmanager
def _decompressing(raw: BinaryIO) -> Iterator[Any]:
    start = raw.read(8)
    raw.seek(0)
    unpack = next((unpack for sign, unpack in COMPRESSIONS.items() if re.match(sign, start)), None)
    if unpack is None:
        yield raw
        return
    try:
        with unpack(raw) as stream:
            yield stream
    except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
        raise DataError(f"It is compressed, but damaged or cut short ({error}).") from None


def decode(data: bytes, encoding: str | None, notes: list[str]) -> str:
    """The text that the bytes spell, with every kind of line end as a line feed."""
    name = encoding or find_encoding(data)
    with decoding(name):
        text = data.decode(name)
    if not encoding:
        note_encoding(text, name, notes)
    text = text.removeprefix("\ufeff").removesuffix("\x1a")  # a byte-order mark; DOS's end of file
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def find_encoding(data: bytes) -> str:
    import chardet

    name = chardet.detect(data, include_encodings=ENCODINGS, max_bytes=SNIFFED_BYTES)["encoding"]
    if name is None:
        raise DataError("It is not text in a common encoding. If it is a table, pass --encoding.")
    return name


@contextmanager
def decoding(name: str) -> Iterator[None]:
    try:
        yield
    except (LookupError, UnicodeError) as error:
        raise DataError(
            f"It cannot be decoded as {name} ({error}). Name its encoding with --encoding."
        ) from None


def note_encoding(text: str, guess: str, notes: list[str]) -> None:
    if not guess.lower().startswith("utf") and (word := re.search(FOREIGN_WORD, text)):
        notes.append(f"The text was read as {guess}. If {word[0]!r} looks wrong, pass --encoding.")
