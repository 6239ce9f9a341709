"""A netlist as JSON and arrays."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from selfdual.elements.serialising import require, rule_from
from selfdual.graph.arrays import finite, size_of, unflatten
from selfdual.graph.layer_graph import LayerGraph
from selfdual.graph.nodes import Basic
from selfdual.graph.serialising import graph_data, graph_from, group_from
from selfdual.netlist.assembly import Unrolled
from selfdual.netlist.look_ups import LookUps
from selfdual.netlist.netlist import Netlist
from selfdual.netlist.recovery import graph_of
from selfdual.netlist.structure import Structure

type Arrays = dict[str, NDArray[Any]]


def netlist_data(netlist: Netlist) -> tuple[dict[str, Any], Arrays]:
    graph, indexes = graph_data(netlist.structure.graph)
    data: dict[str, Any] = {
        "name": netlist.name,
        **graph,
        "frozen": sorted(netlist.frozen),
        "notes": list(netlist.notes),
    }
    arrays: Arrays = {"indexes": indexes, "weights": netlist.flat_parameters()}
    if netlist.blueprint is not None:
        arrays["blueprint"] = np.frombuffer(netlist.blueprint, np.uint8)
    if own := netlist.look_ups:
        data["look_ups"] = {"inputs": own.inputs, "outputs": own.outputs, "tied": own.tied}
        arrays["look_ups"] = np.frombuffer(own.model, np.uint8)
    return data, arrays


def netlist_from(data: Mapping[str, Any], arrays: Mapping[str, Any]) -> Netlist:
    graph = (
        _from_unrolled(data, arrays) if "groups" in data else graph_from(data, arrays["indexes"])
    )
    structure = Structure(str(data["name"]), graph)
    shapes = {group.name: group.shape for group in structure.terminals(Basic.parameter)}
    require(arrays["weights"].shape == (size_of(shapes),), "the weights")
    return Netlist(
        structure.name,
        structure,
        unflatten(finite(arrays["weights"], "The saved weights"), shapes),
        frozenset(data["frozen"]),
        tuple(map(str, data["notes"])),
        arrays["blueprint"].tobytes() if "blueprint" in arrays else None,
        look_ups=_look_ups(data["look_ups"], arrays["look_ups"]) if "look_ups" in data else None,
    )


def _look_ups(data: Mapping[str, Any], model: NDArray[Any]) -> LookUps:
    inputs = {name: tuple(map(int, shape)) for name, shape in data["inputs"].items()}
    return LookUps(inputs, tuple(data["outputs"]), model.tobytes(), tuple(data["tied"]))


def _from_unrolled(data: Mapping[str, Any], arrays: Mapping[str, Any]) -> LayerGraph:
    """As runs of format 1 have it."""
    rules = list(map(rule_from, data["rules"]))
    groups = tuple(group_from(each, rules) for each in data["groups"])
    flat = (arrays[name].astype(np.int32, casting="safe").ravel() for name in Unrolled._fields[1:])
    return graph_of(Unrolled(groups, *flat))
