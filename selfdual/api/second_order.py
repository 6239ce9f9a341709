"""`wire_twice`: circuits for second derivatives."""

from dataclasses import replace

from selfdual.api.networks import Network, load
from selfdual.rules.losses import squared_error
from selfdual.training.losses import LossSource, chosen_terms, evaluator_of
from selfdual.training.trained import GradientNetwork, TrainedNetwork, converted, recipe_of
from selfdual.wiring import second_order
from selfdual.wiring.circuit import Circuit


def wire_twice(network: Network, construction: str = "unified", loss: LossSource = None) -> Circuit:
    """Build a twice-dual circuit, which differentiates any function of the gradient.

    Its inputs are the network's, and `NAME.target` for each output. Its outputs are the loss `F`,
    and `dF/dNAME` for each input and trainable parameter. So `simulate` with `backward` gives a
    Hessian-vector product, and with `target` the gradient of a gradient penalty.

    `loss` is as for `simulate`, and by default squared error. A trained network brings its own
    losses, hardware and seed, and takes raw inputs and targets.
    """
    netlist = load(network)
    evaluator = recipe_of(netlist).evaluator if loss is None else {}
    terms = chosen_terms(squared_error if loss is None else loss, list(netlist.outputs))
    circuit = second_order.wire_twice(netlist, construction, evaluator or evaluator_of(terms))
    if not isinstance(netlist, TrainedNetwork):
        return circuit
    return replace(circuit, netlist=converted(circuit.netlist, GradientNetwork, trained=netlist))
