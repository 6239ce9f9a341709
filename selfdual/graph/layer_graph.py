"""A network as a list of nodes, each after those that it reads."""

import math
from bisect import bisect_right
from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from selfdual.graph.classes import Classes
from selfdual.graph.compact import Compact, PerSignal, to_feed
from selfdual.graph.nodes import Basic, Feed, Node
from selfdual.graph.pools import Pool


class Size(NamedTuple):
    links: int
    products: int  # the synapses and multipliers in sums of products: a forward multiply-add each


@dataclass(frozen=True, eq=False)
class LayerGraph:
    """It may have elements that reach no output. They are not *live*, and count for nothing."""

    nodes: tuple[Node, ...]
    pools: tuple[Pool, ...] = ()
    unwanted: frozenset[str] = frozenset()  # outputs that count as none

    @property
    def signals(self) -> int:
        """With the weights."""
        return self.nodes[-1].start + self.nodes[-1].size

    def without(self, outputs: Collection[str]) -> LayerGraph:
        return replace(self, unwanted=frozenset(outputs)) if outputs else self

    def feeds_back(self, feed: Feed) -> bool:
        """Whether it only takes an adder's gradient to feedback weights, and brings no term."""
        return any(self.nodes[n].group.is_feedback for n in feed.operands[0].nodes[:1])

    def node_of(self, signal: int) -> Node:
        return self.nodes[bisect_right(self.nodes, signal, key=lambda node: node.start) - 1]

    @cached_property
    def readers(self) -> PerSignal:
        """How many live elements read each signal. An output counts as read once."""
        readers = PerSignal(self.nodes, 0)
        for number, node in reversed(list(enumerate(self.nodes))):
            if node.group.part is Basic.output and node.group.name not in self.unwanted:
                readers[number] = readers[number] + 1
            for feed in node.feeds:
                live = to_feed(readers[number] > 0, node, feed)
                for side, operand in enumerate(feed.operands):
                    readers.combine(np.add, operand, _reads(feed, side, live))
        return readers

    @cached_property
    def held(self) -> list[bool]:
        """Which nodes are made from parameters alone."""
        found: list[bool] = []
        for node in self.nodes:
            read = (n for feed in node.feeds for each in feed.operands for n in each.nodes)
            found.append(node.group.part is not Basic.input and all(found[n] for n in read))
        return found

    @cached_property
    def size(self) -> Size:
        links = products = 0
        for number, node in enumerate(self.nodes):
            readers = self.readers[number]
            if node.group.part is not Basic.output:
                links += total(readers + (readers > 1), node)
            for feed in (feed for feed in node.feeds if feed.products):
                classes = Classes(feed, [[], [], [to_feed(readers > 0, node, feed)]])
                products += int((classes.counts * classes.values[-1][0]).sum())
        return Size(links + products, products)

    @cached_property
    def links_made(self) -> int:
        """Those that unrolling makes before it drops any or adds branch points. Found at once."""
        return sum(
            math.prod(feed.lengths) * len(feed.operands)
            + (math.prod(feed.products.group.shape) if feed.products else 0)
            for node in self.nodes
            for feed in node.feeds
        )

    def with_biases_joined(self, adding: list[int]) -> LayerGraph:
        """These nodes add a bias to a sum. Where they can, they take its own adders' place."""
        nodes, readers = list(self.nodes), self.readers
        for number in adding:
            node, live = nodes[number], readers[number] > 0
            sums, bias = node.feeds
            (read,) = sums.operands
            if len(read.nodes) != 1 or not live.any():
                continue
            old, had = nodes[read.nodes[0]], readers[read.nodes[0]]
            if old.group.part is not Basic.adder or not old.feeds:
                continue
            if (live & (readers.read(read) > 1)).any() or total(had > 0, old) != total(live, node):
                continue
            places = np.where(live, read.numbers() - old.start, -1)
            places = np.broadcast_to(places, node.group.shape)
            in_order = np.array_equal(places.ravel(), np.arange(old.size))
            terms = tuple(_picked(feed, places, in_order) for feed in old.feeds)
            group = replace(node.group, name=old.group.name, layer=old.group.layer)
            nodes[number] = Node(group, node.start, (*terms, bias))
            nodes[read.nodes[0]] = replace(old, feeds=())
        return replace(self, nodes=tuple(nodes))


def _reads(feed: Feed, side: int, live: Compact) -> Compact:
    """How many entries with a live result read each place of an operand."""
    if live.size == 1 and not feed.listed:  # by far the most usual, and so worth a short cut
        return live * (math.prod(feed.lengths) // max(feed.operands[side].size, 1))
    classes = Classes(feed, [*[[]] * len(feed.operands), [live]], side)
    return classes.reduce(np.add, classes.counts * classes.values[-1][0], 0)


def total(values: Compact, node: Node) -> int:
    """Over all of a node's signals."""
    return int(values.sum()) * node.size // max(values.size, 1)


def _picked(feed: Feed, places: Compact, in_order: bool) -> Feed:
    if feed.picks is None:
        return feed if in_order else replace(feed, picks=places)
    return replace(feed, picks=np.where(places < 0, -1, feed.picks.ravel()[places]))
