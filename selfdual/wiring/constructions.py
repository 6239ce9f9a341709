"""The constructions by name."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from selfdual.errors import unknown
from selfdual.netlist.netlist import Netlist
from selfdual.wiring import loaded, self_dual, unified
from selfdual.wiring.circuit import Circuit
from selfdual.wiring.draft import Draft
from selfdual.wiring.pruning import Pruning, useful_links

CONSTRUCTIONS: dict[str, Callable[[Draft], Circuit]] = {
    "self-dual": self_dual.build,
    "loaded": loaded.build,
    "unified": unified.build,
    "paired": partial(self_dual.build, two_way=False),
    "loaded-embedded": partial(loaded.build, embedded=True),
    "loaded-lean": partial(loaded.build, lean=True),
    "unified-lean": partial(unified.build, lean=True),
}
DEFAULT = "self-dual"
PLAIN = ("self-dual", "loaded", "unified")


def check_construction(construction: str) -> None:
    if construction not in CONSTRUCTIONS:
        raise unknown("construction", construction, CONSTRUCTIONS)


def wire(netlist: Netlist, construction: str = DEFAULT, prune: bool | Pruning = False) -> Circuit:
    check_construction(construction)
    pruning = Pruning.of(prune)
    returning = useful_links(netlist, pruning) if pruning else np.ones(len(netlist.source), bool)
    return replace(
        CONSTRUCTIONS[construction](Draft(netlist, construction, returning)), pruning=pruning
    )
