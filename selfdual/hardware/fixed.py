"""Fixed-point formats, and how a result is rounded and limited to one.

The functions here are the only spelling of that arithmetic. They run as they are on
Python integers and NumPy arrays, and the compiled engine compiles them for vector lanes.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from enum import IntEnum
from typing import Literal, NamedTuple, Self

from selfdual.errors import InputError
from selfdual.hardware.portable import Word, clip, nearest, real, select

MOST_BITS = 32
DRAW_BITS = 32

Rounding = Literal["half-even", "half-up", "half-away", "floor", "toward-zero", "stochastic"]
Overflow = Literal["saturate", "wrap"]


class Quantity(IntEnum):
    """What a value is, which narrows down its format. A strobe only says "now"."""

    SIGNAL = 0
    GRADIENT = 1
    WEIGHT = 2
    STROBE = 3


@dataclass(frozen=True)
class Format:
    """A two's-complement word of `bits` bits, `fraction` of them after the point."""

    bits: int
    fraction: int

    @classmethod
    def parse(cls, text: str, may_be_small: bool = False) -> Self:
        """If it `may_be_small`, its range may end below 1. Otherwise 8.8 is taken for a slip."""
        match = re.fullmatch(r"(\d{1,4})\.(\d{1,4})", text.strip())
        bits, fraction = map(int, match.groups()) if match else (0, 0)
        if not (2 <= bits <= MOST_BITS and fraction < (MOST_BITS if may_be_small else bits)):
            raise InputError(
                f"'{text}' is not a fixed-point format. Write BITS.FRACTION, such as 16.12: "
                f"2 to {MOST_BITS} bits with the sign, and fewer fraction bits than that."
            )
        return cls(bits, fraction)

    def __mul__(self, other: Format) -> Format:
        """Of their exact products."""
        return Format(self.bits + other.bits, self.fraction + other.fraction)

    def __str__(self) -> str:
        return f"{self.bits}.{self.fraction}"

    @property
    def high(self) -> int:
        return (1 << (self.bits - 1)) - 1

    @property
    def low(self) -> int:
        return -self.high - 1


FLOAT, STROBE = Format(64, 0), Format(0, 0)  # these stand only for their widths
ONE = Format(2, 0)  # the narrowest that holds 1


def span(formats: Iterable[Format]) -> Format:
    """The narrowest format that holds every value of all `formats` exactly."""
    wholes, fractions = zip(*((f.bits - f.fraction, f.fraction) for f in formats), strict=True)
    return Format(max(wholes) + max(fractions), max(fractions))


class Fit(NamedTuple):
    """How to bring an exact result into a format. Every rounding is an offset, then a shift."""

    shift: int  # fraction bits to drop
    offset: int  # always added
    if_odd: int  # added when the kept part is odd
    if_negative: int  # added when the result is negative
    draws: int  # whether a random share of the last bit is added
    low: int
    high: int
    wraps: int
    align: int  # the shift up to the scale on which the engines carry all values
    draw_up: int = 0  # how many of a draw's top bits are passed over

    @classmethod
    def to(
        cls, target: Format, exact: int, carried: int, rounding: Rounding, overflow: Overflow
    ) -> Self:
        """Fit a result with `exact` fraction bits to `target`, carried with `carried` of them."""
        if (spare := target.fraction - exact) > 0:  # its last bits stay 0
            target = Format(max(target.bits - spare, 1), exact)
        shift = exact - target.fraction
        half, below_one = (1 << shift) >> 1, (1 << shift) - 1
        offset, if_odd, if_negative, draws = {
            "half-even": (half - 1, 1, 0, 0),
            "half-up": (half, 0, 0, 0),
            "half-away": (half, 0, -1, 0),
            "floor": (0, 0, 0, 0),
            "toward-zero": (0, 0, below_one, 0),
            "stochastic": (0, 0, 0, 1),
        }[rounding if shift else "floor"]
        limits = target.low, target.high, int(overflow == "wrap")
        return cls(shift, offset, if_odd, if_negative, draws, *limits, carried - target.fraction)


def rounded(exact: Word, fit: Fit, draw: Word) -> Word:
    """`exact` in units of the format's last bit, not yet limited."""
    raised = exact + fit.offset
    if fit.if_odd:
        raised = raised + ((exact >> fit.shift) & 1)
    if fit.if_negative:
        raised = select(exact < 0, raised + fit.if_negative, raised)
    if fit.draws:
        share = (draw << fit.draw_up) & (2**DRAW_BITS - 1) if fit.draw_up else draw
        down = DRAW_BITS - fit.shift
        raised = raised + (share >> down if down >= 0 else share << -down)
    return raised >> fit.shift


def limited(word: Word, fit: Fit) -> Word:
    """`word` within the format's range. An overflow is a word that this changes."""
    if fit.wraps:
        return ((word - fit.low) & (fit.high - fit.low)) + fit.low
    return clip(word, fit.low, fit.high)


def fitted(exact: Word, fit: Fit, draw: Word) -> tuple[Word, Word]:
    """`exact` rounded and limited, on the carried scale, and whether it overflowed."""
    word = rounded(exact, fit, draw)
    kept = limited(word, fit)
    return kept << fit.align, kept != word


def stepped(weight: Word, change: Word, fit: Fit, draw: Word) -> Word:
    """weight − round(change) in units of the format's last bit, not yet limited."""
    return (weight >> fit.align) - rounded(change, fit, draw)


def descended(weight: Word, change: Word, fit: Fit, draw: Word) -> tuple[Word, Word]:
    """limit(weight − round(change)) on the carried scale, and whether it overflowed."""
    word = stepped(weight, change, fit, draw)
    kept = limited(word, fit)
    return kept << fit.align, kept != word


def restrained(gradient: Word, y: Word, low: Word, high: Word) -> Word:
    """0 where `y` is at a limit that a step down the gradient would push it past."""
    return select(gradient < 0, select(y < high, gradient, 0), select(low < y, gradient, 0))


def disturbed(word: Word, gain: Word, noise: Word, fit: Fit) -> Word:
    """A carried word after an analog effect: the nearest word of its format, never wrapped."""
    steps = (real(word) * gain + noise) * (1 / (1 << fit.align))
    return nearest(clip(steps, fit.low, fit.high)) << fit.align
