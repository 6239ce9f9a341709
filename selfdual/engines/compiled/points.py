"""A place in a nest of loops, and the loads and stores there."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from selfdual.engines.compiled.code import Code
from selfdual.engines.compiled.lanes import (
    Lanes,
    Range,
    Real,
    Truth,
    Whole,
    gathered,
    side_by_side,
    vector,
)
from selfdual.engines.compiled.nests import SAMPLE, Array, Axis, Index, Load, Store, Term


@dataclass(eq=False, slots=True)
class Point:
    """With a `lane`, it is `width` places along that axis, of which `mask` marks the real ones."""

    code: Code
    places: Mapping[Axis, tuple[str, int]] = field(default_factory=dict)  # a counter, and more
    lane: Axis | None = None
    width: int = 1
    mask: Truth | None = None
    counts_if: tuple[Load, ...] = ()
    values: dict[Term, Any] = field(default_factory=dict, init=False)

    def at(self, axis: Axis, counter: str, more: int, width: int, stop: str | int) -> Point:
        code, places = self.code, {**self.places, axis: (counter, more)}
        if width == 1:
            return replace(self, places=places)
        mask = None
        if isinstance(stop, str) or more + width > stop:
            left = code.value(f"sub i64 {stop}, {counter or 0}")
            left = code.value(f"trunc i64 {left} to i32")
            text, _ = _counting(code, width, 1, more).join("icmp slt", Lanes(code, left, 1, "i32"))
            mask = Truth(code, text, width, "i1")
        return Point(code, places, axis, width, mask, self.counts_if)

    def one_by_one(self) -> Iterator[Point]:
        """A point for each real lane."""
        if not self.lane:
            yield self
            return
        counter, first = self.places[self.lane]
        for place in range(
            first, min(first + self.width, self.lane.length if self.mask else 2**31)
        ):
            places = {**self.places, self.lane: (counter, place)}
            yield Point(self.code, places, counts_if=self.counts_if)

    def index(self, index: Index) -> Whole:
        common, each = self._offsets(index, None)
        common = self.code.value(f"add i64 {common}, {self._further(index)}")
        found = Lanes(self.code, self.code.value(f"trunc i64 {common} to i32"), 1, "i32")
        text, width = found.join("add", each) if each else (found.text, 1)
        return Whole(self.code, text, width, "i32", Range(0, 2**31 - 1))

    def load(self, load: Load, again: bool = False, one_by_one: bool = False) -> Any:
        """Words that lie apart are fetched sooner `one_by_one`, though by longer code."""
        if one_by_one and self.lane and not self.mask and load.index.step(self.lane) not in (0, 1):
            return side_by_side([each.load(load) for each in self.one_by_one()])
        code, array, kind = self.code, load.array, _kind(load.array)
        start, each = self._pointer(load)
        width = self.width if load.index.step(self.lane) != 0 else 1
        words = vector(kind, width)
        if each:
            text = gathered(start, kind, each, self.mask)
        elif width > 1 and self.mask and not array.is_ours:
            given = f"ptr align 1 {start}, {self.mask.typed}, {words} zeroinitializer"
            text = code.value(f"call {words} @llvm.masked.load({given})")
        else:
            text = code.value(f"load {words}, ptr {start}, align 1", again)
        if not load.range:
            return Real(code, text, width, kind)
        found = Whole(code, text, width, kind, load.range._replace(zeros=array.zeros))
        own = found.held(load.range.bits(load.range.zeros), load.range.zeros)
        return Whole.made(code, own.text, own.width, own.kind, load.range)

    def store(self, store: Store, value: Any) -> None:
        code, to, width = self.code, store.to, self.width
        start, each = self._pointer(to)
        if store.adds:
            value = self.load(to, again=True) + value
        if isinstance(value, Whole):
            value = value.held(8 * np.dtype(to.array.dtype).itemsize, to.array.zeros)
        kind, mask = vector(value.kind, width), self.mask or Truth.known(code, True)
        words, chosen = f"{kind} {value.spread(width)}", f"<{width} x i1> {mask.spread(width)}"
        if each:
            places = code.value(f"getelementptr {value.kind}, ptr {start}, {each.typed}")
            code.do(f"call void @llvm.masked.scatter({words}, <{width} x ptr> {places}, {chosen})")
            return
        # No masked store: it is slow on some processors, and LLVM 22 can write past its mask.
        if self.mask and self.lane and not (store.is_padded or self.lane.name == SAMPLE):
            if self.lane.bounds:
                old = code.value(f"load {kind}, ptr {start}, align 1", again=True)
                words = f"{kind} {code.value(f'select {chosen}, {words}, {kind} {old}')}"
            else:
                real = _counting(code, self.lane.length - self.places[self.lane][1], 1)
                kept = code.value(
                    f"shufflevector {words}, {words}, <{real.width} x i32> {real.text}"
                )
                words = f"<{real.width} x {value.kind}> {kept}"
        code.do(f"store {words}, ptr {start}, align 1")

    def _pointer(self, load: Load) -> tuple[str, Lanes | None]:
        """To the first lane's word; or to where each lane's offset counts from, and those."""
        code, array = self.code, load.array
        start = code.array(array.name) if array.constants is None else code.table(array.constants)
        common, each = self._offsets(load.index, array)
        for offset in (common, self._further(load.index)):
            start = code.value(f"getelementptr {_kind(array)}, ptr {start}, i64 {offset}")
        return start, each

    def _further(self, index: Index) -> int:
        """Than the first point of its turn."""
        return sum(step * self.places[axis][1] for axis, step in index.steps.items())

    def _offsets(self, index: Index, array: Array | None) -> tuple[str, Lanes | None]:
        """What all lanes have in common with the first point of their turn, and what each adds."""
        code, each, step = self.code, None, index.steps.get(self.lane, 0) if self.lane else 0
        name = array.name if array else "key"
        common = code.number(name, index.first, index) if index.first else "0"
        if step and not (array and index.step(self.lane) == 1):
            each = _counting(code, self.width, step)
        terms = [(self.places[axis][0], step) for axis, step in index.steps.items()]
        for load, times in index.listed:
            if (listed := self.load(load)).width == 1:
                terms.append((listed.held(64).text, times))
            else:
                each = listed * times + (each or 0)
        for counter, step in terms:
            if counter:
                common = code.value(f"add i64 {common}, {code.value(f'mul i64 {counter}, {step}')}")
        return common, each and each.held(each.range.bits())


def _counting(code: Code, width: int, step: int, first: int = 0) -> Whole:
    each = ", ".join(f"i32 {first + lane * step}" for lane in range(width))
    ends = sorted([first, first + (width - 1) * step])
    return Whole(code, f"<{each}>", width, "i32", Range(*ends))


def _kind(array: Array) -> str:
    dtype = np.dtype(array.dtype)
    return "double" if dtype.kind == "f" else f"i{8 * dtype.itemsize}"
