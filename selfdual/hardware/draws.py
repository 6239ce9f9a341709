"""Random draws as a hash of where and when they are used, so that order never matters.

The hashes are 32-bit integer arithmetic. They run as they are on Python integers, on int64 arrays
and in the compiled engine. A chip draws for its own rounding, so that hash has no multiplier.
"""

from enum import IntEnum
from typing import Any

from selfdual.hardware.portable import Word, real

WORD = 0xFFFFFFFF
HALF_WORD = 0xFFFF
DRAWN_BITS = 16  # for a rounding
MULTIPLIERS = (0x7FEB352D, 0x846CA68B)  # C. Wellons's low-bias constants
SHIFTS = (17, 4, 3, 12, 10, 2, 6)  # with these, any bit flips each of the top 16 half the time
BELL_SCALE = 3**0.5 / 2**16


class Purpose(IntEnum):
    ROUNDING = 1  # keyed by group, role and index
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


def scrambled(word: Word) -> Word:
    """16 uniform bits, from four additions and three XORs of a word with itself, shifted."""
    for turn, shift in enumerate(SHIFTS):
        word = (word ^ (word >> shift) if turn % 2 else word + (word << shift)) & WORD
    return word >> 16


def site(seed: int, purpose: int, name: Word = 0) -> Word:
    """A constant for all the elements that round for one purpose under one name."""
    return mix((stream_base(seed, purpose) + name) & WORD)


def salt(index: Word) -> Word:
    """A constant that sets one of those elements apart."""
    return scrambled(index)


def site_stream(site: Word, sample: Word) -> Word:
    return scrambled((site + sample) & WORD)


def rounding_draw(stream: Word, salt: Word) -> Word:
    """A share of 2³², in the middle of one of 2¹⁶ equal steps."""
    return (((stream ^ salt) & HALF_WORD) << 16) + (1 << 15)
