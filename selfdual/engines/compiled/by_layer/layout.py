"""Where a layer graph's values lie, so that a layer's loops run along rows of them."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from selfdual.engines.compiled.nests import Array, Axis, Index, edge, separated, table
from selfdual.engines.compiled.plan import Placement, Plan
from selfdual.graph.arrays import Indices, size_of, start_of
from selfdual.graph.classes import RESULT
from selfdual.graph.names import Shape
from selfdual.graph.nodes import Basic, Feed
from selfdual.graph.signals import Read
from selfdual.hardware.fixed import span

LARGE = 2**14  # weights, which are best read in their own order
CACHED = 2**17  # weights; of more, it pays to fetch half the bytes and widen them
CACHE_WAY = 256  # words; rows that are a multiple of it apart would crowd each other out


class Span(NamedTuple):
    first: int
    size: int  # with the gaps
    row: int  # the length of a row, without its gap


class Grid(NamedTuple):
    """Slots that are `first` plus an offset along each axis."""

    first: int
    offsets: Sequence[NDArray[Any]]

    @classmethod
    def of(cls, slots: Indices) -> Grid | None:
        parts = separated(slots)
        return None if parts is None else cls(int(slots.flat[0]), parts)

    def is_close_along(self, axis: int | None) -> bool:
        """Whether neighbours lie side by side, or are the same."""
        return axis is None or {*np.diff(self.offsets[axis]).tolist()} in ({0}, {1}, set())

    def slots(self) -> Indices:
        found = np.array(self.first, np.int32)
        for each in self.offsets:
            found = np.add.outer(found, each.astype(np.int32))
        return found


class Layout:
    """Signals and their gradients have the same slots, and so have the weights that no one layer
    keeps to itself. Slot 0 is always 0."""

    def __init__(self, plan: Plan, readings: Mapping[int, Sequence[tuple[int, Feed, int]]]) -> None:
        self.plan, graph = plan, plan.netlist.structure.graph
        self.nodes, self.readings = graph.nodes, readings
        self.slots = np.zeros(graph.signals, np.int32)
        self.spans: dict[int, Span] = {}  # by node
        plan.weights = self._weights()
        plan.take(plan.signals, 1)
        for number, node in enumerate(self.nodes):
            if node.group.part is Basic.parameter and not self.is_private(number):
                first = int(self.place(number, (node.size,))[0]) if node.size else 0
                start = start_of(node.group.name, self.plan.netlist.parameter_shapes)
                own = slice(start, start + node.size)
                plan.placements.append(Placement(own, (node.size,), first, (1,)))
        self.first_signal = plan.weights.size = plan.signals.size // plan.together

    def _weights(self) -> Array:
        """A private tensor leaves out its own zeros, and the others those that they share."""
        plan, shared, every = self.plan, [], []
        for number, node in enumerate(self.nodes):
            if node.group.part is Basic.parameter:
                every.append(form := plan.task.chip.link(node.group).forward)
                if not self.is_private(number):
                    shared.append(form)
                elif fixed := plan.operations.fixed:
                    plan.own_zeros[node.group.name] = fixed.zeros(form)
        array = plan.array("weights", plan.operations.range(*shared or every))
        if plan.operations.fixed and every:
            short = max(each.bits for each in (*every, span(shared or every[:1]))) <= 16
            many = size_of(plan.netlist.parameter_shapes) > CACHED
            array.dtype = "int16" if short and many else "int32"
        return array

    def is_private(self, number: int) -> bool:
        """Whether it is a tensor of weights that one feed of products reads, each of them once."""
        readings = self.readings.get(number, ())
        if self.nodes[number].group.part is not Basic.parameter or len(readings) != 1:
            return False
        _, feed, side = readings[0]
        return bool(feed.products) and all(feed.lengths) and self.covers(feed.operands[side])

    def covers(self, read: Read) -> bool:
        return (
            len(read.nodes) == 1
            and read.size == self.nodes[read.nodes[0]].size
            and is_distinct(read)
        )

    def of(self, read: Read) -> Indices:
        return np.asarray(self.slots[read.numbers()])

    def of_node(self, number: int) -> Indices:
        node = self.nodes[number]
        return self.slots[node.start : node.start + node.size].reshape(node.group.shape)

    def place(self, number: int, shape: Shape, lane: int | None = None) -> Indices:
        """A node's slots, when it is seen in this shape."""
        grid, self.spans[number] = self.new(shape, lane)
        node, slots = self.nodes[number], grid.slots()
        self.slots[node.start : node.start + node.size] = slots.ravel()
        return slots

    def new(self, shape: Shape, lane: int | None) -> tuple[Grid, Span]:
        """With rows along `lane`, by default the last axis."""
        steps, count, row = self._steps(shape, lane, padded=not self.plan.across)
        first = self.plan.take(self.plan.signals, count)
        return Grid(first, _offsets(shape, steps)), Span(first, count, row)

    def private(self, feed: Feed, side: int, lane: int | None) -> Grid:
        """Gives one feed's weights the order that suits it."""
        read, weights = feed.operands[side], self.plan.weights
        start = start_of(
            (node := self.nodes[read.nodes[0]]).group.name, self.plan.netlist.parameter_shapes
        )
        steps, count, row = self._steps(read.shape, lane, padded=True)
        own: Any = slice(start, start + node.size)
        if (sparse := [a for a in feed.listed if is_sparse(feed, a, side)]) or not read.is_in_order(
            node.start, node.size
        ):
            own = read.numbers() + (start - node.start)
        offsets = _offsets(read.shape, steps)
        for axis in sparse:  # those in use come first, in the order of their use
            used = (entries := feed.listed[axis])[side][np.argsort(entries[RESULT], kind="stable")]
            order = np.concatenate([used, np.delete(np.arange(read.shape[axis]), used)])
            own = own.take(order, axis)
            offsets[axis][order] = offsets[axis].copy()
        zeros = self.plan.own_zeros.get(node.group.name)
        first, weights.size = weights.size, weights.size + -(-count // 32) * 32
        self.plan.placements.append(Placement(own, read.shape, first, steps, zeros))
        self.spans[read.nodes[0]] = Span(first, count, row)
        return Grid(first, offsets)

    def lane_of(self, feed: Feed) -> int | None:
        """The axis that a feed of products does best to take across the lanes."""

        def merit(axis: int) -> float:
            filled = feed.lengths[axis] / self.plan.vectors.count(Axis("", feed.lengths[axis]))
            if feed.result[axis] > 1:  # the lanes need no adding up
                return filled * (1 if feed.operands[1].shape[axis] == 1 else 0.9)
            return filled * (1.2 if feed.operands[0].size >= LARGE and not feed.listed else 0.8)

        plain = (
            a for a, size in enumerate(feed.operands[0].shape) if size > 1 and a not in feed.listed
        )
        return max(plain, key=merit, default=None)

    def _steps(self, shape: Shape, lane: int | None, padded: bool) -> tuple[Shape, int, int]:
        order = sorted((a for a, size in enumerate(shape) if size > 1), key=lambda a: a == lane)
        steps, count, row = [0] * len(shape), 1, shape[order[-1]] if order else 1
        for axis in reversed(order):
            steps[axis], count = count, count * shape[axis]
            if padded and axis == order[-1]:
                width = self.plan.vectors.width(Axis("", count))
                count = -(-count // width) * width + width * (not count % CACHE_WAY)
        return tuple(steps), count, row


def _offsets(shape: Shape, steps: Shape) -> list[NDArray[Any]]:
    return [np.arange(length) * step for length, step in zip(shape, steps, strict=True)]


def is_distinct(read: Read) -> bool:
    return read.listed is None or len(np.unique(read.listed)) == read.size


def is_sparse(feed: Feed, axis: int, side: int) -> bool:
    """Whether a listed axis has each of this side's places at most once."""
    return bool(np.bincount(feed.listed[axis][side]).max(initial=0) <= 1)


def lane_in(slots: Indices) -> int | None:
    """An axis along which they lie side by side."""
    longer = (axis for axis in reversed(range(slots.ndim)) if slots.shape[axis] > 1)
    return next((axis for axis in longer if edge(slots, axis)[1] == slots.flat[0] + 1), None)


class Joined(NamedTuple):
    """A feed's entries as loops, for the results on one of its sides."""

    own: list[Axis]  # one for each of that side's axes
    outer: list[Axis]
    inner: list[Axis]  # summed over
    indexes: list[Index]  # of each side

    @classmethod
    def plain(cls, axes: list[Axis], slots: Indices) -> Joined:
        return cls(axes, axes, [], [Index.of(slots, axes)])


def joined(feed: Feed, side: int, grids: Sequence[Grid], packed: bool = False) -> Joined:
    """If that side is `packed`, a sparse axis runs through it in the order of the results."""
    found = Joined([], [], [], [Index(grid.first) for grid in grids])

    def follow(axis: int, loop: Axis, places: Mapping[int, Any]) -> None:
        for each, own in places.items():
            offsets = grids[each].offsets[axis][own]
            found.indexes[each] += Index.of(offsets, [loop])

    sides, listing, ragged = range(len(grids)), [], []
    for axis, length in enumerate(feed.lengths):
        if axis not in feed.listed:
            loop = Axis("place" if feed.shapes[side][axis] > 1 else "term", length)
            (found.outer if feed.shapes[side][axis] > 1 else found.inner).append(loop)
            follow(axis, loop, dict.fromkeys(sides, slice(None)))
        else:
            entries, each_once = feed.listed[axis], packed and is_sparse(feed, axis, side)
            by = sides[RESULT if each_once else side]
            counts = np.bincount(entries[by], minlength=feed.shapes[by][axis])
            loop, ends = Axis("place", len(counts)), np.cumulative_sum(counts, include_initial=True)
            bounds = table(ends[:-1], [loop]), table(ends[1:], [loop])
            entry, order = (
                Axis("entry", int(counts.max()), bounds),
                np.argsort(entries[by], kind="stable"),
            )
            follow(axis, loop, {by: slice(None)})
            follow(axis, entry, {each: entries[each][order] for each in sides if each != by})
            listing += [loop, entry] if each_once else [loop]
            ragged += [entry] * (not each_once)
        found.own.append(loop)
    found.outer.extend(listing)
    found.inner[:0] = ragged
    return found
