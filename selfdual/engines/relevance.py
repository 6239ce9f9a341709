"""Which results can change what a chip answers or learns. Training counts only their overflows."""

from typing import NamedTuple

import numpy as np

from selfdual.elements.kinds import Operation
from selfdual.engines.job import TrainingJob
from selfdual.graph.arrays import Mask, size_of


class Relevant(NamedTuple):
    signals: Mask
    inlets: Mask


def relevant(training: TrainingJob) -> Relevant:
    """Not the inputs' gradients, for one; nor what only a cut link or a dead element would take."""
    chip, circuit, netlist = training.chip, training.chip.circuit, training.chip.netlist
    sound, silent = np.ones(len(circuit.source), bool), np.zeros(len(circuit.source), bool)
    sound[chip.stuck[0]], silent[chip.stuck[0]] = False, chip.stuck[1] == 0
    inputs = size_of(netlist.inputs)
    learning = np.zeros(inputs + size_of(netlist.parameter_shapes), bool)
    for update in training.updates:
        learning[inputs:][update.parameters] = True
    terminals, inlets = circuit.gradient_inlets

    read, needed = np.zeros(len(circuit.source), bool), np.zeros(circuit.signal_count, bool)
    read[circuit.output_inlets] = read[inlets[learning[terminals]]] = True
    for stage, rows, _ in reversed(circuit.segments):
        array, ports = stage.array, stage.array.by_port(read)[rows]
        results = array.by_result(needed)[:, rows]
        registers = dict(zip(array.kind.registers, [*ports.T, *results], strict=True))
        for result in reversed(stage.firing.results):
            if chip.dead is not None:
                registers[result.name] &= ~chip.dead[array.elements][rows]
            passes = registers[result.name]
            if (
                result.operation is Operation.PASS and len(result.operands) > 1
            ):  # on a control signal
                passes = (
                    passes & ~array.by_port(silent)[rows, array.kind.registers[result.operands[1]]]
                )
            for operand in result.operands:
                registers[operand] |= passes
        wanted = (ports & array.by_port(sound)[rows])[:, stage.ports]
        needed[array.by_port(circuit.source)[rows, stage.ports][wanted]] = True
    return Relevant(needed, read)
