"""A rate and a number of epochs that need no tuning."""

import math
from copy import replace
from functools import cached_property

import numpy as np

from selfdual.engines.arithmetic import Fixed
from selfdual.engines.chip import Chip
from selfdual.engines.choice import choose
from selfdual.engines.ticks import crossings_of
from selfdual.graph.arrays import Floats, size_of
from selfdual.graph.nodes import Basic
from selfdual.rules.losses import OF_ONE_SCORE, OF_SCORES, given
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
MOST_FINE_RATE = 2.0**-6  # a sure answer hides how stiff an unsure one is
APPROXIMATE_CAUTION = 2  # deep networks swing at the true gradient's rate if theirs is not that
FINE_TUNING = 1 / 2  # of the rate, for a network that already fits
# Where steps would round to nothing, the rate is doubled so often at most: by whether it is bold.
MOST_DOUBLINGS = {True: 3, False: 2}
LATE_ERROR, LATE_ADAM_STEP, SURVIVING_SHARE = 0.25, 0.25, 0.5
SETUP_SAMPLES = 100  # about how many the defaults are worked out from
BATCHES_TRIED, POWER_STEPS, NUDGE = 8, 3, 1e-6


def default_epochs(rows: int, batch: int) -> int:
    return min(max(math.ceil(SAMPLES * math.sqrt(batch) / rows), FEWEST_EPOCHS), MOST_EPOCHS)


def engine_for(wiring: Wiring) -> str:
    """The engine on which defaults are worked out."""
    return choose("auto", SETUP_SAMPLES * crossings_of(Chip(wiring)))


class Rates:
    """The default rate for a network. `inputs` are up to MOST_ROWS training rows."""

    def __init__(self, wiring: Wiring, recipe: Recipe, inputs: Floats, engine: str) -> None:
        self._wiring, self._recipe, self._inputs, self._engine = wiring, recipe, inputs, engine

    def chosen(self, recipe: Recipe, earlier: Recipe | None) -> Recipe:
        """`recipe` may differ in its hardware. An `earlier` run's rate stays while it suits."""
        if "rate" not in recipe.automatic or (earlier and recipe.suits_rate_of(earlier)):
            return recipe
        power = min(max(round(math.log2(self._ideal)), -23), 0)
        chip = recipe.around(self._wiring)
        if isinstance(chip.arithmetic, Fixed) and not chip.arithmetic.stochastic_updates:
            raises = range(0 if recipe.fine_tunes else MOST_DOUBLINGS[self._is_bold])
            power += next(
                (n for n in raises if self._survives(chip, 2.0 ** (power + n))), len(raises)
            )
        return replace(recipe, optimiser=replace(recipe.optimiser, rate=2.0 ** min(power, 0)))

    @cached_property
    def _ideal(self) -> float:
        recipe = self._recipe
        is_normalised, gain = self._response
        if is_normalised:
            rate = min(ADAM_RATE * math.sqrt(recipe.used_batch), MOST_ADAM_RATE)
        else:
            step = BOLD_STEP if self._is_bold else CAUTIOUS_STEP
            rate = (step if self._is_linear else SQUASHED_STEP) / self._measured[0]
        rate /= gain * (APPROXIMATE_CAUTION if self._wiring.construction.approximate else 1)
        return min(rate * FINE_TUNING, MOST_FINE_RATE) if recipe.fine_tunes else rate

    @cached_property
    def _response(self) -> tuple[bool, float]:
        """Whether the optimiser's steps ignore the gradient's size, and its step for one of 1."""
        if not (optimiser := self._recipe.optimiser).rule:
            gain = 1 / (1 - optimiser.momentum) if optimiser.name == "momentum" else 1
            return optimiser.name == "adam", gain
        small, large = np.nan_to_num(abs(optimiser.steps_for(np.array([0.01, 1]))[-1]))
        return bool(large < 10 * small), float(large) or 1

    @cached_property
    def _is_linear(self) -> bool:
        return all(is_linear(self._wiring.netlist, output) for output in self._recipe.evaluator)

    @property
    def _is_bold(self) -> bool:
        losses = self._recipe.evaluator.values()
        return self._is_linear and all(loss.is_among(OF_SCORES + OF_ONE_SCORE) for loss in losses)

    def _survives(self, chip: Chip, rate: float) -> bool:
        """Whether most of a late gradient outlives the rounding of the steps that it asks for."""
        spans = [
            (own, 0.5 ** (link.forward.fraction + 1))
            for own, link in chip.terminals(Basic.parameter)
        ]
        if self._response[0]:  # then a step is about the rate
            return all(rate * LATE_ADAM_STEP >= least for _, least in spans)
        sizes = np.abs(self._measured[1])
        kept = [sizes[own][sizes[own] * rate * LATE_ERROR >= least] for own, least in spans]
        return sum(length(each) ** 2 for each in kept) >= SURVIVING_SHARE * length(sizes) ** 2

    @cached_property
    def _measured(self) -> tuple[float, Floats]:
        """The stiffness, and a batch's gradient for errors of size 1.

        The stiffness is the largest eigenvalue of JJᵀ, where J is the Jacobian of a batch's outputs
        by the weights: how far they can move in one step, for each unit of rate and of error.
        """
        wiring, inputs, batch = self._wiring, self._inputs, self._recipe.used_batch
        weights, size = wiring.netlist.flat_parameters(), min(batch, MOST_ROWS, len(inputs))
        exact = Exact(wiring, dict.fromkeys(self._recipe.evaluator, given), self._engine, size)
        rng, found, usual = np.random.default_rng(0), [], np.empty(0)
        # A trained network's squashed output is flat on most rows, and the others decide.
        is_uneven = self._recipe.fine_tunes and not self._is_linear
        for start in range(0, len(inputs) - size + 1, size)[: None if is_uneven else BATCHES_TRIED]:
            rows = inputs[start : start + size]
            errors = rng.normal(size=(size, size_of(wiring.netlist.outputs)))
            with np.errstate(all="ignore"):
                for _ in range(POWER_STEPS):
                    outputs, gradient = exact(weights, rows, errors / length(errors))
                    usual = usual if len(usual) else gradient * batch**0.5
                    moved, _ = exact(weights + NUDGE * gradient / length(gradient), rows, errors)
                    errors = (moved - outputs) / NUDGE * length(gradient)
            found.append(length(errors) * batch / size)
        usable = [each for each in found if 0 < each < math.inf]
        usable = [max(usable)] if usable and is_uneven else usable
        return sum(usable) / len(usable) if usable else 16.0 * batch, np.nan_to_num(usual)


def length(vector: Floats) -> float:
    # Not BLAS, whose sums depend on the number of threads.
    return float(np.sqrt(np.sum(vector * vector)))
