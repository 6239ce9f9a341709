"""The ticks of one sample. They never depend on values, so every sample's are these, shifted."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from selfdual.elements.kinds import Duty
from selfdual.errors import InputError, StallError, listing
from selfdual.graph.arrays import Indices, Mask
from selfdual.hardware.settings import Delays
from selfdual.timing.delays import DelayTable, delays_of
from selfdual.wiring.circuit import UNCONNECTED, Circuit

HELD = -1  # loaded before tick 0: parameters, and what is computed from them alone
NEVER = -2  # not part of this run
LAST_TICK = 2**30


@dataclass(frozen=True, eq=False)
class Schedule:
    circuit: Circuit
    start: Indices  # of each firing
    end: Indices
    sent: Indices  # of each signal
    arrival: Indices

    def without(self, described: Mask) -> Schedule:
        """With nothing firing for these described elements, on which no other may depend."""
        start, end, sent, arrival = (
            x.copy() for x in (self.start, self.end, self.sent, self.arrival)
        )
        for stage in self.circuit.stages:
            rows = described[stage.array.origin]
            start[stage.firings][rows] = end[stage.firings][rows] = NEVER
            stage.array.by_result(sent)[:, rows] = stage.array.by_result(arrival)[:, rows] = NEVER
        return Schedule(self.circuit, start, end, sent, arrival)

    @cached_property
    def forward_ticks(self) -> int:
        """When the last output arrives."""
        return int(self.arrival[self.circuit.source[self.circuit.output_inlets]].max(initial=0))

    @cached_property
    def ticks(self) -> int:
        """When the last signal arrives: the round trip, unless the run is forward only."""
        return int(self.arrival[self.circuit.source].max(initial=0))

    def one_at_a_time(self, delays: Delays) -> int:
        """The interval at which a sample starts only when the one before it has left."""
        return max(self.ticks, int(self.end.max()), 1) + delays.turnaround


def schedule(
    circuit: Circuit,
    delays: Delays | DelayTable,
    forward_only: bool = False,
    given: Indices | None = None,
) -> Schedule:
    """Work the ticks out in one sweep, with no events.

    `given` sets when the terminals' and the evaluator's signals arrive, except where it is NEVER.
    """
    work, travel = delays_of(circuit, delays)
    if len(circuit.segments) * (int(work.max()) + int(travel.max())) > LAST_TICK:
        raise InputError(f"A sample could take over {LAST_TICK:,} ticks. Use smaller delays.")
    start, end = np.full((2, circuit.firing_count), NEVER, np.int32)
    # One more than there are signals, for an UNCONNECTED inlet to read.
    sent, arrival = np.full((2, circuit.signal_count + 1), NEVER, np.int32)
    views = {
        stage: (
            stage.array.by_port(circuit.source)[:, stage.ports],
            *(each[stage.firings] for each in (start, end, work, travel)),
            *(stage.array.by_result(each)[stage.results] for each in (sent, arrival)),
        )
        for stage in circuit.stages
        if circuit.runs(stage, forward_only)
    }
    for stage, rows, _ in circuit.segments:
        if stage not in views:
            break
        sources, starts, ends, works, travels, sends, arrivals = views[stage]
        arrived = arrival[sources[rows]]
        if arrived.size and arrived.min() == NEVER:
            inlets = stage.array.inlet_numbers()[rows, stage.ports]
            raise stalled(circuit, inlets[arrived == NEVER].tolist())
        starts[rows] = begins = _latest(arrived, 0 if stage.firing.needs_sample else HELD)
        timed = begins != HELD
        ends[rows] = sends[:, rows] = done = begins + works[rows] * timed
        arrivals[:, rows] = done + travels[rows] * timed
        if given is not None and stage.array.kind.duty in (Duty.TERMINAL, Duty.EVALUATOR):
            own = stage.array.by_result(given)[stage.results, rows]
            np.copyto(arrivals[:, rows], own, where=own != NEVER)
            np.copyto(sends[:, rows], own - travels[rows] * (own != HELD), where=own != NEVER)
    return Schedule(circuit, start, end, sent[:-1], arrival[:-1])


def _latest(ticks: Indices, earliest: int) -> Indices:
    # NumPy is slow to reduce along a short last axis.
    tall = len(ticks) > ticks.shape[1]
    latest: Indices = (np.asfortranarray(ticks) if tall else ticks).max(axis=1, initial=earliest)
    return latest


def stalled(circuit: Circuit, inlets: Iterable[int]) -> StallError:
    """The error for a run in which these inlets never get their signal."""

    def waiting(inlet: int) -> str:
        (element, port), signal = circuit.reader(inlet), circuit.source[inlet]
        sender = "nothing: it is not connected"
        if signal != UNCONNECTED:
            sender = f"'{circuit.element_name(circuit.sender(signal)[0])}'"
        return f"\n  '{circuit.element_name(element)}' waits for '{port.name}' from {sender}"

    causes_first = sorted(inlets, key=lambda inlet: circuit.source[inlet] != UNCONNECTED)
    return StallError(
        f"The {circuit.construction} circuit stalled:{listing(map(waiting, causes_first))}"
    )
