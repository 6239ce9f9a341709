"""Optimisers: how a batch's summed gradient changes a weight."""

import math
from typing import Annotated, Literal

from pydantic import Discriminator, Field, Tag

from selfdual.hardware.validation import Settings
from selfdual.rules.expression import Expression, Term, constant, operand
from selfdual.rules.program import Program

RATE_BITS = 8
# A squared gradient below the widest format's last bit is lost; Adam must not then divide by 0.
FIXED_EPSILON = 2.0**-15

Strength = Annotated[float, Field(ge=0)]
# Without the tags, a mistake would be reported once for each form.
Strengths = Annotated[
    Annotated[Strength, Tag("all")] | Annotated[dict[str, Strength], Tag("layers")],
    Discriminator(lambda given: "layers" if isinstance(given, dict) else "all"),
]
Retention = Annotated[float, Field(ge=0, lt=1)]


class Optimiser(Settings):
    """`l1` and `l2` are one strength for all, or strengths by layer or parameter name pattern."""

    name: Literal["sgd", "momentum", "adam"] = "sgd"
    rate: Annotated[float, Field(ge=1e-7, le=1e3)] = 2.0**-6
    momentum: Retention = 0.9  # also Adam's β₁
    beta2: Retention = 0.999
    epsilon: Annotated[float, Field(gt=0)] = 1e-8
    l1: Strengths = 0.0
    l2: Strengths = 0.0

    @property
    def state(self) -> tuple[str, ...]:
        """What it keeps for each parameter. All of it starts at 0."""
        adam = ("gradients", "squares", "gradient_count", "square_count")
        return {"sgd": (), "momentum": ("velocity",), "adam": adam}[self.name]

    @property
    def shared_state(self) -> tuple[str, ...]:
        """The part of it that no gradient affects, so that all of a tensor has the same."""
        return tuple(name for name in self.state if name.endswith("count"))

    @property
    def regularisers(self) -> list[str]:
        """Those that have a strength anywhere."""
        settings = {"l1": self.l1, "l2": self.l2}.items()
        return [name for name, x in settings if any(x.values() if isinstance(x, dict) else [x])]

    def fixed_rate(self) -> tuple[int, int]:
        """The rate as a multiplier of at most RATE_BITS bits, and a right shift."""
        shift = max(RATE_BITS - math.frexp(self.rate)[1], 0)
        multiplier, scale = (round(self.rate * 2**shift) / 2**shift).as_integer_ratio()
        return multiplier, scale.bit_length() - 1

    def program(self, l1: float, l2: float, fixed: bool) -> Program:
        """From (weight, gradient, noise, *state) to (what to subtract, *new state)."""
        names = ("weight", "gradient", "noise", *self.state)
        weight, gradient, noise, *state = map(operand, names)
        gradient += l2 * weight + l1 * ((weight > 0) - (weight < 0))
        step, *kept = self._step(gradient, state, fixed)
        return Program.of(names, self.rate * constant(step) + noise, *map(constant, kept))

    def _step(self, gradient: Expression, state: list[Expression], fixed: bool) -> list[Term]:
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
