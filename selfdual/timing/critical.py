"""Which signals decide how long a sample takes."""

from collections.abc import Iterator
from typing import NamedTuple

from selfdual.timing.schedule import Schedule

MOST_HOPS_NAMED = 1000


class Hop(NamedTuple):
    """One link of the critical path."""

    link: str
    role: str
    sent: int
    arrival: int


class CriticalPath(NamedTuple):
    """From an input to the last arrival, the links for which each element waited longest."""

    links: int
    hops: list[Hop]  # the first MOST_HOPS_NAMED


def critical_path(schedule: Schedule) -> CriticalPath:
    inlets = list(waited_for(schedule))[::-1]
    return CriticalPath(len(inlets), [hop(schedule, inlet) for inlet in inlets[:MOST_HOPS_NAMED]])


def waited_for(schedule: Schedule, inlets: slice = slice(0, None)) -> Iterator[int]:
    """The latest of these inlets, the latest that its sender waited for, and so on back."""
    circuit = schedule.circuit
    arrivals = schedule.arrival[circuit.source]
    while len(ticks := arrivals[inlets]) and ticks[latest := int(ticks.argmax())] >= 0:
        yield (latest := inlets.start + latest)
        stage, row, _ = circuit.maker(circuit.source.item(latest))
        first = stage.array.number_of(row, 0)
        inlets = slice(first + stage.ports.start, first + stage.ports.stop)


def hop(schedule: Schedule, inlet: int) -> Hop:
    circuit, signal = schedule.circuit, schedule.circuit.source[inlet]
    ticks = int(schedule.sent[signal]), int(schedule.arrival[signal])
    return Hop(circuit.link_name(inlet), str(circuit.reader(inlet)[1].role), *ticks)
