"""Which elements share a module, and what the top level calls its instances, nets and ports."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np

from selfdual.elements.kinds import Duty, Operation, Port, Role
from selfdual.errors import InputError
from selfdual.graph.arrays import Indices
from selfdual.graph.names import Shape
from selfdual.graph.nodes import Basic
from selfdual.hardware.fixed import Format, span
from selfdual.rtl.design import Design
from selfdual.rtl.names import Identifiers, Texts, indices, texts
from selfdual.wiring.circuit import UNCONNECTED, ElementArray
from selfdual.wiring.like_elements import alike

ONE_WAY = -1


class Inlet(NamedTuple):
    """A port on which a unit reads a link."""

    name: str
    format: Format
    numbers: Indices
    answer: int  # the result that goes out on the same wires, or ONE_WAY
    strobes: tuple[str, str]  # the endings of the strobe that it reads, and of the one it drives


class Outlet(NamedTuple):
    """A result. It has a port of its own, and a name, only if a one-way link reads it."""

    name: str
    format: Format
    signals: Indices


@dataclass(frozen=True, eq=False)
class Unit:
    """The rows of an array that are instances of one module."""

    array: ElementArray
    rows: Indices
    title: str
    instances: Texts
    inlets: list[Inlet]  # for an input or a parameter, the one that brings its gradient
    outlets: list[Outlet]
    trains: bool


class Tensor(NamedTuple):
    """An input or an output of the network, as ports with element 0 in the lowest bits."""

    name: str
    identifier: str
    shape: Shape
    format: Format
    own: slice  # among the flat inputs or outputs
    other: Format  # of an input's gradients, or of an output's targets

    @property
    def size(self) -> int:
        return int(self.own.stop - self.own.start)


def own_bits(tensor: Tensor) -> int:
    return tensor.format.bits


def other_bits(tensor: Tensor) -> int:
    return tensor.other.bits


class Hierarchy:
    def __init__(self, design: Design) -> None:
        self.design, self.circuit = design, design.circuit
        circuit, netlist, source = self.circuit, self.circuit.netlist, self.circuit.source
        self._scope, self._stems = Identifiers(), dict[tuple[int, str], str]()
        self._indices = cache(lambda shape: "__" + indices(shape, "_"))

        # The inlet at the other end of each two-way link.
        self.opposite = np.full(len(source), UNCONNECTED, np.int32)
        self.returns = np.zeros(len(source), bool)
        forward, backward = circuit.two_way_inlets
        self.opposite[forward], self.opposite[backward] = backward, forward
        self.returns[backward] = True
        one_way = self.opposite < 0
        self._has_reader = np.zeros(circuit.signal_count, bool)
        self._has_reader[source[one_way]] = True
        self.gradient_inlet = np.full(len(netlist.place), UNCONNECTED, np.int32)
        self.gradient_inlet[circuit.gradient_inlets[0]] = circuit.gradient_inlets[1]

        self.units = [unit for array in circuit.arrays for unit in self._units(array)]

        # A one-way net is named after its sender's port, and a bus after its forward reader's.
        self.signal_nets = np.empty(circuit.signal_count, object)
        self.inlet_nets = np.empty(len(source), object)
        for unit in self.units:
            for outlet in unit.outlets:
                if outlet.name:
                    self.signal_nets[outlet.signals] = unit.instances + f"__{outlet.name}"
            for inlet in unit.inlets:
                if inlet.answer != ONE_WAY and not self.returns[inlet.numbers[0]]:
                    bus = unit.instances + f"__{inlet.name}"
                    self.inlet_nets[inlet.numbers] = bus
                    self.inlet_nets[self.opposite[inlet.numbers]] = bus
        self.inlet_nets[one_way] = self.signal_nets[source[one_way]]

        table, numbers = design.formats.table, design.formats.numbers
        chip, arriving = design.training.chip, numbers[source[circuit.output_inlets]]
        self.outputs = self._tensors(
            netlist.outputs,
            [
                (own, [table[n] for n in np.unique(arriving[own])], link.forward)
                for own, link in chip.terminals(Basic.output)
            ],
        )
        self.inputs = self._tensors(
            netlist.inputs,
            [(own, [link.forward], link.backward) for own, link in chip.terminals(Basic.input)],
        )

    def slices(self, port: str, tensors: list[Tensor], width: Callable[[Tensor], int]) -> Texts:
        """For each flat input or output, its bits in the port whose name `port` formats."""
        return np.concatenate(
            [
                f"{port.format(t.identifier)}["
                + texts(np.arange(t.size) * width(t))
                + f" +: {width(t)}]"
                for t in tensors
            ]
        )

    def _tensors(
        self, shapes: dict[str, Shape], formats: list[tuple[slice, list[Format], Format]]
    ) -> list[Tensor]:
        scope = Identifiers()
        return [
            Tensor(name, scope.fresh(name), shape, span(forms), own, other)
            for (name, shape), (own, forms, other) in zip(shapes.items(), formats, strict=True)
            if own.stop > own.start
        ]

    def _units(self, array: ElementArray) -> Iterator[Unit]:
        circuit, kind, numbers = self.circuit, array.kind, self.design.formats.numbers
        operations = {result.operation for result in kind.results}
        if kind.duty is Duty.TERMINAL and kind.ports:
            return  # its ports go into the inputs' and parameters' own modules
        if kind.duty is Duty.EVALUATOR and array is not circuit.evaluator.array:
            raise InputError(
                f"The {circuit.construction} circuit cannot be exported as Verilog: its "
                f"'{kind.name}' has no hardware form. Choose another construction."
            )
        inlets, ports = array.inlet_numbers(), kind.ports
        if kind.duty is Duty.TERMINAL:
            inlets = self.gradient_inlet[array.origin, None]
            ports = (Port("gradient", Role.BACKWARD, "link"),)
        present = inlets >= 0
        carried = np.where(present, numbers[circuit.source[inlets]].astype(np.int32), -1)
        answers = (circuit.source[self.opposite[inlets]] - array.signals.start) // len(array)
        answers = np.where(present & (self.opposite[inlets] >= 0), answers, ONE_WAY)
        read, trains = array.by_result(self._has_reader).T, np.zeros(len(array), bool)
        for update in self.design.training.updates if Operation.PARAMETER in operations else ():
            trains[update.parameters] = present[update.parameters, 0]

        instances = self._instances(array)
        made = array.by_result(numbers).T
        # An input's port for its gradient has that tensor's format, even if none arrives.
        tensor = circuit.netlist.group_of(array.origin) * (Operation.INPUT in operations)
        for same in alike(np.column_stack([carried, answers, read, trains, made, tensor])):
            rows = np.arange(len(array), dtype=np.int32)[same]
            scope, first, formats = Identifiers(), rows[0], self.design.formats.table
            own = [
                Inlet(
                    # A bus is the element's output as much as its gradient's way in.
                    scope.fresh(
                        port.name if answers[first, i] == ONE_WAY else port.answers or port.name
                    ),
                    formats[carried[first, i]],
                    inlets[rows, i],
                    int(answers[first, i]),
                    ("return", "valid") if self.returns[inlets[first, i]] else ("valid", "return"),
                )
                for i, port in enumerate(ports)
                if present[first, i]
            ]
            outlets = [
                Outlet(
                    scope.fresh(result.name) if read[first, i] else "",
                    formats[numbers[array.signal(result.name)[first]]],
                    array.signal(result.name)[rows],
                )
                for i, result in enumerate(kind.results)
            ]
            title = self._title(array)
            yield Unit(array, rows, title, instances[rows], own, outlets, bool(trains[first]))

    def _title(self, array: ElementArray) -> str:
        """What the array's module is called: `tanh`, `synapse_dual`, `adder_of_3`."""
        kind, netlist = array.kind, self.circuit.netlist
        if kind.outside or kind.duty is Duty.EVALUATOR:
            return kind.name
        part = netlist.groups[netlist.group_of(array.origin[0])].part
        terms = max(len(firing.ports) for firing in kind.firings)
        return f"{part.name}{f' of {terms}' * (isinstance(part, Basic) and terms > 1)}{kind.suffix}"

    def _instances(self, array: ElementArray) -> Texts:
        netlist, suffix = self.circuit.netlist, array.kind.suffix
        if array.kind.duty is Duty.EVALUATOR:
            return texts([f"u_{self._scope.fresh(array.kind.name)}" for _ in array.origin])
        names = np.empty(len(array), object)
        for g, rows in netlist.by_group(array.origin):
            group = netlist.groups[g]
            if (g, suffix) not in self._stems:
                self._stems[g, suffix] = f"u_{self._scope.fresh(group.name + suffix)}"
            places = netlist.place[array.origin[rows]]
            index = self._indices(group.shape)[places] if group.shape else ""
            names[rows] = self._stems[g, suffix] + index
        return names
