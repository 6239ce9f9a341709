"""A loss's gradient against finite differences of its value."""

import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from selfdual.errors import InputError
from selfdual.rules.checker import EPSILON, NOISE_MARGIN, STEPS, Finding, Slopes, check_rule
from selfdual.rules.evaluators import FlatEvaluator, Shapes
from selfdual.rules.expression import Op, nodes
from selfdual.rules.losses import Loss

SIZES = (3,) * 20 + (0.3, 30) * 5  # of the outputs, in each sample
MOST_MOVED = 16  # signals of a sample
PLAINLY_WRONG = 0.01  # less may come of a guard, such as a small number under a logarithm
NUDGE = 1e-4  # off any tie between a chip's words

type Judged = Callable[[Any, Any], tuple[float, Any]]


@np.errstate(all="ignore")
def check_loss(loss: Loss, shapes: Shapes, seed: int) -> Finding:
    """One that couples its signals is given outputs of these shapes, and one-hot targets."""
    rule, sizes = loss.rule, [math.prod(shape) for shape in shapes.values()]
    if loss.function:
        return _check(rule.name, FlatEvaluator(loss, shapes), sizes, seed)
    if not any(node.op in (Op.TOTAL, Op.LARGEST) for node in nodes(rule.value, *rule.partials)):
        return check_rule(rule, seed, operands=1)

    def judged(y: Any, target: Any) -> tuple[float, Any]:
        return float(loss(y, target)), loss.gradient(y, target)[0] + 0 * y

    return _check(rule.name, judged, sizes[:1], seed)._replace(approximate=rule.approximate)


def wrong_on(evaluator: FlatEvaluator, outputs: Any, targets: Any) -> Iterator[Finding]:
    """On a run's own rows. A nudge may take one out of the evaluator's domain."""
    rng = np.random.default_rng(0)
    for y, target in zip(outputs + rng.uniform(0, NUDGE, outputs.shape), targets, strict=True):
        found = None
        with suppress(InputError), np.errstate(all="ignore"):
            found = _worst(evaluator, y, target, rng)
        if found and found[0] > PLAINLY_WRONG:
            yield Finding(evaluator.loss.rule.name, found[0], where=_where(*found[1:]))


def _check(name: str, judged: Judged, sizes: list[int], seed: int) -> Finding:
    rng, found = np.random.default_rng(seed), []
    for size in SIZES:
        y = rng.uniform(-size, size, sum(sizes))
        target = np.concatenate([np.arange(n) == rng.integers(max(n, 2)) for n in sizes]) * 1.0
        # A loss that takes logarithms is meant for probabilities.
        shares = rng.uniform(0.05, 0.95, len(y))
        if own := _worst(judged, y, target, rng) or _worst(judged, shares, target, rng):
            found.append(own)
    if not found:
        return Finding(name, math.inf, where="on random outputs, for which it is never finite")
    error, y, target, i, *slopes = max(found, key=lambda each: each[0])
    where = _where(y, target, i, *slopes)
    low, high = (end(np.concatenate([each[1] for each in found])) for end in (np.min, np.max))
    checked = f"y from {low:.2g} to {high:.2g}, with one-hot targets"
    return Finding(name, error, False, where, checked, slopes=_slopes(judged, y, target, i))


def _where(y: Any, target: Any, i: int, declared: float, measured: float) -> str:
    both = f"it gives {declared:.6g} and differences give {measured:.6g}"
    told = (np.array2string(x, precision=4, threshold=8, max_line_width=200) for x in (y, target))
    return "by signal {} at y = {} and target = {}, {}".format(i, *told, both)


def _worst(judged: Judged, y: Any, target: Any, rng: np.random.Generator) -> Any:
    """None if it is not finite there."""
    (value, declared), chosen = judged(y, target), rng.permutation(len(y))[:MOST_MOVED].tolist()
    if not (np.isfinite(value) and np.isfinite(declared).all()):
        return None
    measured = np.array([[_slope(judged, y, target, i, step) for i in chosen] for step in STEPS])
    is_single = value and value == float(np.float32(value))  # as PyTorch computes by default
    epsilon = float(np.finfo(np.float32).eps) if is_single else EPSILON
    floor = max(NOISE_MARGIN * epsilon * max(abs(value), abs(y).max()) / max(STEPS), 1e-300)
    size = np.maximum(abs(measured), max(abs(declared).max(), floor))
    errors = np.nan_to_num(np.fmin.reduce(abs(measured - declared[chosen]) / size))
    j = errors.argmax()
    return float(errors[j]), y, target, int(chosen[j]), declared[chosen[j]], measured[0, j]


def _slope(judged: Judged, y: Any, target: Any, i: int, step: float) -> float:
    move = step * (np.arange(len(y)) == i)
    return (judged(y + move, target)[0] - judged(y - move, target)[0]) / (2 * step)


def _slopes(judged: Judged, y: Any, target: Any, i: int) -> Slopes:
    x = y[i] + np.linspace(-1, 1, 101) * max(abs(y[i]), 3)
    points = np.where(np.arange(len(y)) == i, x[:, None], y)
    values, gradients = zip(*(judged(each, target) for each in points), strict=True)
    measured = [_slope(judged, each, target, i, STEPS[0]) for each in points]
    return Slopes(f"y[{i}]", float(y[i]), x, values, np.array(gradients)[:, i], measured)
