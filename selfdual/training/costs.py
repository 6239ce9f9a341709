"""What training takes in ticks, links and storage."""

from typing import NamedTuple

from selfdual.engines.ticks import ticks_of
from selfdual.timing.hazards import Overlap
from selfdual.timing.storage import stored
from selfdual.training.plan import TrainingPlan


class Costs(NamedTuple):
    ticks: int
    interval: int  # between the samples of a batch
    links: int | None  # None in a folded design, as is the next
    stored_values: int | None  # in the circuit, parameters included
    optimiser_values: int  # what the optimiser keeps beside them


def costs(plan: TrainingPlan) -> Costs | None:
    """With the ticks of one epoch. None if a sample clashes with itself.

    A batch's samples overlap at the least safe interval, and the next batch waits for the last.
    """
    recipe, delays = plan.recipe, plan.recipe.hardware.delay
    ticks = ticks_of(plan.chip)
    interval = alone = ticks.one_at_a_time(delays)
    if recipe.used_batch > 1 or delays.turnaround:
        overlap = Overlap(ticks, recipe.hardware)
        if (least := overlap.nearest_safe(1, recipe.used_batch)) is None:
            return None
        interval = least if recipe.used_batch > 1 else alone
    rows, netlist = len(plan.rows.training), plan.netlist
    batches = -(-rows // recipe.used_batch)
    trained = sum(netlist.parameters[name].size for name in netlist.trainable)
    return Costs(
        batches * alone + (rows - batches) * interval,
        interval,
        ticks.circuit.links,
        stored(ticks, interval, recipe.used_batch).values,
        trained * len(recipe.optimiser.state),
    )
