"""What every construction's count shares: the groups, their delays, and where gradients go."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from functools import reduce
from typing import Any

import numpy as np

from selfdual.errors import InputError, unknown
from selfdual.graph.arrays import Mask
from selfdual.graph.classes import RESULT, Classes
from selfdual.graph.compact import PerSignal, from_feed, to_feed
from selfdual.graph.names import Pattern
from selfdual.graph.nodes import SOURCES, Basic, Feed, Group, Node
from selfdual.hardware.settings import Delays
from selfdual.netlist.netlist import Netlist
from selfdual.rules.rule import Rule
from selfdual.timing.delays import delay_table
from selfdual.wiring.pruning import Pruning, ends_of, passing

# Each node has three groups, and a group's number is GROUPS * node + one of these.
PRODUCTS, OWN, BRANCHES = range(GROUPS := 3)


class Survey:
    def __init__(
        self,
        netlist: Netlist,
        pruning: Pruning | None,
        delays: Delays,
        unwanted: Collection[str] = (),
    ) -> None:
        graph = netlist.structure.graph.without(unwanted)
        self.name, self.graph, self.pruning = netlist.name, graph, pruning
        self.nodes, self.readers = graph.nodes, graph.readers
        self.groups = [group for node in self.nodes for group in _groups(node)]
        self.live = [
            (number, node)
            for number, node in enumerate(self.nodes)
            if node.group.part in SOURCES or self.readers[number].any()
        ]
        self.unread = [GROUPS * n + OWN for n, _ in self.live if not self.readers[n].any()]
        self.delays = delay_table(delays, len(self.groups), self._named)

        self.senders = PerSignal(self.nodes, 0)  # the group that a signal's readers get it from
        for number, _ in self.live:
            self.senders[number] = GROUPS * number + OWN + (self.readers[number] > 1)
        self.wanted = PerSignal(self.nodes, not pruning)  # whether a wanted gradient is upstream
        self.reached = PerSignal(self.nodes, False)  # whether a gradient comes back to it
        if ends := ends_of(netlist, pruning):
            self._prune(*ends)
        else:
            for number, _ in self.live:
                self.reached[number] = self.readers[number] > 0

    def returning(self, node: Node, feed: Feed, wanted: list[Any], reached: Any) -> list[Any]:
        """Whether a gradient goes back to each operand."""
        part = (feed.products or node).group.part
        passes = passing(part, self.pruning) if isinstance(part, Rule) else [True] * len(wanted)
        return [own & reached & each for own, each in zip(wanted, passes, strict=True)]

    def reading(self) -> dict[int, list[tuple[int, Feed, int]]]:
        """For each node, the live nodes that read it, with the feed and the side."""
        found = defaultdict(list)
        for number, node in self.live:
            for feed in node.feeds:
                for side, operand in enumerate(feed.operands):
                    for source in operand.nodes:
                        found[source].append((number, feed, side))
        return found

    def following(self, variables: Collection[str]) -> PerSignal:
        """Whether a signal's gradient can go on to one of these inputs or parameters."""
        found = PerSignal(self.nodes, False)
        for number, node in self.live:
            if node.group.part in SOURCES:
                found[number] = found[number] | (node.group.name in variables)
            for feed in node.feeds:
                classes, returning = self._classes(node, feed, found, np.True_, RESULT)
                any_ = classes.reduce(np.logical_or, reduce(np.logical_or, returning), False)
                found[number] = found[number] | from_feed(any_, node, feed)
        return found

    def _prune(self, variables: set[str], losses: set[str]) -> None:
        self.wanted = self.following(variables)
        for number, node in reversed(self.live):
            if node.group.part is Basic.output:
                self.reached[number] = self.wanted[number] & (node.group.name in losses)
            for feed in node.feeds:
                reached = to_feed(self.reached[number], node, feed)
                for side, operand in enumerate(feed.operands):
                    classes, returning = self._classes(node, feed, self.wanted, reached, side)
                    any_ = classes.reduce(np.logical_or, returning[side], False)
                    self.reached.combine(np.logical_or, operand, any_)

    def _classes(
        self, node: Node, feed: Feed, known: PerSignal, reached: Any, onto: int
    ) -> tuple[Classes, Any]:
        wanted = [[known.read(operand)] for operand in feed.operands]
        classes = Classes(feed, [*wanted, [np.array(reached, ndmin=len(feed.result))]], onto)
        *wanted_, reached = (own for (own,) in classes.values)
        return classes, self.returning(node, feed, wanted_, reached)

    def _named(self, text: str) -> Mask:
        pattern, chosen, made = Pattern(text), np.zeros(len(self.groups), bool), dict(self._made())
        for number, group in made.items():
            chosen[number] = group.is_named_by(pattern)
            if not chosen[number] and pattern.may_match(group.name):
                raise InputError(
                    f"'{text}' names single elements, and '{self.name}' is so large that it is "
                    "counted a layer at a time. Leave the index out."
                )
        if not chosen.any():
            raise unknown("element", text, (group.name for group in made.values()))
        return chosen

    def _made(self) -> Iterator[tuple[int, Group]]:
        for number, node in self.live:
            made = any(feed.products for feed in node.feeds), True, self.readers[number].max() > 1
            for which in np.flatnonzero(made).tolist():
                yield GROUPS * number + which, self.groups[GROUPS * number + which]


def _groups(node: Node) -> tuple[Group, Group, Group]:
    products = next((feed.products.group for feed in node.feeds if feed.products), node.group)
    return products, node.group, node.group.branches
