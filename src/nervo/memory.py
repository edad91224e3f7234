"""Refuse an allocation that cannot fit, before the system has to kill a process for it."""

import contextlib
import sys
from pathlib import Path

from nervo.errors import LimitError

ALWAYS_FITS = 32 * 2**20  # so that small work never pays for asking the system
_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def available_bytes() -> int:
    """The least that the machine, the container and `ulimit -v` leave to this process."""
    import psutil

    used = psutil.Process().memory_info()
    rooms = [psutil.virtual_memory().available + psutil.swap_memory().free]
    for path in _CONTAINER_LIMITS:
        with contextlib.suppress(OSError, ValueError):  # no container, or "max"
            # Pages that mirror a file, such as a memory-mapped array's, are given up on demand.
            rooms.append(int(Path(path).read_text()) - used.rss + getattr(used, "shared", 0))
    if sys.platform == "linux":
        import resource

        if (cap := resource.getrlimit(resource.RLIMIT_AS)[0]) != resource.RLIM_INFINITY:
            rooms.append(cap - used.vms)
    return max(int(min(rooms)), 0)


def require_memory(size: int, purpose: str, advice: str = "Use narrower layers, or fewer inputs.") -> None:
    if size > ALWAYS_FITS and size > (free := available_bytes()):
        raise LimitError(
            f"{purpose} would take {size / 2**20:,.0f} MiB of memory, and {free / 2**20:,.0f} MiB is free. "
            + advice
        )
