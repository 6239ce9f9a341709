"""Exact fixed-point arithmetic as combinational logic, each wire as wide as its range needs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from selfdual.engines.arithmetic import Fixed
from selfdual.hardware.draws import DRAWN_BITS
from selfdual.hardware.fixed import Format
from selfdual.rtl.module import VerilogModule, literal

TERMS_A_LINE = 4

type Draw = Callable[[], Value]  # called only if a rounding needs one, since it builds logic


@dataclass(frozen=True)
class Value:
    """A word from `low` to `high`, with `fraction` bits after the point. A constant has no net."""

    net: str
    low: int
    high: int
    fraction: int
    lsb: int = 0  # where in the net it begins

    @property
    def width(self) -> int:
        return width_of(self.low, self.high)

    def range(self, fraction: int) -> tuple[int, int]:
        """Its ends in units of a finer last bit."""
        return self.low << (fraction - self.fraction), self.high << (fraction - self.fraction)


def width_of(low: int, high: int) -> int:
    """There is a sign bit only if the range needs one."""
    return max(max(high, ~low, 0).bit_length() + (low < 0), 1)


def constant(word: int, fraction: int = 0) -> Value:
    zeros = max(min((word & -word).bit_length() - 1, fraction) if word else fraction, 0)
    return Value("", word >> zeros, word >> zeros, fraction - zeros)


def word_on(net: str, form: Format) -> Value:
    """The word in a net's lowest bits."""
    return Value(net, form.low, form.high, form.fraction)


class Datapath:
    def __init__(self, module: VerilogModule, arithmetic: Fixed) -> None:
        self.module, self.arithmetic = module, arithmetic
        self._made: dict[tuple[str, int], str] = {}

    def bits(self, value: Value, high: int, low: int) -> str:
        return self.module.read(value.net, value.lsb + high, value.lsb + low)

    def text(self, value: Value, width: int, fraction: int | None = None) -> str:
        """`value` as exactly `width` bits, modulo 2**width, with at least its own fraction."""
        up = 0 if fraction is None else fraction - value.fraction
        if not value.net or up >= width:
            return literal(value.low << up, width)
        kept = min(value.width, width - up)
        parts = [self.bits(value, kept - 1, 0)] + [literal(0, up)] * (up > 0)
        if (more := width - up - kept) and value.low < 0:
            sign = self.bits(value, kept - 1, kept - 1)
            parts.insert(0, f"{{{more}{{{sign}}}}}" if more > 1 else sign)
        elif more:
            parts.insert(0, literal(0, more))
        return f"{{{', '.join(parts)}}}" if parts[1:] else parts[0]

    def word(self, value: Value, form: Format) -> str:
        return self.text(value, form.bits, form.fraction)

    def wire(
        self, hint: str, low: int, high: int, fraction: int, driver: Callable[[int], str]
    ) -> Value:
        """A value that `driver(width)` computes. What is asked for twice is built once."""
        if low == high:
            return constant(low, fraction)
        width = width_of(low, high)
        key = driver(width), width
        if key not in self._made:
            self._made[key] = self.module.wire(hint, width, key[0])
        return Value(self._made[key], low, high, fraction)

    def within(self, value: Value, low: int, high: int, fraction: int, hint: str) -> Value:
        """The low bits of `value`: all that matter if it is known to lie in this range."""
        if (
            value.net
            and low < high
            and value.fraction == fraction
            and width_of(low, high) <= value.width
        ):
            return replace(value, low=low, high=high)
        if not value.net:
            return constant(
                (value.range(fraction)[0] - low) % (1 << width_of(low, high)) + low, fraction
            )
        return self.wire(hint, low, high, fraction, lambda w: self.text(value, w, fraction))

    def low_bits(self, value: Value, bits: int) -> Value:
        return self.within(value, 0, (1 << bits) - 1, value.fraction, "bits")

    def sum(self, terms: Sequence[Value]) -> Value:
        terms = [term for term in terms if term.net or term.low] or [constant(0)]
        if len(terms) == 1:
            return terms[0]
        if len(terms) > TERMS_A_LINE:
            starts = range(0, len(terms), TERMS_A_LINE)
            return self.sum([self.sum(terms[i : i + TERMS_A_LINE]) for i in starts])
        fraction = max(term.fraction for term in terms)
        low, high = map(sum, zip(*(term.range(fraction) for term in terms), strict=True))
        return self.wire(
            "sum", low, high, fraction,
            lambda w: " + ".join(self.text(term, w, fraction) for term in terms),
        )  # fmt: skip

    def difference(self, a: Value, b: Value) -> Value:
        f = max(a.fraction, b.fraction)
        (a_low, a_high), (b_low, b_high) = a.range(f), b.range(f)
        return self.wire(
            "difference", a_low - b_high, a_high - b_low, f,
            lambda w: f"{self.text(a, w, f)} - {self.text(b, w, f)}",
        )  # fmt: skip

    def product(self, a: Value, b: Value) -> Value:
        fraction = a.fraction + b.fraction
        for factor, other in ((a, b), (b, a)):
            if factor.low == factor.high == 1:
                return replace(other, fraction=fraction)
        corners = [x * y for x in (a.low, a.high) for y in (b.low, b.high)]
        low = max(min(corners), 0) if a == b else min(corners)
        return self.wire(
            "product", low, max(corners), fraction,
            lambda w: f"$signed({self.text(a, w)}) * $signed({self.text(b, w)})",
        )  # fmt: skip

    def floor(self, value: Value, fraction: int) -> Value:
        """`value` without the bits beyond `fraction`."""
        if (down := value.fraction - fraction) <= 0:
            return value
        low, high = value.low >> down, value.high >> down
        lsb = value.lsb + min(down, value.width - 1)
        return Value(value.net, low, high, fraction, lsb) if low < high else constant(low, fraction)

    def less(self, a: Value, b: Value, or_equal: bool = False) -> Value:
        f = max(a.fraction, b.fraction)
        (a_low, a_high), (b_low, b_high) = a.range(f), b.range(f)
        width = width_of(min(a_low, b_low, -1), max(a_high, b_high))
        always, ever = a_high < b_low + or_equal, a_low < b_high + or_equal

        def compared(_: int) -> str:
            if b == constant(0) and not or_equal:
                return self.bits(a, a.width - 1, a.width - 1)
            left, right = (f"$signed({self.text(each, width, f)})" for each in (a, b))
            return f"{left} {'<=' if or_equal else '<'} {right}"

        return self.wire("less", int(always), int(ever), 0, compared)

    def choice(self, condition: Value, then: Value, otherwise: Value) -> Value:
        if not condition.net:
            return then if condition.low else otherwise
        f = max(then.fraction, otherwise.fraction)
        ends = *then.range(f), *otherwise.range(f)

        def chosen(w: int) -> str:
            test = "|" * (condition.width > 1) + self.text(condition, condition.width)
            return f"{test} ? {self.text(then, w, f)} : {self.text(otherwise, w, f)}"

        return self.wire("choice", min(ends), max(ends), f, chosen)

    def larger(self, a: Value, b: Value) -> Value:
        return self.choice(self.less(a, b), b, a)

    def restrained(self, gradient: Value, y: Value, low: Value, high: Value) -> Value:
        """As `fixed.restrained`."""
        free = self.choice(self.less(gradient, constant(0)), self.less(y, high), self.less(low, y))
        return self.choice(free, gradient, constant(0))

    def clamped(self, value: Value, low: int, high: int, fraction: int) -> Value:
        least, most = (min(max(end, low), high) for end in value.range(fraction))
        if (least, most) == value.range(fraction):
            return value
        floor, ceiling = constant(low, fraction), constant(high, fraction)

        def clamp(w: int) -> str:
            tests = (self.less(value, floor), low), (self.less(ceiling, value), high)
            limits = (f"{self.text(t, 1)} ? {literal(end, w)} : " for t, end in tests if t.high)
            return "".join(limits) + self.text(value, w, fraction)

        return self.wire("saturated", least, most, fraction, clamp)

    def fitted(self, value: Value, form: Format, draw: Draw) -> Value:
        return self.limited(self.rounded(value, form, draw), form)

    def rounded(self, value: Value, form: Format, draw: Draw, updating: bool = False) -> Value:
        """As `fixed.rounded`."""
        exact, target = value.fraction, form.fraction
        if exact <= target:
            return value
        fit, kept = self.arithmetic.fit(form, exact, updating), self.floor(value, target)
        if fit.if_odd and value.net:
            return self.sum([kept, self._goes_up(value, fit.shift)])
        terms = [value, constant(fit.offset + fit.if_odd * (kept.range(target)[0] & 1), exact)]
        if fit.if_negative:
            negative = self.less(value, constant(0))
            terms.append(self.choice(negative, constant(fit.if_negative, exact), constant(0)))
        if fit.draws:  # as `draws.rounding_draw`
            terms.append(self.floor(replace(draw(), fraction=target + DRAWN_BITS), exact))
            terms.append(constant(int(fit.shift > DRAWN_BITS), target + DRAWN_BITS + 1))
        return self.floor(self.sum(terms), target)

    def _goes_up(self, value: Value, shift: int) -> Value:
        """To the nearest, or of two as near to the even one. It takes no carry along the rest."""

        def bit(place: int) -> str:
            own = min(place, value.width - 1)
            return self.bits(value, own, own) if place == own or value.low < 0 else "1'b0"

        def carry(_: int) -> str:
            rest = [self.bits(value, min(shift - 1, value.width) - 1, 0)] if shift > 1 else []
            return f"{bit(shift - 1)} & |{{{', '.join([bit(shift), *rest])}}}"

        return self.wire("carry", 0, 1, value.fraction - shift, carry)

    def limited(self, value: Value, form: Format) -> Value:
        """As `fixed.limited`."""
        low, high = value.range(form.fraction)
        if form.low <= low and high <= form.high:
            return value
        if self.arithmetic.numbers.overflow == "wrap":
            return self.within(value, form.low, form.high, form.fraction, "wrapped")
        sign, kept = value.width - 1, form.bits - 1 - (form.fraction - value.fraction)
        if not (low < form.low and form.high < high and kept >= 0):
            return self.clamped(value, form.low, form.high, form.fraction)

        def saturated(w: int) -> str:
            top, negative = self.bits(value, sign, kept), self.bits(value, sign, sign)
            ends = f"{negative} ? {literal(form.low, w)} : {literal(form.high, w)}"
            return f"&{top} || ~|{top} ? {self.text(value, w, form.fraction)} : {ends}"

        return self.wire("saturated", form.low, form.high, form.fraction, saturated)
