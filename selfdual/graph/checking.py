"""A layer graph from a file is checked, since the compiled engine trusts every index."""

import math

import numpy as np

from selfdual.elements.serialising import require
from selfdual.graph.classes import RESULT, Classes
from selfdual.graph.compact import Compact, from_feed
from selfdual.graph.layer_graph import LayerGraph
from selfdual.graph.limits import check_values
from selfdual.graph.nodes import SOURCES, Basic, Feed, Group, Node
from selfdual.rules.rule import Rule


def check_graph(graph: LayerGraph) -> None:
    """Its reads must already be known to lie in earlier nodes."""
    for kinds in (SOURCES, [Basic.output]):
        names = [node.group.name for node in graph.nodes if node.group.part in kinds]
        require(len(names) == len(set(names)), "the names")
    parts = {node.group.part for node in graph.nodes if node.size}
    require({Basic.input, Basic.output} <= parts, "the inputs and outputs")
    for node in graph.nodes:
        require(_is_sound(node), f"'{node.group.name}'")
        for feed in node.feeds:
            read = [graph.nodes[n].group for each in feed.operands for n in each.nodes]
            require(all(group.part is not Basic.output for group in read), "the links")
            products = [feed.products.group] if feed.products else []
            require(_follow(products, read) and _follow([node.group], read + products), "the ranks")
    for number, node in enumerate(graph.nodes):
        if node.group.part is Basic.adder and (lacking := _lacking_terms(node)).any():
            require(not (lacking & (graph.readers[number] > 0)).any(), f"'{node.group.name}'")
    for pool in graph.pools:
        counts = pool.window.counts(pool.x.shape)
        require(pool.result.shape == pool.x.shape[: -len(counts)] + counts, "a pool")


def _follow(later: list[Group], earlier: list[Group]) -> bool:
    """A rank between them is left for branch points."""
    return all(a.rank >= b.rank + 2 for a in later for b in earlier)


def _is_sound(node: Node) -> bool:
    group, part = node.group, node.group.part
    if part in SOURCES:
        return not node.feeds and group.rank == 0
    if part is Basic.branch or group.rank < 1 or not all(_fits(f, node) for f in node.feeds):
        return False
    if part is Basic.adder:
        return all(feed.products or len(feed.operands) == 1 for feed in node.feeds)
    (feed,) = node.feeds
    plain = not (feed.listed or feed.products) and feed.picks is None
    operands = len(part.operands) if isinstance(part, Rule) else 1
    return plain and len(feed.operands) == operands and feed.lengths == feed.result == group.shape


def _fits(feed: Feed, node: Node) -> bool:
    """Whether its sides agree with each other, and its result with the node."""
    check_values(size := math.prod(feed.result), "The saved network")
    if not feed.listed.keys() <= set(range(len(feed.result))):
        return False
    for axis, sizes in enumerate(zip(*feed.shapes, strict=True)):
        if axis not in feed.listed and len(set(sizes) - {1}) > 1:
            return False
        for index, length in zip(own := feed.listed.get(axis, ()), sizes, strict=bool(own)):
            if len(index) != len(own[0]) or ((index < 0) | (index >= length)).any():
                return False
    if feed.products and not getattr(feed.products.group.part, "is_product", False):
        return False
    if feed.picks is None:
        return size == node.size
    used = feed.picks[feed.picks != -1]
    return len(np.unique(used)) == len(used) and bool(((used >= 0) & (used < size)).all())


def _lacking_terms(node: Node) -> Compact:
    """Such adders may exist, if nothing that is live reads them."""
    fed = unpicked = np.zeros((), bool)
    for feed in node.feeds:
        if feed.listed:
            classes = Classes(feed, [[]] * len(feed.shapes), RESULT)
            fed = fed | from_feed(classes.reduce(np.add, classes.counts, 0) > 0, node, feed)
        else:
            fed = fed | all(feed.lengths)
        unpicked = unpicked if feed.picks is None else unpicked | (feed.picks < 0)
    return ~fed | unpicked
