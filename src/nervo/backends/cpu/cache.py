"""Object code on disk, so that a program is compiled once per machine.

The cache is only ever a short cut: an entry that is damaged is rebuilt, and a folder that cannot be written
is left alone.
"""

import contextlib
import hashlib
import os
from collections.abc import Callable
from pathlib import Path

import platformdirs

from nervo.atomic import replacing

MAX_BYTES = 64 * 2**20
_DIGEST_BYTES = hashlib.sha256().digest_size


def folder() -> Path:
    return Path(os.environ.get("NERVO_CACHE_DIR") or platformdirs.user_cache_dir("nervo"))


def cached(source: str, build: Callable[[], bytes]) -> bytes:
    """What `build` makes; `source` is everything that it depends on."""
    key = hashlib.sha256(source.encode())
    path = folder() / f"{key.hexdigest()}.code"

    def seal(code: bytes) -> bytes:
        return hashlib.sha256(key.digest() + code).digest()

    with contextlib.suppress(OSError):
        entry = path.read_bytes()
        if entry[:_DIGEST_BYTES] == seal(code := entry[_DIGEST_BYTES:]):
            with contextlib.suppress(OSError):
                path.touch()
            return code
    code = build()
    with contextlib.suppress(OSError):
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with replacing(path) as file:
            file.write(seal(code) + code)
        _drop_least_recent(path.parent)
    return code


def _drop_least_recent(folder: Path) -> None:
    total = 0
    for status, path in sorted(((x.stat(), x) for x in folder.glob("*.code")), key=lambda x: -x[0].st_mtime):
        total += status.st_size
        if total > MAX_BYTES:
            path.unlink(missing_ok=True)
