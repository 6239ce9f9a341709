from functools import cache

import jax
import numpy as np
import pytest
from jax_oracle import assert_close, function_of, random_point
from random_networks import random_netlist

import selfdual as sd
from selfdual.wiring.second_order import TWICE_DUAL

twice_dual = pytest.mark.parametrize("name", TWICE_DUAL)


@cache
def problem(seed):
    """A random network with F, its gradient, and two functions of that differentiated by JAX."""
    netlist = random_netlist(seed, size=9)
    inputs, targets, variables = random_point(netlist, seed)
    direction = {
        name: np.cos(1 + np.arange(v.size)).reshape(v.shape) for name, v in variables.items()
    }

    def loss(variables):
        outputs = function_of(netlist)(variables)
        y, z = outputs["y"], outputs["z"]
        first = (
            -targets["y"] @ jax.nn.log_softmax(y)
            if seed % 2
            else 0.5 * ((y - targets["y"]) ** 2).sum()
        )
        return first + 0.5 * (z - targets["z"]) ** 2

    def everything(variables):
        (value, gradient), pull_back = jax.vjp(jax.value_and_grad(loss), variables)
        only_x = {name: each * (name == "x") for name, each in gradient.items()}
        # The Hessian times `direction`, and the gradient of ½F² + ½‖dF/dx‖².
        return value, gradient, *pull_back((0.0, direction)), *pull_back((value, only_x))

    losses = {"y": sd.cross_entropy if seed % 2 else sd.squared_error, "z": sd.squared_error}
    given = inputs | {f"{name}.target": value for name, value in targets.items()}
    # It runs once, so optimising it would take longer than it saves.
    oracle = jax.jit(everything, compiler_options={"xla_backend_optimization_level": 0})
    return netlist, losses, given, direction, oracle(variables)


@twice_dual
@pytest.mark.parametrize("seed", range(10))
def test_second_derivatives_match_jax(seed, name, engine):
    netlist, losses, given, direction, (loss, gradient, product, penalised) = problem(seed)
    circuit = sd.wire_twice(netlist, name, losses)

    backward = {f"dF/d{variable}": v for variable, v in direction.items()}
    run = sd.simulate(circuit, given, backward=backward, engine=engine)
    assert_close(run.outputs, {"F": loss} | {f"dF/d{v}": g for v, g in gradient.items()})
    assert_close({variable: run.gradients[variable] for variable in product}, product)

    run = sd.simulate(circuit, given, target={"F": 0, "dF/dx": 0}, engine=engine)
    assert_close({variable: run.gradients[variable] for variable in penalised}, penalised)


@twice_dual
def test_one_synapse_by_hand(name, engine):
    # F = ½(wx − t)², so at w = 3, x = 2, t = 1: dF/dw = 10, d²F/dw² = 4 and d²F/dw dx = 11.
    circuit = sd.wire_twice(sd.load("synapse").with_parameters({"weight": 3}), name)
    run = sd.simulate(circuit, {"x": 2, "y.target": 1}, backward={"dF/dweight": 1}, engine=engine)
    assert (run.outputs["F"], run.outputs["dF/dweight"]) == (12.5, 10)
    assert run.gradients == {"x": 11, "y.target": -2, "weight": 4}


@twice_dual
def test_logistic_regression_from_a_zero_weight(name):
    # At a score of 0 the probability is ½, so dF/dw = ½ − 1 and d²F/dw² = ¼.
    network = sd.load("synapse").with_parameters({"weight": 0})
    circuit = sd.wire_twice(network, name, sd.binary_cross_entropy)
    run = sd.simulate(circuit, {"x": 1, "y.target": 1}, backward={"dF/dweight": 1})
    assert (run.outputs["dF/dweight"], run.gradients["weight"]) == (-0.5, 0.25)


@twice_dual
def test_an_input_can_be_named_like_the_loss(name):
    net = sd.Builder()
    net.output("y", net.synapse(net.parameter("w", 3), net.input("F")))
    circuit = sd.wire_twice(net.build(), name)
    run = sd.simulate(circuit, {"F": 2, "y.target": 1}, backward={"dF/dw": 1})
    assert run.outputs == {"F": 12.5, "dF/dF": 15, "dF/dw": 10}
    assert run.gradients == {"F": 11, "y.target": -2, "w": 4}


def test_operands_can_be_named_like_a_circuits_own_registers():
    rule = sd.element(
        lambda y, g, one, control, t, s, unused: y * g + sd.tanh(one * control) * t * s
    )
    for order in (1, 2):
        assert sd.compare(rule, constructions="all", order=order).passed


def test_no_loss_is_refused():
    with pytest.raises(sd.InputError, match="needs a loss"):
        sd.wire_twice("chain", loss={})


@twice_dual
def test_the_engines_agree_on_ticks_storage_and_hazards(name):
    circuit, found = sd.wire_twice("2-2-1", name), []
    for engine in ("reference", "compiled"):
        given = {"x": np.ones((4, 2)), "y.target": 0}
        run = sd.simulate(circuit, given, interval="auto", engine=engine)
        with pytest.raises(sd.HazardError) as hazard:
            sd.simulate(circuit, given, interval=3, engine=engine)
        found.append((run.ticks, run.trace.stored, str(hazard.value)))
    assert found[0] == found[1]


def test_compare_gives_the_costs_of_the_two_that_can(cli):
    result = cli("compare", "2-2-1", "--order", "2", "--json").json
    assert list(result["constructions"]) == ["loaded", "unified"]
    assert result["passed"]
    for name, cost in result["constructions"].items():
        assert (
            cost["links"]
            == sum(cost["links_by_layer"].values())
            == sd.wire_twice("2-2-1", name).links
        )
        assert cost["links"] > 2 * sd.wire("2-2-1", name).links


def test_self_dual_is_refused_with_the_reason_and_the_alternatives(cli):
    status, _, message = cli("compare", "chain", "--order", "2", "--construction", "self-dual")
    assert status == 2
    assert "no dual network to differentiate" in message
    assert "loaded or the unified" in message


def test_a_circuit_says_that_it_is_twice_dual_or_pruned():
    assert sd.wire_twice("2-2-1", "loaded").title == "twice-dual loaded"
    assert sd.wire("2-2-1", prune=True).title == "pruned self-dual"


def test_a_loss_can_be_named():
    run = sd.simulate(sd.wire_twice("synapse", loss="absolute-error"), {"x": 0, "y.target": 3})
    assert run.outputs["F"] == 3
