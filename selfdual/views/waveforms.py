"""Value change dumps, for GTKWave, Surfer and the like. One tick is one nanosecond."""

import re
from collections.abc import Iterator
from itertools import chain
from typing import Any

import numpy as np
from vcd import VCDWriter

from selfdual.engines.chip import Chip
from selfdual.files import FilePath, replacing
from selfdual.graph.arrays import Floats
from selfdual.hardware.fixed import STROBE, Format
from selfdual.timing.schedule import HELD
from selfdual.views.tables import shown
from selfdual.views.traces import Traces

ONE_BIT = Format(1, 0)


class _Exact(float):
    """pyvcd asks for 16 digits, and some floats need 17."""

    def __format__(self, _: str) -> str:
        return repr(self)


def write_vcd(path: FilePath, traces: Traces, chip: Chip) -> None:
    pieces = traces.pieces()
    first = next(pieces)
    formats = _formats(traces, chip, first[1][0])
    mixed = chip.hardware.numbers.layer or chip.hardware.numbers.products
    scales = [each and 2**each.fraction for each in formats]

    def word(column: int, value: float) -> Any:
        scale = scales[column]
        return round(value * scale) if scale else _Exact(value)

    with replacing(path) as scratch, scratch.open("w", encoding="utf-8", newline="\n") as file:
        writer = VCDWriter(file, "1 ns", date="", comment=_comment(chip), version="selfdual")
        buses, strobes = [], []
        for column, (scope, form) in enumerate(zip(_scopes(traces), formats, strict=True)):
            role, held = traces.roles[column].replace("-", "_"), traces.sent[column] == HELD
            start = word(column, first[1][0, column]) if held else None
            kind, bits = ("wire", form.bits) if form else ("real", None)
            buses.append(writer.register_var(scope, role, kind, bits, init=start))
            if form and mixed:
                writer.register_var(scope, f"{role}_fraction", "parameter", 8, init=form.fraction)
            strobes.append(writer.register_var(scope, f"{role}_strobe", "wire", 1, init=0))
        for tick, column, arrives, value in _changes(traces, chain([first], pieces)):
            writer.change(strobes[column], tick, arrives)
            if arrives:
                writer.change(buses[column], tick, word(column, value))
        writer.close(traces.recording.last_tick + 1)


def _changes(traces: Traces, pieces: Iterator[Any]) -> Iterator[tuple[int, int, int, float]]:
    """In order of time: the tick, the column, whether its strobe rises or falls, and the value."""
    recording, timed = traces.recording, np.flatnonzero(traces.sent != HELD)
    pending: list[Any] = [np.empty(0, int)] * 4
    for samples, values in pieces:
        ticks = traces.arrival[timed] + samples[:, None] * recording.interval
        ticks, columns, values = np.broadcast_arrays(ticks, timed, values[:, timed])
        arrived = ticks <= recording.last_tick
        # Where the next sample arrives in the very next tick, the strobe stays up.
        followed = (samples[:, None] + 1 < recording.samples) & (ticks < recording.last_tick)
        falls = arrived & ~(followed & (recording.interval == 1))
        rising = ticks[arrived], columns[arrived], np.ones_like(ticks[arrived]), values[arrived]
        falling = ticks[falls] + 1, columns[falls], np.zeros_like(ticks[falls]), values[falls]
        changes = [np.concatenate(each) for each in zip(pending, rising, falling, strict=True)]
        order = np.argsort(changes[0], kind="stable")
        # Later samples can still put changes before some of these.
        more = samples[-1] + 1 < recording.samples
        settled = (samples[-1] + 1) * recording.interval if more else recording.last_tick + 2
        cut = np.searchsorted(changes[0][order], settled)
        yield from zip(*(each[order[:cut]].tolist() for each in changes), strict=True)
        pending = [each[order[cut:]] for each in changes]


def _formats(traces: Traces, chip: Chip, first: Floats) -> list[Format | None]:
    """Of each column; None in float64."""
    if not chip.hardware.numbers.formats:
        return [None] * len(first)
    found: list[Format | None] = []
    for signal, value in zip(
        chip.circuit.source[traces.inlets].tolist(), first.tolist(), strict=True
    ):
        form = ONE_BIT if chip.formats[signal] == STROBE else chip.formats[signal]
        # An adder's derivative is exactly 1, even in a format that ends just short of it.
        wider = form is not ONE_BIT and value * 2**form.fraction > form.high
        found.append(Format(form.fraction + 2 if wider else form.bits, form.fraction))
    return found


def _comment(chip: Chip) -> str:
    numbers = chip.hardware.numbers
    told = ", ".join(f"{each.name.lower()}s {form}" for each, form in numbers.formats.items())
    if numbers.layer or numbers.products:
        told = "each value has its fraction bits beside it"
    return f"{chip.circuit.title} circuit; 1 ns is one tick; {told or 'float64'}"


def _scopes(traces: Traces) -> Iterator[tuple[str, ...]]:
    """Each column's scope: the network, then the parts of its link's name."""
    circuit, top = traces.recording.circuit, _identifier(traces.recording.circuit.netlist.name)
    owners: dict[tuple[str, ...], int] = {}
    for link, name in zip(circuit.links_of(traces.inlets).tolist(), traces.links, strict=True):
        scope = top, *map(_identifier, name.split("."))
        while owners.setdefault(scope, link) != link:
            scope = *scope[:-1], f"{scope[-1]}_"
        yield scope


def _identifier(name: str) -> str:
    """Readers end a name at a space, take brackets for bits, and `$` for a keyword."""
    return re.sub(r"[\s$.\\]", "_", shown(name)).replace("[", "(").replace("]", ")") or "_"
