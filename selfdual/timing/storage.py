"""Storage: every value that an element holds past its arrival."""

from collections.abc import Iterator
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from selfdual.graph.arrays import Indices, Mask
from selfdual.timing.schedule import HELD, NEVER, Schedule
from selfdual.wiring.circuit import ElementArray, weighed
from selfdual.wiring.formats import SignalFormats


class Holding(NamedTuple):
    """Registers of an array that hold their values over [born, used)."""

    array: ElementArray
    registers: slice
    born: Indices  # (row, register); HELD for a parameter
    used: Indices  # (row, 1)
    copies: NDArray[Any]  # of each register

    def ticks(self) -> Indices:
        """How long each holds a sample's value."""
        return np.where(self.born >= 0, np.maximum(self.used - self.born, 0), 0)

    def depths(self, interval: int | None, samples: int | None = None) -> Indices:
        """How many samples' values each holds at most."""
        ticks = self.ticks()
        if interval is None:
            return np.minimum(ticks, 1)
        return np.asarray(np.minimum(-(-ticks // interval), samples or ticks))

    def parameters(self) -> Mask:
        """Which hold a parameter that samples go on to use."""
        return np.asarray((self.born == HELD) & (self.used >= 0))

    def numbers(self, inlets: int) -> Indices:
        """A port's register goes by its inlet's number, a result's by `inlets` + its signal's."""
        kind = self.array.kind
        if self.registers.start < len(kind.ports):
            return self.array.inlet_numbers()[:, self.registers]
        kept = kind.results[self.registers.start - len(kind.ports)]
        return inlets + self.array.signal(kept.name)[:, None]


class Stored(NamedTuple):
    values: int  # the sum over all registers of the most that each holds at once
    parameters: int  # how many of those are parameters, or computed from them alone
    depth: int  # the most that any one register holds


def holdings(schedule: Schedule) -> Iterator[Holding]:
    circuit = schedule.circuit
    for array, stages in groupby(circuit.stages, key=lambda stage: stage.array):
        if array.kind.outside:
            continue
        starts, ports = [schedule.start[stage.firings] for stage in stages], len(array.kind.ports)
        # Neighbouring ports with the same last use go together; results go one by one.
        uses = sorted(
            array.kind.last_uses[sum(int(start.max() != NEVER) for start in starts)].items()
        )
        for (firing, _), alike in groupby(uses, key=lambda use: (use[1], max(use[0], ports - 1))):
            numbers = [register for register, _ in alike]
            registers, used = slice(numbers[0], numbers[-1] + 1), starts[firing]
            if registers.start < ports:
                born = schedule.arrival[array.by_port(circuit.source)[:, registers]]
                copies = circuit.port_copies(array)[:, registers]
            else:
                born = array.by_result(schedule.sent)[registers.start - ports, :, None]
                copies = circuit.row_copies(array)[:, None]
            born = np.where(copies, born, NEVER) if circuit.copies else born
            yield Holding(array, registers, born, used[:, None], copies)


def stored(schedule: Schedule, interval: int | None = None, samples: int | None = None) -> Stored:
    """The storage for one sample at a time, or for a stream (endless by default) at `interval`."""
    values = parameters = depth = 0
    for holding in holdings(schedule):
        depths = holding.depths(interval, samples)
        parameters += weighed(holding.parameters(), holding.copies)
        values, depth = values + weighed(depths, holding.copies), max(depth, int(depths.max()))
    return Stored(values + parameters, parameters, max(depth, min(parameters, 1)))


def stored_bits(schedule: Schedule, formats: SignalFormats, interval: int | None = None) -> int:
    """The same storage as `stored` counts."""
    total = 0
    for holding in holdings(schedule):
        array, first = holding.array, holding.registers.start - len(holding.array.kind.ports)
        if first < 0:
            widths = array.by_port(formats.inlet_bits)[:, holding.registers]
        else:
            widths = array.by_result(formats.bits)[first, :, None]
        total += weighed((holding.depths(interval) + holding.parameters()) * widths, holding.copies)
    return total
