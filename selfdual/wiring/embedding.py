"""An evaluator made of ordinary elements."""

import numpy as np

from selfdual.graph.arrays import unflatten
from selfdual.graph.signals import Signals
from selfdual.netlist.builder import Builder
from selfdual.netlist.netlist import Netlist
from selfdual.netlist.replay import replay
from selfdual.rules.converters import maximum, stop_gradient
from selfdual.rules.expression import Expression, Op, apply, nodes, operand, operands_of
from selfdual.rules.losses import Evaluator, Loss
from selfdual.rules.rule import Rule

LOSS = "F"


def target_name(output: str) -> str:
    return f"{output}.target"


def with_loss(netlist: Netlist, evaluator: Evaluator) -> Netlist:
    """The network with its loss built on. The targets are inputs, and F is the only output."""
    net = Builder(netlist.name)
    outputs = unflatten(replay(netlist, net)[netlist.output_elements], netlist.outputs)
    shares = []
    with net.layer("loss"):
        for name, loss in evaluator.items():
            target = net.input(target_name(name), netlist.outputs[name])
            shares.append(_shares(net, loss, outputs[name].ravel(), target.ravel()))
        net.output(LOSS, net.sum(np.concatenate(shares)))
    return net.netlist()


def _shares(net: Builder, loss: Loss, y: Signals, target: Signals) -> Signals:
    """A sum over the signals becomes an adder, and what lies between sums one converter each."""
    signals = dict(zip(loss.rule.operands, (y, target), strict=True))

    def converters(expression: Expression) -> Signals:
        used = tuple(name for name in signals if name in operands_of(expression))
        if expression.op is Op.OPERAND:
            made = signals[expression.leaf]
        elif used:
            made = net.apply(
                Rule.derived(loss.rule.name, used, expression), *map(signals.__getitem__, used)
            )
        else:
            made = net.constant(Rule.derived("constant", (), expression).program()[0])
        return np.broadcast_to(made, y.shape)

    new: dict[Expression, Expression] = {}
    for node in nodes(value := loss.weight * loss.rule.value):
        inner = [new[argument] for argument in node.arguments]
        if node.op in (Op.TOTAL, Op.LARGEST):
            name, terms = f"{node.op.name.lower()} {len(signals)}", converters(inner[0])
            signals[name] = net.sum(terms) if node.op is Op.TOTAL else _largest(net, terms)
            new[node] = operand(name)
        else:
            new[node] = apply(node.op, *inner) if inner else node
    return converters(new[value])


def _largest(net: Builder, terms: Signals) -> Signals:
    while (half := len(terms) // 2) > 0:
        terms = np.append(
            net.apply(maximum, terms[:half], terms[half : 2 * half]), terms[2 * half :]
        )
    return net.apply(stop_gradient, terms[0])
