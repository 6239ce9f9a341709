"""A rule as JSON. It is kept as its expressions, so reading it runs no code."""

from collections.abc import Mapping
from typing import Any

from selfdual.elements.catalogue import ELEMENTS
from selfdual.rules.rule import Rule
from selfdual.rules.steps import from_steps, steps_of


def rule_data(rule: Rule) -> dict[str, Any]:
    steps, (value, *partials) = steps_of(rule.value, *rule.partials)
    return {
        "name": rule.name,
        "operands": list(rule.operands),
        "steps": steps,
        "value": value,
        "partials": partials,
        "approximate": rule.approximate,
        "domain": {name: list(ends) for name, ends in rule.domain.items()},
    }


def rule_from(data: Mapping[str, Any], is_loss: bool = False) -> Rule:
    if data["name"] in ELEMENTS and rule_data(ELEMENTS[data["name"]]) == data:
        return ELEMENTS[data["name"]]
    made = from_steps(data["steps"], operands := tuple(map(str, data["operands"])), is_loss)
    partials = tuple(made[i] for i in data["partials"])
    require(len(partials) == len(operands), "a rule's partials")
    domain = {name: (float(low), float(high)) for name, (low, high) in data["domain"].items()}
    value, approximate = made[data["value"]], bool(data["approximate"])
    return Rule(str(data["name"]), operands, value, partials, approximate, domain)


def require(condition: Any, what: str) -> None:
    if not condition:
        raise ValueError(f"there is a fault in {what}")
