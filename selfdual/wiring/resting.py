"""The elements that need not fire when some outputs are not wanted."""

from collections.abc import Collection

import numpy as np

from selfdual.graph.arrays import Mask
from selfdual.graph.nodes import SOURCES, Basic
from selfdual.wiring.circuit import Circuit


def resting_elements(circuit: Circuit, outputs: Collection[str]) -> Mask:
    """The described elements that reach only these outputs. A sample's go by whole groups."""
    netlist = circuit.netlist
    if circuit.copies:
        graph, resting = circuit.copies.graph.without(outputs), set()
        for number, node in enumerate(graph.nodes):
            if node.feeds and not graph.readers[number].any():
                products = (feed.products.group for feed in node.feeds if feed.products)
                resting |= {node.group, node.group.branches, *products}
        found: Mask = np.repeat(
            [group in resting for group in circuit.copies.groups], np.diff(netlist.bounds)
        )
        found[netlist.source[found.repeat(np.diff(netlist.first_link))]] = True  # their own stubs
        return found
    needed = np.zeros(len(netlist.place), bool)
    for group, own in reversed(list(netlist.spans())):
        needed[own] |= group.part in SOURCES or (
            group.part is Basic.output and group.name not in outputs
        )
        operands = np.diff(netlist.first_link[own.start : own.stop + 1])
        needed[netlist.source[netlist.links_into(own)][np.repeat(needed[own], operands)]] = True
    return ~needed
