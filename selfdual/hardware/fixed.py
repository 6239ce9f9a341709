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
    """What a value is, which decides its format. A strobe only says "now" and has no bits."""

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
    def parse(cls, text: str) -> Self:
        match = re.fullmatch(r"(\d{1,4})\.(\d{1,4})", text.strip())
        if not match or not int(match[2]) < int(match[1]) or not 2 <= int(match[1]) <= MOST_BITS:
            raise InputError(
                f"'{text}' is not a fixed-point format. Write BITS.FRACTION, such as 16.12: "
                f"2 to {MOST_BITS} bits with the sign, and fewer fraction bits than that."
            )
        return cls(int(match[1]), int(match[2]))

    def __str__(self) -> str:
        return f"{self.bits}.{self.fraction}"

    @property
    def high(self) -> int:
        return (1 << (self.bits - 1)) - 1

    @property
    def low(self) -> int:
        return -self.high - 1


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
    draw_mask: int  # the bits of a random draw that are added ...
    draw_shift: int  # ... this far up
    low: int
    high: int
    wraps: int
    align: int  # the shift up to the scale on which the engines carry all values

    @classmethod
    def to(
        cls, target: Format, exact: int, carried: int, rounding: Rounding, overflow: Overflow
    ) -> Self:
        """Fit a result with `exact` fraction bits to `target`, carried with `carried` of them."""
        shift = exact - target.fraction
        half, below_one = (1 << shift) >> 1, (1 << shift) - 1
        offset, if_odd, if_negative, draw_mask = {
            "half-even": (half - 1, 1, 0, 0),
            "half-up": (half, 0, 0, 0),
            "half-away": (half, 0, -1, 0),
            "floor": (0, 0, 0, 0),
            "toward-zero": (0, 0, below_one, 0),
            "stochastic": (0, 0, 0, (1 << min(shift, DRAW_BITS)) - 1),
        }[rounding if shift else "floor"]
        draws = draw_mask, max(shift - DRAW_BITS, 0)
        limits = target.low, target.high, int(overflow == "wrap")
        return cls(shift, offset, if_odd, if_negative, *draws, *limits, carried - target.fraction)


def rounded(exact: Word, fit: Fit, draw: Word) -> Word:
    """`exact` in units of the format's last bit, not yet limited."""
    raised = exact + fit.offset
    if fit.if_odd:
        raised = raised + ((exact >> fit.shift) & 1)
    if fit.if_negative:
        raised = select(exact < 0, raised + fit.if_negative, raised)
    if fit.draw_mask:
        raised = raised + ((draw & fit.draw_mask) << fit.draw_shift)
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


def disturbed(word: Word, gain: Word, noise: Word, fit: Fit) -> Word:
    """A carried word after an analog effect: the nearest word of its format, never wrapped."""
    steps = (real(word) * gain + noise) * (1 / (1 << fit.align))
    return nearest(clip(steps, fit.low, fit.high)) << fit.align
