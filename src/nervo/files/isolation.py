"""Parse in another process, since a damaged file can make a native parser abort the one that it runs in."""

import atexit
import contextlib
import os
import pickle
import subprocess
import sys
from collections.abc import Callable
from typing import Any, TypeVar

from nervo.errors import DataError
from nervo.memory import available_bytes

MOST_BYTES_FOR_REUSE = 2**20  # after a larger file the worker ends, which gives its memory back
RESERVED_BYTES = 4 * 2**30  # that threads and allocators may map and never use

Result = TypeVar("Result")
Worker = subprocess.Popen[bytes]
_idle: list[Worker] = []


def isolated(complaint: str, parse: Callable[..., Result], data: bytes, *arguments: Any) -> Result:
    """`parse(data, *arguments)`. Whichever way it fails, the result is a `DataError`."""
    worker, failure, result, keep = _worker(), "the parser crashed, or ran out of memory", None, False
    assert worker.stdin and worker.stdout
    try:
        with contextlib.suppress(EOFError, OSError, pickle.UnpicklingError):
            pickle.dump((parse, data, *arguments), worker.stdin)
            worker.stdin.flush()
            failure, result = pickle.load(worker.stdout)
            keep = len(data) <= MOST_BYTES_FOR_REUSE and not failure
    finally:
        _idle.append(worker) if keep else _end(worker)
    if failure:
        raise DataError(f"{complaint} ({failure}).")
    if isinstance(result, DataError):
        raise result
    return result  # type: ignore[return-value]


def _worker() -> Worker:
    with contextlib.suppress(IndexError):
        while (worker := _idle.pop()).poll() is not None:
            _end(worker)
        return worker
    # With -P, and no empty entry in the path, a script in the working folder is not taken for a library.
    return subprocess.Popen(
        [sys.executable, "-P", "-c", f"import {__name__}; {__name__}._serve()"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path)), "RUST_BACKTRACE": "0"},
    )


def _serve() -> None:
    """Until standard input ends, which raises an `EOFError`."""
    if sys.platform == "linux":  # a size that a file only claims then fails at once, and leaves no core dump
        import resource

        if resource.getrlimit(resource.RLIMIT_DATA)[0] == resource.RLIM_INFINITY:
            resource.setrlimit(resource.RLIMIT_DATA, (available_bytes() + RESERVED_BYTES,) * 2)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    answers, sys.stdout = sys.stdout.buffer, sys.stderr
    while True:
        parse, *arguments = pickle.load(sys.stdin.buffer)
        try:
            answer = "", parse(*arguments)
        except DataError as error:
            answer = "", error
        except BaseException as error:  # a panic in Rust is not an Exception
            answer = str(error).partition("\n")[0] or type(error).__name__, None
        pickle.dump(answer, answers)
        answers.flush()


def _end(worker: Worker) -> None:
    with contextlib.suppress(OSError), worker:
        worker.kill()


@atexit.register
def _end_all() -> None:
    while _idle:
        _end(_idle.pop())


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_idle.clear)
