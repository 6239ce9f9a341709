"""Counts and ticks of the constructions, against arithmetic on paper."""

from itertools import pairwise

import numpy as np
import pytest
from random_networks import random_netlist

import selfdual as sd
from selfdual.costs.counts import count
from selfdual.graph.nodes import Basic
from selfdual.rules.rule import Rule
from selfdual.wiring.constructions import CONSTRUCTIONS


def figures(comparison, name):
    return [getattr(cost, name) for cost in comparison.constructions.values()]


@pytest.mark.parametrize(
    ("network", "links", "forward", "round_trip"),
    [
        ("chain", [6, 20, 27], [12, 16, 12], [28, 29, 26]),
        ("2-2-1", [26, 86, 93], [17, 21, 17], [37, 42, 35]),
        ("64-32-10", [7284, 24188, 28850], [18, 22, 18], [40, 45, 38]),
    ],
)
def test_links_and_ticks(network, links, forward, round_trip, engine):
    comparison = sd.compare(network, engine=engine)
    assert figures(comparison, "links") == links
    assert figures(comparison, "forward_ticks") == forward
    assert figures(comparison, "round_trip_ticks") == round_trip
    assert max(figures(comparison, "gradient_error")) < 1e-8


def test_the_chain_by_role_kind_and_storage():
    comparison = sd.compare("chain", hardware={"numbers": {"fixed": "16.12"}})
    both = {"forward": 6, "backward": 6, "derivative": 5}
    assert figures(comparison, "links_by_role") == [
        {"two-way": 6},
        both | {"control": 3},
        both | {"tap": 5, "fan-out": 4, "target": 1},
    ]
    described = {"synapse": 2, "tanh": 1}
    assert figures(comparison, "elements_by_kind") == [
        described,
        described | {"dual": 3},
        described | {"branch": 2, "derivative": 5, "multiplier": 5, "evaluator": 1},
    ]
    # Self-dual: five operands. Loaded: five derivatives, and those of the first two elements
    # wait again at their duals, as does g at the last. Unified: two weights at their synapses,
    # five derivatives at their multipliers, and the target.
    assert figures(comparison, "stored_values") == [5, 9, 8]
    assert figures(comparison, "stored_bits") == [80, 144, 128]
    assert figures(comparison, "wires") == [6 * 18, 17 * 17 + 3, 27 * 17]
    assert figures(comparison, "parameter_link_share") == [2 / 6, 4 / 20, 8 / 27]
    assert figures(comparison, "operations") == [9, 9, 10]
    assert comparison["self-dual"].units_by_kind == {"multipliers": 5, "function units": 1}


def test_a_two_way_link_is_as_wide_as_its_wider_direction():
    numbers = {"signals": "8.4", "gradients": "12.8", "weights": "16.12"}
    comparison = sd.compare(
        "synapse", constructions=["self-dual", "paired"], hardware={"numbers": numbers}
    )
    assert figures(comparison, "wires") == [16 + 12 + 12 + 3 * 2, 16 + 8 + 8 + 3 * 12 + 6]
    assert figures(comparison, "stored_bits") == [24, 24]


def test_a_pruned_link_is_one_way_and_a_float_has_64_wires():
    cost = sd.compare("synapse", constructions="self-dual", prune=True)["self-dual"]
    assert cost.links_by_role == {"two-way": 2, "forward": 1}
    assert cost.wires == 2 * (64 + 2) + (64 + 1)


def test_two_terms_take_one_adder_and_a_constant_derivative_no_unit():
    assert sd.compare("adder")["self-dual"].units_by_kind == {"two-input adders": 1}
    triple = sd.compare(sd.element(lambda x: 3 * x))["self-dual"]
    assert (triple.units, triple.operations) == (2, 2)  # 3·x, and g times the 3


@pytest.mark.parametrize("sizes", [(2, 3), (5, 4, 3, 2), (37, 101, 53, 7)])
def test_dense_counts_equal_the_formulas(sizes):
    synapses, adders = sum(a * b for a, b in pairwise(sizes)), sum(sizes[1:])
    converters, outputs = sum(sizes[1:-1]), sizes[-1]
    links = 3 * synapses + sum(sizes[:-1]) + adders + converters + outputs
    loaded = 2 * links + 3 * synapses + 2 * converters + synapses + 2 * adders
    unified = 2 * links + 6 * synapses + 2 * converters + outputs
    expected = {
        "self-dual": links,
        "loaded": loaded,
        "unified": unified,
        "paired": 2 * links,
        "loaded-embedded": loaded - (synapses + converters + adders) + outputs,
        "loaded-lean": loaded - synapses - 2 * adders,
        "unified-lean": unified - 2 * synapses,
    }
    network = sd.load("-".join(map(str, sizes)))
    assert {name: sd.wire(network, name).links for name in CONSTRUCTIONS} == expected


@pytest.mark.parametrize("seed", range(15))
def test_counts_of_random_networks_equal_the_formulas(seed):
    network = random_netlist(seed, size=20)
    taps = {"synapse": 2, "multiplier": 2, "rational": 4, "maximum": 4}
    links = len(network.source)
    loaded = unified = 2 * links
    for group, own in network.spans():
        for operands in np.diff(network.first_link)[own].tolist():
            if group.part is Basic.adder or isinstance(group.part, Rule):
                loaded += operands + 1
            if isinstance(group.part, Rule):
                unified += taps.get(group.part.name, 1) + operands + operands * (operands > 1)
            unified += group.part is Basic.output
    for name, expected in ("self-dual", links), ("loaded", loaded), ("unified", unified):
        counts = count(sd.wire(network, name))
        assert counts.links == sum(counts.links_by_layer.values()) == expected
        assert counts.elements == sum(counts.elements_by_layer.values())


def test_links_count_in_their_own_layer_in_both_directions():
    comparison = sd.compare("4-8-3", constructions=["self-dual", "paired"])
    one_way = {"input": 4, "layer1": 3 * 32 + 8 + 8 + 8, "layer2": 3 * 24 + 3, "output": 3}
    assert figures(comparison, "links_by_layer") == [
        one_way,
        {k: 2 * n for k, n in one_way.items()},
    ]


def test_a_constant_derivative_is_held_with_no_tap_and_lean_circuits_build_it_in():
    triple = sd.element(lambda x: 3 * x, name="triple")
    comparison = sd.compare(
        triple, constructions=["unified", "unified-lean", "loaded", "loaded-lean"]
    )
    assert figures(comparison, "links") == [6, 5, 6, 4]
    assert comparison.passed


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("numbers", [{}, {"fixed": "8.5"}], ids=["float64", "fixed"])
def test_every_construction_gives_the_same_gradients(seed, numbers, engine):
    network = random_netlist(seed)
    first, *others = (
        sd.simulate(network, construction=name, hardware={"numbers": numbers}, engine=engine)
        for name in CONSTRUCTIONS
    )
    for run in others:
        for name, gradient in first.gradients.items():
            np.testing.assert_allclose(run.gradients[name], gradient, rtol=0, atol=1e-12)


def test_the_critical_path_runs_from_an_input_to_the_last_gradient():
    path = sd.compare("chain")["self-dual"].critical_path
    there = ["synapse1.x", "tanh.x", "synapse2.x", "evaluator.y"]
    assert [hop.link for hop in path] == [*there, *there[:0:-1], "synapse1.x"]
    assert [hop.arrival for hop in path] == [1, 4, 9, 12, 15, 18, 25, 28]


def test_utilisation_is_the_busy_share_at_the_least_interval():
    cost = sd.compare("chain")["self-dual"]
    assert cost.least_interval == 10  # the converter works 4 ticks forward and 6 back
    assert cost.link_utilisation == pytest.approx((4 * 2 + 2) / 6 / 10)
    assert cost.element_utilisation == pytest.approx((4 + 10 + 4) / 3 / 10)


def test_a_builder_says_which_elements_reach_no_output():
    net = sd.Builder()
    x = net.input("x", 3)
    net.apply(sd.relu, x[0], name="forgotten")
    net.output("y", net.sum_into(net.apply(sd.tanh, x)[:2], [0, 1], (2,)))
    assert net.build().notes == (
        "These elements reach no output, and were left out: forgotten, tanh[2].",
    )
