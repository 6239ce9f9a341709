"""A netlist as JSON and arrays. Rules are kept as their expressions, so reading runs no code."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from selfdual.netlist.limits import check_size
from selfdual.netlist.netlist import Basic, Group, Netlist, finite, size_of, unflatten
from selfdual.rules.elements import ELEMENTS
from selfdual.rules.expression import Expression, Op, nodes
from selfdual.rules.rule import Rule

type Arrays = dict[str, NDArray[Any]]

STRUCTURE = ("bounds", "place", "first_link", "source")


def rule_data(rule: Rule) -> dict[str, Any]:
    """Each step is a primitive's name and its arguments' step numbers, or its name or value."""
    number = {node: i for i, node in enumerate(nodes(rule.value, *rule.partials))}
    steps = [
        [node.op.name.lower(), *([number[each] for each in node.arguments] or [node.leaf])]
        for node in number
    ]
    return {
        "name": rule.name,
        "operands": list(rule.operands),
        "steps": steps,
        "value": number[rule.value],
        "partials": [number[partial] for partial in rule.partials],
        "approximate": rule.approximate,
        "domain": {name: list(ends) for name, ends in rule.domain.items()},
    }


def rule_from(data: Mapping[str, Any]) -> Rule:
    if data["name"] in ELEMENTS and rule_data(ELEMENTS[data["name"]]) == data:
        return ELEMENTS[data["name"]]
    operands, made = tuple(map(str, data["operands"])), list[Expression]()
    for name, *rest in data["steps"]:
        if (op := Op[name.upper()]) is Op.OPERAND:
            made.append(Expression(op, leaf=operands[operands.index(*rest)]))
        elif op is Op.CONSTANT:
            made.append(Expression(op, leaf=float(*rest)))
        else:
            local = op not in (Op.TOTAL, Op.LARGEST)  # those are for losses
            _require(local and len(rest) == _arity(op), "a rule's steps")
            made.append(Expression(op, tuple(made[i] for i in rest)))
    partials = tuple(made[i] for i in data["partials"])
    _require(len(partials) == len(operands), "a rule's partials")
    domain = {name: (float(low), float(high)) for name, (low, high) in data["domain"].items()}
    value, approximate = made[data["value"]], bool(data["approximate"])
    return Rule(str(data["name"]), operands, value, partials, approximate, domain)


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
    data = {
        "name": netlist.name,
        "rules": list(map(rule_data, rules)),
        "groups": groups,
        "frozen": sorted(netlist.frozen),
        "notes": list(netlist.notes),
    }
    arrays = {name: getattr(netlist, name) for name in STRUCTURE}
    if netlist.blueprint is not None:
        arrays["blueprint"] = np.frombuffer(netlist.blueprint, np.uint8)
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
    _require(arrays["weights"].shape == (size_of(shapes),), "the weights")
    netlist = Netlist(
        str(data["name"]),
        groups,
        bounds,
        place,
        first_link,
        source,
        unflatten(finite(arrays["weights"], "The saved weights"), shapes),
        frozenset(data["frozen"]),
        tuple(map(str, data["notes"])),
        arrays["blueprint"].tobytes() if "blueprint" in arrays else None,
    )
    _check(netlist)
    return netlist


def _check(netlist: Netlist) -> None:
    """The compiled engine trusts every index, so a file's are checked."""
    count, source, operands = len(netlist.place), netlist.source, np.diff(netlist.first_link)
    for starts, parts, total in (
        (netlist.bounds, len(netlist.groups), count),
        (netlist.first_link, count, len(source)),
    ):
        fits = starts.shape == (parts + 1,) and (starts[0], starts[-1]) == (0, total)
        _require(fits and (np.diff(starts) >= 0).all(), "the numbering")
    _require(netlist.inputs and netlist.outputs, "the inputs and outputs")
    _require(source.min() >= 0 and source.max() < count, "the links")
    ranks = np.repeat([group.rank for group in netlist.groups], np.diff(netlist.bounds))
    _require((ranks[source] < np.repeat(ranks, operands)).all(), "the ranks")
    _check_order(netlist)
    usual = {Basic.input: 0, Basic.parameter: 0, Basic.output: 1, Basic.branch: 1}
    for group, own in netlist.spans():
        size, places, part = math.prod(group.shape), netlist.place[own], group.part
        expected = len(part.operands) if isinstance(part, Rule) else usual.get(part)
        sound = operands[own] > 0 if expected is None else operands[own] == expected
        whole = len(places) == size or part not in (Basic.input, Basic.parameter, Basic.output)
        _require(whole and (sound & (places >= 0) & (places < size)).all(), f"'{group.name}'")


def _check_order(netlist: Netlist) -> None:
    """The engines find terminals by their places, and take each signal to have one reader."""
    turns = {Basic.input: 0, Basic.parameter: 1, Basic.output: 3, Basic.branch: 4}
    stages = [2 if isinstance(g.part, Rule) else turns.get(g.part, 2) for g in netlist.groups]
    terminals = len(netlist.inputs) + len(netlist.parameters) + len(netlist.outputs)
    distinct = terminals == sum(map(stages.count, (0, 1, 3)))
    _require(distinct and stages == sorted(stages), "the groups")
    stage = np.repeat(stages, np.diff(netlist.bounds))
    readers = np.bincount(netlist.source, minlength=len(stage))
    fewest, most = np.array([[0, 0, 1, 0, 2], [1, 1, 1, 0, len(netlist.source)]])[:, stage]
    _require(((fewest <= readers) & (readers <= most)).all(), "the links")


def _arity(op: Op) -> int:
    return 3 if op is Op.WHERE else 2 if Op.DIVIDE <= op <= Op.AT_MOST else 1


def _require(condition: Any, what: str) -> None:
    if not condition:
        raise ValueError(f"there is a fault in {what}")
