"""The checker has to object to wrong rules, and to nothing else."""

import math
import re

import numpy as np
import pytest

import selfdual as sd
from selfdual.elements.catalogue import ELEMENTS
from selfdual.rules.losses import LOSSES


def wrong_tanh(factor):
    return sd.element(
        lambda x: sd.tanh(x), partials=lambda x: factor * (1 - sd.tanh(x) ** 2), name="tanh"
    )


def test_every_built_in_rule_passes(cli):
    result = cli("check", "--json").json
    assert result["passed"]
    assert set(ELEMENTS) <= {each["subject"] for each in result["checks"]}


def test_a_planted_wrong_rule_fails_the_command(cli, monkeypatch):
    monkeypatch.setitem(ELEMENTS, "tanh", wrong_tanh(1.001))
    status, out, _ = cli("check")
    assert status == 1
    assert "tanh: the derivative disagrees, taken by x at x = " in out


@pytest.mark.parametrize(
    "partials",
    [lambda a, b: (a, b), lambda a, b: (b, -a), lambda a, b: (b, sd.where(a > 2.5, 0, a))],
    ids=["swapped", "sign", "one corner"],
)
def test_wrong_partials_fail(partials):
    assert not sd.check(sd.element(lambda a, b: a * b, partials=partials))


def test_a_wrong_partial_fails_however_small_it_is():
    assert not sd.check(sd.element(lambda a, b: a + 1e-8 * b, partials=lambda a, b: (1, -1e-8)))
    assert not sd.check(sd.element(lambda x: 1e-8 * sd.relu(x - 1), partials=lambda x: 0))
    assert sd.check(sd.element(lambda a, b: a + 1e-8 * b))
    assert sd.check(sd.element(lambda a, b: (1e4 + a + 1e-8 * b) - 1e4))


@pytest.mark.parametrize("curve", [sd.exp, sd.log, sd.sqrt, sd.tanh, sd.sigmoid, sd.erf, sd.sin])
def test_every_curve_obeys_the_chain_rule(curve):
    assert sd.check(sd.element(lambda x: curve(x * x / 4 + 0.5)))


def test_a_wrong_rule_fails_in_every_circuit_of_a_large_network(cli, monkeypatch):
    network = sd.load("80-60-10", activation=wrong_tanh(1.001))
    comparison = sd.compare(network, engine="compiled")
    assert not comparison.passed
    assert all(cost.gradient_error > 1e-4 for cost in comparison.constructions.values())
    assert "THE GRADIENT IS WRONG" in str(comparison)
    monkeypatch.setitem(ELEMENTS, "tanh", wrong_tanh(2))
    assert cli("compare", "tanh").status == 1


@pytest.mark.parametrize(
    "function",
    [
        lambda x: abs(x),
        lambda x: sd.maximum(x, 0.5) * sd.floor(1000 * x),
        lambda x: 1e9 + sd.sin(x) * 1e6,
        lambda x: sd.tanh(3000 * x),
        lambda x: 1e-12 * x**3,
        lambda x: 2**x + (x * x + 1) ** -1.5 + (x * x + 1) ** 0.3,
        lambda x, y: sd.where((x > 0) & (y != 1) | (x == y), sd.log(x), y / 3 - x),
    ],
)
def test_kinks_steps_and_extreme_scales_raise_no_alarm(function):
    assert sd.check(sd.element(function))


def test_rules_compute_what_python_does():
    rule = sd.element(
        lambda x, y: 2**x - (1 - y) ** 3 / 4 + x**0.5 + x**-2 + x**1.7 + abs(-y) + 3 / y
    )
    x, y = 1.3, 0.4
    expected = 2**x - (1 - y) ** 3 / 4 + x**0.5 + x**-2 + x**1.7 + y + 3 / y
    assert rule(x, y) == pytest.approx(expected, rel=1e-14)


@pytest.mark.parametrize("width", [2, 3000])
def test_relus_and_maxima_exactly_at_their_kinks_raise_no_alarm(width):
    net = sd.Builder()
    x, zeros = net.input("x", width), net.parameter("zeros", np.zeros(width))
    kinked = net.apply(sd.relu, net.synapse(zeros, x))
    net.output("y", net.adder(x, net.apply(sd.maximum, kinked, zeros)))
    comparison = sd.compare(net.build())
    assert max(cost.gradient_error for cost in comparison.constructions.values()) < 1e-8


def test_a_vanishing_gradient_raises_no_alarm():
    network = sd.load("4-8-3").with_parameters({"layer1.bias": 17, "layer2.weight": 1})
    assert sd.compare(network).passed


@pytest.mark.parametrize("small", [1e-6, 1e-9])
def test_a_tiny_weight_that_a_large_one_makes_up_for_raises_no_alarm(small):
    def network(converter):
        net = sd.Builder()
        faint = net.synapse(net.parameter("w", small), net.input("x"))
        net.output("y", net.apply(converter, net.synapse(net.parameter("v", 1 / small), faint)))
        return net.build()

    assert sd.compare(network(sd.tanh)).passed
    assert not sd.compare(network(wrong_tanh(1.001))).passed


def test_a_step_that_is_lost_in_rounding_does_not_excuse_a_missing_gradient():
    deaf = sd.element(lambda x: 1 + 1e-6 * x, partials=lambda x: 0)
    assert not sd.compare(deaf).passed


def test_a_narrow_domain_raises_no_alarm():
    assert sd.check(sd.element(lambda x: sd.log(x), domain=(1e-6, 1e-5)))


def test_a_rule_outside_its_domain_says_so():
    result = sd.check(sd.element(lambda x: sd.log(x)))
    assert not result
    assert "set `domain`" in " ".join(str(result).split())
    assert sd.check(sd.element(lambda x: sd.log(x), domain=(0.5, 9)))


def test_an_approximate_rule_keeps_its_partials_inside_another():
    through = sd.element(lambda x: sd.floor(x), partials=lambda x: 1, approximate=True)
    outer = sd.element(lambda x: through(x) ** 2)
    assert sd.check(outer).findings[0].verdict == "approximate"
    run = sd.simulate(outer, 3.5, backward=1)
    assert (run.outputs["y"], run.gradients["x"]) == (9, 6)


@pytest.mark.parametrize(
    ("function", "remedy"),
    [
        (lambda x: x if x > 0 else 0, "sd.where"),
        (lambda x: math.exp(x), "sd.exp"),
        (lambda x: np.tanh(x), "sd.tanh"),
    ],
)
def test_a_rule_that_cannot_be_traced_is_told_what_to_write(function, remedy):
    with pytest.raises(sd.InputError, match=remedy):
        sd.element(function)


def clipped(x, low, high):
    return sd.minimum(sd.maximum(x, low), high)


def hardswish(x):
    return x * clipped(x + 3, 0, 6) / 6


def quantised(x):
    return sd.floor(4 * x + 0.5) / 4


@pytest.mark.parametrize(
    ("value", "wrong", "right"),
    [
        (lambda x: clipped(x, 0, 6), lambda x: x > 0, lambda x: (x > 0) & (x < 6)),
        (
            hardswish,
            lambda x: (2 * x + 3) / 6,
            lambda x: sd.where(x < -3, 0, sd.where(x > 3, 1, (2 * x + 3) / 6)),
        ),
        (lambda x: sd.minimum(x * x, 1e10), lambda x: 2 * x, lambda x: 2 * x * (abs(x) < 1e5)),
        (lambda x: sd.where(abs(x - 50) < 1e-3, 0, x), lambda x: 1, lambda x: abs(x - 50) >= 1e-3),
        (lambda x: x, lambda x: x > -700, lambda x: 1),
        (
            lambda a, b: sd.where((a > 40) & (b < -9), a, b),
            lambda a, b: (0, 1),
            lambda a, b: ((a > 40) & (b < -9), (a <= 40) | (b >= -9)),
        ),
        (
            lambda x: x - sd.floor(x / 20 + 0.5) * x,
            lambda x: 1,
            lambda x: 1 - sd.floor(x / 20 + 0.5),
        ),
    ],
    ids=["relu6", "hardswish", "far", "narrow", "in the slope", "corner", "step"],
)
def test_both_sides_of_every_threshold_are_looked_at(value, wrong, right):
    assert not sd.check(sd.element(value, partials=wrong))
    assert sd.check(sd.element(value, partials=right))


def test_a_failure_shows_the_range_both_slopes_and_a_plot(tmp_path):
    result = sd.check(sd.element(lambda x: clipped(x, 0, 6), partials=lambda x: x > 0))
    text = " ".join(str(result).split())
    assert re.search(r"x from -3 to 1[012]", text)
    assert re.search(r"at x = (\d|1\d)[.\d]*, the rule gives 1 and differences give 0", text)
    assert len(result.plot(tmp_path / "slopes.png").axes[1].lines) == 3


@pytest.mark.parametrize(
    ("value", "slope"),
    [
        (quantised, lambda x: 1),
        (lambda x: sd.floor(x / 100 + 0.5), lambda x: 0.01),
        (lambda x: quantised(sd.sin(x)), lambda x: sd.sin(x + math.pi / 2)),
        (lambda x: x > 0, lambda x: abs(x) < 1),
        (lambda x: x > 0, lambda x: 1.15 * sd.exp(-2 * x * x) - 0.05 * sd.exp(-x * x / 18)),
    ],
)
def test_an_approximate_slope_must_point_downhill(value, slope):
    assert sd.check(sd.element(value, partials=slope, approximate=True))
    wrong = sd.check(sd.element(value, partials=lambda x: -1 * slope(x), approximate=True))
    assert not wrong
    assert "points uphill" in str(wrong)


def test_a_learned_step_size_passes():
    def steps(x, size):
        return clipped(sd.floor(x / size + 0.5), -8, 7)

    def partials(x, size):
        inside = (x / size > -8) & (x / size < 7)
        return inside, steps(x, size) - inside * x / size

    options = {"partials": partials, "approximate": True, "domain": {"size": (0.05, 1)}}
    assert sd.check(sd.element(lambda x, size: size * steps(x, size), **options))


def test_training_and_compare_name_a_wrong_rule():
    network = sd.load("4-8-3", sd.element(quantised, partials=lambda x: -1, approximate=True))
    training = sd.train(network, "iris", epochs=1)
    assert "quantised: the derivative points uphill" in training.advice
    assert training.diagnosis["layer1"].gradient_angle is None
    assert not sd.compare(network).passed


@pytest.mark.parametrize("name", LOSSES)
def test_every_built_in_loss_passes(name):
    assert sd.check(loss=name)


def test_an_evaluator_is_checked_far_from_its_target_too():
    def huber(y, target):
        miss = abs(y - target)
        return np.where(miss < 5, miss**2 / 2, 5 * miss - 12.5).sum()

    assert sd.check(sd.evaluator(lambda y, t: (huber(y, t), np.clip(y - t, -5, 5))))
    assert not sd.check(sd.evaluator(lambda y, t: (huber(y, t), y - t)))
    assert sd.check(sd.evaluator(lambda y, t: (-t @ np.log(y), -t / y)))
    assert not sd.check(sd.evaluator(lambda y, t: (-t @ np.log(y), t / y)))


def test_an_evaluator_in_float32_is_judged_as_such():
    def squares(slope):
        return sd.evaluator(lambda y, t: (((d := np.float32(y - t)) ** 2).sum(), slope * d))

    assert sd.check(squares(2))
    assert not sd.check(squares(2.1))


@pytest.mark.parametrize("bits", [None, 12])
@pytest.mark.parametrize(
    "make",
    [
        lambda k: sd.loss(lambda y, t: (y - t) ** 2 / 2, partials=lambda y, t: y - k * t),
        lambda k: sd.evaluator(lambda y, t: ((y - t) @ (y - t) / 2, y - k * t)),
    ],
    ids=["traced", "plain"],
)
def test_training_names_a_wrong_loss(make, bits):
    right, wrong = (sd.train("4-3", "iris", epochs=1, loss=make(k), bits=bits) for k in (1, 2))
    assert "fails `check`" in wrong.advice
    assert wrong.diagnosis["layer1"].gradient_angle is None
    assert "check" not in (right.advice or "")
