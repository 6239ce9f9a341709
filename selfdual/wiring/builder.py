"""A circuit under construction, and the parts that every construction has."""

import math
from typing import Any

import numpy as np

from selfdual.elements.kinds import Duty, ElementKind, Firing, Operation, Port, Result, Role
from selfdual.errors import InputError
from selfdual.graph.arrays import Indices, Mask, size_of
from selfdual.graph.names import Namespace, indexed
from selfdual.hardware.fixed import Quantity
from selfdual.netlist.netlist import Netlist
from selfdual.wiring.circuit import UNCONNECTED, Circuit, ElementArray, following
from selfdual.wiring.construction import Construction
from selfdual.wiring.like_elements import ElementSorter

STROBE = Result("release strobe", Operation.ONE, (), Quantity.STROBE)


class CircuitBuilder:
    """Arrays are placed in any order, and say which of the described signals they provide."""

    def __init__(
        self, netlist: Netlist, construction: Construction, returning: Mask, last_wave: int = 1
    ) -> None:
        self.netlist, self.construction = netlist, construction
        self.sorter = ElementSorter(netlist, returning)
        self.forward = np.full(len(netlist.place), UNCONNECTED, np.int32)  # by described element
        self.backward = np.full(len(netlist.source), UNCONNECTED, np.int32)  # by described link
        # Links that carry no forward signal, and those with other elements for each wave.
        self.silent, self.one_way = np.zeros((2, len(netlist.source)), bool)
        self._arrays: list[ElementArray] = []
        self._wires: list[tuple[Any, ...]] = []

        inputs = size_of(netlist.inputs)
        terminals = np.arange(inputs + len(netlist.flat_parameters()), dtype=np.int32)
        for operation, quantity, members in (
            (Operation.INPUT, Quantity.SIGNAL, terminals[:inputs]),
            (Operation.PARAMETER, Quantity.WEIGHT, terminals[inputs:]),
        ):
            if len(members):
                self.forward[members] = self._source(operation, quantity, members)
        if len(members := terminals[self.sorter.reader[terminals] >= 0]):
            leave = Firing("receive", last_wave, (Port("gradient", Role.BACKWARD),), (), ())
            self.place(
                ElementKind("gradient", (leave,), Duty.TERMINAL, outside=True),
                members,
                self.sorter.reader[members],
            )

    def place(self, kind: ElementKind, origin: Indices, *wires: Any) -> ElementArray:
        """Add an element of this kind for each described element in `origin`.

        `wires` are columns, or blocks of them, for the kind's ports in order. Forward, backward
        and tap ports are given described links; the others are given signals. A function
        is called at the end, and gives signals whatever the port.
        """
        last = self._arrays[-1] if self._arrays else None
        before = (last.elements, last.inlets, last.signals) if last else (slice(0, 0),) * 3
        sizes = (len(origin) * each for each in (1, len(kind.ports), len(kind.results)))
        self._arrays.append(ElementArray(kind, origin, *map(following, before, sizes, strict=True)))
        self._wires.append(wires)
        return self._arrays[-1]

    def place_evaluator(self, *more: Result) -> None:
        """The loss: either an element with a link for each target, or outside the network."""
        netlist, own = self.netlist, self.netlist.output_elements
        members = np.arange(own.start, own.stop, dtype=np.int32)
        links = netlist.first_link[members]
        wires = [links[None]]
        if embedded := self.construction.embedded:
            wires.append(
                self._source(Operation.TARGET, Quantity.SIGNAL, members, Duty.TARGET, ".target")[
                    None
                ]
            )
        kind = evaluator_kind(netlist, embedded, 1, *more)
        self._evaluator = self.place(kind, members[:1], *wires)
        self.backward[links] = self._evaluator.signals.start + np.arange(len(links))

    def controls(self, count: int) -> Indices:
        return np.broadcast_to(self._evaluator.signal(STROBE.name), count)

    def finish(self) -> Circuit:
        source = np.full(self._arrays[-1].inlets.stop, UNCONNECTED, np.int32)
        inlets = {
            role: np.full(len(self.netlist.source), UNCONNECTED, np.int32)
            for role in (Role.FORWARD, Role.BACKWARD)
        }
        along = self.forward[self.netlist.source]
        signals = {Role.FORWARD: along, Role.TAP: along, Role.BACKWARD: self.backward}
        for array, wires in zip(self._arrays, self._wires, strict=True):
            column, numbers = 0, array.inlet_numbers()
            for wire in wires:
                block = np.reshape(wire() if callable(wire) else wire, (len(array), -1))
                if not block.size:
                    continue
                columns, role = (
                    slice(column, column + block.shape[1]),
                    array.kind.ports[column].role,
                )
                described = role in signals and not callable(wire)
                array.by_port(source)[:, columns] = signals[role][block] if described else block
                if described and role in inlets:
                    inlets[role][block] = numbers[:, columns]
                column = columns.stop
        forward, backward = inlets.values()
        both = (backward >= 0) & ~(self.one_way | self.silent) & self.construction.two_way
        arrays = tuple(self._arrays)
        circuit = Circuit(self.netlist, self.construction, arrays, source, forward, backward, both)
        self._validate(circuit)
        return circuit

    def _validate(self, circuit: Circuit) -> None:
        netlist, name = self.netlist, f"The {self.construction} circuit"
        for inlet in np.flatnonzero(circuit.source == UNCONNECTED)[:1].tolist():
            element, port = circuit.reader(inlet)
            raise InputError(
                f"{name} sends nothing to '{port.name}' of '{circuit.element_name(element)}'."
            )
        lost = (circuit.forward_inlet < 0) & ~self.silent
        lost |= self.sorter.returning & (circuit.backward_inlet < 0)
        for link in np.flatnonzero(lost)[:1]:
            sender = netlist.element_name(netlist.source[link])
            raise InputError(f"{name} lacks a direction of the link that leaves '{sender}'.")

    def _source(
        self,
        operation: Operation,
        quantity: Quantity,
        members: Indices,
        duty: Duty = Duty.TERMINAL,
        suffix: str = "",
    ) -> Indices:
        firing = Firing("send", 0, (), (), (Result("value", operation, (), quantity),))
        kind = ElementKind(operation.name.lower(), (firing,), duty, suffix, outside=True)
        return self.place(kind, members).signal("value")


def evaluator_kind(netlist: Netlist, embedded: bool, wave: int, *more: Result) -> ElementKind:
    names = [
        indexed(name, shape, place)
        for name, shape in netlist.outputs.items()
        for place in range(math.prod(shape))
    ]
    # An output can have any name, even `dF/dy` beside `y`.
    spare = Namespace((result.name for result in more), primed=True).fresh
    ports = [Port(spare(name), Role.FORWARD) for name in names]
    ports += [Port(spare(f"target of {name}"), Role.TARGET) for name in names if embedded]
    results = (
        Result(spare(f"dF/d{name}"), Operation.EVALUATE, (), Quantity.GRADIENT, returns=True)
        for name in names
    )
    firing = Firing("evaluate", wave, tuple(ports), ("evaluate",), (*results, *more))
    return ElementKind("evaluator", (firing,), Duty.EVALUATOR, outside=not embedded)
