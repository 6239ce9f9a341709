"""Jobs and training jobs on the kernel."""

from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from selfdual.engines.arithmetic import Fixed, Words
from selfdual.engines.chip import Chip
from selfdual.engines.compiled import fusing
from selfdual.engines.compiled.kernel import run_samples
from selfdual.engines.compiled.layout import lay_out
from selfdual.engines.compiled.lowering import Lowering
from selfdual.engines.compiled.merging import merge
from selfdual.engines.compiled.streams import (
    FIRST_PARAMETER,
    LANES,
    ONE,
    UNCOUNTED,
    ZERO,
    Code,
    Phase,
    Plan,
    Stream,
)
from selfdual.engines.compiled.windows import gather_windows
from selfdual.engines.compiled.writing import Writer
from selfdual.engines.job import Job, Learned, Overflows, Trace, Trainer, TrainingJob
from selfdual.graph.arrays import Indices
from selfdual.hardware.fixed import Quantity
from selfdual.rules.updates import Optimiser
from selfdual.timing.hazards import Overlap
from selfdual.timing.schedule import schedule
from selfdual.timing.storage import stored

OPERATIONS_PER_CALL = 2**25  # few enough that Ctrl-C is noticed at once
CACHE_LINE = 64
LONG_RUN = 16  # samples, from which a careful layout repays the time that it takes


def run(job: Job) -> Trace:
    chip, circuit, (samples, inputs) = job.chip, job.chip.circuit, job.inputs.shape
    delays = chip.hardware.delay
    ticks, hazard = schedule(circuit, delays, job.evaluator is None), None
    if job.interval or delays.turnaround:
        interval = job.interval or ticks.one_at_a_time(delays)
        hazard = Overlap(ticks, chip.hardware).first_hazard(interval, samples)

    lowering = Lowering(chip, ticks, job.evaluator)
    plan, gradients = lowering.plan, _gradient_nodes(lowering)
    recorded = (
        lowering.of_inlet[circuit.output_inlets],
        gradients[:inputs],
        lowering.of_inlet[job.probes],
    )
    plan.recorded, totals = np.concatenate(recorded), _summed(plan, gradients[inputs:])
    constants = lowering.constants
    del lowering, gradients

    machine = Machine(chip, plan, constants, Optimiser(rate=1), samples, samples >= LONG_RUN)
    learned = Learned(job.parameters, np.empty((0, 0), chip.arithmetic.dtype), job.first_sample)
    records, overflows = machine.run(
        learned, job.inputs, job.targets, np.arange(samples), job.skipped
    )
    outputs, input_gradients, probed = np.split(
        records, np.cumsum([*map(len, recorded[:2])]), axis=1
    )
    summed = machine.memory[machine.slot[totals]].astype(chip.arithmetic.dtype)
    storage = stored(ticks, job.interval, samples)
    return Trace(ticks, outputs, input_gradients, summed, probed, overflows, storage, hazard)


def trainer(training: TrainingJob) -> Trainer:
    chip, circuit = training.chip, training.chip.circuit
    lowering = Lowering(chip, schedule(circuit, chip.hardware.delay), training.evaluator)
    plan = lowering.plan
    plan.recorded = lowering.of_inlet[circuit.output_inlets]
    gradients = _gradient_nodes(lowering)[len(plan.inputs) :]
    if training.batch > 1:
        gradients = _summed(plan, gradients)
    for own, layer, program in training.updates:
        keys = np.arange(own.start, own.stop, dtype=np.int32)
        weights, common = FIRST_PARAMETER + keys, (Phase.UPDATE, layer, Quantity.WEIGHT)
        if program:
            noise = chip.hardware.imperfections.update_noise
            stream = Stream(
                Code.UPDATE, *common, weights, [weights, gradients[own]], keys, program, None, noise
            )
        else:
            stream = Stream(Code.DESCEND, *common, weights, [gradients[own]], keys)
            stream = stream.only(gradients[own] != ZERO)
        plan.streams.append(stream)
    fusing.drop_unread(plan, set(lowering.of_signal[circuit.evaluator.array.signals].tolist()))
    machine = Machine(chip, plan, lowering.constants, training.optimiser, training.batch)

    def train(
        learned: Learned, inputs: Words, targets: Words, order: NDArray[np.int64]
    ) -> tuple[Words, Overflows]:
        result = machine.run(learned, inputs, targets, order)
        learned.parameters[machine.used] = machine.memory[machine.places]
        learned.samples += len(order)
        return result

    return train


def _gradient_nodes(lowering: Lowering) -> Indices:
    """The node of the gradient of each input and parameter."""
    circuit = lowering.circuit
    count = len(lowering.plan.inputs) + len(circuit.netlist.flat_parameters())
    nodes, (terminals, inlets) = np.full(count, ZERO, np.int32), circuit.gradient_inlets
    nodes[terminals] = lowering.of_inlet[inlets]
    return nodes


def _summed(plan: Plan, nodes: Indices) -> Indices:
    """Nodes that add these up over a batch."""
    real, totals = nodes != ZERO, nodes.copy()
    totals[real] = plan.totals = out = plan.new(int(real.sum()))
    plan.streams.append(
        Stream(Code.ADD, Phase.SAMPLE, 0, Quantity.GRADIENT, out, [nodes[real]], out)
    )
    return totals


class Machine:
    """A plan's tape and memory."""

    def __init__(
        self,
        chip: Chip,
        plan: Plan,
        constants: Words,
        optimiser: Optimiser,
        batch: int,
        aligned: bool = True,
    ) -> None:
        self.chip, self.batch = chip, batch
        fusing.fuse(plan)
        gather_windows(plan)
        merge(plan)
        layout = lay_out(plan, batch, aligned)
        writer = Writer(plan, layout, chip.arithmetic, optimiser)
        self.tape, self.slot = writer.tape(), layout.slot
        self.operations = sum(map(_operations, plan.streams)) + LANES
        self.scratch = _aligned(writer.scratch, chip.arithmetic.dtype)
        self.memory = _aligned(layout.words, _word_type(chip, optimiser, batch))
        self.memory[ONE] = chip.arithmetic.one
        # The parameters, then the stuck links' words; of both, only those that are used.
        first_stuck = plan.constant_nodes - len(constants)
        slots, stuck = np.split(self.slot[: plan.constant_nodes], [first_stuck])
        used = np.flatnonzero(slots[FIRST_PARAMETER:])
        self.used, self.places = _as_index(used), _as_index(slots[FIRST_PARAMETER:][used])
        self.memory[stuck[stuck > 0]] = constants[stuck > 0]

    def run(
        self,
        learned: Learned,
        inputs: Words,
        targets: Words,
        order: NDArray[np.int64],
        skipped: int = 0,
    ) -> tuple[Words, Overflows]:
        chip, tape, dtype = self.chip, self.tape, self.chip.arithmetic.dtype
        self.memory[self.places] = learned.parameters[self.used]
        records = np.empty((len(order), len(tape.recorded)), dtype)
        overflows = np.zeros(len(chip.circuit.netlist.layers) + 1, np.int64)
        given = (np.require(each, dtype, ["C", "W"]) for each in (inputs, targets))
        data = *given, np.require(order, np.int64, ["C", "W"]), records, overflows
        keys = int(chip.seed), int(learned.samples), int(skipped)
        for span in pairwise(self._cuts(len(order))):
            run_samples(
                tape, self.memory, self.scratch, learned.state, data, *span, self.batch, *keys
            )
        return records, overflows[:UNCOUNTED]

    def _cuts(self, samples: int) -> list[int]:
        """Where the kernel's calls begin, and the last one ends.

        None splits samples that go together, since that would reorder a batch's float64 sums.
        """
        together = self.tape.together
        stride = together * (1 + OPERATIONS_PER_CALL // (self.operations * together))
        return [*(at - at % self.batch % together for at in range(0, samples, stride)), samples]


def _operations(stream: Stream) -> int:
    return (len(stream.out) + LANES) * (len(stream.program.steps) + 1 if stream.program else 1)


def _word_type(chip: Chip, optimiser: Optimiser, batch: int) -> Any:
    """int32 doubles the lanes, where no product, sum or update can exceed it."""
    if not isinstance(arithmetic := chip.arithmetic, Fixed):
        return np.float64
    largest, (multiplier, shift) = -arithmetic.carried.low, optimiser.fixed_rate()
    terms = max(len(array.kind.ports) for array in chip.circuit.arrays)
    rounding = 1 << (
        arithmetic.carried.fraction + shift - arithmetic.formats[Quantity.WEIGHT].fraction
    )
    most = max(largest * max(largest, terms, multiplier * batch), rounding)
    return np.int32 if most <= 2**30 else np.int64


def _as_index(rising: NDArray[Any]) -> Any:
    """A slice where one will do, since that copies many times faster."""
    has_gaps = not len(rising) or rising[-1] - rising[0] >= len(rising)
    return rising if has_gaps else slice(rising[0], rising[-1] + 1)


def _aligned(words: int, dtype: Any) -> Words:
    spare = np.zeros(words + CACHE_LINE, dtype)
    return spare[-spare.ctypes.data % CACHE_LINE // spare.itemsize :][:words]
