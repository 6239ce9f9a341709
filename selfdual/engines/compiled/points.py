"""A place in a nest of loops, and the loads and stores there."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from selfdual.engines.compiled.code import Code
from selfdual.engines.compiled.lanes import Lanes, Range, Real, Truth, Whole, gathered, vector
from selfdual.engines.compiled.nests import SAMPLE, Array, Axis, Index, Load, Store, Term


@dataclass(eq=False, slots=True)
class Point:
    """With a `lane`, it is `width` places along that axis, of which `mask` marks the real ones."""

    code: Code
    places: Mapping[Axis, tuple[str, int]] = field(default_factory=dict)  # a counter, and more
    lane: Axis | None = None
    width: int = 1
    mask: Truth | None = None
    counts_if: tuple[Term, ...] = ()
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
        for place in range(first, min(first + self.width, self.lane.length)):
            places = {**self.places, self.lane: (counter, place)}
            yield Point(self.code, places, counts_if=self.counts_if)

    def index(self, index: Index) -> Whole:
        common, each = self._offsets(index, None)
        found = Lanes(self.code, self.code.value(f"trunc i64 {common} to i32"), 1, "i32")
        text, width = found.join("add", each) if each else (found.text, 1)
        return Whole(self.code, text, width, "i32", Range(0, 2**31 - 1))

    def load(self, load: Load, again: bool = False) -> Any:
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
        words = f"{vector(value.kind, width)} {value.spread(width)}"
        mask = self.mask or Truth.known(code, True)
        chosen = f"<{width} x i1> {mask.spread(width)}"
        if each:
            pointers = code.value(f"getelementptr {value.kind}, ptr {start}, {each.typed}")
            code.do(
                f"call void @llvm.masked.scatter({words}, <{width} x ptr> {pointers}, {chosen})"
            )
        elif not self.mask or not self.lane or store.is_padded or self.lane.name == SAMPLE:
            code.do(f"store {words}, ptr {start}, align 1")
        elif self.lane.bounds:
            code.do(f"call void @llvm.masked.store({words}, ptr align 1 {start}, {chosen})")
        else:  # LLVM 22 can write past a mask that is constant, so the vector is cut short
            real = _counting(code, self.lane.length - self.places[self.lane][1], 1)
            kept = code.value(f"shufflevector {words}, {words}, <{real.width} x i32> {real.text}")
            code.do(f"store <{real.width} x {value.kind}> {kept}, ptr {start}, align 1")

    def _pointer(self, load: Load) -> tuple[str, Lanes | None]:
        """To the first lane's word; or to where each lane's offset counts from, and those."""
        code, array = self.code, load.array
        start = code.array(array.name) if array.constants is None else code.table(array.constants)
        more = sum(step * self.places[axis][1] for axis, step in load.index.steps.items())
        common, each = self._offsets(load.index, array)
        for offset in (common, more):
            start = code.value(f"getelementptr {_kind(array)}, ptr {start}, i64 {offset}")
        return start, each

    def _offsets(self, index: Index, array: Array | None) -> tuple[str, Lanes | None]:
        """What all lanes have in common, and what each adds. A pointer adds its constant itself."""
        code, each = self.code, None
        if not array:
            more = sum(step * self.places[axis][1] for axis, step in index.steps.items())
            common = code.value(f"add i64 {code.number('key', index.first, index)}, {more}")
        else:
            common = code.number(array.name, index.first, index) if index.first else "0"
        if (step := index.steps.get(self.lane, 0) if self.lane else 0) and (
            step != 1 or not array or index.step(self.lane) is None
        ):
            each = _counting(code, self.width, step)
        terms = [(self.places[axis][0], step) for axis, step in index.steps.items()]
        for load, times in index.listed:
            if (listed := self.load(load)).width == 1:
                terms.append((listed.held(64).text, times))
            else:
                own = (listed * times).held(max((listed * times).range.bits(), 32))
                each = _added(own, each) if each else own
        for counter, step in terms:
            if counter:
                common = code.value(f"add i64 {common}, {code.value(f'mul i64 {counter}, {step}')}")
        return common, each


def _added(a: Lanes, b: Lanes) -> Lanes:
    if a.kind != b.kind:
        a, b = (
            x if x.kind == "i64" else Lanes(x.code, x.cast("sext", "i64"), x.width, "i64")
            for x in (a, b)
        )
    return Lanes(a.code, *a.join("add", b), a.kind)


def _counting(code: Code, width: int, step: int, first: int = 0) -> Lanes:
    each = ", ".join(f"i32 {first + lane * step}" for lane in range(width))
    return Lanes(code, f"<{each}>", width, "i32")


def _kind(array: Array) -> str:
    dtype = np.dtype(array.dtype)
    return "double" if dtype.kind == "f" else f"i{8 * dtype.itemsize}"
