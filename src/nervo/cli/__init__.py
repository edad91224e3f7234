"""The `nervo` command: its list of subcommands, and how each kind of failure ends."""

import io
import os
import signal
import sys
import warnings
from collections.abc import Sequence

from cyclopts import App, CycloptsError, Parameter

from nervo import __version__
from nervo.cli.terminal import INTERRUPTED, tell
from nervo.errors import NervoError

FAILED, MISUSED, PIPE_CLOSED = 1, 2, 141

# Each is the function of that name in the module of that name, which is imported only when it is run.
COMMANDS = {
    "inspect": "Show how a file is read, before any training.",
    "train": "Learn to predict a column, and save the model.",
    "predict": "Write a prediction for each row of a file.",
    "evaluate": "Score a model on a file that has the answers.",
    "explain": "Show which columns move the predictions, or those of one row.",
    "report": "Write one HTML page on how a model does, and why.",
    "export": "Write a model as ONNX or C, to run without nervo.",
}


def _app() -> App:
    app = App(
        "nervo",
        help="Train a neural network on a table, and predict with it.",
        help_epilogue="Start with: nervo train FILE --target COLUMN",
        version=__version__,
        help_format="plaintext",
        default_parameter=Parameter(negative_iterable=(), json_list=False, json_dict=False),
        print_error=False,
        exit_on_error=False,
    )
    for position, (name, summary) in enumerate(COMMANDS.items()):
        app.command(f"nervo.cli.{name}:{name}", name=name, help=summary, sort_key=position)
    return app


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command line, by default the process's own, and return its exit status."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # a column's name may lie outside the terminal's alphabet
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: tell(f"Warning: {message}")
            status = _run(arguments)
        sys.stdout.flush()
    except KeyboardInterrupt:
        tell("Interrupted.")
        return INTERRUPTED
    except BrokenPipeError:
        _abandon_output()
        tell("Stopped: the output was closed before all of it was written.")
        return PIPE_CLOSED
    except CycloptsError as error:
        return _fail(str(error), MISUSED)
    except NervoError as error:
        return _fail(str(error))
    except OSError as error:
        if error.filename is None:
            _abandon_output()
        return _fail(f"{error.filename or 'Cannot write the output'}: {error.strerror or error}.")
    except MemoryError:
        return _fail("There is not enough memory. Use fewer rows or columns.")
    return status


def _run(arguments: Sequence[str] | None) -> int:
    command, bound, _ = _app().parse_args(arguments)
    # The command has now imported Polars, whose signal handler makes a blocked call sleep through Ctrl-C.
    if sys.platform != "win32":
        signal.siginterrupt(signal.SIGINT, True)
    return command(*bound.args, **bound.kwargs) or 0


def _abandon_output() -> None:
    """Or Python's last flush of standard output would fail too, and print a second error."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _fail(message: str, status: int = FAILED) -> int:
    tell(f"Error: {message}")
    return status
