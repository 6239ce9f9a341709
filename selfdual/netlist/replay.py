"""A netlist put back into a builder, so that more can be built onto it."""

import math
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from selfdual.graph.arrays import Indices
from selfdual.graph.nodes import Basic, Group
from selfdual.graph.signals import SIGNAL, Signals
from selfdual.netlist.builder import Builder
from selfdual.netlist.netlist import Netlist
from selfdual.rules.rule import Rule


def replay(netlist: Netlist, net: Builder) -> Signals:
    """Make all elements again under their names, and return the signal of each.

    The outputs are not made: an output's signal is the one that it read.
    """
    signals = np.zeros(len(netlist.place), SIGNAL)
    for group, own in netlist.spans():
        read, places = signals[netlist.source[netlist.links_into(own)]], netlist.place[own]
        if group.part in (Basic.branch, Basic.output):
            signals[own] = read
            continue
        # Positions that were dropped read any signal, and are dropped again.
        with named_like(net, group) as name:
            if isinstance(group.part, Rule):
                full = np.full((math.prod(group.shape), len(group.part.operands)), signals[0])
                full[places] = read.reshape(len(places), -1)
                made = net.apply(group.part, *full.T.reshape(-1, *group.shape), name=name)
            elif group.part is Basic.adder:
                terms = np.diff(netlist.first_link[own.start : own.stop + 1])
                dropped = np.delete(np.arange(math.prod(group.shape)), places).repeat(2)
                read = np.append(read, signals[:1].repeat(len(dropped)))
                made = net.sum_into(
                    read, np.append(places.repeat(terms), dropped), group.shape, name
                )
            elif group.part is Basic.input:
                made = net.input(group.name, group.shape)
            else:
                value = netlist.parameters[group.name]
                made = net.parameter(group.name, value, group.name in netlist.frozen)
        signals[own] = made.reshape(-1)[places]
    return signals


@contextmanager
def named_like(net: Builder, group: Group) -> Iterator[str]:
    """Enters a group's layer, and gives its name within that."""
    with net.layer("" if group.layer == net.name else group.layer):
        yield group.name.removeprefix(f"{group.layer}.")


def counterparts(netlist: Netlist, other: Netlist) -> Indices:
    """For each element, the one of the same name in `other`, which must have it."""
    spans = {(group.name, group.part): own for group, own in other.spans()}
    found = np.empty(len(netlist.place), np.int32)
    for group, own in netlist.spans():
        theirs = spans[group.name, group.part]
        found[own] = theirs.start + np.searchsorted(other.place[theirs], netlist.place[own])
    return found
