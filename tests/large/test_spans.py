"""A fit in several spans is the same fit."""

import copy

import numpy as np
import pytest

from nervo import Dense, Dropout, Network
from nervo.training.descent import Span, descend
from nervo.training.lanes import Lanes
from nervo.training.regimen import Member, Regimen, Task


@pytest.mark.parametrize(("count", "average"), [(1, None), (1, 0.9), (2, 0.9)])
def test_spans_give_the_bits_of_one_call(count, average):
    rng = np.random.default_rng(0)
    data = {"x": rng.normal(size=(50, 3)).astype("f"), "y": rng.normal(size=(50, 1)).astype("f")}
    network = Network(
        [Dense(4, "tanh"), Dropout(0.2), Dense(1)], schedule="cosine", average=average, n_jobs=1
    )
    task = Task(network.blueprint, network.runtime, Regimen(6, batch_size=16), data, data)
    whole = [
        Member(network.reset(seed).build(3).weights, np.random.default_rng(seed), np.arange(50))
        for seed in range(count)
    ]
    parts = copy.deepcopy(whole)
    descend(task, Lanes(whole, count > 1), lambda: None)
    for first, last in [(0, 4), (4, 16), (16, 24)]:
        parts = copy.deepcopy(parts)
        descend(task, Lanes(parts, count > 1), lambda: None, Span(first, last, 24))
    for one, other in zip(whole, parts, strict=True):
        np.testing.assert_equal(dict(one.weights), dict(other.weights))
        np.testing.assert_equal(one.memory, other.memory)
