"""One element as a process: it stores what arrives, and fires when a firing has all it needs."""

from collections import deque
from collections.abc import Generator, Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import simpy

from selfdual.timing.schedule import HELD
from selfdual.wiring.circuit import Bank, Stage
from selfdual.wiring.kinds import Does, Result

if TYPE_CHECKING:
    from selfdual.engines.reference.simulation import Simulation

PASS, SUM, PRODUCT, FORMULA = Does.PASS, Does.SUM, Does.PRODUCT, Does.FORMULA


class Task(NamedTuple):
    """One result of a firing, with its register and its operands' by number."""

    register: int
    does: Does
    operands: list[int]
    result: Result

    @classmethod
    def all_of(cls, stage: Stage) -> Iterator[Task]:
        registers = stage.bank.kind.registers
        for result in stage.firing.results:
            operands = [registers[name] for name in result.operands]
            yield cls(registers[result.name], result.does, operands, result)


class Reader(NamedTuple):
    """The far end of a link."""

    element: Element
    firing: int
    port: int
    inlet: int


class Duty(NamedTuple):
    """One firing of one element."""

    number: int  # among the circuit's firings
    tasks: list[Task]
    work: int
    travel: int
    outlets: list[tuple[int, int, list[Reader]]]  # register, signal, and who reads it


class Memory(NamedTuple):
    """An element's registers for one sample."""

    words: list[Any]
    born: list[int]  # the tick since when each has been there
    missing: list[int]  # how many signals each firing still waits for


class Element:
    __slots__ = ("bank", "due", "duties", "held", "number", "row", "samples", "sleep", "world")

    def __init__(self, world: Simulation, bank: Bank, row: int) -> None:
        self.world, self.bank, self.row, self.number = world, bank, row, bank.elements.start + row
        self.duties: list[Duty] = []
        registers = len(bank.kind.registers)
        # The start of a sample counts as one more signal for a firing that needs it.
        missing = [len(firing.ports) + firing.needs_sample for firing in bank.kind.firings]
        self.held = Memory([None] * registers, [HELD] * registers, missing)  # what samples share
        self.samples: dict[int, Memory] = {}
        self.due: deque[tuple[int, int]] = deque()
        self.sleep = simpy.Event(world.env)

    def process(self) -> Generator[simpy.Event, Any]:
        world, due = self.world, self.due
        while True:
            if not due:
                yield self.sleep
            firing, sample = due.popleft()
            duty = self.duties[firing]
            memory = self.samples.pop(sample) if duty is self.duties[-1] else self.samples[sample]
            self.compute(duty, memory, sample)
            if duty.work:
                yield world.clock.after(duty.work)
            world.send(self, duty, memory, sample)

    def receive(self, sample: int, firing: int, port: int | None = None, word: Any = None) -> None:
        """Store a signal. When it is the last that its firing waits for, wake the process."""
        if (memory := self.samples.get(sample)) is None:
            words, born, missing = self.held
            memory = self.samples[sample] = Memory(words.copy(), born.copy(), missing.copy())
        words, born, missing = memory
        if port is not None:
            words[port], born[port] = word, self.world.clock.tick
        missing[firing] -= 1
        if not missing[firing]:
            self.due.append((firing, sample))
            if self.world.monitor:
                self.world.monitor.asked(self, firing, sample)
            self.world.clock.wake(self.sleep)

    def compute(self, duty: Duty, memory: Memory, sample: int) -> None:
        """Fill in the registers of a firing's results."""
        world, stored = self.world, memory.words
        arithmetic, flaws = world.arithmetic, world.flaws
        words = flaws.recall(self, memory) if flaws.decays else stored
        gradients = self.evaluate(words, sample) if self is world.evaluator else None
        for register, does, operands, result in duty.tasks:
            draw = arithmetic.stochastic and world.rounding_draw(self.signal(register), sample)
            overflows = 0
            if does is PRODUCT:
                a, b = operands
                word, overflows = arithmetic.product(words[a], words[b], result.quantity, draw)
            elif does is PASS:  # a second operand is a control signal, which may have been cut
                word = words[operands[0]] * (len(operands) == 1 or words[operands[1]] != 0)
            elif does is SUM:
                word, overflows = arithmetic.sum(
                    [words[i] for i in operands], result.quantity, draw
                )
            elif does is FORMULA and result.program:
                given = [words[i] for i in operands]
                word, overflows = arithmetic.formula(result.program, given, result.quantity, draw)
            elif does is Does.EVALUATE and gradients:
                word = next(gradients)
            else:
                word = world.given(does, self.row, sample)
            if overflows:
                world.count_overflows(self, self.signal(register), overflows)
            stored[register] = words[register] = (
                flaws.distort(self, result, word) if flaws.in_elements else word
            )

    def evaluate(self, words: list[Any], sample: int) -> Iterator[Any]:
        """The loss's derivative by each output."""
        world, kind = self.world, self.bank.kind
        targets = world.job.targets[sample]
        if len(kind.ports) > len(targets):  # an element of the network gets them over links
            targets = np.array(words[len(targets) : len(kind.ports)])
        for own, loss in world.losses:
            signals = self.signal(len(kind.ports)) + np.arange(own.start, own.stop)
            draws = world.rounding_draw(signals, sample) if world.arithmetic.stochastic else signals
            operands, quantity = [np.array(words[own]), targets[own]], kind.results[0].quantity
            gradients, overflows = world.arithmetic.formula(
                loss.gradient, operands, quantity, draws
            )
            if overflows:
                world.count_overflows(self, signals, overflows)
            yield from gradients

    def signal(self, register: int) -> int:
        """The number of the signal that a result's register sends."""
        column = register - len(self.bank.kind.ports)
        return int(self.bank.signals.start + column * len(self.bank) + self.row)

    def inlet(self, port: int) -> int:
        return int(self.bank.inlets.start + self.row * len(self.bank.kind.ports) + port)
