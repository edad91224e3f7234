"""How many members to train, and for how long, given the effort asked for and the rows at hand."""

import math
from dataclasses import dataclass, replace

import numpy as np

from nervo.models.table.recipe import Recipe


@dataclass(frozen=True)
class Effort:
    recipe: Recipe
    members: int
    folds: int
    epochs: int
    fewest_steps: int
    looks: int  # at the held-out rows, in the course of a member's training
    row_budget: int  # the most rows that all the members together will meet


EFFORTS = {
    "fast": Effort(Recipe(width=48), 4, 4, 10, 500, 4, 8_000_000),
    "balanced": Effort(Recipe(width=64), 10, 10, 24, 1200, 8, 48_000_000),
    "best": Effort(Recipe(width=96), 30, 10, 36, 1800, 10, 400_000_000),
}
ENOUGH_HELD_OUT = 25_000
MOST_FOLDS = 12  # each lists every row, so a count that grew with the rows would cost their square
MOST_EPOCHS = 100  # a table of a few rows has nothing left to teach after these
MOST_PAUSES = 32  # each is a return from compiled code to Python
FEWEST_EPOCHS = 8  # below this, fewer members with more epochs each do better


@dataclass(frozen=True)
class Plan:
    recipe: Recipe
    members: int
    folds: int
    batch_size: int
    epochs: int
    looks: int

    @property
    def look_epochs(self) -> list[int]:
        """Multiples of the first, and then the last. They crowd the start, where a noisy table peaks."""
        first = math.ceil(self.epochs / MOST_PAUSES)
        marks = np.geomspace(self.epochs, first, self.looks)[1:]
        return sorted({first, self.epochs, *(min(first * round(x / first), self.epochs) for x in marks)})


def plan_for(effort: Effort, rows: int) -> Plan:
    folds = min(max(effort.folds, rows // ENOUGH_HELD_OUT), MOST_FOLDS)
    batch_size = 64 if rows < 20_000 else 128 if rows < 100_000 else 256
    steps_per_epoch = math.ceil(rows * (1 - 1 / folds) / batch_size)
    epochs = min(max(effort.epochs, effort.fewest_steps // steps_per_epoch), MOST_EPOCHS)
    plan = Plan(effort.recipe, effort.members, folds, batch_size, epochs, effort.looks)
    return within(plan, effort.row_budget / rows)


def within(plan: Plan, passes: float) -> Plan:
    """The plan cut down to this many passes over the rows, by all the members together."""
    if plan.members * plan.epochs <= passes:
        return plan
    # Members and epochs share the cut. An even count of members keeps two threads busy.
    fewer = min(math.sqrt(passes * plan.members / plan.epochs), passes / FEWEST_EPOCHS)
    members = min(max(2 * int(fewer / 2), 2), plan.members)
    return replace(plan, members=members, epochs=min(max(int(passes / members), 1), plan.epochs))
