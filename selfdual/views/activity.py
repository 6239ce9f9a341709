"""What happens in each row of a timeline, and when."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from selfdual.graph.arrays import Mask
from selfdual.timing.hazards import Clash, Hazard
from selfdual.timing.schedule import HELD, NEVER, Schedule
from selfdual.timing.storage import holdings
from selfdual.views.recording import Recording, TickRange
from selfdual.views.rows import Grain, Row, rows_of
from selfdual.wiring.circuit import Circuit

WORKING, STORING = "working", "storing"
RESOLUTION = 2000  # gaps finer than this share of a round trip cannot be seen


class Span(NamedTuple):
    row: int
    what: str  # the role of a signal, WORKING or STORING
    start: int  # HELD for a value that was loaded before tick 0
    stop: int
    sample: int = 0
    value: str = ""


@dataclass(frozen=True)
class Activity:
    """One circuit's part of a timeline. It keeps nothing of the circuit, which may be huge."""

    title: str
    grain: Grain
    rows: list[tuple[str, bool, int]]  # the name, whether of links, and how many
    spans: list[Span]
    samples: Sequence[int]
    window: TickRange
    hazard: tuple[int, int | None, str] | None  # its tick, row and description


def activity(
    recording: Recording, chosen: Mask, ticks: TickRange | None, grain: Grain, most: int
) -> Activity | None:
    """None if this grain takes more than `most` rows."""
    circuit, schedule, (samples, window) = (
        recording.circuit,
        recording.schedule,
        recording.drawn(ticks),
    )
    if (rows := rows_of(circuit, chosen, grain, most)) is None:
        return None
    of_inlet = _row_of(rows, True, len(circuit.source))[circuit.links_of(np.arange(len(chosen)))]
    of_element = _row_of(rows, False, circuit.element_count)
    first = _merged(schedule, [*_signals(schedule, of_inlet), *_elements(schedule, of_element)])

    alone = np.array([row.of_links and len(row.members) == 1 for row in rows] + [False])
    told = np.flatnonzero(alone[of_inlet]).astype(np.int32)
    keys = [(int(of_inlet[inlet]), circuit.reader(inlet)[1].role) for inlet in told.tolist()]
    spans = []
    for sample, labels in zip(samples, recording.labels(told, samples), strict=True):
        values, late = dict(zip(keys, labels, strict=True)), sample * recording.interval
        for span in first:
            span = span._replace(sample=sample, value=values.get(span[:2], ""))  # type: ignore[arg-type]
            if span.start != HELD:
                spans.append(span._replace(start=span.start + late, stop=span.stop + late))
            elif sample == samples[0]:
                spans.append(span)

    marked = None
    if hazard := recording.hazard:
        on_link = hazard.kind is Clash.LINK_COLLISION
        row = int(of_inlet[hazard.number] if on_link else of_element[culprit(circuit, hazard)])
        marked = hazard.tick, row if row >= 0 else None, told_hazard(circuit, hazard)
    names = [(row.name, row.of_links, len(row.members)) for row in rows]
    return Activity(_title(recording, samples), grain, names, spans, samples, window, marked)


def culprit(circuit: Circuit, hazard: Hazard) -> int:
    """The element that was busy, or whose register was overwritten."""
    if hazard.kind is Clash.BUSY_ELEMENT:
        return hazard.number
    signal = hazard.number - len(circuit.source)
    return (circuit.reader(hazard.number) if signal < 0 else circuit.sender(signal))[0]


def told_hazard(circuit: Circuit, hazard: Hazard) -> str:
    first, second = hazard.samples
    who = f"sample {first}" if first == second else f"samples {first} and {second}"
    return f"tick {hazard.tick:,}, {who}: {hazard.kind} at {hazard.place(circuit)}"


def element_times(schedule: Schedule) -> Iterator[tuple[str, slice, Any, Any]]:
    """WORKING or STORING, some elements, and from when until when; negative if never."""
    for stage in schedule.circuit.stages:
        ticks = schedule.start[stage.firings], schedule.end[stage.firings]
        yield WORKING, stage.array.elements, *ticks
    for holding in holdings(schedule):
        used = holding.used[:, 0]
        born = np.where(holding.ticks() > 0, holding.born, holding.used).min(axis=1)
        yield STORING, holding.array.elements, np.where(born < used, born, NEVER), used


def _title(recording: Recording, samples: Sequence[int]) -> str:
    circuit = recording.circuit
    title = f"{circuit.title}: {circuit.links:,} links, {recording.schedule.ticks:,} ticks"
    if recording.samples == 1:
        return title
    some = f"{len(samples):,} of " * (len(samples) < recording.samples)
    return f"{title}; {some}{recording.samples:,} samples at interval {recording.interval:,}"


def _row_of(rows: list[Row], of_links: bool, size: int) -> Any:
    found = np.full(size, -1, np.int16)
    for number, row in enumerate(rows):
        if row.of_links == of_links:
            found[row.members] = number
    return found


def _signals(schedule: Schedule, of_inlet: Any) -> Iterator[tuple[str, Any]]:
    circuit = schedule.circuit
    for array in circuit.arrays:
        for role, columns in array.kind.columns.items():
            rows, signals = (
                array.by_port(each).T[columns].ravel() for each in (of_inlet, circuit.source)
            )
            sent = schedule.sent[signals]
            yield role, _distinct(rows, sent, schedule.arrival[signals], sent != NEVER)


def _elements(schedule: Schedule, of_element: Any) -> Iterator[tuple[str, Any]]:
    for what, elements, start, stop in element_times(schedule):
        yield what, _distinct(of_element[elements], start, stop, start >= 0)


def _distinct(rows: Any, start: Any, stop: Any, happens: Mask) -> Any:
    """As (row, start, stop) columns, without those that repeat the one before."""
    keep = happens & (rows >= 0)
    keep[1:] &= (rows[1:] != rows[:-1]) | (start[1:] != start[:-1]) | (stop[1:] != stop[:-1])
    return np.stack([rows[keep], start[keep], stop[keep]])


def _merged(schedule: Schedule, parts: list[tuple[str, Any]]) -> list[Span]:
    """One sample's spans, with those of a row that overlap made into one."""
    spans, gap = [], schedule.ticks // RESOLUTION
    for what in dict.fromkeys(what for what, _ in parts):
        found = np.unique(np.hstack([part for own, part in parts if own == what]), axis=1)
        for row in np.unique(found[0]).tolist():
            _, start, stop = found[:, found[0] == row]
            reach = np.maximum.accumulate(stop)
            apart = (start[1:] >= reach[:-1] + gap) | (start[:-1] == HELD)
            starts, stops = start[np.append(True, apart)], reach[np.append(apart, True)]
            spans += [
                Span(row, what, *ticks)
                for ticks in zip(starts.tolist(), stops.tolist(), strict=True)
            ]
    return spans
