"""How busy a circuit is, and which signals decide how long a sample takes."""

from typing import NamedTuple

import numpy as np

from selfdual.timing.schedule import HELD, Schedule


class Hop(NamedTuple):
    """One link of the critical path."""

    link: str
    role: str
    sent: int
    arrival: int


def utilisation(schedule: Schedule, interval: int) -> tuple[float, float]:
    """In an endless stream, the mean share of ticks in which a link, and an element, is busy."""
    circuit = schedule.circuit
    carrying = (schedule.arrival - schedule.sent)[circuit.source].sum()
    working = elements = 0
    for stage in circuit.stages:
        if not stage.array.kind.outside:
            start, end = schedule.start[stage.firings], schedule.end[stage.firings]
            working += int(np.maximum(end - start, 1).sum(where=start >= 0))
            elements += len(stage.array) * (stage.firing is stage.array.kind.firings[0])
    return float(carrying / circuit.links / interval), working / max(elements, 1) / interval


def parameter_links(schedule: Schedule) -> int:
    """The links that carry only a parameter, or only the gradient that returns along one."""
    circuit = schedule.circuit
    held = schedule.arrival[circuit.source] == HELD
    returning = held[circuit.forward_inlet] & (circuit.backward_inlet >= 0)
    return int(held.sum() + (returning & ~circuit.two_way).sum())


def critical_inlets(schedule: Schedule) -> list[int]:
    """From an input to the last arrival, the inlets for which each element waited longest."""
    circuit, arrival = schedule.circuit, schedule.arrival
    stages = {(s.array, r.name): s for s in circuit.stages for r in s.firing.results}
    path, first, signals = [], 0, circuit.source
    while len(signals) and arrival[signals[latest := int(arrival[signals].argmax())]] >= 0:
        path.append(first + latest)
        element, result = circuit.sender(int(signals[latest]))
        array, row = circuit.locate(element)
        ports = stages[array, result].ports
        first = array.inlets.start + row * len(array.kind.ports) + ports.start
        signals = circuit.source[first : first + ports.stop - ports.start]
    return path[::-1]


def hop(schedule: Schedule, inlet: int) -> Hop:
    circuit, signal = schedule.circuit, schedule.circuit.source[inlet]
    ticks = int(schedule.sent[signal]), int(schedule.arrival[signal])
    return Hop(circuit.link_name(inlet), str(circuit.reader(inlet)[1].role), *ticks)
