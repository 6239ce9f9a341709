"""How busy a circuit is, and with what."""

import numpy as np

from selfdual.timing.schedule import HELD, Schedule
from selfdual.wiring.circuit import weighed


def utilisation(schedule: Schedule, interval: int) -> tuple[float, float]:
    """In an endless stream, the mean share of ticks in which a link, and an element, is busy."""
    circuit = schedule.circuit
    carrying = weighed((schedule.arrival - schedule.sent)[circuit.source], circuit.inlet_copies)
    working = elements = 0
    for stage in circuit.stages:
        if not stage.array.kind.outside:
            start, end = schedule.start[stage.firings], schedule.end[stage.firings]
            copies = circuit.row_copies(stage.array)
            working += weighed(np.maximum(end - start, 1) * (start >= 0), copies)
            elements += weighed(stage.firing is stage.array.kind.firings[0], copies)
    return carrying / circuit.links / interval, working / max(elements, 1) / interval


def parameter_links(schedule: Schedule) -> int:
    """The links that carry only a parameter, or only the gradient that returns along one."""
    circuit = schedule.circuit
    held = (schedule.arrival[circuit.source] == HELD) * circuit.inlet_copies
    forward, backward = circuit.pairs or (circuit.forward_inlet, circuit.backward_inlet)
    returning = (backward >= 0) & (forward >= 0) & (circuit.links_of(backward) == backward)
    return int(held.sum()) + weighed(returning, held[forward])
