"""Users' own constructions, wherever a built-in one serves."""

from functools import partial

import numpy as np
import own_constructions
import pytest
from own_constructions import OWN, converters_apart, roundabout, sign_feedback, stored_slopes
from random_graphs import random_graph
from verilog_tools import assert_passes

import selfdual as sd

FIXED = {"numbers": {"fixed": "16.12"}}
MIXED = {
    "numbers": {"signals": "10.6", "gradients": "12.10", "weights": "14.11", "products": "exact"}
}
each_own = pytest.mark.parametrize("own", OWN, ids=str)


def test_a_link_is_two_way_only_if_both_its_ends_are():
    roles = sd.compare("chain", constructions=converters_apart)["converters-apart"].links_by_role
    assert roles == {"two-way": 4, "forward": 2, "backward": 2, "tap": 1}


def test_a_stored_slope_moves_its_delay_to_the_forward_wave():
    usual, own = sd.compare(
        "chain", constructions=["self-dual", stored_slopes]
    ).constructions.values()
    assert (own.links, own.round_trip_ticks) == (usual.links, usual.round_trip_ticks)
    assert own.forward_ticks == usual.forward_ticks + 4


@pytest.mark.parametrize("seed", range(3))
def test_the_exact_ones_agree_with_finite_differences(seed, engine):
    exact = [stored_slopes, converters_apart, roundabout]
    comparison = sd.compare(random_graph(seed, 3), constructions=exact, engine=engine)
    assert max(cost.gradient_error for cost in comparison.constructions.values()) < 1e-6


def test_sign_feedback_is_what_numpy_gives(engine):
    network, x = sd.load("3-4-2"), np.array([0.3, -0.7, 0.2])
    run = sd.simulate(network, x, backward=[1, -2], construction=sign_feedback, engine=engine)
    w = network.parameters
    hidden = np.tanh(w["layer1.weight"] @ x + w["layer1.bias"])
    expected = np.array([1, -2]) @ np.sign(w["layer2.weight"]) * (1 - hidden**2)
    assert run.gradients["layer1.bias"] == pytest.approx(expected)


def test_only_one_that_says_so_may_be_inexact():
    cost = (honest := sd.compare("4-6-3", constructions=sign_feedback))["sign-feedback"]
    assert honest.passed
    assert 5 < cost.gradient_angle < 90
    assert not sd.compare("4-6-3", constructions=sd.construction(sign_feedback.wire)).passed


@each_own
@pytest.mark.parametrize("hardware", [FIXED, MIXED], ids=["16.12", "mixed"])
def test_its_verilog_trains_as_simulated(own, hardware, tmp_path):
    sd.export_verilog("2-3-2", tmp_path, construction=own, hardware=hardware, rate=0.25)
    assert_passes(tmp_path)


@each_own
def test_it_is_drawn_and_counted_at_any_size(own, tmp_path):
    sd.compare("2-2-1", constructions=own).report(tmp_path / "page.html")
    assert own.name in (tmp_path / "page.html").read_text("utf-8")
    assert not sd.compare("2000-2000-10", constructions=own).to_json()["run"]


def test_a_sweep_takes_it_as_an_object_or_from_a_file():
    from_file = f"{own_constructions.__file__}:sign_feedback"
    grid = {"network": "3-4-2", "construction": [converters_apart, from_file]}
    rows = sd.sweep({"command": "compare", "grid": grid}, workers=1).to_json()
    assert [row["construction"] for row in rows] == ["converters-apart", "sign-feedback"]
    alone = sd.compare("3-4-2", constructions=[converters_apart, sign_feedback]).constructions
    assert [row["links"] for row in rows] == [cost.links for cost in alone.values()]


@each_own
def test_a_saved_run_keeps_it_as_data(own, tmp_path):
    data = np.random.default_rng(0).normal(size=(20, 3)), np.arange(20) % 2
    train = partial(sd.train, "3-4-2", data, engine="compiled")
    whole = train(construction=own, epochs=2)
    train(construction=own, epochs=1, out=tmp_path)
    resumed = train(epochs=2, out=tmp_path, resume=True)
    assert (resumed.network.flat_parameters() == whole.network.flat_parameters()).all()
    assert sd.wire(tmp_path, prune=True).links == sd.wire("3-4-2", own, prune=True).links
    other = sd.construction(lambda element: element.work_back(), name=own.name)
    with pytest.raises(sd.InputError, match="another construction"):
        train(construction=other, epochs=3, out=tmp_path, resume=True)


def forgets_x(element):
    back = element.backward()
    element.send_back("weight", back.product(element.gradient, element.operands["x"]))


def sends_a_slope(element):
    for x in element.wanted:
        element.send_back(x, element.forward().slope(x))


def sends_twice(element):
    for _ in range(2):
        element.send_back("x", element.backward().copy(element.gradient))


def looks_ahead(element):
    first, second = element.add("first"), element.add("second")
    for x in element.wanted:
        element.send_back(x, first.product(element.gradient, second.slope(x)))


def listens_twice(element):
    for x in element.wanted:
        element.send_back(x, element.add(x).copy(element.gradient))


def waits_for_itself(element):
    for x in element.wanted:
        element.send_back(x, element.forward().copy(element.gradient))


@pytest.mark.parametrize("network", ["3-2", "3000-3000"])
@pytest.mark.parametrize(
    ("wire", "message"),
    [
        (forgets_x, "No gradient goes back on the link 'layer1.synapse.x'"),
        (sends_a_slope, "link 'layer1.synapse.weight' is not made from the gradient"),
        (sends_twice, "'layer1.synapse'. Two gradients go back on the link 'x'"),
        (looks_ahead, "'layer1.synapse.first' reads the slope of 'layer1.synapse.second'"),
        (listens_twice, "'layer1.synapse.x' is its second reader"),
        (waits_for_itself, "forward step of 'layer1.synapse' would wait for its own gradient"),
        (lambda e: [*iter(e.backward, None)], "at most 1,000 calls"),
        (lambda e: e.backward("mulitply"), "Did you mean 'multiply'"),
        (lambda e: e.backward().product(e.gradient, 2), "2 is no wire"),
        (lambda e: e.gradiant, r"AttributeError.*\(test_own_constructions.py, line \d+\)"),
    ],
)
def test_a_malformed_one_is_told_where(wire, message, network):
    broken = sd.construction(lambda e: wire(e) if e.kind == "synapse" else e.work_back())
    with pytest.raises(sd.InputError, match=message):
        sd.compare(network, constructions=broken)


def test_a_bare_function_is_told_what_to_add():
    with pytest.raises(sd.InputError, match=r"@sd\.construction"):
        sd.wire("chain", forgets_x)


def scaled(factor):
    def wire(element):
        if element.name != "tanh":
            return element.work_back()
        back = element.backward()
        slope = back.apply(lambda s: factor * s, back.slope("x"))
        return element.send_back("x", back.product(element.gradient, slope))

    return sd.construction(wire)


def test_training_finds_one_that_is_inexact_without_saying_so():
    right, wrong = (sd.train("4-4-3", "iris", epochs=1, construction=scaled(k)) for k in (1, -1))
    assert "does not return the true gradient" in wrong.advice
    assert wrong.diagnosis["layer1"].gradient_angle == pytest.approx(180)
    assert "true gradient" not in (right.advice or "")
    assert sd.check(scaled(1))
    assert not sd.check(scaled(-1))


def test_a_sweep_keeps_namesakes_apart():
    grid = {"network": "3-4-2", "construction": [scaled(1), scaled(2)], "seed": [0, 1]}
    rows = sd.sweep({"command": "compare", "grid": grid}, workers=1).to_json()
    assert [row["construction"] for row in rows] == ["wire", "wire", "wire #2", "wire #2"]
