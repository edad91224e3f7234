"""A fit as rounds over chunks of rows, for when they do not all lie in this process's memory."""

from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from typing import Protocol

import numpy as np

from nervo.backends import Array, Poll
from nervo.training.descent import Span, descend
from nervo.training.divergence import has_blown_up
from nervo.training.lanes import Lanes
from nervo.training.members import run_jobs
from nervo.training.monitor import Monitor
from nervo.training.regimen import Data, History, Member, Regimen, Task

BARRED = "barred"  # in a chunk: for each row and lane, whether that lane's learner must not train on it


@dataclass(frozen=True, eq=False)
class Learner:
    """A network with a task of its own. The task's data are only a sample, to watch it by."""

    task: Task
    member: Member
    lane: int | None = None


@dataclass(frozen=True)
class Round:
    steps: int  # of the whole fit, so far
    rows: int
    losses: Array  # each learner's mean over these rows; infinite if it blew up


class Pool(Protocol):
    """Encoded rows to train on, wherever they are kept."""

    rows: int

    def steps_per_epoch(self, batch_size: int) -> int: ...

    def epoch(self, learners: Sequence[Learner], span: Span, poll: Poll) -> Generator[Round]:
        """Train in place for a span of up to one epoch. Ctrl-C leaves the weights fit to be used."""


def batch_size_of(learners: Sequence[Learner]) -> int:
    size = learners[0].task.regimen.batch_size
    assert size is not None, "one batch of all the rows cannot be had in rounds"
    return size


def train_on_chunk(learners: Sequence[Learner], chunk: Data, span: Span, poll: Poll) -> Array:
    """One pass over the chunk at most. Returns each learner's loss."""
    runtime = learners[0].task.runtime
    threads = 1 if runtime.uses_jax else runtime.threads
    data = {name: array for name, array in chunk.items() if name != BARRED}

    def job(learner: Learner, pass_on_ctrl_c: Poll) -> History:
        task, rows = learner.task, np.arange(len(chunk["y"]), dtype=np.int32)
        if learner.lane is not None:  # to keep in step, it repeats some of the rows that it may have
            if not len(allowed := rows[~chunk[BARRED][:, learner.lane]]):
                return History(np.zeros(1), np.empty(0), span.last, None, "finished")
            rows = np.resize(learner.member.rng.permutation(allowed), len(rows))
        task = replace(
            task,
            runtime=replace(runtime, n_jobs=max(threads // len(learners), 1)),
            regimen=Regimen(1, batch_size=task.regimen.batch_size, shuffle=task.regimen.shuffle),
            data=data,
        )
        lanes = Lanes([replace(learner.member, rows=rows, held_out=None)], side_by_side=False)

        def poll_both() -> None:
            poll()
            pass_on_ctrl_c()

        return descend(task, lanes, poll_both, span)[0]

    histories = run_jobs([partial(job, learner) for learner in learners], threads)
    if any(history.reason == "interrupted" for history in histories):
        raise KeyboardInterrupt
    return np.array([np.inf if x.reason == "diverged" else x.loss[-1] for x in histories])


def mean_losses(rounds: Sequence[Round]) -> Array:
    return np.asarray(np.average([x.losses for x in rounds], axis=0, weights=[x.rows for x in rounds]))


def train_in_rounds(
    learners: Sequence[Learner],
    pool: Pool,
    poll: Poll = lambda: None,
    progress: Callable[[float], None] | None = None,
) -> list[History]:
    """Train the learners in place and in step, so that each chunk is fetched once for them all."""
    regimen, size = learners[0].task.regimen, batch_size_of(learners)
    per_epoch = pool.steps_per_epoch(size)
    allowed, planned = regimen.allowed_steps(per_epoch), regimen.planned_steps(per_epoch)
    monitors = {x: Monitor(x.task, Lanes([x.member], False), x.member.weights) for x in learners}
    first_losses: dict[Learner, float] = {}
    steps, reason = 0, "finished"
    while steps < allowed and reason == "finished":
        if not (running := [learner for learner in learners if monitors[learner].running]):
            break
        rounds: list[Round] = []
        try:
            try:
                span = Span(steps, min(steps + per_epoch, allowed), planned)
                with closing(pool.epoch(running, span, poll)) as epoch:
                    for done in epoch:
                        rounds.append(done)
                        if progress:
                            progress(done.steps / allowed)
                        if not np.isfinite(done.losses).any():
                            break
            finally:  # part of a long epoch is still worth judging
                if rounds:
                    steps = rounds[-1].steps
                    first_losses = first_losses or dict(zip(running, rounds[0].losses, strict=True))
                    for learner, loss in zip(running, mean_losses(rounds), strict=True):
                        monitors[learner].record(np.array([loss]), steps)
        except KeyboardInterrupt:
            reason = "interrupted"

    def story(learner: Learner) -> History:
        (history,), task = monitors[learner].finish(reason), learner.task
        blew_up = len(history.loss) and has_blown_up(
            task.blueprint, task.data, first_losses[learner], history.loss[-1], size
        )
        return replace(history, reason="diverged") if blew_up else history

    return [story(learner) for learner in learners]
