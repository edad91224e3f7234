"""Prediction: any number of rows, in bounded memory, from any number of threads."""

from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

import numpy as np

from nervo.backends import Array, Batches, Machine, place
from nervo.graph.shapes import with_rows
from nervo.network import Traced
from nervo.parts.scope import LENGTH_OF_FIT, RANDOM_KEY, STEPS_OF_FIT, STEPS_TAKEN
from nervo.training.runtime import Runtime
from nervo.training.state import settings

# One batch size for every call, so that one row gets the very same arithmetic as a million.
CAPACITY = 96
MOST_ROWS_AT_ONCE = 128 * CAPACITY
PRODUCTS_PER_THREAD = 3e7  # with fewer, starting a thread costs more than it saves
_IN_ORDER = np.arange(MOST_ROWS_AT_ONCE, dtype=np.int32)


def inference_state(traced: Traced, weights: Mapping[str, Array], dtype: str) -> dict[str, Array]:
    counters = {x.node.name: place(0, np.int32) for x in (STEPS_TAKEN, STEPS_OF_FIT, RANDOM_KEY)}
    return {**counters, LENGTH_OF_FIT.node.name: place(1, dtype), **settings(traced, dtype), **weights}


class Predictor:
    def __init__(self, traced: Traced, weights: Mapping[str, Array], runtime: Runtime) -> None:
        self._traced, self._runtime = traced, runtime.for_prediction()
        self._state = inference_state(traced, weights, runtime.dtype)
        self._products_per_row = sum(array.size for array in weights.values())
        self._idle: list[Machine] = []
        self._idle_for_one: list[tuple[Array, Callable[[], dict[str, Array]]]] = []

    def __call__(self, x: Any) -> Array:
        rows = x.shape[0]
        if rows == 1 and isinstance(x, np.ndarray):
            return self._run_one(x)
        if rows <= MOST_ROWS_AT_ONCE and rows * self._products_per_row < 2 * PRODUCTS_PER_THREAD:
            return self._run(x)
        threads = max(min(self._runtime.threads, int(rows * self._products_per_row / PRODUCTS_PER_THREAD)), 1)
        size = min(MOST_ROWS_AT_ONCE, -(-rows // threads))
        y = np.empty(with_rows(self._traced.graph.outputs[0][1].shape, rows), self._runtime.dtype)

        def fill(start: int) -> None:
            y[start : start + size] = self._run(x[start : start + size])

        with _pool(threads) as pool:
            list(pool.map(fill, range(0, rows, size)))
        return y

    def _run_one(self, x: Array) -> Array:
        """Setting up a run costs several times one row's arithmetic, so a ready one is kept."""
        try:
            row, run = self._idle_for_one.pop()
        except IndexError:
            row = np.empty(x.shape, self._runtime.dtype)
            machine = self._runtime.machine(self._traced, self._state, CAPACITY)
            run = machine.repeater({"x": row}, Batches(_IN_ORDER[:1], CAPACITY, MOST_ROWS_AT_ONCE))
        row[...] = x
        y = run()["y"].copy()
        self._idle_for_one.append((row, run))
        return y

    def _run(self, x: Any) -> Array:
        try:
            machine = self._idle.pop()
        except IndexError:
            machine = self._runtime.machine(self._traced, self._state, CAPACITY)
        y = machine.run({"x": x}, Batches(_IN_ORDER[: x.shape[0]], CAPACITY, MOST_ROWS_AT_ONCE))["y"]
        self._idle.append(machine)
        return y


@contextmanager
def _pool(threads: int) -> Iterator[ThreadPoolExecutor]:
    pool = ThreadPoolExecutor(threads)
    try:
        yield pool
    finally:
        pool.shutdown(cancel_futures=True)  # so that Ctrl-C need not wait for the rest
