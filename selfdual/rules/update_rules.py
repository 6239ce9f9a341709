"""Optimisers and regularisers as rules with state, traced from short Python and kept as data."""

from typing import Any, Self

from pydantic import Field, model_validator

from selfdual.errors import InputError
from selfdual.hardware.validation import Settings
from selfdual.rules.expression import Expression, Op, Term, nodes, substitute
from selfdual.rules.rule import Function, operands_named, traced
from selfdual.rules.steps import from_steps, steps_of

GIVEN = ("gradient", "weight")  # any other operand is state


class UpdateRule(Settings):
    name: str
    state: tuple[str, ...]  # what it keeps for each weight, from 0
    steps: tuple[tuple[Any, ...], ...] = Field(repr=False)
    results: tuple[int, ...] = Field(repr=False)

    @classmethod
    def of(cls, function: Function, needed: str) -> Self:
        name, operands = function.__name__.strip("<>_"), operands_named(function)
        if needed not in operands:
            raise InputError(f"'{name}' must take an operand called `{needed}`.")
        state = tuple(each for each in operands if each not in GIVEN)
        results = traced(name, function, operands)
        if len(results) != 1 + len(state):
            raise InputError(
                f"'{name}' returns {len(results)} value(s). It must return its result, and then "
                f"the new value of each operand that is state: {', '.join(state) or 'none'}."
            )
        if any(node.op in (Op.TOTAL, Op.LARGEST) for node in nodes(*results)):
            raise InputError(f"'{name}' sums over weights, but each weight learns by itself.")
        steps, numbers = steps_of(*results)
        return cls.parse({"name": name, "state": state, "steps": steps, "results": numbers}, name)

    @model_validator(mode="after")
    def _check(self) -> Self:
        self(*[0] * (len(GIVEN) + len(self.state)))
        return self

    def __call__(self, *terms: Term) -> list[Expression]:
        """From (gradient, weight, *state) to (its result, *new state)."""
        given = dict(zip(names := (*GIVEN, *self.state), terms, strict=True))
        made = from_steps(self.steps, names)
        return [substitute(made[each], given) for each in self.results]


class OptimiserRule(UpdateRule):
    """Made by `optimiser`."""


class Regulariser(UpdateRule):
    """Made by `regulariser`."""


def optimiser(function: Function) -> OptimiserRule:
    """Make an optimiser from a function of `gradient`; use it as a decorator.

    It may also take `weight`. Any other operand is state, which each weight keeps and which starts
    at 0. It returns the step, and then the new state. The weight falls by the rate times the step.
    """
    return OptimiserRule.of(function, "gradient")


def regulariser(function: Function) -> Regulariser:
    """As `optimiser`, but a function of `weight`, whose result is added to the gradient."""
    return Regulariser.of(function, "weight")
