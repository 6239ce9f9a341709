"""Questions that are put to a chip again and again, each set up once."""

from dataclasses import replace

import numpy as np

from selfdual.engines.arithmetic import Words
from selfdual.engines.chip import Chip
from selfdual.engines.choice import engine_named
from selfdual.engines.job import Learned, TrainingJob
from selfdual.graph.arrays import Floats
from selfdual.rules.losses import Evaluator
from selfdual.rules.updates import Optimiser
from selfdual.wiring.circuit import Circuit

MOST_ROWS = 64  # of a probe


class Forward:
    """A chip's outputs. With every parameter frozen, an engine may skip the backward wave."""

    def __init__(self, chip: Chip, engine: str) -> None:
        netlist = chip.circuit.netlist
        still = replace(netlist, frozen=frozenset(netlist.parameters))
        self._chip = replace(chip, circuit=replace(chip.circuit, netlist=still))
        self._run = engine_named(engine).trainer(TrainingJob(self._chip, {}))

    def __call__(self, parameters: Words, inputs: Words, targets: Words) -> Floats:
        outputs, _ = self._run(_fresh(parameters), inputs, targets, np.arange(len(inputs)))
        return self._chip.arithmetic.decode(outputs)


class Exact:
    """A circuit's outputs and summed gradient in float64, with no imperfections."""

    def __init__(self, circuit: Circuit, evaluator: Evaluator, engine: str) -> None:
        training = TrainingJob(Chip(circuit), evaluator, Optimiser(rate=1), MOST_ROWS)
        self._run = engine_named(engine).trainer(training)

    def __call__(self, weights: Floats, inputs: Floats, targets: Floats) -> tuple[Floats, Floats]:
        learned = _fresh(weights)
        outputs, _ = self._run(learned, inputs, targets, np.arange(len(inputs)))
        return outputs, weights - learned.parameters  # one step at a rate of 1


def _fresh(parameters: Words) -> Learned:
    return Learned(parameters.copy(), np.empty((0, len(parameters)), parameters.dtype))
