"""Train by steps: one compiled graph runs over the shuffled rows, for many batches a call."""

from dataclasses import dataclass, replace

import numpy as np

from nervo.backends import Array, Batches, Poll, place
from nervo.network import Signature, Traced, graphs
from nervo.parts.scope import LENGTH_OF_FIT, STEPS_OF_FIT
from nervo.training.divergence import has_blown_up
from nervo.training.lanes import Lanes
from nervo.training.monitor import Monitor
from nervo.training.regimen import History, Member, Task
from nervo.training.state import training_state

FEWEST_ROWS_PER_ROUND, MOST_ROWS_PER_ROUND = 2**14, 2**17
EXACT_CAPACITY = 256


@dataclass(frozen=True)
class Span:
    """A stretch of a longer fit: it starts with `first` of the `planned` steps taken, and ends with `last`.

    Spans of whole epochs give the very weights of one call, if each member's weights, memory and generator
    are carried from one to the next. A span knows only its own looks at held-out rows, so give it one, at
    its end, and keep the best weights outside.
    """

    first: int
    last: int
    planned: int


def capacity_for(batch_size: int | None, rows: int) -> int:
    """The batch size to compile for, which depends on the row count as little as it can."""
    if batch_size is not None and batch_size <= max(rows, EXACT_CAPACITY):
        return batch_size
    return max(1 << (rows - 1).bit_length(), 16)


def epoch_losses(outputs: dict[str, Array], batches: Batches) -> Array:
    """Each period's mean of its batches' losses and penalties, weighted by their rows."""
    values = outputs["loss"] + outputs["penalty"] if "penalty" in outputs else outputs["loss"]
    firsts = np.arange(0, len(values), batches.per_period)
    lasts = np.minimum(firsts + batches.per_period, len(values)) - 1
    rows = np.minimum(batches.period, len(batches.order) - np.arange(len(firsts)) * batches.period)
    sums = np.add.reduceat(values, firsts, dtype=float).T * batches.size
    return np.transpose((sums - values[lasts].T * (-rows % batches.size)) / rows)


def _order(member: Member, shuffle: bool | str, count: int) -> Array:
    rows = member.rows
    if shuffle == "replace":
        return rows[member.rng.integers(len(rows), size=count, dtype=np.int32)].astype(np.int32, copy=False)
    # NumPy shuffles pointer-sized items nearly twice as fast as others.
    epochs = np.tile(rows.astype(np.intp, copy=False), (-(-count // len(rows)), 1))
    for epoch in epochs if shuffle else ():
        member.rng.shuffle(epoch)
    return epochs.ravel()[:count].astype(np.int32)


def round_length(epochs_done: int, rows: int) -> int:
    """The epochs to run in one call. They grow, since it is a fit's start that needs watching."""
    return max(min(epochs_done, MOST_ROWS_PER_ROUND // rows), FEWEST_ROWS_PER_ROUND // rows, 1)


def _state(traced: Traced, member: Member, span: Span) -> dict[str, Array]:
    """Where the weights are averages, the copies that the optimizer moves wait in memory between spans."""
    state = training_state(traced, member.weights, member.memory, member.rng)
    for name in member.weights:
        if f"average.{name}" in state:
            key = f"moving.{name}"
            state.pop(key, None)
            waiting = member.memory.pop(key, None)
            if span.first and waiting is not None:
                state[name][...] = waiting
            if span.last < span.planned:
                member.memory[key] = state[name]
    return state


def descend(task: Task, lanes: Lanes, poll: Poll, span: Span | None = None) -> list[History]:
    """Train the members in place. With a `span`, it and not the regimen says for how long."""
    regimen, runtime, members = task.regimen, task.runtime, lanes.members
    rows = len(members[0].rows)
    size = min(regimen.batch_size or rows, rows)
    per_epoch = -(-rows // size)
    traced = graphs.step(task.blueprint, Signature.of(task.data))
    span = span or Span(0, regimen.allowed_steps(per_epoch), regimen.planned_steps(per_epoch))
    state = lanes.share([_state(traced, member, span) for member in members])
    state |= lanes.share([{
        STEPS_OF_FIT.node.name: place(span.first, np.int32),
        LENGTH_OF_FIT.node.name: place(span.planned, runtime.dtype),
    }])  # fmt: skip
    machine = runtime.machine(traced, state, capacity_for(regimen.batch_size, rows), lanes.width)
    monitor = Monitor(
        task, lanes, {name: state.get(f"average.{name}", state[name]) for name in members[0].weights}
    )

    steps, allowed, first_loss, reason = span.first, span.last, None, "finished"
    try:
        while steps < allowed and monitor.running.any():
            length = regimen.judge_every if monitor.needs_every_epoch else round_length(monitor.epoch, rows)
            epochs, spare = divmod(min(allowed - steps, length * per_epoch), per_epoch)
            order = lanes.stack([_order(x, regimen.shuffle, epochs * rows + spare * size) for x in members])
            batches = Batches(order, size, rows)
            outputs = machine.run(task.data, batches, runtime.threads, poll)
            steps += len(batches)
            with np.errstate(all="ignore"):
                if first_loss is None:
                    first_loss = outputs["loss"][0] + (outputs["penalty"][0] if "penalty" in outputs else 0)
                losses = epoch_losses(outputs, batches)
            monitor.record(losses, steps)
    except KeyboardInterrupt:
        reason = "interrupted"
    histories = monitor.finish(reason)
    lanes.hand_back()
    for member, history in enumerate(histories):
        if first_loss is not None and len(history.loss):
            first = lanes.lane(np.asarray(first_loss), member)
            if has_blown_up(task.blueprint, task.data, first, history.loss[-1], size):
                histories[member] = replace(history, reason="diverged")
    return histories
