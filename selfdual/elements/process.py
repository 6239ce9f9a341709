"""What an element's generator can do. An engine runs it on values, and tracing on symbols."""

import operator
from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterable, Mapping, Sequence
from functools import cache, partialmethod
from typing import Any

from selfdual.elements.kinds import Operation
from selfdual.rules.expression import Op, operand
from selfdual.rules.rule import Rule

# What a generator waits for, as the form in which it takes the words that arrive; None for time.
type Wait = Callable[[list[Word]], Any] | None
type Steps = Generator[Wait, Any]
type Definition = Callable[[Process], Steps]

PASS, PRODUCT, SUM, FORMULA = Operation.PASS, Operation.PRODUCT, Operation.SUM, Operation.FORMULA


class Word:
    """A value in one of an element's registers. Arithmetic on it is the chip's, so it rounds."""

    __slots__ = ("form", "process", "since", "value")

    def __init__(self, process: Process, value: Any, form: Any, since: int = -1) -> None:
        self.process, self.value = process, value
        self.form = form  # its Format; when traced, only its Quantity
        self.since = since  # the tick from which it has been stored, if it can decay

    def __mul__(self, other: Word | float) -> Word:
        if isinstance(other, Word):
            return self.process.compute(PRODUCT, (self, other))
        return self._with_number(operator.mul, other)

    def __add__(self, other: Word | float) -> Word:
        if isinstance(other, Word):
            return self.process.compute(SUM, (self, other))
        return self._with_number(operator.add, other)

    def __sub__(self, other: Word | float) -> Word:
        return self + other * -1

    def _with_number(self, function: Callable[[Any, float], Any], number: float) -> Word:
        return self.process.compute(FORMULA, (self,), _rule_of(function, number))

    __rmul__, __radd__, __neg__ = __mul__, __add__, partialmethod(__mul__, -1)
    __truediv__ = partialmethod(_with_number, operator.truediv)


class Process(ABC):
    """The `self` of an element's generator. Each wave is `receive`, `work` and `send`."""

    operands: Sequence[str]
    rule: Rule | None

    def receive(self, *names: str) -> Wait:
        """Wait for all the operands, and take them in order."""
        return tuple

    def receive_all(self) -> Wait:
        """Wait for all the operands, however many, and take them by name."""
        return lambda words: dict(zip(self.operands, words, strict=True))

    def receive_backward(self, name: str) -> Wait:
        """Wait for the gradient that returns to the output. A forward-only run ends here."""
        return _first

    def receive_all_backward(self) -> Wait:
        """The same for the gradients from all readers of the output."""
        return tuple

    def work(self, *delays: str) -> Wait:
        """Be busy for the sum of these delays of the hardware."""
        return None

    def sum(self, terms: Iterable[Word]) -> Word:
        """Exact, and then rounded once."""
        return self.compute(SUM, tuple(terms))

    def value(self, operands: Mapping[str, Word]) -> Word:
        """Of the element's rule."""
        return self.compute(FORMULA, tuple(operands.values()), self.rule)

    def slope(self, name: str, operands: Mapping[str, Word]) -> Word:
        """The rule's partial derivative by one operand."""
        assert self.rule
        slope = self.rule.derivatives[self.rule.operands.index(name)]
        read = [operands[each] for each in slope.operands]
        return read[0] if slope.value.op is Op.OPERAND else self.compute(FORMULA, read, slope)

    @abstractmethod
    def send(self, y: Word) -> None:
        """Put the output on its link."""

    @abstractmethod
    def send_backward(self, gradients: Mapping[str, Any] | None = None, /, **more: Word) -> None:
        """Put a gradient on each operand's link. One that is pruned is not made."""

    @abstractmethod
    def compute(
        self, operation: Operation, operands: Sequence[Word], rule: Rule | None = None
    ) -> Word:
        """One operation, rounded and limited to its format."""


_first = operator.itemgetter(0)


@cache
def _rule_of(function: Callable[[Any, float], Any], number: float) -> Rule:
    return Rule.derived(f"{function.__name__} {number}", ("x",), function(operand("x"), number))
