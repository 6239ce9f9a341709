"""Optimisers: how a batch's summed gradient changes a weight."""

import math
from collections.abc import Sequence
from itertools import islice
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Discriminator, Field, Tag, model_validator

from selfdual.errors import InputError, unknown
from selfdual.hardware.validation import Settings
from selfdual.rules.expression import Expression, Term, constant, operand, operands_of
from selfdual.rules.program import Program
from selfdual.rules.segments import WIDEST, from_real, run_fixed
from selfdual.rules.update_rules import OptimiserRule, Regulariser

RATE_BITS = 8
# A squared gradient below the widest format's last bit is lost; Adam must not then divide by 0.
FIXED_EPSILON = 2.0**-15
STEPS_TRIED, MOST_EXCESS = 50, 4
STATES = {
    "sgd": (),
    "momentum": ("velocity",),
    "adam": ("gradients", "squares", "gradient_count", "square_count"),
}

Strength = Annotated[float, Field(ge=0)]
# Without the tags, a mistake would be reported once for each form.
Strengths = Annotated[
    Annotated[Strength, Tag("all")] | Annotated[dict[str, Strength], Tag("layers")],
    Discriminator(lambda given: "layers" if isinstance(given, dict) else "all"),
]
Retention = Annotated[float, Field(ge=0, lt=1)]


class Optimiser(Settings):
    """`l1` and `l2` are one strength for all, or strengths by layer or parameter name pattern."""

    name: str = "sgd"
    rate: Annotated[float, Field(ge=1e-7, le=1e3)] = 2.0**-6
    momentum: Retention = 0.9  # also Adam's β₁
    beta2: Retention = 0.999
    epsilon: Annotated[float, Field(gt=0)] = 1e-8
    l1: Strengths = 0.0
    l2: Strengths = 0.0
    rule: OptimiserRule | None = None  # if it is a user's own
    regulariser: dict[str, Regulariser] = Field(default_factory=dict)  # by name pattern

    @model_validator(mode="after")
    def _check_name(self) -> Self:
        if not self.rule and self.name not in STATES:
            raise unknown("optimiser", self.name, STATES)
        return self

    @property
    def built_in(self) -> str | None:
        return None if self.rule else self.name

    @property
    def state(self) -> tuple[str, ...]:
        """What it keeps for each parameter. All of it starts at 0."""
        others = (
            f"{pattern}: {name}"
            for pattern, each in self.regulariser.items()
            for name in each.state
        )
        return *self._own_state, *others

    @property
    def shared_state(self) -> set[str]:
        """What no gradient or weight affects, so that all of a tensor has the same."""
        _, *new = self._step(*map(operand, (" gradient", " weight", *self._own_state)))
        reads = dict(zip(self._own_state, map(operands_of, map(constant, new)), strict=True))
        shared = set(reads)
        while unshared := {name for name in shared if reads[name] - shared}:
            shared -= unshared
        return shared

    @property
    def regularisers(self) -> list[str]:
        """Those that have a strength anywhere."""
        settings = {"l1": self.l1, "l2": self.l2}.items()
        used = [name for name, x in settings if any(x.values() if isinstance(x, dict) else [x])]
        return used + [each.name for each in self.regulariser.values()]

    def fixed_rate(self) -> tuple[int, int]:
        """The rate as a multiplier of at most RATE_BITS bits, and a right shift."""
        shift = max(RATE_BITS - math.frexp(self.rate)[1], 0)
        multiplier, scale = (round(self.rate * 2**shift) / 2**shift).as_integer_ratio()
        return multiplier, scale.bit_length() - 1

    def program(self, l1: float, l2: float, patterns: Sequence[str], fixed: bool) -> Program:
        """From (weight, gradient, noise, *state) to (what to subtract, *new state).

        `patterns` are those of the regularisers that apply.
        """
        names = ("weight", "gradient", " noise", *self.state)
        weight, gradient, noise, *state = map(operand, names)
        left = iter(state)
        own, kept = [*islice(left, len(self._own_state))], list[Expression]()
        total = gradient + (l2 * weight + l1 * ((weight > 0) - (weight < 0)))
        for pattern, rule in self.regulariser.items():
            theirs = [*islice(left, len(rule.state))]
            if pattern in patterns:
                more, *theirs = rule(gradient, weight, *theirs)
                total += more
            kept += theirs
        step, *new = map(constant, self._step(total, weight, *own, fixed=fixed))
        return Program.of(names, self.rate * step + noise, *new, *kept)

    def steps_for(self, gradients: Any, fixed: bool = False) -> Any:
        """By (turn, gradient), what it does to a weight of 0 if each gradient never changes."""
        names = ("gradient", "weight", *self._own_state)
        program = Program.of(names, *map(constant, self._step(*map(operand, names))))
        given = from_real(gradients, WIDEST) if fixed else gradients
        state, found = [0 * given] * len(self._own_state), []
        for _ in range(STEPS_TRIED):
            operands = [given, 0 * given, *state]
            results = run_fixed(program, operands, WIDEST) if fixed else program(*operands)
            step, *state = (each + 0 * given for each in results)
            found.append(step / 2 ** (WIDEST.fraction * fixed))
        return np.array(found)

    def check_in_fixed_point(self, fraction: int) -> None:
        """Refuse a user's rule that gradients of so many fraction bits can blow up."""
        if not self.rule:
            return
        gradients = 0.5 ** np.arange(fraction + 1)
        usual, real = (abs(self.steps_for(gradients, fixed)) for fixed in (False, True))
        if real.max() > MOST_EXCESS * usual.max():
            raise InputError(
                f"In fixed point, '{self.name}' answers a gradient of "
                f"{gradients[real.max(axis=0).argmax()]:.2g} with a step of {real.max():.3g}, and "
                f"in float64 it never passes {usual.max():.3g}. Values below "
                f"{0.5**WIDEST.fraction:.0e} are 0 on the chip, so add about 1e-4 to its divisor."
            )

    @property
    def _own_state(self) -> tuple[str, ...]:
        return self.rule.state if self.rule else STATES[self.name]

    def _step(
        self, gradient: Expression, weight: Expression, *state: Expression, fixed: bool = False
    ) -> Sequence[Term]:
        if self.rule:
            return self.rule(gradient, weight, *state)
        if self.name == "sgd":
            return [gradient]
        if self.name == "momentum":
            return [self.momentum * state[0] + gradient] * 2
        # Decaying sums over decaying counts are Adam's corrected means, with no tiny factors.
        retentions = (self.momentum, self.beta2) * 2
        terms: tuple[Term, ...] = (gradient, gradient * gradient, 1, 1)
        sums = [keep * old + new for keep, old, new in zip(retentions, state, terms, strict=True)]
        gradients, squares, gradient_count, square_count = sums
        epsilon = max(self.epsilon, FIXED_EPSILON * fixed)
        return [gradients / gradient_count / (squares**0.5 / square_count**0.5 + epsilon), *sums]
