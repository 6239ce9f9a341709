"""Costs as tables, with a column for each construction."""

from collections.abc import Mapping, Sequence
from typing import Any

from selfdual.costs.cost import Cost
from selfdual.views.meanings import FIGURES, MEANING, PARTS
from selfdual.views.repeats import alike_layers
from selfdual.views.tables import Table

type Costs = Mapping[str, Cost]

FEW_LAYERS = 16
BREAKDOWNS = {"links": "links_by_role", "elements": "elements_by_kind", "units": "units_by_kind"}


def summary_table(costs: Costs, full: bool = True, explained: bool = False) -> Table:
    rows: list[Sequence[Any]] = []
    for field, (label, meaning, matters) in FIGURES.items():
        figures = [getattr(cost, field) for cost in costs.values()]
        is_known = field == "least_interval" or any(figure is not None for figure in figures)
        if is_known and (full or matters):
            rows.append((label, *figures, meaning))
        if full and field in BREAKDOWNS:
            for key, row in _breakdown(costs, BREAKDOWNS[field]):
                rows.append((f"  {key}", *row, PARTS.get(key, "") if field == "links" else ""))
    return with_meanings(Table(("", *costs), rows), explained)


def with_meanings(table: Table, explained: bool) -> Table:
    """Its rows end in their meanings, which stay only if it is to be `explained`."""
    if explained:
        return Table((*table.headers, MEANING), table.rows)
    return Table(table.headers, [row[:-1] for row in table.rows])


def layer_table(costs: Costs) -> Table:
    """A layer that repeats has one row, with the figures of each copy."""
    labels = {layer: layer for layer in next(iter(costs.values())).links_by_layer}
    for name, (first, *others) in repeated_layers(costs).items():
        labels |= dict.fromkeys(others, "") | {first: f"{name} (each of {1 + len(others)})"}
    rows = [
        (label, what, *figures)
        for what in ("links", "elements")
        for layer, figures in _breakdown(costs, f"{what}_by_layer")
        if any(figures) and (label := labels.get(layer, layer))
    ]
    return Table(("layer", "", *costs), rows)


def repeated_layers(costs: Costs) -> dict[str, list[str]]:
    """Among many layers, those with like names and the same links and elements."""
    links, elements = (dict(_breakdown(costs, f"{x}_by_layer")) for x in ("links", "elements"))
    alike = alike_layers({layer: (*links[layer], *elements[layer]) for layer in links})
    return {name: own for name, own in alike.items() if own[1:] and len(links) > FEW_LAYERS}


def full_table(costs: Costs) -> Table:
    rows: list[Sequence[Any]] = []
    for field, example in vars(next(iter(costs.values()))).items():
        if isinstance(example, dict):
            rows += [(field, key, *figures) for key, figures in _breakdown(costs, field)]
        elif not isinstance(example, list):
            rows.append((field, "", *(getattr(cost, field) for cost in costs.values())))
    return Table(("figure", "part", *costs), rows)


def _breakdown(costs: Costs, field: str) -> list[tuple[str, list[int | None]]]:
    parts = [getattr(cost, field) for cost in costs.values()]
    keys = dict.fromkeys(key for part in parts for key in part)
    return [(key, [part.get(key) for part in parts]) for key in keys]
