"""A network and the way in which it is wired. Its circuit is built only if that is asked for."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

from selfdual.netlist.feedback import described
from selfdual.netlist.netlist import Netlist
from selfdual.wiring.building import wire
from selfdual.wiring.circuit import Circuit, Ends
from selfdual.wiring.construction import Construction
from selfdual.wiring.constructions import CONSTRUCTIONS
from selfdual.wiring.constructions.self_dual import self_dual
from selfdual.wiring.pruning import Pruning


@dataclass(frozen=True, eq=False)
class Wiring(Ends):
    netlist: Netlist  # with the construction's feedback weights
    construction: Construction = self_dual
    pruning: Pruning | None = None
    built: Circuit | None = None  # if it came as a circuit
    altered: bool = False  # whether that may differ from what the construction makes

    def __post_init__(self) -> None:
        if not self.built:
            object.__setattr__(self, "netlist", self.construction.prepared(self.netlist))
        if self.pruning:
            self.pruning.ends(self.netlist)  # refuses unknown names

    @classmethod
    def of(cls, circuit: Circuit) -> Self:
        how = circuit.construction, circuit.pruning
        return cls(circuit.netlist, *how, circuit, altered=not circuit.as_wired)

    def with_netlist(self, netlist: Netlist) -> Self:
        """The same network with other values, or with more of them frozen."""
        built = self.built and replace(self.built, netlist=netlist)
        return replace(self, netlist=netlist, built=built)

    @cached_property
    def exact(self) -> Wiring:
        """Itself, if its gradient is known to be the true one."""
        if self.construction.name in CONSTRUCTIONS:
            return self
        return Wiring(described(self.netlist), pruning=self.pruning)

    @cached_property
    def circuit(self) -> Circuit:
        return self.built or wire(self.netlist, self.construction, self.pruning or False)
