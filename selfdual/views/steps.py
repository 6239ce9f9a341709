"""A run told firing by firing."""

from collections import defaultdict
from itertools import groupby

from selfdual.errors import listing
from selfdual.graph.arrays import Floats
from selfdual.timing.schedule import HELD, NEVER, Schedule
from selfdual.views.tables import Table
from selfdual.wiring.circuit import Stage


def steps_table(schedule: Schedule, values: Floats) -> Table:
    """`values` holds one sample's value on every inlet."""
    circuit, rows = schedule.circuit, []
    # A signal's value is shown as its first reader got it.
    sent = dict(zip(circuit.source[::-1].tolist(), values[::-1].tolist(), strict=True))
    for _, stages in groupby(circuit.stages, key=lambda stage: stage.array):
        for number, stage in enumerate(stages):
            for row in range(len(stage.array)):
                start, end = (int(t[stage.firings][row]) for t in (schedule.start, schedule.end))
                if start != NEVER and (story := _story(stage, number, row, values, sent)):
                    name = circuit.element_name(stage.array.elements.start + row)
                    rows.append((start, stage.firing.wave, end, name, story))
    rows.sort(key=lambda row: row[:3])
    told = [(_ticks(start, end), name, story) for start, _, end, name, story in rows]
    return Table(("ticks", "element", "what it does"), told)


def _ticks(start: int, end: int) -> str:
    return "before 0" if start == HELD else str(start) if start == end else f"{start}-{end}"


def _story(stage: Stage, number: int, row: int, values: Floats, sent: dict[int, float]) -> str:
    array, kind, told = stage.array, stage.array.kind, defaultdict(list)
    received = array.by_port(values)[row]
    for column, port in enumerate(stage.firing.ports, stage.ports.start):
        verb = "stores" if kind.last_uses[-1][column] > number else "receives"
        told[verb].append(f"{port.name} = {received[column] + 0.0:.6g}")
    for column, result in enumerate(stage.firing.results, stage.results.start):
        if (signal := array.signals.start + column * len(array) + row) in sent:
            verb = "returns" if result.returns else "emits"
            told[verb].append(f"{result.name} = {sent[signal] + 0.0:.6g}")
        elif kind.last_uses[-1].get(len(kind.ports) + column, number) > number:
            told["stores"].append(result.kept_as or result.name)
    return "; ".join(f"{verb} {listing(items)}" for verb, items in told.items())
