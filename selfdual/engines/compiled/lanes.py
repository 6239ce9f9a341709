"""Vectors of words with Python's operators, each of which writes an instruction.

So the rounding, limiting, hashing and line-segment functions that the reference engine calls write
the machine code too. A whole number knows its range and its last bit. That keeps each signal in a
format of its own, in lanes no wider than it needs, and drops every limit that cannot be reached.
"""

import struct
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partialmethod
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from selfdual.engines.compiled.code import Code
from selfdual.hardware.draws import WORD
from selfdual.hardware.portable import Symbol

ALL_ZEROS = 64


class Range(NamedTuple):
    low: int
    high: int
    zeros: int = 0  # the low bits that are always 0, which no register holds

    def times(self, count: int) -> Range:
        """Of sums of up to so many."""
        return Range(min(self.low, 0) * count, max(self.high, 0) * count, self.zeros)

    def bits(self, zeros: int = 0) -> int:
        return 32 if self.low >> zeros >= -(2**31) and self.high >> zeros < 2**31 else 64


def vector(kind: str, width: int) -> str:
    return kind if width == 1 else f"<{width} x {kind}>"


def literal(kind: str, text: Any, width: int) -> str:
    return str(text) if width == 1 else f"splat ({kind} {text})"


@dataclass(eq=False, slots=True)
class Lanes(Symbol):
    """With a width of 1, it is the same in all lanes."""

    code: Code
    text: str
    width: int
    kind: str

    def spread(self, width: int) -> str:
        if width == self.width or not self.text.startswith("%"):
            return self.text if width == self.width else literal(self.kind, self.text, width)
        kind = vector(self.kind, width)
        one = self.code.value(f"insertelement {kind} poison, {self.kind} {self.text}, i32 0")
        every = f"<{width} x i32> zeroinitializer"
        return self.code.value(f"shufflevector {kind} {one}, {kind} poison, {every}")

    @property
    def typed(self) -> str:
        return f"{vector(self.kind, self.width)} {self.text}"

    def cast(self, how: str, kind: str) -> str:
        return self.code.value(f"{how} {self.typed} to {vector(kind, self.width)}")

    def join(self, how: str, *others: Lanes) -> tuple[str, int]:
        """The result and the width of an instruction or an intrinsic on operands of one kind."""
        width = max(each.width for each in (self, *others))
        kind, texts = vector(self.kind, width), [each.spread(width) for each in (self, *others)]
        if how.startswith("llvm."):
            typed = ", ".join(f"{kind} {text}" for text in texts)
            return self.code.value(f"call {kind} @{how}({typed})"), width
        return self.code.value(f"{how} {kind} {', '.join(texts)}"), width


class Truth(Lanes):
    @classmethod
    def known(cls, code: Code, truth: bool) -> Truth:
        return cls(code, "true" if truth else "false", 1, "i1")

    def __and__(self, other: Truth | None) -> Truth:
        return Truth(self.code, *self.join("and", other), "i1") if other else self

    def select(self, then: Any, otherwise: Any) -> Any:
        then, otherwise = (number(self.code, each) for each in (then, otherwise))
        if self.text in ("true", "false"):
            return then if self.text == "true" else otherwise
        if isinstance(then, Whole) and isinstance(otherwise, Whole):
            a, b = then.range, otherwise.range
            found = Range(min(a.low, b.low), max(a.high, b.high), min(a.zeros, b.zeros))
            kind = (pair := then.beside(otherwise, found))[0].kind
            return Whole.made(self.code, *self.chosen(*pair), kind, found)
        return Real(self.code, *self.chosen(then.real(), otherwise.real()), "double")

    def chosen(self, *pair: Lanes) -> tuple[str, int]:
        width = max(each.width for each in (self, *pair))
        typed = (f"{vector(each.kind, width)} {each.spread(width)}" for each in (self, *pair))
        return self.code.value(f"select {', '.join(typed)}"), width


@dataclass(eq=False, slots=True)
class Real(Lanes):
    """float64. Its operators round as Python's do, however much LLVM optimises them."""

    within: tuple[float, float] = (-(2.0**63), 2.0**63)  # for `nearest`
    factors: tuple[Real, ...] = ()  # if it is a product that a sum may take unrounded

    def real(self) -> Real:
        return self

    def step(self, how: str, *others: Any) -> Real:
        operands = (number(self.code, each).real() for each in others)
        return Real(self.code, *self.join(how, *operands), "double")

    def _reversed(self, how: str, other: Any) -> Real:
        return number(self.code, other).real().step(how, self)  # type: ignore[no-any-return]

    def _compared(self, how: str, other: Any) -> Truth:
        text, width = self.join(f"fcmp {how}", number(self.code, other).real())
        return Truth(self.code, text, width, "i1")

    __add__ = __radd__ = partialmethod(step, "fadd")
    __mul__ = __rmul__ = partialmethod(step, "fmul")
    __sub__, __rsub__ = partialmethod(step, "fsub"), partialmethod(_reversed, "fsub")
    __truediv__, __rtruediv__ = partialmethod(step, "fdiv"), partialmethod(_reversed, "fdiv")
    __lt__, __le__ = partialmethod(_compared, "olt"), partialmethod(_compared, "ole")
    __gt__ = partialmethod(_compared, "ogt")
    __ne__ = partialmethod(_compared, "une")

    def clip(self, low: float, high: float) -> Real:
        above = (self < low).select(float(low), self)
        kept: Real = (above > high).select(float(high), above)
        return replace(kept, within=(low, high))

    def nearest(self) -> Whole:
        found = Range(*map(round, self.within))
        text = self.step("llvm.roundeven").cast("fptosi", kind := f"i{found.bits()}")
        return Whole(self.code, text, self.width, kind, found)


@dataclass(eq=False, slots=True)
class Whole(Lanes):
    """Its register holds it without its `range.zeros`. Beyond 64 bits it wraps, as NumPy does."""

    range: Range

    @staticmethod
    def made(code: Code, text: str, width: int, kind: str, found: Range) -> Whole:
        if found.low == found.high:
            return number(code, found.low)  # type: ignore[no-any-return]
        if found.low < -(most := 2**63 << found.zeros) or found.high >= most:
            found = Range(-most, most - 1, found.zeros)
        return Whole(code, text, width, kind, found)

    def held(self, bits: int, zeros: int = 0) -> Lanes:
        """In a register of so many bits, which leaves out so many zeros."""
        code, kind, (low, high, own) = self.code, f"i{bits}", self.range
        if low == high:
            return Lanes(
                code, str(((low >> zeros) + (half := 2 ** (bits - 1))) % (2 * half) - half), 1, kind
            )
        found = Lanes(code, self.text, self.width, self.kind)
        if own < zeros:
            found.text = found.join("ashr", Lanes(code, str(zeros - own), 1, found.kind))[0]
        if kind != self.kind:
            found.text = found.cast("sext" if bits > int(self.kind[1:]) else "trunc", kind)
            found.kind = kind
        if own > zeros:
            found.text = found.join("shl", Lanes(code, str(min(own - zeros, bits - 1)), 1, kind))[0]
        return found

    def beside(self, other: Whole, result: Range) -> tuple[Lanes, Lanes]:
        """Both in like registers, which can hold the result too."""
        bits = max(each.bits(result.zeros) for each in (self.range, other.range, result))
        return self.held(bits, result.zeros), other.held(bits, result.zeros)

    def real(self) -> Real:
        own = self.held(self.range.bits(zeros := self.range.zeros % ALL_ZEROS), zeros)
        found = Real(self.code, own.cast("sitofp", "double"), own.width, "double")
        return found.step("fmul", 2.0**zeros) if zeros else found

    def _joined(self, how: str, other: Whole, low: int, high: int, zeros: int = ALL_ZEROS) -> Whole:
        found = Range(low, high, min(self.range.zeros, other.range.zeros, zeros))
        a, b = self.beside(other, found)
        return Whole.made(self.code, *a.join(how, b), a.kind, found)

    def __add__(self, other: Any) -> Any:
        if not isinstance(other := number(self.code, other), Whole):
            return other + self
        a, b = self.range, other.range
        return self._joined("add", other, a.low + b.low, a.high + b.high) if any(b[:2]) else self

    def __sub__(self, other: Any) -> Whole:
        a, b = self.range, (other := number(self.code, other)).range
        return self._joined("sub", other, a.low - b.high, a.high - b.low) if any(b[:2]) else self

    def __rsub__(self, other: int) -> Any:
        return number(self.code, other) - self

    def __mul__(self, other: Any) -> Any:
        if not isinstance(other := number(self.code, other), Whole):
            return self.real() * other
        a, b = self >> self.range.zeros, other >> other.range.zeros
        ends = [x * y for x in a.range[:2] for y in b.range[:2]]
        return a._joined("mul", b, min(ends), max(ends)) << self.range.zeros + other.range.zeros

    __radd__, __rmul__ = __add__, __mul__

    def __and__(self, mask: int) -> Whole:
        if self.range.low >= 0 and self.range.high <= mask and not mask & (mask + 1):
            return self
        return self._joined("and", number(self.code, mask), 0, mask)

    def __lshift__(self, by: Any) -> Whole:
        (low, high, zeros), (least, most, _) = self.range, (by := number(self.code, by)).range
        if least == most:
            found = Range(low << most, high << most, zeros + most)
            return Whole.made(self.code, self.text, self.width, self.kind, found)
        return self._joined("shl", by, min(low, 0) << most, max(high, 1) << most, 0)

    def __rshift__(self, by: Any) -> Whole:
        (low, high, zeros), (least, most, _) = self.range, (by := number(self.code, by)).range
        if least != most:  # the range that it is given keeps the register wider than the shift
            room = self._joined("ashr", by, min(low, -1 << most), max(high, 0), 0)
            return replace(room, range=Range(min(low, 0), max(high, 0)))
        text, lost = self.text, min(most - zeros, int(self.kind[1:]) - 1)
        if lost > 0 and low != high:
            text = self.join("ashr", Lanes(self.code, str(lost), 1, self.kind))[0]
        found = Range(low >> most, high >> most, max(zeros - most, 0))
        return Whole.made(self.code, text, self.width, self.kind, found)

    def _compared(self, how: str, other: Any, always: bool, never: bool) -> Truth:
        if always or never:
            return Truth.known(self.code, always)
        a, b = self.beside(other, Range(0, 0, min(self.range.zeros, other.range.zeros)))
        return Truth(self.code, *a.join(f"icmp {how}", b), "i1")

    def __lt__(self, other: Any) -> Truth:
        a, b = self.range, (other := number(self.code, other)).range
        return self._compared("slt", other, a.high < b.low, a.low >= b.high)

    def __le__(self, other: Any) -> Truth:
        a, b = self.range, (other := number(self.code, other)).range
        return self._compared("sle", other, a.high <= b.low, a.low > b.high)

    def __gt__(self, other: Any) -> Any:
        return number(self.code, other) < self

    def __ne__(self, other: Any) -> Any:
        a, b = self.range, (other := number(self.code, other)).range
        same = self is other or a.low == a.high == b.low == b.high
        return self._compared("ne", other, a.high < b.low or a.low > b.high, same)

    def clip(self, low: int, high: int) -> Whole:
        kept = self
        if kept.range.low < low:
            kept = kept._joined("llvm.smax", number(self.code, low), low, max(kept.range.high, low))
        if kept.range.high > high:
            least = min(kept.range.low, high)
            kept = kept._joined("llvm.smin", number(self.code, high), least, high)
        return kept

    def most_bits(self) -> int:
        return (max(-self.range.low, self.range.high) >> self.range.zeros).bit_length()

    def bit_length(self) -> Whole:
        own = self.held(bits := self.range.bits())
        kind = vector(own.kind, own.width)
        text = self.code.value(f"call {kind} @llvm.ctlz({own.typed}, i1 false)")
        length: Whole = bits - Whole(self.code, text, own.width, own.kind, Range(0, bits))
        return replace(length, range=Range(0, self.range.high.bit_length()))

    def look_up(self, table: NDArray[np.int64]) -> Whole:
        found = Range(int(table.min()), int(table.max()))
        # A hasty word may lie outside its range, and must not lead outside the table.
        index = self.held(32)
        index.text = index.join("llvm.umin", Lanes(self.code, str(table.size - 1), 1, "i32"))[0]
        words = gathered(self.code.table(table), "i64", index)
        return Whole.made(self.code, words, index.width, "i64", found)


class Hash(Lanes):
    """32 bits with no sign, which wrap."""

    def _joined(self, how: str, other: Any) -> Hash:
        other = other if isinstance(other, Hash) else number(self.code, other).held(32)
        return Hash(self.code, *self.join(how, other), "i32")

    __add__ = __radd__ = partialmethod(_joined, "add")
    __mul__, __xor__ = partialmethod(_joined, "mul"), partialmethod(_joined, "xor")
    __rshift__, __lshift__ = partialmethod(_joined, "lshr"), partialmethod(_joined, "shl")

    def __and__(self, mask: int) -> Any:
        return self if mask == WORD else self.low_bits(mask)

    def low_bits(self, mask: int) -> Whole:
        if mask == WORD:
            return Whole(self.code, self.cast("zext", "i64"), self.width, "i64", Range(0, mask))
        kept = self._joined("and", mask)
        return Whole(self.code, kept.text, kept.width, "i32", Range(0, mask))


def number(code: Code, value: Any) -> Any:
    """A Python number as a constant. Lanes stay as they are."""
    if isinstance(value, Lanes):
        return value
    if isinstance(value, float):
        return Real(code, _hexadecimal(value), 1, "double")
    value = int(value)
    zeros = (value & -value).bit_length() - 1 if value else ALL_ZEROS
    return Whole(code, str(value >> zeros), 1, "i64", Range(value, value, zeros))


def side_by_side[L: Lanes](words: Sequence[L]) -> L:
    code, text, kind = words[0].code, "poison", vector(words[0].kind, len(words))
    for lane, word in enumerate(words):
        text = code.value(f"insertelement {kind} {text}, {word.typed}, i32 {lane}")
    return replace(words[0], text=text, width=len(words))


def gathered(start: str, kind: str, index: Lanes, mask: Truth | None = None) -> str:
    """Lanes outside the mask get the first word, since a gather with a mask is often slower."""
    code, width = index.code, index.width
    if mask:
        index = Lanes(code, *mask.chosen(index, Lanes(code, "0", 1, index.kind)), index.kind)
    pointers = code.value(f"getelementptr {kind}, ptr {start}, {index.typed}")
    if width == 1:
        return code.value(f"load {kind}, ptr {pointers}")
    words = vector(kind, width)
    given = f"<{width} x ptr> {pointers}, <{width} x i1> splat (i1 true), {words} poison"
    return code.value(f"call {words} @llvm.masked.gather({given})")


@lru_cache(256)
def _hexadecimal(value: float) -> str:
    return "0x" + struct.pack(">d", value).hex()
