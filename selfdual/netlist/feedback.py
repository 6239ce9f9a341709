"""A network with fixed feedback weights, which are frozen parameters beside its own."""

import math
from dataclasses import dataclass, replace
from zlib import crc32

import numpy as np

from selfdual.graph.arrays import Floats, Mask
from selfdual.graph.feedback import Paths, Rewriting, Weights
from selfdual.graph.nodes import Basic
from selfdual.hardware.draws import WORD, draw, mix
from selfdual.netlist.netlist import Netlist
from selfdual.netlist.structure import Structure


@dataclass(frozen=True, eq=False)
class WithFeedback(Structure):
    described: Structure
    paths: Paths
    weights: frozenset[str]


def with_feedback[N: Netlist](netlist: N, paths: Paths) -> N:
    """With just these paths, whichever it had."""
    if isinstance(netlist.structure, WithFeedback) and netlist.structure.paths == paths:
        return netlist
    netlist = described(netlist)
    if not paths:
        return netlist
    new = Rewriting(netlist.structure.graph, paths, netlist.name)
    drawn = {each.name: _drawn(each) for each in new.weights}
    structure = WithFeedback(netlist.name, new.graph, netlist.structure, paths, frozenset(drawn))
    values = drawn | dict(netlist.parameters)
    parameters = {group.name: values[group.name] for group in structure.terminals(Basic.parameter)}
    frozen = netlist.frozen | structure.weights
    return replace(netlist, structure=structure, parameters=parameters, frozen=frozen)


def described[N: Netlist](netlist: N) -> N:
    """Without feedback."""
    if not isinstance(structure := netlist.structure, WithFeedback):
        return netlist
    own = {name: x for name, x in netlist.parameters.items() if name not in structure.weights}
    frozen = netlist.frozen - structure.weights
    return replace(netlist, structure=structure.described, parameters=own, frozen=frozen)


def feedback_weights(netlist: Netlist) -> dict[str, Floats]:
    names = netlist.structure.weights if isinstance(netlist.structure, WithFeedback) else ()
    return {name: each for name, each in netlist.parameters.items() if name in names}


def own_parameters(netlist: Netlist) -> Mask | slice:
    """Which of the flat parameters are the described network's."""
    if not (added := feedback_weights(netlist)):
        return slice(None)
    sizes = [each.size for each in netlist.parameters.values()]
    return np.repeat([name not in added for name in netlist.parameters], sizes)


def _drawn(weights: Weights) -> Floats:
    """Uniform within Glorot's limit, and by name alone, so that no run has to save them."""
    stream = mix(crc32(weights.name.encode(errors="backslashreplace")))
    shares = draw(stream, np.arange(math.prod(weights.shape))) / WORD
    return np.reshape((2 * shares - 1) * math.sqrt(6 / weights.fan), weights.shape)
