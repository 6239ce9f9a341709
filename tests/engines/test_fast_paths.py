"""Layers large enough for long rows, lists and tiles, against the reference engine."""

from dataclasses import replace
from typing import get_args

import numpy as np
import pytest
from agreement import assert_learn_alike

import selfdual as sd
from selfdual.describe import operations
from selfdual.engines import compiled
from selfdual.engines.chip import Chip
from selfdual.engines.compiled import machine
from selfdual.engines.job import Learned, TrainingJob
from selfdual.graph.nodes import Basic
from selfdual.hardware.fixed import Rounding
from selfdual.rules.updates import Optimiser
from selfdual.wiring.wired import Wiring


class Transposed(sd.Module):
    def __init__(self):
        super().__init__()
        rng = np.random.default_rng(0)
        self.first, self.second = (sd.Parameter(rng.normal(0, 0.3, s)) for s in ((19, 9), (9, 17)))

    def forward(self, x):
        return sd.relu(x @ self.first) @ self.second


def network(kind):
    mask = np.random.default_rng(0).random((12, 70)) < 0.3
    with sd.seeded(0):
        models = {
            "transposed": (Transposed(), (19,)),
            "sparse": (
                sd.Sequential(
                    sd.Linear(70, 12, mask=mask), sd.relu, sd.Linear(12, 70, mask=mask.T)
                ),
                (70,),
            ),
            "convolutional": (
                sd.Sequential(sd.Conv2d(1, 2, 2), sd.relu, sd.Conv2d(2, 1, 2, padding=1)),
                (1, 3, 19),
            ),
        }
    return sd.load("17-11-18", "relu") if kind == "dense" else sd.compile(*models[kind])


def data(netlist, samples):
    rng, (x,), (y,) = np.random.default_rng(1), netlist.inputs.values(), netlist.outputs.values()
    return rng.uniform(-3, 3, (samples, *x)), rng.uniform(-1, 1, (samples, *y))


kinds = pytest.mark.parametrize("kind", ["dense", "transposed", "sparse", "convolutional"])
NUMBERS = {
    "float64": {},
    "16 bits": {"fixed": "16.12"},
    "overflowing": {"fixed": "8.6", "rounding": "half-away"},
    "stochastic": {"fixed": "12.8", "rounding": "stochastic"},
    "wide": {"fixed": "24.20", "rounding": "half-up"},
}
numbers = pytest.mark.parametrize("numbers", NUMBERS.values(), ids=NUMBERS)


@kinds
@numbers
def test_many_samples_at_once(kind, numbers):
    netlist = network(kind)
    x, target = data(netlist, 19)
    expected, actual = (
        sd.simulate(netlist, x, target=target, hardware={"numbers": numbers}, engine=engine)
        for engine in ("reference", "compiled")
    )
    assert actual.overflows == expected.overflows
    for name, values in (expected.outputs | expected.gradients).items():
        found = (actual.outputs | actual.gradients)[name]
        np.testing.assert_allclose(found, values, rtol=0, atol=1e-12 * abs(values).max())


@kinds
@numbers
@pytest.mark.parametrize("batch", [1, 9])
def test_training(kind, numbers, batch):
    netlist = network(kind)
    rows = (each.reshape(11, -1) for each in data(netlist, 11))
    overflows_in_learning(netlist, *rows, numbers, 0.003, batch)


@numbers
def test_a_few_probes_see_fused_products_and_count_no_overflow_twice(numbers):
    netlist, links = network("dense"), ["layer1.synapse[3,*].weight", "layer2.adder[1].*"]
    x, target = data(netlist, 9)
    expected, actual = (
        sd.simulate(netlist, x, target=target, hardware={"numbers": numbers}, engine=e, probe=links)
        for e in ("reference", "compiled")
    )
    assert actual.overflows == expected.overflows
    assert actual.trace.probed.shape == (9, 2 * (17 + 12))
    np.testing.assert_allclose(actual.trace.probed, expected.trace.probed, rtol=0, atol=1e-12)


@pytest.mark.parametrize("samples", [2, 17])
def test_a_zero_gradient_times_an_infinite_input_is_not_skipped(samples):
    netlist = sd.compile(sd.Sequential(sd.exp, sd.Linear(40, 30), sd.tanh), (40,))
    x = np.zeros((samples, 40))
    x[0, 0] = 1000
    gradients = sd.simulate(netlist, x, engine="compiled").gradients
    assert np.isnan(gradients["1.weight"][:, 0]).all()
    with pytest.raises(sd.DivergenceError):
        sd.train(netlist, (x, x[:, 1:31]), rate=0.01, scale=False, test_share=0, engine="compiled")


roundings = pytest.mark.parametrize("rounding", get_args(Rounding))


@roundings
@pytest.mark.parametrize(("rate", "overflow"), [(2**-5, "saturate"), (0.75, "wrap")])
def test_hasty_updates_leave_the_same_weights(rounding, rate, overflow):
    netlist = sd.load("17-19-2", "tanh")
    x, target = data(netlist, 6)
    numbers = {"fixed": "9.7", "rounding": rounding, "overflow": overflow}
    overflows_in_learning(netlist, x * np.tile([[0.2], [0.6]], (3, 1)), target, numbers, rate)


@sd.element
def crease(x):
    return sd.where(x < 0.25, x - 0.5, x + x + x)


@sd.element
def fine_crease(x):
    return sd.where(x < 0.3, x + 0.005, 100 - x)


@pytest.mark.parametrize("rule", [crease, fine_crease], ids=lambda rule: rule.name)
@pytest.mark.parametrize("rounding", ["half-even", "stochastic"])
@pytest.mark.parametrize("weights", ["8.6", "10.8"])
def test_a_rule_that_only_chooses_and_adds(rule, rounding, weights):
    with sd.seeded(0):
        netlist = sd.compile(sd.Sequential(sd.Linear(3, 20), rule), (3,))
    x, target = data(netlist, 17)
    hardware = {"numbers": {"fixed": "8.6", "weights": weights, "rounding": rounding}}
    expected, actual = (
        sd.simulate(netlist, x, target=target, hardware=hardware, engine=engine)
        for engine in ("reference", "compiled")
    )
    assert actual.overflows == expected.overflows
    np.testing.assert_equal(
        actual.outputs | actual.gradients, expected.outputs | expected.gradients
    )


def wired(make, inputs):
    net = sd.Builder()
    net.output("y", make(net, net.input("x", inputs)))
    return net.build()


def assert_agree(netlist, samples, numbers=None, **options):
    x, hardware = data(netlist, samples)[0], {"numbers": numbers or {}}
    expected, actual = (
        sd.simulate(netlist, x, hardware=hardware, engine=engine, **options)
        for engine in ("reference", "compiled")
    )
    assert actual.overflows == expected.overflows
    for name in ("outputs", "input_gradients", "parameter_gradients"):
        found, wanted = getattr(actual.trace, name), getattr(expected.trace, name)
        np.testing.assert_allclose(found, wanted, rtol=1e-12, atol=1e-12)


@sd.element
def nudge(x):
    return x + 2**-8


@sd.element
def far_shift(x):
    return x + 2**26


@sd.element
def fibonacci(x):
    """Its last two terms saturate in the working format."""
    a, b = x, x + 0.25
    for _ in range(12):
        a, b = b, a + b
    return b - a


@sd.element
def stairs(x):
    y = x
    for step in range(8):
        y = sd.where(x < 1 - step / 4, step / 8, y)
    return y


@pytest.mark.parametrize("rule", [nudge, far_shift, fibonacci, stairs], ids=lambda rule: rule.name)
@pytest.mark.parametrize("rounding", ["half-even", "stochastic"])
def test_the_limits_of_choosing_and_adding_exactly(rule, rounding):
    """The first three are linear, so their derivatives have no operand."""
    numbers = {"fixed": "8.7", "weights": "10.9", "rounding": rounding}
    assert_agree(wired(lambda net, x: net.apply(rule, x), 5), 16, numbers)


@pytest.mark.parametrize("order", [1, -1])
def test_a_matrix_of_a_row_of_weights_and_a_row_of_signals(order):
    def make(net, x):
        rows = np.stack([net.parameter("w", np.arange(9.0)), x[:9]])
        return net.sum(net.multiplier(rows[::order], x[9:]))

    assert_agree(wired(make, 18), 9)


def test_a_row_from_the_last_weight_to_the_first_input():
    def make(net, x):
        return net.sum(np.concatenate([net.parameter("w", np.ones(16)), x]))

    assert_agree(wired(make, 16), 2, forward_only=True)


def test_windows_that_only_look_alike():
    def make(net, x):
        windows = np.tile(np.random.default_rng(0).permutation(64), (3, 4, 1))
        windows[1] = windows[1, :, ::-1]
        windows[2, -1, -1] = windows[2, -1, 0]
        sums = []
        for i, own in enumerate(windows):
            with net.layer(f"layer{i}"):
                weights = net.parameter(f"w{i}", np.linspace(-1, 1, 256).reshape(4, 64))
                sums.append(net.sum(net.synapse(weights, x[own])))
        return np.concatenate(sums)

    assert_agree(wired(make, 64), 2)


def overflows_in_learning(netlist, x, target, numbers, rate, batch=1):
    chip = Chip(Wiring(netlist), sd.Hardware.of({"numbers": numbers}))
    lesson = TrainingJob(chip, {"y": sd.squared_error}, Optimiser(rate=rate), batch)
    rows = [chip.encode(*each)[0] for each in ((x, Basic.input), (target, Basic.output))]
    weights, _ = chip.encode(netlist.flat_parameters(), Basic.parameter)
    return assert_learn_alike(lesson, weights, *rows)


@pytest.mark.parametrize("numbers", [{}, {"fixed": "12.8", "rounding": "floor"}], ids=str)
def test_long_rows_that_are_idle(numbers):
    netlist = sd.load("3-131-127-2", "relu")
    overflows_in_learning(netlist, *data(netlist, 2), numbers, 2**-4)


@pytest.mark.parametrize("rounding", ["half-even", "half-up", "floor", "toward-zero"])
@pytest.mark.parametrize("more", [{}, {"gradients": "9.5"}, {"weights": "9.5"}], ids=str)
def test_one_large_input_keeps_rows_from_being_skipped(rounding, more):
    netlist = sd.load("130-127").with_parameters({"layer1.weight": 0, "layer1.bias": 0})
    chip = Chip(
        Wiring(netlist), sd.Hardware.of({"numbers": {"fixed": "12.8", "rounding": rounding} | more})
    )
    lesson = TrainingJob(chip, {"y": sd.squared_error}, Optimiser(rate=2**-4))
    assert "busy" in compiled.code_for(lesson)
    x, target = np.full((1, 130), 0.01), np.linspace(-0.25, 0.25, 127)[None]
    x[:, -1] = -2.3
    rows = [chip.encode(*each)[0] for each in ((x, Basic.input), (target, Basic.output))]
    learned = []
    for wiring in chip.wiring, Wiring(netlist, built=chip.circuit, altered=True):  # skips nothing
        learned.append(Learned(np.zeros(131 * 127, int), np.empty((0, 0))))
        own = replace(lesson, chip=replace(chip, wiring=wiring), samples=1)
        compiled.trainer(own)(learned[-1], *rows, np.arange(1))
    assert learned[0].parameters[: 130 * 127].any()
    np.testing.assert_array_equal(learned[0].parameters, learned[1].parameters)


def test_weights_that_no_gradient_reaches_still_decay():
    net = sd.Builder()
    x = net.input("x", 3)
    for name in "yz":
        net.output(name, operations.linear(net, x, net.parameter(f"w{name}", np.ones((2, 3)))))
    chip = Chip(Wiring(net.build(), pruning=sd.Pruning(["y"])))
    lesson = TrainingJob(chip, {"y": sd.squared_error}, Optimiser(l2=0.5))
    assert_learn_alike(lesson, np.ones(12), np.ones((2, 3)), np.ones((2, 4)))


@pytest.mark.parametrize("batch", [1, 2, 4])
def test_hasty_code_gives_up_at_a_late_overflow(batch):
    netlist = sd.load("5-3")
    x, target = (each / 9 for each in data(netlist, 12))
    assert not overflows_in_learning(netlist, x, target, {"fixed": "8.6"}, 2**-3, batch).any()
    x[1], target[1] = 1.9, -1.9  # the last but one to be run
    assert overflows_in_learning(netlist, x, target, {"fixed": "8.6"}, 2**-3, batch).any()


def test_a_weight_overflows_in_its_own_layer():
    def make(net, x):
        with net.layer("store"):
            weights = net.parameter("w", np.full(4, 1.9))
        with net.layer("use"):
            return net.synapse(weights, x)

    x, target = np.full((3, 4), 0.5), np.full((3, 4), 1.9)
    assert overflows_in_learning(wired(make, 4), x, target, {"fixed": "8.6"}, 1).any()


def test_float64_batches_do_not_depend_on_where_calls_end(monkeypatch):
    netlist, ends = network("dense"), []
    lesson = TrainingJob(Chip(Wiring(netlist)), {"y": sd.squared_error}, Optimiser(rate=1e-3), 100)
    for links in (1, 2**40):
        monkeypatch.setattr(machine, "LINKS_PER_CALL", links)
        learned = Learned(netlist.flat_parameters().copy(), np.empty((0, 0)))
        compiled.trainer(lesson)(learned, *data(netlist, 400), np.arange(400))
        ends.append(learned.parameters)
    np.testing.assert_array_equal(*ends)


@pytest.fixture(autouse=True)
def no_probes(monkeypatch):
    """A small run records every link, and so goes element by element."""
    monkeypatch.setattr("selfdual.api.simulation.RECORD_ALL_UP_TO", 0)
