"""What only a real process shows: imports, pipes, terminals and signals."""

import os
import re
import signal
import subprocess
import sys

import pytest

import nervo

NERVO = [sys.executable, "-m", "nervo"]
posix = pytest.mark.skipif(os.name != "posix", reason="needs signals and pseudo-terminals")


def test_help_imports_nothing_heavy():
    result = subprocess.run([sys.executable, "-v", *NERVO[1:], "--help"], capture_output=True, text=True)
    assert result.returncode == 0 and "evaluate" in result.stdout
    imported = set(re.findall(r"import '(\w+)", result.stderr))
    assert "cyclopts" in imported and not imported & {"numpy", "polars", "sklearn"}


@posix
def test_a_closed_pipe_is_one_message(regressor, shop_file):
    reading, writing = os.pipe()
    os.close(reading)
    command = [*NERVO, "predict", regressor, shop_file]
    result = subprocess.run(command, stdout=writing, stderr=subprocess.PIPE, text=True)
    os.close(writing)
    assert result.returncode == 141
    assert result.stderr == "Stopped: the output was closed before all of it was written.\n"


def test_a_file_behind_standard_input_is_not_overwritten(regressor, shop, write):
    file = write(shop)
    with file.open() as stream:
        result = subprocess.run(
            [*NERVO, "predict", regressor, "-", "-o", file], stdin=stream, capture_output=True
        )
    assert b"is the input file" in result.stderr and file.read_text() == shop.write_csv()


@posix
def test_ctrl_c_saves_the_best_model_so_far(shop, write, tmp_path):
    file = write(shop.drop("id").sample(200_000, with_replacement=True, seed=0))
    screen, terminal = os.openpty()
    process = subprocess.Popen(
        [*NERVO, "train", file, "-t", "price", "--effort", "fast", "--jobs", "1"],
        cwd=tmp_path,
        stdout=subprocess.PIPE,
        stderr=terminal,
        env=os.environ | {"TERM": "xterm"},
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background job ignores it
    )
    os.close(terminal)
    shown = b""
    while not re.search(rb"[1-9]\d%", shown):  # the progress bar has moved
        shown += os.read(screen, 4096)
    process.send_signal(signal.SIGINT)
    out = process.communicate()[0].decode()
    os.close(screen)
    assert process.returncode == 130 and "interrupted" in out
    assert nervo.load(tmp_path / "new.nervo").score(shop, shop["price"]) > 0.8
