"""Formats by layer, of products and of updates, against APyTypes and across constructions."""

import numpy as np
import pytest
from random_networks import random_netlist, random_numbers

import selfdual as sd
from selfdual.hardware import draws
from selfdual.wiring.constructions import CONSTRUCTIONS

LAYERS = {
    "input": {"signals": "7.5", "gradients": "6.6"},
    "layer1": {"signals": "8.5", "gradients": "8.9", "weights": "10.8"},
    "layer2": {"signals": "9.7", "gradients": "7.5", "weights": "12.10"},
}
X, TARGETS = np.split(np.random.default_rng(0).uniform(-1.9, 1.9, (12, 5)), [3], axis=1)


def chip(**numbers):
    return {"numbers": {"fixed": "16.12", **numbers}}


@pytest.mark.parametrize("products", [None, "11.8", "exact"])
def test_online_training_matches_apytypes(products, construction, engine):
    apy = pytest.importorskip("apytypes", reason="APyTypes is not installed")
    modes = apy.QuantizationMode

    def cast(value, text, mode=modes.RND_CONV):
        bits, fraction = map(int, text.split("."))
        return value.cast(bits - fraction, fraction, mode, apy.OverflowMode.SAT)

    def loaded(values, text):
        return cast(apy.APyFixedArray.from_float(values, 8, 50), text)

    def term(product, usual):
        return product if products == "exact" else cast(product, products or usual)

    def layer(x, w, b, form):
        return cast(term(w * x.T, form).sum(1).reshape((-1, 1)) + b, form)

    def stepped(weight, gradient, form):
        rate = apy.APyFixed.from_float(0.25, 2, 2)
        return cast(weight - cast(gradient * rate, f"32.{form.split('.')[1]}", modes.TRN), form)

    network, (first, one, two) = sd.load("3-4-2", activation="relu"), LAYERS.values()
    w1, b1, w2, b2 = (
        loaded(value.reshape(len(value), -1), LAYERS[name[:6]]["weights"])
        for name, value in network.parameters.items()
    )
    for row, target in zip(X, TARGETS, strict=True):
        x = loaded(row[:, None], first["signals"])
        total = layer(x, w1, b1, one["signals"])
        is_on = loaded(1.0 * (total.to_numpy() > 0), "2.0")
        hidden = cast(total * is_on, one["signals"])
        y = layer(hidden, w2, b2, two["signals"])
        g2 = cast(y - loaded(target[:, None], two["signals"]), two["gradients"])
        returned = term(w2 * g2, one["gradients"]).sum(0).reshape((-1, 1))
        g1 = cast(cast(returned, one["gradients"]) * is_on, one["gradients"])
        w2 = stepped(w2, term(g2 * hidden.T, two["gradients"]), two["weights"])
        w1 = stepped(w1, term(g1 * x.T, one["gradients"]), one["weights"])
        b1, b2 = stepped(b1, g1, one["weights"]), stepped(b2, g2, two["weights"])

    options = {"scale": False, "shuffle": False, "test_share": 0, "epochs": 1, "rate": 0.25}
    hardware = chip(layer=LAYERS, products=products, update_rounding="floor")
    training = sd.train(
        network,
        (X, TARGETS),
        hardware=hardware,
        construction=construction,
        engine=engine,
        **options,
    )
    for found, expected in zip(training.weights.values(), (w1, b1, w2, b2), strict=True):
        np.testing.assert_array_equal(found.ravel(), expected.to_numpy().ravel())


@pytest.mark.parametrize("seed", range(16))
def test_every_construction_has_the_same_words_even_when_rounding_at_random(seed):
    netlist = random_netlist(seed)
    numbers = random_numbers(seed, netlist) | {"rounding": "stochastic"}
    x = np.random.default_rng(seed).normal(size=(3, *netlist.inputs["x"]))
    first, *others = (
        sd.simulate(netlist, x, hardware={"numbers": numbers}, construction=name, seed=seed)
        for name in CONSTRUCTIONS
    )
    for run in others:
        np.testing.assert_equal((run.outputs, run.gradients), (first.outputs, first.gradients))


def test_wires_and_stored_bits_follow_the_formats():
    """Each of a 2-1 layer's two synapses has two links in and one out. Bias and sum make eight."""
    layers = {"input": {"fixed": "4.2"}, "layer1": {"fixed": "6.3", "weights": "10.8"}}
    cost = sd.compare("2-1", hardware=chip(layer=layers), constructions="paired")["paired"]
    forward, backward = 2 * (4 + 10 + 6) + 10 + 6, 2 * (4 + 6 + 6) + 6 + 6
    assert (cost.wires, cost.stored_bits) == (forward + backward + 16, 2 * (4 + 10) + 10)
    exact = sd.compare("2-1", hardware=chip(layer=layers, products="exact"), constructions="paired")
    assert exact["paired"].wires - cost.wires == 2 * (14 - 6) + 2 * (10 - 6)


def test_later_tables_win_and_a_plain_format_replaces_them_all():
    layers = {"*": {"fixed": "8.6"}, "layer1": {"signals": "4.0"}}
    hardware = sd.Hardware.of(chip(layer=layers))
    options = {"parameters": {"layer1.weight": 1, "layer1.bias": 0}, "forward_only": True}
    assert sd.simulate("1-1", [0.7], hardware=hardware, **options).outputs["y"] == 1
    assert not hardware.changed({"numbers": {"fixed": "12.8"}}).numbers.layer


@pytest.mark.parametrize(
    ("numbers", "message"),
    [
        ({"layer": {"layer3": {"signals": "8.4"}}}, "Unknown layer 'layer3'"),
        ({"layer": {"layer1": {"signal": "8.4"}}}, "Did you mean 'signals'"),
        ({"layer": {"layer1": {"signals": "float64"}}}, "One layer cannot be in float64"),
        ({"layer": {"layer1": {"gradients": "8.30"}}}, "make 34 bits together"),
        ({"fixed": None, "layer": {"layer1": {"fixed": "8.4"}}}, "Give `fixed` too"),
        ({"products": "none"}, 'or "exact"'),
        ({"fixed": "32.16", "products": "exact"}, "the limit is 48"),
    ],
)
def test_impossible_formats_are_refused(numbers, message):
    with pytest.raises(sd.InputError, match=message):
        sd.simulate("2-2-1", hardware=chip(**numbers))


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"loss": "absolute-error", "target": [[1.75, -2]]}, [0, 0]),
        ({"loss": "binary-cross-entropy", "target": [[1, 0]]}, [0, 0]),
        ({"loss": "binary-cross-entropy", "target": [[0, 1]]}, [0.75, -1]),
        ({"backward": [[-1, 1]]}, [-1, 1]),
    ],
)
def test_an_output_at_its_limit_is_pushed_only_inward(options, expected, construction, engine):
    net = sd.Builder()
    net.output("y", net.input("x", 2))
    settings = {"hardware": chip(fixed="4.2"), "construction": construction, "engine": engine}
    run = sd.simulate(net.build(), [[1.75, -2]], **settings, **options)
    assert run.gradients["x"].tolist() == [expected]


def test_an_output_that_wraps_has_no_limit():
    net = sd.Builder()
    net.output("y", net.input("x"))
    hardware = chip(fixed="4.2", overflow="wrap")
    run = sd.simulate(
        net.build(), [1.75], target=[1], loss="binary-cross-entropy", hardware=hardware
    )
    assert run.gradients["x"] == -0.25


def test_draws_are_uniform_and_unrelated_from_sample_to_sample_and_site_to_site():
    samples, sites = np.arange(2**15), draws.site(0, draws.Purpose.ROUNDING, np.arange(4))
    found = draws.rounding_draw(draws.site_stream(sites[:, None], samples), draws.salt(7)) / 2**32
    counts = np.histogram(found, 64, (0, 1))[0]
    assert ((counts - 2048) ** 2 / 2048).sum() < 110  # χ² with 63 degrees of freedom
    rows = np.vstack([found[:, 2:], found[0, 1:-1], found[0, :-2]])
    assert np.abs(np.corrcoef(rows) - np.eye(6)).max() < 0.025


def test_a_long_sum_of_randomly_rounded_products_is_right_on_average_and_no_noisier_than_chance():
    options = {"parameters": {"layer1.weight": 0.25, "layer1.bias": 0}, "forward_only": True}
    hardware = chip(fixed="12.2", rounding="stochastic")
    y = sd.simulate("256-1", np.full((2000, 256), 0.25), hardware=hardware, **options).outputs["y"]
    chance = 0.25 * (256 * 0.25 * 0.75) ** 0.5
    assert y.mean() == pytest.approx(16, abs=0.15) and y.std() < 1.3 * chance
