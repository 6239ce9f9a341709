"""What the primitives mean in fixed point.

A rule is worked out in a *working format*, wider and finer than its operands, and only its
result is rounded. Inside, products are truncated and everything saturates. A curve (exp, tanh,
the reciprocal, ...) is a table of line segments, with the same number in every octave of the
argument, so that one scheme suits both tanh and log.

The functions that take integers run as they are in the reference engine and are compiled by the
other one, so they stay within int64.
"""

from collections.abc import Iterable, Sequence
from functools import cache, lru_cache, reduce
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from selfdual.hardware.fixed import Format
from selfdual.hardware.portable import (
    Word,
    bit_length,
    clip,
    look_up,
    most_bits,
    nearest,
    real,
    select,
)
from selfdual.rules.expression import Op
from selfdual.rules.program import FUNCTIONS, Program

GUARD_BITS = 4
MOST_FRACTION = 31
MOST_BITS = 62
CURVES = Op.DIVIDE + 1
EXACT = frozenset({Op.ADD, Op.SUBTRACT, Op.LESS, Op.AT_MOST, Op.WHERE, Op.HOLD})  # never round

type Knots = NDArray[np.int64]


class Working(NamedTuple):
    fraction: int
    top: int  # values lie within ±top
    detail: int  # a curve has 2**detail segments in each octave

    @classmethod
    def around(cls, carried: Format) -> Self:
        """The working format of elements whose operands fit `carried`."""
        whole = carried.bits - carried.fraction
        room = 2 * whole + 6
        # The largest operand magnifies the error of a reciprocal or a constant by 2**whole.
        guard = max(GUARD_BITS, min(whole, MOST_BITS - room - carried.fraction))
        fraction = min(carried.fraction + guard, MOST_FRACTION)
        bits = min(room + fraction, MOST_BITS)
        # A segment's error falls with the square of its length.
        return cls(fraction, Format(bits, fraction).high, min(max(carried.fraction // 2, 3), 10))

    def encode(self, values: Iterable[float]) -> Knots:
        with np.errstate(over="ignore"):
            return np.asarray(from_real(np.nan_to_num(np.fromiter(values, float)), self))


# Optimisers keep squares of small gradients, so they work in the widest format there is.
WIDEST = Working(MOST_FRACTION, Format(MOST_BITS, MOST_FRACTION).high, 8)


@cache
def knots(op: Op, working: Working) -> Knots:
    """A curve's values at the ends of its segments: a row for x ≥ 0 and one for x < 0."""
    index = np.arange(((working.top.bit_length() - working.detail + 1) << working.detail) + 1)
    octave = np.maximum((index >> working.detail) - 1, 0)
    x = np.ldexp((index - (octave << working.detail)).astype(float), octave - working.fraction)
    curve = np.reciprocal if op is Op.DIVIDE else FUNCTIONS[op]
    with np.errstate(all="ignore"):
        return np.stack([working.encode(curve(x)), working.encode(curve(-x))])


def tables(programs: Iterable[Program], working: Working) -> Knots:
    """The knots of the curves that `programs` use, indexed by primitive."""
    used = {step.op for program in programs for step in program.steps if step.op < CURVES}
    result = np.zeros((CURVES, *(knots(min(used), working).shape if used else (2, 1))), np.int64)
    for op in used:
        result[op] = knots(op, working)
    return result


def saturated(word: Word, working: Working) -> Word:
    return clip(word, -working.top, working.top)


def widened(word: Word, up: int, working: Working) -> Word:
    """A word with `up` fewer fraction bits, in the working format."""
    return clip(word, -(working.top >> up), working.top >> up) << up


def from_real(value: Word, working: Working) -> Word:
    steps = clip(value * (1 << working.fraction), -(2.0**MOST_BITS), 2.0**MOST_BITS)
    return saturated(nearest(steps), working)


def times(a: Word, b: Word, working: Working) -> Word:
    """floor(a·b), saturated. Where a·b itself may not fit int64, it goes in parts."""
    fraction = working.fraction
    if sum(most_bits(each, working.top.bit_length()) for each in (a, b)) < 64:
        return saturated((a * b) >> fraction, working)
    mask, far = (1 << fraction) - 1, 1.5 * working.top * (1 << fraction)
    low = (a & mask) * (b >> fraction) + (((a & mask) * (b & mask)) >> fraction)
    exact, rough = saturated((a >> fraction) * b + low, working), real(a) * real(b)
    return select(rough > far, working.top, select(rough < -far, -working.top, exact))


def along(curves: Knots, op: int, x: Word, working: Working) -> Word:
    """The point at `x` on a curve's line segments."""
    size, knots = select(x < 0, 0 - x, x), curves.shape[2]
    octave = clip(bit_length(size) - working.detail - 1, 0, MOST_BITS)
    rest, up = size - (size >> octave << octave), working.fraction - octave
    share = rest << clip(up, 0, MOST_BITS) >> clip(0 - up, 0, MOST_BITS)
    index = (octave << working.detail) + (size >> octave) + 2 * op * knots
    index = select(x < 0, index + knots, index)
    left = look_up(curves, index)
    return left + times(look_up(curves, index + 1) - left, share, working)


def exact_step(op: int, a: Word, b: Word, c: Word, zero: Word, one: Word) -> Word:
    """One of the EXACT primitives. Arguments that it does not have are ignored."""
    if op == Op.WHERE:
        return select(a != 0, b, c)
    if op == Op.AT_MOST:
        return select(a <= b, one, zero)
    if op == Op.LESS:
        return select(a < b, one, zero)
    if op == Op.SUBTRACT:
        return a - b
    return a + b if op == Op.ADD else a


def fixed_step(op: int, a: Word, b: Word, c: Word, working: Working, curves: Knots) -> Word:
    """One primitive on working-format integers."""
    if op == Op.FLOOR:
        return saturated(a >> working.fraction << working.fraction, working)
    if op >= CURVES and op != Op.MULTIPLY:
        zero = a & 0
        return saturated(exact_step(op, a, b, c, zero, zero + (1 << working.fraction)), working)
    if op < CURVES:
        b = along(curves, op, b if op == Op.DIVIDE else a, working)
    return times(a, b, working) if op >= Op.DIVIDE else b


def run_fixed(program: Program, operands: Sequence[Word], working: Working) -> list[Word]:
    """A program's results on working-format integers, or on equally long int64 arrays of them."""
    curves, constants = prepared(program, working)
    zero = operands[0] & 0 if operands else 0
    registers = [*operands, *(zero + constant for constant in constants)]
    for op, arguments in program.steps:
        a, b, c = (registers[i] for i in (*arguments, 0, 0)[:3])
        if op is Op.TOTAL:
            terms = np.ravel(a).tolist()
            registers.append(zero + reduce(lambda x, y: saturated(x + y, working), terms))
        elif op is Op.LARGEST:
            registers.append(zero + int(np.max(a)))
        else:
            registers.append(fixed_step(op, a, b, c, working, curves))
    return [registers[result] for result in program.results]


@lru_cache(256)
def prepared(program: Program, working: Working) -> tuple[Knots, list[int]]:
    return tables([program], working), working.encode(program.constants).tolist()
