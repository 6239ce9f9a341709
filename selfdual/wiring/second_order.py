"""Twice-dual circuits: their outputs are F and its gradient, so they give second derivatives."""

from dataclasses import replace

from selfdual.errors import InputError, unknown
from selfdual.netlist.builder import Builder
from selfdual.netlist.netlist import Netlist
from selfdual.netlist.replay import counterparts, replay
from selfdual.rules.evaluators import refuse_plain
from selfdual.rules.losses import Evaluator
from selfdual.wiring import loaded_twice
from selfdual.wiring.building import wire
from selfdual.wiring.circuit import Circuit
from selfdual.wiring.embedding import LOSS, with_loss
from selfdual.wiring.gradient_network import gradient_network

# For each, the construction whose circuit is read as the gradient's network.
TWICE_DUAL = {"loaded": "unified-lean", "unified": "unified", "unified-lean": "unified-lean"}
SELF_DUAL_REFUSAL = (
    "A self-dual circuit cannot give second derivatives: its backward wave runs inside the same "
    "elements and links as the forward one, so there is no dual network to differentiate. "
    "Use the loaded or the unified construction."
)


def check_twice_dual(construction: str) -> None:
    if construction in ("self-dual", "paired"):
        raise InputError(SELF_DUAL_REFUSAL)
    if construction not in TWICE_DUAL:
        raise unknown("twice-dual construction", str(construction), TWICE_DUAL)


def wire_twice(netlist: Netlist, construction: str, evaluator: Evaluator) -> Circuit:
    check_twice_dual(construction)
    refuse_plain(evaluator, "a twice-dual circuit builds its loss of elements.")
    if not evaluator:
        raise InputError("A twice-dual circuit needs a loss. Give one for at least one output.")
    for stranger in evaluator.keys() - netlist.outputs.keys():
        raise unknown("output", stranger, netlist.outputs)
    variables = {*netlist.inputs, *netlist.trainable}

    # One builder makes both networks, so the first's elements keep their order in the second.
    embedded, net = with_loss(netlist, evaluator), Builder(netlist.name)
    signals = replay(embedded, net)
    net.output(LOSS, signals[embedded.output_elements.start])
    scalar = net.netlist()
    once = wire(scalar, TWICE_DUAL[construction])
    gradient = gradient_network(once, net, signals[counterparts(scalar, embedded)], variables)
    if construction == "loaded":
        return replace(loaded_twice.build(scalar, gradient, variables), twice_dual=True)
    return replace(wire(gradient, construction), twice_dual=True)
