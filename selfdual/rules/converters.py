"""The rules of the built-in converters."""

import math
from functools import cache
from typing import Any

from selfdual.errors import unknown
from selfdual.rules import expression
from selfdual.rules.expression import Expression, Op, apply
from selfdual.rules.rule import Rule, element

POSITIVE = (0.1, 3.0)


def _primitive(name: str, op: Op, **options: Any) -> Rule:
    return element(lambda x: apply(op, x), name=name, **options)


tanh = _primitive("tanh", Op.TANH)
sigmoid = _primitive("sigmoid", Op.LOGISTIC)
exp = _primitive("exp", Op.EXP)
log = _primitive("log", Op.LOG, domain=POSITIVE)
sqrt = _primitive("sqrt", Op.SQRT, domain=POSITIVE)
erf = _primitive("erf", Op.ERF)
floor = _primitive("floor", Op.FLOOR)
stop_gradient = _primitive("stop_gradient", Op.HOLD)


@element
def sin(x: Expression) -> Expression:
    # Whole turns are taken off, since far from 0 a table's segments are longer than a wave.
    return apply(Op.SIN, x - math.tau * apply(Op.FLOOR, x * (1 / math.tau) + 0.5))


@element
def where(condition: Expression, then: Expression, otherwise: Expression) -> Expression:
    return expression.where(condition, then, otherwise)


@element
def relu(x: Expression) -> Expression:
    return expression.where(x <= 0, 0, x)  # this way round, a NaN is passed on


@cache
def leaky(slope: float) -> Rule:
    """The leaky ReLU with this slope below zero."""
    return element(lambda x: expression.where(x <= 0, slope * x, x), name="leaky_relu")


@element(domain={"alpha": POSITIVE})
def rational(x: Expression, alpha: Expression) -> Expression:
    return x / (alpha + abs(x))


@element
def gelu(x: Expression) -> Any:
    return 0.5 * x * (1 + erf(x * math.sqrt(0.5)))


@cache
def inverse_deviation(epsilon: float) -> Rule:
    """What a normalisation multiplies by."""
    return element(
        lambda variance: 1 / sqrt(variance + epsilon), name="inverse_deviation", domain=POSITIVE
    )


@cache
def power(exponent: float) -> Rule:
    return element(lambda x: x**exponent, name="power", domain=POSITIVE)


@element
def less(x1: Expression, x2: Expression) -> Expression:
    return x1 < x2


@element
def at_most(x1: Expression, x2: Expression) -> Expression:
    return x1 <= x2


@element
def absolute(x: Expression) -> Expression:
    return abs(x)


@element(domain={"x2": POSITIVE})
def quotient(x1: Expression, x2: Expression) -> Expression:
    return x1 / x2


@element
def maximum(x1: Expression, x2: Expression) -> Expression:
    return expression.where(x1 < x2, x2, x1)  # a tie goes to the first


@element
def minimum(x1: Expression, x2: Expression) -> Expression:
    return expression.where(x2 < x1, x2, x1)


ACTIVATIONS = {rule.name: rule for rule in (tanh, sigmoid, relu, leaky(0.01), rational, gelu)}
_OTHERS = (exp, log, sqrt, erf, sin, floor, quotient, maximum, minimum, where, stop_gradient)
CONVERTERS = (*ACTIVATIONS.values(), *_OTHERS)


def activation_named(name: str) -> Rule:
    try:
        return ACTIVATIONS[name.lower().replace("-", "_")]
    except KeyError:
        raise unknown("activation", name, ACTIVATIONS) from None
