"""A chip's arithmetic as terms. In fixed point they call what the reference engine calls."""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial, reduce
from operator import add
from typing import Any, NamedTuple

from selfdual.elements.kinds import Operation, Result
from selfdual.engines.arithmetic import Fixed, Real
from selfdual.engines.compiled.curves import real_step
from selfdual.engines.compiled.lanes import Hash, Range, Whole
from selfdual.engines.compiled.nests import Apply, Given, Limit, Load, Term
from selfdual.hardware import draws, fixed
from selfdual.hardware.fixed import Fit, Quantity
from selfdual.rules import segments
from selfdual.rules.expression import Op
from selfdual.rules.program import Program
from selfdual.rules.segments import WIDEST, Working
from selfdual.rules.updates import Optimiser

type Reducing = Callable[[Op, Term, Working | None], tuple[Term, Term]]


class Site(NamedTuple):
    """Where a result is made, which decides how its overflows count and how it is rounded."""

    layer: int | Given | None
    counts_if: tuple[Load, ...] = ()
    draw: tuple[Term, ...] = ()  # the stream and the key, if rounding needs them
    may_be_hasty: bool = False


class Operations:
    def __init__(self, arithmetic: Real) -> None:
        self.fixed = arithmetic if isinstance(arithmetic, Fixed) else None
        self.zero, self.one = 0 * arithmetic.one, arithmetic.one

    def range(self, quantity: Quantity | None = None, times: int = 1) -> Range | None:
        """Of a sum of so many such words; with no quantity, of any that the chip carries."""
        if not self.fixed:
            return None
        carried = self.fixed.carried
        if quantity is None:
            return Range(carried.low, max(carried.high, 1 << carried.fraction)).times(times)
        own = self.fixed.formats[quantity]
        up = carried.fraction - own.fraction
        return Range(own.low << up, own.high << up, up).times(times)

    def result(self, result: Result, operands: Sequence[Term], site: Site) -> Term:
        if result.operation is Operation.SUM:
            return self.limited(self.sum(operands), result.quantity, site)
        if result.program:
            return self.formula(result.program, operands, result.quantity, site)
        if not self.fixed:
            return Apply(lambda a, b: replace(a * b, factors=(a, b)), tuple(operands))
        exact = Apply(lambda a, b: a * b, tuple(operands))
        return self._fitted(exact, 2 * self.fixed.carried.fraction, result.quantity, site)

    def sum(self, terms: Sequence[Term]) -> Term:
        """Exact, and not yet limited."""
        return Apply(lambda *each: reduce(add, each), tuple(terms)) if terms[1:] else terms[0]

    def limited(self, total: Term, quantity: Quantity, site: Site) -> Term:
        return (
            self._fitted(total, self.fixed.carried.fraction, quantity, site)
            if self.fixed
            else total
        )

    def formula(
        self,
        program: Program,
        operands: Sequence[Term],
        quantity: Quantity,
        site: Site,
        reducing: Reducing | None = None,
    ) -> Term:
        """`reducing` gives a loss's totals and maxima, and may keep their arguments in memory."""
        if not self.fixed:
            return _results(program, operands, None, reducing)[0]
        working = self.fixed.working
        (exact,) = _results(program, self._widened(operands, working), working, reducing)
        return self._fitted(exact, working.fraction, quantity, site)

    def noise(self, stream: Term, key: Term, deviation: float) -> Term:
        return Apply(lambda own, key: draws.bell(_hash(own), key) * deviation, (stream, key))

    def disturbed(self, word: Term, gain: Term, noise: Term, quantity: Quantity) -> Term:
        if not self.fixed:
            return Apply(lambda word, gain, noise: word * gain + noise, (word, gain, noise))
        fit, one = self.fixed.sum_fits[quantity], float(self.one)
        return Apply(lambda w, g, n: fixed.disturbed(w, g, n * one, fit), (word, gain, noise))

    def descended(self, weight: Term, gradient: Term, optimiser: Optimiser, site: Site) -> Term:
        """By plain SGD."""
        if not self.fixed:
            rate = -optimiser.rate
            return Apply(lambda w, g: g.step("llvm.fmuladd", rate, w), (weight, gradient))
        multiplier, shift = optimiser.fixed_rate()
        change = Apply(lambda g: g * multiplier, (gradient,))
        exact = self.fixed.carried.fraction + shift
        return self._fitted(change, exact, Quantity.WEIGHT, site, weight)

    def largest_idle(self, optimiser: Optimiser) -> int:
        """The largest exact product that moves no weight as its gradient, and does not overflow."""
        assert self.fixed
        (multiplier, shift), fit = (
            optimiser.fixed_rate(),
            self.fixed.product_fits[Quantity.GRADIENT],
        )
        step = self.fixed.fit(Quantity.WEIGHT, self.fixed.carried.fraction + shift)

        def moves(size: int) -> bool:
            words = (fixed.fitted(exact, fit, 0) for exact in (size, -size))
            return any(over or fixed.rounded(multiplier * word, step, 0) for word, over in words)

        return bisect_left(range(1, 2**62), True, key=moves)

    def updated(self, program: Program, operands: Sequence[Term], site: Site) -> list[Term]:
        """The new weight and state, from the weight, the gradient, the noise and the state."""
        weight, gradient, noise, *state = operands
        if not self.fixed:
            change, *kept = _results(program, operands, None, divide=_by_reciprocal)
            return [Apply(lambda w, by: w - by, (weight, change)), *kept]
        noise = Apply(partial(segments.from_real, working=WIDEST), (noise,)) if noise else 0
        wide = *self._widened([weight, gradient], WIDEST), noise, *state
        change, *kept = _results(program, wide, WIDEST)
        return [self._fitted(change, WIDEST.fraction, Quantity.WEIGHT, site, weight), *kept]

    def _widened(self, operands: Sequence[Term], working: Working) -> list[Term]:
        assert self.fixed
        up = working.fraction - self.fixed.carried.fraction
        return [Apply(lambda word: segments.widened(word, up, working), (x,)) for x in operands]

    def _fitted(
        self, exact: Term, fraction: int, quantity: Quantity, site: Site, *weight: Term
    ) -> Term:
        """With a weight, what is left of that after this step."""
        assert self.fixed
        arithmetic = self.fixed
        whole = arithmetic.fit(quantity, fraction)

        def rounded(word: Whole, *others: Any) -> Any:
            # Bits that are always 0 need no rounding, and no room.
            lost = min(word.range.zeros, whole.shift) * (not whole.draw_shift)
            fit, draw = arithmetic.fit(quantity, fraction - lost), 0
            if fit.draw_mask:
                drawn = draws.draw(_hash(others[-2]), others[-1])
                draw = drawn.low_bits(whole.draw_mask) >> lost
            return _rounded(word >> lost, fit, draw, *others[: len(weight)])

        word = Apply(rounded, (exact, *weight, *site.draw * bool(whole.draw_mask)))
        return Limit(word, whole, site.layer, site.counts_if, site.may_be_hasty)


def _rounded(word: Whole, fit: Fit, draw: Any, weight: Whole | None = None) -> Any:
    return fixed.stepped(weight, word, fit, draw) if weight else fixed.rounded(word, fit, draw)


def _hash(stream: Whole) -> Hash:
    return Hash(stream.code, stream.held(32).text, stream.width, "i32")


def _by_reciprocal(a: Any, b: Any) -> Any:
    """What is the same for all weights is divided by only once."""
    return a * (1.0 / b) if b.width < a.width else a / b


def _results(
    program: Program,
    operands: Sequence[Term],
    working: Working | None,
    reducing: Reducing | None = None,
    divide: Callable[..., Any] | None = None,
) -> list[Term]:
    curves, constants = (
        segments.prepared(program, working) if working else (None, program.constants)
    )

    def step(op: Op, a: Any, b: Any = None, c: Any = None) -> Any:
        if working and curves is not None:
            return segments.fixed_step(op, a, b, c, working, curves)
        return divide(a, b) if divide and op is Op.DIVIDE else real_step(op, a, b, c)

    registers: list[Term] = [*operands, *constants]
    for op, arguments in program.steps:
        own = tuple(registers[each] for each in arguments)
        if reducing and op in (Op.TOTAL, Op.LARGEST):
            registers[arguments[0]], found = reducing(op, own[0], working)
            registers.append(found)
        else:
            registers.append(Apply(partial(step, op), own))
    return [registers[each] for each in program.results]
