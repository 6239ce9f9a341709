"""How one layer's products are shared out among multipliers that work side by side, its *lanes*.

The terms of each sum lie across the lanes. A lane has its own weights, and its own copy of the
signals that it reads. So a weight never leaves its lane, and a gradient is sent to all at once.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from selfdual.folding.loops import NOWHERE, Address, Loops
from selfdual.graph.arrays import Indices
from selfdual.graph.compact import Compact
from selfdual.graph.formats import Link
from selfdual.graph.nodes import Feed, Group
from selfdual.graph.products import Convolution


class Steps(NamedTuple):
    """How far one step along an axis goes: among the signals as the lanes hold them, with padding;
    among the results; in the weights as the feed reads them; and among the products."""

    place: int
    result: int
    weight: int
    product: int


class Axis(NamedTuple):
    length: int
    steps: Steps
    is_tap: bool = False
    first: int = 0  # where results begin to be needed
    lanes: int = 1  # each takes a stretch of `length`


@dataclass(frozen=True, eq=False)
class Products:
    feed: Feed
    side: int  # the weights'
    parameter: Group
    formats: Link  # of the weights
    first_weight: int  # among all parameters
    first_signal: int  # the weights' first number in the graph
    axes: tuple[Axis, ...]
    padded: tuple[int, ...]  # the shape in which the signals are held
    order: tuple[int, ...]  # of its axes in memory
    first_row: int = 0

    @property
    def group(self) -> Group:
        assert self.feed.products
        return self.feed.products.group

    @property
    def lanes(self) -> int:
        return math.prod(axis.lanes for axis in self.axes)

    @property
    def terms(self) -> list[Axis]:
        return [axis for axis in self.axes if not axis.steps.result]

    @property
    def results(self) -> list[Axis]:
        return [axis for axis in self.axes if axis.steps.result]

    @property
    def outputs(self) -> list[Axis]:
        """The axes of results that read the same signals."""
        return [axis for axis in self.results if not axis.steps.place]

    @property
    def positions(self) -> list[Axis]:
        """The axes of results that have the same weights."""
        return [axis for axis in self.results if not axis.steps.weight]

    @property
    def across(self) -> list[Axis]:
        """The lanes as axes, with the last one's neighbours side by side."""
        return [
            Axis(axis.lanes, Steps(*(step * axis.length for step in axis.steps)), axis.is_tap)
            for axis in self.axes
            if axis.lanes > 1
        ]

    @property
    def rows(self) -> int:
        """Of weights, one in each lane."""
        return math.prod(axis.length for axis in self.axes if axis.steps.weight)

    @property
    def places(self) -> int:
        """In all lanes, which may be more than there are signals."""
        return self.part * math.prod(axis.length for axis in self.across if not axis.is_tap)

    @property
    def part(self) -> int:
        """The places that one lane holds."""
        split = (axis.steps.place for axis in self.across if not axis.is_tap)
        return next(split, math.prod(self.padded))

    def ordered(self, inner: Sequence[Axis]) -> list[Axis]:
        """All axes, with these last. The terms come just before them, unless they are these."""
        last = [axis for axis in self.terms if axis not in inner] + [*inner]
        return [axis for axis in self.axes if axis not in last] + last

    def address(self, axes: Iterable[Axis], among: str) -> Address:
        """`among` is a field of `Steps`."""
        first = sum(axis.first * getattr(axis.steps, among) for axis in self.axes)
        return Address(first, tuple(getattr(axis.steps, among) for axis in axes))

    def row(self, axes: Iterable[Axis]) -> Address:
        own = [axis for axis in self.axes if axis.steps.weight]
        steps = dict(zip(own, Loops(tuple(axis.length for axis in own)).tick_steps, strict=True))
        return Address(self.first_row, tuple(steps.get(axis, 0) for axis in axes))

    def places_of(self, start: int, size: int) -> Indices:
        """The place of each of so many signals, from `start` on."""
        read, found = self.feed.operands[1 - self.side], np.full(size + 1, NOWHERE, np.int32)
        every = np.arange(math.prod(self.padded), dtype=np.int32)
        laid_out = every.reshape([self.padded[axis] for axis in self.order])
        every = laid_out.transpose(np.argsort(self.order).tolist())
        own = every[
            tuple(slice(x, x + n) for x, n in zip(_before(self.feed), read.shape, strict=True))
        ]
        signals = read.numbers() - start
        found[np.where((signals >= 0) & (signals < size), signals, size)] = own
        return found[:-1]

    @cached_property
    def numbers(self) -> tuple[int, dict[int, int]] | None:
        """If the weights lie evenly in their tensor: the first one's place there, and the step
        there for each step in the feed's read."""
        read = self.feed.operands[self.side]
        found = Address.of(read.numbers() - self.first_signal)
        if found.table is not None:
            return None
        return found.first, dict(zip(_steps(read.shape), found.steps, strict=True)) | {0: 0}

    def in_tensor(self, axes: Iterable[Axis], lanes: bool = False) -> Address:
        """Each weight's place in its tensor. Along the `lanes`, it is counted from the first."""
        assert self.numbers
        first, steps = self.numbers
        if lanes:
            split = [axis for axis in self.axes if axis.lanes > 1]
            return Address(0, tuple(steps[axis.steps.weight] * axis.length for axis in split))
        first += sum(axis.first * steps[axis.steps.weight] for axis in self.axes)
        return Address(first, tuple(steps[axis.steps.weight] for axis in axes))

    def weights(self, lanes: int) -> Indices:
        """The parameter at each (row, lane), or NOWHERE."""
        read = self.feed.operands[self.side].numbers().ravel() - self.first_signal
        axes = [*(axis for axis in self.axes if axis.steps.weight), *self.across]
        shape = tuple(axis.length for axis in axes)
        cells = np.indices(shape, sparse=True)
        flat = np.zeros(shape, int) + self.address([], "weight").first
        for axis, cell in zip(axes, cells, strict=True):
            flat += axis.steps.weight * cell
        real = np.ones(shape, bool)
        for axis in (axis for axis in self.axes if axis.lanes > 1 and not axis.is_tap):
            lane = next(i for i, x in enumerate(self.across) if not x.is_tap) - len(self.across)
            along = cells[axes.index(axis)] + cells[lane] * axis.length
            real = real & (along < self.padded[self.order[0]])
        found = np.where(real, self.first_weight + read[flat * real], NOWHERE).reshape(
            self.rows, -1
        )
        return np.pad(found, ((0, 0), (0, lanes - self.lanes)), constant_values=NOWHERE)

    def on(self, lanes: int) -> Products:
        """With the fewest steps that so many lanes allow, and then with the fewest copies."""
        return min(self._ways(lanes), key=lambda way: (way.rows, way.lanes * way.part, way.lanes))

    def _ways(self, lanes: int) -> Iterator[Products]:
        def split(axis: Axis, most: int) -> Axis:
            length = -(-axis.length // most)
            return axis._replace(length=length, lanes=-(-axis.length // length))

        outermost = math.prod(self.padded) // self.padded[self.order[0]]
        widest = [
            x for x in self.terms if not x.is_tap and x.steps.weight and x.steps.place == outermost
        ]
        taps = [axis for axis in self.axes if axis.is_tap]
        even = ([n for n in range(1, x.length + 1) if not x.length % n] for x in taps)
        for counts in (each for each in product(*even) if math.prod(each) <= lanes):
            shares = dict(zip(taps, counts, strict=True))
            shares |= dict.fromkeys(widest, lanes // math.prod(counts))
            yield replace(self, axes=tuple(split(x, shares.get(x, 1)) for x in self.axes))


def unshared(feed: Feed, side: int, live: Compact) -> dict[str, Any]:
    """The fields of `Products` that lay a feed out on one lane. `live` is over its results."""
    assert feed.products
    weights, signals, form = (
        feed.operands[side].shape,
        feed.operands[1 - side].shape,
        feed.products.form,
    )
    padded = [size + before for size, before in zip(signals, _before(feed), strict=True)]
    windows = {}
    if isinstance(form, Convolution):
        windows = dict(
            zip(
                feed.listed, zip(form.window.stride, form.window.dilation, strict=True), strict=True
            )
        )
    for axis, (stride, dilation) in windows.items():
        reach = (feed.result[axis] - 1) * stride + (weights[axis] - 1) * dilation + 1
        padded[axis] = max(padded[axis], reach)
    summed = (
        a for a in range(len(padded)) if feed.result[a] == 1 and a not in windows and weights[a] > 1
    )
    widest = max(summed, key=signals.__getitem__, default=0)
    order = (widest, *(axis for axis in range(len(padded)) if axis != widest))
    place = dict(zip(order, _steps([padded[axis] for axis in order]), strict=True))
    result, weight, made = _steps(feed.result), _steps(weights), _steps(feed.products.group.shape)
    axes: list[Axis] = []
    for axis, (first, stop) in enumerate(live_box(live, feed.result)):
        if axis in windows:
            back, (stride, dilation) = axis - len(padded), windows[axis]
            taps = Steps(place[axis] * dilation, 0, weight[axis], made[back - len(windows)])
            along = Steps(place[axis] * stride, result[axis], 0, made[back])
            axes += Axis(weights[axis], taps, True), Axis(stop - first, along, first=first)
        elif feed.lengths[axis] > 1:
            steps = Steps(
                place[axis], result[axis], weight[axis], int(feed.products.places[axis][1])
            )
            axes.append(
                Axis(stop - first, steps, first=first)
                if steps.result
                else Axis(feed.lengths[axis], steps)
            )
    kept = (axis for axis in axes if axis.length > 1 or axis.first)
    return {"axes": tuple(kept), "padded": tuple(padded), "order": order}


def live_box(live: Compact, shape: Sequence[int]) -> list[tuple[int, int]]:
    """Along each axis, from the first place where anything is live to after the last."""
    found = []
    for axis, size in enumerate(shape):
        own = np.flatnonzero(live.any(axis=tuple(a for a in range(live.ndim) if a != axis)))
        found.append((int(own[0]), int(own[-1]) + 1) if live.shape[axis] > 1 else (0, size))
    return found


def _before(feed: Feed) -> list[int]:
    """The padding before each axis of the signals."""
    assert feed.products
    found, form = [0] * len(feed.result), feed.products.form
    for turn, axis in enumerate(feed.listed if isinstance(form, Convolution) else ()):
        assert isinstance(form, Convolution)
        found[axis] = form.window.span(turn, feed.operands[1].shape[axis])[0]
    return found


def _steps(shape: Sequence[int]) -> list[int]:
    """Through an array in order. An axis of one place has none."""
    return [math.prod(shape[axis + 1 :]) * (size > 1) for axis, size in enumerate(shape)]
