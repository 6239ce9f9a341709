"""The few operations that Python numbers, NumPy arrays and vector lanes each spell differently.

Arithmetic that uses only these and Python's operators is written once for both engines. The
compiled engine's lanes are symbols, which have a method for each function here.
"""

from typing import Any

import numpy as np

type Word = Any  # a number, or an array or vector of them


class Symbol:
    __slots__ = ()


def clip(word: Word, low: Word, high: Word) -> Word:
    if isinstance(word, (np.ndarray, Symbol)):
        return word.clip(low, high)  # type: ignore[union-attr]
    return min(max(word, low), high)


def select(condition: Word, then: Word, otherwise: Word) -> Word:
    if isinstance(condition, np.ndarray):
        return np.where(condition, then, otherwise)
    if isinstance(condition, Symbol):
        return condition.select(then, otherwise)  # type: ignore[attr-defined]
    return then if condition else otherwise


def real(word: Word) -> Word:
    return word * 1.0


def nearest(value: Word) -> Word:
    """The nearest integer; of two as near, the even one."""
    if isinstance(value, Symbol):
        return value.nearest()  # type: ignore[attr-defined]
    return np.rint(value).astype(np.int64) if isinstance(value, np.ndarray) else round(value)


def bit_length(word: Word) -> Word:
    """Of words that are not negative."""
    if isinstance(word, np.ndarray):
        return np.searchsorted(1 << np.arange(63), word, side="right")
    return (word if isinstance(word, Symbol) else int(word)).bit_length()  # type: ignore[union-attr]


def most_bits(word: Word, otherwise: int) -> int:
    """That its size can have. Only a symbol knows."""
    return word.most_bits() if isinstance(word, Symbol) else otherwise  # type: ignore[attr-defined]


def look_up(table: np.ndarray, flat_index: Word) -> Word:
    if isinstance(flat_index, Symbol):
        return flat_index.look_up(table)  # type: ignore[attr-defined]
    return table.take(flat_index) if isinstance(flat_index, np.ndarray) else table.item(flat_index)
