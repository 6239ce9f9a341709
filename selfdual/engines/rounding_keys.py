"""What each signal's stochastic rounding draws by: its group, its role and its index.

None of them depends on the construction, or on how many elements share a multiplier.
"""

from zlib import crc32

import numpy as np

from selfdual.elements.kinds import Operation
from selfdual.graph.arrays import Indices
from selfdual.graph.nodes import Group
from selfdual.hardware.draws import Purpose, salt, site
from selfdual.hardware.settings import Delays
from selfdual.timing.schedule import HELD, schedule
from selfdual.wiring.circuit import Circuit


class RoundingKeys:
    """By signal. One that is made from parameters alone is drawn for `once` in a batch."""

    def __init__(self, circuit: Circuit, seed: int) -> None:
        netlist, ticks = circuit.netlist, schedule(circuit, Delays())
        self.sites, self.salts = np.zeros((2, circuit.signal_count), np.int64)
        self.once = np.zeros(circuit.signal_count, bool)
        names = np.array([_number(group.name) for group in netlist.groups])
        for stage in circuit.stages:
            array, kind = stage.array, stage.array.kind
            held = ticks.arrival[array.by_port(circuit.source)] == HELD
            for column, result in enumerate(stage.firing.results, stage.results.start):
                origin: Indices = array.origin
                role, own = result.kept_as or result.name, array.signal(result.name)
                if result.operation is Operation.EVALUATE:
                    origin, role = np.array([netlist.output_elements.start + column]), "dF/dy"
                elif not result.is_computed:
                    continue
                elif max(read := [kind.registers[n] for n in result.operands], default=-1) < len(
                    kind.ports
                ):
                    self.once[own] = held[:, read].all(axis=1)
                self.once[own] |= ticks.start[stage.firings] == HELD
                sites = site(seed, Purpose.ROUNDING, names ^ _number(role))
                self.sites[own] = sites[netlist.group_of(origin)]
                self.salts[own] = salt(netlist.place[origin].astype(np.int64))


def site_of(seed: int, group: Group, role: str) -> int:
    """The same for one group alone."""
    return int(site(seed, Purpose.ROUNDING, _number(group.name) ^ _number(role)))


def _number(name: str) -> int:
    return crc32(name.encode(errors="backslashreplace"))
