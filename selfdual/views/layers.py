"""Layers in the order of the forward wave, several together where there are too many to draw."""

import numpy as np

from selfdual.graph.arrays import Indices
from selfdual.graph.nodes import Basic
from selfdual.netlist.netlist import Netlist
from selfdual.wiring.circuit import Circuit


def bands(circuit: Circuit, most: int) -> tuple[Indices, list[str]]:
    """The band of each group, and the bands' names: at most `most`, and last the outputs'."""
    netlist = circuit.netlist
    inside = [group for group in netlist.groups if group.part is not Basic.output]
    # By its last element: a layer's first can be a shared weight's branch point, which comes early.
    ends = {group.layer: group.rank for group in sorted(inside, key=lambda group: group.rank)}
    if circuit.twice_dual:  # its netlist has the backward wave too, which ends in the first layer
        ends |= _ends_before_loss(netlist)
    layers = sorted(ends, key=lambda layer: ends[layer])
    size = -(-len(layers) // most)
    band = {layer: i // size for i, layer in enumerate(layers)}
    runs = [layers[i : i + size] for i in range(0, len(layers), size)]
    names = [run[0] if len(run) == 1 else f"{run[0]} … {run[-1]}" for run in runs]
    numbers = [len(runs) if g.part is Basic.output else band[g.layer] for g in netlist.groups]
    return np.array(numbers, np.int32), [*names, "output"]


def _ends_before_loss(netlist: Netlist) -> dict[str, int]:
    """Each layer's last rank among the groups that F, the first output, depends on."""
    needed = np.zeros(len(netlist.place), bool)
    needed[netlist.output_elements.start] = True
    ends: dict[str, int] = {}
    for group, own in reversed(list(netlist.spans())):
        if needed[own].any():
            needed[netlist.source[netlist.links_into(own)]] = True
            if group.part is not Basic.output:
                ends.setdefault(group.layer, group.rank)
    return ends
