"""A folded design's figures as tables and JSON."""

from collections import Counter
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from selfdual.folding.passes import Multiply, Plan
from selfdual.views.cost_tables import with_meanings
from selfdual.views.meanings import FOLDED
from selfdual.views.tables import Table

if TYPE_CHECKING:
    from selfdual.rtl.folded.fitting import FoldedCost


def cost_table(costs: Mapping[str, FoldedCost], explained: bool = False) -> Table:
    columns = [vars(each) | each.resources._asdict() for each in costs.values()]
    rows = [
        (label, *(_cell(each[field]) for each in columns), meaning)
        for field, (label, meaning, _) in FOLDED.items()
        if columns[0][field] is not None
    ]
    return with_meanings(Table(("", *costs), rows), explained)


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


def _cell(figure: float) -> float | str:
    return ("no", "yes")[figure] if isinstance(figure, bool) else round(figure, 3)
