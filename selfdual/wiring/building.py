"""From a network and a construction to a circuit."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from selfdual.graph.arrays import Mask
from selfdual.graph.nodes import Group
from selfdual.netlist.netlist import Netlist
from selfdual.wiring.builder import STROBE, CircuitBuilder
from selfdual.wiring.circuit import Circuit
from selfdual.wiring.construction import Construction
from selfdual.wiring.constructions import DEFAULT, ConstructionSource, construction_of
from selfdual.wiring.element import Element, Sort
from selfdual.wiring.like_elements import LikeElements
from selfdual.wiring.placing import place
from selfdual.wiring.pruning import Pruning, useful_links


def wire(
    netlist: Netlist, construction: ConstructionSource = DEFAULT, prune: bool | Pruning = False
) -> Circuit:
    how, pruning = construction_of(construction), Pruning.of(prune)
    netlist = how.prepared(netlist)
    circuit = replace(
        built(netlist, how, useful_links(netlist, pruning), pruning).finish(), pruning=pruning
    )
    object.__setattr__(circuit, "as_wired", True)
    circuit.source.flags.writeable = False
    return circuit


def built(
    netlist: Netlist,
    construction: Construction,
    returning: Mask,
    pruning: Pruning | None = None,
    groups: Sequence[Group] = (),
) -> CircuitBuilder:
    """With all elements placed. `returning` marks the links that carry a backward signal.

    A sample gives the `groups` that its own stand for.
    """
    builder = CircuitBuilder(netlist, construction, returning)

    def element_for(like: LikeElements) -> Element | None:
        if like.is_feedback or not like.wanted:
            return None
        name = netlist.groups[netlist.group_of(like.members[0])].name
        return construction.element(Sort.of(like.part, like.wanted), name)

    elements = [(like, element_for(like)) for like in builder.sorter]
    strobes = [STROBE] * any(each.is_controlled for _, each in elements if each)
    if construction.evaluator_first:
        builder.place_evaluator(*strobes)
    for like, element in elements:
        place(builder, like, element)
    if not construction.evaluator_first:
        builder.place_evaluator(*strobes)
    if construction.two_way:
        deaf = [not construction.listens(each, bool(pruning)) for each in groups or netlist.groups]
        if any(deaf):
            builder.one_way |= np.repeat(deaf, np.diff(netlist.bounds))[netlist.source]
    return builder
