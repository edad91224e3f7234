"""The count of threads follows the clock, here a made-up one."""

from collections import Counter

import pytest

from nervo.backends.cpu.team import Team


def steps_by_count(team, costs, cycles=2e5, steps=100_000):
    taken = Counter()
    while taken.total() < steps:
        count, stretch = team.next_call(max(costs), cycles)
        team.record(count, cycles * stretch, cycles * stretch * costs[count])
        taken[count] += stretch
    return {count: share / taken.total() for count, share in taken.items()}


@pytest.mark.parametrize("costs", [{1: 1, 2: 0.6}, {1: 1, 2: 2}, {1: 1, 3: 0.5, 6: 0.4, 12: 0.9}])
def test_nearly_all_steps_take_the_quickest_count(costs):
    assert steps_by_count(Team(), costs)[min(costs, key=costs.get)] > 0.95


def test_it_notices_a_change_either_way():
    team = Team()
    for cost, quickest in (2, 1), (0.6, 2), (2, 1):
        assert steps_by_count(team, {1: 1, 2: cost})[quickest] > 0.9


def test_long_steps_try_nothing_else():
    assert steps_by_count(Team(), {1: 1, 2: 0.5}, cycles=1e8, steps=100) == {2: 1}
