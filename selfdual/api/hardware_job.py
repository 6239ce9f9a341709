"""How a design learns: as its network was trained, or else by plain SGD on the squared error."""

import math
from collections.abc import Mapping
from copy import replace

import numpy as np

from selfdual.api.samples import sample_count, side_by_side
from selfdual.engines.chip import Chip
from selfdual.engines.job import TrainingJob
from selfdual.errors import InputError
from selfdual.graph.arrays import Floats
from selfdual.rules.updates import Optimiser
from selfdual.training import defaults
from selfdual.training.order import spread
from selfdual.training.probes import MOST_ROWS
from selfdual.training.settings import Recipe, TrainingOptions
from selfdual.training.trained import recipe_of

MOST_BATCH = 2**20
ANY_DEFAULT_RATE = 2.0**-6  # Each is a power of two, which costs only a shift.
USUAL_DEVIATION = 0.4  # of a column that is scaled to within ±1


def recipe_for(chip: Chip, options: TrainingOptions) -> Recipe:
    wiring, earlier = chip.wiring, recipe_of(chip.netlist)
    batch = options.get("batch")
    if batch is not None and not (isinstance(batch, int | np.integer) and 1 <= batch <= MOST_BATCH):
        raise InputError(f"The batch must be 1 to {MOST_BATCH:,} samples, not {batch!r}.")
    if options.get("optimiser"):  # which asks for plain SGD
        options = options | {"l1": 0.0, "l2": 0.0, "regulariser": {}}
    if not (options.get("loss") or earlier.losses):
        options = options | {"loss": "squared-error"}
    recipe = earlier.with_training(options, wiring.losses)
    if not earlier.losses or options.get("loss"):  # each output's error counts in full
        recipe = replace(recipe, losses=tuple(replace(t, weight=1.0) for t in recipe.losses))
    return recipe


def job_for(chip: Chip, recipe: Recipe, rows: Mapping[str, Floats]) -> TrainingJob:
    """A rate that was left open is measured on these inputs, or on random ones."""
    wiring, earlier = chip.wiring, recipe_of(chip.netlist)
    shapes, rng = chip.netlist.inputs, np.random.default_rng(0)
    count = sample_count(rows) if rows else MOST_ROWS
    chosen = spread(np.arange(count), MOST_ROWS)
    usual = {
        name: rng.normal(0, USUAL_DEVIATION, (len(chosen), math.prod(shape)))
        for name, shape in shapes.items()
    }
    given = {name: each[chosen % len(each)] for name, each in rows.items()}
    probe = side_by_side(usual | given, shapes, len(chosen))
    rates = defaults.Rates(wiring, recipe, probe, defaults.engine_for(wiring))
    recipe = rates.chosen(replace(recipe, hardware=chip.hardware), earlier)
    return TrainingJob(chip, recipe.evaluator, recipe.optimiser, recipe.used_batch)


def counted_job(chip: Chip, options: TrainingOptions, plain: bool = False) -> TrainingJob:
    """A job for which no rate has to be measured. With `plain`, it is SGD in any case."""
    recipe = recipe_for(chip, options)
    optimiser = Optimiser(rate=recipe.optimiser.rate) if plain else recipe.optimiser
    if "rate" in recipe.automatic:
        optimiser = replace(optimiser, rate=ANY_DEFAULT_RATE)
    return TrainingJob(chip, recipe.evaluator, optimiser, recipe.used_batch)
