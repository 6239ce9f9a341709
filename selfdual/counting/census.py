"""A large circuit's elements, sorted into those that are alike.

An adder may have any number of terms, and a construction adds the same for each. So an adder is
counted as one with a stand-in term, and each real term as the difference that it makes to that one.
The stand-in is then taken off in the same way, which leaves some elements with negative copies. A
branch point's readers are counted likewise.
"""

from typing import Any

import numpy as np

from selfdual.counting.sample import Sample
from selfdual.counting.specimens import NOBODY, Operand, Specimens
from selfdual.counting.survey import BRANCHES, GROUPS, OWN
from selfdual.counting.waves import Waves
from selfdual.graph.classes import Classes
from selfdual.graph.compact import to_feed
from selfdual.graph.nodes import Basic, Feed
from selfdual.timing.schedule import NEVER, Schedule


def census(waves: Waves, forward_only: bool = False) -> Schedule:
    """The schedule of a sample that has the large circuit's costs."""
    specimens = _Census(waves)
    for number, node in waves.survey.live:
        specimens.add_node(number)
        for feed in node.feeds:
            specimens.add_feed(number, feed)
    return Sample(waves.survey, waves.construction, specimens).schedule(forward_only=forward_only)


class _Census(Specimens):
    def __init__(self, waves: Waves) -> None:
        super().__init__(merge=True)
        self.waves, self.survey = waves, waves.survey

    def add_node(self, number: int) -> None:
        waves, node = self.waves, self.survey.nodes[number]
        readers = self.survey.readers[number]
        if node.group.part is Basic.adder:
            stand_in, gradient = waves.summed(number), waves.gradient[number]
            copies = _copies(readers > 0, node.size, *stand_in, gradient)
            self.add(GROUPS * number + OWN, copies, [stand_in], gradient)
            self._add_term(number, -copies, stand_in, gradient, stand_in)
        if (readers > 1).any():
            x, last = waves.branched(number), waves.last_gradient[number]
            copies = _copies(readers > 1, node.size, *x, last)
            self.add(GROUPS * number + BRANCHES, copies, [x], last, NEVER)
            self._add_reader(number, -copies, x, last, last)

    def add_feed(self, number: int, feed: Feed) -> None:
        waves, survey, node = self.waves, self.survey, self.survey.nodes[number]
        sides = waves.sides(number, feed)
        for known, operand in zip(sides, feed.operands, strict=False):
            known += waves.made.read(operand), waves.last_gradient.read(operand)
        own = survey.readers[number] > 0, waves.last_term[number], waves.gradient[number]
        sides[-1] += (to_feed(each, node, feed) for each in own)
        classes = Classes(feed, sides)
        *read, (reached, _, live, last_term, gradient) = classes.values
        entries, copies = waves.entries(number, feed, classes.values), classes.counts * live

        if node.group.part is Basic.output:
            self.add(GROUPS * number + OWN, copies, entries.operands)
        elif (group := waves.group_of(entries)) is not None:
            returning = waves.result(entries).returning
            self.add(group, copies, entries.operands, np.where(returning, entries.gradient, NEVER))
        if node.group.part is Basic.adder:
            stand_in = Operand(NOBODY, last_term, reached)
            self._add_term(number, copies, stand_in, gradient, waves.result(entries))
        for side, (sender, *_, made, last) in enumerate(read):
            for group in np.unique(sender[sender % GROUPS == BRANCHES]).tolist():
                x = Operand(group - BRANCHES + OWN, made, last != NEVER)
                returned = waves.returned(entries, side)
                self._add_reader(group // GROUPS, copies * (sender == group), x, last, returned)

    def _add_term(
        self, number: int, copies: Any, stand_in: Operand, gradient: Any, term: Operand
    ) -> None:
        self.add(GROUPS * number + OWN, copies, [stand_in, term], gradient)
        self.add(GROUPS * number + OWN, -copies, [stand_in], gradient)

    def _add_reader(self, number: int, copies: Any, x: Operand, last: Any, gradient: Any) -> None:
        self.add(GROUPS * number + BRANCHES, copies, [x], last, gradient)
        self.add(GROUPS * number + BRANCHES, -copies, [x], last, NEVER)


def _copies(chosen: Any, size: int, *others: Any) -> Any:
    """How many of a node's chosen signals each place of these compact tensors stands for."""
    chosen, *_ = np.broadcast_arrays(chosen, *others)
    return chosen * (size // chosen.size)
