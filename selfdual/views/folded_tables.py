"""A folded design's figures as tables and JSON."""

from collections import Counter
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from selfdual.folding.passes import Multiply, Plan
from selfdual.views.tables import Table

if TYPE_CHECKING:
    from selfdual.rtl.folded.fitting import FoldedCost


def cost_table(costs: Mapping[str, FoldedCost]) -> Table:
    columns = [_rows(each) for each in costs.values()]
    return Table(["", *costs], [[row, *(each[row] for each in columns)] for row in columns[0]])


def layer_table(plans: Mapping[str, Plan]) -> Table:
    """The ticks for which each layer has the shared multipliers."""
    ticks = {name: Counter[str]() for name in plans}
    for name, plan in plans.items():
        for each in (each for each in plan.passes if isinstance(each, Multiply)):
            ticks[name][each.layer] += each.loops.ticks
    layers = next(iter(ticks.values()))
    rows = [[layer, *(each[layer] for each in ticks.values())] for layer in layers]
    return Table(["ticks on the multipliers", *plans], rows)


def folded_json(cost: FoldedCost) -> dict[str, Any]:
    return vars(cost) | {"resources": cost.resources._asdict()}


def _rows(cost: FoldedCost) -> dict[str, Any]:
    rows = {
        "buses": cost.buses,
        "wires": cost.wires,
        "shared multipliers": cost.multipliers,
        "memory bits": cost.memory_bits,
        "ticks per sample": cost.ticks_per_sample,
        "ticks per prediction": cost.ticks_per_prediction,
        "multiplier utilisation": round(cost.multiplier_utilisation, 3),
        "DSP blocks": cost.resources.dsp,
        "RAM blocks": cost.resources.ram_blocks,
        "LUTs": cost.resources.luts,
    }
    return rows if cost.fits is None else rows | {"fits": "yes" if cost.fits else "no"}
