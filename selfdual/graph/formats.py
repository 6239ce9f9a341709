"""Which number format each group of a layer graph sends, and gets its gradients in.

A format goes by the sender of a link, in both directions. So every construction has the same
words, and a network too large to unroll can still be counted.
"""

from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from selfdual.errors import InputError, unknown
from selfdual.graph.layer_graph import LayerGraph
from selfdual.graph.names import Pattern
from selfdual.graph.nodes import Basic, Feed, Group, Node, Part
from selfdual.graph.signals import Read
from selfdual.hardware.fixed import Format, span
from selfdual.hardware.settings import EXACT, LayerFormats, Numbers
from selfdual.rules.rule import Rule

MOST_BITS_WITH_PRODUCTS = 48  # which leaves a sum of them room in 64
GUARD_BITS = 8  # for the sum of a shared weight's gradients


class Link(NamedTuple):
    forward: Format
    backward: Format


class Formats:
    """`operands` spans all that is ever multiplied or converted, and `carried` the products too."""

    def __init__(self, graph: LayerGraph, numbers: Numbers) -> None:
        self._graph, self._links = graph, dict[tuple[str, Part], Link]()
        layers = dict.fromkeys(_layers(graph) if numbers.layer else ())
        named = {text: [*filter(Pattern(text).matches, layers)] for text in numbers.layer}
        for text in (text for text, found in named.items() if not found):
            raise unknown("layer", text, layers)
        self.of_layer = cache(lambda layer: numbers.of_layer(t for t in named if layer in named[t]))
        self.operands = self.carried = numbers.span
        if numbers.layer or numbers.products:
            self._follow()
            self.carried = span([self.operands, *(f for two in self._links.values() for f in two)])
        else:
            for group in (node.group for node in graph.nodes if node.group.part is Basic.parameter):
                self._links[group.branches.name, Basic.branch] = self[group]
        if self.carried.bits > MOST_BITS_WITH_PRODUCTS:
            raise InputError(
                f"With the products, the widest whole part and the finest fraction make "
                f"{self.carried.bits} bits together; the limit is {MOST_BITS_WITH_PRODUCTS}. "
                "Narrow the formats, or leave `products` out."
            )

    def __getitem__(self, group: Group) -> Link:
        """Of the links that leave its elements. An output's are its target's and its gradient's."""
        if found := self._links.get((group.name, group.part)):
            return found
        own = self.of_layer(group.layer)
        is_weight = group.part is Basic.parameter
        return Link(own.weights if is_weight else own.signals, own.gradients)

    def _follow(self) -> None:
        graph = self._graph
        live = [
            (number, node)
            for number, node in enumerate(graph.nodes)
            if not node.feeds or graph.readers[number].any()
            if node.feeds or node.group.part is not Basic.adder
        ]
        multiplied = {
            source
            for _, node in live
            for feed in node.feeds
            if feed.products or node.group.part is not Basic.adder
            for read in feed.operands
            for source in read.nodes
        }
        self._sent: dict[int, Format] = {}
        for number, node in live:
            own, part = self._own(node), node.group.part
            self._sent[number] = own.weights if part is Basic.parameter else own.signals
            is_term = number not in multiplied and graph.readers[number].max(initial=0) <= 1
            if isinstance(part, Rule) and part.is_product and is_term:
                self._sent[number] = self._product(node.group, node.feeds[0])
        # What comes back to a node's signals that have one reader, and to their branch points.
        self._alone, self._shared = (
            defaultdict[int, list[Format]](list),
            defaultdict[int, list[Format]](list),
        )
        for number, node in reversed(live):
            self._return(number, node)

    def _return(self, number: int, node: Node) -> None:
        group, own, terms = node.group, self._own(node), self._shared[number]
        summed = own.gradients
        if group.part is Basic.parameter and own.products:
            summed = Format(summed.bits + GUARD_BITS, summed.fraction)
        gradient = span([*self._alone[number], *[summed] * bool(terms)] or [own.gradients])
        self._links[group.name, group.part] = Link(self._sent[number], gradient)
        if terms:
            self._links[group.branches.name, Basic.branch] = Link(self._sent[number], span(terms))
        for feed in node.feeds:
            maker = (feed.products or node).group
            if feed.products:
                self._links[maker.name, maker.part] = Link(self._product(maker, feed), gradient)
            for side, read in enumerate(feed.operands):
                if isinstance(maker.part, Rule):
                    self._made_for(read, self._gradient_product(maker, feed, side, gradient))
                else:
                    self._passed_to(read, gradient)

    def _made_for(self, read: Read, product: Format | None) -> None:
        """A product keeps its own format only if it goes into a sum or an update."""
        for source, alone, shared in self._readers(read):
            node = self._graph.nodes[source]
            usual, is_weight = self._own(node).gradients, node.group.part is Basic.parameter
            self._alone[source] += [product if product and is_weight else usual] * alone
            self._shared[source] += [product or usual] * shared

    def _passed_to(self, read: Read, gradient: Format) -> None:
        """An adder rounds nothing on the way back, so its terms' links must hold its gradient."""
        for source, alone, shared in self._readers(read):
            self._alone[source] += [gradient] * alone
            self._shared[source] += [gradient] * shared

    def _readers(self, read: Read) -> Iterator[tuple[int, bool, bool]]:
        """Each node that it reads, and whether that has signals with one reader and with more."""
        for source in read.nodes:
            readers = self._graph.readers[source]
            yield source, bool((readers == 1).any()), bool((readers > 1).any())

    def _product(self, group: Group, feed: Feed) -> Format:
        own = self.of_layer(group.layer)
        if own.products != EXACT:
            return own.products or own.signals
        return self._read(feed.operands[0]) * self._read(feed.operands[1])

    def _gradient_product(
        self, group: Group, feed: Feed, side: int, gradient: Format
    ) -> Format | None:
        own = self.of_layer(group.layer)
        if own.products != EXACT:
            return own.products
        if isinstance(group.part, Rule) and group.part.is_product:
            return gradient * self._read(feed.operands[1 - side])
        return gradient * span([own.signals, *map(self._read, feed.operands)])

    def _read(self, read: Read) -> Format:
        return span([self._sent[n] for n in read.nodes if n in self._sent] or [self.operands])

    def _own(self, node: Node) -> LayerFormats:
        return self.of_layer(layer_of(self._graph, node))


def layer_of(graph: LayerGraph, node: Node) -> str:
    """Whose formats it has. An output is no element, so it goes with the layer that sends it."""
    if node.group.part is Basic.output and (senders := node.feeds[0].operands[0].nodes):
        node = graph.nodes[senders[-1]]
    return node.group.layer


def _layers(graph: LayerGraph) -> Iterator[str]:
    for node in graph.nodes:
        yield from (feed.products.group.layer for feed in node.feeds if feed.products)
        if node.group.part is not Basic.output:
            yield node.group.layer
