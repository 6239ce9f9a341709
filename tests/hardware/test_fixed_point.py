"""Fixed point, against APyTypes and against the real functions."""

import numpy as np
import pytest

import selfdual as sd
from selfdual.wiring.constructions import PLAIN

ROUNDINGS = {
    "half-even": "RND_CONV",
    "half-up": "RND",
    "half-away": "RND_INF",
    "floor": "TRN",
    "toward-zero": "TRN_ZERO",
}
OVERFLOWS = {"saturate": "SAT", "wrap": "WRAP"}
WORDS = np.arange(-32, 32) / 8  # all of 6.3


def chip(fixed, **numbers):
    return {"numbers": {"fixed": fixed, **numbers}}


@pytest.fixture
def apy():
    return pytest.importorskip("apytypes", reason="APyTypes is not installed")


def apart(part, size):
    """Many elements that have nothing to do with one another."""
    net = sd.Builder()
    operands = [net.input(name, size) for name in part.operands]
    net.output("y", net.apply(part, *operands))
    return net.build()


@pytest.mark.parametrize("overflow", OVERFLOWS)
@pytest.mark.parametrize("rounding", ROUNDINGS)
def test_all_six_bit_products_and_sums_match_apytypes(rounding, overflow, engine, apy):
    net = sd.Builder()
    x1, x2 = net.input("a", (64, 1)), net.input("b", 64)
    net.output("product", net.multiplier(x1, x2))
    net.output("sum", net.adder(x1, x2))
    hardware = chip("6.3", rounding=rounding, overflow=overflow)
    inputs = {"a": WORDS, "b": WORDS}
    run = sd.simulate(net.build(), inputs, forward_only=True, hardware=hardware, engine=engine)

    a, b = (apy.APyFixedArray.from_float(each, 3, 3) for each in np.meshgrid(WORDS, WORDS))
    overflows = 0
    for name, exact in {"product": a * b, "sum": a + b}.items():
        expected = exact.cast(
            3,
            3,
            getattr(apy.QuantizationMode, ROUNDINGS[rounding]),
            getattr(apy.OverflowMode, OVERFLOWS[overflow]),
        ).to_numpy()
        np.testing.assert_array_equal(run.outputs[name][0], expected)
        overflows += np.sum(
            exact.cast(8, 3, getattr(apy.QuantizationMode, ROUNDINGS[rounding])).to_numpy()
            != expected
        )
    assert sum(run.overflows.values()) == overflows


@pytest.mark.parametrize("rounding", ROUNDINGS)
def test_backward_products_match_apytypes(rounding, apy):
    g, x = (each.ravel() for each in np.meshgrid(WORDS, WORDS))
    hardware = chip("6.3", rounding=rounding)
    run = sd.simulate("multiplier", {"x1": 0, "x2": x}, backward=g, hardware=hardware)
    exact = apy.APyFixedArray.from_float(g, 3, 3) * apy.APyFixedArray.from_float(x, 3, 3)
    expected = exact.cast(
        3, 3, getattr(apy.QuantizationMode, ROUNDINGS[rounding]), apy.OverflowMode.SAT
    ).to_numpy()
    np.testing.assert_array_equal(run.gradients["x1"], expected)


def test_ten_bits_saturate_just_below_eight(engine):
    options = {"hardware": chip("10.6"), "engine": engine, "forward_only": True}
    assert sd.simulate("relu", 8.99, **options).outputs["y"] == [7.984375]
    assert sd.simulate("adder", {"x1": 4.5, "x2": 4.49}, **options).outputs["y"] == [7.984375]


@pytest.mark.parametrize("sign", [1, -1])
def test_stochastic_rounding_is_unbiased(sign, engine):
    inputs = {"x1": np.full((40, 50), sign * 3 / 8), "x2": 1 / 8}  # 3/8 of the last bit
    hardware = chip("6.3", rounding="stochastic")
    run = sd.simulate(
        apart(sd.multiplier, 50), inputs, forward_only=True, hardware=hardware, engine=engine
    )
    bits = sign * run.outputs["y"] * 8
    assert set(bits.flat) == {0, 1}
    assert bits.mean() == pytest.approx(3 / 8, abs=3.5 * np.sqrt(3 / 8 * 5 / 8 / bits.size))
    # Neither one element nor one sample keeps to the same draw.
    assert max(bits.mean(0).std(), bits.mean(1).std()) < 0.12


def test_stochastic_rounding_keeps_updates_that_nearest_loses():
    net = sd.Builder()
    net.output("y", net.synapse(net.parameter("w", np.zeros(400)), net.input("x")))
    data = np.ones((10, 1)), np.full((10, 400), 4.0)  # each update is 1/16 of the last bit
    options = {"rate": 2.0**-10, "epochs": 1, "scale": False, "test_share": 0, "engine": "compiled"}
    moved = {
        mode: sd.train(net.build(), data, hardware=chip("8.4", rounding=mode), **options).weights
        for mode in ("half-even", "stochastic")
    }
    assert not moved["half-even"]["w"].any()
    assert moved["stochastic"]["w"].mean() == pytest.approx(10 * 4 * 2.0**-10, rel=0.2)


MIXED = {"signals": "10.6", "gradients": "14.11", "weights": "12.9"}


@pytest.mark.parametrize(
    ("numbers", "activation", "optimiser"),
    [
        ({"fixed": "16.12"}, "tanh", "sgd"),
        ({"fixed": "8.4", "rounding": "floor", "overflow": "wrap"}, "gelu", "sgd"),
        (MIXED | {"rounding": "half-away"}, "rational", "momentum"),
        (MIXED | {"rounding": "toward-zero"}, "sigmoid", "adam"),
    ],
)
def test_the_constructions_learn_the_same_bits(numbers, activation, optimiser):
    network, x = sd.load("3-5-3", activation), np.random.default_rng(0).normal(size=(40, 3))
    options = {"hardware": {"numbers": numbers}, "optimiser": optimiser, "engine": "compiled"}
    first, *others = (
        sd.train(network, (x, x.argmax(1)), construction=name, epochs=10, batch=2, **options)
        for name in PLAIN
    )
    learned = first.network.flat_parameters()
    assert np.abs(learned - network.flat_parameters()).max() > 0.2
    for other in others:
        np.testing.assert_array_equal(other.network.flat_parameters(), learned)


@pytest.mark.parametrize("fixed", ["8.4", "12.8", "16.12", "24.20"])
@pytest.mark.parametrize(
    ("rule", "low", "high"),
    [
        (sd.tanh, -8, 7.9),
        (sd.sigmoid, -8, 7.9),
        (sd.gelu, -8, 7.9),
        (sd.exp, -8, 1),
        (sd.log, 0.5, 7.9),
        (sd.sqrt, 0.25, 7.9),
    ],
    ids=lambda each: getattr(each, "name", ""),
)
def test_converters_and_their_slopes_are_right_to_the_last_bits(rule, low, high, fixed):
    options = {"backward": 1, "engine": "compiled"}
    run = sd.simulate(rule, np.linspace(low, high, 4001), hardware=chip(fixed), **options)
    exact, last_bit = (
        sd.simulate(rule, run.inputs["x"], **options),
        2.0 ** -int(fixed.split(".")[1]),
    )
    assert np.abs(run.outputs["y"] - exact.outputs["y"]).max() <= 1.25 * last_bit
    assert np.abs(run.gradients["x"] - exact.gradients["x"]).max() <= 2 * last_bit
