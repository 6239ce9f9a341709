"""Hazards by arithmetic: sample n is the schedule shifted by n intervals."""

from collections.abc import Iterator
from enum import IntEnum
from functools import cached_property
from itertools import permutations
from typing import Any, NamedTuple

import numpy as np

from selfdual.graph.arrays import Mask
from selfdual.hardware.settings import Hardware
from selfdual.timing.schedule import NEVER, Schedule
from selfdual.timing.storage import holdings
from selfdual.wiring.circuit import Circuit


class Clash(IntEnum):
    LINK_COLLISION = 0
    BUSY_ELEMENT = 1
    OVERWRITTEN_STORAGE = 2

    def __str__(self) -> str:
        return self.name.lower().replace("_", " ")


class Hazard(NamedTuple):
    """Hazards sort by their fields, and the least is the first."""

    tick: int
    kind: Clash
    number: int  # of the link, the element or the register
    samples: tuple[int, int]

    def place(self, circuit: Circuit) -> str:
        """The name of the link, element or register."""
        if self.kind is Clash.LINK_COLLISION:
            return circuit.link_name(self.number)
        if self.kind is Clash.BUSY_ELEMENT:
            return circuit.element_name(self.number)
        if self.number < len(circuit.source):
            element, (register, *_) = circuit.reader(self.number)
        else:
            element, register = circuit.sender(self.number - len(circuit.source))
        return f"{circuit.element_name(element)}.{register}"


class Conflicts(NamedTuple):
    """Places in use over [start, stop), which something else asks for at `asked`."""

    kind: Any
    number: Any
    start: Any
    stop: Any
    asked: Any
    same: Any  # whether that is the same use by another sample


class Overlap:
    """Which intervals between samples are safe for a schedule."""

    def __init__(self, schedule: Schedule, hardware: Hardware) -> None:
        self.schedule, self.hardware = schedule, hardware
        self._conflicts = Conflicts(*np.concatenate([*self._links(), *self._elements()], axis=1))

    def first_hazard(self, interval: int, samples: int) -> Hazard | None:
        """The hazard that a run of so many samples meets first."""
        kind, number, start, stop, asked, same = self._conflicts
        # The one that asks is `later` samples behind the one that is there, or ahead if negative.
        least = np.maximum(-((asked - start) // interval), np.where(same, 1, 1 - samples))
        most = np.minimum((stop - 1 - asked) // interval, samples - 1)
        later = np.minimum(np.maximum(least, 0), most)
        found = np.stack([asked + np.maximum(later, 0) * interval, kind, number, abs(later)])
        candidates = [found[:, least <= most]]
        if (depth := self.hardware.storage.depth) and depth < samples:
            for holding in holdings(self.schedule):
                lost = holding.ticks() > depth * interval
                ticks = holding.born[lost].astype(np.int64) + depth * interval
                numbers = holding.numbers(len(self.schedule.circuit.source))[lost]
                columns = np.broadcast_arrays(ticks, Clash.OVERWRITTEN_STORAGE, numbers, depth)
                candidates.append(np.stack(columns))
        hazards = np.concatenate(candidates, axis=1)
        if not hazards.size:
            return None
        tick, clash, place, apart = hazards[:, np.lexsort(hazards[::-1])[0]].tolist()
        return Hazard(tick, Clash(clash), place, (0, apart))

    def is_safe(self, interval: int, samples: int | None = None) -> bool:
        """For a run of so many samples; by default an endless stream."""
        if interval < self._least_for_storage(samples):
            return False
        return not self._clashing_offsets[: samples and samples * interval : interval].any()

    def least_interval(self) -> int | None:
        """For an endless stream. None if a sample clashes with itself, so that none is safe."""
        return self.nearest_safe(1)

    def nearest_safe(self, interval: int, samples: int | None = None) -> int | None:
        """The safe interval closest to this one; of two as close, the longer."""
        if self._clashing_offsets[0]:
            return None
        least = self._least_for_storage(samples)
        if self.is_safe(interval := max(interval, least), samples):
            return interval
        # Neighbouring samples must not clash. The last offset is beyond all clashes, so is safe.
        candidates = least + np.flatnonzero(~self._clashing_offsets[least:])[::-1]
        by_distance = candidates[np.argsort(abs(candidates - interval), kind="stable")]
        return next(each for each in map(int, by_distance) if self.is_safe(each, samples))

    def _least_for_storage(self, samples: int | None) -> int:
        """The least interval at which no register is overwritten."""
        depth = self.hardware.storage.depth
        if not depth or (samples and samples <= depth):
            return 1
        return max(-(-self._longest_hold // depth), 1)

    @cached_property
    def _clashing_offsets(self) -> Mask:
        """For each number of ticks, whether two samples that start so far apart clash."""
        _, _, start, stop, asked, same = self._conflicts
        low, high = start - asked + same, stop - 1 - asked
        nearest, farthest = np.maximum(np.maximum(low, -high), 0), np.maximum(high, -low)
        real = low <= high
        size = int(farthest[real].max(initial=0)) + 2
        opened = np.bincount(nearest[real], minlength=size)
        return np.cumsum(opened - np.bincount(farthest[real] + 1, minlength=size)) > 0

    @cached_property
    def _longest_hold(self) -> int:
        return max((int(each.ticks().max()) for each in holdings(self.schedule)), default=0)

    def _links(self) -> Iterator[Any]:
        circuit, sent, arrival = self.schedule.circuit, self.schedule.sent, self.schedule.arrival
        kind = Clash.LINK_COLLISION
        for array in circuit.arrays:
            signals = array.by_port(circuit.source)
            start = np.where(array.by_port(circuit.inlet_copies), sent[signals], NEVER)
            links = circuit.links_of(array.inlet_numbers())
            yield _distinct(kind, links, start, arrival[signals], start, same=True)
        real = circuit.inlet_copies[circuit.two_way_inlets[0]] != 0
        links, returning = (each[real] for each in circuit.two_way_inlets)
        for there, asking in permutations((circuit.source[links], circuit.source[returning])):
            stop = arrival[there] + self.hardware.delay.turnaround
            yield _distinct(kind, links, sent[there], stop, sent[asking], same=False)

    def _elements(self) -> Iterator[Any]:
        schedule = self.schedule
        by_array: dict[Any, list[slice]] = {}
        for stage in schedule.circuit.stages:
            by_array.setdefault(stage.array, []).append(stage.firings)
        for array, firings in by_array.items():
            elements = np.arange(array.elements.start, array.elements.stop, dtype=np.int32)
            for there in firings:
                start = schedule.start[there]
                stop = np.maximum(schedule.end[there], start + 1)
                for asking in firings:
                    asked, same = schedule.start[asking], there == asking
                    yield _distinct(Clash.BUSY_ELEMENT, elements, start, stop, asked, same)


def _distinct(kind: Clash, number: Any, start: Any, stop: Any, asked: Any, same: bool) -> Any:
    """Conflicts as columns, without rows that repeat the one above under a higher number."""
    keep = (start >= 0) & (asked >= 0)
    differs = (start[1:] != start[:-1]) | (stop[1:] != stop[:-1]) | (asked[1:] != asked[:-1])
    keep[1:] &= differs | (number[1:] < number[:-1])
    kept = np.flatnonzero(keep)
    columns = (each.reshape(-1)[kept] for each in (number, start, stop, asked))
    return np.stack(np.broadcast_arrays(kind, *columns, same), dtype=np.int64)
