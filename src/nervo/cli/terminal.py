"""Everything that reaches the screen. Names and values from a file are shown, never obeyed."""

import json
import math
import re
import sys
from collections.abc import Iterable, Sequence
from typing import Any

INTERRUPTED = 130  # the shell's status for Ctrl-C
# What a terminal would act on: control codes, and the marks that reverse the direction of text.
CONTROL = "[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]"


def harmless(text: str) -> str:
    return re.sub(CONTROL, lambda match: ascii(match[0])[1:-1], text)


def tell(message: str) -> None:
    """One line on standard error."""
    print(harmless(message), file=sys.stderr)


def say(line: str = "", style: str = "") -> None:
    """One line on standard output."""
    from rich.console import Console
    from rich.text import Text

    Console().print(Text(harmless(line), style), soft_wrap=True)


def say_table(rows: Iterable[Sequence[str]], header: Sequence[str] = (), figures: Sequence[int] = ()) -> None:
    """An indented table after a blank line. The columns listed in `figures` are aligned on the right."""
    from rich.console import Console
    from rich.padding import Padding
    from rich.table import Table
    from rich.text import Text

    table = Table(*header, box=None, show_header=bool(header), header_style="dim", pad_edge=False)
    for row in rows:
        table.add_row(*(Text(harmless(cell)) for cell in row))
    for position, column in enumerate(table.columns):
        column.justify, column.overflow = "right" if position in figures else "left", "fold"
    console = Console(width=None if sys.stdout.isatty() else 120)
    with console.capture() as capture:
        console.print(Padding(table, (1, 0, 0, 2), expand=False))
    print("\n".join(line.rstrip() for line in capture.get().splitlines()))


def say_notes(notes: Sequence[str]) -> None:
    if notes:
        say()
    for note in notes:
        say(f"Note: {note}")


def say_json(report: dict[str, Any]) -> None:
    print(json.dumps(_finite(report), indent=2, allow_nan=False))


def _finite(value: Any) -> Any:
    """JSON has no NaN or infinity."""
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
