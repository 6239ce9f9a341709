"""A comparison's answer, in a few sentences that are made from its figures."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from selfdual.views.cost_tables import Costs
from selfdual.views.tables import shown


class Merit(NamedTuple):
    """How to speak of having the least of a figure."""

    verb: str
    best: str
    amount: str  # after `best`
    alone: str  # where nothing is compared


MERITS = {
    "wires": Merit("needs", "the fewest wires", "{:,}", "{:,} wires"),
    "forward_ticks": Merit("answers", "soonest", "in {:,} ticks", "in {:,} ticks"),
    "round_trip_ticks": Merit(
        "returns", "gradients soonest", "in {:,} ticks", "gradients in {:,} ticks"
    ),
    "least_interval": Merit(
        "has",
        "the best throughput",
        "a sample every {:,} ticks",
        "room for a sample every {:,} ticks",
    ),
}


def findings(costs: Costs) -> str:
    name, cost = next(iter(costs.items()))
    told = [_least(costs, figure, merit) for figure, merit in MERITS.items()]
    return " ".join(filter(None, [*told, _costliest(cost.links_by_layer, f"the links of {name}")]))


def folded_findings(costs: Mapping[str, Any], ticks_by_layer: Mapping[str, int]) -> str:
    told = [
        _least(costs, "wires", MERITS["wires"]),
        _least(costs, "ticks_per_sample", MERITS["least_interval"]),
        _costliest(ticks_by_layer, "the multipliers' time"),
    ]
    return " ".join(filter(None, told))


def _least(costs: Mapping[str, Any], figure: str, merit: Merit) -> str:
    """Who has the least of a figure, and what the others have."""
    values = {name: x for name, cost in costs.items() if (x := getattr(cost, figure)) is not None}
    if not values:
        return ""
    least, *others = sorted({*values.values()})
    *first, last = winners = [name for name, each in values.items() if each == least]
    amount = merit.amount.format(least)
    if len(winners) == len(costs):
        return f"{'Each' if first else 'It'} {merit.verb} {merit.alone.format(least)}."
    who = " and ".join(filter(None, [", ".join(first), last]))
    ends = " to ".join(dict.fromkeys(map(shown, others[:1] + others[-1:])))
    told = f"{who} {_agreeing(merit.verb, len(winners))} {merit.best}: {amount}"
    return f"{told[0].upper()}{told[1:]}{f', against {ends}' * bool(ends)}."


def _agreeing(verb: str, subjects: int) -> str:
    return verb if subjects == 1 else "have" if verb == "has" else verb.removesuffix("s")


def _costliest(by_layer: Mapping[str, int], whole: str) -> str:
    layers = {name: x for name, x in by_layer.items() if x and name not in ("input", "output")}
    if len(layers) < 2:
        return ""
    layer = max(layers, key=layers.__getitem__)
    share = layers[layer] / sum(by_layer.values())
    return f"The layer that costs most is {layer}, with {share:.0%} of {whole}."
