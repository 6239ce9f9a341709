"""Traces as arrays, CSV and VCD. pywellen, the reader inside Surfer, reads the VCD files back."""

import csv
import tracemalloc
from itertools import pairwise

import numpy as np
import pytest
import pywellen
from random_networks import random_delays, random_netlist, random_numbers

import selfdual as sd
from selfdual.views import traces

AWKWARD = [
    "w[0]",
    "dense/MatMul:0",
    "a b",
    "a_b",
    "0",
    "скрытый слой",
    "$end",
    "=1+1",
    "x\ny",
    "a..b",
]


def named_chain(names):
    net = sd.Builder("my net")
    signal = net.input("x")
    for name in names:
        signal = net.apply(sd.tanh, signal, name=name)
    net.output("y", signal)
    return net.build()


def read_vcd(path):
    """Each variable's width and changes, by its full name."""
    wave = pywellen.Waveform(str(path))
    return {var.full_name: (var.bitwidth, list(var.signal)) for var in wave.all_vars()}


def arrivals(variables, name, fraction=None):
    """The ticks at which a strobe is up, and the value at each."""
    (bits, changes), (_, strobe) = variables[name], variables[f"{name}_strobe"]
    ticks = [
        tick for (start, up), (stop, _) in pairwise(strobe) if up for tick in range(start, stop)
    ]
    values = [[value for since, value in changes if since <= tick][-1] for tick in ticks]
    if fraction is not None:
        values = [(word - (word >> (bits - 1) << bits)) / 2**fraction for word in values]
    return ticks, values


def everything_in(variables, fractions=None):
    """All arrivals, link by link, in an order that does not depend on names."""
    names = [name for name in variables if not name.endswith("_strobe")]
    found = [arrivals(variables, name, fractions and fractions(name)) for name in names]
    return sorted(each for each in found if each[0])


def everything_of(run):
    waves = [wave for link in run.traces().values() for wave in link.values()]
    return sorted((w.arrival.tolist(), w.values.tolist()) for w in waves if (w.arrival > 0).any())


def test_traces_of_a_synapse_are_those_worked_out_by_hand(engine):
    run = sd.simulate("synapse", [2, 5], parameters={"weight": 3}, backward=1, engine=engine)
    found = {
        (link, role): [each.tolist() for each in wave]
        for link, waves in run.traces().items()
        for role, wave in waves.items()
    }
    assert found == {
        ("synapse.weight", "forward"): [[-1, -1], [-1, -1], [3, 3]],
        ("synapse.x", "forward"): [[0, 10], [1, 11], [2, 5]],
        ("evaluator.y", "forward"): [[3, 13], [4, 14], [6, 15]],
        ("evaluator.y", "backward"): [[6, 16], [7, 17], [1, 1]],
        ("synapse.x", "backward"): [[9, 19], [10, 20], [3, 3]],
        ("synapse.weight", "backward"): [[9, 19], [10, 20], [2, 5]],
    }


def test_csv_has_a_row_for_each_signal_and_one_for_a_held_value(tmp_path):
    run = sd.simulate("synapse", [2, 5], parameters={"weight": -3}, backward=1)
    run.to_csv(tmp_path / "t.csv", signals="synapse.weight")
    assert (tmp_path / "t.csv").read_text().splitlines() == [
        "sample,link,role,sent,arrival,value",
        ",synapse.weight,forward,,,-3.0",
        "0,synapse.weight,backward,9,10,2.0",
        "1,synapse.weight,backward,19,20,5.0",
    ]


def test_a_name_in_csv_is_never_a_formula(tmp_path):
    sd.simulate(named_chain(["=1+1", "@a", "-b", "c,d"])).to_csv(tmp_path / "t.csv")
    with (tmp_path / "t.csv").open(encoding="utf-8") as file:
        links = {row["link"] for row in csv.DictReader(file)}
    assert links == {"'=1+1.x", "'@a.x", "'-b.x", "c,d.x", "evaluator.y"}


@pytest.mark.parametrize("seed", range(3))
def test_vcd_reads_back_to_the_exact_ticks_and_values(tmp_path, monkeypatch, construction, seed):
    monkeypatch.setattr(traces, "VALUES_AT_ONCE", 200)  # so that samples overlap across pieces
    netlist = random_netlist(seed)
    x = np.random.default_rng(seed).normal(size=(7, *netlist.inputs["x"]))
    hardware = {"delay": random_delays(seed)}
    run = sd.simulate(netlist, x, construction=construction, hardware=hardware, interval="auto")
    run.vcd(tmp_path / "w.vcd")
    assert everything_in(read_vcd(tmp_path / "w.vcd")) == everything_of(run) != []


@pytest.mark.parametrize("seed", range(3))
def test_vcd_has_bit_vectors_in_fixed_point(tmp_path, construction, seed):
    netlist = random_netlist(seed)
    numbers = random_numbers(seed, netlist)
    run = sd.simulate(netlist, construction=construction, hardware={"numbers": numbers})
    run.vcd(tmp_path / "w.vcd")
    variables = {k: v for k, v in read_vcd(tmp_path / "w.vcd").items() if ".control" not in k}
    own = {k: v[1][0][1] for k, v in variables.items() if k.endswith("_fraction")}
    found = everything_in(
        {k: v for k, v in variables.items() if k not in own},
        lambda name: own.get(f"{name}_fraction", int(numbers["fixed"].split(".")[1])),
    )
    waves = [
        w for link, each in run.traces().items() if "control" not in link for w in each.values()
    ]
    assert found == sorted(
        (w.arrival.tolist(), w.values.tolist()) for w in waves if w.arrival[0] > 0
    )


def test_each_quantity_has_its_own_width_and_a_held_value_is_there_from_tick_0(tmp_path):
    numbers = {"signals": "8.4", "gradients": "12.8", "weights": "6.2"}
    given = {"parameters": {"weight": -3}, "backward": 0.5, "hardware": {"numbers": numbers}}
    sd.simulate("synapse", 2, **given).vcd(tmp_path / "w.vcd")
    found = read_vcd(tmp_path / "w.vcd")
    assert found["synapse.synapse.weight.forward"] == (6, [(0, 64 - 12)])
    assert found["synapse.synapse.x.forward"] == (8, [(0, "x" * 8), (1, 32)])
    assert found["synapse.synapse.x.backward"] == (12, [(0, "x" * 12), (10, 4096 - 384)])


def test_an_adders_derivative_reads_as_1_in_a_format_that_lacks_1(tmp_path):
    hardware = {"numbers": {"fixed": "8.7"}}
    sd.simulate("adder", construction="loaded", hardware=hardware).vcd(tmp_path / "w.vcd")
    found = read_vcd(tmp_path / "w.vcd")
    assert arrivals(found, "adder.adder.dual.dy/dx1.derivative", 7)[1] == [1]
    assert found["adder.adder.control.control"][0] == 1


def test_a_strobe_stays_up_through_arrivals_in_successive_ticks(tmp_path):
    sd.simulate("branch", [4, 4, 7], forward_only=True, interval=1).vcd(tmp_path / "w.vcd")
    found = read_vcd(tmp_path / "w.vcd")
    assert found["branch.x.branch.x.forward_strobe"][1] == [(0, 0), (1, 1), (4, 0)]
    assert arrivals(found, "branch.x.branch.x.forward") == ([1, 2, 3], [4, 4, 7])


def test_awkward_names_stay_whole_and_apart_in_vcd(tmp_path):
    run = sd.simulate(named_chain(AWKWARD), [0.3, -0.7])
    run.vcd(tmp_path / "w.vcd")
    found = read_vcd(tmp_path / "w.vcd")
    scopes = ["w(0).x", "dense/MatMul:0.x", "a_b.x", "a_b.x_", "0.x", "скрытый_слой.x", "_end.x"]
    for name, scope in zip(AWKWARD, scopes, strict=False):
        for role, wave in run.traces()[f"{name}.x"].items():
            expected = wave.arrival.tolist(), wave.values.tolist()
            assert arrivals(found, f"my_net.{scope}.{role}") == expected
    assert everything_in(found) == everything_of(run)


def test_traces_end_at_a_hazard(tmp_path):
    with pytest.raises(sd.HazardError, match="tick 7") as caught:
        sd.simulate("chain", [1, 2, 3, 4], interval=3)
    run = caught.value.run
    run.vcd(tmp_path / "w.vcd")
    run.to_csv(tmp_path / "t.csv")
    expected = [([1, 4, 7], [1, 2, 3]), ([4, 7], [0.8, 1.6])]
    assert everything_in(read_vcd(tmp_path / "w.vcd")) == everything_of(run) == expected
    assert len((tmp_path / "t.csv").read_text().splitlines()) == 1 + 2 + 5


def test_links_that_were_not_probed_get_the_values_that_probing_gives():
    x = np.random.default_rng(0).normal(size=(300, 4))
    hardware = {"imperfections": {"forward_noise": 0.1, "decay": 0.001}}
    probed, plain = (
        sd.simulate("4-8-3", x, hardware=hardware, probe=probe, engine="compiled")
        for probe in ("layer2.adder.*", ())
    )
    assert not len(plain.job.probes)
    for link, waves in probed.traces("layer2.adder.*").items():
        for role, wave in waves.items():
            np.testing.assert_allclose(plain.traces(link)[link][role].values, wave.values, 1e-12)


def test_a_large_circuit_traces_its_inputs_and_outputs_unless_told_otherwise(monkeypatch, capsys):
    monkeypatch.setattr(traces, "ALL_LINKS_UP_TO", 10)
    monkeypatch.setattr(traces, "MOST_LINKS", 20)
    run = sd.simulate("2-2-1")
    assert list(run.traces()) == ["x.branch[0].x", "x.branch[1].x", "evaluator.y[0]"]
    with pytest.raises(sd.InputError, match=r"26 links.*narrower"):
        run.traces("*")


def test_memory_for_a_vcd_does_not_grow_with_the_run(tmp_path, monkeypatch):
    monkeypatch.setattr(traces, "VALUES_AT_ONCE", 500)

    def peak(samples):
        run = sd.simulate("chain", np.linspace(0, 1, samples), interval="auto", engine="compiled")
        tracemalloc.start()
        run.vcd(tmp_path / "w.vcd")
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    peak(1)
    assert peak(2000) < 1.5 * peak(200)
