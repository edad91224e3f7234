"""A network past a limit is refused before its memory is spent."""

import subprocess
import sys

import numpy as np
import pytest

import nervo
from nervo import Dense, LimitError, Network, memory
from nervo.graph import limits

UNDER_A_CAP = """
import resource, numpy as np, psutil
from nervo import Dense, LimitError, Network

def fit(layers, rows=4, **options):
    Network([*layers, Dense(1)], n_jobs=1).fit(np.ones((rows, 2)), np.ones(rows), epochs=1, **options)

fit([])
start = psutil.Process().memory_info()
resource.setrlimit(resource.RLIMIT_AS, (start.vms + 2**29,) * 2)
for layers in [Dense(20_000)] * 2, [Dense(50_000, "tanh")]:
    try:
        fit(layers, rows=8192, batch_size=None)
    except LimitError as error:
        print(error)
fit([])
print(psutil.Process().memory_info().rss - start.rss)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="needs ulimit -v")
def test_weights_and_workspace_under_a_cap_on_memory():
    result = subprocess.run([sys.executable, "-c", UNDER_A_CAP], capture_output=True, text=True, check=True)
    weights, workspace, growth = result.stdout.splitlines()
    assert weights.startswith("Drawing the network's 400,100,001 weights would take 4,579 MiB")
    assert workspace.startswith("The network's values for a batch of 8,192 rows")
    assert int(growth) < 2**27


def test_an_optimizer_whose_state_cannot_fit(monkeypatch):
    network = Network([Dense(1000)]).build(100)
    monkeypatch.setattr(memory, "ALWAYS_FITS", 0)
    monkeypatch.setattr(memory, "available_bytes", lambda: 600_000)  # the weights take 404,000
    with pytest.raises(LimitError, match="The optimizer's state"):
        network.fit(np.ones((2, 100)), np.ones((2, 1000)))


def test_a_container_counts_too(tmp_path, monkeypatch):
    (tmp_path / "none").write_text("max\n")
    (tmp_path / "small").write_text("1000\n")
    monkeypatch.setattr(memory, "_CONTAINER_LIMITS", [tmp_path / "none", tmp_path / "absent"])
    assert memory.available_bytes() > 0
    monkeypatch.setattr(memory, "_CONTAINER_LIMITS", [tmp_path / "small"])
    assert memory.available_bytes() == 0


def test_too_deep_too_many_nodes_and_too_much_arithmetic(monkeypatch):
    row = np.ones((1, 2))
    with pytest.raises(LimitError, match="chains over 10,000 operations"):
        Network([nervo.tanh] * 20_000).predict(row)

    def vast(x):
        square = np.broadcast_to(x[:, :1, None], (x.shape[0], 10_000, 10_000))
        return np.einsum("bij,bjk->bik", square, square).sum(axis=(1, 2))

    with pytest.raises(LimitError, match=r"1e\+12 operations a row"):
        Network([vast]).predict(row)
    monkeypatch.setattr(limits, "MOST_NODES", 100)
    with pytest.raises(LimitError, match="nodes, and the limit is 100"):
        Network([Dense(2)] * 40).predict(row)
