"""The links between the elements' processes, and the boundary that feeds them samples."""

import gc
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from itertools import groupby
from typing import Any

import numpy as np
import simpy

from selfdual.engines.arithmetic import Words
from selfdual.engines.job import Job, Trace, losses_by_output
from selfdual.engines.reference.clock import Clock
from selfdual.engines.reference.element import Duty, Element, Memory, Reader, Task
from selfdual.engines.reference.flaws import Flaws
from selfdual.engines.reference.monitor import Monitor
from selfdual.hardware.draws import Purpose, draw, stream
from selfdual.netlist.netlist import Mask
from selfdual.timing.delays import delays_of
from selfdual.timing.schedule import HELD, NEVER, Schedule, stalled
from selfdual.timing.storage import stored
from selfdual.wiring.kinds import Does


@contextmanager
def _without_collecting() -> Iterator[None]:
    """Python's search for garbage would take half the time, among elements that all stay."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


def run(job: Job) -> Trace:
    simulation = Simulation(job)
    simulation.run(job)
    return simulation.trace()


class Simulation:
    """Set up for one job, it can run any others that differ only in their numbers."""

    @_without_collecting()
    def __init__(self, job: Job, counted: Mask | None = None) -> None:
        self.counted = counted  # the signals whose overflows count, if not all
        self.job, self.chip, self.circuit = job, job.chip, job.chip.circuit
        self.arithmetic, self.flaws = self.chip.arithmetic, Flaws(self.chip)
        circuit, turnaround = self.circuit, self.chip.hardware.delay.turnaround
        self.losses = list(losses_by_output(circuit.netlist, job.evaluator or {}))
        # One sample at a time can clash only with itself, on a link that is slow to turn.
        self.monitor = Monitor(self.chip) if job.interval or turnaround else None
        self.clock = Clock(self._deliver)
        self.env = self.clock.env

        self.timed = 0  # the sample whose ticks are noted: the very first
        self.start, self.end = [NEVER] * circuit.firing_count, [NEVER] * circuit.firing_count
        self.sent, self.arrival = [NEVER] * circuit.signal_count, [NEVER] * circuit.signal_count
        watched = np.concatenate([circuit.output_inlets, circuit.gradient_inlets[1], job.probes])
        watched, self._columns = np.unique(watched, return_inverse=True)
        self.column = {inlet: i for i, inlet in enumerate(watched.tolist())}

        # One more than there are signals, for the inlets that are not connected.
        self.readers: list[list[Reader]] = [[] for _ in range(circuit.signal_count + 1)]
        elements = self._elements()
        self.evaluator = elements[circuit.evaluator.bank.elements.start]
        self.starters = [e for e in elements if e.duties and e.bank.kind.firings[0].needs_sample]
        self.loading = self._loading_order(elements)
        for element in elements:
            if any(self.start[duty.number] != HELD for duty in element.duties):
                self.env.process(element.process())

    @_without_collecting()
    def run(self, job: Job) -> None:
        self.job, samples = job, len(job.inputs)
        self.records = [[0] * len(self.column) for _ in range(samples)]
        self.overflows = np.zeros(len(self.circuit.netlist.layers), np.int64)
        self._load_parameters()
        if job.interval:
            self.env.process(self._stream(job.interval))
            self._run_until_quiet()
        for sample in range(0 if job.interval else samples):
            self._begin(sample)
            if not self._run_until_quiet():
                break
            if turnaround := self.chip.hardware.delay.turnaround:
                self.clock.after(turnaround)
                self._run_until_quiet()

    def send(self, element: Element, duty: Duty, memory: Memory, sample: int) -> None:
        """Put a firing's results on their links."""
        (words, born, _), now = memory, self.clock.tick
        if sample == self.timed:
            self.start[duty.number], self.end[duty.number] = now - duty.work, now
        arriving: Any = self.clock.after(duty.travel).value
        for register, signal, readers in duty.outlets:
            born[register] = now
            arriving.append((sample, signal, words[register], readers))
            if sample == self.timed:
                self.sent[signal] = now
            if self.monitor:
                self.monitor.filled(element, register, sample)
                for reader in readers:
                    self.monitor.sent(reader.inlet, now, duty.travel, sample)

    def given(self, does: Does, row: int, sample: int) -> Any:
        """A word that no element computes."""
        if does is Does.PARAMETER:
            return self.job.parameters.item(row)
        if does is Does.ONE:
            return self.arithmetic.one
        return (self.job.inputs if does is Does.INPUT else self.job.targets).item(sample, row)

    def rounding_draw(self, signal: Any, sample: int) -> Any:
        return draw(
            stream(self.chip.seed, Purpose.ROUNDING, self.job.first_sample + sample), signal
        )

    def count_overflows(self, element: Element, signals: Any, count: int) -> None:
        if self.counted is not None and not self.counted[signals].any():
            return
        netlist = self.circuit.netlist
        group = netlist.groups[netlist.group_of(element.bank.origin[element.row])]
        self.overflows[netlist.layers[group.layer]] += count

    def results(self) -> tuple[Words, Words, Words]:
        """For each sample: the outputs, the gradients of inputs and parameters, and the probes."""
        job, (terminals, _) = self.job, self.circuit.gradient_inlets
        records = np.array(self.records, self.arithmetic.dtype)[:, self._columns]
        first, last = job.targets.shape[1], job.targets.shape[1] + len(terminals)
        gradients = np.zeros(
            (len(records), job.inputs.shape[1] + len(job.parameters)), records.dtype
        )
        gradients[:, terminals] = records[:, first:last]
        return records[:, :first], gradients, records[:, last:]

    def trace(self) -> Trace:
        circuit, monitor, (outputs, gradients, probed) = self.circuit, self.monitor, self.results()
        start, end, sent, arrival = (
            np.array(t, np.int32) for t in (self.start, self.end, self.sent, self.arrival)
        )
        for stage in circuit.stages:
            if not stage.firing.results:  # the boundary takes a gradient as it arrives
                start[stage.firings] = end[stage.firings] = arrival[
                    circuit.source[stage.bank.inlets]
                ]
        schedule = Schedule(circuit, start, end, sent, arrival)
        storage, inputs = stored(schedule), self.job.inputs.shape[1]
        if monitor:
            peaks, held = monitor.peaks.values(), storage.parameters
            storage = storage._replace(values=held + sum(peaks), depth=max([min(held, 1), *peaks]))
        hazard = min(monitor.hazards) if monitor and monitor.hazards else None
        summed = gradients[:, inputs:].sum(axis=0)
        return Trace(
            schedule,
            outputs,
            gradients[:, :inputs],
            summed,
            probed,
            self.overflows,
            storage,
            hazard,
        )

    def _elements(self) -> list[Element]:
        circuit, elements, sources = self.circuit, [], self.circuit.source.tolist()
        work, travel = (each.tolist() for each in delays_of(circuit, self.chip.hardware.delay))
        for bank, stages in groupby(circuit.stages, key=lambda stage: stage.bank):
            running = (s for s in stages if circuit.runs(s, self.job.evaluator is None))
            tasks = {stage: list(Task.all_of(stage)) for stage in running if stage.firing.results}
            firing_of = [i for i, firing in enumerate(bank.kind.firings) for _ in firing.ports]
            for row in range(len(bank)):
                elements.append(element := Element(self, bank, row))
                for port, firing in enumerate(firing_of):
                    inlet = element.inlet(port)
                    self.readers[sources[inlet]].append(Reader(element, firing, port, inlet))
                for stage, own in tasks.items():
                    number = stage.firings.start + row
                    signals = ((task.register, element.signal(task.register)) for task in own)
                    outlets = [(r, signal, self.readers[signal]) for r, signal in signals]
                    element.duties.append(Duty(number, own, work[number], travel[number], outlets))
        return elements

    def _loading_order(self, elements: list[Element]) -> list[tuple[Element, Duty]]:
        """The firings that need no sample. They happen before tick 0."""
        order = [(e, e.duties[0]) for e in elements if e.duties and not e.held.missing[0]]
        for _, duty in order:  # it grows as we go
            self.start[duty.number] = self.end[duty.number] = HELD
            for _, signal, readers in duty.outlets:
                self.sent[signal] = self.arrival[signal] = HELD
                for reader, firing, _, _ in readers:
                    missing = reader.held.missing
                    missing[firing] -= 1
                    if not missing[firing] and firing < len(reader.duties):
                        order.append((reader, reader.duties[firing]))
        return order

    def _load_parameters(self) -> None:
        for element, duty in self.loading:
            element.compute(duty, element.held, -self.job.skipped)
            for register, _, readers in duty.outlets:
                for reader, _, port, inlet in readers:
                    word = element.held.words[register]
                    if self.flaws.on_links:
                        word = self.flaws.carry(reader, port, word, None)
                    reader.held.words[port] = word
                    for record in self.records if inlet in self.column else ():
                        record[self.column[inlet]] = word

    def _deliver(self, arriving: list[tuple[int, int, Any, list[Reader]]]) -> None:
        flaws, column, monitor = self.flaws, self.column, self.monitor
        for sample, signal, sent, readers in arriving:
            if sample == self.timed:
                self.arrival[signal] = self.clock.tick
            for reader, firing, port, inlet in readers:
                word = (
                    flaws.carry(reader, port, sent, self.job.first_sample + sample)
                    if flaws.on_links
                    else sent
                )
                if inlet in column:
                    self.records[sample][column[inlet]] = word
                if monitor:
                    monitor.filled(reader, port, sample)
                if firing < len(reader.duties):
                    reader.receive(sample, firing, port, word)

    def _stream(self, interval: int) -> Generator[simpy.Event, Any]:
        for sample in range(len(self.job.inputs)):
            self._begin(sample)
            yield self.clock.after(interval)

    def _begin(self, sample: int) -> None:
        for element in self.starters:
            element.receive(sample, 0)

    def _run_until_quiet(self) -> bool:
        """Returns False on a hazard, and raises if elements are left waiting."""
        for tick in self.clock.ticks():
            if self.monitor and self.monitor.end_tick(tick):
                return False
        if self.timed == 0:  # SimPy ends as quietly when it is stuck as when it has finished
            silent = [s for s, tick in enumerate([*self.arrival, NEVER]) if tick == NEVER]
            waiting = (reader for signal in silent for reader in self.readers[signal])
            forward_only = self.job.evaluator is None
            if inlets := [
                r.inlet for r in waiting if r.firing < len(r.element.duties) or not forward_only
            ]:
                raise stalled(self.circuit, inlets)
            self.timed = -1
        return True
