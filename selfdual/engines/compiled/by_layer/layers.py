"""What both waves share: the terms that read a layer's operands, and what its elements make."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from selfdual.counting.survey import Survey
from selfdual.elements.kinds import Result
from selfdual.engines.compiled.by_layer import specimens
from selfdual.engines.compiled.by_layer.layout import Grid, Layout, Span
from selfdual.engines.compiled.by_layer.specimens import GRADIENT, ONE, Specimen, Value, made_for
from selfdual.engines.compiled.nests import Axis, Index, Load, Only, Term, table
from selfdual.engines.compiled.operations import Site
from selfdual.engines.compiled.plan import Plan, Task
from selfdual.engines.compiled.tiling import Vectors
from selfdual.graph.arrays import size_of
from selfdual.graph.compact import Compact
from selfdual.graph.nodes import Basic, Feed, Group
from selfdual.graph.signals import Read
from selfdual.hardware.fixed import Format, Quantity
from selfdual.hardware.settings import Delays

ALL = np.array(True)


class Factor(NamedTuple):
    """An operand of a feed that sums, as the feed's loops read it."""

    grid: Grid
    are_weights: bool = False
    private: bool = False  # whether they are weights that only this feed reads
    copy: Span | None = None  # of its copy, if it lay awkwardly


class Layers:
    def __init__(self, task: Task, vectors: Vectors) -> None:
        netlist, wiring = task.chip.netlist, task.chip.wiring
        self.graph, self.survey = (
            netlist.structure.graph,
            Survey(netlist, wiring.pruning, Delays(), task.chip.resting),
        )
        self.plan = Plan(task, vectors, self.graph.signals - size_of(netlist.parameter_shapes))
        self.operations, self.link = self.plan.operations, task.chip.link
        self._links = {number: self.link(node.group) for number, node in self.survey.live}
        self.layout = Layout(self.plan, self.survey.reading())
        if task.training:  # each tensor here has a nest of its own
            optimiser = task.training.optimiser
            for array, name in zip(self.plan.state, optimiser.state, strict=True):
                array.is_uniform = name in optimiser.shared_state
        self.factors: dict[Feed, list[Factor]] = {}
        self._specimen = cache(partial(specimens.of_rule, construction=wiring.construction))
        public = [number for number in self._links if not self.layout.is_private(number)]
        sent = self.plan.array("signals", self.operations.range(*{*self._sent(public)}))
        sent.size, self.plan.signals = self.plan.signals.size, sent
        readers = max(int(self.survey.readers[n].max(initial=1)) for n, _ in self.survey.live)
        words = self.operations.range(
            *{f for n in public for f in self._back(n)}, times=2 * readers
        )
        self.gradients = self.plan.array("returned", words)

    def specimen(self, group: Group, feed: Feed) -> Specimen:
        held = (all(self.graph.held[n] for n in read.nodes) for read in feed.operands)
        return self._specimen(group.part, tuple(held))

    def made(
        self,
        group: Group,
        feed: Feed,
        value: Value,
        operands: Sequence[Term],
        gradient: Term = 0,
        returned: Format | None = None,
    ) -> Term:
        """One of the specimen's values, for all of a group's elements."""
        given: Any = {GRADIENT: gradient, ONE: self.operations.one, **dict(enumerate(operands))}
        specimen = self.specimen(group, feed)
        outputs = made_for(specimen.outputs[0])
        site = partial(self.site, group, may_be_hasty=bool(feed.products))

        def form(result: Result) -> Format:
            if not (fixed := self.operations.fixed) or any(result is x.result for x in outputs):
                return self.link(group).forward
            own = fixed.formats.of_layer(group.layer)
            if result.quantity is not Quantity.GRADIENT:
                return own.signals
            return returned if returned and result.returns else own.gradients

        return specimen.term(value, given, self.operations, site, form)

    def by_sender(self, read: Read) -> list[tuple[Format, Compact]]:
        """Each format in which gradients go back to an operand, and where they have it."""
        if len(forms := {form for number in read.nodes for form in self._back(number)}) == 1:
            return [(forms.pop(), ALL)]
        senders, is_read = self.survey.senders.read(read), self.survey.readers.read(read) > 0
        groups = defaultdict(list)
        for group in np.unique(np.where(is_read, senders, -1)).tolist():
            if group >= 0:
                groups[self.link(self.survey.groups[group]).backward].append(group)
        if len(groups) <= 1:
            return [(next(iter(groups or forms)), ALL)]
        return [(form, np.isin(senders, own)) for form, own in groups.items()]

    def site(self, group: Group, held: bool = False, may_be_hasty: bool = False) -> Site:
        counts_if = (self.plan.of_sample("begins_batch"),) if held and self.operations.fixed else ()
        return Site(self.plan.netlist.layers[group.layer], counts_if, may_be_hasty=may_be_hasty)

    def factor(self, feed: Feed, side: int, index: Index) -> Load:
        factor, read = self.factors[feed][side], feed.operands[side]
        if not factor.are_weights:
            return self.plan.signal(index, *self._sent(read.nodes))
        name = self.graph.nodes[read.nodes[0]].group.name if factor.private else ""
        return self.plan.weight(index, *self._sent(read.nodes), name=name)

    def read(self, read: Read, axes: Sequence[Axis]) -> Term:
        """Along its own axes, or along one for all."""
        slots = self.layout.of(read).reshape(read.shape if len(axes) == len(read.shape) else -1)
        kinds = self.are_weights(read)
        weights, signals = (
            self._sent(n for n, own in zip(read.nodes, kinds, strict=True) if own == kind)
            for kind in (True, False)
        )
        if all(kinds):
            return self.plan.weight(Index.of(slots, axes), *weights)
        if not any(kinds):
            return self.plan.signal(Index.of(slots, axes), *signals)
        held = slots < self.layout.first_signal
        weight, signal = (Index.of(slots * own, axes) for own in (held, ~held))
        both = self.plan.weight(weight, *weights), self.plan.signal(signal, *signals)
        return self.operations.sum(both)

    def are_weights(self, read: Read) -> list[bool]:
        return [self.graph.nodes[number].group.part is Basic.parameter for number in read.nodes]

    def gradient(self, index: Index, *nodes: int) -> Load:
        """Of these nodes' signals."""
        forms = (self._links[number].backward for number in nodes)
        return self.plan.at(self.gradients, index, self.operations.range(*forms))

    def returned(self, index: Index, *nodes: int) -> Load:
        """The exact sum of the gradients that have come back to their signals so far."""
        readers = max(int(self.survey.readers[number].max(initial=1)) for number in nodes)
        forms = [form for number in nodes for form in self._back(number)]
        return self.plan.at(self.gradients, index, self.operations.range(*forms, times=readers))

    def _sent(self, nodes: Iterable[int]) -> list[Format]:
        return [self._links[number].forward for number in nodes if number in self._links]

    def _back(self, number: int) -> list[Format]:
        """The formats in which gradients reach a node's signals, and their branch points."""
        group = self.graph.nodes[number].group
        shared = self.survey.readers[number].max(initial=0) > 1
        return [self.link(each).backward for each in (group, group.branches)[: 1 + shared]]


def sums(feed: Feed) -> bool:
    return bool(feed.products or feed.listed) or feed.lengths != feed.result


def axes_of(*shape: int) -> list[Axis]:
    return [Axis("place", length) for length in shape]


def as_they_lie(axes: Sequence[Axis], index: Index) -> list[Axis]:
    return sorted(axes, key=lambda axis: -abs(index.step(axis) or 2**31))


def only(mask: Compact, axes: Sequence[Axis], term: Term) -> Term:
    return term if mask.all() else Only(table(mask, axes), term)
