"""Which networks are counted without being built, and their costs."""

from selfdual.costs.cost import Cost, cost_of
from selfdual.counting.census import census
from selfdual.counting.critical import critical_path
from selfdual.counting.survey import Survey
from selfdual.counting.waves import Waves
from selfdual.graph.names import Pattern
from selfdual.hardware.settings import Hardware
from selfdual.netlist.limits import most_links
from selfdual.netlist.netlist import Netlist
from selfdual.timing.schedule import Schedule
from selfdual.wiring.circuit import Circuit
from selfdual.wiring.pruning import Pruning

MOST_LINKS_RUN = 1_000_000
LINKS_FOR_EACH_NODE = 1000  # running so many takes as long as counting one node


def is_large(netlist: Netlist, hardware: Hardware, most: int = MOST_LINKS_RUN) -> bool:
    """Whether it is better counted than run, or can only be counted."""
    if any(Pattern(text).has_index for text in hardware.delay.element):
        return netlist.structure.links > most_links()
    quicker = max(most, LINKS_FOR_EACH_NODE * len(netlist.structure.graph.nodes))
    return netlist.structure.links > min(quicker, most_links())


def sampled(survey: Survey, construction: str) -> Circuit:
    return census(Waves(survey, construction)).circuit


class CostCounter:
    def __init__(self, netlist: Netlist, pruning: Pruning | None, hardware: Hardware) -> None:
        self.hardware = hardware
        self._survey = Survey(netlist, pruning, hardware.delay)
        self._whole = pruning and Survey(netlist, None, hardware.delay)

    def count(self, construction: str) -> tuple[Cost, Schedule]:
        """The costs, and the sample that they were counted off."""
        whole = sampled(self._whole, construction).links if self._whole else None
        sample = census(waves := Waves(self._survey, construction))
        path = critical_path(waves, two_way=sample.circuit.two_way_links > 0)
        return cost_of(sample, path, self.hardware, whole), sample
