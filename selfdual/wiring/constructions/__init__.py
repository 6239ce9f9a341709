"""The constructions by name."""

from collections.abc import Callable, Collection
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from selfdual.errors import unknown
from selfdual.netlist.netlist import Netlist
from selfdual.wiring.builder import CircuitBuilder
from selfdual.wiring.circuit import Circuit
from selfdual.wiring.constructions import loaded, loaded_twice, self_dual, unified
from selfdual.wiring.pruning import Pruning, useful_links


class Construction(NamedTuple):
    build: Callable[[CircuitBuilder], Circuit]
    has_dual_network: bool = True  # apart from the elements that go forward
    # For second derivatives: whose circuit is read as the gradient's network, and how the
    # twice-dual circuit is built from the two networks, unless this is simply applied again.
    gradient_by: str | None = None
    build_twice: Callable[[Netlist, Netlist, Collection[str]], Circuit] | None = None


CONSTRUCTIONS = {
    "self-dual": Construction(self_dual.build, has_dual_network=False),
    "loaded": Construction(
        loaded.build, gradient_by="unified-lean", build_twice=loaded_twice.build
    ),
    "unified": Construction(unified.build, gradient_by="unified"),
    "paired": Construction(partial(self_dual.build, two_way=False), has_dual_network=False),
    "loaded-embedded": Construction(partial(loaded.build, embedded=True)),
    "loaded-lean": Construction(partial(loaded.build, lean=True)),
    "unified-lean": Construction(partial(unified.build, lean=True), gradient_by="unified-lean"),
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
    builder = CircuitBuilder(netlist, construction, returning)
    circuit = replace(CONSTRUCTIONS[construction].build(builder), pruning=pruning)
    object.__setattr__(circuit, "as_wired", True)
    circuit.source.flags.writeable = False
    return circuit
