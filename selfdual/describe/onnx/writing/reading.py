"""Signals, however they are arranged, as an ONNX tensor: with no Gather wherever that can be."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from selfdual.describe.onnx.writing.builder import OnnxBuilder, Tensor
from selfdual.graph.arrays import Indices
from selfdual.graph.compact import compact
from selfdual.graph.layer_graph import LayerGraph
from selfdual.graph.names import Shape
from selfdual.graph.pools import Pool
from selfdual.graph.signals import Read, nodes_of

BLOCKS_FOR_EACH_SOURCE = 5  # enough for padding on all sides; with more, one Gather is shorter


class Run(NamedTuple):
    length: int
    step: int


class Tensors:
    """One for each node so far. The results of pools are numbered after all the graph's signals."""

    def __init__(self, builder: OnnxBuilder, graph: LayerGraph) -> None:
        self.builder = builder
        self.made: dict[int, Tensor] = {}
        self._starts = [*(node.start for node in graph.nodes), graph.signals]
        self._pooled: dict[int, tuple[Indices, Indices]] = {}  # by node: signals, and new numbers

    def add_pool(self, pool: Pool, result: Tensor) -> None:
        """From now on, this tensor stands for the elements of that pool."""
        signals, places = np.unique(pool.result.numbers(), return_index=True)
        renumbering = signals, (self._starts[-1] + places).astype(np.int32)
        self._pooled |= dict.fromkeys({*pool.result.nodes} - {*pool.x.nodes}, renumbering)
        self.made[len(self._starts) - 1] = result
        self._starts.append(self._starts[-1] + pool.result.size)

    def read(self, numbers: Indices) -> Tensor:
        for node in reversed(nodes_of(numbers, self._starts)):
            if node in self._pooled:
                signals, renumbered = self._pooled[node]
                at = np.searchsorted(signals, numbers).clip(max=len(signals) - 1)
                numbers = np.where(signals[at] == numbers, renumbered[at], numbers)
        return self._read(np.asarray(numbers))

    def operands(self, reads: Sequence[Read], shape: Shape) -> list[Tensor]:
        """Tensors that broadcast to `shape`, and repeat no more than that needs."""
        numbers = [compact(read.numbers()) for read in reads]
        if np.broadcast_shapes(*(each.shape for each in numbers)) != shape:
            numbers[0] = np.broadcast_to(numbers[0], shape)
        return [self.builder.trimmed(self.read(each)) for each in numbers]

    def is_batched(self, numbers: Indices) -> bool:
        return any(self.made[node].batched for node in nodes_of(numbers, self._starts))

    def _read(self, numbers: Indices) -> Tensor:
        builder, nodes = self.builder, nodes_of(numbers, self._starts)
        if not nodes:
            return builder.constant(np.zeros(numbers.shape, np.float32))
        if len(nodes) == 1:
            return arranged(builder, self.made[nodes[0]], numbers - self._starts[nodes[0]])
        starts = np.array([self._starts[node] for node in nodes])
        owners = np.searchsorted(starts, numbers, "right") - 1
        cuts = {axis: _changes(owners, axis) for axis in range(-numbers.ndim, 0)}
        if math.prod(len(own) + 1 for own in cuts.values()) <= BLOCKS_FOR_EACH_SOURCE * len(nodes):
            axis = next(axis for axis, own in cuts.items() if len(own))
            return builder.joined([*map(self._read, np.split(numbers, cuts[axis], axis))], axis)
        sizes = np.array([math.prod(self.made[node].shape) for node in nodes])
        flat = [
            builder.reshaped(self.made[n], (int(s),)) for n, s in zip(nodes, sizes, strict=True)
        ]
        places = numbers + (sizes.cumsum() - sizes - starts)[owners]
        return arranged(builder, builder.joined(flat, -1), places.astype(np.int32))


def arranged(builder: OnnxBuilder, x: Tensor, places: Indices) -> Tensor:
    """`x` at these flat places."""
    runs = _runs(places.ravel())
    order = sorted(range(len(runs)), key=lambda axis: -abs(runs[axis].step))
    moving = [runs[axis] for axis in order if runs[axis].step]
    even = math.prod(run.length for run in runs) == places.size
    if not (even and (sliced := _sliced(builder, x, int(places.flat[0]), moving))):
        return builder.gathered(builder.reshaped(x, (math.prod(x.shape),)), places)
    lengths = tuple(runs[axis].length if runs[axis].step else 1 for axis in order)
    turned = builder.transposed(builder.reshaped(sliced, lengths), np.argsort(order).tolist())
    return builder.reshaped(
        builder.expanded(turned, tuple(run.length for run in runs)), places.shape
    )


def _runs(places: Indices) -> list[Run]:
    """The nested loops that would make these places, outermost first; none if there are none."""
    runs: list[Run] = []
    while len(places) > 1:
        steps = np.diff(places)
        length = int(np.argmax(steps != steps[0])) + 1 if np.ptp(steps) else len(places)
        if len(places) % length or (np.diff(places.reshape(-1, length)) != steps[0]).any():
            return []
        runs.insert(0, Run(length, int(steps[0])))
        places = places[::length]
    return runs


def _sliced(builder: OnnxBuilder, x: Tensor, first: int, runs: list[Run]) -> Tensor | None:
    """`x` is given an axis for each run, longest step first. None if a run would leave its own."""
    outer, shape, cuts = math.prod(x.shape), [], []
    for length, step in [*runs, Run(1, 1)]:
        unit = math.gcd(step, outer)
        size, start, stride = outer // unit, first % outer // unit, step // unit
        if not 0 <= (last := start + (length - 1) * stride) < size:
            return None
        if size > 1:
            # Going down, an end of -1 would mean the last place.
            cuts.append((start, last + 1 if stride > 0 else last - 1 - size, stride, length))
            shape.append(size)
        outer = unit
    x = builder.reshaped(x, tuple(shape))
    if all(cut[2:] == (1, size) for cut, size in zip(cuts, shape, strict=True)):
        return x
    starts, ends, strides, lengths = zip(*cuts, strict=True)
    return builder.node("Slice", x, starts, ends, range(-len(shape), 0), strides, shape=lengths)


def _changes(owners: np.ndarray, axis: int) -> Indices:
    slices = np.moveaxis(owners, axis, 0).reshape(owners.shape[axis], -1)
    return np.flatnonzero(np.diff(slices, axis=0).any(1)).astype(np.int32) + 1
