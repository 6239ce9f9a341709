"""A unified circuit read as a network in its own right, whose outputs are F and its gradient."""

import math
from collections.abc import Collection

import numpy as np

from selfdual.elements.catalogue import multiplier
from selfdual.elements.kinds import Duty, Operation
from selfdual.graph.nodes import Basic
from selfdual.graph.signals import SIGNAL, Signals
from selfdual.netlist.builder import Builder
from selfdual.netlist.netlist import Netlist
from selfdual.netlist.replay import named_like
from selfdual.rules.rule import element
from selfdual.wiring.circuit import Circuit, Stage

pass_through = element(lambda x: x, name="pass_through")


def gradient_name(variable: str) -> str:
    return f"dF/d{variable}"


def gradient_network(
    circuit: Circuit, net: Builder, forward: Signals, variables: Collection[str]
) -> Netlist:
    """Build the circuit's dual network onto `net`, where `forward` has its described elements.

    The builder turns every tap into a branch point. The circuit's one output is F itself, so the
    evaluator comes down to the constant dF/dF = 1.
    """
    netlist, signals = circuit.netlist, np.zeros(circuit.signal_count, SIGNAL)
    for stage, rows, _ in circuit.segments:
        array, made = stage.array, stage.array.by_result(signals)
        if stage is circuit.evaluator:
            with net.layer("loss"):
                made[:] = net.constant(1.0)
        elif array.kind.duty in (Duty.DESCRIBED, Duty.TERMINAL):
            made[:, rows] = forward[array.origin[rows]]
        elif not array.kind.outside:
            for _, own in netlist.by_group(array.origin[rows]):
                read, first = (
                    signals[array.by_port(circuit.source)[rows][own]],
                    rows.start + own.start,
                )
                made[-1, rows][own] = _elements(net, netlist, stage, first, read).reshape(-1)

    terminals, inlets = circuit.gradient_inlets
    gradients = forward.copy()
    gradients[:] = net.constant(0.0)  # for what nothing reads
    gradients[terminals] = signals[circuit.source[inlets]]
    for group, own in netlist.spans():
        if group.part in (Basic.input, Basic.parameter) and group.name in variables:
            net.output(gradient_name(group.name), gradients[own].reshape(group.shape))
    return net.netlist()


def _elements(net: Builder, netlist: Netlist, stage: Stage, row: int, read: Signals) -> Signals:
    """The elements for rows of one group, which read the (row, port) signals `read`."""
    kind, group = stage.array.kind, netlist.groups[netlist.group_of(stage.array.origin[row])]
    shape = group.shape if len(read) == math.prod(group.shape) else (len(read),)
    registers = {port.name: read[:, i].reshape(shape) for i, port in enumerate(kind.ports)}
    with named_like(net, group) as stem:
        for result in kind.results:
            operands, name = [registers[each] for each in result.operands], f"{stem}{kind.suffix}"
            if kind.duty is Duty.DUAL and result.operation is Operation.PASS:
                made = operands[0]
            elif result.operation is Operation.SUM:
                made = net.adder(*operands, name=name)
            elif result.program and not operands:
                made = net.constant(np.full(shape, result.program()[0]))
            else:
                rule = (
                    multiplier
                    if result.operation is Operation.PRODUCT
                    else result.rule or pass_through
                )
                made = net.apply(rule, *operands, name=name)
            registers[result.name] = made
    return np.asarray(made)
