"""A chip's arithmetic on *words*: floats, or integers that all have one number of fraction bits.

With one scale for all formats, an operation needs to know only its result's format. Operations
return the word and how many overflows it took.
"""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from selfdual.graph.arrays import Floats
from selfdual.graph.formats import Formats
from selfdual.graph.layer_graph import LayerGraph
from selfdual.hardware.fixed import DRAW_BITS, Fit, Format, disturbed, fitted
from selfdual.hardware.settings import Numbers
from selfdual.rules.program import Program
from selfdual.rules.segments import Working, run_fixed, widened

type Words = NDArray[Any]


class Real:
    """float64."""

    one = 1.0
    dtype: Any = np.float64
    stochastic = stochastic_updates = False

    def encode(self, values: Floats, form: Format) -> tuple[Words, int]:
        return np.asarray(values, float), 0

    def decode(self, words: Words) -> Floats:
        return words

    def product(self, a: Any, b: Any, form: Format, draw: int) -> tuple[Any, int]:
        return a * b, 0

    def sum(self, terms: Sequence[Any], form: Format, draw: int) -> tuple[Any, int]:
        return sum(terms), 0

    def formula(
        self, program: Program, operands: Sequence[Any], form: Format, draw: Any
    ) -> tuple[Any, int]:
        """On single words, or on arrays of them."""
        (result,) = program(*operands)
        return float(result) if isinstance(draw, int) else (result + 0 * draw).tolist(), 0

    def disturb(self, word: Any, gain: float, noise: float, form: Format) -> Any:
        return word * gain + noise


class Fixed(Real):
    """Fixed point. No operand has the last `spare` bits of a word, which are for products."""

    dtype = np.int64

    def __init__(self, numbers: Numbers, graph: LayerGraph, low_draws: bool = False) -> None:
        """With `low_draws`, a rounding takes a draw's lowest bits in place of its highest."""
        self.numbers, self.formats, self._low_draws = numbers, Formats(graph, numbers), low_draws
        self.carried, self.operands = self.formats.carried, self.formats.operands
        self.spare = self.carried.fraction - self.operands.fraction
        self.working, self.one = Working.around(self.operands), 1 << self.carried.fraction
        self._updating = numbers.update_rounding or numbers.rounding
        self.stochastic = numbers.rounding == "stochastic"
        self.stochastic_updates = self._updating == "stochastic"
        self.fit = cache(self._fit)

    def _fit(self, form: Format, exact: int, updating: bool = False) -> Fit:
        """For a result that has `exact` fraction bits."""
        rounding = self._updating if updating else self.numbers.rounding
        fit = Fit.to(form, exact, self.carried.fraction, rounding, self.numbers.overflow)
        return fit._replace(draw_up=max(DRAW_BITS - fit.shift, 0) * self._low_draws)

    def step_fit(self, weight: Format, exact: int) -> tuple[Fit, int]:
        """For a change with `exact` fraction bits, once that is shifted up by the number given."""
        up = max(weight.fraction - exact, 0)
        return self.fit(weight, exact + up, True), up

    def zeros(self, form: Format) -> int:
        """The last bits that a word of this format leaves 0."""
        return self.carried.fraction - form.fraction

    def encode(self, values: Floats, form: Format) -> tuple[Words, int]:
        """The nearest words. What is loaded from outside saturates, whatever the chip does."""
        with np.errstate(over="ignore"):
            steps = np.rint(np.ldexp(values, form.fraction))
        overflows = np.count_nonzero(steps < form.low) + np.count_nonzero(steps > form.high)
        words = np.clip(steps, form.low, form.high).astype(np.int64)
        return words << self.zeros(form), int(overflows)

    def decode(self, words: Words) -> Floats:
        return np.asarray(words / self.one)

    def product(self, a: Any, b: Any, form: Format, draw: int) -> tuple[Any, int]:
        exact = (a >> self.spare) * (b >> self.spare)
        return fitted(exact, self.fit(form, 2 * self.operands.fraction), draw)

    def sum(self, terms: Sequence[Any], form: Format, draw: int) -> tuple[Any, int]:
        return fitted(sum(terms), self.fit(form, self.carried.fraction), draw)

    def formula(
        self, program: Program, operands: Sequence[Any], form: Format, draw: Any
    ) -> tuple[Any, int]:
        wide = [self.widened(operand, self.working) for operand in operands]
        (exact,) = run_fixed(program, wide, self.working)
        word, overflowed = fitted(exact, self.fit(form, self.working.fraction), draw)
        return np.asarray(word).tolist(), int(np.sum(overflowed))

    def widened(self, word: Any, working: Working) -> Any:
        """In a working format. Only a product can have bits that this cuts off."""
        down = max(self.carried.fraction - working.fraction, 0)
        return widened(word >> down, working.fraction + down - self.carried.fraction, working)

    def disturb(self, word: Any, gain: float, noise: float, form: Format) -> Any:
        return disturbed(word, gain, noise * self.one, self.fit(form, self.carried.fraction))
