"""The second step of a fit: choose held-out rows that resemble the rows to come."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from nervo.backends import Array
from nervo.errors import DataError
from nervo.models.table.examples import Examples
from nervo.models.table.folds import Fold, deal, given_folds, joined
from nervo.models.table.heads import Classes
from nervo.tables.structure import Timeline

SPLITS = ("auto", "random", "time")
LATEST_SHARE = 0.2
FEWEST_LATEST = 10
ROWS_PER_FOLD = 3  # so that a fold of a tiny table still has rows to compare
STRETCHES_PER_FOLD = 5


@dataclass(frozen=True)
class Split:
    """Which rows the scores and intervals come from."""

    kind: str  # "random", "groups", "time", "cv" or "validation"
    description: str
    duplicates: int  # rows that are copies of another
    time: str | None = None  # the column that ordered the rows


@dataclass(frozen=True, eq=False)
class Design:
    split: Split
    folds: list[Fold]  # for the model that is delivered, which learns from every period
    units: Array  # rows that share a number are not separate evidence
    latest: Array | None = None  # the rows to score, if they are those of the latest period
    earlier_folds: list[Fold] | None = None  # for a model that has not seen that period

    def untimed(self) -> "Design":
        """For a fit that stopped before the latest period was tried."""
        split = replace(self.split, kind="groups", description="stretches of time from every period")
        return Design(split, self.folds, self.units)


def given_design(examples: Examples, cv: Any, groups: Array | None) -> Design:
    """By the user's own validation set or splitter."""
    everyone, originals = np.arange(len(examples.matrix)), examples.originals
    if len(everyone) > examples.rows:
        folds = [(everyone[: examples.rows], everyone[examples.rows :])]
        return Design(Split("validation", "the validation set", _copies(examples)), folds, originals)
    folds = given_folds(cv, examples.rows, _strata(examples), groups)
    split = Split("cv", f"the {len(folds):,} folds given", _copies(examples))
    return Design(split, folds, originals if groups is None else groups)


def dealt_design(examples: Examples, groups: Array | None, count: int, rng: np.random.Generator) -> Design:
    units, copies = _units(examples, groups), _copies(examples)
    folds = deal(_strata(examples), units, count, rng)
    description = f"{len(folds):,} folds of {'random rows' if groups is None else 'whole groups'}"
    if copies:
        description += f", with each copy of a row ({copies:,} in all) in its original's fold"
    return Design(Split("random" if groups is None else "groups", description, copies), folds, units)


def timed_design(
    examples: Examples, groups: Array | None, timeline: Timeline, count: int, rng: np.random.Generator
) -> Design:
    """Raises a `DataError` if no latest period can be cut off."""
    times, counted = timeline.times, examples.counted
    start = np.quantile(times[counted], 1 - LATEST_SHARE, method="higher")
    start = max(start, times[times > times.min()].min(initial=times.max()))
    earlier, units = np.flatnonzero(times < start), _units(examples, groups)
    # A date's features come round again, so rows of different periods can be alike without being copies.
    seen = np.zeros(len(times), bool) if groups is None else np.isin(groups, groups[earlier])
    latest = np.flatnonzero((times >= start) & counted & ~seen)
    stretches = _stretches(times, count * STRETCHES_PER_FOLD)
    blocks = stretches[units] if groups is None else units
    if len(np.unique(blocks[earlier])) < 2:
        blocks = units
    if min(len(latest), len(np.unique(units[earlier]))) < FEWEST_LATEST:
        rows = "rows" if groups is None else "rows of groups that are new in it"
        raise DataError(f"it takes {FEWEST_LATEST} {rows} to score a latest period, and as many before it")
    strata = _strata(examples)
    earlier_folds = [
        (earlier[train], earlier[held]) for train, held in deal(strata[earlier], blocks[earlier], count, rng)
    ]
    split = Split(
        "time", f"the latest period, from {timeline.spell(start)}", _copies(examples), timeline.name
    )
    return Design(split, deal(strata, blocks, count, rng), units, latest, earlier_folds)


def fold_count(planned: int, rows: int) -> int:
    return min(planned, max(rows // ROWS_PER_FOLD, 2))


def _stretches(times: Array, count: int) -> Array:
    """Neighbours in time are alike, so an epoch chosen by scattered rows would be one that memorises."""
    return np.asarray(np.searchsorted(np.sort(times), times) * count // len(times))


def _units(examples: Examples, groups: Array | None) -> Array:
    if groups is None:
        alone = (examples.originals == examples.originals[0]).all()
        return np.arange(examples.rows) if alone else examples.originals
    units = joined(groups, examples.originals) if _copies(examples) else groups
    # Copies that link most groups into one would leave nothing to hold out.
    return units if 2 * np.bincount(units).max() <= len(units) else groups


def _copies(examples: Examples) -> int:
    return int(np.count_nonzero(examples.originals != np.arange(len(examples.matrix))))


def _strata(examples: Examples) -> Array:
    first = examples.encoded[:, 0]
    return first.astype(int) if isinstance(examples.heads[0], Classes) else first
