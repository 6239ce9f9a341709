"""Questions that are put to a chip again and again, each set up once."""

import numpy as np

from selfdual.engines.arithmetic import Words
from selfdual.engines.chip import Chip
from selfdual.engines.choice import engine_named
from selfdual.engines.job import Learned, TrainingJob
from selfdual.graph.arrays import Floats
from selfdual.netlist.feedback import own_parameters
from selfdual.rules.losses import Evaluator
from selfdual.rules.updates import Optimiser
from selfdual.wiring.wired import Wiring

MOST_ROWS = 64  # of a probe
USES = 50  # about how often one is used


class Forward:
    """A chip's outputs. Since nothing learns, an engine may skip the backward wave."""

    def __init__(self, chip: Chip, engine: str, samples: int, may_go_on: bool = False) -> None:
        """It will be given about so many `samples` in all."""
        self._chip = chip
        self._run = engine_named(engine).trainer(
            TrainingJob(chip, {}, learns=False, samples=samples, may_go_on=may_go_on)
        )

    def __call__(self, parameters: Words, inputs: Words, targets: Words) -> Floats:
        outputs, _ = self._run(_fresh(parameters), inputs, targets, np.arange(len(inputs)))
        return self._chip.arithmetic.decode(outputs)


class Exact:
    """The outputs and the true summed gradient, in float64 with no imperfections."""

    def __init__(self, wiring: Wiring, evaluator: Evaluator, engine: str, rows: int) -> None:
        """It takes up to so many `rows` at a time."""
        training = TrainingJob(
            Chip(wiring.exact), evaluator, Optimiser(rate=1), rows, samples=USES * rows
        )
        self._run, self._own = (
            engine_named(engine).trainer(training),
            own_parameters(wiring.netlist),
        )

    def __call__(self, weights: Floats, inputs: Floats, targets: Floats) -> tuple[Floats, Floats]:
        learned, gradient = _fresh(weights[self._own]), np.zeros_like(weights)
        outputs, _ = self._run(learned, inputs, targets, np.arange(len(inputs)))
        gradient[self._own] = weights[self._own] - learned.parameters  # one step at a rate of 1
        return outputs, gradient


def _fresh(parameters: Words) -> Learned:
    return Learned(parameters.copy(), np.empty((0, len(parameters)), parameters.dtype))
