"""Which links need a backward signal at all."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from selfdual.elements.catalogue import returning_operands
from selfdual.errors import unknown
from selfdual.graph.arrays import Mask
from selfdual.graph.nodes import Basic
from selfdual.netlist.feedback import feedback_weights
from selfdual.netlist.netlist import Netlist
from selfdual.rules.rule import Rule


@dataclass(frozen=True)
class Pruning:
    """What the backward wave is for, beside the trainable parameters' gradients."""

    losses: Sequence[str] | None = None  # the outputs that have a loss; None for all
    inputs: Sequence[str] = ()  # the inputs whose gradients are wanted

    def __post_init__(self) -> None:
        # Whatever collections they came in, so that equal prunings compare equal.
        for field, names in vars(self).items():
            if names is not None:
                plain = (names,) if isinstance(names, str) else tuple(sorted(names))
                object.__setattr__(self, field, plain)

    @classmethod
    def of(cls, prune: bool | Pruning) -> Pruning | None:
        return prune if isinstance(prune, Pruning) else cls() if prune else None

    def ends(self, netlist: Netlist) -> tuple[set[str], set[str]]:
        """The inputs and parameters whose gradients are wanted, and the outputs with a loss."""
        losses = netlist.outputs if self.losses is None else self.losses
        for what, names, known in (
            ("output", losses, netlist.outputs),
            ("input", self.inputs, netlist.inputs),
        ):
            for stranger in set(names) - set(known):
                raise unknown(what, stranger, known)
        return {*self.inputs, *netlist.trainable}, set(losses)


def passing(rule: Rule, pruning: Pruning | None) -> list[bool]:
    """Whether each operand gets a gradient. Pruning leaves out those that are always 0."""
    pairs = zip(returning_operands(rule), rule.partials, strict=True)
    return [returns and not (pruning and partial.equals(0)) for returns, partial in pairs]


def ends_of(netlist: Netlist, pruning: Pruning | None) -> tuple[set[str], set[str]] | None:
    """As `Pruning.ends`; None if every link returns a gradient."""
    if pruning:
        return pruning.ends(netlist)
    every = {*netlist.inputs, *netlist.parameters}, {*netlist.outputs}
    return every if feedback_weights(netlist) else None


def useful_links(netlist: Netlist, pruning: Pruning | None) -> Mask:
    """The links with a loss downstream and a wanted gradient upstream."""
    if not (ends := ends_of(netlist, pruning)):
        return np.ones(len(netlist.source), bool)
    wanted_names, losses = ends
    spans = list(netlist.spans())
    useful = np.zeros(len(netlist.source), bool)

    wanted = np.zeros(len(netlist.place), bool)
    for group, own in spans:
        links = netlist.links_into(own)
        if group.part in (Basic.input, Basic.parameter):
            wanted[own] = group.name in wanted_names
        elif own.stop > own.start:
            useful[links] = wanted[netlist.source[links]]
            if isinstance(group.part, Rule):
                useful[links] &= np.tile(passing(group.part, pruning), own.stop - own.start)
            wanted[own] = np.logical_or.reduceat(
                useful[links], netlist.first_link[own] - links.start
            )

    reached = np.zeros(len(netlist.place), bool)
    for group, own in reversed(spans):
        links = netlist.links_into(own)
        if group.part is Basic.output:
            reached[own] = group.name in losses
        operands = np.diff(netlist.first_link[own.start : own.stop + 1])
        useful[links] &= np.repeat(reached[own], operands)
        reached[netlist.source[links][useful[links]]] = True
    return useful
