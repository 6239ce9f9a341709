"""Users' own rules that fail the checker."""

from itertools import islice

import numpy as np

from selfdual.elements.catalogue import ELEMENTS
from selfdual.netlist.netlist import Netlist
from selfdual.rules.checker import Finding, check_rule
from selfdual.rules.rule import Rule

MOST_RULES = 16


def faulty_rules(netlist: Netlist) -> list[Finding]:
    """An import has only ours. A rule that merely leaves its domain is not at fault."""
    parts = dict.fromkeys(node.group.part for node in netlist.structure.graph.nodes)
    own = (
        x for x in parts if isinstance(x, Rule) and x is not ELEMENTS.get(x.name) and x.is_written
    )
    findings = map(check_rule, islice(own, 0 if netlist.blueprint else MOST_RULES))
    return [each for each in findings if not each.passed and np.isfinite(each.error)]
