"""A rate and a number of epochs that need no tuning. Neither depends on the hardware."""

import math
from copy import replace

import numpy as np

from selfdual.engines.chip import Chip
from selfdual.engines.choice import choose
from selfdual.engines.ticks import crossings_of
from selfdual.graph.arrays import Floats, size_of
from selfdual.rules.losses import OF_ONE_SCORE, OF_SCORES, Evaluator, given
from selfdual.rules.updates import Optimiser
from selfdual.training.outputs import is_linear
from selfdual.training.probes import MOST_ROWS, Exact
from selfdual.training.settings import Recipe
from selfdual.wiring.wired import Wiring

SAMPLES = 50_000  # of online training
FEWEST_EPOCHS, MOST_EPOCHS = 5, 2_000
# The rate times the stiffness. Squared error diverges above 2, and cross-entropy bends less;
# the margin is for the stiffness growing as the network learns.
CAUTIOUS_STEP, BOLD_STEP = 0.125, 0.5
SQUASHED_STEP = 2.0**-5  # a softmax starts out flat, and stiffens most
ADAM_RATE, MOST_ADAM_RATE = 2.0**-9, 2.0**-7
SETUP_SAMPLES = 100  # about how many the defaults are worked out from
BATCHES_TRIED, POWER_STEPS, NUDGE = 8, 3, 1e-6


def default_epochs(rows: int, batch: int) -> int:
    return min(max(math.ceil(SAMPLES * math.sqrt(batch) / rows), FEWEST_EPOCHS), MOST_EPOCHS)


def engine_for(wiring: Wiring) -> str:
    """The engine on which defaults are worked out."""
    return choose("auto", SETUP_SAMPLES * crossings_of(Chip(wiring)))


def with_rate(
    recipe: Recipe, earlier: Recipe | None, wiring: Wiring, inputs: Floats, engine: str
) -> Recipe:
    """A rate that was not given is chosen, unless the `earlier` run's still suits."""
    if "rate" not in recipe.automatic or (earlier and recipe.suits_rate_of(earlier)):
        return recipe
    rate = default_rate(
        wiring, recipe.evaluator, recipe.optimiser, recipe.used_batch, inputs, engine
    )
    return replace(recipe, optimiser=replace(recipe.optimiser, rate=rate))


def default_rate(
    wiring: Wiring,
    evaluator: Evaluator,
    optimiser: Optimiser,
    batch: int,
    inputs: Floats,
    engine: str,
) -> float:
    """A power of two, which is a shift in hardware. `inputs` are up to MOST_ROWS training rows."""
    if optimiser.name == "adam":
        rate = min(ADAM_RATE * math.sqrt(batch), MOST_ADAM_RATE)
    else:
        bold = all(loss.is_among(OF_SCORES + OF_ONE_SCORE) for loss in evaluator.values())
        linear = all(is_linear(wiring.netlist, output) for output in evaluator)
        step = (BOLD_STEP if bold else CAUTIOUS_STEP) if linear else SQUASHED_STEP
        rate = step / _stiffness(wiring, evaluator, batch, inputs, engine)
        if optimiser.name == "momentum":
            rate *= 1 - optimiser.momentum
    return 2.0 ** min(max(round(math.log2(rate)), -23), 0)


def _stiffness(
    wiring: Wiring, evaluator: Evaluator, batch: int, inputs: Floats, engine: str
) -> float:
    """The largest eigenvalue of JJᵀ, where J is the Jacobian of a batch's outputs by the weights.

    It is how far the outputs can move in one step, for each unit of rate and of error.
    """
    weights, size = wiring.netlist.flat_parameters(), min(batch, MOST_ROWS, len(inputs))
    exact = Exact(wiring, dict.fromkeys(evaluator, given), engine, size)
    rng, found = np.random.default_rng(0), []
    for start in range(0, len(inputs) - size + 1, size)[:BATCHES_TRIED]:
        rows = inputs[start : start + size]
        errors = rng.normal(size=(size, size_of(wiring.netlist.outputs)))
        with np.errstate(all="ignore"):
            for _ in range(POWER_STEPS):
                outputs, gradient = exact(weights, rows, errors / length(errors))
                moved, _ = exact(weights + NUDGE * gradient / length(gradient), rows, errors)
                errors = (moved - outputs) / NUDGE * length(gradient)
        found.append(length(errors) * batch / size)
    usable = [each for each in found if 0 < each < math.inf]
    return sum(usable) / len(usable) if usable else 16.0 * batch


def length(vector: Floats) -> float:
    # Not BLAS, whose sums depend on the number of threads.
    return float(np.sqrt(np.sum(vector * vector)))
