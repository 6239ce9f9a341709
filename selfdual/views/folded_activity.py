"""What a folded design's multipliers and buses do during one sample, as rows of spans."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import batched
from typing import NamedTuple

from selfdual.folding.passes import Evaluate, Multiply, Plan, Wave

MULTIPLIERS, BUSES, EVALUATOR = PARTS = "multipliers", "buses", "evaluator"


class Panel(NamedTuple):
    construction: str
    plan: Plan
    multipliers: int
    period: int  # ticks until the next sample starts
    forward_only: bool = False


class Span(NamedTuple):
    wave: Wave
    start: int
    stop: int


class Row(NamedTuple):
    layers: tuple[str, ...]
    part: str
    spans: list[Span]


def rows_of(panel: Panel, most_rows: int) -> list[Row]:
    """Where there are too many, neighbouring layers share their rows."""
    found = defaultdict[tuple[str, str], list[Span]](list)
    for layer, part, span in _spans(panel):
        found[layer, part].append(span)
    active = {layer for layer, _ in found}
    layers = [x for x in dict.fromkeys(each.layer for each in panel.plan.passes) if x in active]
    together = 1 if len(found) <= most_rows else -(-2 * len(layers) // most_rows)
    return [
        Row(group, part, spans)
        for group in batched(layers, together, strict=False)
        for part in PARTS
        if (spans := [span for layer in group for span in found.get((layer, part), ())])
    ]


def _spans(panel: Panel) -> Iterator[tuple[str, str, Span]]:
    """The inputs have none, since they arrive during the sample before."""
    carried = {bus.forward: (bus.layer, Wave.FORWARD) for bus in panel.plan.buses}
    carried |= {bus.backward: (bus.layer, Wave.BACKWARD) for bus in panel.plan.buses}
    for own in panel.plan.passes:
        if own.is_backward and panel.forward_only:
            continue
        if isinstance(own, Multiply):
            yield own.layer, MULTIPLIERS, Span(own.wave, own.start, own.start + own.loops.ticks)
        if isinstance(own, Evaluate):
            yield own.layer, EVALUATOR, Span(Wave.BACKWARD, own.start, own.end)
        for access in (each for each in own.writes if each.store in carried):
            _, ticks, lasting = access.address.visits(own.loops)
            # A sum is sent once, when it is complete. Elsewhere every visit sends a word.
            first = lasting if own.loops.inner else 0
            if len(ticks):
                (layer, wave), lag = carried[access.store], own.start + access.stage
                start, stop = int(ticks[0]) + first, int(ticks[-1]) + lasting + 1
                yield layer, BUSES, Span(wave, lag + start, lag + stop)
