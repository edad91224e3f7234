"""One round on a cluster: replicas train on their own rows from one state, which then follows their mean.

A mean of R replicas moves no further than one did, so it would need R times the epochs. Momentum from round
to round makes up the distance (Chen and Huo, 2016; Douillard et al., 2023).
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from nervo.backends import Array
from nervo.network import Signature, graphs
from nervo.training.descent import Span
from nervo.training.members import take_over
from nervo.training.regimen import Data, Member, Task
from nervo.training.rounds import Learner, train_on_chunk
from nervo.training.spreading import unpacked
from nervo.training.state import Weights

MOST_MOMENTUM = 0.9


@dataclass(frozen=True, eq=False)
class State:
    """What travels of one network."""

    weights: dict[str, Array]
    memory: dict[str, Array]

    @staticmethod
    def of(member: Member) -> "State":
        return State(_copied(member.weights), _copied(member.memory))


@dataclass(frozen=True, eq=False)
class Report:
    """From one replica, or from all together. Each list has an entry for each network."""

    states: list[State]
    rows: int
    losses: Array
    velocities: list[dict[str, Array]] = field(default_factory=list)


def _copied(arrays: Mapping[str, Array]) -> dict[str, Array]:
    return {name: np.array(array, order="C") for name, array in arrays.items()}


def trained_weights(task: Task) -> list[str]:
    """Running statistics are not among them: momentum could make a variance negative."""
    variables = graphs.model_variables(task.blueprint, Signature.of(task.data))
    return [variable.name for variable in variables if variable.role == "weight" and variable.rate]


def train_replica(
    tasks: bytes, states: Sequence[State], chunk: Data, span: Span, seed: Sequence[int], threads: int
) -> Report:
    learners = []
    for number, ((task, lane), state) in enumerate(zip(unpacked(tasks), states, strict=True)):
        rng = np.random.default_rng([*seed, number])
        member = Member(Weights(state.weights, task.runtime.dtype), rng, np.empty(0, int))
        take_over(member, state.weights, state.memory)
        runtime = replace(task.runtime, n_jobs=min(task.runtime.n_jobs or threads, threads))
        learners.append(Learner(replace(task, runtime=runtime), member, lane))
    losses = train_on_chunk(learners, chunk, span, lambda: None)
    return Report([State.of(learner.member) for learner in learners], len(chunk["y"]), losses)


def follow_mean(before: Report, replicas: Sequence[Report], pushes_on: bool) -> Report:
    """The velocities' names say which weights gain momentum."""
    rows = np.array([replica.rows for replica in replicas])
    momentum = min(1 - 1 / len(replicas), MOST_MOMENTUM) * pushes_on
    states, velocities = [], []
    with np.errstate(all="ignore"):  # a network that blew up says so by its loss
        for number, (old, velocity) in enumerate(zip(before.states, before.velocities, strict=True)):
            each = [replica.states[number] for replica in replicas]
            new = State(_mean([x.weights for x in each], rows), _mean([x.memory for x in each], rows))
            velocity = dict(velocity)
            for name in velocity:
                moving = f"moving.{name}"  # where the weights are averages, the optimizer moves this copy
                array = new.memory.get(moving, new.weights[name])
                change = array - old.memory.get(moving, old.weights[name])
                velocity[name] = momentum * velocity[name] + change
                array += momentum * velocity[name]
            states.append(new)
            velocities.append(velocity)
        losses = np.average([replica.losses for replica in replicas], axis=0, weights=rows)
    return Report(states, int(rows.sum()), losses, velocities)


def _mean(each: Sequence[Mapping[str, Array]], rows: Array) -> dict[str, Array]:
    """As changes from the first, so that what no replica has changed keeps every bit."""
    means = {}
    for name, first in each[0].items():
        means[name] = first.copy()
        if first.dtype.kind == "f":
            for other, share in zip(each[1:], (rows[1:] / rows.sum()).tolist(), strict=True):
                means[name] += share * (other.get(name, first) - first)
    return means
