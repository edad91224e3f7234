"""How many members to train, and for how long, given the effort asked for and the rows at hand."""

import math
from dataclasses import dataclass

from nervo.models.table.recipe import Recipe


@dataclass(frozen=True)
class Effort:
    recipes: tuple[Recipe, ...]  # one pilot member tries each, and the other members follow the best
    followers: int
    folds: int
    epochs: int
    fewest_steps: int
    row_budget: int  # the most rows that all members together will meet


EFFORTS = {
    "fast": Effort((Recipe(width=64),), 1, 5, 24, 600, 8_000_000),
    "balanced": Effort((Recipe(), Recipe(curviness=0.0)), 4, 5, 48, 1500, 48_000_000),
    "best": Effort((Recipe(), Recipe(curviness=0.0)), 18, 10, 96, 3000, 400_000_000),
}
ENOUGH_HELD_OUT = 25_000
FEWEST_EPOCHS = 8  # below this, fewer members with more epochs each do better


@dataclass(frozen=True)
class Plan:
    recipes: tuple[Recipe, ...]
    followers: int
    folds: int
    batch_size: int
    epochs: int


def plan_for(effort: Effort, rows: int) -> Plan:
    folds = max(effort.folds, rows // ENOUGH_HELD_OUT)
    batch_size = 128 if rows < 40_000 else 256 if rows < 400_000 else 512
    steps_per_epoch = math.ceil(rows * (1 - 1 / folds) / batch_size)
    epochs = max(effort.epochs, effort.fewest_steps // steps_per_epoch)
    return within(Plan(effort.recipes, effort.followers, folds, batch_size, epochs), effort.row_budget / rows)


def within(plan: Plan, passes: float) -> Plan:
    """The plan cut down to this many passes over the rows, by all members together."""
    members = len(plan.recipes) + plan.followers
    if members * plan.epochs <= passes:
        return plan
    # Members and epochs share the cut. An even count of members keeps two threads busy.
    fewer = min(members * math.sqrt(passes / (members * plan.epochs)), passes / FEWEST_EPOCHS)
    members = min(max(2 * int(fewer / 2), 2), members)
    recipes = plan.recipes[:members]
    return Plan(recipes, members - len(recipes), plan.folds, plan.batch_size, max(int(passes / members), 1))
