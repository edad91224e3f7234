"""Show how far training has come, and answer Ctrl-C at once."""

import os
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

from nervo.cli.terminal import INTERRUPTED, harmless, tell


@contextmanager
def watching(title: str) -> Iterator[Callable[[float], None]]:
    """Yield a function to call with the share done. A bar shows it if standard error is a terminal."""
    columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn()
    bar = Progress(*columns, TimeElapsedColumn(), console=Console(stderr=True), transient=True)
    task, screen = bar.add_task(harmless(title), total=1), ExitStack()

    def stop(*_: object) -> None:
        screen.close()
        if not bar.tasks[0].completed:  # an untrained model must not replace an earlier one
            tell("Interrupted before anything was learned, so no model was saved.")
            os._exit(INTERRUPTED)  # an orderly exit would wait for the compiler
        tell("Stopping, to save the best model so far. A second Ctrl-C gives it up.")
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        raise KeyboardInterrupt

    earlier = signal.signal(signal.SIGINT, stop)
    try:
        with screen:
            if sys.stderr.isatty():
                screen.enter_context(bar)
            yield lambda share: bar.update(task, completed=share)
    finally:
        signal.signal(signal.SIGINT, earlier)
