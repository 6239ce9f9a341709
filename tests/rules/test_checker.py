"""The checker has to object to wrong rules, and to nothing else."""

import math

import numpy as np
import pytest

import selfdual as sd
from selfdual.elements.catalogue import ELEMENTS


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
