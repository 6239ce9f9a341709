"""What users can see of the code that is made for a network, and networks too large to unroll."""

import re
import signal
import subprocess
import sys
import time

import jax
import jax.numpy as jnp
import llvmlite.binding as llvm
import numpy as np
import pytest

import selfdual as sd
from selfdual.engines.chip import Chip
from selfdual.engines.compiled import choosing, code_for
from selfdual.engines.job import TrainingJob
from selfdual.wiring.wired import Wiring


def code_of(netlist, **hardware):
    chip = Chip(Wiring(netlist), sd.Hardware.of(hardware))
    return code_for(TrainingJob(chip, {"y": sd.squared_error}))


def test_a_runs_code_is_valid_and_names_its_layers():
    data = np.eye(4), np.eye(4)[:, :3]
    code = sd.train("4-8-3", data, epochs=1, test_share=0, engine="reference").code()
    llvm.parse_assembly(code).verify()
    assert '@"layer1.adder.' in code and '@"layer2.weight_update.' in code


def test_code_does_not_grow_with_a_chains_depth():
    def chain(depth):
        net = sd.Builder()
        x, weights = net.input("x"), net.parameter("w", np.ones(depth))
        for weight in weights:
            x = net.apply(sd.tanh, net.synapse(weight, x))
        net.output("y", x)
        return net.build()

    assert code_of(chain(200)).count("\n") == code_of(chain(1000)).count("\n")


def test_like_layers_share_their_functions():
    few, many = (code_of(sd.load("-".join(["20"] * depth))) for depth in (5, 20))
    assert few.count("define") == many.count("define")


def test_narrow_formats_need_no_wide_lanes_together():
    """Together these span 18 bits, whose products would not fit in 32."""
    numbers = {"signals": "8.4", "gradients": "8.7", "weights": "16.14"}
    functions = code_of(sd.load("32-32-32", "relu"), numbers=numbers).split("define")
    layers = [each for each in functions if each.startswith(' internal void @"layer')]
    assert layers and not any(re.search(r"mul <\d+ x i64>", each) for each in layers)


@pytest.mark.parametrize("rule", [sd.exp, sd.tanh, sd.sigmoid], ids=lambda rule: rule.name)
def test_curves_are_numpys_to_the_last_few_bits(rule):
    sizes = np.concatenate([np.geomspace(1e-300, 1e300, 300), np.linspace(0, 760, 3001)])
    x = np.concatenate([sizes, -sizes])
    netlist = sd.compile(sd.Sequential(rule), x.shape)
    found = sd.simulate(netlist, x, forward_only=True, engine="compiled").outputs["y"][0]
    np.testing.assert_allclose(found, rule.program(x)[0], rtol=1e-15, atol=1e-320)


@pytest.mark.parametrize(("batch", "optimiser"), [(1, "sgd"), (1, "adam"), (9, "sgd")])
def test_hurried_code_learns_the_same_float64_bits(batch, optimiser, monkeypatch):
    data = np.random.default_rng(0).normal(size=(40, 37)), np.arange(40) % 7
    options = {"epochs": 2, "batch": batch, "optimiser": optimiser, "rate": 0.01}
    found = []
    for brief in (0, 10**12):
        monkeypatch.setattr(choosing, "FAST_CODE", brief)
        found.append(sd.train("37-21-7", data, engine="compiled", **options).weights)
    np.testing.assert_equal(*found)


@pytest.fixture
def unrolling_is_refused(monkeypatch):
    monkeypatch.setenv("SELFDUAL_MAX_LINKS", "1000")


@pytest.mark.parametrize("samples", [1, 5])
def test_convolutions_that_are_not_unrolled_give_jaxs_gradient(samples, unrolling_is_refused):
    with sd.seeded(0):
        first, second = sd.Conv2d(3, 19, 3, padding=1), sd.Conv2d(19, 21, 3, stride=2)
        model = sd.Sequential(first, sd.tanh, second, sd.Flatten(), sd.Linear(21 * 7 * 8, 11))
        netlist = sd.compile(model, (3, 15, 17))
    x = np.random.default_rng(0).normal(size=(samples, 3, 15, 17))

    def loss(p):
        y = jax.lax.conv(p["x"], p["0.weight"], (1, 1), "SAME") + p["0.bias"][:, None, None]
        y = jax.lax.conv(jnp.tanh(y), p["2.weight"], (2, 2), "VALID") + p["2.bias"][:, None, None]
        return 0.5 * ((y.reshape(samples, -1) @ p["4.weight"].T + p["4.bias"]) ** 2).sum()

    with jax.enable_x64():
        expected = jax.grad(loss)({"x": x, **netlist.parameters})
    for name, found in sd.simulate(netlist, x).gradients.items():
        np.testing.assert_allclose(found, expected[name], rtol=0, atol=1e-11)


def test_a_network_that_is_not_unrolled_trains_resumes_and_costs_the_same(tmp_path, monkeypatch):
    data = np.random.default_rng(0).normal(size=(20, 30)), np.arange(20) % 3
    options = {"hardware": {"numbers": {"fixed": "16.12"}}, "optimiser": "adam", "batch": 4}
    unrolled = sd.train("30-20-3", data, epochs=2, **options)
    monkeypatch.setenv("SELFDUAL_MAX_LINKS", "1000")
    sd.train("30-20-3", data, epochs=1, out=tmp_path, **options)
    with pytest.raises(sd.InputError, match="has other layers"):
        sd.train(sd.load("30-20-3", "relu"), data, out=tmp_path, resume=True, **options)
    resumed = sd.train("30-20-3", data, epochs=2, out=tmp_path, resume=True, **options)
    np.testing.assert_equal(resumed.weights, unrolled.weights)
    assert resumed.costs == unrolled.costs


def test_what_memory_cannot_hold_is_refused(monkeypatch):
    monkeypatch.setattr(choosing, "memory_limit", lambda: 10**8)
    with pytest.raises(sd.InputError, match=r"its 1,001,000 weights .* need 0\.1 GB"):
        sd.simulate("1000-1000")


LONG_SAMPLES = """
import numpy as np, selfdual as sd
from selfdual.engines.compiled import machine
link = machine.Machine._link
machine.Machine._link = lambda *given: (link(*given), print(flush=True))[0]
network = sd.compile(sd.Conv2d(256, 256, 7, padding=3), (256, 64, 64))
sd.simulate(network, np.ones((8, 256, 64, 64)))
"""


def test_ctrl_c_stops_a_sample_that_would_take_minutes():
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", LONG_SAMPLES], **pipes) as process:
        process.stdout.readline()
        time.sleep(0.2)
        process.send_signal(signal.SIGINT)
        told = process.communicate()[1]
    assert "in _attentively" in told and told.endswith("KeyboardInterrupt\n")
