"""A netlist as JSON and arrays."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from selfdual.elements.serialising import require, rule_data, rule_from
from selfdual.graph.arrays import finite, size_of, unflatten
from selfdual.graph.nodes import Basic, Group
from selfdual.netlist.assembly import Unrolled
from selfdual.netlist.limits import check_size
from selfdual.netlist.look_ups import LookUps
from selfdual.netlist.netlist import Netlist
from selfdual.netlist.structure import Structure
from selfdual.rules.rule import Rule

type Arrays = dict[str, NDArray[Any]]

STRUCTURE = ("bounds", "place", "first_link", "source")


def netlist_data(netlist: Netlist) -> tuple[dict[str, Any], Arrays]:
    rules = list(dict.fromkeys(g.part for g in netlist.groups if isinstance(g.part, Rule)))
    groups = [
        {
            "name": g.name,
            "layer": g.layer,
            "part": rules.index(g.part) if isinstance(g.part, Rule) else g.part.name,
            "shape": list(map(int, g.shape)),
            "rank": int(g.rank),
        }
        for g in netlist.groups
    ]
    data: dict[str, Any] = {
        "name": netlist.name,
        "rules": list(map(rule_data, rules)),
        "groups": groups,
        "frozen": sorted(netlist.frozen),
        "notes": list(netlist.notes),
    }
    arrays = {name: getattr(netlist, name) for name in STRUCTURE}
    if netlist.blueprint is not None:
        arrays["blueprint"] = np.frombuffer(netlist.blueprint, np.uint8)
    if own := netlist.look_ups:
        data["look_ups"] = {"inputs": own.inputs, "outputs": own.outputs, "tied": own.tied}
        arrays["look_ups"] = np.frombuffer(own.model, np.uint8)
    return data, arrays | {"weights": netlist.flat_parameters()}


def netlist_from(data: Mapping[str, Any], arrays: Mapping[str, Any]) -> Netlist:
    rules = list(map(rule_from, data["rules"]))
    groups = tuple(
        Group(
            str(g["name"]),
            str(g["layer"]),
            rules[g["part"]] if isinstance(g["part"], int) else Basic(g["part"]),
            tuple(map(int, g["shape"])),
            int(g["rank"]),
        )
        for g in data["groups"]
    )
    bounds, place, first_link, source = (
        arrays[name].astype(np.int32, casting="safe") for name in STRUCTURE
    )
    check_size(len(source), f"The saved network '{data['name']}'")
    shapes = {g.name: g.shape for g in groups if g.part is Basic.parameter}
    require(arrays["weights"].shape == (size_of(shapes),), "the weights")
    netlist = Netlist(
        str(data["name"]),
        Structure(str(data["name"]), Unrolled(groups, bounds, place, first_link, source)),
        unflatten(finite(arrays["weights"], "The saved weights"), shapes),
        frozenset(data["frozen"]),
        tuple(map(str, data["notes"])),
        arrays["blueprint"].tobytes() if "blueprint" in arrays else None,
        look_ups=_look_ups(data["look_ups"], arrays["look_ups"]) if "look_ups" in data else None,
    )
    _check(netlist)
    return netlist


def _look_ups(data: Mapping[str, Any], model: NDArray[Any]) -> LookUps:
    inputs = {name: tuple(map(int, shape)) for name, shape in data["inputs"].items()}
    return LookUps(inputs, tuple(data["outputs"]), model.tobytes(), tuple(data["tied"]))


def _check(netlist: Netlist) -> None:
    """The compiled engine trusts every index, so a file's are checked."""
    count, source, operands = len(netlist.place), netlist.source, np.diff(netlist.first_link)
    for starts, parts, total in (
        (netlist.bounds, len(netlist.groups), count),
        (netlist.first_link, count, len(source)),
    ):
        fits = starts.shape == (parts + 1,) and (starts[0], starts[-1]) == (0, total)
        require(fits and (np.diff(starts) >= 0).all(), "the numbering")
    require(netlist.inputs and netlist.outputs, "the inputs and outputs")
    require(source.min() >= 0 and source.max() < count, "the links")
    ranks = np.repeat([group.rank for group in netlist.groups], np.diff(netlist.bounds))
    require((ranks[source] < np.repeat(ranks, operands)).all(), "the ranks")
    _check_order(netlist)
    usual = {Basic.input: 0, Basic.parameter: 0, Basic.output: 1, Basic.branch: 1}
    for group, own in netlist.spans():
        size, places, part = math.prod(group.shape), netlist.place[own], group.part
        expected = len(part.operands) if isinstance(part, Rule) else usual.get(part)
        sound = operands[own] > 0 if expected is None else operands[own] == expected
        whole = len(places) == size or part not in (Basic.input, Basic.parameter, Basic.output)
        require(whole and (sound & (places >= 0) & (places < size)).all(), f"'{group.name}'")


def _check_order(netlist: Netlist) -> None:
    """The engines find terminals by their places, and take each signal to have one reader."""
    turns = {Basic.input: 0, Basic.parameter: 1, Basic.output: 3, Basic.branch: 4}
    stages = [2 if isinstance(g.part, Rule) else turns.get(g.part, 2) for g in netlist.groups]
    terminals = len(netlist.inputs) + len(netlist.parameters) + len(netlist.outputs)
    distinct = terminals == sum(map(stages.count, (0, 1, 3)))
    require(distinct and stages == sorted(stages), "the groups")
    stage = np.repeat(stages, np.diff(netlist.bounds))
    readers = np.bincount(netlist.source, minlength=len(stage))
    fewest, most = np.array([[0, 0, 1, 0, 2], [1, 1, 1, 0, len(netlist.source)]])[:, stage]
    require(((fewest <= readers) & (readers <= most)).all(), "the links")
