"""A save that fails, in whichever way, leaves the earlier file whole."""

import errno
import signal
import subprocess
import sys

import pytest

import nervo
from nervo import Dense, ModelFileError, Network, Residual

# Python ignores SIGXFSZ, so that a write past the limit fails as on a full disk. By default it kills.
SAVE_PAST_THE_LIMIT = """
import resource, signal, sys, nervo
network = nervo.Network([nervo.Dense(100)]).build(100)
save, sys.dont_write_bytecode = network.save, True
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, 10_000))
try:
    save(sys.argv[1])
except OSError as error:
    import os
    print(error.errno, os.listdir(os.path.dirname(sys.argv[1])), flush=True)
signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
save(sys.argv[1])
"""


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on the size of files")
def test_a_full_disk_and_then_a_kill_in_the_middle_of_a_write(tmp_path):
    Network([Dense(1)]).build(3).save(path := tmp_path / "model.nervo")
    before = path.read_bytes()
    result = subprocess.run([sys.executable, "-c", SAVE_PAST_THE_LIMIT, path], capture_output=True, text=True)
    assert result.stdout == f"{errno.EFBIG} ['model.nervo']\n"
    assert result.returncode == -signal.SIGXFSZ
    assert path.read_bytes() == before and nervo.load(path).input_shape == (3,)


def test_a_link_and_its_permissions_are_kept(tmp_path):
    (target := tmp_path / "private.nervo").touch(0o600)
    (link := tmp_path / "latest.nervo").symlink_to(target)
    Network([Dense(1)]).build(3).save(link)
    assert link.is_symlink() and target.stat().st_mode & 0o777 == 0o600
    assert nervo.load(target).input_shape == (3,)


def test_what_could_not_be_loaded_is_not_saved(tmp_path):
    layer = Dense(2)
    for depth in range(45):
        layer = Residual([layer])
        if depth == 30:
            Network([layer]).build(2).save(tmp_path / "model.nervo")
    with pytest.raises(ModelFileError, match="nested over 200"):
        Network([layer]).save(tmp_path / "model.nervo")
    assert nervo.load(tmp_path / "model.nervo").input_shape == (2,)
