"""The networks that need no file: single elements, `chain`, and layer sizes."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from selfdual.elements.catalogue import ELEMENTS
from selfdual.errors import InputError
from selfdual.graph.limits import check_values
from selfdual.graph.products import Dense
from selfdual.netlist.builder import Builder
from selfdual.netlist.netlist import Netlist
from selfdual.rules.rule import Rule

ELEMENT_NAMES = (*ELEMENTS, "adder", "branch")
STARTING_VALUES = {"weight": 0.5, "alpha": 1.0}  # operands of these names are parameters

RECONSTRUCTION = (
    "'chain' is a reconstruction of Mirkes's example, whose figure is lost. The counting rules "
    "were settled with his 6 / 20 / 27 in view, so the match shows consistency and proves nothing."
)


def single(part: Rule | str) -> Netlist:
    """One element, with an input or a parameter for each operand."""
    part = ELEMENTS.get(part, part) if isinstance(part, str) else part
    net = Builder(part if isinstance(part, str) else part.name)
    if isinstance(part, Rule):
        has_input = bool(set(part.operands) - set(STARTING_VALUES))
        operands = [
            net.parameter(name, STARTING_VALUES[name])
            if has_input and name in STARTING_VALUES
            else net.input(name)
            for name in part.operands
        ]
        net.output("y", net.apply(part, *operands))
    elif part == "adder":
        net.output("y", net.adder(net.input("x1"), net.input("x2")))
    else:
        x = net.input("x")
        net.output("y1", x)
        net.output("y2", x)
    return net.netlist()


def chain(activation: Rule) -> Netlist:
    """Synapse → converter → synapse."""
    net = Builder("chain")
    net.notes.append(RECONSTRUCTION)
    weighted = net.synapse(net.parameter("w1", 0.8), net.input("x"), name="synapse1")
    alphas = [net.parameter(name, 1.0) for name in activation.operands[1:]]
    converted = net.apply(activation, weighted, *alphas)
    net.output("y", net.synapse(net.parameter("w2", -1.5), converted, name="synapse2"))
    return net.netlist()


def dense(sizes: Sequence[int], activation: Rule, seed: int) -> Netlist:
    """Dense layers with biases, a converter after each hidden one, and a linear output."""
    name = "-".join(map(str, sizes))
    if len(sizes) < 2 or min(sizes) < 1:
        raise InputError(
            f"'{name}' are not usable layer sizes. Give two or more, each at least 1, as in 4-8-3."
        )
    weights = sorted(inputs * outputs for inputs, outputs in pairwise(sizes))
    check_values(weights[-1], f"'{name}'", before=sum(weights[:-1]))
    rng, net = np.random.default_rng(seed), Builder(name)
    x = net.input("x", sizes[0])
    for number, (inputs, outputs) in enumerate(pairwise(sizes), start=1):
        with net.layer(layer := f"layer{number}"):
            drawn = rng.normal(0, inputs**-0.5, (outputs, inputs))
            weight = net.parameter(f"{layer}.weight", drawn)
            bias = net.parameter(f"{layer}.bias", np.zeros(outputs))
            x = net.sum_of_products(Dense(), weight, x, bias)
            if number < len(sizes) - 1:
                ones = np.ones(outputs)
                alphas = [net.parameter(f"{layer}.{a}", ones) for a in activation.operands[1:]]
                x = net.apply(activation, x, *alphas)
    net.output("y", x)
    return net.netlist()
