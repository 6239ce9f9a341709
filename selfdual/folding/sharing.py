"""The passes of a layer's products, on the multipliers that all layers share."""

import math
from collections.abc import Sequence

import numpy as np

from selfdual.engines.rounding_keys import site_of
from selfdual.errors import InputError, listing
from selfdual.folding.links import Links, Outlet, summed
from selfdual.folding.loops import Loops
from selfdual.folding.passes import Access, Bus, Drain, Multiply, Pass, Store, Use, Wave
from selfdual.folding.products import Axis, Products, unshared
from selfdual.graph.arrays import start_of
from selfdual.graph.classes import Classes
from selfdual.graph.compact import to_feed
from selfdual.graph.nodes import Basic, Feed
from selfdual.graph.products import Convolution, Sparse
from selfdual.hardware.fixed import Format
from selfdual.rules.rule import Rule

UNIT = "multipliers"


def laid_out(links: Links, number: int, feed: Feed) -> Products:
    """On one lane. Each weight must lie in one place, and be read by nothing else."""
    assert feed.products
    nodes, form, group = links.graph.nodes, feed.products.form, feed.products.group

    def refused(what: str) -> InputError:
        return InputError(
            f"Layer '{group.layer}' does not fold: it {what}. Dense layers, convolutions, pooling, "
            "sums and converters do."
        )

    if isinstance(form, Sparse):
        raise refused("is sparse")
    if isinstance(form, Convolution) and form.spreads_to:
        raise refused("is a transposed convolution")
    stored = [
        {nodes[n].group.part is Basic.parameter for n in read.nodes} for read in feed.operands
    ]
    if stored not in ([{True}, {False}], [{False}, {True}]):
        raise refused("does not multiply signals by stored weights")
    side = stored.index({True})
    weights, signals = feed.operands[side], feed.operands[1 - side]
    parameter = nodes[weights.nodes[0]]
    if weights.nodes[1:] or len(links.readings[weights.nodes[0]]) > 1:
        raise refused("shares or joins its weights with others")
    if side and isinstance(form, Convolution):
        raise refused("has signals for its kernel")
    for read in (each for each in feed.operands if each.listed is not None):
        if len(np.unique(read.numbers())) < read.size:
            raise refused("reads a signal or a weight in several places")
    if links.fixed.stochastic and links.is_held(signals):
        raise refused("rounds products of parameters alone at random")
    live = to_feed(links.survey.readers[number] > 0, nodes[number], feed)
    first = start_of(parameter.group.name, links.netlist.parameter_shapes)
    products = Products(
        feed, side, parameter.group, links.fixed.formats[parameter.group], first, parameter.start,
        **unshared(feed, side, live),
    )  # fmt: skip
    if (links.fixed.stochastic or links.fixed.stochastic_updates) and products.numbers is None:
        raise refused("reads its weights in an uneven order, and rounds at random")
    return products


class Shared:
    """One feed's stores and passes."""

    def __init__(self, links: Links, number: int, products: Products) -> None:
        self.links, self.number, self.products = links, number, products
        feed, self.group = products.feed, products.group
        self._size, terms = math.prod(feed.result), _count(products.terms) * products.lanes
        self._form = links.fixed.formats[self.group].forward
        self.sums = Store(f"sums of {self.group.name}", self._size, summed(self._form, terms))
        self._signals = self._stores("forward")
        self.trains = links.learns(feed.operands[products.side].nodes[0])
        is_unified = links.chip.wiring.construction.name == "unified"
        self._kept = self._stores("tap") if is_unified and self.trains else self._signals
        links.plan.buses.append(Bus("forward", self.group.layer, self.sums))
        live = to_feed(links.survey.readers[number] > 0, links.graph.nodes[number], feed)
        classes = Classes(feed, [[], [], [live]])
        self.count = int((classes.counts * classes.values[-1][0]).sum())

    def forward(self) -> Pass:
        axes = self.products.ordered(self.products.terms)
        made = self._multiply(Wave.FORWARD, axes, self.products.terms, self._form, "y")
        made.signals = made.reads = self._reading(self._signals, axes)
        made.writes = [Access(self.sums, self.products.address(axes, "result"))]
        return made

    def backward(self, gradients: Store) -> list[Pass]:
        """The signals' gradients come first, since they need the weights as they were."""
        links, products, passes = self.links, self.products, list[Pass]()
        rule, side = self.group.part, products.side
        assert isinstance(rule, Rule)
        if sources := [source for source in self._signals if links.learns(source)]:
            axes, form = products.ordered(products.outputs), self._one_format(sources)
            role = f"dF/d{rule.operands[1 - side]}"
            made = self._multiply(Wave.BACKWARD, axes, products.outputs, form, role, gradients)
            passes += made, self._drain(made, axes[: len(axes) - made.loops.inner], sources)
        if self.trains:
            axes = products.ordered(products.positions)
            form, role = (
                self._one_format(products.feed.operands[side].nodes),
                f"dF/d{rule.operands[side]}",
            )
            made = self._multiply(Wave.UPDATE, axes, products.positions, form, role, gradients)
            made.signals = self._reading(self._kept, axes)
            made.reads += made.signals
            passes.append(made)
        return passes

    def _multiply(
        self,
        wave: Wave,
        axes: list[Axis],
        inner: list[Axis],
        form: Format,
        role: str,
        gradients: Store | None = None,
    ) -> Multiply:
        group, products = self.group, self.products
        made = Multiply(
            f"{group.name} {wave.value}", UNIT, group.layer, Loops(_lengths(axes), len(inner)),
            products, axes, wave, form, site_of(self.links.chip.seed, group, role), self.count,
            is_backward=wave is not Wave.FORWARD,
        )  # fmt: skip
        if gradients:
            made.gradient = Access(gradients, products.address(axes, "result"))
            made.reads = [made.gradient]
        return made

    def _drain(self, made: Multiply, outer: list[Axis], sources: list[int]) -> Drain:
        """Each round of sums takes as long as the slower of making them and taking them away."""
        products, across = self.products, self.products.across
        outputs = _count(products.outputs)
        made.loops = made.loops._replace(rest=max(products.lanes - outputs, 0))
        loops = Loops(_lengths([*outer, *across]), len(across), max(outputs - products.lanes, 0))
        drain = Drain(f"{self.group.name} drain", UNIT, made.layer, loops, made, is_backward=True)
        address = products.address([*outer, *across], "place")
        overlapping = [x.length * x.lanes for x in products.terms if x.is_tap or not x.steps.place]
        form = summed(made.format, outputs * math.prod(overlapping))
        for source in sources:
            forward = self._signals[source]
            store = Store(f"gradient from {self.group.name}", products.places, form)
            store.use = Use.SUMMING if overlapping else Use.PASSING
            self.links.returned[source].append(forward._replace(store=store))
            self.links.add_bus_back(forward.store, store)
            drain.writes.append(Access(store, address))
        return drain

    def _stores(self, role: str) -> dict[int, Outlet]:
        links, products, found = self.links, self.products, {}
        for source in products.feed.operands[1 - products.side].nodes:
            if links.survey.readers[source].any():
                node = links.graph.nodes[source]
                use = Use.ARRIVING if node.group.part is Basic.input else Use.WHOLE
                name = f"{node.group.name} for {self.group.name}"
                store = Store(name, products.places, links.forward(node), use, spread=products)
                found[source] = Outlet(store, products.places_of(node.start, node.size))
                links.sent[source].append(found[source])
                links.plan.buses.append(Bus(role, self.group.layer, store))
        return found

    def _reading(self, stores: dict[int, Outlet], axes: list[Axis]) -> list[Access]:
        return [Access(x.store, self.products.address(axes, "place")) for x in stores.values()]

    def _one_format(self, sources: Sequence[int]) -> Format:
        forms = {form for source in sources for form in self.links.backward(source, self.group)}
        if len(forms) > 1:
            raise InputError(
                f"Layer '{self.group.layer}' does not fold: its gradients would leave in several "
                f"formats ({listing(sorted(map(str, forms)))}). Give what it reads one, or make "
                'its products "exact".'
            )
        return forms.pop()


def _lengths(axes: list[Axis]) -> tuple[int, ...]:
    return tuple(axis.length for axis in axes)


def _count(axes: list[Axis]) -> int:
    return math.prod(_lengths(axes))
