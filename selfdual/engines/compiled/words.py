# mypy: allow-untyped-defs, allow-untyped-calls, allow-untyped-decorators
# mypy: disable-error-code="has-type"
"""The kernel's arithmetic, chosen by the type of the words when it is compiled.

For integers these are the very functions that the reference engine calls.
"""

import math

import numpy as np

from selfdual.engines.compiled import lanes
from selfdual.engines.compiled.access import first
from selfdual.engines.compiled.calls import by_word_type, compiled_as, inlined
from selfdual.engines.compiled.streams import LANES
from selfdual.engines.compiled.tape import NO_SKIP
from selfdual.hardware import draws, fixed, portable
from selfdual.hardware.fixed import Fit
from selfdual.rules import segments
from selfdual.rules.expression import Op

FIT_SIZE = len(Fit._fields)


def _clip(word, low, high):
    above = lanes.select(word < low, low, word)
    return lanes.select(above > high, high, above)


for function, meaning in {
    portable.clip: _clip,
    portable.select: lambda condition, then, otherwise: lanes.select(condition, then, otherwise),
    portable.real: lambda word: lanes.real(word),
    portable.nearest: lambda value: lanes.nearest(value),
    portable.bit_length: lambda word: lanes.bit_length(word),
    portable.look_up: lambda table, index: lanes.gather(lanes.pointer_to(table), index),
}.items():
    compiled_as(function, lambda _, meaning=meaning: meaning)
for shared in (
    *(draws.mix, draws.stream_base, draws.stream, draws.draw, draws.bell),
    *(fixed.rounded, fixed.limited, fixed.fitted, fixed.descended, fixed.disturbed),
    *(segments.saturated, segments.widened, segments.from_real),
    *(segments.times, segments.along, segments.exact_step, segments.fixed_step),
):
    inlined(shared)


@inlined
def _curve(op, a):
    if op == Op.TANH:
        return math.tanh(a)
    if op == Op.LOGISTIC:
        return 1 / (1 + math.exp(-a))
    if op == Op.EXP:
        return math.exp(a)
    if op == Op.LOG:
        return math.log(a)
    if op == Op.ERF:
        return math.erf(a)
    return math.sin(a) if op == Op.SIN else np.floor(a)


def _real_step(registers, to, op, a, b, c, left, working, curves):
    x, y, none = lanes.load(registers, a), lanes.load(registers, b), lanes.like(registers, 0)
    if op == Op.MULTIPLY:
        x = x * y
    elif op == Op.DIVIDE:
        x = x / y
    elif op == Op.SQRT:
        x = lanes.sqrt(x)
    else:
        x = segments.exact_step(op, x, y, lanes.load(registers, c), none, none + 1)
    lanes.store(registers, to, x)
    if (op < Op.DIVIDE and op != Op.SQRT) or op == Op.FLOOR:
        for i in range(min(left, LANES)):
            registers[to + i] = _curve(op, registers[a + i])


def _fixed_step(registers, to, op, a, b, c, left, working, curves):
    x, y, z = lanes.load(registers, a), lanes.load(registers, b), lanes.load(registers, c)
    lanes.store(registers, to, segments.fixed_step(op, x, y, z, working, curves))


@inlined
def _fits(word, fit):
    """Nearly always true, and cheaper to find out than to limit and count."""
    return lanes.how_many((word < fit.low) | (word > fit.high)) == 0


def _fixed_fitted(exact, fit, draw, overflows):
    word = fixed.rounded(exact, fit, draw)
    if lanes.likely(_fits(word, fit)):
        return word << fit.align, overflows
    word, overflowed = fixed.fitted(exact, fit, draw)
    return word, overflows + lanes.how_many(overflowed)


def _fixed_descent(weight, change, fit, draw, overflows):
    steps = fixed.rounded(change, fit, draw)
    if lanes.likely(_fits((weight >> fit.align) - steps, fit)):
        return 0 - (steps << fit.align), overflows
    word, overflowed = fixed.descended(weight, change, fit, draw)
    return word - weight, overflows + lanes.how_many(overflowed)


def _real_idle(words, instruction):
    """Up to what size a factor moves no weight: 0, if the inputs are finite."""
    probe = lanes.like(words, 0)
    for i in range(0, instruction.span, LANES):
        word = first(lanes.load(words, instruction.span_start + i), instruction.span - i)
        probe = probe + (word - word)
    return NO_SKIP if lanes.how_many(probe != 0) else instruction.vanishing


def _fixed_idle(words, instruction):
    """The same. Once learning has settled, most factors are that small."""
    largest = lanes.like(words, 1)
    for i in range(0, instruction.span, LANES):
        word = first(lanes.load(words, instruction.span_start + i), instruction.span - i)
        size = lanes.select(word < 0, 0 - word, word)
        largest = lanes.select(size > largest, size, largest)
    return instruction.vanishing // lanes.largest(largest)


step = by_word_type(_real_step, _fixed_step)
# These two keep a count of overflows. The second returns what to add to the weight.
fitted = by_word_type(lambda exact, fit, draw, overflows: (exact, overflows), _fixed_fitted)
descent = by_word_type(lambda w, change, fit, draw, count: (0.0 - change, count), _fixed_descent)
rounded = by_word_type(
    lambda exact, fit, draw: exact, lambda exact, fit, draw: fixed.rounded(exact, fit, draw)
)
exceeding = by_word_type(
    lambda word, fit, excess: excess,
    lambda word, fit, excess: excess | ((word - fit.low) & ~(fit.high - fit.low)),
)
idle = by_word_type(_real_idle, _fixed_idle)
disturbed = by_word_type(
    lambda word, gain, noise, fit: word * gain + noise,
    lambda word, gain, noise, fit: fixed.disturbed(word, gain, noise, fit),
)
widened = by_word_type(
    lambda word, up, working: word,
    lambda word, up, working: segments.widened(word, up, working),
)
from_real = by_word_type(
    lambda registers, value, working: value,
    lambda registers, value, working: segments.from_real(value, working),
)
within = by_word_type(lambda word, top: word, lambda word, top: min(max(word, -top), top))


@inlined
def fit_at(fits, number):
    i = number * FIT_SIZE
    offsets = fits[i + 1], fits[i + 2], fits[i + 3], fits[i + 4], fits[i + 5]
    return Fit(fits[i], *offsets, fits[i + 6], fits[i + 7], fits[i + 8], fits[i + 9])
