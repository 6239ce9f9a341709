"""Short runs beside a plan's own, with other settings. They change nothing that it learns."""

from copy import replace
from functools import cache, cached_property

import numpy as np

from selfdual.engines.choice import choose, engine_named
from selfdual.engines.job import Learned, TrainingJob
from selfdual.engines.ticks import crossings_of
from selfdual.graph.arrays import Floats
from selfdual.graph.nodes import Basic
from selfdual.training.order import Order, spread
from selfdual.training.plan import TrainingPlan
from selfdual.training.probes import Forward
from selfdual.training.settings import Recipe

SHARE = 1 / 32  # of the run's samples, for each trial
# So many crossings of a link take less time than making a trial's code, so they are always spent.
FREE_CROSSINGS, FREE_IF_UNROLLED = 2**28, 2**23
MOST_FREE_SAMPLES = 2**15
MOST_ROWS_JUDGED = 1024
STEADYING_SAMPLES, STEADYING_EPOCHS, CLEARLY = 3000, 5, 0.02


class Trials:
    def __init__(self, plan: TrainingPlan, held_out: bool = True) -> None:
        """A trial that decides anything must not be judged on the `held_out` rows."""
        self.plan, hardware, batch = plan, plan.recipe.hardware, plan.recipe.used_batch
        self._crossings = crossings_of(plan.chip)
        unrolled = hardware.flaws or hardware.numbers.rounding == "stochastic"
        free = (FREE_IF_UNROLLED if unrolled else FREE_CROSSINGS) // self._crossings
        samples = min(max(int(SHARE * plan.samples), min(free, MOST_FREE_SAMPLES)), plan.samples)
        self.samples = min(max(samples // batch, 1) * batch, plan.samples)
        judged = plan.rows.test if held_out and len(plan.rows.test) else plan.rows.training
        self.rows = judged if len(judged) <= MOST_ROWS_JUDGED else spread(judged, MOST_ROWS_JUDGED)

    def weights_after(self, recipe: Recipe, weights: Floats, samples: int) -> Floats:
        plan = self.plan
        chip = plan.chip if recipe is plan.recipe else recipe.around(plan.wiring)
        train = plan.trainer
        if recipe is not plan.recipe:
            how = plan.scorer.evaluator, recipe.optimiser, recipe.used_batch
            train = engine_named(self._engine(samples)).trainer(
                TrainingJob(chip, *how, samples=samples)
            )
        words = chip.encode(weights, Basic.parameter)[0].copy()
        learned = Learned(words, np.zeros((len(recipe.optimiser.state), len(words)), words.dtype))
        rows, order = np.unique(self._order.between(0, samples), return_inverse=True)
        inputs = chip.encode(plan.inputs[rows], Basic.input)[0]
        with np.errstate(all="ignore"):
            train(learned, inputs, chip.encode(plan.targets[rows], Basic.output)[0], order)
        return chip.arithmetic.decode(learned.parameters)

    def score(self, recipe: Recipe, weights: Floats) -> float:
        """The accuracy or r² of these weights on that chip."""
        plan, rows = self.plan, self.rows
        chip, forward = plan.chip, plan.forward
        if recipe.hardware != plan.recipe.hardware:
            chip = recipe.around(plan.wiring)
            forward = Forward(chip, self._engine(len(rows)), len(rows))
        given = (
            (weights, Basic.parameter),
            (plan.inputs[rows], Basic.input),
            (plan.targets[rows], Basic.output),
        )
        with np.errstate(all="ignore"):
            outputs = forward(*(chip.encode(*each)[0] for each in given))
        found = plan.scorer(outputs, plan.targets[rows])[plan.scorer.headline or "loss"]
        return found if np.isfinite(outputs).all() else -np.inf

    def tried(self, recipe: Recipe, weights: Floats) -> float:
        return self.score(recipe, self.weights_after(recipe, weights, self.samples))

    @cached_property
    def _order(self) -> Order:
        recipe = self.plan.recipe
        return Order(self.plan.rows.training, recipe.seed if recipe.shuffle else None)

    def _engine(self, samples: int) -> str:
        return (
            choose("auto", samples * self._crossings)
            if self.plan.engine == "reference"
            else "compiled"
        )


def steadied(plan: TrainingPlan) -> TrainingPlan:
    """A rate that was raised for a format's sake is halved while that does clearly better."""
    recipe, start, trials = plan.recipe, plan.netlist.flat_parameters(), Trials(plan, False)

    # Not a share of the run, so that a longer run has the same rate.
    samples = max(
        min(STEADYING_SAMPLES, STEADYING_EPOCHS * len(plan.rows.training)), recipe.used_batch
    )

    @cache
    def score(rate: float) -> float:
        own = replace(recipe, optimiser=replace(recipe.optimiser, rate=rate))
        return trials.score(own, trials.weights_after(own, start, samples))

    rate = recipe.optimiser.rate
    while (
        rate > plan.ideal.optimiser.rate
        and plan.scorer.headline
        and score(rate / 2) > score(rate) + CLEARLY
    ):
        rate /= 2
    return replace(plan, recipe=replace(recipe, optimiser=replace(recipe.optimiser, rate=rate)))
