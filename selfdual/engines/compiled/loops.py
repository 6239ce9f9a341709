"""Writes a nest as a function.

Hasty code leaves out the limits of products and updates, which cost as much as these do and are
seldom reached. It only notes if one was passed, and its samples are then run again with care.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import batched
from typing import Any

from selfdual.engines.compiled.code import Code
from selfdual.engines.compiled.lanes import Lanes, Range, Real, Truth, Whole, number, vector
from selfdual.engines.compiled.nests import (
    SAMPLE,
    Apply,
    Given,
    Index,
    Limit,
    Load,
    Nest,
    Only,
    Term,
    Total,
    varies,
)
from selfdual.engines.compiled.points import Point
from selfdual.engines.compiled.tiling import (
    IN_FLIGHT,
    Sweep,
    Vectors,
    inner_sweeps,
    outer_sweeps,
    own_lane,
)
from selfdual.hardware.fixed import limited

GAVE_UP = -1  # where hasty code notes that, among the layers' overflows
NOTES = 2  # so many are kept in turn, so that none waits for the one before


class Loops:
    def __init__(self, nest: Nest, vectors: Vectors, hasty: bool) -> None:
        self.code, self.nest, self.vectors, self.hasty = Code(), nest, vectors, hasty
        self._overflows: dict[tuple[int | Given, int], str] = {}  # by layer and width
        self._excess: dict[tuple[str, int, int], list[str]] = {}
        self._noted = 0
        self._write(outer_sweeps(nest, vectors), [Point(self.code)], nest.busy)
        self._report()
        self.code.do("ret void")

    def _write(self, sweeps: Sequence[Sweep], points: list[Point], busy: Term | None) -> None:
        if busy and not any(varies(busy, each.axis) for each in sweeps):
            with self.code.when(self._values(busy, points[:1])[0].text, "busy"):
                self._write(sweeps, points, None)
        elif sweeps:
            for inner in self._sweep(sweeps[0], points):
                self._write(sweeps[1:], inner, busy)
        else:
            values = [self._values(store.term, points) for store in self.nest.stores]
            for store, own in zip(self.nest.stores, values, strict=True):
                for point, value in zip(points, own, strict=True):
                    point.store(store, value)

    def _sweep(
        self, sweep: Sweep, points: list[Point], is_summed: bool = False
    ) -> Iterator[list[Point]]:
        """Each point's followers, for the loop's body and then for what is left after it.

        Where a length varies, whole vectors go first, unless their masks would cost nothing.
        """
        code, (axis, width, tile) = self.code, sweep

        def following(counter: str, places: range, stop: str | int) -> list[Point]:
            return [p.at(axis, counter, more, width, stop) for p in points for more in places]

        turn, done = range(0, width * tile, width), 0
        if axis.bounds:
            start, stop = (self._values(end, points[:1])[0].held(64).text for end in axis.bounds)
            if width > 1 and self.vectors.sums > 1 and (is_summed or axis.name != SAMPLE):
                count = code.value(f"sub i64 {stop}, {start}")
                rest = code.value(f"sub i64 {stop}, {code.value(f'urem i64 {count}, {width}')}")
                with code.loop(axis.name, start, rest, width) as counter:
                    yield following(counter, turn, width)
                start = rest
            with code.loop(axis.name, start, stop, turn.stop) as counter:
                yield following(counter, turn, stop)
            return
        if axis.length > turn.stop:
            done = axis.length // turn.stop * turn.stop
            with code.loop(axis.name, 0, done, turn.stop) as counter:
                yield following(counter, turn, axis.length)
        if done < axis.length:
            yield following("", range(done, axis.length, width), axis.length)

    def _values(self, term: Term, points: list[Point]) -> list[Any]:
        if isinstance(term, int | float):
            return [number(self.code, term)] * len(points)
        if term not in points[0].values:
            for point, value in zip(points, self._worked_out(term, points), strict=True):
                point.values[term] = value
        return [point.values[term] for point in points]

    def _worked_out(self, term: Term, points: list[Point]) -> list[Any]:
        match term:
            case Load():
                return [point.load(term, one_by_one=self.vectors.sums > 1) for point in points]
            case Index():
                return [point.index(term) for point in points]
            case Given(name):
                text = self.code.number(name, term)
                return [Whole(self.code, text, 1, "i64", Range(0, 2**62))] * len(points)
            case Apply(function, arguments):
                columns = (self._values(each, points) for each in arguments)
                return list(map(function, *columns, strict=True))
            case Limit():
                words = zip(points, self._values(term.term, points), strict=True)
                return [self._limited(term, *each) << term.fit.align for each in words]
            case Only(mask, inner):
                chosen = [replace(p, counts_if=(*p.counts_if, mask)) for p in points]
                pairs = zip(self._values(mask, points), self._values(inner, chosen), strict=True)
                return [(own != 0).select(value, _nothing(value)) for own, value in pairs]
        assert isinstance(term, Total)
        return self._totals(term, points)

    def _totals(self, total: Total, points: list[Point]) -> list[Any]:
        code, lane = self.code, own_lane(total, points[0].lane, self.vectors)
        apart = [list(point.one_by_one()) if lane else [point] for point in points]
        owners = [each for own in apart for each in own]
        sweeps = inner_sweeps(total, lane, len(owners), self.vectors)
        code.do("; total")
        before, count = len(code.lines), math.prod(axis.length for axis in total.axes)
        sums: list[dict[int, Any]] = [{} for _ in owners]

        def write(sweeps: Sequence[Sweep], inner: list[Point]) -> None:
            if sweeps:
                for each in self._sweep(sweeps[0], inner, is_summed=True):
                    write(sweeps[1:], each)
                return
            pairs = zip(inner, self._values(total.term, inner), strict=True)
            each_owners = batched(pairs, len(inner) // len(owners), strict=True)
            for own, terms in zip(sums, each_owners, strict=True):
                for turn, (point, value) in enumerate(terms):
                    if (turn := turn % max(IN_FLIGHT // len(owners), 1)) not in own:
                        own[turn] = _Sum(total, value, point.width, count, before)
                    own[turn].add(value, point.mask if lane else None)

        write(sweeps, owners)
        found = iter([_paired([each.value() for each in own.values()]) for own in sums])
        if not lane:
            return list(found)
        return [_across([next(found) for _ in own], points[0].width) for own in apart]

    def _limited(self, limit: Limit, point: Point, word: Whole) -> Whole:
        code, fit = self.code, limit.fit
        if fit.low <= word.range.low and word.range.high <= fit.high:
            return word
        if not (self.hasty and limit.may_be_hasty):
            kept: Whole = limited(word, fit)
            if limit.layer is not None:
                self._count(limit.layer, point, kept != word, limit.counts_if)
            return kept
        above = word - fit.low
        if point.mask and point.lane and point.lane.name != SAMPLE:
            above = point.mask.select(above, 0)
        raised = above.held(above.range.bits())
        kind, self._noted = vector(raised.kind, raised.width), self._noted + 1
        notes = self._excess.setdefault((raised.kind, raised.width, fit.high - fit.low), [])
        notes += (code.variable(kind) for _ in range(NOTES - len(notes)))
        excess = notes[self._noted // 2 % NOTES]
        so_far = code.value(f"load {kind}, ptr {excess}", again=True)
        code.do(f"store {kind} {code.value(f'or {raised.typed}, {so_far}')}, ptr {excess}")
        return replace(word, range=Range(fit.low, fit.high, word.range.zeros))

    def _count(
        self, layer: int | Given, point: Point, which: Truth, counts_if: Sequence[Load] = ()
    ) -> None:
        code, which = self.code, which & point.mask
        for mask in (*point.counts_if, *counts_if):
            which &= point.load(mask) != 0
        if (key := (layer, point.width)) not in self._overflows:
            self._overflows[key] = code.variable(vector("i32", point.width))
        ones = Lanes(code, which.spread(point.width), point.width, "i1").cast("zext", "i32")
        _increase(self._overflows[key], Lanes(code, ones, point.width, "i32"))

    def _report(self) -> None:
        code = self.code
        for (kind, width, room), notes in self._excess.items():
            loads = (f"load {vector(kind, width)}, ptr {each}" for each in notes)
            bits, *others = (Lanes(code, code.value(x, again=True), width, kind) for x in loads)
            for each in others:
                bits.text = bits.join("or", each)[0]
            text, _ = bits.join("icmp ugt", Lanes(code, str(room), 1, kind))
            self._count(GAVE_UP, Point(code, width=width), Truth(code, text, width, "i1"))
        for (layer, width), counts in self._overflows.items():
            own = code.number("layer", layer, layer if isinstance(layer, int) else None)
            total = code.value(f"getelementptr i64, ptr {code.array('overflows')}, i64 {own}")
            total = code.value(f"getelementptr i64, ptr {total}, i64 {-GAVE_UP}")
            held = code.value(f"load {vector('i32', width)}, ptr {counts}", again=True)
            wide = Lanes(code, held, width, "i32").cast("zext", "i64")
            if width > 1:
                wide = code.value(f"call i64 @llvm.vector.reduce.add(<{width} x i64> {wide})")
            _increase(total, Lanes(code, wide, 1, "i64"))


class _Sum:
    """A total so far, in a variable that is set before the line where its loops begin."""

    def __init__(self, total: Total, term: Any, width: int, count: int, line: int) -> None:
        self.code, self.fold, self.like = term.code, total.fold, replace(term, width=width)
        if isinstance(term, Whole):
            found = term.range.times(count)
            if self.fold:
                found = Range(min(found.low, int(total.start)), found.high)
            found = found._replace(zeros=min(found.zeros, 32))
            self.like.kind, self.like.range = f"i{found.bits(found.zeros)}", found
        else:
            self.like.factors = ()
        self.kind = vector(self.like.kind, width)
        start = int(total.start) if isinstance(term, Whole) else float(total.start or -0.0)
        self.variable = self.code.variable(self.kind, self._text(number(self.code, start)), line)

    def value(self) -> Any:
        text = self.code.value(f"load {self.kind}, ptr {self.variable}", again=True)
        return replace(self.like, text=text)

    def add(self, term: Any, mask: Truth | None) -> None:
        old = self.value()
        if self.fold:
            new = self.fold(old, term)
        else:
            new = _plus(old, term)
            new = mask.select(new, old) if mask else new
        self.code.do(f"store {self.kind} {self._text(new)}, ptr {self.variable}")

    def _text(self, value: Any) -> str:
        if isinstance(value, Whole):
            value = value.held(int(self.like.kind[1:]), self.like.range.zeros)
        return value.spread(self.like.width)  # type: ignore[no-any-return]


def _plus(part: Any, other: Any) -> Any:
    """Two parts of one total, whose range the first has."""
    if isinstance(part, Real):
        first, *second = other.factors or [None]
        return first.step("llvm.fmuladd", *second, part) if first else part + other
    text, _ = part.join("add", other.held(int(part.kind[1:]), part.range.zeros))
    return replace(part, text=text)


def _paired(values: list[Any]) -> Any:
    half = len(values) // 2
    return _plus(_paired(values[:half]), _paired(values[half:])) if half else values[0]


def _across(sums: list[Any], width: int) -> Any:
    """A vector of the totals of these vectors' lanes. Neighbours are added, level by level."""
    code, first = sums[0].code, sums[0]
    sums = sums + [replace(first, text="zeroinitializer")] * (width - len(sums))

    def picked(a: Any, b: Any, lanes: Sequence[int]) -> Any:
        order = ", ".join(f"i32 {lane}" for lane in lanes)
        text = code.value(f"shufflevector {a.typed}, {b.typed}, <{len(lanes)} x i32> <{order}>")
        if len(lanes) == 1:
            text = code.value(f"extractelement <1 x {a.kind}> {text}, i32 0")
        return replace(a, text=text, width=len(lanes))

    while len(sums) * sums[0].width > width:
        size = sums[0].width * min(len(sums), 2)
        pairs = zip(sums[::2], sums[1::2] or sums, strict=True)
        sums = [_plus(*(picked(*two, range(odd, size, 2)) for odd in (0, 1))) for two in pairs]
    while len(sums) > 1:
        sums = [picked(a, b, range(2 * a.width)) for a, b in batched(sums, 2, strict=True)]
    return sums[0]


def _nothing(value: Any) -> Any:
    return 0.0 if isinstance(value, Real) else 0


def _increase(pointer: str, by: Lanes) -> None:
    code, kind = by.code, vector(by.kind, by.width)
    old = code.value(f"load {kind}, ptr {pointer}", again=True)
    code.do(f"store {kind} {code.value(f'add {by.typed}, {old}')}, ptr {pointer}")
