"""A value for each signal of a graph, kept small: a tensor has size 1 where it does not vary."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from selfdual.graph.names import Shape
from selfdual.graph.nodes import Feed, Node
from selfdual.graph.signals import Read

type Compact = NDArray[Any]


def compact(array: Compact) -> Compact:
    for axis in range(array.ndim):
        first = array[(slice(None),) * axis + (slice(1),)]
        if array.shape[axis] > 1 and (array == first).all():
            array = first
    return array.copy()


def reshaped(array: Compact, shape: Shape, new: Shape) -> Compact:
    """`array` stands for a tensor of `shape`."""
    if array.size == 1:
        return array.reshape((1,) * len(new))
    if [size for size in shape if size != 1] != [size for size in new if size != 1]:
        return compact(np.broadcast_to(array, shape).reshape(new))
    kept = (own for own, size in zip(array.shape, shape, strict=True) if size != 1)
    return array.reshape([1 if size == 1 else next(kept) for size in new])


def at(array: Compact, index: Sequence[Any]) -> Any:
    return array[tuple(i * (size > 1) for i, size in zip(index, array.shape, strict=True))]


def to_feed(array: Compact, node: Node, feed: Feed, unused: int = 0) -> Compact:
    """A value for each of a node's elements, as one for each place in a feed's result."""
    if feed.picks is None:
        return reshaped(array, node.group.shape, feed.result)
    found = np.full(math.prod(feed.result) + 1, unused, array.dtype)
    found[feed.picks] = np.broadcast_to(array, node.group.shape)
    return compact(found[:-1].reshape(feed.result))


def from_feed(array: Compact, node: Node, feed: Feed) -> Compact:
    if feed.picks is None:
        return reshaped(array, feed.result, node.group.shape)
    return compact(np.asarray(np.broadcast_to(array, feed.result).ravel()[feed.picks]))


class PerSignal:
    """`self[n]` has the values of node n's signals."""

    def __init__(self, nodes: Sequence[Node], fill: Any) -> None:
        self.nodes = nodes
        self._values = [np.full((1,) * len(node.group.shape), fill) for node in nodes]
        self._read: dict[Read, Compact] = {}
        self._dtype = np.asarray(fill).dtype

    def __getitem__(self, node: int) -> Compact:
        return self._values[node]

    def __setitem__(self, node: int, values: Any) -> None:
        self._values[node] = compact(np.asarray(values, self._dtype))

    def read(self, read: Read) -> Compact:
        """The values of an operand's signals, which must not change afterwards."""
        if read not in self._read:
            self._read[read] = self._gathered(read)
        return self._read[read]

    def _gathered(self, read: Read) -> Compact:
        sources = [self[n] for n in read.nodes] or [np.zeros(1, self._dtype)]
        if all(each.size == 1 and each.item() == sources[0].item() for each in sources):
            return sources[0].reshape((1,) * len(read.shape))
        if read.listed is None:
            node = self.nodes[number := read.nodes[0]]
            if read.is_in_order(node.start, node.size):
                return reshaped(self[number], node.group.shape, read.shape)
            return compact(read.view(self._flat(number), node.start))
        found = np.empty(read.shape, self._dtype)
        for number, own, places in self._parts(read):
            found[own] = (
                self[number].item() if self[number].size == 1 else self._flat(number)[places]
            )
        return compact(found)

    def combine(self, how: np.ufunc, read: Read, values: Compact) -> None:
        """Bring a value for each place of an operand to the signal that is there."""
        if read.listed is not None:
            for number, own, places in self._parts(read):
                how.at(flat := self._flat(number), places, np.broadcast_to(values, read.shape)[own])
                self[number] = flat.reshape(self.nodes[number].group.shape)
            return
        node = self.nodes[number := read.nodes[0]]
        if read.is_in_order(node.start, node.size) or (read.size, values.size) == (node.size, 1):
            self[number] = how(self[number], reshaped(values, read.shape, node.group.shape))
        else:
            view = read.view(flat := self._flat(number), node.start)
            how(view, values, out=view)
            self[number] = flat.reshape(node.group.shape)

    def _flat(self, number: int) -> Compact:
        return np.broadcast_to(self[number], self.nodes[number].group.shape).flatten()

    def _parts(self, read: Read) -> Iterator[tuple[int, Any, Any]]:
        """Each node that an operand reads: where it has that node's signals, and which."""
        numbers = read.numbers()
        for number in read.nodes:
            places = numbers - self.nodes[number].start
            own = (places >= 0) & (places < self.nodes[number].size) if read.nodes[1:] else ...
            yield number, own, places[own]
