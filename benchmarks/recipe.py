"""What each ingredient of the table recipe is worth: the balanced effort's error with that one changed.

It takes the folder of tables that `tables.py` describes.
"""

import argparse
import warnings
from dataclasses import replace
from pathlib import Path
from unittest import mock

from tables import measure, splits
from timing import geometric_mean, print_head, print_row

from nervo.models.table.effort import EFFORTS

BALANCED = EFFORTS["balanced"]


def with_recipe(**changes):
    return replace(BALANCED, recipe=replace(BALANCED.recipe, **changes))


CHANGES = {
    "One network in place of ten": replace(BALANCED, members=1),
    "No learned curves": with_recipe(curves=0),
    "Scales that do not learn": with_recipe(scale_rate=0, level_rate=0),
    "One hidden layer": with_recipe(depth=1),
    "No weight decay": with_recipe(decay=0),
    "No label smoothing": with_recipe(label_smoothing=0),
}


def errors(effort, folder, seed):
    with mock.patch.dict(EFFORTS, balanced=effort):
        return [measure("nervo balanced", *split, 1, seed)["error"] for split in splits(folder, seed)]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1])
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    usual = {seed: errors(BALANCED, options.folder, seed) for seed in options.seeds}
    print_head("Change", *(f"Error, seed {seed}" for seed in usual))
    for name, effort in CHANGES.items():
        changed = (zip(errors(effort, options.folder, seed), usual[seed], strict=True) for seed in usual)
        print_row(name, *(f"{geometric_mean(a / b for a, b in each) - 1:+.1%}" for each in changed))
