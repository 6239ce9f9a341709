"""An element's generator run once on symbols, which gives its firings as data."""

from collections.abc import Collection, Mapping, Sequence
from functools import reduce
from operator import add, mul
from typing import Any, NamedTuple

from selfdual.elements.kinds import Firing, Operation, Port, Result, Role, Traced
from selfdual.elements.process import Definition, Process, Wait, Word
from selfdual.hardware.fixed import Quantity
from selfdual.rules.expression import Expression, constant, operand, substitute
from selfdual.rules.rule import DEFAULT_DOMAIN, Rule


class Terminals(NamedTuple):
    """What an element's links are called."""

    operands: tuple[str, ...]
    output: str = "y"
    readers: tuple[str, ...] = ("y",)  # the output's link to each reader that returns a gradient


def trace(
    definition: Definition, rule: Rule | None, names: Terminals, wanted: Collection[int]
) -> Traced:
    """Whatever serves only the gradients of operands that are not `wanted` is left out."""
    tracer = _Tracer(rule, names)
    steps = definition(tracer)
    forward = tracer.fire(
        steps.send, next(steps), 0, [Port(n, Role.FORWARD) for n in names.operands]
    )
    ports = [Port(f"dF/d{name}", Role.BACKWARD, name) for name in names.readers]
    backward = tracer.fire(steps.send, tracer.waiting, 1, ports)

    returned = {i: name for i, name in enumerate(tracer.returned) if i in wanted}
    needed, kept = set(returned.values()), []
    for result in reversed(backward.results):
        if result.name in needed:
            needed.update(result.operands)
            kept.append(result)
    backward = Firing("backward", 1, backward.ports, backward.delays, tuple(reversed(kept)))
    return Traced(definition, rule, forward, backward, returned, [w.value for w in tracer.made])


def rule_of(definition: Definition, *operands: str) -> Rule:
    """The value that a generator sends, with the partials that it returns for a gradient of 1."""
    traced = trace(definition, None, Terminals(operands), range(len(operands)))
    known: dict[str, Expression] = {"dF/dy": constant(1)} | {n: operand(n) for n in operands}
    for result in (*traced.forward.results, *traced.backward.results):
        terms = [known[name] for name in result.operands]
        if result.rule:
            terms = [
                substitute(result.rule.value, dict(zip(result.rule.operands, terms, strict=True)))
            ]
        known[result.name] = reduce(mul if result.operation is Operation.PRODUCT else add, terms)
    partials = tuple(known[name] for name in traced.returned.values())
    domain = dict.fromkeys(operands, DEFAULT_DOMAIN)
    return Rule(definition.__name__, operands, known["y"], partials, domain=domain)


class _Tracer(Process):
    """Its words hold their registers' names, which are settled when they are sent."""

    def __init__(self, rule: Rule | None, names: Terminals) -> None:
        self.rule, self.operands, self.names = rule, names.operands, names
        self.called: Sequence[str] = names.operands  # by the generator
        self.made: list[Word] = []
        self.returned: list[str] = []
        self._results: dict[Word, tuple[Operation, Sequence[Word], Rule | None]] = {}

    def fire(self, resume: Any, wait: Wait, wave: int, ports: list[Port]) -> Firing:
        quantity, self._results = (Quantity.SIGNAL, Quantity.GRADIENT)[wave], {}
        assert wait
        resume(wait([Word(self, port.name, quantity) for port in ports]))
        try:
            self.waiting = resume(None)
        except StopIteration:
            self.waiting = None
        results = tuple(
            Result(
                word.value,
                operation,
                tuple(each.value for each in operands),
                word.form,
                rule,
                word.value in self.returned,
            )
            for word, (operation, operands, rule) in self._results.items()
        )
        return Firing(("forward", "backward")[wave], wave, tuple(ports), self._delays, results)

    def receive(self, *names: str) -> Wait:
        self.called = names
        return super().receive(*names)

    def work(self, *delays: str) -> Wait:
        self._delays = delays
        return None

    def slope(self, name: str, operands: Mapping[str, Word]) -> Word:
        if (word := super().slope(name, operands)) in self._results:
            word.value = f"d{self.names.output}/d{name}"
        return word

    def send(self, y: Word) -> None:
        self._result(y).value = self.names.output

    def send_backward(self, gradients: Mapping[str, Word] | None = None, /, **more: Word) -> None:
        words = list(map({**(gradients or {}), **more}.__getitem__, self.called))
        results: dict[Word, Word] = {}
        for name, word in zip(self.operands, words, strict=True):
            if word in results:  # several terms share it
                results[word].value = f"dF/d{name.rstrip('0123456789')}"
            else:
                results[word] = self._result(word)
                results[word].value = f"dF/d{name}"
        self.returned = [results[word].value for word in words]

    def compute(
        self, operation: Operation, operands: Sequence[Word], rule: Rule | None = None
    ) -> Word:
        self.made.append(word := self._new(operation, operands, rule))
        return word

    def _result(self, word: Word) -> Word:
        """A word that arrived, or that an earlier firing made, is passed on."""
        return word if word in self._results else self._new(Operation.PASS, [word], None)

    def _new(self, operation: Operation, operands: Sequence[Word], rule: Rule | None) -> Word:
        carries_gradient = any(each.form is Quantity.GRADIENT for each in operands)
        quantity = Quantity.GRADIENT if carries_gradient else Quantity.SIGNAL
        word = Word(self, f"step {len(self.made)}", quantity)
        self._results[word] = operation, operands, rule
        return word
