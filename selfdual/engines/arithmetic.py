"""A chip's arithmetic on *words*: floats, or integers that all have one number of fraction bits.

With one scale for all formats, an operation needs to know only its result's format. Operations
return the word and how many overflows it took.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from selfdual.graph.arrays import Floats
from selfdual.hardware.fixed import Fit, Quantity, disturbed, fitted, span
from selfdual.hardware.settings import Numbers
from selfdual.rules.program import Program
from selfdual.rules.segments import Working, run_fixed, widened

type Words = NDArray[Any]


class Real:
    """float64."""

    one = 1.0
    dtype: Any = np.float64
    stochastic = False

    def encode(self, values: Floats, quantity: Quantity) -> tuple[Words, int]:
        return np.asarray(values, float), 0

    def decode(self, words: Words) -> Floats:
        return words

    def product(self, a: Any, b: Any, quantity: Quantity, draw: int) -> tuple[Any, int]:
        return a * b, 0

    def sum(self, terms: Sequence[Any], quantity: Quantity, draw: int) -> tuple[Any, int]:
        return sum(terms), 0

    def formula(
        self, program: Program, operands: Sequence[Any], quantity: Quantity, draw: Any
    ) -> tuple[Any, int]:
        """On single words, or on arrays of them."""
        (result,) = program(*operands)
        return float(result) if isinstance(draw, int) else (result + 0 * draw).tolist(), 0

    def disturb(self, word: Any, gain: float, noise: float, quantity: Quantity) -> Any:
        return word * gain + noise


class Fixed(Real):
    """Fixed point."""

    dtype = np.int64

    def __init__(self, numbers: Numbers) -> None:
        self.numbers, self.formats = numbers, numbers.formats
        self.carried = span(self.formats.values())
        self.working = Working.around(self.carried)
        self.one = 1 << self.carried.fraction
        self.stochastic = numbers.rounding == "stochastic"

    def fit(self, quantity: Quantity, exact: int) -> Fit:
        """For a result that has `exact` fraction bits."""
        modes = self.numbers.rounding, self.numbers.overflow
        return Fit.to(self.formats[quantity], exact, self.carried.fraction, *modes)

    @cached_property
    def product_fits(self) -> dict[Quantity, Fit]:
        return {each: self.fit(each, 2 * self.carried.fraction) for each in self.formats}

    @cached_property
    def sum_fits(self) -> dict[Quantity, Fit]:
        return {each: self.fit(each, self.carried.fraction) for each in self.formats}

    @cached_property
    def formula_fits(self) -> dict[Quantity, Fit]:
        return {each: self.fit(each, self.working.fraction) for each in self.formats}

    def encode(self, values: Floats, quantity: Quantity) -> tuple[Words, int]:
        """The nearest words. What is loaded from outside saturates, whatever the chip does."""
        target = self.formats[quantity]
        with np.errstate(over="ignore"):
            steps = np.rint(np.ldexp(values, target.fraction))
        overflows = np.count_nonzero(steps < target.low) + np.count_nonzero(steps > target.high)
        words = np.clip(steps, target.low, target.high).astype(np.int64)
        return words << (self.carried.fraction - target.fraction), int(overflows)

    def decode(self, words: Words) -> Floats:
        return np.asarray(words / self.one)

    def product(self, a: Any, b: Any, quantity: Quantity, draw: int) -> tuple[Any, int]:
        return fitted(a * b, self.product_fits[quantity], draw)

    def sum(self, terms: Sequence[Any], quantity: Quantity, draw: int) -> tuple[Any, int]:
        return fitted(sum(terms), self.sum_fits[quantity], draw)

    def formula(
        self, program: Program, operands: Sequence[Any], quantity: Quantity, draw: Any
    ) -> tuple[Any, int]:
        up, fit = self.working.fraction - self.carried.fraction, self.formula_fits[quantity]
        wide = [widened(operand, up, self.working) for operand in operands]
        word, overflowed = fitted(run_fixed(program, wide, self.working)[0], fit, draw)
        return np.asarray(word).tolist(), int(np.sum(overflowed))

    def disturb(self, word: Any, gain: float, noise: float, quantity: Quantity) -> Any:
        return disturbed(word, gain, noise * self.one, self.sum_fits[quantity])


def arithmetic_of(numbers: Numbers) -> Real:
    return Fixed(numbers) if numbers.formats else Real()
