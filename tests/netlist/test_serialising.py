"""A layer graph as JSON and arrays, and one recovered from an unrolled network."""

import json
from contextlib import suppress

import numpy as np
import pytest
from random_networks import random_netlist

import selfdual as sd
from selfdual.graph import values
from selfdual.netlist.assembly import assemble
from selfdual.netlist.recovery import graph_of
from selfdual.netlist.serialising import netlist_data, netlist_from
from selfdual.netlist.values import evaluate
from selfdual.training.saved import MALFORMED


def layered():
    """Every form of products, a pool, uneven sums, and a bias that joins some of a sum's adders."""
    x = sd.Placeholder((2, 12, 12), "x")
    features = sd.AvgPool2d(3, 4, 1)(sd.Conv2d(2, 2, 2, padding=1, groups=2)(x))[0]
    turned = (features @ sd.Parameter(np.ones((4, 3)))).T[1:] + sd.Parameter(np.ones(4))
    return sd.compile(sd.Linear(4, 2, mask=[[1, 0, 1, 1], [0, 1, 1, 0]])(sd.tanh(turned)))


def assert_same(found, expected):
    assert [(g.name, g.layer, g.part.name, g.shape, g.rank) for g in found.groups] == [
        (g.name, g.layer, g.part.name, g.shape, g.rank) for g in expected.groups
    ]
    np.testing.assert_equal(found[1:], expected[1:])


def test_a_graph_that_was_read_or_recovered_unrolls_to_the_same():
    for network in (layered(), *map(random_netlist, range(60))):
        data, arrays = netlist_data(network)
        unrolled = network.structure.unrolled
        assert_same(netlist_from(json.loads(json.dumps(data)), arrays).structure.unrolled, unrolled)
        assert_same(assemble(graph_of(unrolled)), unrolled)


def numbers_in(tree):
    for key, value in tree.items() if isinstance(tree, dict) else enumerate(tree):
        if isinstance(value, dict | list):
            yield from numbers_in(value)
        elif isinstance(value, int):
            yield tree, key


@pytest.mark.parametrize("wrong", [-1, 0, 3, 10**12])
def test_a_graph_with_a_wrong_number_is_refused_or_is_sound(wrong):
    data, arrays = netlist_data(layered())
    data = json.loads(json.dumps(data))
    indexes = [(arrays["indexes"], i) for i in range(0, len(arrays["indexes"]), 16)]
    places = [*numbers_in([data["nodes"], data["pools"]]), *indexes * (wrong < 2**31)]
    refused = 0
    for tree, key in places:
        right, tree[key], network = tree[key], wrong, None
        with suppress(*MALFORMED):
            network = netlist_from(data, arrays)
        tree[key], refused = right, refused + (network is None)
        if network and right != wrong:
            x = {"x": np.random.default_rng(0).normal(size=network.inputs["x"])}
            expected = values.evaluate(network.structure.graph, network.parameters | x)
            np.testing.assert_allclose(evaluate(network, x)["y"], expected["y"], atol=1e-12)
    assert 0 < refused < len(places)
