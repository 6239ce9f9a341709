"""What a page's slider moves over a schematic."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from selfdual.timing.hazards import Clash
from selfdual.timing.schedule import HELD, NEVER, Schedule
from selfdual.timing.storage import holdings
from selfdual.views import pictures
from selfdual.views.activity import culprit, told_hazard
from selfdual.views.recording import Recording, TickRange
from selfdual.views.tables import shown


def motion(recording: Recording, ticks: TickRange | None) -> dict[str, Any]:
    """One sample's signals, work and storage, and for each sample its delay, colour and values."""
    circuit, schedule = recording.circuit, recording.schedule
    samples, (first, last) = recording.drawn(ticks)
    inlets = np.arange(len(circuit.source), dtype=np.int32)
    signals = [
        {
            "inlet": inlet,
            "link": int(circuit.links_of(inlet)),
            "name": shown(circuit.link_name(inlet)),
            "returning": bool(circuit.links_of(inlet) != inlet),
            "gradient": (role := circuit.reader(inlet)[1].role).carries_gradient,
            "colour": pictures.role_colour(role),
            "start": int(schedule.sent[circuit.source[inlet]]),
            "stop": int(schedule.arrival[circuit.source[inlet]]),
        }
        for inlet in inlets[~np.isin(schedule.sent[circuit.source], (HELD, NEVER))].tolist()
    ]
    waves = [
        {
            "late": sample * recording.interval,
            "colour": pictures.sample_colour(sample) if len(samples) > 1 else None,
            "values": values,
        }
        for sample, values in zip(samples, recording.labels(inlets, samples), strict=True)
    ]
    names = [shown(circuit.element_name(each)) for each in range(circuit.element_count)]
    found: dict[str, Any] = {
        "signals": signals,
        "works": [*_works(schedule)],
        "holds": [*_holds(schedule)],
    }
    found |= {"samples": waves, "names": names, "first": first, "last": last}
    if hazard := recording.hazard:
        on_link = hazard.kind is Clash.LINK_COLLISION
        place = f"link-{hazard.number}" if on_link else f"element-{culprit(circuit, hazard)}"
        words = shown(f"Hazard at {told_hazard(circuit, hazard)}")
        found |= {"last": min(last, hazard.tick), "hazard": [hazard.tick, place, words]}
    return found


def _works(schedule: Schedule) -> Iterator[dict[str, Any]]:
    for stage in schedule.circuit.stages:
        spans = zip(
            *(x[stage.firings].tolist() for x in (schedule.start, schedule.end)), strict=True
        )
        for element, (start, stop) in enumerate(spans, stage.array.elements.start):
            if start >= 0 and stage.firing.results:
                yield {"element": element, "start": start, "stop": max(stop, start + 0.25)}


def _holds(schedule: Schedule) -> Iterator[dict[str, Any]]:
    """Each register while it keeps a value, and an inlet that shows which."""
    circuit = schedule.circuit
    for holding in holdings(schedule):
        array, kind = holding.array, holding.array.kind
        for row, column in np.argwhere((holding.ticks() > 0) | holding.parameters()).tolist():
            register = holding.registers.start + column
            name, inlet = [*kind.registers][register], array.number_of(row, register)
            if result := kind.results_by_register.get(register):
                name = result.kept_as or name
                readers = np.flatnonzero(circuit.source == array.signal(name)[row])
                inlet = int(readers[0]) if len(readers) else -1
            start, stop = int(holding.born[row, column]), int(holding.used[row, 0])
            place = {"element": array.elements.start + row, "name": shown(name), "inlet": inlet}
            yield place | {"held": start == HELD, "start": start, "stop": stop}
