"""The built-in elements by name, and the generator that each rule runs in."""

from dataclasses import replace
from typing import Any

from selfdual.elements import multiplier as multipliers, synapse as synapses
from selfdual.elements.converter import converter
from selfdual.elements.process import Definition
from selfdual.elements.tracing import rule_of
from selfdual.rules.converters import CONVERTERS
from selfdual.rules.rule import Rule

synapse = rule_of(synapses.synapse, "weight", "x")
multiplier = rule_of(multipliers.multiplier, "x1", "x2")
# Where feedback weights stand in for a synapse's own, it returns a gradient only to its weight.
forward_synapse, feedback_synapse = replace(synapse), replace(synapse, name="feedback")

ELEMENTS = {rule.name: rule for rule in (synapse, multiplier, *CONVERTERS)}


def definition_of(rule: Rule) -> Definition:
    """A user's own plain product is a multiplier too."""
    if rule in (synapse, forward_synapse, feedback_synapse):
        return synapses.synapse
    return multipliers.multiplier if rule is multiplier or rule.is_product else converter


def returning_operands(rule: Any) -> tuple[bool, ...]:
    """Whether each has a way back."""
    halves = {forward_synapse: (True, False), feedback_synapse: (False, True)}
    return halves.get(rule, (True,) * len(rule.operands))
