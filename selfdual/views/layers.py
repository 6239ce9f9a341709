"""Layers in the order of the forward wave, several together where there are too many to draw."""

from itertools import batched

import numpy as np

from selfdual.graph.arrays import Indices
from selfdual.graph.nodes import Basic
from selfdual.netlist.netlist import Netlist
from selfdual.views.repeats import repeated_blocks
from selfdual.wiring.circuit import Circuit


def bands(circuit: Circuit, most: int, by_block: bool = False) -> tuple[Indices, list[str]]:
    """The band of each group, and the bands' names: at most `most`, and last the outputs'.

    With `by_block`, a block and its repeats stay together.
    """
    netlist = circuit.netlist
    inside = [group for group in netlist.groups if group.part is not Basic.output]
    # By its last element: a layer's first can be a shared weight's branch point, which comes early.
    ends = {group.layer: group.rank for group in sorted(inside, key=lambda group: group.rank)}
    if circuit.twice_dual:  # its netlist has the backward wave too, which ends in the first layer
        ends |= _ends_before_loss(netlist)
    layers = sorted(ends, key=lambda layer: ends[layer])
    by_block &= len(layers) > most
    units = repeated_blocks(layers) if by_block else [(layer, [layer]) for layer in layers]
    runs = list(batched(units, -(-len(units) // most), strict=False))
    band = {layer: i for i, run in enumerate(runs) for _, own in run for layer in own}
    names = [run[0][0] if len(run) == 1 else f"{run[0][0]} to {run[-1][0]}" for run in runs]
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
