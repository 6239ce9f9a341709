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
    netlist, both = circuit.netlist, circuit.two_way_links
    roles = Counter({TWO_WAY: both} | dict.fromkeys(map(str, Role), 0))
    roles.subtract(dict.fromkeys((Role.FORWARD, Role.BACKWARD), both))
    kinds: Counter[str] = Counter()
    links, elements = np.zeros((2, len(netlist.layers)), np.int64)
    layers = np.array([netlist.layers[group.layer] for group in netlist.groups])
    sent = _backward_links_sent(circuit)
    for array in circuit.arrays:
        inside = circuit.row_copies(array) * (not array.kind.outside)
        kinds[array.kind.name] += int(inside.sum())
        own = array.by_result(sent).sum(axis=0)
        for role, columns in array.kind.columns.items():
            read = array.by_port(circuit.inlet_copies)[:, columns].sum(axis=1)
            roles[role] += int(read.sum())
            own += read * (role is not Role.BACKWARD)
        cuts = np.searchsorted(array.origin, netlist.bounds)
        present = np.flatnonzero(np.diff(cuts))
        for totals, each in (links, own), (elements, inside):
            np.add.at(totals, layers[present], np.add.reduceat(each, cuts[present], dtype=np.int64))
    by_layer = (dict(zip(netlist.layers, each.tolist(), strict=True)) for each in (links, elements))
    return Counts(dict(+roles), next(by_layer), dict(+kinds), next(by_layer))


def _backward_links_sent(circuit: Circuit) -> NDArray[np.int64]:
    """For each signal, how many one-way backward links it goes out on."""
    backward = np.zeros(len(circuit.source), bool)
    for array in circuit.arrays:
        array.by_port(backward)[:, array.kind.columns.get(Role.BACKWARD, [])] = True
    backward[circuit.two_way_inlets[1]] = False
    sent = np.zeros(circuit.signal_count, np.int64)
    np.add.at(sent, circuit.source[backward], circuit.inlet_copies[backward].astype(np.int64))
    return sent
