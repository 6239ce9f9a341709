"""Signals go by numbers, node after node. Rearranging a tensor only rearranges its numbers."""

import math
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided
from numpy.typing import NDArray

from selfdual.graph.arrays import Indices
from selfdual.graph.names import Shape

# A record, not a bare integer: arrays of signals can be indexed, reshaped, broadcast and
# concatenated with NumPy, but arithmetic on them is an error and not a wrong wire.
SIGNAL = np.dtype([("element", np.int32)])
type Signals = NDArray[np.void]

FEW = 256  # so few signals are listed without a look at their pattern


@dataclass(frozen=True, eq=False, slots=True)
class Read:
    """The signals that an operand has: listed, or by even steps through one node with no repeat."""

    shape: Shape
    nodes: tuple[int, ...]  # those that make them
    listed: Indices | None = None
    first: int = 0
    steps: tuple[int, ...] = ()

    @classmethod
    def of(cls, numbers: Indices, starts: Sequence[int]) -> Read:
        """`starts` has each node's first signal."""
        nodes = nodes_of(numbers, starts)
        if numbers.size > FEW and len(nodes) == 1 and (steps := _even_steps(numbers)):
            return cls(numbers.shape, nodes, None, int(numbers.flat[0]), steps)
        return cls(numbers.shape, nodes, numbers.copy())

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def numbers(self) -> Indices:
        return _stepped(self.first, self.shape, self.steps) if self.listed is None else self.listed

    def at(self, index: Sequence[Any]) -> Any:
        """The numbers at these indexes, one for each axis."""
        if self.listed is not None:
            return self.listed[tuple(index)]
        return self.first + sum(i * step for i, step in zip(index, self.steps, strict=True))

    def find(self, number: int) -> list[tuple[int, ...]]:
        """Where it has this signal."""
        if self.listed is not None:
            return list(map(tuple, np.argwhere(self.listed == number).tolist()))
        index, lowest = [0] * len(self.shape), [(n - 1) * (s < 0) for n, s in self._axes()]
        left = number - self.at(lowest)
        for axis in sorted(range(len(index)), key=lambda axis: -abs(self.steps[axis])):
            further, left = divmod(left, abs(self.steps[axis])) if self.steps[axis] else (0, left)
            index[axis] = lowest[axis] + (further if self.steps[axis] > 0 else -further)
        inside = all(0 <= i < size for i, size in zip(index, self.shape, strict=True))
        return [tuple(index)] * (inside and not left)

    def with_rank(self, rank: int) -> Read:
        """With axes of size 1 put in front."""
        if not (more := rank - len(self.shape)):
            return self
        shape = (1,) * more + self.shape
        if self.listed is None:
            return replace(self, shape=shape, steps=(0,) * more + self.steps)
        return Read(shape, self.nodes, self.listed.reshape(shape))

    def view(self, flat: NDArray[Any], start: int) -> NDArray[Any]:
        """By its steps, into an array with an entry for each signal from `start` on."""
        strides = [step * flat.itemsize for step in self.steps]
        return as_strided(flat[self.first - start :], self.shape, strides)

    def is_in_order(self, start: int, size: int) -> bool:
        """Whether it has just the `size` signals from `start` on, one after another."""
        usual = (math.prod(self.shape[axis + 1 :]) for axis in range(len(self.shape)))
        return (self.listed is None and (self.first, self.size) == (start, size)) and all(
            length == 1 or step == each
            for (length, step), each in zip(self._axes(), usual, strict=True)
        )

    def _axes(self) -> zip[tuple[int, int]]:
        return zip(self.shape, self.steps, strict=True)


def nodes_of(numbers: Indices, starts: Sequence[int]) -> tuple[int, ...]:
    if numbers.size < 8:
        return tuple(sorted({bisect_right(starts, n) - 1 for n in numbers.ravel().tolist()}))
    low, high = (bisect_right(starts, end) - 1 for end in (numbers.min(), numbers.max()))
    if low == high:
        return (low,)
    found = np.bincount(np.searchsorted(starts[low + 1 : high + 1], numbers.ravel(), "right"))
    return tuple((low + np.flatnonzero(found)).tolist())


def _even_steps(numbers: Indices) -> tuple[int, ...]:
    """The step along each axis; none if they are uneven or could repeat a number."""
    first, corner = int(numbers.flat[0]), np.eye(numbers.ndim, dtype=int)
    steps = [
        int(numbers[tuple(index)]) - first if length > 1 else 0
        for index, length in zip(corner, numbers.shape, strict=True)
    ]
    order, reach = sorted(range(numbers.ndim), key=lambda axis: -abs(steps[axis])), 0
    for axis in reversed(order):
        if numbers.shape[axis] > 1 and abs(steps[axis]) <= reach:
            return ()
        reach += abs(steps[axis]) * (numbers.shape[axis] - 1)
    moved = numbers.transpose(order)  # in the order of memory, which is fastest
    even = np.array_equal(moved, _stepped(first, moved.shape, [steps[axis] for axis in order]))
    return tuple(steps) * even


def _stepped(first: int, shape: Shape, steps: Sequence[int]) -> Indices:
    numbers = np.array(first, np.int32)
    for length, step in zip(shape, steps, strict=True):
        numbers = np.add.outer(numbers, np.arange(length, dtype=np.int32) * np.int32(step))
    return numbers
