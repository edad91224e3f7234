"""A compiled training step, bound to a network's weights and kept from call to call."""

import zlib
from dataclasses import replace

import numpy as np

from nervo.backends import Array, Batches, place
from nervo.models.mlp.layers import as_reported
from nervo.models.network import Network
from nervo.network import Signature, graphs
from nervo.parts.scope import LENGTH_OF_FIT, STEPS_OF_FIT
from nervo.training.regimen import Data
from nervo.training.state import training_state

OPTIMIZER = "optimizer."


class Stepper:
    def __init__(self, network: Network, data: Data, capacity: int, memory: dict[str, Array]) -> None:
        self.network, self.form = network, Stepper.form_of(data, capacity)
        blueprint, runtime = as_reported(network.blueprint), network.runtime
        # The rate is given to each run, so one trace serves them all.
        blueprint = replace(blueprint, optimizer=replace(blueprint.optimizer, learning_rate=1.0))
        traced = graphs.step(blueprint, Signature.of(data))

        needed = {
            (name, variable.shape, runtime.dtype)
            for name, variable in traced.variables.items()
            if variable.role == "state" and name.startswith(OPTIMIZER)
        }
        if needed != {
            (name, x.shape, x.dtype.name) for name, x in memory.items() if name.startswith(OPTIMIZER)
        }:
            memory.clear()  # it belongs to another solver or other layers

        # Random biases seed the dropout: a draw of its own would change the order of the rows.
        biases = network.weights[f"{len(network.layers) - 1}.bias"].tobytes()
        state = training_state(traced, network.weights, memory, np.random.default_rng(zlib.crc32(biases)))
        state[STEPS_OF_FIT.node.name] = place(0, np.int32)
        state[LENGTH_OF_FIT.node.name] = place(1, runtime.dtype)
        self._rate, self._threads = state[f"{OPTIMIZER}learning_rate"], runtime.threads
        self._machine = runtime.machine(traced, state, capacity)

    @staticmethod
    def form_of(data: Data, capacity: int) -> tuple[object, ...]:
        """All that can differ between two calls on one network, and call for other code."""
        return type(data["x"]), len(data), capacity

    def __call__(self, data: Data, batches: Batches, rate: float) -> dict[str, Array]:
        self._rate[()] = rate
        return self._machine.run(data, batches, self._threads)
