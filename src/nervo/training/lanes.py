"""Members that train in step, one in each vector lane. A lone member is the simplest such group."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from nervo.backends import Array, place
from nervo.backends.cpu.layout import LANES
from nervo.training.regimen import Member


class Lanes:
    def __init__(self, members: Sequence[Member], side_by_side: bool, width: int = LANES) -> None:
        self.members = members
        # By default a full vector, so that any count of members shares one compiled program.
        self.width = width if side_by_side else None
        self.shape = (width,) if side_by_side else ()
        self._stacked: list[tuple[Sequence[Array], Array]] = []

    def stack(self, each: Sequence[Any]) -> Array:
        """One value per member, along a new last axis. Spare lanes repeat the last member."""
        if self.width is None:
            return np.asarray(each[0])
        return np.stack([*each, *[each[-1]] * (self.width - len(each))], axis=-1)

    def lane(self, values: Array, member: int) -> Any:
        return values if self.width is None else values[..., member]

    def share(self, states: Sequence[Mapping[str, Array]]) -> dict[str, Array]:
        """The members' states as one, to be written back by `hand_back`."""
        if self.width is None:
            return dict(states[0])
        shared = {}
        for name, first in states[0].items():
            own = [state[name] for state in states]
            shared[name] = place(self.stack(own), first.dtype, members=True)
            self._stacked.append((own, shared[name]))
        return shared

    def hand_back(self) -> None:
        for own, shared in self._stacked:
            for member, array in enumerate(own):
                array[...] = shared[..., member]
