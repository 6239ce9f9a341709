"""The built-in elements by name, and the generator that each rule runs in."""

from selfdual.elements import multiplier as multipliers, synapse as synapses
from selfdual.elements.converter import converter
from selfdual.elements.process import Definition
from selfdual.elements.tracing import rule_of
from selfdual.rules.converters import CONVERTERS
from selfdual.rules.rule import Rule

synapse = rule_of(synapses.synapse, "weight", "x")
multiplier = rule_of(multipliers.multiplier, "x1", "x2")

ELEMENTS = {rule.name: rule for rule in (synapse, multiplier, *CONVERTERS)}


def definition_of(rule: Rule) -> Definition:
    """A user's own plain product is a multiplier too."""
    if rule is synapse:
        return synapses.synapse
    return multipliers.multiplier if rule is multiplier or rule.is_product else converter
