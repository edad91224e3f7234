"""Columns that seem to have been written once the answer was known."""

from collections.abc import Iterator

import numpy as np

from nervo.backends import Array
from nervo.models.table.examples import Examples
from nervo.models.table.heads import Classes, Head
from nervo.tables import Encoding
from nervo.tables.scaling import unclipped
from nervo.tables.values import GAP_LABEL

SAMPLE = 6000
FEWEST_ROWS = 100
FEWEST_COLUMNS = 3  # among fewer, one that settles the target is the very thing to learn
MOST_CLASSES = 100
CHANCE = 1e-7  # of so many marked rows sharing a class by luck
SOME_OF_A_CLASS, MOST_OF_A_CLASS = 0.2, 0.9
NEARLY_ALL = 0.98
NEARLY_EXACT = 0.995


def find_leaks(examples: Examples) -> dict[str, str]:
    """What gives each suspect away, by its name."""
    rows, encoding = examples.sample(SAMPLE), examples.encoding
    if len(rows) < FEWEST_ROWS or len(encoding.places) < 2:
        return {}
    matrix = examples.matrix[rows]
    leaks: dict[str, str] = {}
    for head, y in zip(examples.heads, examples.encoded[rows].T, strict=True):
        if len(encoding.places) >= FEWEST_COLUMNS:
            leaks |= dict.fromkeys(_restating(encoding, matrix, head, y), "alone all but gives the target")
        if isinstance(head, Classes) and len(head.labels) <= MOST_CLASSES:
            outcomes = [f"the class {label!r}" for label in head.labels.tolist()]
            leaks |= _marking(encoding, matrix, y.astype(int), outcomes)
        elif not isinstance(head, Classes) and np.mean(y == y.min()) > 0.2:
            outcomes = ["the lowest target", "a target above the lowest"]
            leaks |= _marking(encoding, matrix, (y > y.min()).astype(int), outcomes)
    return leaks


def _marking(encoding: Encoding, matrix: Array, y: Array, outcomes: list[str]) -> dict[str, str]:
    """The columns that are filled in, or empty, or off their usual value, for one class only."""
    from scipy.special import bdtrc  # the binomial's upper tail

    totals = np.bincount(y)
    leaks: dict[str, str] = {}
    for name, state, marked, about_gaps in _marks(encoding, matrix):
        counts = np.bincount(y[marked], minlength=len(totals))
        top, rows = counts.argmax(), counts.sum()
        if not rows or counts[top] < (NEARLY_ALL if about_gaps else 1) * rows:
            continue
        if 2 * totals[top] > len(y) and counts[top] < rows:  # most rows are of that class anyway
            continue
        share, reach = totals[top] / len(y), counts[top] / totals[top]
        # Honest columns often rule a small class out, and a rare value of one may settle a few rows.
        enough = MOST_OF_A_CLASS if share > 0.5 else 0.0 if about_gaps else SOME_OF_A_CLASS
        if reach >= enough and bdtrc(counts[top] - 1, rows, share) < CHANCE:
            only = "only" if counts[top] == rows else "almost only"
            leaks.setdefault(name, f"{state} {only} for {outcomes[top]}")
    return leaks


def _marks(encoding: Encoding, matrix: Array) -> Iterator[tuple[str, str, Array, bool]]:
    flagged = [x.name for x in encoding.numbers if x.flags_gaps] + [
        x.name for x in encoding.dates if x.flags_gaps
    ]
    gaps = {name: matrix[:, encoding.places[name][-1]] > 0 for name in flagged}
    columns = {name: matrix[:, places[0]] for name, places in encoding.places.items()}
    gaps |= {
        x.name: columns[x.name] == x.codes[GAP_LABEL] for x in encoding.categories if GAP_LABEL in x.levels
    }
    for name, empty in gaps.items():
        yield name, "is filled in", ~empty, True
        yield name, "is empty", empty, True
    # A default, such as 0 or "none", can stand for a gap. It is the value of most rows, if any is.
    names = [each.name for each in encoding.numbers] + [each.name for each in encoding.categories]
    for name in names:
        start = np.sort(columns[name][:FEWEST_ROWS])
        if np.count_nonzero(start == (usual := start[len(start) // 2])) > 0.4 * len(start):
            yield name, "leaves its usual value", columns[name] != usual, False


def _restating(encoding: Encoding, matrix: Array, head: Head, y: Array) -> list[str]:
    matrix, y = matrix[: SAMPLE // 4], y[: SAMPLE // 4]
    numbers = matrix[:, : encoding.n_numbers].astype(float)
    if not isinstance(head, Classes):
        exact = _squared_correlations(unclipped(numbers), y) > NEARLY_EXACT
    elif head.width == 1 and FEWEST_ROWS // 5 <= y.sum() <= len(y) - FEWEST_ROWS // 5:
        first, second = numbers[y == 0], numbers[y == 1]
        exact = (first.max(axis=0) < second.min(axis=0)) | (second.max(axis=0) < first.min(axis=0))
    else:
        exact = np.array([_explained(y.astype(int), column) > NEARLY_EXACT for column in numbers.T], bool)
    names = [each.name for each, found in zip(encoding.numbers, exact, strict=True) if found]
    for each in encoding.categories:
        codes = matrix[:, encoding.places[each.name][0]].astype(int) + 1
        if len(each.levels) <= len(y) // 10 and _explained(codes, y) > NEARLY_EXACT:
            names.append(each.name)
    return names


def _explained(groups: Array, values: Array) -> float:
    """The share of the values' variance that lies between the groups."""
    centred = values - values.mean()
    between = np.bincount(groups, centred) ** 2 / np.maximum(np.bincount(groups), 1)
    return float(between.sum() / max(centred @ centred, 1e-9))


def _squared_correlations(columns: Array, y: Array) -> Array:
    columns, y = columns - columns.mean(axis=0), y - y.mean()
    return np.asarray((y @ columns) ** 2 / np.maximum((columns**2).sum(axis=0) * (y @ y), 1e-9))
