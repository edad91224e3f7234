"""A progress bar over a fit's iterations."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

Advance = Callable[[int, float], None]  # takes the iterations done so far, and the latest loss


@contextmanager
def progress_bar(shown: bool, total: int) -> Iterator[Advance]:
    if not shown:
        yield lambda done, loss: None
        return
    from rich import console, progress  # slow to import, and most fits show no bar

    columns = (
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TextColumn("{task.description}"),
        progress.TimeRemainingColumn(elapsed_when_finished=True),
    )
    with progress.Progress(*columns, console=console.Console(stderr=True), redirect_stdout=False) as bar:
        task = bar.add_task("", total=total)
        yield lambda done, loss: bar.update(task, completed=done, description=f"loss {loss:.5g}")
