"""Choose how many threads run a program, by timing them.

A short step gains from a second core that is near, and loses half its speed to one that is distant or busy.
That changes from second to second on a shared machine. Results do not depend on the count, so it is free to
follow the clock.
"""

from collections.abc import Iterator

CYCLES_PER_CALL = 2e8  # then back to Python, for Ctrl-C
CYCLES_PER_TRIAL = 6e6
CYCLES_BETWEEN_TRIALS = 2e8
SURE_SHARE = 1e6  # cycles of a step for each thread, with which another always pays


class Team:
    """Shared by all who run one program. They need no lock, since a lost update costs only a little time."""

    def __init__(self) -> None:
        self._costs: dict[int, float] = {}  # seconds per cycle, by count of threads; the stalest first
        self._since_trial = 0.0

    def next_call(self, most: int, cycles: float) -> tuple[int, int]:
        """The threads to use and the most steps to take, for steps of this many cycles."""
        counts, costs = list(_halves(most, max(int(cycles / SURE_SHARE), 1))), self._costs.copy()
        best = min(counts, key=lambda count: costs.get(count, 0))  # an untried count goes first
        if len(counts) == 1:
            return best, int(CYCLES_PER_CALL // cycles) + 1
        if best in costs:
            if self._since_trial < CYCLES_BETWEEN_TRIALS:  # shorter calls, to notice a slow spell soon
                return best, int(CYCLES_PER_CALL / 4 // cycles) + 1
            place = counts.index(best)
            best = next(x for x in costs if x != best and x in counts[max(place - 1, 0) : place + 2])
        self._since_trial = 0
        return best, int(CYCLES_PER_TRIAL // cycles) + 1

    def record(self, threads: int, cycles: float, seconds: float) -> None:
        self._since_trial += cycles
        if cycles >= CYCLES_PER_TRIAL / 2 or threads not in self._costs:  # a run's short tail tells little
            self._costs.pop(threads, None)
            self._costs[threads] = seconds / cycles


def _halves(most: int, fewest: int) -> Iterator[int]:
    yield most
    while (most := most // 2) >= fewest:
        yield most
