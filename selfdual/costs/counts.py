"""Links and elements, counted off a circuit."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from selfdual.elements.kinds import Role
from selfdual.wiring.circuit import Circuit

TWO_WAY = "two-way"


@dataclass(frozen=True)
class Counts:
    """A link counts in the layer of its reader; a backward link, in that of its sender."""

    links_by_role: dict[str, int]
    links_by_layer: dict[str, int]
    elements_by_kind: dict[str, int]
    elements_by_layer: dict[str, int]

    @property
    def links(self) -> int:
        return sum(self.links_by_role.values())

    @property
    def elements(self) -> int:
        return sum(self.elements_by_kind.values())


def count(circuit: Circuit) -> Counts:
    netlist, both = circuit.netlist, len(circuit.two_way_inlets[0])
    roles = Counter({TWO_WAY: both} | dict.fromkeys(map(str, Role), 0))
    roles.subtract(dict.fromkeys((Role.FORWARD, Role.BACKWARD), both))
    kinds: Counter[str] = Counter()
    links, elements = dict.fromkeys(netlist.layers, 0), dict.fromkeys(netlist.layers, 0)
    sent = _backward_links_sent(circuit)
    for array in circuit.arrays:
        ports, inside = Counter(port.role for port in array.kind.ports), not array.kind.outside
        roles.update({role: count * len(array) for role, count in ports.items()})
        kinds[array.kind.name] += len(array) * inside
        read = ports.total() - ports[Role.BACKWARD]
        for g, rows in netlist.by_group(array.origin):
            layer, count = netlist.groups[g].layer, rows.stop - rows.start
            links[layer] += count * read + int(array.by_result(sent)[:, rows].sum())
            elements[layer] += count * inside
    return Counts(dict(+roles), links, dict(+kinds), elements)


def _backward_links_sent(circuit: Circuit) -> NDArray[np.intp]:
    """For each signal, how many one-way backward links it goes out on."""
    backward = np.zeros(len(circuit.source), bool)
    for array in circuit.arrays:
        array.by_port(backward)[:] = [port.role is Role.BACKWARD for port in array.kind.ports]
    backward[circuit.two_way_inlets[1]] = False
    return np.bincount(circuit.source[backward], minlength=circuit.signal_count)
