"""Jobs and training jobs as machine code."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from selfdual.engines.arithmetic import Words
from selfdual.engines.compiled import processor
from selfdual.engines.compiled.by_element import by_element
from selfdual.engines.compiled.by_layer import by_layer
from selfdual.engines.compiled.by_layer.probes import Probes
from selfdual.engines.compiled.choosing import Choice, choice_for
from selfdual.engines.compiled.machine import Machine
from selfdual.engines.compiled.module import Module
from selfdual.engines.compiled.plan import Plan, Task
from selfdual.engines.job import Job, Learned, Overflows, Trace, Trainer, TrainingJob
from selfdual.engines.ticks import every_tick, ticks_of
from selfdual.graph.nodes import Basic
from selfdual.timing.hazards import Overlap
from selfdual.timing.schedule import Schedule
from selfdual.timing.storage import stored

MOST_VALUES = 2**22  # that are kept at a time


def run(job: Job) -> Trace:
    chip, (samples, inputs), forward_only = job.chip, job.inputs.shape, job.evaluator is None
    ticks, hazard, delays = ticks_of(chip, forward_only), None, chip.hardware.delay
    if job.interval or delays.turnaround:
        interval = job.interval or ticks.one_at_a_time(delays)
        hazard = Overlap(ticks, chip.hardware).first_hazard(interval, samples)
        if hazard and ticks.circuit.copies:  # only the whole circuit can name the place
            ticks = every_tick(chip, forward_only)
            hazard = Overlap(ticks, chip.hardware).first_hazard(interval, samples)

    task = Task(chip, job.evaluator, samples, None, job.probes)
    choice = choice_for(task, samples)
    probes = Probes(job) if choice.by_layer and len(job.probes) else None
    if probes and (chip.resting or not probes.are_few):
        choice, probes = choice._replace(by_layer=False), None
    machine = Machine(_plan(task, choice, ticks, probes), processor.host(), choice.hurried)
    learned = Learned(job.parameters, np.empty((0, 0)), job.first_sample)
    records, overflows = machine.run(
        learned, job.inputs, job.targets, np.arange(samples), job.skipped
    )
    outputs, gradients, probed = np.split(records, np.cumsum([job.targets.shape[1], inputs]), 1)
    probed = probes.values(probed) if probes else probed
    summed = machine.copy(machine.plan.totals, np.zeros_like(job.parameters))
    storage = stored(ticks, job.interval, samples)
    return Trace(ticks, outputs, gradients, summed, probed, overflows, storage, hazard)


def trainer(training: TrainingJob) -> Trainer:
    task = Task(training.chip, training.evaluator, training.batch, training)
    choice = choice_for(task, training.samples)
    machine = Machine(_plan(task, choice), processor.host(), choice.hurried)

    def train(
        learned: Learned, inputs: Words, targets: Words, order: NDArray[np.int64]
    ) -> tuple[Words, Overflows]:
        result = machine.run(learned, inputs, targets, order)
        machine.save(learned)
        learned.samples += len(order)
        return result

    return train


def inner_values(job: Job) -> Iterator[tuple[Words, Words]]:
    """Every signal of an ideal chip's layer graph and its gradient, a few samples at a time.

    Both are by (sample, signal). A parameter's gradient is summed over those samples.
    """
    graph, samples = job.chip.netlist.structure.graph, len(job.inputs)
    held = np.repeat(
        [n.group.part is Basic.parameter for n in graph.nodes], [n.size for n in graph.nodes]
    )
    made, together = (
        np.flatnonzero(~held).astype(np.int32),
        min(max(MOST_VALUES // graph.signals, 1), samples),
    )
    task = Task(job.chip, job.evaluator, together)
    choice = choice_for(task, samples)
    machine = Machine(
        by_layer(task, choice.vectors, (made, made)), processor.host(), choice.hurried
    )
    learned = Learned(job.parameters, np.empty((0, 0)))
    for rows in np.split(np.arange(samples), range(together, samples, together)):
        machine.memory[machine.plan.totals.name][:] = 0
        records, _ = machine.run(learned, job.inputs, job.targets, rows)
        found = np.empty((2, len(rows), graph.signals))
        found[:, :, made] = np.split(records[:, -2 * len(made) :], 2, axis=1)
        found[0][:, held] = job.parameters
        found[1][:, held] = machine.copy(machine.plan.totals, np.zeros_like(job.parameters))
        yield found[0], found[1]


def code_for(training: TrainingJob) -> str:
    """The LLVM text of its training loop, with every limit in place."""
    task = Task(training.chip, training.evaluator, training.batch, training)
    return Module(_plan(task, choice_for(task, None)), hasty=False).text


def _plan(
    task: Task, choice: Choice, ticks: Schedule | None = None, probes: Probes | None = None
) -> Plan:
    if choice.by_layer:
        return by_layer(task, choice.vectors, (probes.kept, probes.returned) if probes else ())
    if ticks is None or ticks.circuit.copies:
        ticks = every_tick(task.chip, task.evaluator is None)
    return by_element(task, choice.vectors, ticks)
