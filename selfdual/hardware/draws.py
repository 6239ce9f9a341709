"""Random draws as a hash of where and when they are used, so that order never matters.

The hash is 32-bit integer arithmetic. It runs as it is on Python integers, on int64 arrays and
in the compiled engine, and is cheap to build in hardware.
"""

from enum import IntEnum
from typing import Any

from selfdual.hardware.portable import Word, real

WORD = 0xFFFFFFFF
HALF_WORD = 0xFFFF
MULTIPLIERS = (0x7FEB352D, 0x846CA68B)  # C. Wellons's low-bias constants
BELL_SCALE = 3**0.5 / 2**16


class Purpose(IntEnum):
    ROUNDING = 1  # keyed by signal
    NOISE = 2  # by inlet, which is a link and a direction
    UPDATE_ROUNDING = 3  # by parameter
    UPDATE_NOISE = 4  # by parameter
    MISMATCH = 5  # by element
    CUT = 6  # by link
    DEAD = 7  # by element


def mix(word: Word) -> Word:
    word = ((word ^ ((word >> 16) & HALF_WORD)) * MULTIPLIERS[0]) & WORD
    word = ((word ^ ((word >> 15) & 0x1FFFF)) * MULTIPLIERS[1]) & WORD
    return word ^ ((word >> 16) & HALF_WORD)


def stream_base(seed: int, purpose: int) -> Word:
    return mix((mix(seed) + purpose) & WORD)


def stream(seed: int, purpose: int, sample: Word) -> Word:
    """What all draws for one purpose and one running sample number have in common."""
    return mix((stream_base(seed, purpose) + sample) & WORD)


def draw(stream: Word, key: Word) -> Word:
    """32 uniform bits."""
    return mix((key + stream) & WORD)


def bell(stream: Word, key: Word) -> Any:
    """A sum of four uniform draws, with mean 0 and deviation 1: near normal, within ±3.47."""
    first = draw(stream, key)
    second = mix(first ^ MULTIPLIERS[0])
    lows = (first & HALF_WORD) + (second & HALF_WORD)
    highs = ((first >> 16) & HALF_WORD) + ((second >> 16) & HALF_WORD)
    return real(lows + highs - 2 * HALF_WORD) * BELL_SCALE
