"""Rounding and limiting against exact fractions, and converters at the ends of a format."""

import math
from fractions import Fraction

import numpy as np
import pytest

import selfdual as sd
from selfdual.hardware.fixed import Fit, Format, descended, disturbed, fitted, span

HALF = Fraction(1, 2)
ROUNDINGS = {
    "half-even": round,
    "half-up": lambda x: math.floor(x + HALF),
    "half-away": lambda x: math.floor(x + HALF) if x > 0 else math.ceil(x - HALF),
    "floor": math.floor,
    "toward-zero": math.trunc,
}
LIMITS = {"saturate": lambda n: min(max(n, -8), 7), "wrap": lambda n: (n + 8) % 16 - 8}
FOUR_BITS = Format(4, 1)


@pytest.mark.parametrize("overflow", LIMITS)
@pytest.mark.parametrize("rounding", ROUNDINGS)
@pytest.mark.parametrize("dropped", [0, 1, 3])
def test_a_result_and_an_update_are_rounded_then_limited(dropped, rounding, overflow):
    # Words are carried with two fraction bits, so are twice those of the format.
    fit, limit = Fit.to(FOUR_BITS, 1 + dropped, 2, rounding, overflow), LIMITS[overflow]
    for exact in range(-100, 100):
        word = ROUNDINGS[rounding](Fraction(exact, 2**dropped))
        assert fitted(exact, fit, 0) == (2 * limit(word), limit(word) != word)
        new = 3 - word
        assert descended(2 * 3, exact, fit, 0) == (2 * limit(new), limit(new) != new)


@pytest.mark.parametrize("dropped", [3, 35])
def test_stochastic_rounding_goes_up_in_exactly_the_dropped_share_of_draws(dropped):
    fit = Fit.to(FOUR_BITS, 1 + dropped, 1, "stochastic", "saturate")
    draws = [eighth << 29 for eighth in range(8)]
    for eighths in range(-16, 16):
        assert sum(fitted(eighths << (dropped - 3), fit, draw)[0] for draw in draws) == eighths


def test_a_disturbed_word_is_scaled_before_the_noise_and_never_wraps():
    fit = Fit.to(FOUR_BITS, 2, 2, "floor", "wrap")
    assert disturbed(8, 0.5, 3.5, fit) == 8
    assert [disturbed(8, gain, 0, fit) for gain in (3, -3)] == [14, -16]


def test_a_span_has_the_widest_whole_part_and_the_finest_fraction():
    assert span([Format(8, 2), Format(8, 6)]) == Format(12, 6)


@pytest.mark.parametrize("text", ["8.8", "1.0", "33.4", "16"])
def test_an_impossible_format_is_refused(text):
    with pytest.raises(sd.InputError, match="not a fixed-point format"):
        Format.parse(text)


@pytest.mark.parametrize(("fixed", "largest"), [("16.8", 127), ("16.4", 2047), ("24.8", 32767)])
@pytest.mark.parametrize("rule", [sd.sin, sd.quotient, sd.leaky(0.01)], ids=lambda rule: rule.name)
def test_converters_are_right_for_a_formats_largest_operands(rule, fixed, largest, engine):
    x, hardware = np.linspace(-largest, -1, 40).round(), {"numbers": {"fixed": fixed}}
    run = sd.simulate(rule, dict.fromkeys(rule.operands, x), hardware=hardware, engine=engine)
    last_bit = 2.0 ** -Format.parse(fixed).fraction
    assert np.abs(run.outputs["y"] - rule(*[x] * len(rule.operands))).max() <= 2 * last_bit
