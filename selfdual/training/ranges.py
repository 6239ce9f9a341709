"""The values that each layer has in float64, on a few rows."""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np

from selfdual.engines.arithmetic import Fixed
from selfdual.engines.chip import Chip
from selfdual.engines.job import Job
from selfdual.graph.arrays import Floats
from selfdual.graph.formats import layer_of
from selfdual.graph.nodes import Basic, Node
from selfdual.hardware.fixed import Format
from selfdual.rules.expression import Op
from selfdual.rules.rule import Rule
from selfdual.training.order import spread
from selfdual.training.plan import TrainingPlan
from selfdual.wiring.wired import Wiring

QUANTITIES = ("signals", "gradients", "weights")
ROWS, MOST_KEPT = 32, 50_000  # values of each tensor


class Range(NamedTuple):
    """Of the sizes of those values that are not 0."""

    layer: str
    quantity: str
    small: float  # the fifth percentile
    median: float
    largest: float
    format: Format | None

    @property
    def powers(self) -> list[float]:
        return [math.log2(each) for each in (self.small, self.median, self.largest)]

    @property
    def overflows(self) -> bool:
        return bool(self.format and self.largest * 2**self.format.fraction > -self.format.low)


def job_in_float(plan: TrainingPlan, weights: Floats, rows: int) -> Job:
    own, chip = (
        spread(plan.rows.training, rows),
        Chip(Wiring(plan.netlist, plan.wiring.construction)),
    )
    return Job(chip, weights, plan.inputs[own], plan.targets[own], plan.scorer.evaluator)


def values_in(job: Job, with_weights: bool) -> Iterator[tuple[str, str, Floats]]:
    """Each layer's quantities, in parts. `with_weights`, the gradients include the weights'."""
    from selfdual.engines.compiled import inner_values

    netlist, graph = job.chip.netlist, job.chip.netlist.structure.graph
    weights = netlist.named_parameters(job.parameters).items()
    yield from ((netlist.parameter_layers[name], "weights", each) for name, each in weights)
    for signals, gradients in inner_values(job):
        for number, node in enumerate(graph.nodes):
            layer, own = layer_of(graph, node), slice(node.start, node.start + node.size)
            if node.group.part is Basic.parameter:
                yield from [(layer, "gradients", gradients[0, own])] * with_weights
            elif graph.readers[number].any():
                yield layer, "gradients", gradients[:, own]
                yield layer, "signals", signals[:, own]
                yield from ((layer, "signals", each) for each in _slopes(node, signals))


@dataclass(frozen=True)
class Ranges:
    """All that it takes to find them, since that is done only if they are asked for."""

    job: Job
    chip: Chip

    def found(self) -> list[Range]:
        parts, largest = defaultdict(list), defaultdict[tuple[str, str], float](float)
        for layer, quantity, values in values_in(self.job, with_weights=False):
            if len(sizes := np.abs(values[np.isfinite(values) & (values != 0)])):
                parts[layer, quantity].append(sizes[:: 1 + len(sizes) // MOST_KEPT].copy())
                largest[layer, quantity] = max(largest[layer, quantity], float(sizes.max()))
        fixed, found = self.chip.arithmetic, []
        for layer, quantity in product(self.chip.netlist.layers, QUANTITIES):
            is_idle = (layer, quantity) == ("input", "gradients")  # which train nothing
            if (own := parts.get((layer, quantity))) and not is_idle:
                small, median = np.percentile(np.concatenate(own), [5, 50]).tolist()
                formats = fixed.formats.of_layer(layer) if isinstance(fixed, Fixed) else None
                form = formats and getattr(formats, quantity)
                found.append(Range(layer, quantity, small, median, largest[layer, quantity], form))
        return found


def _slopes(node: Node, signals: Floats) -> Iterator[Floats]:
    """A converter's derivatives have its layer's format too."""
    if isinstance(rule := node.group.part, Rule):
        operands = [signals[:, read.numbers()] for read in node.feeds[0].operands]
        for slope in (each for each in rule.derivatives if each.value.op is not Op.OPERAND):
            (found,) = slope.program(*(operands[rule.operands.index(x)] for x in slope.operands))
            yield np.nan_to_num(found, posinf=0, neginf=0)
