"""Circuits that mix constructions, and those that are left unfinished."""

import numpy as np
import pytest
from verilog_tools import assert_passes

import selfdual as sd
from selfdual.costs.counts import count
from selfdual.wiring import parts
from selfdual.wiring.builder import CircuitBuilder
from selfdual.wiring.constructions import self_dual, unified


def chain_with(place_converter):
    netlist = sd.load("chain")
    builder = CircuitBuilder(netlist, "self-dual", np.ones(len(netlist.source), bool))
    for like in builder.sorter:
        (place_converter if like.part is sd.tanh else self_dual.place)(builder, like)
    builder.place_evaluator(embedded=False)
    return builder.finish(two_way=True)


def test_a_link_is_two_way_only_if_both_its_ends_are(engine):
    circuit = chain_with(unified.place)
    roles = {"two-way": 4, "forward": 2, "backward": 2, "derivative": 1, "tap": 1}
    assert count(circuit).links_by_role == roles
    assert sd.check(circuit, engine=engine)


def test_a_mixed_circuit_exports(tmp_path):
    sd.export_verilog(chain_with(unified.place), tmp_path, hardware={"numbers": {"fixed": "16.12"}})
    assert_passes(tmp_path)


def test_a_circuit_with_a_loose_end_is_refused_when_it_is_finished():
    def forward_only(builder, like):
        parts.place_element(builder, like, like.traced.forward)

    with pytest.raises(sd.InputError, match="sends nothing to 'dF/dy' of 'synapse1'"):
        chain_with(forward_only)
