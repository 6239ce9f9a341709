"""The number format of each signal of a circuit."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np

from selfdual.elements.kinds import Duty, Operation, Role
from selfdual.graph.arrays import Indices
from selfdual.graph.formats import Formats
from selfdual.hardware.fixed import FLOAT, STROBE, Format, Quantity
from selfdual.hardware.settings import Numbers
from selfdual.wiring.circuit import Circuit


class SignalFormats:
    """`numbers` has each signal's place in `table`, in which no format stands twice."""

    def __init__(self, circuit: Circuit, numbers: Numbers, ones: Format | None = None) -> None:
        """`ones` is for an adder's derivative, if that is not to count as any other signal."""
        netlist, copies, self._circuit = circuit.netlist, circuit.copies, circuit
        self._places: dict[Format, int] = {STROBE: 0}
        groups, by_group = copies.groups if copies else netlist.groups, [(FLOAT,) * 4]
        if numbers.formats:
            formats = Formats(copies.graph if copies else netlist.structure.graph, numbers)
            by_group = [(*formats[g], *formats.of_layer(g.layer)[:2]) for g in groups]
        table = np.array([[*map(self._place, each)] for each in by_group], np.uint16)
        self._forward, self._backward, self._signals, self._inner = (
            np.repeat(np.resize(each, len(groups)), np.diff(netlist.bounds)) for each in table.T
        )
        self.numbers = self._of_signals(None if ones is None else self._place(ones))
        self.table = [*self._places]

    def __getitem__(self, signal: int) -> Format:
        return self.table[int(self.numbers[signal])]

    @cached_property
    def bits(self) -> Indices:
        """Of each signal."""
        return self._bits(self.numbers)

    @cached_property
    def inlet_bits(self) -> Indices:
        """Of the register behind each inlet. It holds the widest gradient that its element gets."""
        circuit, found = self._circuit, self.numbers[self._circuit.source]
        returns = circuit.backward_inlet >= 0
        found[circuit.backward_inlet[returns]] = self._backward[circuit.netlist.source[returns]]
        return self._bits(found)

    def among(self, signals: Any) -> Iterator[tuple[Format, Any]]:
        """Each format that some of these have, and a mask of those."""
        own = self.numbers[signals]
        for number in np.flatnonzero(np.bincount(own.ravel())).tolist():
            yield self.table[number], own == number

    def _bits(self, numbers: Any) -> Indices:
        return np.asarray(np.array([each.bits for each in self.table], np.int8)[numbers])

    def _place(self, form: Format) -> int:
        return self._places.setdefault(form, len(self._places))

    def _of_signals(self, ones: int | None) -> Any:
        circuit, netlist = self._circuit, self._circuit.netlist
        found = np.zeros(circuit.signal_count, np.uint16)
        # A gradient that is computed has the format of the link on which it leaves.
        returns = circuit.backward_inlet >= 0
        leaving = circuit.source[circuit.backward_inlet[returns]]
        found[leaving] = self._backward[netlist.source[returns]]
        origin = np.arange(circuit.signal_count, dtype=np.int32)  # of what is only passed on
        for array in circuit.arrays:
            kind = array.kind
            for column, result in enumerate(kind.results):
                own = array.by_result(found)[column]
                if result.operation is Operation.PASS:
                    register = kind.registers[result.operands[0]]
                    if register >= len(kind.ports):
                        array.by_result(origin)[column] = array.signal(result.operands[0])
                    elif kind.ports[register].role is Role.BACKWARD:
                        own[:] = self._backward[array.origin]
                    else:
                        array.by_result(origin)[column] = array.by_port(circuit.source)[:, register]
                elif result.operation is Operation.EVALUATE:
                    own[:] = self._backward[netlist.output_elements.start + column]
                elif (
                    result.operation is Operation.ONE
                    and result.quantity is not Quantity.STROBE
                    and ones
                ):
                    own[:] = ones
                elif result.quantity is Quantity.GRADIENT:
                    np.copyto(own, self._inner[array.origin], where=own == 0)
                elif result.is_computed and (column or kind.duty is not Duty.DESCRIBED):
                    own[:] = self._signals[array.origin]  # the output may be a wide product
                elif result.quantity is not Quantity.STROBE:
                    own[:] = self._forward[array.origin]
        for _ in range(
            circuit.signal_count.bit_length()
        ):  # each round doubles the way that is known
            if np.array_equal(origin, origin := origin[origin]):
                break
        return found[origin]
