"""The tick at which each signal of a large circuit arrives, worked out a tensor at a time."""

from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from selfdual.counting.sample import Sample
from selfdual.counting.specimens import NOBODY, Operand, Specimens
from selfdual.counting.survey import BRANCHES, GROUPS, OWN, PRODUCTS, Survey
from selfdual.counting.transits import FORWARD, Transits
from selfdual.graph.classes import RESULT, Classes
from selfdual.graph.compact import Compact, PerSignal, from_feed, to_feed
from selfdual.graph.nodes import Basic, Feed
from selfdual.rules.rule import Rule
from selfdual.timing.schedule import HELD, NEVER
from selfdual.wiring.construction import Construction


class Entries(NamedTuple):
    """Some entries of a feed."""

    node: int
    feed: Feed
    operands: list[Operand]
    gradient: Any  # when it reaches their own element; if they are terms, when the adder's does


class Waves:
    def __init__(self, survey: Survey, construction: Construction) -> None:
        self.survey, self.construction = survey, construction
        self.transits = Transits(survey, construction)
        self.made = PerSignal(survey.nodes, HELD)  # when an element's own output arrives
        self.read = PerSignal(survey.nodes, HELD)  # and when its readers get it
        self.last_term = PerSignal(survey.nodes, HELD)  # of an adder
        self.last_gradient = PerSignal(survey.nodes, NEVER)  # from a signal's readers
        self.gradient = PerSignal(survey.nodes, NEVER)  # when an element gets its own
        self.answer = PerSignal(survey.nodes, NEVER)  # the same; but when an adder's terms get it
        self._results: dict[Feed, list[Compact]] = {}
        for number, _ in survey.live:
            self._forward(number)
        self.outputs = [n for n, node in survey.live if node.group.part is Basic.output]
        self.evaluation = self._evaluation()
        circuit = self.evaluation.circuit
        self.evaluated = int(self.evaluation.arrival[circuit.evaluator.array.signals.start])
        self._results.clear()
        for number, _ in reversed(survey.live):
            self._backward(number)

    def sides(self, number: int, feed: Feed) -> list[list[Compact]]:
        """What `entries` needs to know of each side."""
        survey = self.survey
        if feed not in self._results:
            known = survey.reached, self.answer
            self._results[feed] = [to_feed(x[number], survey.nodes[number], feed) for x in known]
        of_signals = survey.senders, survey.wanted, self.read
        return [
            *([x.read(each) for x in of_signals] for each in feed.operands),
            [*self._results[feed]],
        ]

    def entries(self, number: int, feed: Feed, sides: list[list[Any]]) -> Entries:
        *read, (reached, answer, *_) = sides
        node, wanted = self.survey.nodes[number], [each[1] for each in read]
        returning = self.survey.returning(node, feed, wanted, reached)
        operands = [Operand(x[0], x[2], gets) for x, gets in zip(read, returning, strict=True)]
        return Entries(number, feed, operands, answer)

    def group_of(self, entries: Entries) -> int | None:
        """Of the elements that take the operands; None for an adder or an output."""
        if isinstance(self.survey.nodes[entries.node].group.part, Rule):
            return GROUPS * entries.node + OWN
        return GROUPS * entries.node + PRODUCTS if entries.feed.products else None

    def result(self, entries: Entries) -> Operand:
        """What each entry gives: a rule's output, a product, or else its one operand."""
        if (group := self.group_of(entries)) is None:
            return entries.operands[0]
        returning = reduce(np.logical_or, (each.returning for each in entries.operands))
        return Operand(group, self.transits.arrival(group, FORWARD, entries.operands), returning)

    def returned(self, entries: Entries, side: int) -> Any:
        """When the gradient gets back to each entry's operand."""
        if (group := self.group_of(entries)) is None:
            return np.where(entries.operands[0].returning, entries.gradient, NEVER)
        return self.transits.arrival(
            group, side, entries.operands, entries.gradient, self.evaluated
        )

    def summed(self, number: int) -> Operand:
        """One term that takes as long through a node's adders as all their own."""
        return Operand(NOBODY, self.last_term[number], self.survey.reached[number])

    def branched(self, number: int) -> Operand:
        """The operand of a node's branch points."""
        return Operand(GROUPS * number + OWN, self.made[number], self.survey.reached[number])

    def _forward(self, number: int) -> None:
        node, own = self.survey.nodes[number], GROUPS * number + OWN
        latest = self.made[number]
        for feed in node.feeds:
            classes = Classes(feed, self.sides(number, feed), RESULT)
            ticks = self.result(self.entries(number, feed, classes.values)).arrival
            ticks = classes.reduce(np.maximum, ticks, HELD)
            latest = np.maximum(latest, from_feed(ticks, node, feed))
        if node.group.part is Basic.input:
            latest = np.full_like(latest, self.survey.delays["link"][own])
        elif node.group.part is Basic.adder:
            self.last_term[number] = latest
            latest = self.transits.arrival(own, FORWARD, [self.summed(number)])
        self.made[number] = latest
        self.read[number] = self._through_branches(number, FORWARD, self.made[number])

    def _evaluation(self) -> Any:
        """The schedule of an evaluator that reads the latest signal of each output."""
        specimens = Specimens()
        for number in self.outputs:
            specimens.add(GROUPS * number + OWN, 1, [Operand(NOBODY, self.made[number].max(), 0)])
        return Sample(self.survey, self.construction, specimens).schedule()

    def _backward(self, number: int) -> None:
        node, last = self.survey.nodes[number], self.last_gradient[number]
        if node.group.part is Basic.output:
            last = np.full_like(last, self.evaluated)
        self.gradient[number] = self._through_branches(number, 0, last, last, self.evaluated)
        self.answer[number] = self.gradient[number]
        if node.group.part is Basic.adder:
            later = self.gradient[number], self.evaluated
            own = GROUPS * number + OWN
            self.answer[number] = self.transits.arrival(own, 0, [self.summed(number)], *later)
        for feed in node.feeds:
            for side, operand in enumerate(feed.operands):
                classes = Classes(feed, self.sides(number, feed), side)
                ticks = self.returned(self.entries(number, feed, classes.values), side)
                ticks = classes.reduce(np.maximum, ticks, NEVER)
                self.last_gradient.combine(np.maximum, operand, ticks)

    def _through_branches(self, number: int, sent: int, otherwise: Compact, *later: Any) -> Any:
        if not (several := self.survey.readers[number] > 1).any():
            return otherwise
        group = GROUPS * number + BRANCHES
        ticks = self.transits.arrival(group, sent, [self.branched(number)], *later)
        return np.where(several, ticks, otherwise)
