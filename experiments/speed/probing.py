"""What it costs to record a few links during a run."""

import time

import numpy as np

import selfdual as sd

NETWORK, TEN_LINKS = "784-128-10", [f"layer1.synapse[{i},{70 * i}].weight" for i in range(10)]
PROBED_SAMPLES, REPEATS = 10_000, 5


def probing():
    """The best seconds of a run with no probe and with ten, taking turns."""
    circuit = sd.wire(NETWORK)
    x = np.random.default_rng(0).normal(size=(PROBED_SAMPLES, *circuit.netlist.inputs["x"]))

    def seconds(probe):
        began = time.perf_counter()
        sd.simulate(circuit, x, probe=probe)
        return time.perf_counter() - began

    return np.min([(seconds(()), seconds(TEN_LINKS)) for _ in range(REPEATS)], axis=0).tolist()
