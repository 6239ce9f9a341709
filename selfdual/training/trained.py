"""A network that remembers how it was trained."""

from dataclasses import dataclass, fields
from typing import Any

from selfdual.data.encoding import Columns, DataEncoding
from selfdual.data.holding_out import SeenRows
from selfdual.graph.arrays import size_of
from selfdual.netlist.netlist import Netlist
from selfdual.training.settings import Recipe


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class TrainedNetwork(Netlist):
    recipe: Recipe
    seen: SeenRows | None  # None in a run of format 1


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class GradientNetwork(Netlist):
    """F and its gradient, of a trained network whose raw inputs and targets it takes."""

    trained: TrainedNetwork


def converted[N: Netlist](netlist: Netlist, kind: type[N], **more: Any) -> N:
    return kind(**{each.name: getattr(netlist, each.name) for each in fields(Netlist)} | more)


def recipe_of(netlist: Netlist) -> Recipe:
    """The settings that a network brings: those of its training, or else the defaults."""
    if isinstance(netlist, GradientNetwork):
        return Recipe(hardware=netlist.trained.recipe.hardware, seed=netlist.trained.recipe.seed)
    if isinstance(netlist, TrainedNetwork):
        return netlist.recipe
    # Another tool may keep something else under the same key.
    names = netlist.input_names if len(netlist.input_names) == size_of(netlist.inputs) else ()
    return Recipe(coding=DataEncoding(columns=Columns.of_signals(names)))
