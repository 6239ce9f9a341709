"""A network's values in plain float64, with no circuit, no time and no backward wave."""

from collections.abc import Mapping
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from selfdual.graph.arrays import Floats, unflatten
from selfdual.netlist.netlist import Netlist
from selfdual.rules.expression import Op
from selfdual.rules.program import CHOICES, Program
from selfdual.rules.rule import Rule

# For each group, the registers that hold its choices: which side of a kink each element is on.
type Choices = dict[int, dict[int, Any]]


def evaluate(netlist: Netlist, inputs: Mapping[str, ArrayLike]) -> dict[str, Floats]:
    """The outputs for one sample."""
    given = [np.ravel(inputs[name]) for name in netlist.inputs]
    outputs = outputs_at(netlist, np.concatenate([*given, netlist.flat_parameters()]))
    return unflatten(outputs, netlist.outputs)


def outputs_at(netlist: Netlist, point: Floats, choices: Choices | None = None) -> Floats:
    """The flat outputs, where the last axis of `point` is the flat inputs and then parameters.

    An empty `choices` is filled in. A filled one is obeyed, which makes the network a smooth
    function whose derivatives are the ones that its elements' rules declare.
    """
    values = np.empty((*point.shape[:-1], len(netlist.place)))
    values[..., : point.shape[-1]] = point
    for group, own in netlist.spans():
        links = netlist.links_into(own)
        operands = values[..., netlist.source[links]]
        if isinstance(group.part, Rule):
            count = len(group.part.operands)
            columns = [operands[..., i::count] for i in range(count)]
            if choices is None:
                values[..., own] = group.part.program(*columns)[0]
            else:
                program, chosen = _smooth(group.part)
                registers = program.registers(columns, choices.get(own.start))
                choices.setdefault(own.start, {i: registers[i] for i in chosen})
                values[..., own] = registers[program.results[0]]
        elif operands.size:
            values[..., own] = np.add.reduceat(operands, netlist.first_link[own] - links.start, -1)
    return values[..., netlist.output_elements].copy()


@cache
def _smooth(rule: Rule) -> tuple[Program, list[int]]:
    program = Program.of(rule.operands, rule.surrogate)
    return program, program.made_by(CHOICES | {Op.HOLD})
