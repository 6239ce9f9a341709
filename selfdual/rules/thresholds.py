"""Where a rule's comparisons change their outcome, so that the checker can look on both sides."""

from itertools import chain, pairwise
from typing import Any

import numpy as np

from selfdual.rules.expression import Op
from selfdual.rules.program import Program
from selfdual.rules.rule import DEFAULT_DOMAIN, Interval, Rule

# Apart, so that a quantiser's many steps do not crowd out a comparison.
TESTS = frozenset({Op.LESS, Op.AT_MOST}), frozenset({Op.FLOOR})
SIZES = np.logspace(-12, 12, 200)
LINES = 4  # along each operand, with the others held at random points
ROUNDS, PARTS, MOST_THRESHOLDS = 7, 16, 32
POINTS_BETWEEN, MIXED_POINTS = 10, 300


def around_thresholds(rule: Rule, usual: Any, rng: np.random.Generator) -> Any:
    """More points like the `usual` ones, by (operand, point). A domain that was set is kept to."""
    program = Program.of(rule.operands, rule.value, *rule.partials)
    found, pools = [usual[:, :0]], [[row[:POINTS_BETWEEN]] for row in usual]
    for i, name in enumerate(rule.operands):
        domain = rule.domain.get(name, DEFAULT_DOMAIN)
        for base in usual.T[:LINES]:
            each = (_thresholds(program, ops, base, i, domain) for ops in TESTS)
            if cuts := sorted(chain.from_iterable(each)):
                own = np.ravel([rng.uniform(*x, POINTS_BETWEEN) for x in _regions(cuts, domain)])
                found.append(_line(base, i, own))
                pools[i].append(own)
    if len(found) > 1 and len(usual) > 1:  # where several operands are past a threshold at once
        found.append(np.array([rng.choice(np.concatenate(x), MIXED_POINTS) for x in pools]))
    return np.hstack(found)


def _thresholds(
    program: Program, ops: frozenset[Op], base: Any, operand: int, domain: Interval
) -> list[float]:
    if not (tests := program.made_by(ops)):
        return []
    grid = np.linspace(*domain, 600)
    if domain == DEFAULT_DOMAIN:
        sizes = np.append(SIZES, np.outer(program.constants, [0.5, 1, 2]))
        grid = np.unique([*grid, *sizes, *-sizes])
    grid = grid[np.isfinite(grid)]
    for _ in range(ROUNDS):  # a closer look at one threshold may show another beside it
        registers = program.registers(list(_line(base, operand, grid)))
        outcomes = np.array([registers[each] + np.zeros(len(grid)) for each in tests])
        (places,) = np.nonzero(np.diff(outcomes).any(axis=0))
        places = places[np.argsort(abs(grid[places]))[:MOST_THRESHOLDS]]
        low, high = grid[places], grid[places + 1]
        grid = np.union1d(grid, np.linspace(low, high, PARTS + 1))
    return [*(low + high) / 2]


def _regions(cuts: list[float], domain: Interval) -> list[Interval]:
    if domain == DEFAULT_DOMAIN:
        domain = cuts[0] - max(abs(cuts[0]), 1), cuts[-1] + max(abs(cuts[-1]), 1)
    return list(pairwise([domain[0], *cuts, domain[1]]))


def _line(base: Any, operand: int, values: Any) -> Any:
    points = np.repeat(base[:, None], len(values), axis=1)
    points[operand] = values
    return points
