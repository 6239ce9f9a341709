"""The forward wave: a nest for each node."""

import math

import numpy as np

from selfdual.engines.compiled.by_layer.layers import (
    Factor,
    Layers,
    as_they_lie,
    axes_of,
    only,
    sums,
)
from selfdual.engines.compiled.by_layer.layout import Grid, Joined, joined, lane_in
from selfdual.engines.compiled.nests import Index, Store, Term
from selfdual.engines.compiled.plan import over
from selfdual.graph.arrays import Indices, start_of
from selfdual.graph.classes import RESULT
from selfdual.graph.compact import to_feed
from selfdual.graph.nodes import Basic, Feed, Node
from selfdual.graph.signals import Read
from selfdual.rules.rule import Rule


class Forward:
    def __init__(self, layers: Layers) -> None:
        self.layers, self.plan, self.layout = layers, layers.plan, layers.layout
        self.parts = self.plan.wide("parts")

    def add(self, number: int, node: Node) -> None:
        layers, plan, group = self.layers, self.plan, node.group
        if group.part in (Basic.input, Basic.output):
            slots, axes = self.layout.place(number, (node.size,)), axes_of(node.size)
            shapes = plan.netlist.outputs if node.feeds else plan.netlist.inputs
            places = Index.in_order(axes, start_of(group.name, shapes))
            if node.feeds:
                plan.record(group.name, axes, places, layers.read(node.feeds[0].operands[0], axes))
            else:
                self._store(
                    group.name,
                    Joined.plain(axes, slots),
                    plan.data("inputs", places, layers.link(group).forward),
                )
        elif isinstance(group.part, Rule):
            (feed,), loops = node.feeds, self._like_operands(number, node)
            operands = [layers.read(read, loops.own) for read in feed.operands]
            term = layers.made(group, feed, layers.specimen(group, feed).outputs[0], operands)
            self._store(group.name, loops, only(layers.survey.readers[number] > 0, loops.own, term))
        elif group.is_feedback:  # which makes nothing, but its gradients need their places
            (feed,) = node.feeds
            lane = self._lay(feed)
            self.layout.place(
                number, *(feed.result, lane) if feed.picks is None else (group.shape, None)
            )
        elif group.part is Basic.adder:
            self._add_adders(number, node)

    def _add_adders(self, number: int, node: Node) -> None:
        """One feed that sums gives the loops. Any other that sums is done apart."""
        layers, live = self.layers, self.layers.survey.readers[number] > 0
        feeds = [f for f in node.feeds if all(f.lengths) and not layers.graph.feeds_back(f)]
        if main := next((feed for feed in feeds if sums(feed) and feed.picks is None), None):
            loops, total = self._total(
                main, self.layout.place(number, main.result, self._lay(main))
            )
            terms, shape, live = [total], main.result, to_feed(live, node, main)
        else:
            terms, shape, loops = [], node.group.shape, self._like_operands(number, node)

        def picked(feed: Feed, numbers: Indices) -> Indices:
            every = np.broadcast_to(numbers, feed.result).ravel()
            return (every if feed.picks is None else every[feed.picks]).reshape(shape)

        for feed in (feed for feed in feeds if feed is not main):
            if sums(feed):
                slots, words = (
                    self._apart(number, node, feed),
                    layers.operations.range(times=math.prod(feed.lengths)),
                )
                terms.append(
                    self.plan.at(self.parts, Index.of(picked(feed, slots), loops.own), words)
                )
            else:
                (read,) = feed.operands
                own = Read(shape, read.nodes, picked(feed, read.numbers()))
                terms.append(layers.read(own, loops.own))
        site = layers.site(node.group, layers.graph.held[number])
        term = layers.operations.limited(
            layers.operations.sum(terms), layers.link(node.group).forward, site
        )
        self._store(node.group.name, loops, only(live, loops.own, term))

    def _apart(self, number: int, node: Node, feed: Feed) -> Indices:
        self._lay(feed)
        first = self.plan.take(self.parts, size := math.prod(feed.result))
        slots = np.arange(first, first + size, dtype=np.int32).reshape(feed.result)
        loops, total = self._total(feed, slots)
        total = only(to_feed(self.layers.survey.readers[number] > 0, node, feed), loops.own, total)
        store = Store(self.plan.at(self.parts, loops.indexes[RESULT], None), total)
        self.plan.add(f"{node.group.name} part", loops.outer, store)
        return slots

    def _total(self, feed: Feed, slots: Indices) -> tuple[Joined, Term]:
        layers, result = self.layers, Grid.of(slots)
        assert result
        loops = joined(feed, RESULT, [*(each.grid for each in layers.factors[feed]), result])
        operands = [layers.factor(feed, *each) for each in enumerate(loops.indexes[:RESULT])]
        if not feed.products:
            return loops, over(loops.inner, operands[0])
        value = layers.specimen(feed.products.group, feed).outputs[0]
        return loops, over(loops.inner, layers.made(feed.products.group, feed, value, operands))

    def _lay(self, feed: Feed) -> int | None:
        """Lays a feed's operands out, with copies of awkward ones. Returns the axis of its rows."""
        layers, layout = self.layers, self.layout
        lane = layout.lane_of(feed) if feed.products else lane_in(layout.of(feed.operands[0]))
        factors = layers.factors[feed] = []
        for side, read in enumerate(feed.operands):
            if layout.is_private(read.nodes[0]):
                factors.append(Factor(layout.private(feed, side, lane), True, True))
                continue
            found, weights = Grid.of(layout.of(read)), {*layers.are_weights(read)}
            if found and len(weights) == 1 and (self.plan.across or found.is_close_along(lane)):
                factors.append(Factor(found, all(weights)))
                continue
            (grid, span), axes = layout.new(read.shape, lane), axes_of(*read.shape)
            self._store("copy", Joined.plain(axes, grid.slots()), layers.read(read, axes))
            factors.append(Factor(grid, copy=span))
        return lane

    def _like_operands(self, number: int, node: Node) -> Joined:
        """Places a node with its rows along the same axis as an operand's."""
        shape, reads = node.group.shape, (r for f in node.feeds if not sums(f) for r in f.operands)
        lanes = (lane_in(self.layout.of(read)) for read in reads if read.shape == shape)
        return Joined.plain(axes_of(*shape), self.layout.place(number, shape, next(lanes, None)))

    def _store(self, name: str, loops: Joined, term: Term) -> None:
        store = Store(self.plan.signal(index := loops.indexes[RESULT]), term, is_padded=True)
        self.plan.add(name, as_they_lie(loops.outer, index), store)
