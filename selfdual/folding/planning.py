"""A layer graph as passes: one for each node on the way forward, and one on the way back."""

import math
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from selfdual.engines.job import TrainingJob, evaluated
from selfdual.folding.links import Box, Links, summed
from selfdual.folding.loops import NOWHERE, Address, Loops
from selfdual.folding.passes import (
    Access,
    Bus,
    Convert,
    Descend,
    Evaluate,
    Fitting,
    Pass,
    Plan,
    Return,
    Returning,
    Slope,
    Store,
    Sum,
    Transfer,
    Use,
)
from selfdual.folding.products import Products
from selfdual.folding.sharing import Shared, laid_out
from selfdual.folding.sweeps import sweeps_of
from selfdual.graph.arrays import start_of
from selfdual.graph.names import Namespace
from selfdual.graph.nodes import Feed
from selfdual.hardware.fixed import span
from selfdual.rules.rule import Rule
from selfdual.wiring.pruning import Pruning, passing


def layers_of(training: TrainingJob) -> dict[Feed, Products]:
    """All that takes the shared multipliers, on one lane. What does not fold is refused."""
    links = Links(training)
    feeds = ((n, feed) for n, node in links.survey.live for feed in node.feeds)
    return {
        feed: laid_out(links, n, feed) for n, feed in feeds if feed.products and all(feed.lengths)
    }


def plan_of(training: TrainingJob, layers: dict[Feed, Products], lanes: int) -> Plan:
    links, row = Links(training), 0
    shared = {}
    for feed, products in layers.items():
        shared[feed] = replace(products.on(lanes), first_row=row)
        row += shared[feed].rows
    links.plan.products = [*shared.values()]
    # Readers are planned before what they read, so that each node knows all its outlets.
    nodes = [
        _Node(links, number, shared) for number, node in reversed(links.survey.live) if node.size
    ]
    links.plan.passes = [each for node in reversed(nodes) for each in node.forward]
    links.plan.passes += (each for node in nodes for each in node.backward)
    for transfers in (
        links.plan.inputs,
        links.plan.targets,
        links.plan.outputs,
        links.plan.parameters,
    ):
        transfers.reverse()
    return links.plan


class _Node:
    def __init__(self, links: Links, number: int, shared: dict[Feed, Products]) -> None:
        self.links, self.number, self.node = links, number, links.graph.nodes[number]
        self.forward, self.backward, self._shared = list[Pass](), list[Pass](), shared
        group = self.group = self.node.group
        whole = Box(group.shape, [(0, size) for size in group.shape])
        self.box = links.box(number) if self.node.feeds else whole
        self.link, self.learns = links.fixed.formats[group], links.learns(number)
        self._is_apart = links.chip.wiring.construction.name in ("loaded", "unified")
        self._sends = links.along(number, links.sent[number], self.box)
        self._gradients = links.along(number, links.returned[number], self.box)
        if isinstance(group.part, Rule):
            self._plan_rule(group.part)
        else:
            getattr(self, f"_plan_{group.part.name}")()

    def _names(self, what: str = "", is_dual: bool = False) -> tuple[str, str, str, Loops]:
        """A pass's name, unit, layer and loops."""
        name, unit = self.group.name, f"{self.group.name} {self.group.part.name}"
        return (
            f"{name} {what}".strip(),
            unit + " dual" * (is_dual and self._is_apart),
            self.group.layer,
            self.box.loops,
        )

    def _fitting(self, form: Any, role: str, once: bool = False) -> Fitting:
        return self.links.fitting(form, self.group, role, self.box.places, once)

    def _branching(self) -> Fitting:
        return self.links.fitting(self.link.backward, self.group.branches, "dF/dx", self.box.places)

    def _plan_input(self) -> None:
        self.links.plan.inputs.append(
            Transfer(*self._names(), self.link.forward, self.group.name, writes=self._sends)
        )

    def _plan_parameter(self) -> None:
        if not (self.learns and self._sends):
            return
        links, own, totals = self.links, Access(self._sends[0].store, self.box.places), None
        if (batch := links.training.batch) > 1:
            totals = Store(
                f"totals of {self.group.name}",
                self.node.size,
                summed(self.link.backward, batch),
                Use.LASTING,
            )
        first = start_of(self.group.name, links.netlist.parameter_shapes)
        made = Descend(
            *self._names("update"), self._branching(), self._gradients, own, totals, first,
            is_backward=True, reads=[*self._gradients, own], writes=self._sends,
        )  # fmt: skip
        self.backward.append(made)
        links.plan.parameters.append(made)

    def _plan_rule(self, rule: Rule) -> None:
        links, group, (feed,) = self.links, self.group, self.node.feeds
        operands = [links.operand(read, self.box, group) for read in feed.operands]
        output = Namespace(rule.operands, primed=True).fresh("y")
        value = self._fitting(self.link.forward, output, links.is_held(*feed.operands))
        made = Convert(
            *self._names(), rule, _parts(operands), value, reads=_all(operands), writes=self._sends
        )
        self.forward.append(made)
        if not self.learns:
            return
        slopes, returning = list[Slope](), list[Returning]()
        for side, name in enumerate(rule.operands):
            sources = [
                x for x in operands[side] if passing(rule, Pruning())[side] and links.learns(x)
            ]
            for source in sources:
                returning.append(self._returning(len(slopes), source, operands[side][source], name))
            if sources:
                slope = rule.derivatives[side]
                held = links.is_held(
                    *(feed.operands[rule.operands.index(x)] for x in slope.operands)
                )
                slopes.append(
                    Slope(slope, self._fitting(self.link.forward, f"d{output}/d{name}", held))
                )
        kept = Store(f"slopes of {group.name}", self.box.loops.places, None, Use.WHOLE)
        if links.chip.wiring.construction.name == "unified":  # its derivatives are elements apart
            used = {name for slope in slopes for name in slope.rule.operands}
            taps = [
                links.operand(read, self.box, group, "tap") if name in used else {}
                for name, read in zip(rule.operands, feed.operands, strict=True)
            ]
            name, unit, layer, loops = self._names("derivative")
            made = Convert(name, f"{unit} derivative", layer, loops, rule, _parts(taps))
            made.reads = _all(taps)
            self.forward.append(made)
        counting = Address.counting(self.box.loops.lengths)
        made.slopes, made.kept = slopes, Access(kept, counting)
        made.writes = [*made.writes, made.kept]
        links.plan.buses += [Bus("derivative", group.layer, kept)] * self._is_apart
        recalled = Access(kept, counting)
        names, how = self._names("backward", True), self._branching()
        back = Return(*names, how, self._gradients, recalled, returning, is_backward=True)
        back.reads, back.writes = [*self._gradients, recalled], [x.access for x in returning]
        self.backward.append(back)

    def _returning(self, slope: int, source: int, forward: Access, operand: str) -> Returning:
        links, loops = self.links, self.box.loops
        forms, which = links.backward(source, self.group), Address(0, (0,) * len(loops.lengths))
        if len(forms) > 1:
            second = np.broadcast_to([*forms.values()][1], links.graph.nodes[source].group.shape)
            which = Address.of(second.ravel()[forward.address.numbers(loops)].astype(int))
        fittings = [self._fitting(form, f"dF/d{operand}") for form in forms]
        return Returning(
            slope, links.gradient(source, forward, loops, span(forms)), fittings, which
        )

    def _plan_adder(self) -> None:
        links, terms, returns, later = self.links, list[Access](), list[Access](), list[Pass]()
        for feed in (feed for feed in self.node.feeds if all(feed.lengths)):
            picked = partial(self._picked, feed)
            if not (feed.products or feed.listed or feed.lengths != feed.result):
                parts = links.operand(feed.operands[0], picked, self.group)
                terms += parts.values()
                returns += self._passed_back(parts, self.box.loops)
                continue
            address = Address.of(picked(np.arange(math.prod(feed.result)).reshape(feed.result)))
            name, size = f"gradient of {self.group.name}", math.prod(feed.result)
            gradients = Store(name, size, self.link.backward)
            if feed.products:
                shared = Shared(links, self.number, self._shared[feed])
                sums, ahead, back = (
                    shared.sums,
                    shared.forward(),
                    shared.backward(gradients) if self.learns else [],
                )
                links.add_bus_back(sums, gradients if back else None)
            else:
                ahead, back = self._reduction(feed, gradients)
                sums = ahead.writes[0].store
            terms.append(Access(sums, address))
            returns += [Access(gradients, address)] * bool(back)
            self.forward.append(ahead)
            later += back
        held = links.graph.held[self.number]
        fitting = self._fitting(self.link.forward, "y", held)
        self.forward.append(Sum(*self._names(), fitting, reads=terms, writes=self._sends))
        if returns:
            names, how = self._names("backward", True), self._branching()
            self.backward += (
                Sum(*names, how, is_backward=True, reads=self._gradients, writes=returns),
                *later,
            )

    def _picked(self, feed: Feed, values: Any) -> Any:
        """What each element takes from an array over a feed's results."""
        every = np.broadcast_to(values, feed.result).ravel()
        if feed.picks is None or self._is_in_order(feed):
            return self.box(every.reshape(self.group.shape))
        return self.box(np.where(feed.picks < 0, NOWHERE, every[feed.picks]))

    def _is_in_order(self, feed: Feed) -> bool:
        """Whether its picks only leave out elements that nothing reads."""
        own = np.arange(self.node.size).reshape(self.group.shape)
        dead = self.links.survey.readers[self.number] == 0
        return math.prod(feed.result) == own.size and bool(((feed.picks == own) | dead).all())

    def _passed_back(self, parts: dict[int, Access], loops: Loops) -> list[Access]:
        back = (source for source in parts if self.learns and self.links.learns(source))
        return [self.links.gradient(x, parts[x], loops, self.link.backward) for x in back]

    def _reduction(self, feed: Feed, gradients: Store) -> tuple[Pass, list[Pass]]:
        """Its terms come one a tick, sum after sum."""
        links, (read,), (*index, into) = self.links, feed.operands, feed.every_index()
        results = np.broadcast_to(np.ravel_multi_index(into, feed.result), feed.lengths)
        if feed.listed:
            order = np.argsort(results, axis=None, kind="stable")

            def arranged(entries: Any) -> Any:
                return np.broadcast_to(entries, feed.lengths).ravel()[order]
        else:
            axes = sorted(range(results.ndim), key=lambda axis: feed.result[axis] == 1)

            def arranged(entries: Any) -> Any:
                return np.broadcast_to(entries, feed.lengths).transpose(axes)

        results = arranged(results)
        inner = 0 if feed.listed else feed.result.count(1)
        loops, address = Loops(results.shape, inner), Address.of(results)
        is_last = np.diff(results, append=-1) != 0 if feed.listed else False
        ends = Address(0, (), np.asarray(is_last, int)) if feed.listed else None
        parts = links.operand(read, lambda numbers: arranged(numbers[index[0]]), self.group)
        terms = address.most_visits(loops)
        form = summed(
            span(access.store.format for access in parts.values() if access.store.format), terms
        )
        sums = Store(f"sums of {self.group.name}", gradients.size, form)
        name, unit, layer, _ = self._names("terms")
        written = Address(0, (), np.where(is_last, results, NOWHERE)) if ends else address
        ahead = Sum(
            name,
            unit,
            layer,
            loops,
            None,
            ends,
            terms,
            reads=[*parts.values()],
            writes=[Access(sums, written)],
        )
        if not (returns := self._passed_back(parts, loops)):
            return ahead, []
        name, unit, layer, _ = self._names("terms backward", True)
        reads = [Access(gradients, address)]
        return ahead, [Sum(name, unit, layer, loops, is_backward=True, reads=reads, writes=returns)]

    def _plan_output(self) -> None:
        links, group, (read,) = self.links, self.group, self.node.feeds[0].operands
        index, parts = self.box.places, links.operand(read, self.box, group)
        form = span(links.forward(links.graph.nodes[source]) for source in parts)
        shown = Store(f"output {group.name}", self.node.size, form, Use.WHOLE)
        self.forward.append(
            Sum(*self._names(), reads=[*parts.values()], writes=[Access(shown, index)])
        )
        links.plan.outputs.append(
            Transfer(*self._names("sending"), form, group.name, reads=[Access(shown, index)])
        )
        if group.name not in links.training.evaluator:
            return
        targets = Store(f"target of {group.name}", self.node.size, self.link.forward, Use.ARRIVING)
        links.plan.targets.append(
            Transfer(
                *self._names("target"),
                self.link.forward,
                group.name,
                writes=[Access(targets, index)],
            )
        )
        if self.learns:
            self._plan_evaluator(links.operand(read, self.box, group), targets)

    def _plan_evaluator(self, parts: dict[int, Access], targets: Store) -> None:
        links, index = self.links, self.box.places
        output = evaluated(links.chip, links.training.evaluator)[self.group.name]
        program, stores = output.loss.gradient, dict[int, Store]()
        for number, sweep in enumerate(sweeps := sweeps_of(program)):
            is_last = number + 1 == len(sweeps)
            restrains = is_last and output.limits is not None
            reads_y = 0 in sweep.made or restrains
            if sweep.kept:
                stores[number] = Store(
                    f"kept for {self.group.name}", self.node.size, None, Use.WHOLE
                )
            made = Evaluate(
                *self._names(f"loss {number + 1}"),
                program,
                sweep,
                outputs=[Access(x.store, x.address) for x in parts.values()] * reads_y,
                target=Access(targets, index) if 1 in sweep.made else None,
                recalled={maker: Access(stores[maker], index) for maker in sweep.recalled.values()},
                kept=Access(stores[number], index) if sweep.kept else None,
                fitting=self._fitting(self.link.backward, "dF/dy") if is_last else None,
                restrains=restrains,
                is_backward=True,
            )
            made.reads = [*made.outputs, *filter(None, [made.target]), *made.recalled.values()]
            made.writes = (
                self._passed_back(parts, self.box.loops)
                if is_last
                else [*filter(None, [made.kept])]
            )
            self.backward.append(made)


def _parts(operands: list[dict[int, Access]]) -> list[list[Access]]:
    return [[*parts.values()] for parts in operands]


def _all(operands: list[dict[int, Access]]) -> list[Access]:
    return [access for parts in operands for access in parts.values()]
