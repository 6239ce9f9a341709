"""A rule as JSON. It is kept as its expressions, so reading it runs no code."""

from collections.abc import Mapping
from typing import Any

from selfdual.elements.catalogue import ELEMENTS
from selfdual.rules.expression import Expression, Op, nodes
from selfdual.rules.rule import Rule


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


def rule_from(data: Mapping[str, Any], is_loss: bool = False) -> Rule:
    if data["name"] in ELEMENTS and rule_data(ELEMENTS[data["name"]]) == data:
        return ELEMENTS[data["name"]]
    operands, made = tuple(map(str, data["operands"])), list[Expression]()
    for name, *rest in data["steps"]:
        if (op := Op[name.upper()]) is Op.OPERAND:
            made.append(Expression(op, leaf=operands[operands.index(*rest)]))
        elif op is Op.CONSTANT:
            made.append(Expression(op, leaf=float(*rest)))
        else:
            allowed = is_loss or op not in (Op.TOTAL, Op.LARGEST)
            require(allowed and len(rest) == _arity(op), "a rule's steps")
            made.append(Expression(op, tuple(made[i] for i in rest)))
    partials = tuple(made[i] for i in data["partials"])
    require(len(partials) == len(operands), "a rule's partials")
    domain = {name: (float(low), float(high)) for name, (low, high) in data["domain"].items()}
    value, approximate = made[data["value"]], bool(data["approximate"])
    return Rule(str(data["name"]), operands, value, partials, approximate, domain)


def _arity(op: Op) -> int:
    return 3 if op is Op.WHERE else 2 if Op.DIVIDE <= op <= Op.AT_MOST else 1


def require(condition: Any, what: str) -> None:
    if not condition:
        raise ValueError(f"there is a fault in {what}")
