"""The backward wave: the nests that return each node's gradients, and that learn from them."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from selfdual.elements.catalogue import returning_operands
from selfdual.elements.kinds import Operation
from selfdual.engines.compiled.by_layer.layers import ALL, Layers, as_they_lie, axes_of, only, sums
from selfdual.engines.compiled.by_layer.layout import Grid, Joined, Span, is_distinct, joined
from selfdual.engines.compiled.by_layer.specimens import GRADIENT, Made, Value, made_for
from selfdual.engines.compiled.nests import Apply, Axis, Index, Load, Store, Term
from selfdual.engines.compiled.plan import over
from selfdual.engines.job import evaluated
from selfdual.graph.arrays import size_of, start_of
from selfdual.graph.classes import RESULT
from selfdual.graph.compact import Compact, to_feed
from selfdual.graph.nodes import Basic, Feed, Group, Node
from selfdual.graph.signals import Read
from selfdual.hardware.fixed import Format
from selfdual.rules.rule import Rule

LONG_ROW = 8  # vectors, from which it pays to ask whether a row has anything to do


class Backward:
    def __init__(self, layers: Layers) -> None:
        self.layers, self.plan, self.layout = layers, layers.plan, layers.layout
        self.task, survey = self.plan.task, layers.survey
        self.wanted = survey.following(self.plan.updates) if self.task.training else survey.wanted
        self._outputs = evaluated(self.task.chip, self.task.evaluator or {})
        if self.plan.outside:
            ends = (node for _, node in survey.live if node.group.part is Basic.output)
            rows = [(axes_of(node.size), node.feeds[0].operands[0]) for node in ends if node.size]
            self.plan.ask((axes, layers.read(read, axes)) for axes, read in rows)
        self._turning = len(self.plan.steps)
        self._learning: set[str] = set()  # the private weights that a gradient has reached
        self._summed: set[int] = set()  # the nodes whose gradients are added up in their slots

    def add(self, number: int, node: Node) -> None:
        layers, plan, group = self.layers, self.plan, node.group
        reached = self.wanted[number] & layers.survey.reached[number]
        if number in self._summed and layers.operations.fixed:
            loops = Joined.plain(axes_of(*group.shape), self.layout.of_node(number))
            total = layers.returned(index := loops.indexes[RESULT], number)
            store = Store(total, self._limited(group, total))
            plan.add(f"{group.name}.branch", as_they_lie(loops.own, index), store)
        if isinstance(group.part, Rule) and reached.any():
            self._add_rule(number, node, reached)
        if self.layout.is_private(number):
            if group.name in plan.updates.keys() - self._learning:  # a regulariser moves it even so
                plan.update_after_batch(plan.updates[group.name], *self.layout.spans[number][:2])
            return
        if self.task.evaluator is None and group.part is not Basic.input:
            return
        axes, span = axes_of(node.size), self.layout.spans[number]
        flat = Index.in_order(axes, span.first)
        if group.part is Basic.output and (reached.any() or not self.task.training):
            self._evaluate(number, node, reached)
        elif group.part is Basic.input and not self.task.training:
            first = size_of(plan.netlist.outputs) + start_of(group.name, plan.netlist.inputs)
            plan.record(
                group.name, axes, Index.in_order(axes, first), layers.gradient(flat, number)
            )
        elif group.part is Basic.parameter and self.wanted[number].any():
            plan.learn(
                group.name, axes, flat, layers.gradient(flat, number), (span.first, node.size)
            )
        elif group.part is Basic.adder and reached.any():
            for feed in (feed for feed in node.feeds if all(feed.lengths)):
                self._add_feed(number, feed, to_feed(self.layout.of_node(number), node, feed))

    def _evaluate(self, number: int, node: Node, reached: Compact) -> None:
        layers, plan, (read,), name = (
            self.layers,
            self.plan,
            node.feeds[0].operands,
            node.group.name,
        )
        flat, axes, slots = axes_of(node.size), axes_of(*read.shape), self.layout.of_node(number)
        output, link = self._outputs[name], layers.link(node.group)
        places = Index.in_order(flat, output.own.start)
        # A target may be a backward signal.
        target = plan.answer(places) if plan.outside else plan.data("targets", places, *link)
        term = plan.evaluated(
            output, flat[0], layers.read(read, flat), target, layers.site(node.group)
        )
        own = layers.gradient(Index.of(slots.ravel(), flat), number)
        plan.add(output.loss.rule.name, flat, Store(own, term, is_padded=True))
        self._return(read, axes, layers.gradient(Index.of(slots, axes), number), reached)

    def _add_rule(self, number: int, node: Node, reached: Compact) -> None:
        layers, (feed,), group, axes = (
            self.layers,
            node.feeds,
            node.group,
            axes_of(*node.group.shape),
        )
        gradient = layers.gradient(Index.of(self.layout.of_node(number), axes), number)
        operands = [layers.read(read, axes) for read in feed.operands]
        masks = layers.survey.returning(
            node, feed, [*map(self.wanted.read, feed.operands)], reached
        )
        values = layers.specimen(group, feed).gradients
        for read, value, mask in zip(feed.operands, values, masks, strict=True):
            if self.task.evaluator is not None:
                made = partial(layers.made, group, feed, value, operands, gradient)
                self._return(read, axes, self._in_formats(read, axes, made), mask)
            elif layers.operations.fixed:  # a derivative that is made on the way can overflow
                for early in (each for each in made_for(value) if each.is_early):
                    term = only(mask, axes, layers.made(group, feed, early, operands))
                    self.plan.add(
                        f"{group.name} derivative", axes, Store(self.plan.spare(axes), term)
                    )

    def _add_feed(self, number: int, feed: Feed, slots: Compact) -> None:
        """`slots` are those of its results."""
        layers, axes = self.layers, axes_of(*feed.result)
        gradient = layers.gradient(
            Index.of(slots := np.broadcast_to(slots, feed.result), axes), number
        )
        if not sums(feed):
            self._return(feed.operands[0], axes, gradient, self.wanted.read(feed.operands[0]))
            return
        if not (result := Grid.of(slots)):
            result, _ = self.layout.new(feed.result, None)
            self.plan.add(
                "copy",
                axes,
                Store(layers.gradient(Index.of(result.slots(), axes), number), gradient),
            )
        # A weight changes only after it has been used.
        for side, factor in sorted(enumerate(layers.factors[feed]), key=lambda f: f[1].private):
            returns = not feed.products or returning_operands(feed.products.group.part)[side]
            if returns and self.wanted.read(feed.operands[side]).any():
                grids = [*(each.grid for each in layers.factors[feed]), result]
                self._add_side(number, feed, side, joined(feed, side, grids, factor.private))

    def _add_side(self, number: int, feed: Feed, side: int, loops: Joined) -> None:
        layers, read, factor = self.layers, feed.operands[side], self.layers.factors[feed][side]
        term: Term = (gradient := layers.gradient(loops.indexes[RESULT], number))
        by_rows, index = False, loops.indexes[side]
        if feed.products:
            value = layers.specimen(feed.products.group, feed).gradients[side]
            operands = [layers.factor(feed, *each) for each in enumerate(loops.indexes[:RESULT])]
            made = partial(layers.made, feed.products.group, feed, value, operands, gradient)
            term = self._in_formats(read, loops.own, made)
            by_rows = self._has_long_rows(feed) and _is_product(value, 1 - side)
        if factor.private:
            self._learn(feed, side, loops, term, gradient if by_rows else None)
            return
        term, busy = only(self.wanted.read(read), loops.own, term), None
        axes, total = loops.outer, over(loops.inner, term)
        if by_rows and not feed.listed:  # as the weights lie, and not where a gradient is 0
            axes, total, busy = loops.inner + axes, term, Apply(lambda g: g != 0, (gradient,))
        if not factor.copy:
            self._send(read, axes, index, total, busy)
            return
        if busy:
            self._clear(factor.copy)
        self.plan.add(
            "copy",
            axes,
            Store(layers.returned(index, *read.nodes), total, bool(busy), True),
            busy=busy,
        )
        axes = axes_of(*read.shape)
        self._return(
            read, axes, layers.returned(Index.of(factor.grid.slots(), axes), *read.nodes), ALL
        )

    def _learn(self, feed: Feed, side: int, loops: Joined, term: Term, row: Load | None) -> None:
        """Of weights that only this feed reads. `row` is the gradient that a row of them shares."""
        layers, plan, other = self.layers, self.plan, self.layers.factors[feed][1 - side]
        group, busy = layers.graph.nodes[number := feed.operands[side].nodes[0]].group, None
        self._learning.add(group.name)
        plain = group.name in plan.updates and not plan.updates[group.name].program
        total, sparse = over(loops.inner, term), any(axis.bounds for axis in loops.outer)
        at_once = plan.learns_at_once and not other.private and (plain or not sparse)
        if row and at_once and plain and total is term:
            axes = axes_of(*feed.operands[1 - side].shape)
            factors = layers.factor(feed, 1 - side, Index.of(other.grid.slots(), axes))
            busy = plan.moves_weights(group.name, row, axes, factors)
        gradient, tensor = self._limited(group, total), self.layout.spans[number][:2]
        plan.learn(group.name, loops.outer, loops.indexes[side], gradient, tensor, at_once, busy)

    def _has_long_rows(self, feed: Feed) -> bool:
        """Of weights, each of which one sample's gradient multiplies."""
        if self.plan.across or not self.layers.factors[feed][0].private:
            return False
        if (lane := self.layout.lane_of(feed)) is None:
            return len(feed.result) == 1
        return feed.result[lane] == 1 and feed.lengths[lane] >= LONG_ROW * self.plan.vectors.lanes

    def _return(self, read: Read, axes: Sequence[Axis], term: Term, mask: Compact) -> None:
        """Send gradients to an operand that broadcasts along these axes."""
        if mask.any():
            index = Index.of(self.layout.of(read), axes)
            own = [axis for axis, size in zip(axes, read.shape, strict=True) if size > 1]
            total = over([axis for axis in axes if axis not in own], only(mask, axes, term))
            self._send(read, as_they_lie(own, index), index, total)

    def _send(
        self, read: Read, axes: Sequence[Axis], index: Index, term: Term, busy: Term | None = None
    ) -> None:
        """If nothing else comes to these signals, their gradients are finished at once."""
        layout, group = self.layout, self.layers.graph.nodes[source := read.nodes[0]].group
        alone = len(read.nodes) == len(layout.readings[source]) == 1
        if alone := alone and is_distinct(read) and not busy:
            term = self._limited(group, term)
        for number in () if alone else sorted({*read.nodes} & layout.spans.keys() - self._summed):
            self._summed.add(number)
            self._clear(layout.spans[number])
        rows = [axis.length for axis in axes if index.step(axis) == 1]
        is_padded = layout.covers(read) and rows == [layout.spans[source].row]
        store = Store(self.layers.returned(index, *read.nodes), term, not alone, is_padded)
        self.plan.add(f"{group.name} gradient", axes, store, busy=busy)

    def _clear(self, span: Span) -> None:
        plan, axes = self.plan, axes_of(span.size)
        own = plan.at(self.layers.gradients, Index.in_order(axes, span.first), None)
        store = Store(own, plan.operations.zero, is_padded=True)
        plan.steps.insert(self._turning, plan.nest("clear", (*axes, *plan.across), store))

    def _limited(self, group: Group, total: Term) -> Term:
        """As the branch points of a group do on the way back."""
        form = self.layers.link(group).backward
        return self.plan.operations.limited(total, form, self.layers.site(group))

    def _in_formats(self, read: Read, axes: Sequence[Axis], made: Callable[[Format], Term]) -> Term:
        """The gradients for an operand, each in the format of the link on which it goes back."""
        terms = [only(mask, axes, made(form)) for form, mask in self.layers.by_sender(read)]
        return self.plan.operations.sum(terms)


def _is_product(value: Value, operand: int) -> bool:
    """Of the gradient and that operand."""
    is_product = isinstance(value, Made) and value.result.operation is Operation.PRODUCT
    return isinstance(value, Made) and is_product and {*value.operands} == {GRADIENT, operand}
