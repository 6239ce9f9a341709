"""Fixed weights that take a layer's gradient back to earlier signals, past the trainable ones.

They are put into the layer graph as one more sum of products, whose result is one more term of that
layer's adders. Only its backward half is ever built.
"""

import math
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from selfdual.elements.catalogue import feedback_synapse, forward_synapse, synapse
from selfdual.graph.layer_graph import LayerGraph
from selfdual.graph.limits import check_values
from selfdual.graph.names import Namespace, Shape
from selfdual.graph.nodes import Basic, Feed, Group, Node, Products
from selfdual.graph.products import Dense
from selfdual.graph.signals import Read

type Paths = Mapping[str, list[str]]  # for a layer's key, the keys of those that feed it


@dataclass(frozen=True, eq=False, repr=False)
class Layer:
    """Sums of trainable synapses, as in a dense layer or a convolution."""

    name: str
    key: str  # its adders' name, which no other has
    is_inner: bool  # whether its inputs depend on anything that trains
    later: list[Layer] = field(default_factory=list)  # those that it leads to, in order

    def __repr__(self) -> str:
        return f"<layer {self.name}>"

    @property
    def last(self) -> list[Layer]:
        """Those of itself and the later ones that lead to no other."""
        return [each for each in (self, *self.later) if not each.later]


class Weights(NamedTuple):
    name: str
    shape: Shape
    fan: float  # the terms of a sum and the readers of an input, together


def layers_of(graph: LayerGraph, trainable: Collection[str]) -> list[Layer]:
    trains, before, found = list[bool](), list[frozenset[Layer]](), list[Layer]()
    for number, node in enumerate(graph.nodes):
        read = {n for feed in node.feeds for each in feed.operands for n in each.nodes}
        is_own = node.group.part is Basic.parameter and node.group.name in trainable
        trains.append(is_own or any(trains[n] for n in read))
        before.append(frozenset().union(*(before[n] for n in read)))
        if (feed := _weighted(node)) and not graph.held[number] and graph.readers[number].any():
            weights, inputs = (any(trains[n] for n in each.nodes) for each in feed.operands)
            if weights:
                found.append(Layer(node.group.layer, node.group.name, inputs))
                for earlier in before[number]:
                    earlier.later.append(found[-1])
                before[number] |= {found[-1]}
    return found


class Rewriting:
    """`graph` is the one with feedback, and `weights` are the parameters that it has gained."""

    def __init__(self, graph: LayerGraph, paths: Paths, name: str) -> None:
        self._old, self._name, self.weights = graph, name, list[Weights]()
        groups = (f.products.group for node in graph.nodes for f in node.feeds if f.products)
        self._names = Namespace(g.name for g in (*groups, *(node.group for node in graph.nodes)))
        self._nodes, self._starts = list[Node](), [0]
        self._numbers, self._shifts = list[int](), np.zeros(len(graph.nodes), np.int32)
        self._old_starts = np.array([node.start for node in graph.nodes])
        self._shared: dict[object, Read] = {}
        adders = {node.group.name: node for node in graph.nodes if _weighted(node)}
        for number, node in enumerate(graph.nodes):
            own = node.group.name if _weighted(node) else None
            fed = (adders[key] for key, sources in paths.items() if own in sources)
            joints = [self._path(each, node) for each in fed]
            feeds = [self._moved(feed, own in paths) for feed in node.feeds]
            self._shifts[number] = self._starts[-1] - node.start
            self._numbers.append(len(self._nodes))
            self._add(node.group, *feeds, *joints)
        self.graph = LayerGraph(tuple(self._nodes))

    def _path(self, fed: Node, source: Node) -> Feed:
        """From the source's adders to the inputs of the layer that is fed."""
        feed, theirs, shape = _weighted(fed), _weighted(source), source.group.shape
        assert feed and feed.products and theirs and theirs.products
        stem, layer = f"{fed.group.layer}.feedback", fed.group.layer
        if fed is source:
            weights, x = feed.operands[0], self._read(feed.operands[1])
            key = weights.nodes, weights.shape, int(weights.at([0] * len(weights.shape)))
            if key not in self._shared:  # a weight that several steps share has one counterpart
                entries = math.prod(feed.lengths)
                fan = entries / source.size + entries / x.size
                self._shared[key] = self._weights(stem, layer, weights.shape, fan)
            products, read = feed.products, (self._shared[key], x)
        else:
            live = self._old.readers.read(feed.operands[1]) > 0
            numbers = self._read(feed.operands[1]).numbers()
            numbers = np.unique(numbers[np.broadcast_to(live, numbers.shape)])
            x = Read.of(numbers, self._starts).with_rank(len(shape) + 1)
            read = self._weights(stem, layer, (*shape, x.size), source.size + x.size), x
            joining = Dense().join(*(each.shape for each in read))
            group = replace(feed.products.group, shape=joining.products)
            feed, products = (
                Feed(read, joining.result),
                Products(group, Dense(), False, joining.places),
            )
        rank = theirs.products.group.rank
        names = self._names.fresh(stem), self._names.fresh(f"{stem}_branch")
        group = Group(
            names[0], layer, feedback_synapse, products.group.shape, rank, is_feedback=True
        )
        feed = replace(feed, operands=read, products=replace(products, group=group))
        sums = Group(names[1], layer, Basic.adder, shape, rank + 1, is_feedback=True)
        return Feed((self._add(sums, feed),), shape)

    def _weights(self, stem: str, layer: str, shape: Shape, fan: float) -> Read:
        check_values(math.prod(shape), f"Network '{self._name}', with '{stem}',", self._starts[-1])
        self.weights.append(Weights(name := self._names.fresh(f"{stem}_weight"), shape, fan))
        return self._add(Group(name, layer, Basic.parameter, shape, 0))

    def _add(self, group: Group, *feeds: Feed) -> Read:
        self._nodes.append(node := Node(group, self._starts[-1], feeds))
        self._starts.append(node.start + node.size)
        steps = tuple(_steps(group.shape))
        return Read(group.shape, (len(self._nodes) - 1,), None, node.start, steps)

    def _moved(self, feed: Feed, is_fed: bool) -> Feed:
        if (products := feed.products) and is_fed:
            products = replace(products, group=replace(products.group, part=forward_synapse))
        return replace(feed, operands=tuple(map(self._read, feed.operands)), products=products)

    def _read(self, old: Read) -> Read:
        nodes = tuple(self._numbers[each] for each in old.nodes)
        if old.listed is None:
            return replace(old, nodes=nodes, first=old.first + int(self._shifts[old.nodes[0]]))
        shifts = self._shifts[np.searchsorted(self._old_starts, old.listed, "right") - 1]
        return replace(old, nodes=nodes, listed=np.asarray(old.listed + shifts))


def _steps(shape: Shape) -> Iterator[int]:
    return (math.prod(shape[axis + 1 :]) * (size > 1) for axis, size in enumerate(shape))


def _weighted(node: Node) -> Feed | None:
    return next((f for f in node.feeds if f.products and f.products.group.part is synapse), None)
