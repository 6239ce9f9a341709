"""The work of each firing, with its links' and its elements' flaws."""

from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from selfdual.elements.kinds import Operation, Result
from selfdual.engines.compiled.by_element.circuit import ONE, ZERO, Lowered
from selfdual.engines.compiled.by_element.rows import Rows, Work
from selfdual.engines.compiled.nests import Given, Store, Term
from selfdual.engines.compiled.operations import Site, draw_at, draw_by_signal
from selfdual.engines.job import evaluated
from selfdual.graph.arrays import Indices, Mask
from selfdual.hardware.fixed import ONE as ONE_FORMAT, Format, span
from selfdual.timing.schedule import HELD, NEVER
from selfdual.wiring.circuit import Stage


class Timing(NamedTuple):
    held: bool
    drawn_once: bool  # for a whole batch


class Fired:
    """One firing of all the elements of an array."""

    def __init__(self, whole: Lowered, stage: Stage) -> None:
        self.whole, self.stage, self.chip, self.plan = whole, stage, whole.chip, whole.plan
        self.array, self.kind, self.ticks = stage.array, stage.array.kind, whole.ticks
        self.start = whole.ticks.start[stage.firings]
        self.inlets = self.array.inlet_numbers()
        self.sources = self.array.by_port(whole.circuit.source)
        self.decays = bool(self.chip.hardware.imperfections.decay) and not self.kind.outside

    def receive(self) -> None:
        whole, ports = self.whole, self.stage.ports
        sources, inlets = self.sources[:, ports], self.inlets[:, ports]
        received = self.array.by_port(whole.of_inlet)[:, ports]
        received[:] = sources
        deviations = np.array([self.chip.noise(port.role) for port in self.stage.firing.ports])
        for deviation in np.unique(deviations[deviations > 0]).tolist():
            moving = (self.ticks.arrival[sources] >= 0) & (deviations == deviation)
            if whole.needed and self.stage is not whole.circuit.evaluator:
                moving &= whole.needed.inlets[inlets]
            self._disturb(received, moving, sources, inlets, deviation)
        stuck = self.chip.stuck[0]
        own = np.isin(stuck, inlets) & (self.ticks.arrival[whole.circuit.source[stuck]] != NEVER)
        whole.of_inlet[stuck[own]] = whole.stuck[own]

    def fire(self) -> None:
        whole, dead, read = self.whole, self.chip.dead, cache(self._recall)
        if self.stage is whole.circuit.evaluator:
            self._evaluate()
        for result in self.stage.firing.results:
            if result.operation is not Operation.EVALUATE:
                signals = self.array.signal(result.name)
                whole.of_signal[signals] = self._make(result, signals, read)
                whole.of_signal[signals[self.start == NEVER]] = ZERO
                if dead is not None:
                    whole.of_signal[signals[dead[self.array.elements]]] = ZERO

    def _make(self, result: Result, signals: Indices, read: Callable[..., Indices]) -> Any:
        whole = self.whole
        match result.operation:
            case Operation.ONE:
                return ONE
            case Operation.PARAMETER:
                return ~(whole.first_weight + np.arange(len(signals)))
            case Operation.INPUT | Operation.TARGET:
                return whole.inputs if result.operation is Operation.INPUT else whole.targets
            case Operation.PASS:
                whole.gates += ((signals, read(control)[:, 0]) for control in result.operands[1:])
                return read(result.operands[0])[:, 0]
        names = [result.operands] if result.operation is Operation.SUM else zip(result.operands)
        operands, made = [read(*each) for each in names], np.full(len(signals), ZERO, np.int32)
        needed = whole.needed.signals[signals] if whole.needed else self.start != NEVER
        has_gains = self.chip.gains is not None
        held, forms = self.start == HELD, self._operand_formats(result)
        once = held
        if self.chip.arithmetic.stochastic and not self.chip.draws_by_signal:
            once = self.chip.rounding_keys.once[signals]
        for form, chosen in self.chip.formats.among(signals):
            for timing in (Timing(False, False), Timing(False, True), Timing(True, True)):
                alike = needed & chosen & (held == timing.held) & (once == timing.drawn_once)
                if not len(rows := np.flatnonzero(alike)):
                    continue
                made[rows] = out = whole.new(len(rows))
                own = [each[rows] for each in operands]
                term = partial(self._computed, result, timing, (*forms, form), own, signals, rows)
                name = f"{self.kind.name} {result.name}"
                whole.works.append(work := Work(name, self.stage, rows, out, own, term))
                if result.returns and result.operation is Operation.PRODUCT and not has_gains:
                    whole.returning[work] = [signals[rows], *(each[:, 0] for each in own)]
        return made

    def _operand_formats(self, result: Result) -> list[Format]:
        """A sum's terms may have any. An operand may be an adder's 1, whatever its format."""
        if result.operation is Operation.SUM or not (fixed := self.plan.operations.fixed):
            return []
        found = []
        for name in result.operands:
            register = self.kind.registers[name]
            is_port = register < len(self.kind.ports)
            signals = self.sources[:, register] if is_port else self.array.signal(name)
            own = span(form for form, _ in self.chip.formats.among(signals))
            if not self.kind.traced:
                own = span([own, ONE_FORMAT])
            found.append(own if own.fraction <= fixed.operands.fraction else fixed.operands)
        return found

    def _computed(
        self,
        result: Result,
        timing: Timing,
        forms: Sequence[Format],
        operands: list[Indices],
        signals: Indices,
        own: Any,
        rows: Rows,
    ) -> Term:
        """`forms` are those of the operands, if they are known, and last the result's."""
        operations, site = self.plan.operations, self._site(rows.layer, timing, rows, signals[own])
        if result.operation is Operation.SUM:
            terms = rows.totals(operands[0])
        else:
            terms = [rows.load(x[:, 0], *forms[:-1][i : i + 1]) for i, x in enumerate(operands)]
        term = operations.result(result, terms, forms[-1], site)
        if self.chip.gains is None:
            return term
        gains = rows.table(self.chip.gains[self.array.elements][own])
        return operations.disturbed(term, gains, 0.0, forms[-1])

    def _site(self, layer: int | Given, timing: Timing, rows: Rows, signals: Indices) -> Site:
        draw, whose, of_sample = None, "held_" * timing.drawn_once, self.plan.of_sample
        if self.chip.arithmetic.stochastic and self.chip.draws_by_signal:
            draw = draw_by_signal(of_sample(f"{whose}rounding"), rows.index(signals))
        elif self.chip.arithmetic.stochastic:
            keys = self.chip.rounding_keys
            sites, salts = (each[signals].astype(np.int32) for each in (keys.sites, keys.salts))
            draw = draw_at(rows.alike(sites), of_sample(f"{whose}number"), rows.table(salts))
        counts_if = (of_sample("begins_batch"),) if timing.held else ()
        return Site(layer, counts_if, draw, may_be_hasty=True)

    def _recall(self, *names: str) -> Indices:
        """These registers as the firing finds them, by (row, register)."""
        array, circuit, ports = self.array, self.whole.circuit, len(self.kind.ports)
        numbers, rows = np.array([self.kind.registers[n] for n in names]), np.c_[: len(array)]
        is_port = numbers < ports
        own = array.signals.start + np.maximum(numbers - ports, 0) * len(array) + rows
        inlets = (array.inlets.start + rows * ports + numbers) * is_port
        found: Indices = np.where(is_port, circuit.signal_count + inlets, own).astype(np.int32)
        if self.decays:
            signals = np.where(is_port, circuit.source[inlets], own)
            since = np.where(is_port, self.ticks.arrival[signals], self.ticks.sent[signals])
            ticks = self.start[:, None] - since
            waited = (since >= 0) & (ticks > 0) & (self.chip.formats.bits[signals] > 0)
            self._disturb(found, waited, signals, self.chip.retention(np.maximum(ticks, 0)))
        return found

    def _disturb(
        self, references: Indices, chosen: Mask, signals: Indices, more: Any, deviation: float = 0
    ) -> None:
        """Put disturbed copies in place of the chosen references. With noise of a `deviation`,
        `more` are its keys, and otherwise the gains."""
        plan = self.plan

        def disturbed(form: Format, before: Indices, more: Any, rows: Rows) -> Term:
            if not deviation:
                return plan.operations.disturbed(rows.load(before), rows.table(more), 0.0, form)
            noise = plan.operations.noise(plan.of_sample("noise"), rows.index(more), deviation)
            return plan.operations.disturbed(rows.load(before), 1.0, noise, form)

        for form, alike in self.chip.formats.among(signals) if chosen.any() else ():
            if not (own := chosen & alike).any():
                continue
            before, rows = references[own], np.nonzero(own)[0]
            references[own] = out = self.whole.new(len(rows))
            term = partial(disturbed, form, before, more[own])
            name = f"{self.kind.name} {'noise' if deviation else 'decay'}"
            self.whole.works.append(Work(name, self.stage, rows, out, [before], term))

    def _evaluate(self) -> None:
        whole, plan, outputs = self.whole, self.plan, len(self.whole.targets)
        (arrived,) = self._recall(*(port.name for port in self.stage.firing.ports))
        targets = arrived[outputs:] if self.kind.takes_targets else whole.targets
        signals = self.array.signals.start + np.arange(outputs, dtype=np.int32)
        whole.of_signal[signals] = made = whole.new(outputs)
        layer = next(s.layer for s in whole.circuit.segments if s.stage is self.stage)

        def add_nests() -> None:
            if plan.outside:
                rows = Rows.of(plan, whole.slots, slice(0, outputs))
                plan.ask([(rows.axes, rows.load(arrived))])
            for output in evaluated(self.chip, whole.task.evaluator or {}).values():
                if whole.needed is None or whole.needed.signals[signals[output.own]].any():
                    rows = Rows.of(plan, whole.slots, output.own)
                    site = self._site(layer, Timing(False, False), rows, signals)
                    y = rows.load(arrived)
                    target = plan.answer(rows.counting()) if plan.outside else rows.load(targets)
                    term = plan.evaluated(output, rows.axes[-1], y, target, site)
                    plan.add(output.loss.rule.name, rows.axes, Store(rows.load(made), term))

        whole.evaluate = add_nests
