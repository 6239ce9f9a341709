"""Losses: what an evaluator computes from the outputs and their targets."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, overload

from selfdual.errors import InputError, unknown
from selfdual.rules.converters import exp, log, sigmoid, where
from selfdual.rules.expression import Expression, Op, Term, apply, constant, operand, substitute
from selfdual.rules.program import Program
from selfdual.rules.rule import Function, Rule, trace_rule, traced

SMOOTHING = 0.1  # the share of a class's target that is spread over all classes


def total(term: Expression) -> Expression:
    """Inside a loss, the sum of `term` over the output's signals."""
    return apply(Op.TOTAL, term)


@dataclass(frozen=True)
class Loss:
    """F for one output: `weight` times the sum of `rule(y, target)` over its signals."""

    rule: Rule
    weight: float = 1.0
    # In plain Python, it sees all outputs. Then `rule` only passes on the gradient that it gives.
    function: Function | None = None

    def is_among(self, losses: Sequence[Loss]) -> bool:
        """Whatever their weights."""
        return any(self.rule is each.rule for each in losses)

    @property
    def pushes(self) -> bool:
        """Whether it may drive an output past a limit. Squared error's targets lie within."""
        return not self.is_among([squared_error, given])

    @cached_property
    def gradient(self) -> Program:
        return Program.of(self.rule.operands, self.weight * self.rule.partials[0])

    def __call__(self, outputs: Any, targets: Any) -> Any:
        """F in float64, for arrays whose last axis runs over the output's signals."""
        if self.function:
            return self.function(outputs, targets)
        return self.weight * self.rule(outputs, targets).sum(axis=-1)


@overload
def loss(function: Function, /, **options: Any) -> Loss: ...
@overload
def loss(**options: Any) -> Callable[[Function], Loss]: ...
def loss(function: Function | None = None, /, **options: Any) -> Any:
    """Make a loss from `function(y, target)`, one signal's share of it; use it as a decorator.

    The options are `element`'s, but `partials` need return only ∂F/∂y.
    """
    if function is None:
        return lambda function: loss(function, **options)
    partials = options.pop("partials", None)
    rule = trace_rule(function, **options)
    if len(rule.operands) != 2:
        raise InputError(f"The loss '{rule.name}' must take two operands: output and target.")
    if partials:
        written = traced(rule.name, partials, rule.operands)
        if len(written) not in (1, 2):
            raise InputError(f"The partials of '{rule.name}' are {len(written)}. Return ∂F/∂y.")
        rule = replace(rule, partials=(*written, *rule.partials[len(written) :]))
    return Loss(rule)


@loss
def squared_error(y: Expression, target: Expression) -> Expression:
    return 0.5 * (y - target) ** 2


@loss
def cross_entropy(y: Expression, target: Expression) -> Any:
    shifted = y - apply(Op.LARGEST, y)  # changes nothing but keeps exp in range
    return target * (log(total(exp(shifted))) - shifted)


def _smoothed(target: Expression, classes: Term) -> Expression:
    """Plain cross-entropy drives scores apart without end, until fixed point overflows."""
    return (1 - SMOOTHING) * target + SMOOTHING / classes


def _logistic(y: Expression, target: Expression) -> Any:
    # Both sides are the whole function, so every derivative is right at 0 too.
    return where(y < 0, log(1 + exp(y)), y + log(1 + exp(-y))) - target * y


# Written by hand, the partial needs one curve and no choice.
binary_cross_entropy = Loss(
    trace_rule(_logistic, lambda y, target: (sigmoid(y) - target, -y), name="binary_cross_entropy")
)


@loss
def smoothed_cross_entropy(y: Expression, target: Expression) -> Any:
    return cross_entropy.rule(y, _smoothed(target, total(constant(1))))


smoothed_binary_cross_entropy = Loss(
    trace_rule(
        lambda y, target: _logistic(y, _smoothed(target, 2)),
        lambda y, target: (sigmoid(y) - _smoothed(target, 2), (SMOOTHING - 1) * y),
        name="smoothed_binary_cross_entropy",
    )
)


@loss
def absolute_error(y: Expression, target: Expression) -> Expression:
    return abs(y - target)


@loss
def given(y: Expression, gradient: Expression) -> Expression:
    """Feeds any ∂F/∂y into the outputs, in the targets' place."""
    return y * gradient


OF_SCORES = (cross_entropy, smoothed_cross_entropy)
OF_ONE_SCORE = (binary_cross_entropy, smoothed_binary_cross_entropy)
UNSMOOTHED = {smoothed.rule: plain for plain, smoothed in (OF_SCORES, OF_ONE_SCORE)}
LOSSES = {
    each.rule.name.replace("_", "-"): each
    for each in (squared_error, absolute_error, *OF_SCORES, *OF_ONE_SCORE)
}


def loss_named(name: str) -> Loss:
    try:
        return LOSSES[name.strip().lower().replace("_", "-")]
    except KeyError:
        raise unknown("loss", name, LOSSES) from None


def added(losses: Sequence[Loss]) -> Loss:
    """Several weighted losses of one output as one."""
    if len(losses) == 1:
        return losses[0]
    names, sums = ("y", "target"), [constant(0)] * 3
    for each in losses:
        renamed = dict(zip(each.rule.operands, map(operand, names), strict=True))
        for i, part in enumerate((each.rule.value, *each.rule.partials)):
            sums[i] += each.weight * substitute(part, renamed)
    return Loss(Rule(" + ".join(each.rule.name for each in losses), names, sums[0], (*sums[1:],)))


# The loss of each output, by name. An output that has none gets a backward signal of 0.
type Evaluator = Mapping[str, Loss]
