"""A few probed links, with no unrolled run. Their values follow from those that the layers keep."""

import numpy as np

from selfdual.elements.kinds import Operation
from selfdual.engines.arithmetic import Words
from selfdual.engines.job import Job
from selfdual.graph.arrays import Indices
from selfdual.graph.nodes import Basic
from selfdual.wiring.circuit import Circuit

MOST_SIGNALS = 1000  # that are worked out apart


class Probes:
    """`kept` are the graph's signals to record, and `returned` those whose gradients to record."""

    def __init__(self, job: Job) -> None:
        self.job, self.circuit = job, job.chip.circuit
        forward, backward = _places(self.circuit)
        self._steps: dict[
            int, list[int]
        ] = {}  # each other signal that is needed, with its operands
        self._forward, self._backward = set[int](), set[int]()
        waiting = self.circuit.source[job.probes].tolist()
        while waiting and len(self._steps) <= MOST_SIGNALS:
            if forward[signal := waiting.pop()] >= 0 or backward[signal] >= 0:
                (self._forward if forward[signal] >= 0 else self._backward).add(signal)
            elif signal not in self._steps:
                self._steps[signal] = self._operands(signal)
                waiting += self._steps[signal]
        self.are_few = not waiting
        self.kept, self.returned = forward[[*self._forward]], backward[[*self._backward]]

    def values(self, recorded: Words) -> Words:
        """By (sample, probe), from what was recorded."""
        job, circuit, arithmetic = self.job, self.circuit, self.job.chip.arithmetic
        found: dict[int, Words] = dict(
            zip([*self._forward, *self._backward], recorded.T, strict=True)
        )
        nothing, draws = np.zeros(len(recorded), arithmetic.dtype), np.zeros(len(recorded), int)

        def value(signal: int) -> Words:
            if signal not in found:
                found[signal] = nothing + made(signal, [*map(value, self._steps[signal])])
            return found[signal]

        def made(signal: int, operands: list[Words]) -> Words | float:
            stage, row, result = circuit.maker(signal)
            match result.operation if circuit.runs(stage, job.evaluator is None) else None:
                case None:
                    return 0
                case Operation.ONE:
                    return arithmetic.one
                case Operation.PARAMETER | Operation.TARGET as given:
                    return np.asarray(
                        (job.parameters if given is Operation.PARAMETER else job.targets.T)[row]
                    )
                case Operation.PASS:
                    return operands[0]
                case Operation.SUM:
                    return np.asarray(arithmetic.sum(operands, job.chip.formats[signal], 0)[0])
                case Operation.PRODUCT:
                    return np.asarray(
                        arithmetic.product(operands[0], operands[1], job.chip.formats[signal], 0)[0]
                    )
            assert result.program
            return np.asarray(
                arithmetic.formula(result.program, operands, job.chip.formats[signal], draws)[0]
            )

        with np.errstate(all="ignore"):
            return np.column_stack([*map(value, circuit.source[job.probes].tolist())])

    def _operands(self, signal: int) -> list[int]:
        stage, row, result = self.circuit.maker(signal)
        own = stage.array.read_by(row, self.circuit.source)
        return [own[stage.array.kind.registers[name]] for name in result.operands]


def _places(circuit: Circuit) -> Indices:
    """The graph's signal that each of the circuit's is, and whose gradient it is; or -1."""
    netlist = circuit.netlist
    starts = {
        (node.group.name, node.group.part): node.start
        for node in netlist.structure.graph.nodes
        if node.feeds or node.group.part is Basic.input
    }
    numbers, found = (
        np.full(len(netlist.place), -1, np.int32),
        np.full((2, circuit.signal_count), -1, np.int32),
    )
    for group, own in netlist.spans():
        if (group.name, group.part) in starts:
            numbers[own] = starts[group.name, group.part] + netlist.place[own]
    links = np.flatnonzero(numbers[netlist.source] >= 0)
    for wave, inlets in zip(found, (circuit.forward_inlet, circuit.backward_inlet), strict=True):
        real = links[inlets[links] >= 0]
        wave[circuit.source[inlets[real]]] = numbers[netlist.source[real]]
    outputs = numbers[netlist.output_elements]
    found[1, circuit.evaluator.array.signals][: len(outputs)] = outputs
    return found
