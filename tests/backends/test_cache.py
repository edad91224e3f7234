"""The disk cache saves work and is never needed."""

import os
import subprocess
import sys
from unittest.mock import Mock

import pytest

from nervo.backends.cpu import cache

SCRIPT = """
import logging
from nervo.backends import Target, prepare
from nervo.graph import ROWS, Graph, gradients, leaf

logging.basicConfig(level=logging.INFO)
x, w, v = leaf("input", "x", (ROWS, 30)), leaf("state", "w", (30, 30)), leaf("state", "v", (30,))
loss = (abs(x @ w + v) @ w).var(0).sum()
updates = tuple((p.node.name, (p - g).node) for p, g in zip((w, v), gradients(loss, [w, v])))
prepare(Graph((("loss", loss.node),), updates), Target(capacity=20))
"""


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("NERVO_CACHE_DIR", str(tmp_path / "code"))
    return tmp_path / "code"


@pytest.fixture
def build():
    return Mock(return_value=b"code" * 25)


def test_a_second_process_compiles_nothing(folder):
    first, second = (
        subprocess.run(
            [sys.executable, "-c", SCRIPT],
            env=os.environ | {"PYTHONHASHSEED": seed},
            capture_output=True,
            text=True,
            check=True,
        ).stderr
        for seed in "12"
    )
    assert "nervo.compiler:compiled" in first
    assert "compiled" not in second


@pytest.mark.parametrize("damage", [lambda x: b"", lambda x: x[:-1], lambda x: x[:50] + b"?" + x[51:]])
def test_a_damaged_entry_is_rebuilt_once(folder, build, damage):
    code = cache.cached("source", build)
    (entry,) = folder.iterdir()
    entry.write_bytes(damage(entry.read_bytes()))
    assert [cache.cached("source", build) for _ in range(2)] == [code, code]
    assert build.call_count == 2


def test_a_read_only_folder_still_serves(folder, build):
    code = cache.cached("old", build)
    folder.chmod(0o500)
    assert [cache.cached(source, build) for source in ("old", "new")] == [code, code]
    assert build.call_count == 2
    folder.chmod(0o700)


def test_a_folder_that_cannot_be_made_is_done_without(folder, build):
    folder.write_text("a file in the way")
    assert cache.cached("source", build) == build.return_value


def test_the_least_recently_used_entries_make_room(folder, build, monkeypatch):
    monkeypatch.setattr(cache, "MAX_BYTES", 300)
    for source in ("a", "b", "a", "c", "a"):
        for entry in folder.glob("*"):
            os.utime(entry, (0, entry.stat().st_mtime - 10))
        cache.cached(source, build)
    assert build.call_count == 3
    assert len(list(folder.iterdir())) == 2
