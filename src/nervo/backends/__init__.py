"""Ways to run a graph: `cpu` compiles it to machine code, and `numpy` interprets it as the reference."""

from functools import lru_cache

from nervo.backends.arrays import Interpreter
from nervo.backends.base import Array, Batches, Machine, Poll, Program, Target
from nervo.backends.cpu.layout import place
from nervo.backends.cpu.machine import CompiledProgram
from nervo.graph import Graph

__all__ = ["BACKENDS", "Array", "Batches", "Machine", "Poll", "Program", "Target", "place", "prepare"]

BACKENDS: dict[str, type[CompiledProgram] | type[Interpreter]] = {
    "cpu": CompiledProgram,
    "numpy": Interpreter,
}


@lru_cache(maxsize=128)
def prepare(graph: Graph, target: Target) -> Program:
    return BACKENDS[target.backend](graph, target)
