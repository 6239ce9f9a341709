"""One fact about the hardware in each test, on circuits small enough for paper."""

from dataclasses import replace

import jax
import numpy as np
import pytest
from jax_oracle import assert_close, function_of, random_point
from random_networks import random_netlist

import selfdual as sd
from selfdual.rules import converters
from selfdual.wiring.circuit import UNCONNECTED


@pytest.mark.parametrize(
    ("element", "given", "output", "gradients"),
    [
        ("synapse", {"x": 2}, 1, {"x": 5, "weight": 20}),
        ("multiplier", {"x1": 2, "x2": -3}, -6, {"x1": -30, "x2": 20}),
        ("adder", {"x1": 2, "x2": -3}, -1, {"x1": 10, "x2": 10}),
        ("tanh", {"x": 0}, 0, {"x": 10}),
        ("sigmoid", {"x": 0}, 0.5, {"x": 2.5}),
        ("sigmoid", {"x": -1000}, 0, {"x": 0}),
        ("relu", {"x": 3}, 3, {"x": 10}),
        ("relu", {"x": 0}, 0, {"x": 0}),
        ("leaky_relu", {"x": -100}, -1, {"x": 0.1}),
        ("rational", {"x": -3}, -0.75, {"x": 10 / 16, "alpha": 30 / 16}),
        ("quotient", {"x1": 1, "x2": 2}, 0.5, {"x1": 5, "x2": -2.5}),
        ("maximum", {"x1": 2, "x2": 2}, 2, {"x1": 10, "x2": 0}),
        ("minimum", {"x1": 2, "x2": 2}, 2, {"x1": 10, "x2": 0}),
    ],
)
def test_an_element_by_hand(element, given, output, gradients, construction, engine):
    run = sd.simulate(element, given, backward=10, construction=construction, engine=engine)
    assert run.outputs == {"y": output}
    assert run.gradients == gradients


@pytest.mark.parametrize(
    ("rule", "operands", "value", "partials"),
    [
        (converters.leaky(0.25), [0], 0, [0.25]),
        (converters.gelu, [1], 0.8413447460685429, [1.0833154705876864]),  # Φ(1), Φ(1) + φ(1)
        (converters.inverse_deviation(1), [3], 0.5, [-1 / 16]),
        (converters.sin, [-20], -0.9129452507276277, [0.40808206181339196]),
        (converters.less, [2, 2], 0, [0, 0]),
        (converters.at_most, [2, 2], 1, [0, 0]),
        (converters.absolute, [-2], 2, [-1]),
        (converters.absolute, [0], 0, [0]),
        (converters.stop_gradient, [1.5], 1.5, [0]),
        (converters.power(3), [-2], -8, [12]),
        (converters.power(17), [-2], -(2**17), [17 * 2**16]),
        (converters.power(-20), [-2], 2**-20, [20 * 2**-21]),
        (converters.power(18), [0], 0, [0]),
        (converters.power(1.5), [4], 8, [3]),
        (converters.power(1.5), [0], 0, [0]),
        (converters.power(2.3), [0], 0, [0]),
    ],
    ids=lambda each: getattr(each, "name", None),
)
def test_a_converter_by_hand(rule, operands, value, partials, engine):
    run = sd.simulate(
        rule, dict(zip(rule.operands, operands, strict=True)), backward=1, engine=engine
    )
    assert run.outputs["y"] == pytest.approx([value], rel=1e-14)
    assert np.ravel([*run.gradients.values()]) == pytest.approx(partials, rel=1e-14)


def test_a_branch_point_adds_going_backward(construction, engine):
    run = sd.simulate(
        "branch", 2, backward={"y1": 3, "y2": 4}, construction=construction, engine=engine
    )
    assert (run.outputs, run.gradients) == ({"y1": 2, "y2": 2}, {"x": 7})


def test_the_onnx_standards_gradient_case(construction, engine):
    net = sd.Builder()
    a, b = net.input("a"), net.input("b")
    net.output("d", net.multiplier(net.adder(a, b), a))
    circuit = sd.wire(net.build(), construction)
    run = sd.simulate(circuit, {"a": 1, "b": 2}, backward=1, engine=engine)
    assert (run.outputs, run.gradients) == ({"d": 3}, {"a": 4, "b": 1})


def test_outputs_can_have_the_names_of_the_evaluators_own_signals(construction, engine):
    net, names = sd.Builder(), ["y", "dF/dy", "target of y", "release strobe"]
    x = net.input("x", 4)
    for name, signal in zip(names, net.apply(sd.relu, x), strict=True):
        net.output(name, signal)
    run = sd.simulate(net.build(), [1, 2, 3, 4], construction=construction, engine=engine)
    assert run.gradients["x"].tolist() == [[1, 2, 3, 4]]


def test_an_adder_waits_for_its_slowest_input(engine):
    net = sd.Builder()
    x = net.input("x")
    net.output("y", net.adder(net.apply(sd.tanh, x), net.input("quick")))
    hardware = {"delay": {"element": {"tanh": {"convert": 20, "link": 3}}}}
    run = sd.simulate(net.build(), hardware=hardware, forward_only=True, engine=engine)
    assert run.ticks == 1 + 20 + 3 + 1 + 1
    assert run.trace.stored.values == 1  # the quick term, waiting


def test_what_is_computed_from_parameters_alone_is_ready_before_tick_0(engine):
    net = sd.Builder()
    weight = net.apply(sd.exp, net.parameter("w", 0.0))
    net.output("y", net.synapse(weight, net.input("x")))
    run = sd.simulate(net.build(), [2, 3], backward=1, engine=engine)
    assert run.trace.schedule.forward_ticks == 4
    assert run.gradients["w"] == 5  # summed over the samples
    assert run.gradients["x"].tolist() == [1, 1]


def test_unread_inputs_and_ignored_outputs_have_gradient_0(construction, engine):
    net = sd.Builder()
    a, b, unread = net.input("a"), net.input("b"), net.input("unread")
    net.apply(sd.tanh, unread)
    net.output("wanted", a)
    net.output("ignored", b)
    network = net.build()
    assert len(network.source) == 2
    run = sd.simulate(
        network, [1, 2, 3], target={"wanted": 5}, construction=construction, engine=engine
    )
    assert run.gradients == {"a": -4, "b": 0, "unread": 0}


@pytest.mark.parametrize("seed", range(8))
def test_random_networks_match_jax(seed, construction, engine):
    network = random_netlist(seed)
    inputs, backward, variables = random_point(network, seed)
    outputs, pull_back = jax.vjp(function_of(network), variables)
    run = sd.simulate(network, inputs, backward=backward, construction=construction, engine=engine)
    assert_close(run.outputs, outputs)
    assert_close(run.gradients, pull_back({n: np.asarray(g) for n, g in backward.items()})[0])


@pytest.mark.parametrize(
    ("construction", "link"),
    [("loaded", "tanh.dual.dy/dx"), ("unified", "tanh.times_x.dy/dx"), ("loaded", "tanh.control")],
)
def test_a_cut_derivative_link_stops_the_gradients_behind_it(construction, link, engine):
    circuit = sd.wire("chain", construction)
    whole = sd.simulate(circuit, 1.0, engine=engine)
    cut = sd.simulate(circuit, 1.0, hardware={"imperfections": {"cut": [link]}}, engine=engine)
    assert whole.gradients["w1"] != 0
    assert cut.gradients == {"x": 0, "w1": 0, "w2": whole.gradients["w2"]}
    assert (cut.outputs, cut.ticks) == (whole.outputs, whole.ticks)


def test_one_cut_link_in_a_fused_layer_changes_only_its_own_gradient(engine):
    circuit = sd.wire("20-20", "unified")
    flaws = {"imperfections": {"cut": ["layer1.synapse[3,17].times_weight.dy/dweight"]}}
    whole, cut = (sd.simulate(circuit, hardware=h, engine=engine) for h in (None, flaws))
    changed = np.argwhere(whole.gradients["layer1.weight"] != cut.gradients["layer1.weight"])
    assert changed.tolist() == [[3, 17]]


def test_a_stalled_run_says_who_waits_for_what(engine):
    circuit = sd.wire("chain", "loaded")
    source = circuit.source.copy()
    source[circuit.select_links("tanh.dual.dy/dx")] = UNCONNECTED
    with pytest.raises(sd.StallError) as stall:
        sd.simulate(replace(circuit, source=source), engine=engine)
    assert str(stall.value).startswith(
        "The loaded circuit stalled:\n"
        "  'tanh.dual' waits for 'dy/dx' from nothing: it is not connected"
    )


def test_a_chain_far_deeper_than_pythons_stack(construction, engine):
    net, depth = sd.Builder(), 3000
    x = net.input("x")
    for _ in range(depth):
        x = net.apply(sd.relu, x)
    net.output("y", x)
    run = sd.simulate(net.build(), 2, backward=3, construction=construction, engine=engine)
    assert (run.outputs, run.gradients) == ({"y": 2}, {"x": 3})
    assert run.trace.schedule.forward_ticks == 1 + depth * (9 if construction == "loaded" else 5)


def test_values_that_were_not_probed_are_found_with_the_same_draws(engine, monkeypatch):
    network, samples = random_netlist(2), 5
    inputs = np.random.default_rng(0).normal(size=(samples, *network.inputs["x"]))
    hardware = {
        "numbers": {"fixed": "8.5", "rounding": "stochastic"},
        "imperfections": {"forward_noise": 0.1},
    }
    recorded = sd.simulate(network, inputs, hardware=hardware, engine=engine)
    monkeypatch.setattr("selfdual.api.simulation.RECORD_ALL_UP_TO", 0)
    unprobed = sd.simulate(network, inputs, hardware=hardware, engine=engine)
    inlets = recorded.job.probes
    assert len(inlets) and not len(unprobed.job.probes)
    np.testing.assert_array_equal(
        unprobed.values(inlets, slice(2, 4)), recorded.values(inlets)[2:4]
    )
