"""Every figure that is counted from the layer graph, against the unrolled circuit's."""

import numpy as np
import pytest
from own_constructions import OWN
from random_graphs import random_graph
from random_networks import random_delays, random_netlist, random_numbers

import selfdual as sd
from selfdual.costs.cost import cost_of
from selfdual.counting.counted import CostCounter
from selfdual.graph import signals
from selfdual.timing.critical import critical_path
from selfdual.timing.schedule import schedule
from selfdual.views.activity import activity
from selfdual.views.diagram import _bundles
from selfdual.views.recording import Recording
from selfdual.views.rows import Grain
from selfdual.wiring.constructions import BUILT_IN, CONSTRUCTIONS

EXACT = [BUILT_IN[name] for name in CONSTRUCTIONS]
OTHERS = [*OWN, BUILT_IN["feedback-alignment"], BUILT_IN["direct-feedback"]]
PRUNINGS = None, sd.Pruning(), sd.Pruning(["y"], ["x"])


def random_hardware(seed, netlist):
    delays = random_delays(seed) | {"turnaround": int(seed % 4 == 0)}
    if own := delays["element"]:
        delays["element"] = {"layer*": own["x[0]"], "*er": own["layer*"], "y": {"link": 9}}
    storage = {"depth": 2} if seed % 7 == 0 else {}
    return sd.Hardware.of(
        {"delay": delays, "numbers": random_numbers(seed, netlist), "storage": storage}
    )


def assert_counted_as_unrolled(network, pruning, hardware, constructions=EXACT):
    counter = CostCounter(network, pruning, hardware)
    for name in constructions:
        ticks = schedule(sd.wire(network, name, pruning or False), hardware.delay)
        whole = pruning and sd.wire(network, name).links
        assert counter.count(name)[0] == cost_of(ticks, critical_path(ticks), hardware, whole), name


@pytest.mark.parametrize("seed", range(30))
def test_random_layers(seed, monkeypatch):
    if seed % 4 < 2:  # so that even small reads go by steps
        monkeypatch.setattr(signals, "FEW", 2)
    netlist = random_graph(seed)
    assert_counted_as_unrolled(netlist, PRUNINGS[seed % 3], random_hardware(seed, netlist))


@pytest.mark.parametrize("seed", range(12))
def test_feedback_and_users_own_constructions(seed):
    netlist = random_graph(seed)
    assert_counted_as_unrolled(netlist, PRUNINGS[seed % 3], random_hardware(seed, netlist), OTHERS)


@pytest.mark.parametrize("seed", range(6))
def test_random_wiring_by_hand(seed):
    netlist = random_netlist(seed)
    assert_counted_as_unrolled(netlist, PRUNINGS[seed % 3], random_hardware(seed, netlist))


def test_a_network_in_which_nothing_trains():
    net = sd.Builder()
    net.output("y", net.synapse(net.constant(2), net.input("x", 3)))
    net.output("held", net.constant(1))
    hardware = sd.Hardware.of({"delay": {"element": {"held": {"link": 9}}}})
    assert_counted_as_unrolled(net.build(), sd.Pruning(), hardware)


@pytest.mark.parametrize("seed", range(6))
def test_the_pictures_show_the_same(seed, construction):
    def shown(ticks):
        wires = _bundles(ticks.circuit)
        lines = {node: (node.lines[0], *sorted(node.lines)) for wire in wires for node in wire[:2]}
        every = np.ones(len(ticks.circuit.source), bool)
        timeline = activity(Recording(ticks), every, None, Grain.LAYER, 0)
        return (
            sorted((lines[w.sender], lines[w.reader], w.role, w.links) for w in wires),
            {lines[node]: node.inner for node in lines},
            sorted((timeline.rows[span.row][0], *span[1:]) for span in timeline.spans),
        )

    network, hardware = random_graph(seed), sd.Hardware()
    _, sample = CostCounter(network, None, hardware).count(BUILT_IN[construction])
    assert shown(sample) == shown(schedule(sd.wire(network, construction), hardware.delay))
