"""Train any number of networks: across the cores and, if they are tiny, across the vector lanes too.

On a GPU they are batched whatever their size.
"""

import threading
from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import replace
from functools import partial
from typing import TypeVar

import numpy as np

from nervo.backends import Poll
from nervo.backends.cpu.layout import LANES
from nervo.parts.optimizers import LBFGS
from nervo.training.descent import descend
from nervo.training.lanes import Lanes
from nervo.training.lbfgs import minimize
from nervo.training.regimen import History, Member, Task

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
    task = replace(task, runtime=replace(task.runtime, n_jobs=max(threads // len(groups), 1)))

    def job(group: list[Member], poll: Poll) -> list[History]:
        lanes = Lanes(group, side_by_side or batched, len(group) if batched else LANES)
        return (minimize if uses_lbfgs else descend)(task, lanes, poll)

    results = run_jobs([partial(job, group) for group in groups], threads)
    by_member = {
        x: history
        for group, each in zip(groups, results, strict=True)
        for x, history in zip(group, each, strict=True)
    }
    return [by_member[member] for member in members]
