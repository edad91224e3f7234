"""Ways to run a graph: `cpu` compiles it, `numpy` is the reference, and `jax` reaches a GPU."""

from collections.abc import Callable
from functools import lru_cache

from nervo.backends.arrays import Interpreter
from nervo.backends.base import Array, Batches, Machine, Poll, Program, Target
from nervo.backends.cpu.layout import place
from nervo.backends.cpu.machine import CompiledProgram
from nervo.backends.devices import find_device
from nervo.graph import Graph

__all__ = ["BACKENDS", "Array", "Batches", "Machine", "Poll", "Program", "Target", "place", "prepare"]


def _on_jax(graph: Graph, target: Target) -> Program:
    device = find_device(target.device)
    from nervo.backends.jax import JaxProgram  # JAX is an extra, and slow to import

    return JaxProgram(graph, target, device)


BACKENDS: dict[str, Callable[[Graph, Target], Program]] = {
    "cpu": CompiledProgram,
    "numpy": Interpreter,
    "jax": _on_jax,
}


@lru_cache(maxsize=128)
def prepare(graph: Graph, target: Target) -> Program:
    return BACKENDS[target.backend](graph, target)
