"""Expressions over a small closed set of primitives, and their derivatives."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from enum import IntEnum
from numbers import Real
from typing import Any, NoReturn

from selfdual.errors import InputError


class Op(IntEnum):
    # Curves come first: in fixed point each has a table of line segments under its number.
    EXP = 0
    LOG = 1
    SQRT = 2
    TANH = 3
    LOGISTIC = 4
    ERF = 5
    SIN = 6
    DIVIDE = 7  # its curve is the reciprocal
    ADD = 8
    SUBTRACT = 9
    MULTIPLY = 10
    LESS = 11
    AT_MOST = 12
    WHERE = 13
    FLOOR = 14
    HOLD = 15  # its argument, with no derivative
    TOTAL = 16  # the sum over an output's signals; for losses only
    LARGEST = 17  # their maximum, with no derivative; for losses only
    OPERAND = 18
    CONSTANT = 19


@dataclass(frozen=True, eq=False)
class Expression:
    """A signal while a rule is traced. Arithmetic and comparisons on it build the expression."""

    op: Op
    arguments: tuple[Expression, ...] = ()
    leaf: Any = None  # an operand's name or a constant's value

    __array_ufunc__ = None  # makes NumPy scalars defer to the operators below
    __hash__ = object.__hash__

    def __add__(self, other: Term) -> Expression:
        return apply(Op.ADD, self, other)

    def __sub__(self, other: Term) -> Expression:
        return apply(Op.SUBTRACT, self, other)

    def __rsub__(self, other: Term) -> Expression:
        return apply(Op.SUBTRACT, other, self)

    def __mul__(self, other: Term) -> Expression:
        return apply(Op.MULTIPLY, self, other)

    def __truediv__(self, other: Term) -> Expression:
        return apply(Op.DIVIDE, self, other)

    def __rtruediv__(self, other: Term) -> Expression:
        return apply(Op.DIVIDE, other, self)

    __radd__, __rmul__, __and__ = __add__, __mul__, __mul__

    def __or__(self, other: Term) -> Expression:
        return where(self, 1, other)

    def __neg__(self) -> Expression:
        return 0 - self

    def __abs__(self) -> Expression:
        return where(self < 0, -self, where(self <= 0, 0, self))  # slope 0 at 0

    def __pow__(self, power: Term) -> Expression:
        if isinstance(power, Expression):
            return apply(Op.EXP, power * apply(Op.LOG, self))
        if 2 * power % 1:
            result = apply(Op.EXP, power * apply(Op.LOG, self))
        elif power < 0:
            return 1 / self**-power
        else:  # by squaring, so that a whole power can have a negative base
            result = constant(1)
            for bit in f"{int(power):b}":
                result = result * result * (self if bit == "1" else 1)
            result *= apply(Op.SQRT, self) if power % 1 else 1
        # At 0 such a power has slope 0, which the chain rule would give as 0·∞.
        return where(self, result, 0) if power > 1 and power % 1 else result

    def __rpow__(self, base: float) -> Expression:
        return apply(Op.EXP, self * math.log(base))

    def __lt__(self, other: Term) -> Expression:
        return apply(Op.LESS, self, other)

    def __le__(self, other: Term) -> Expression:
        return apply(Op.AT_MOST, self, other)

    def __gt__(self, other: Term) -> Expression:
        return apply(Op.LESS, other, self)

    def __ge__(self, other: Term) -> Expression:
        return apply(Op.AT_MOST, other, self)

    def __eq__(self, other: Term) -> Expression:  # type: ignore[override]
        return (self <= other) & (self >= other)

    def __ne__(self, other: Term) -> Expression:  # type: ignore[override]
        return (self < other) | (self > other)

    def __bool__(self) -> NoReturn:
        raise InputError(
            "A signal has no value while its rule is traced, so Python's `if`, `and`, `or`, `min` "
            "and `max` cannot test it. For `a if x > 0 else b` write `sd.where(x > 0, a, b)`; "
            "there are also `&`, `|`, `sd.minimum` and `sd.maximum`."
        )

    def __float__(self) -> NoReturn:
        raise TypeError("a signal is not a Python number")

    def equals(self, number: float) -> bool:
        """Whether this is the constant `number`."""
        return self.op is Op.CONSTANT and bool(self.leaf == number)


type Term = Expression | float


def operand(name: str) -> Expression:
    return Expression(Op.OPERAND, leaf=name)


def constant(term: Term) -> Expression:
    """`term` as an expression."""
    if isinstance(term, Expression):
        return term
    if not isinstance(term, Real):
        raise TypeError(f"it gives a {type(term).__name__} where a signal or a number belongs")
    return Expression(Op.CONSTANT, leaf=float(term))


def apply(op: Op, *terms: Term) -> Expression:
    """One primitive. The zeros and ones that derivatives are full of are simplified away."""
    a, *others = arguments = tuple(map(constant, terms))
    b = others[0] if others else a
    if op is Op.MULTIPLY and a.op is Op.CONSTANT:
        a, b = arguments = b, a
    if op in (Op.ADD, Op.SUBTRACT) and b.equals(0):
        return a
    if op in (Op.MULTIPLY, Op.DIVIDE) and (a.equals(0) or b.equals(1)):
        return a
    if (op is Op.ADD and a.equals(0)) or (op is Op.MULTIPLY and (a.equals(1) or b.equals(0))):
        return b
    if op is Op.WHERE and b.op is Op.CONSTANT and others[1].equals(b.leaf):
        return b
    if op is Op.ADD and a is b:
        return 2 * a
    if op is Op.MULTIPLY and b.op is Op.CONSTANT and _is_scaled(a):
        return a.arguments[0] * float(a.arguments[1].leaf * b.leaf)
    if op is Op.SUBTRACT and a.op is b.op is Op.CONSTANT:
        return constant(a.leaf - b.leaf)
    return Expression(op, arguments)


def _is_scaled(term: Expression) -> bool:
    return term.op is Op.MULTIPLY and term.arguments[1].op is Op.CONSTANT


def where(condition: Term, then: Term, otherwise: Term) -> Expression:
    return apply(Op.WHERE, condition, then, otherwise)


def hold(term: Term) -> Expression:
    return apply(Op.HOLD, term)


# The derivative of y = op(a, b, c), given the derivatives da, db, dc of its arguments.
# A primitive that is not listed has derivative 0.
SLOPES: dict[Op, Callable[..., Expression]] = {
    Op.EXP: lambda y, a, da: y * da,
    Op.LOG: lambda y, a, da: da / a,
    Op.SQRT: lambda y, a, da: 0.5 * da / y,
    Op.TANH: lambda y, a, da: (1 - y * y) * da,
    Op.LOGISTIC: lambda y, a, da: y * (1 - y) * da,
    Op.ERF: lambda y, a, da: 2 / math.sqrt(math.pi) * apply(Op.EXP, -(a * a)) * da,
    Op.SIN: lambda y, a, da: apply(Op.SIN, a + math.pi / 2) * da,
    Op.DIVIDE: lambda y, a, b, da, db: (da - y * db) / b,
    Op.ADD: lambda y, a, b, da, db: da + db,
    Op.SUBTRACT: lambda y, a, b, da, db: da - db,
    Op.MULTIPLY: lambda y, a, b, da, db: da * b + a * db,
    Op.WHERE: lambda y, a, b, c, da, db, dc: where(a, db, dc),
}


def nodes(*roots: Expression) -> Iterator[Expression]:
    """Every part of `roots` once, arguments before what uses them."""
    seen: set[Expression] = set()
    stack = list(reversed(roots))
    while stack:
        missing = [argument for argument in stack[-1].arguments if argument not in seen]
        if missing:
            stack += reversed(missing)
        elif (node := stack.pop()) not in seen:
            seen.add(node)
            yield node


def operands_of(expression: Expression) -> set[str]:
    return {node.leaf for node in nodes(expression) if node.op is Op.OPERAND}


def substitute(expression: Expression, operands: Mapping[str, Term]) -> Expression:
    new: dict[Expression, Expression] = {}
    for node in nodes(expression):
        if node.arguments:
            new[node] = apply(node.op, *(new[argument] for argument in node.arguments))
        else:
            new[node] = constant(operands[node.leaf]) if node.op is Op.OPERAND else node
    return new[expression]


def derivative(expression: Expression, name: str) -> Expression:
    """The derivative by the operand `name`. With totals in it, that of the expression's total."""
    result = _slope(expression, lambda node: node.op is Op.OPERAND and node.leaf == name)
    for total in (node for node in nodes(expression) if node.op is Op.TOTAL):
        outer = _slope(expression, lambda node, total=total: node is total)  # type: ignore[misc]
        if not outer.equals(0):
            result += apply(Op.TOTAL, outer) * derivative(total.arguments[0], name)
    return result


def _slope(expression: Expression, is_variable: Callable[[Expression], bool]) -> Expression:
    # Forward mode, so that a NaN on the side that a `where` does not choose stays there.
    slopes: dict[Expression, Expression] = {}
    for node in nodes(expression):
        if node.op in SLOPES:
            inner = (slopes[argument] for argument in node.arguments)
            slopes[node] = SLOPES[node.op](node, *node.arguments, *inner)
        else:
            slopes[node] = constant(float(is_variable(node)))
    return slopes[expression]
