"""Wiring a network by hand: one element at a time, or a whole array of them."""

from dataclasses import replace
from itertools import islice

from selfdual.errors import NAMES_LISTED, listing, notice
from selfdual.graph.builder import GraphBuilder
from selfdual.netlist.netlist import Netlist
from selfdual.netlist.structure import Structure


class Builder(GraphBuilder):
    """Makes a netlist. Each method takes and returns arrays of signals, and broadcasts.

    >>> net = Builder()
    >>> a, b = net.input("a"), net.input("b")
    >>> net.output("d", net.multiplier(net.adder(a, b), a))
    >>> net.build()
    <network network: 6 links>

    Branch points are put in wherever a signal has several readers, and elements that reach no
    output are dropped.
    """

    def build(self) -> Netlist:
        """The network. It says which elements reach no output, since those are left out."""
        netlist = self.netlist()
        if not (names := list(islice(netlist.structure.unreached(), NAMES_LISTED + 1))):
            return netlist
        notice(note := f"These elements reach no output, and were left out: {listing(names)}.")
        return replace(netlist, notes=(*netlist.notes, note))

    def netlist(self) -> Netlist:
        """The same in silence, for front ends that make more elements than they need."""
        structure, frozen = Structure(self.name, self.graph()), frozenset(self.frozen)
        return Netlist(self.name, structure, dict(self.parameters), frozen, tuple(self.notes))
