"""What both waves share: the terms that read a layer's operands, and what its elements make."""

from collections.abc import Sequence
from functools import cache, partial
from typing import Any, NamedTuple

from selfdual.counting.survey import Survey
from selfdual.engines.compiled.by_layer import specimens
from selfdual.engines.compiled.by_layer.layout import Grid, Layout, Span
from selfdual.engines.compiled.by_layer.specimens import GRADIENT, ONE, Specimen, Value
from selfdual.engines.compiled.nests import Axis, Index, Load, Only, Term, table
from selfdual.engines.compiled.operations import Site
from selfdual.engines.compiled.plan import Plan, Task
from selfdual.engines.compiled.tiling import Vectors
from selfdual.graph.arrays import size_of
from selfdual.graph.compact import Compact
from selfdual.graph.nodes import Basic, Feed, Group
from selfdual.graph.signals import Read
from selfdual.hardware.fixed import Quantity
from selfdual.hardware.settings import Delays


class Factor(NamedTuple):
    """An operand of a feed that sums, as the feed's loops read it."""

    grid: Grid
    are_weights: bool = False
    private: bool = False  # whether they are weights that only this feed reads
    copy: Span | None = None  # of its copy, if it lay awkwardly


class Layers:
    def __init__(self, task: Task, vectors: Vectors) -> None:
        netlist, wiring = task.chip.netlist, task.chip.wiring
        self.graph, self.survey = netlist.structure.graph, Survey(netlist, wiring.pruning, Delays())
        self.plan = Plan(task, vectors, self.graph.signals - size_of(netlist.parameter_shapes))
        self.layout, self.operations = (
            Layout(self.plan, self.survey.reading()),
            self.plan.operations,
        )
        for array in self.plan.state:  # each tensor here has a nest of its own
            array.is_uniform = (
                task.training is not None and array.name in task.training.optimiser.shared_state
            )
        self.factors: dict[Feed, list[Factor]] = {}
        self._specimen = cache(partial(specimens.of_rule, construction=wiring.construction))
        readers = max(int(self.survey.readers[n].max(initial=1)) for n, _ in self.survey.live)
        self._returned = self.operations.range(Quantity.GRADIENT, readers)
        self.gradients = self.plan.array("returned", self._returned and self._returned.times(2))

    def specimen(self, group: Group, feed: Feed) -> Specimen:
        held = (all(self.graph.held[n] for n in read.nodes) for read in feed.operands)
        return self._specimen(group.part, tuple(held))

    def made(
        self, group: Group, feed: Feed, value: Value, operands: Sequence[Term], gradient: Term = 0
    ) -> Term:
        """One of the specimen's values, for all of a group's elements."""
        given: Any = {GRADIENT: gradient, ONE: self.operations.one, **dict(enumerate(operands))}
        site = partial(self.site, group, may_be_hasty=bool(feed.products))
        return self.specimen(group, feed).term(value, given, self.operations, site)

    def site(self, group: Group, held: bool = False, may_be_hasty: bool = False) -> Site:
        counts_if = (self.plan.of_sample("begins_batch"),) if held and self.operations.fixed else ()
        return Site(self.plan.netlist.layers[group.layer], counts_if, may_be_hasty=may_be_hasty)

    def factor(self, feed: Feed, side: int, index: Index) -> Load:
        if self.factors[feed][side].are_weights:
            return self.weight(index)
        mixed = any(self.are_weights(feed.operands[side]))
        return self.plan.signal(index) if mixed else self.signal(index)

    def read(self, read: Read, axes: Sequence[Axis]) -> Term:
        """Along its own axes, or along one for all."""
        slots = self.layout.of(read).reshape(read.shape if len(axes) == len(read.shape) else -1)
        if all(weights := self.are_weights(read)) or not any(weights):
            return (self.weight if all(weights) else self.signal)(Index.of(slots, axes))
        held = slots < self.layout.first_signal
        weight, signal = (Index.of(slots * own, axes) for own in (held, ~held))
        return self.operations.sum([self.weight(weight), self.signal(signal)])

    def are_weights(self, read: Read) -> list[bool]:
        return [self.graph.nodes[number].group.part is Basic.parameter for number in read.nodes]

    def weight(self, index: Index) -> Load:
        return Load(self.plan.weights, index, self.operations.range(Quantity.WEIGHT))

    def signal(self, index: Index) -> Load:
        return self.plan.at(self.plan.signals, index, self.operations.range(Quantity.SIGNAL))

    def gradient(self, index: Index) -> Load:
        return self.plan.at(self.gradients, index, self.operations.range(Quantity.GRADIENT))

    def returned(self, index: Index) -> Load:
        """The exact sum of the gradients that have come back so far."""
        return self.plan.at(self.gradients, index, self._returned)


def sums(feed: Feed) -> bool:
    return bool(feed.products or feed.listed) or feed.lengths != feed.result


def axes_of(*shape: int) -> list[Axis]:
    return [Axis("place", length) for length in shape]


def as_they_lie(axes: Sequence[Axis], index: Index) -> list[Axis]:
    return sorted(axes, key=lambda axis: -abs(index.step(axis) or 2**31))


def only(mask: Compact, axes: Sequence[Axis], term: Term) -> Term:
    return term if mask.all() else Only(table(mask, axes), term)
