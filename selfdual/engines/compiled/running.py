"""Jobs and training jobs as machine code."""

import numpy as np
from numpy.typing import NDArray

from selfdual.engines.arithmetic import Fixed, Words
from selfdual.engines.compiled import processor
from selfdual.engines.compiled.by_element import by_element
from selfdual.engines.compiled.by_layer import by_layer
from selfdual.engines.compiled.by_layer.probes import Probes
from selfdual.engines.compiled.by_layer.specimens import sums_plainly
from selfdual.engines.compiled.machine import Machine
from selfdual.engines.compiled.module import Module
from selfdual.engines.compiled.plan import Plan, Task
from selfdual.engines.job import Job, Learned, Overflows, Trace, Trainer, TrainingJob
from selfdual.engines.ticks import ticks_of
from selfdual.errors import TooBigError
from selfdual.graph.arrays import size_of
from selfdual.graph.layer_graph import LayerGraph
from selfdual.memory import memory_limit
from selfdual.netlist.limits import most_links
from selfdual.timing.hazards import Overlap
from selfdual.timing.schedule import Schedule, schedule
from selfdual.timing.storage import stored

# In links crossed: what slow code runs while a node's fast code is made, and a node's own cost.
BRIEF, NODE = 10**8, 100
BYTES_PER_WEIGHT, BYTES_PER_STATE, BYTES_PER_SIGNAL = 128, 32, 64  # with all working copies
FLAWED_LINK = 10  # takes as long as so many sound ones
FEW_NODES, LINKS_FOR_EACH_NODE = 100, 1000  # a graph of more and smaller nodes is best unrolled


def run(job: Job) -> Trace:
    chip, (samples, inputs), forward_only = job.chip, job.inputs.shape, job.evaluator is None
    ticks, hazard, delays = ticks_of(chip, forward_only), None, chip.hardware.delay
    if job.interval or delays.turnaround:
        interval = job.interval or ticks.one_at_a_time(delays)
        hazard = Overlap(ticks, chip.hardware).first_hazard(interval, samples)
        if hazard and ticks.circuit.copies:  # only the whole circuit can name the place
            ticks = schedule(chip.circuit, delays, forward_only)
            hazard = Overlap(ticks, chip.hardware).first_hazard(interval, samples)

    task = Task(chip, job.evaluator, samples, None, job.probes)
    probes = Probes(job) if len(job.probes) and _is_regular(task) else None
    probes = probes if probes and probes.are_few else None
    machine = _machine(task, samples, ticks, probes)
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
    machine = _machine(
        Task(training.chip, training.evaluator, training.batch, training), training.samples
    )

    def train(
        learned: Learned, inputs: Words, targets: Words, order: NDArray[np.int64]
    ) -> tuple[Words, Overflows]:
        result = machine.run(learned, inputs, targets, order)
        machine.save(learned)
        learned.samples += len(order)
        return result

    return train


def code_for(training: TrainingJob) -> str:
    """The LLVM text of its training loop, with every limit in place."""
    task = Task(training.chip, training.evaluator, training.batch, training)
    return Module(_plan(task, hurried=False), hasty=False).text


def _machine(
    task: Task, samples: int | None, ticks: Schedule | None = None, probes: Probes | None = None
) -> Machine:
    structure = task.chip.netlist.structure
    links, nodes = structure.links, len(structure.graph.nodes)
    work = links * (FLAWED_LINK if task.chip.hardware.flaws else 1) + NODE * nodes
    hurried = samples is not None and samples * work < BRIEF * min(nodes, FEW_NODES)
    return Machine(_plan(task, hurried, ticks, probes), processor.host(), hurried)


def _plan(
    task: Task, hurried: bool, ticks: Schedule | None = None, probes: Probes | None = None
) -> Plan:
    chip, arithmetic = task.chip, task.chip.arithmetic
    is_fixed = isinstance(arithmetic, Fixed)
    narrow = is_fixed and all(each.bits <= 16 for each in chip.hardware.numbers.formats.values())
    vectors = processor.host().vectors(4 if narrow else 8, not is_fixed)
    # Tiles decide the order of float64 sums.
    if hurried and (is_fixed or not (task.training and task.training.may_go_on)):
        vectors = vectors._replace(sums=1)
    if probes or (not len(task.probes) and _is_regular(task)):
        _check_memory(task)
        return by_layer(task, vectors, probes)
    if ticks is None or ticks.circuit.copies:
        ticks = schedule(chip.circuit, chip.hardware.delay, task.evaluator is None)
    return by_element(task, vectors, ticks)


def _check_memory(task: Task) -> None:
    netlist, state = task.chip.netlist, task.training.optimiser.state if task.training else ()
    weights = size_of(netlist.parameter_shapes)
    signals = netlist.structure.graph.signals - weights
    needed = (
        weights * (BYTES_PER_WEIGHT + BYTES_PER_STATE * len(state)) + signals * BYTES_PER_SIGNAL
    )
    if needed > memory_limit():
        raise TooBigError(
            f"Network '{netlist.name}' is too big to run: its {weights:,} weights and {signals:,} "
            f"signals need {needed / 1e9:.1f} GB, and there are {memory_limit() / 1e9:.1f}. "
            "`compare` can still count it."
        )


def _is_regular(task: Task) -> bool:
    """Whether all the elements of a layer do the same, and the layers are few or large."""
    chip, structure = task.chip, task.chip.netlist.structure
    if chip.wiring.altered or chip.hardware.flaws or chip.arithmetic.stochastic:
        return False
    if structure.links <= most_links():
        if len(structure.graph.nodes) > max(FEW_NODES, structure.links // LINKS_FOR_EACH_NODE):
            return False
        # A held element counts its overflows once for a batch, and its neighbour each time.
        if chip.hardware.numbers.formats and _is_partly_held(structure.graph):
            return False
    return sums_plainly(chip.wiring.construction)


def _is_partly_held(graph: LayerGraph) -> bool:
    """Whether a node may have elements that are made from parameters alone, beside others."""
    for number, node in enumerate(graph.nodes):
        held = [[[graph.held[n] for n in read.nodes] for read in f.operands] for f in node.feeds]
        some = [all(map(any, own)) for own in held]
        if some and all(some) and not graph.held[number]:
            return True
        for feed, own, partly in zip(node.feeds, held, some, strict=True):
            if feed.products and partly and not all(map(all, own)):
                return True
    return False
