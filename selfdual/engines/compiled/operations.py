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
from selfdual.graph.formats import Link
from selfdual.hardware import draws, fixed
from selfdual.hardware.fixed import ONE, Fit, Format, span
from selfdual.rules import segments
from selfdual.rules.expression import Op
from selfdual.rules.program import Program
from selfdual.rules.segments import WIDEST, Working
from selfdual.rules.updates import Optimiser

type Reducing = Callable[[Op, Term, Working | None], tuple[Term, Term]]


class Draw(NamedTuple):
    """A stochastic rounding's share of 2³², as a function of two terms."""

    function: Callable[[Hash, Any], Any]
    stream: Term
    key: Term


class Site(NamedTuple):
    """Where a result is made, which decides how its overflows count and how it is rounded."""

    layer: int | Given | None
    counts_if: tuple[Load, ...] = ()
    draw: Draw | None = None
    may_be_hasty: bool = False


class Operations:
    def __init__(self, arithmetic: Real) -> None:
        self.fixed = arithmetic if isinstance(arithmetic, Fixed) else None
        self.zero, self.one = 0 * arithmetic.one, arithmetic.one

    def range(self, *forms: Format, times: int = 1) -> Range | None:
        """Of a sum of so many words of these formats; with none, of any that the chip carries."""
        if not self.fixed:
            return None
        own = span(forms or [self.fixed.carried, ONE])
        up = self.fixed.zeros(own)
        return Range(own.low << up, own.high << up, up).times(times)

    def result(self, result: Result, operands: Sequence[Term], form: Format, site: Site) -> Term:
        if result.operation is Operation.SUM:
            return self.limited(self.sum(operands), form, site)
        if result.program:
            return self.formula(result.program, operands, form, site)
        if not self.fixed:
            return Apply(lambda a, b: replace(a * b, factors=(a, b)), tuple(operands))
        spare = self.fixed.spare
        exact = Apply(lambda a, b: (a >> spare) * (b >> spare), tuple(operands))
        return self._fitted(exact, 2 * self.fixed.operands.fraction, form, site)

    def sum(self, terms: Sequence[Term]) -> Term:
        """Exact, and not yet limited."""
        return Apply(lambda *each: reduce(add, each), tuple(terms)) if terms[1:] else terms[0]

    def limited(self, total: Term, form: Format, site: Site) -> Term:
        return self._fitted(total, self.fixed.carried.fraction, form, site) if self.fixed else total

    def formula(
        self,
        program: Program,
        operands: Sequence[Term],
        form: Format,
        site: Site,
        reducing: Reducing | None = None,
    ) -> Term:
        """`reducing` gives a loss's totals and maxima, and may keep their arguments in memory."""
        if not self.fixed:
            return _results(program, operands, None, reducing)[0]
        working = self.fixed.working
        (exact,) = _results(program, self._widened(operands, working), working, reducing)
        return self._fitted(exact, working.fraction, form, site)

    def noise(self, stream: Term, key: Term, deviation: float) -> Term:
        return Apply(lambda own, key: draws.bell(_hash(own), key) * deviation, (stream, key))

    def disturbed(self, word: Term, gain: Term, noise: Term, form: Format) -> Term:
        if not self.fixed:
            return Apply(lambda word, gain, noise: word * gain + noise, (word, gain, noise))
        fit, one = self.fixed.fit(form, self.fixed.carried.fraction), float(self.one)
        return Apply(lambda w, g, n: fixed.disturbed(w, g, n * one, fit), (word, gain, noise))

    def descended(
        self, weight: Term, gradient: Term, form: Format, optimiser: Optimiser, site: Site
    ) -> Term:
        """By plain SGD."""
        if not self.fixed:
            rate = -optimiser.rate
            return Apply(lambda w, g: g.step("llvm.fmuladd", rate, w), (weight, gradient))
        multiplier, shift = optimiser.fixed_rate()
        change = Apply(lambda g: g * multiplier, (gradient,))
        return self._fitted(change, self.fixed.carried.fraction + shift, form, site, weight)

    def largest_idle(self, optimiser: Optimiser, formats: Link, fraction: int) -> int:
        """The largest exact product, of so many fraction bits, that moves no weight as its
        gradient, and does not overflow."""
        assert self.fixed
        (multiplier, shift), fit = (
            optimiser.fixed_rate(),
            self.fixed.fit(formats.backward, fraction),
        )
        step = self.fixed.fit(formats.forward, self.fixed.carried.fraction + shift, True)

        def moves(size: int) -> bool:
            words = (fixed.fitted(exact, fit, 0) for exact in (size, -size))
            ends = [draws.rounding_draw(each, 0) for each in (0, draws.HALF_WORD)]
            return any(
                over or fixed.rounded(multiplier * word, step, draw)
                for word, over in words
                for draw in ends
            )

        return bisect_left(range(1, 2**62), True, key=moves)

    def updated(
        self, program: Program, operands: Sequence[Term], form: Format, site: Site
    ) -> list[Term]:
        """The new weight and state, from the weight, the gradient, the noise and the state."""
        weight, gradient, noise, *state = operands
        if not self.fixed:
            change, *kept = _results(program, operands, None, divide=_by_reciprocal)
            return [Apply(lambda w, by: w - by, (weight, change)), *kept]
        noise = Apply(partial(segments.from_real, working=WIDEST), (noise,)) if noise else 0
        wide = *self._widened([weight, gradient], WIDEST), noise, *state
        change, *kept = _results(program, wide, WIDEST)
        return [self._fitted(change, WIDEST.fraction, form, site, weight), *kept]

    def _widened(self, operands: Sequence[Term], working: Working) -> list[Term]:
        assert self.fixed
        return [Apply(partial(self.fixed.widened, working=working), (x,)) for x in operands]

    def _fitted(self, exact: Term, fraction: int, form: Format, site: Site, *weight: Term) -> Term:
        """With a weight, what is left of that after this step."""
        assert self.fixed
        fit_from = partial(self.fixed.fit, form, updating=bool(weight))
        whole = fit_from(fraction)
        draw = site.draw if whole.draws else None

        def rounded(word: Whole, *others: Any) -> Any:
            # Bits that are always 0 need no rounding, and no room.
            lost = min(word.range.zeros, whole.shift)
            fit, share = fit_from(fraction - lost)._replace(draw_up=whole.draw_up), 0
            if draw and fit.draws:
                share = draw.function(_hash(others[-2]), others[-1])
            return _rounded(word >> lost, fit, share, *others[: len(weight)])

        word = Apply(rounded, (exact, *weight, *(draw[1:] if draw else ())))
        return Limit(word, whole, site.layer, site.counts_if, site.may_be_hasty)


def draw_at(site: Term, sample: Term, salt: Term) -> Draw:
    stream = Apply(lambda site, n: draws.site_stream(_hash(site), n), (site, sample))
    return Draw(draws.rounding_draw, stream, salt)


def draw_by_signal(stream: Term, signal: Term) -> Draw:
    return Draw(lambda own, key: draws.draw(own, key).low_bits(draws.WORD), stream, signal)


def _rounded(word: Whole, fit: Fit, draw: Any, weight: Whole | None = None) -> Any:
    return fixed.stepped(weight, word, fit, draw) if weight else fixed.rounded(word, fit, draw)


def _hash(stream: Whole | Hash) -> Hash:
    if isinstance(stream, Hash):
        return stream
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
