"""Which networks are counted without being built, and their costs."""

from functools import cache

from selfdual.costs.cost import Cost, cost_of
from selfdual.counting.census import census
from selfdual.counting.critical import critical_path
from selfdual.counting.survey import Survey
from selfdual.counting.waves import Waves
from selfdual.graph.names import Pattern
from selfdual.hardware.settings import Delays, Hardware
from selfdual.netlist.limits import most_links
from selfdual.netlist.netlist import Netlist
from selfdual.timing.schedule import Schedule
from selfdual.wiring.circuit import Circuit
from selfdual.wiring.construction import Construction
from selfdual.wiring.pruning import Pruning
from selfdual.wiring.wired import Wiring

MOST_LINKS_RUN = 1_000_000
LINKS_FOR_EACH_NODE = 1000  # running so many takes as long as counting one node


def is_large(netlist: Netlist, hardware: Hardware, most: int = MOST_LINKS_RUN) -> bool:
    """Whether it is better counted than run, or can only be counted."""
    if any(Pattern(text).has_index for text in hardware.delay.element):
        return netlist.structure.links > most_links()
    quicker = max(most, LINKS_FOR_EACH_NODE * len(netlist.structure.graph.nodes))
    return netlist.structure.links > min(quicker, most_links())


def sampled(wiring: Wiring, delays: Delays) -> Circuit:
    return census(
        Waves(Survey(wiring.netlist, wiring.pruning, delays), wiring.construction)
    ).circuit


class CostCounter:
    def __init__(self, netlist: Netlist, pruning: Pruning | None, hardware: Hardware) -> None:
        self.netlist, self.pruning, self.hardware = netlist, pruning, hardware
        self._survey = cache(lambda netlist, pruning: Survey(netlist, pruning, hardware.delay))

    def count(self, construction: Construction) -> tuple[Cost, Schedule]:
        """The costs, and the sample that they were counted off."""
        netlist, whole = construction.prepared(self.netlist), None
        if self.pruning:
            whole = census(Waves(self._survey(netlist, None), construction)).circuit.links
        sample = census(waves := Waves(self._survey(netlist, self.pruning), construction))
        return cost_of(sample, critical_path(waves), self.hardware, whole), sample
