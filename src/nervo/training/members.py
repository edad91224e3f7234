"""Train any number of networks: across the cores and, if they are tiny, across the vector lanes too.

On a GPU they are batched whatever their size.
"""

import threading
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import replace
from functools import partial
from typing import TypeVar

import numpy as np

from nervo.backends import Array, Poll, place
from nervo.backends.cpu.layout import LANES
from nervo.parts.optimizers import LBFGS
from nervo.training.descent import descend
from nervo.training.lanes import Lanes
from nervo.training.lbfgs import minimize
from nervo.training.regimen import History, Member, Task
from nervo.training.spreading import dask_workers, spread

# Beyond these, one network fills the lanes well enough by itself.
MOST_WEIGHTS_IN_LANES = 512
MOST_ROWS_IN_LANES = 32
FEWEST_MEMBERS_IN_LANES = 4
MOST_MEMBERS_ON_DEVICE = 64  # at once, to bound its memory

Result = TypeVar("Result")
Job = Callable[[Poll], Result]


def run_jobs(jobs: Sequence[Job[Result]], threads: int) -> list[Result]:
    """Run jobs on a pool of threads. Each is given a `poll`, which passes Ctrl-C on to it.

    A job that catches the KeyboardInterrupt can still return what it has.
    """
    if len(jobs) == 1:
        return [jobs[0](lambda: None)]
    submitted, interrupted = threading.Event(), threading.Event()

    def poll() -> None:
        if interrupted.is_set():
            raise KeyboardInterrupt

    def start(job: Job[Result]) -> Result:
        submitted.wait()  # until then, Ctrl-C would lose the futures and so the jobs' results
        return job(poll)

    with ThreadPoolExecutor(threads) as pool:
        futures = []
        try:
            futures += [pool.submit(start, job) for job in jobs]
            submitted.set()
            # In short waits, since a library's own signal handler (Polars has one) can make a wait deaf.
            while (state := wait(futures, 0.1, "FIRST_EXCEPTION")).not_done:
                if any(future.exception() for future in state.done):
                    break
        except KeyboardInterrupt:
            if not futures:
                raise
        finally:
            interrupted.set()
            submitted.set()
        return [future.result() for future in futures]


def train(task: Task, members: Sequence[Member]) -> list[History]:
    """Train the members in place. The result does not depend on the number of threads."""
    uses_lbfgs = isinstance(task.blueprint.optimizer, LBFGS)
    side_by_side = (
        len(members) >= FEWEST_MEMBERS_IN_LANES
        and not uses_lbfgs
        and isinstance(task.data["x"], np.ndarray)
        and sum(array.size for array in members[0].weights.values()) <= MOST_WEIGHTS_IN_LANES
        and min(task.regimen.batch_size or np.inf, len(members[0].rows)) <= MOST_ROWS_IN_LANES
    )
    batched = task.runtime.uses_jax and len(members) > 1 and not uses_lbfgs
    alike: dict[tuple[int, int], list[Member]] = defaultdict(list)
    for member in members:
        alike[len(member.rows), 0 if member.held_out is None else len(member.held_out)].append(member)
    size = MOST_MEMBERS_ON_DEVICE if batched else LANES if side_by_side else 1
    groups = [same[start : start + size] for same in alike.values() for start in range(0, len(same), size)]

    threads = 1 if task.runtime.uses_jax else task.runtime.threads
    spreads = len(groups) > 1 and task.regimen.on_epoch is None and dask_workers() > 0
    task = replace(
        task, runtime=replace(task.runtime, n_jobs=1 if spreads else max(threads // len(groups), 1))
    )

    def job(group: list[Member], poll: Poll) -> list[History]:
        lanes = Lanes(group, side_by_side or batched, len(group) if batched else LANES)
        return (minimize if uses_lbfgs else descend)(task, lanes, poll)

    if spreads:
        results = []
        away = spread([partial(_trained_copies, job, group) for group in groups])
        for group, (copies, histories) in zip(groups, away, strict=True):
            results.append(histories)
            for member, trained in zip(group, copies, strict=True):
                take_over(member, trained.weights, trained.memory)
                member.rng.bit_generator.state = trained.rng.bit_generator.state
    else:
        results = run_jobs([partial(job, group) for group in groups], threads)
    by_member = {
        x: history
        for group, each in zip(groups, results, strict=True)
        for x, history in zip(group, each, strict=True)
    }
    return [by_member[member] for member in members]


def _trained_copies(
    job: Callable[[list[Member], Poll], list[History]], group: list[Member]
) -> tuple[list[Member], list[History]]:
    histories = job(group, lambda: None)
    return [replace(member, rows=member.rows[:0], held_out=None) for member in group], histories


def take_over(member: Member, weights: Mapping[str, Array], memory: Mapping[str, Array]) -> None:
    """From a copy that trained elsewhere. In place, since compiled code may be bound to the arrays."""
    for name, array in weights.items():
        member.weights[name][...] = array
    for name in member.memory.keys() - memory.keys():
        del member.memory[name]
    for name, array in memory.items():
        if name in member.memory:
            member.memory[name][...] = array
        else:
            member.memory[name] = place(array, array.dtype)
