"""A circuit under construction, and the parts that every construction has."""

import math
from typing import Any

import numpy as np

from selfdual.hardware.fixed import Quantity
from selfdual.netlist.names import indexed
from selfdual.netlist.netlist import Indices, Mask, Netlist, size_of
from selfdual.wiring.circuit import UNCONNECTED, Bank, Circuit, following
from selfdual.wiring.families import Families
from selfdual.wiring.kinds import Does, Firing, Kind, Port, Result, Role


class Draft:
    """Banks are placed in any order, and say which of the described signals they provide."""

    def __init__(
        self, netlist: Netlist, construction: str, returning: Mask, last_wave: int = 1
    ) -> None:
        self.netlist, self.construction = netlist, construction
        self.families = Families(netlist, returning)
        self.forward = np.full(len(netlist.place), UNCONNECTED, np.int32)  # by described element
        self.backward = np.full(len(netlist.source), UNCONNECTED, np.int32)  # by described link
        self._banks: list[Bank] = []
        self._wires: list[tuple[Any, ...]] = []

        inputs = size_of(netlist.inputs)
        terminals = np.arange(inputs + len(netlist.flat_parameters()), dtype=np.int32)
        for does, quantity, members in (
            (Does.INPUT, Quantity.SIGNAL, terminals[:inputs]),
            (Does.PARAMETER, Quantity.WEIGHT, terminals[inputs:]),
        ):
            if len(members):
                self.forward[members] = self._source(does, quantity, members)
        if len(members := terminals[self.families.reader[terminals] >= 0]):
            leave = Firing("receive", last_wave, (Port("gradient", Role.BACKWARD),), (), ())
            self.place(
                Kind("gradient", (leave,), outside=True), members, self.families.reader[members]
            )

    def place(self, kind: Kind, origin: Indices, *wires: Any) -> Bank:
        """Add an element of this kind for each described element in `origin`.

        `wires` are columns, or blocks of them, for the kind's ports in order. Forward, backward
        and tap ports are given described links; the others are given signals. A function
        is called at the end, and gives signals whatever the port.
        """
        last = self._banks[-1] if self._banks else None
        before = (last.elements, last.inlets, last.signals) if last else (slice(0, 0),) * 3
        sizes = (len(origin) * each for each in (1, len(kind.ports), len(kind.results)))
        self._banks.append(Bank(kind, origin, *map(following, before, sizes, strict=True)))
        self._wires.append(wires)
        return self._banks[-1]

    def place_evaluator(self, embedded: bool, *more: Result) -> Bank:
        """The loss: either an element with a link for each target, or outside the network."""
        netlist, own = self.netlist, self.netlist.output_elements
        members = np.arange(own.start, own.stop, dtype=np.int32)
        links = netlist.first_link[members]
        wires = [links[None]]
        if embedded:
            wires.append(self._source(Does.TARGET, Quantity.SIGNAL, members, ".target")[None])
        bank = self.place(evaluator_kind(netlist, embedded, 1, *more), members[:1], *wires)
        self.backward[links] = bank.signals.start + np.arange(len(links))
        return bank

    def finish(self, two_way: bool = False) -> Circuit:
        source = np.empty(self._banks[-1].inlets.stop, np.int32)
        inlets = {
            role: np.full(len(self.netlist.source), UNCONNECTED, np.int32)
            for role in (Role.FORWARD, Role.BACKWARD)
        }
        along = self.forward[self.netlist.source]
        signals = {Role.FORWARD: along, Role.TAP: along, Role.BACKWARD: self.backward}
        for bank, wires in zip(self._banks, self._wires, strict=True):
            column, numbers = 0, bank.inlet_numbers()
            for wire in wires:
                block = np.reshape(wire() if callable(wire) else wire, (len(bank), -1))
                if not block.size:
                    continue
                columns, role = slice(column, column + block.shape[1]), bank.kind.ports[column].role
                described = role in signals and not callable(wire)
                bank.by_port(source)[:, columns] = signals[role][block] if described else block
                if described and role in inlets:
                    inlets[role][block] = numbers[:, columns]
                column = columns.stop
        forward, backward = inlets.values()
        return Circuit(
            self.netlist, self.construction, tuple(self._banks), source, forward, backward, two_way
        )

    def _source(
        self, does: Does, quantity: Quantity, members: Indices, suffix: str = ""
    ) -> Indices:
        firing = Firing("send", 0, (), (), (Result("value", does, (), quantity),))
        kind = Kind(does.name.lower(), (firing,), suffix, outside=True)
        return self.place(kind, members).signal("value")


def evaluator_kind(netlist: Netlist, embedded: bool, wave: int, *more: Result) -> Kind:
    names = [
        indexed(name, shape, place)
        for name, shape in netlist.outputs.items()
        for place in range(math.prod(shape))
    ]
    taken = {result.name for result in more}

    def spare(name: str) -> str:
        """Primed if need be: an output can have any name, even `dF/dy` beside `y`."""
        while name in taken:
            name += "'"
        taken.add(name)
        return name

    ports = [Port(spare(name), Role.FORWARD) for name in names]
    ports += [Port(spare(f"target of {name}"), Role.TARGET) for name in names if embedded]
    results = (Result(spare(f"dF/d{name}"), Does.EVALUATE, (), Quantity.GRADIENT) for name in names)
    firing = Firing("evaluate", wave, tuple(ports), ("evaluate",), (*results, *more))
    return Kind("evaluator", (firing,), None, not embedded)
