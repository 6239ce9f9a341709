"""The hardware's delays, element by element."""

from collections.abc import Callable

import numpy as np

from selfdual.errors import InputError
from selfdual.graph.arrays import Indices, Mask
from selfdual.hardware.settings import Delays, ElementDelays
from selfdual.wiring.circuit import Circuit

type DelayTable = dict[str, Indices]  # each delay, for each described element


def delay_table(delays: Delays, size: int, select: Callable[[str], Mask]) -> DelayTable:
    """`select` gives those that a pattern names."""
    table = {
        name: np.broadcast_to(np.int32(getattr(delays, name)), size)
        for name in ElementDelays.model_fields
    }
    for pattern, own in delays.element.items():
        try:
            chosen = select(pattern)
        except InputError as error:
            raise InputError(f"delay.element: {error}") from None
        for name in own.model_fields_set:
            table[name] = np.where(chosen, np.int32(getattr(own, name)), table[name])
    return table


def delays_of(circuit: Circuit, delays: Delays | DelayTable) -> tuple[Indices, Indices]:
    """For each firing, the ticks that it works, and the ticks that its signals then travel.

    Whatever a construction adds for a described element has that element's delays.
    """
    netlist, table = circuit.netlist, delays
    if isinstance(table, Delays):
        table = delay_table(table, len(netlist.place), netlist.select)
    work, travel = np.zeros((2, circuit.firing_count), np.int32)
    all_alike = not any(each.strides[0] for each in table.values())
    for stage in circuit.stages:
        members = 0 if all_alike else stage.array.origin
        travel[stage.firings] = table["link"][members]
        for name in stage.firing.delays:
            work[stage.firings] += table[name][members]
    return work, travel
