"""An element at work: its generator is resumed once for each sample in flight."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from selfdual.elements.kinds import Operation
from selfdual.elements.process import FORMULA, PASS, PRODUCT, SUM, Process, Steps, Word
from selfdual.engines.reference.world import World
from selfdual.hardware.fixed import restrained
from selfdual.rules.rule import Rule
from selfdual.timing.schedule import HELD
from selfdual.wiring.circuit import ElementArray


class Reader(NamedTuple):
    """The far end of a link."""

    element: Element
    firing: int
    port: int
    inlet: int


class Task(NamedTuple):
    """One firing of one element."""

    number: int  # among the circuit's firings
    ports: slice
    work: int
    travel: int
    outlets: list[tuple[int, int, list[Reader]]]  # register, signal, and who reads it


class Visit:
    """One sample's passage through an element."""

    __slots__ = ("firing", "made", "missing", "sample", "start", "steps", "wait", "words")

    def __init__(self, element: Element, sample: int) -> None:
        self.sample, self.firing, self.start = sample, 0, HELD
        self.words = element.held.copy()  # by register
        self.missing = element.missing.copy()  # how many signals each firing still waits for
        self.made = iter(element.kind.made)  # the registers that its operations fill, in turn
        self.steps = element.definition(element)
        self.wait: Any = next(self.steps)


class Element(Process):
    """All its visits share it, so it is busy with one at a time."""

    def __init__(self, world: World, array: ElementArray, row: int) -> None:
        self.world, self.array, self.row = world, array, row
        self.kind, self.number = array.kind, array.elements.start + row
        traced = array.kind.traced
        self.definition: Any = traced.definition if traced else _as_declared
        self.operands, self.rule = array.kind.operands, traced.rule if traced else None
        self.results = array.kind.results_by_register
        made = world.formats[array.signals.start + row : array.signals.stop : len(array)]
        self.formats = [None] * len(array.kind.ports) + made.tolist()  # by register
        self.tasks: list[Task] = []
        self.visits: dict[int, Visit] = {}
        # What all samples share: the words that arrived before tick 0, and the firings on those.
        self.held: list[Any] = [None] * len(array.kind.registers)
        self.loaded = 0
        # The start of a sample counts as one more signal for a firing that needs it.
        self.missing = [len(firing.ports) + firing.needs_sample for firing in array.kind.firings]

    def arrive(self, sample: int, firing: int, port: int | None = None, word: Any = None) -> None:
        """Store a signal. If it is the last that the generator waits for, the work begins."""
        if (visit := self.visits.get(sample)) is None:
            visit = self.visits[sample] = Visit(self, sample)
            if self.loaded:
                self._run_at_once(visit, self.loaded)
        if port is not None:
            visit.words[port] = word
        visit.missing[firing] -= 1
        if not visit.missing[firing] and firing == visit.firing:
            self._begin(visit)

    def load(self, firing: int) -> list[Any]:
        """Do a firing that needs no sample, before tick 0, and return the registers."""
        self.loaded = firing
        self._run_at_once(visit := Visit(self, -self.world.job.skipped), firing + 1)
        self.held, self.loaded = visit.words, firing + 1
        return self.held

    def _run_at_once(self, visit: Visit, firings: int) -> None:
        self.visit = visit
        for task in self.tasks[:firings]:
            visit.steps.send(visit.wait(visit.words[task.ports]))
            visit.wait = next(visit.steps, None)
            visit.firing += 1

    def _begin(self, visit: Visit) -> None:
        world, task = self.world, self.tasks[visit.firing]
        visit.start = world.clock.tick
        if world.monitor:
            world.monitor.asked(self.place, visit.firing, visit.start, task.work, visit.sample)
        self.visit = visit
        visit.steps.send(visit.wait(visit.words[task.ports]))  # it runs up to `work`
        if task.work:
            world.clock.after(task.work).callbacks.append(lambda _: self._finish(visit))
        else:
            self._finish(visit)

    def _finish(self, visit: Visit) -> None:
        """The generator computes and sends, and then the results go on their links."""
        world, task, sample, self.visit = self.world, self.tasks[visit.firing], visit.sample, visit
        visit.wait, now = next(visit.steps, None), world.clock.tick
        arriving: Any = world.clock.after(task.travel).value
        timed, monitor = sample == world.timed, world.monitor
        for register, signal, readers in task.outlets:
            word = visit.words[register]
            word.since = now
            arriving.append((sample, signal, word, readers))
            if timed:
                world.sent[signal] = now
            if monitor:
                monitor.filled(self.place, register, sample)
                for reader in readers:
                    monitor.sent(reader.inlet, now, task.travel, sample)
        if timed:
            world.start[task.number], world.end[task.number] = visit.start, now
        visit.firing += 1
        if visit.firing == len(self.tasks):
            del self.visits[sample]
        elif not visit.missing[visit.firing]:
            self._begin(visit)

    def send(self, *_: Any, **__: Any) -> None:
        """What was computed is in its outlet's register already. What only passes is put there."""
        for register, source in self.kind.passes[self.visit.firing]:
            self.compute(PASS, (self.visit.words[source],), None, register)

    send_backward = send

    def compute(
        self,
        operation: Operation,
        operands: Sequence[Word],
        rule: Rule | None = None,
        register: int | None = None,
    ) -> Word:
        """Work out one result as this chip does, with its rounding and its flaws."""
        world, visit = self.world, self.visit
        if register is None and (register := next(visit.made)) is None:  # it was pruned
            return Word(self, None, None)
        if visit.firing < self.loaded:  # it was done before tick 0
            return visit.words[register]  # type: ignore[no-any-return]
        arithmetic, flaws, result = world.arithmetic, world.flaws, self.results[register]
        values = self.recall(operands) if flaws.decays else [word.value for word in operands]
        form, overflows = self.formats[register], 0
        draw = arithmetic.stochastic and world.rounding_draw(self.signal(register), visit.sample)
        if operation is PRODUCT:
            value, overflows = arithmetic.product(values[0], values[1], form, draw)
        elif operation is SUM:
            value, overflows = arithmetic.sum(values, form, draw)
        elif operation is FORMULA and rule:
            value, overflows = arithmetic.formula(rule.program, values, form, draw)
        elif operation is PASS:  # a second operand is a control signal, which may be cut
            value = values[0] * (len(values) == 1 or values[1] != 0)
        else:
            value = world.given(operation, self.row, visit.sample)
        if overflows:
            world.count_overflows(self.array.origin[self.row], self.signal(register), overflows)
        if flaws.in_elements:
            value = flaws.distort(self.number, result, value, form)
        word = visit.words[register] = Word(self, value, form)
        return word

    def recall(self, words: Sequence[Word]) -> list[Any]:
        """Their values as they were when the firing began."""
        if not self.world.flaws.decays or self.kind.outside:
            return [word.value for word in words]
        return [self.world.flaws.decayed(word, self.visit.start) for word in words]

    def evaluate(self, arrived: Sequence[Word]) -> None:
        """Fill the first results with the loss's derivative by each output."""
        world, visit, first = self.world, self.visit, len(self.kind.ports)
        values, targets = np.array(self.recall(arrived)), world.job.targets[visit.sample]
        targets = values[len(targets) :] if self.kind.takes_targets else targets
        targets = world.outside(values, targets) if world.outside else targets
        for own, loss, form, limits in world.losses:
            signals = self.signal(first) + np.arange(own.start, own.stop)
            draws = (
                world.rounding_draw(signals, visit.sample)
                if world.arithmetic.stochastic
                else signals
            )
            operands = [values[own], targets[own]]
            gradients, overflows = world.arithmetic.formula(loss.gradient, operands, form, draws)
            world.count_overflows(self.array.origin[self.row], signals, overflows)
            if limits:
                gradients = restrained(np.array(gradients), values[own], *limits).tolist()
            visit.words[first + own.start : first + own.stop] = (
                Word(self, g, form) for g in gradients
            )

    def signal(self, register: int) -> int:
        """The number of the signal that a result's register sends."""
        return self.array.number_of(self.row, register)

    @property
    def place(self) -> tuple[ElementArray, int, int]:
        return self.array, self.row, len(self.tasks)


def _as_declared(self: Element) -> Steps:
    """The generator of whatever a construction adds, which it declares as firings."""
    registers = self.kind.registers
    for firing in self.kind.firings:
        arrived = yield self.receive()
        yield self.work()
        words = self.visit.words
        if firing.results[0].operation is Operation.EVALUATE:
            self.evaluate(arrived)
        for result in firing.results:
            if result.operation is not Operation.EVALUATE:
                operands = [words[registers[name]] for name in result.operands]
                self.compute(result.operation, operands, result.rule, registers[result.name])
