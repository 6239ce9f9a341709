"""The links between the elements' processes, and the boundary that feeds them samples."""

import gc
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from itertools import groupby
from typing import Any

import numpy as np
import simpy

from selfdual.elements.kinds import Duty
from selfdual.elements.process import Word
from selfdual.engines.arithmetic import Words
from selfdual.engines.job import Job, Trace
from selfdual.engines.reference.element import Element, Reader, Task
from selfdual.engines.reference.world import World
from selfdual.graph.arrays import Mask
from selfdual.hardware.fixed import Format
from selfdual.timing.delays import delays_of
from selfdual.timing.schedule import HELD, NEVER, Schedule, stalled
from selfdual.timing.storage import stored
from selfdual.wiring.resting import resting_elements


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
        self.world, self.circuit = World(job, self._deliver, counted), job.chip.circuit
        circuit = self.circuit
        watched = np.concatenate([circuit.output_inlets, circuit.gradient_inlets[1], job.probes])
        watched, self._columns = np.unique(watched, return_inverse=True)
        self.column = {inlet: i for i, inlet in enumerate(watched.tolist())}

        # One more than there are signals, for the inlets that are not connected.
        self.readers: list[list[Reader]] = [[] for _ in range(circuit.signal_count + 1)]
        elements = self._elements()
        self.starters = [e for e in elements if e.tasks and e.kind.firings[0].needs_sample]
        loading = self._loading_order(elements)
        self.loading = [each for each in loading if each[0].kind.duty is not Duty.TERMINAL]
        terminals = (element for element, _ in loading if element.kind.duty is Duty.TERMINAL)
        self.parameter_readers = [
            (each.formats[0], each.tasks[0].outlets[0][2]) for each in terminals
        ]

    @_without_collecting()
    def run(self, job: Job) -> None:
        world, samples = self.world, len(job.inputs)
        world.job, world.overflows = job, np.zeros_like(world.overflows)
        self.records = [[0] * len(self.column) for _ in range(samples)]
        self._load_parameters()
        if job.interval:
            world.clock.env.process(self._stream(job.interval))
            self._run_until_quiet()
        for sample in range(0 if job.interval else samples):
            self._begin(sample)
            if not self._run_until_quiet():
                break
            if turnaround := job.chip.hardware.delay.turnaround:
                world.clock.after(turnaround)
                self._run_until_quiet()

    def results(self) -> tuple[Words, Words, Words]:
        """For each sample: the outputs, the gradients of inputs and parameters, and the probes."""
        job, (terminals, _) = self.world.job, self.circuit.gradient_inlets
        records = np.array(self.records, self.world.arithmetic.dtype)[:, self._columns]
        first, last = job.targets.shape[1], job.targets.shape[1] + len(terminals)
        gradients = np.zeros(
            (len(records), job.inputs.shape[1] + len(job.parameters)), records.dtype
        )
        gradients[:, terminals] = records[:, first:last]
        return records[:, :first], gradients, records[:, last:]

    def trace(self) -> Trace:
        circuit, world, (outputs, gradients, probed) = self.circuit, self.world, self.results()
        monitor = world.monitor
        start, end, sent, arrival = (
            np.array(t, np.int32) for t in (world.start, world.end, world.sent, world.arrival)
        )
        for stage in circuit.stages:
            if not stage.firing.results:  # the boundary takes a gradient as it arrives
                start[stage.firings] = end[stage.firings] = arrival[
                    circuit.source[stage.array.inlets]
                ]
        schedule = Schedule(circuit, start, end, sent, arrival)
        storage, inputs = stored(schedule), world.job.inputs.shape[1]
        if monitor:
            peaks, held = monitor.peaks.values(), storage.parameters
            storage = storage._replace(values=held + sum(peaks), depth=max([min(held, 1), *peaks]))
        hazard = min(monitor.hazards) if monitor and monitor.hazards else None
        summed = gradients[:, inputs:].sum(axis=0)
        results = outputs, gradients[:, :inputs], summed, probed
        return Trace(schedule, *results, world.overflows, storage, hazard)

    def _elements(self) -> list[Element]:
        circuit, job, elements = self.circuit, self.world.job, []
        work, travel = (each.tolist() for each in delays_of(circuit, job.chip.hardware.delay))
        sources, outputs = circuit.source.tolist(), job.chip.resting
        resting = resting_elements(circuit, outputs) if outputs else None
        for array, stages in groupby(circuit.stages, key=lambda stage: stage.array):
            running = [
                s for s in stages if circuit.runs(s, job.evaluator is None) and s.firing.results
            ]
            firing_of = [i for i, firing in enumerate(array.kind.firings) for _ in firing.ports]
            for row in range(len(array)):
                elements.append(element := Element(self.world, array, row))
                for port, firing in enumerate(firing_of):
                    inlet = array.number_of(row, port)
                    self.readers[sources[inlet]].append(Reader(element, firing, port, inlet))
                for stage in () if resting is not None and resting[array.origin[row]] else running:
                    registers = range(len(firing_of), len(array.kind.registers))[stage.results]
                    outlets = [
                        (r, s := array.number_of(row, r), self.readers[s]) for r in registers
                    ]
                    number = stage.firings.start + row
                    element.tasks.append(
                        Task(number, stage.ports, work[number], travel[number], outlets)
                    )
        return elements

    def _loading_order(self, elements: list[Element]) -> list[tuple[Element, int]]:
        """The firings that need no sample. They happen before tick 0."""
        world, order = self.world, [(e, 0) for e in elements if e.tasks and not e.missing[0]]
        for element, number in order:  # it grows as we go
            task = element.tasks[number]
            world.start[task.number] = world.end[task.number] = HELD
            for _, signal, readers in task.outlets:
                world.sent[signal] = world.arrival[signal] = HELD
                for reader, firing, _, _ in readers:
                    reader.missing[firing] -= 1
                    if not reader.missing[firing] and firing < len(reader.tasks):
                        order.append((reader, firing))
        return order

    def _load_parameters(self) -> None:
        """They are most of what is held, so they go to their readers with no generator."""
        values, outlets = self.world.job.parameters.tolist(), self.parameter_readers
        # A twice-dual loaded circuit has no terminals for its gradient network's last constants.
        for value, (form, readers) in zip(values, outlets, strict=False):
            self._hold(value, form, readers)
        for element, firing in self.loading:
            words = element.load(firing)
            for register, _, readers in element.tasks[firing].outlets:
                self._hold(words[register].value, words[register].form, readers)

    def _hold(self, sent: Any, form: Format, readers: list[Reader]) -> None:
        flaws = self.world.flaws
        for reader, _, port, inlet in readers:
            word = reader.held[port] = Word(reader, sent, form)
            if flaws.on_links:
                word.value = flaws.carry(word, inlet, reader.kind.ports[port].role, None)
            if inlet in self.column:
                for record in self.records:
                    record[self.column[inlet]] = word.value

    def _deliver(self, arriving: list[tuple[int, int, Word, list[Reader]]]) -> None:
        world, column = self.world, self.column
        flaws, monitor, now = world.flaws, world.monitor, world.clock.tick
        on_links, timed = flaws.on_links, world.timed
        for sample, signal, word, readers in arriving:
            if sample == timed:
                world.arrival[signal] = now
            for reader, firing, port, inlet in readers:
                value = word.value
                if on_links:
                    role = reader.kind.ports[port].role
                    value = flaws.carry(word, inlet, role, world.job.first_sample + sample)
                if inlet in column:
                    self.records[sample][column[inlet]] = value
                if monitor:
                    monitor.filled(reader.place, port, sample)
                if firing < len(reader.tasks):
                    reader.arrive(sample, firing, port, Word(reader, value, word.form, now))

    def _stream(self, interval: int) -> Generator[simpy.Event]:
        for sample in range(len(self.world.job.inputs)):
            self._begin(sample)
            yield self.world.clock.after(interval)

    def _begin(self, sample: int) -> None:
        for element in self.starters:
            element.arrive(sample, 0)

    def _run_until_quiet(self) -> bool:
        """Returns False on a hazard, and raises if elements are left waiting."""
        world = self.world
        for tick in world.clock.ticks():
            if world.monitor and world.monitor.end_tick(tick):
                return False
        if world.timed == 0:  # SimPy ends as quietly when it is stuck as when it has finished
            silent = [s for s, tick in enumerate([*world.arrival, NEVER]) if tick == NEVER]
            waiting = (reader for signal in silent for reader in self.readers[signal])
            whole = world.job.evaluator is not None
            if inlets := [r.inlet for r in waiting if whole or r.firing < len(r.element.tasks)]:
                raise stalled(self.circuit, inlets)
            world.timed = -1
        return True
