"""The hardware's delays, element by element."""

import numpy as np

from selfdual.errors import InputError
from selfdual.graph.arrays import Indices
from selfdual.hardware.settings import Delays, ElementDelays
from selfdual.wiring.circuit import Circuit


def delays_of(circuit: Circuit, delays: Delays) -> tuple[Indices, Indices]:
    """For each firing, the ticks that it works, and the ticks that its signals then travel.

    Whatever a construction adds for a described element has that element's delays.
    """
    size = len(circuit.netlist.place)
    table = {
        name: np.broadcast_to(np.int32(getattr(delays, name)), size)
        for name in ElementDelays.model_fields
    }
    for pattern, own in delays.element.items():
        try:
            chosen = circuit.netlist.select(pattern)
        except InputError as error:
            raise InputError(f"delay.element: {error}") from None
        for name in own.model_fields_set:
            table[name] = np.where(chosen, np.int32(getattr(own, name)), table[name])
    work, travel = np.zeros((2, circuit.firing_count), np.int32)
    for stage in circuit.stages:
        members = stage.array.origin if delays.element else 0
        travel[stage.firings] = table["link"][members]
        for name in stage.firing.delays:
            work[stage.firings] += table[name][members]
    return work, travel
