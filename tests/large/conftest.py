from dataclasses import replace

import numpy as np
import pytest

from nervo.files import pieces
from nervo.models.large import batches, sample
from nervo.models.table.effort import EFFORTS
from nervo.training import spill


@pytest.fixture(scope="module", autouse=True)
def small_limits():
    """So that a few thousand rows take the road of many millions."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sample, "MOST_ROWS", 2000)
        patch.setattr(spill, "CHUNK_BYTES", 2**16)
        patch.setattr(batches, "LARGE_MAP_BYTES", 2**16)
        patch.setattr(batches, "BATCH_BYTES", 2**16)
        patch.setattr("nervo.models.large.sources.FEWEST_ROWS", 1500)
        patch.setattr(pieces, "LARGE_BYTES", 2**16)
        patch.setattr(pieces, "LARGE_CELLS", 2**13)
        patch.setattr(pieces, "PIECE_CHARACTERS", 2**16)
        patch.setattr(pieces, "PIECE_CELLS", 2**13)
        yield


@pytest.fixture(scope="session")
def problem():
    """Makes rows whose best root mean squared error is 0.3."""

    def make(rows, seed=0):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(rows, 4)).astype(np.float32)
        y = np.sin(X[:, 0]) + 0.5 * X[:, 1] * X[:, 2] + 0.3 * rng.normal(size=rows)
        return X, y.astype(np.float32)

    return make


@pytest.fixture
def short_fits(monkeypatch):
    monkeypatch.setitem(EFFORTS, "fast", replace(EFFORTS["fast"], members=2, epochs=4, fewest_steps=1))
