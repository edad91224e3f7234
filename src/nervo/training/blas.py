"""Keep the BLAS library to one thread while SciPy works on small vectors.

Its threads would spin against nervo's own and any other process's, which can cost ten times the work itself.
The length of their shares would also reach the results, through the order of sums.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache

from threadpoolctl import ThreadpoolController

from nervo.graph.locks import fork_safe_lock

_lock, _limit, _holders = fork_safe_lock(), ExitStack(), set[object]()
_libraries = cache(ThreadpoolController)  # finding them takes milliseconds


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """The limit belongs to the whole process, so the first thread in sets it and the last lifts it."""
    with _lock:
        if not _holders:
            _limit.enter_context(_libraries().limit(limits=1, user_api="blas"))
        _holders.add(me := object())
    try:
        yield
    finally:
        with _lock:
            _holders.remove(me)
            if not _holders:
                _limit.close()
