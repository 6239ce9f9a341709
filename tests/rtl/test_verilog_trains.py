"""Exported hardware against the simulator, under Icarus and Verilator."""

import re
from itertools import product
from typing import get_args

import numpy as np
import pytest
from random_networks import random_delays, random_netlist, random_numbers
from verilog_tools import assert_lints, assert_passes, icarus, succeed, verilator

import selfdual as sd
from selfdual.data.encoding import DataEncoding
from selfdual.elements.catalogue import ELEMENTS
from selfdual.engines.chip import Chip
from selfdual.engines.job import TrainingJob
from selfdual.hardware.fixed import Overflow, Rounding
from selfdual.rtl.design import Design
from selfdual.rtl.export import exported
from selfdual.rtl.folder import write_folder
from selfdual.rules.losses import given, squared_error
from selfdual.timing.hazards import Overlap
from selfdual.timing.schedule import schedule
from selfdual.wiring.constructions import CONSTRUCTIONS
from selfdual.wiring.wired import Wiring

Q16 = {"numbers": {"fixed": "16.12"}}
XOR = np.array([[-1, -1], [-1, 1], [1, -1], [1, 1]]), np.array([-1, 1, 1, -1]) / 2


def chain():
    return "chain", {}


def xor():
    inputs, target = np.tile(XOR[0], (20, 1)), np.tile(XOR[1], 20)
    return sd.load("2-2-1", seed=8), {"inputs": inputs, "target": target, "rate": 0.25, "batch": 4}


def iris():
    inputs, labels = pytest.importorskip("sklearn.datasets").load_iris(return_X_y=True)
    rows = np.random.default_rng(0).permutation(150)[:24]
    inputs = (inputs - inputs.mean(axis=0)) / inputs.std(axis=0)
    return "4-8-3", {"inputs": inputs[rows], "target": np.eye(3)[labels[rows]], "rate": 0.05}


def convolution():
    class Net(sd.Module):
        def __init__(self):
            super().__init__()
            self.filter = sd.Conv2d(1, 1, 2)

        def forward(self, x):
            return sd.relu(self.filter(x))

    return sd.compile(Net(), x=(1, 3, 3)), {"batch": 3, "interval": "auto", "rate": 0.1}


@pytest.fixture(scope="module")
def runtime(tmp_path_factory):
    return tmp_path_factory.mktemp("verilated")


@pytest.mark.parametrize("case", [chain, xor, iris, convolution])
def test_both_simulators_train_as_ours_does(case, construction, tmp_path, runtime):
    network, options = case()
    sd.export_verilog(network, tmp_path, construction=construction, hardware=Q16, **options)
    status, said = icarus(tmp_path)
    assert (status, said[:5]) == (0, "PASS:"), said
    status, also = verilator(tmp_path, runtime)
    assert (status, also.splitlines()[0]) == (0, said.strip())


def weights_in(folder):
    """All rows of parameters that the test bench holds the hardware to."""
    lines = (folder / "weights.hex").read_text().splitlines()[1:-1]
    return np.frombuffer(bytes.fromhex("".join(lines)), ">i4") / 2**12


def test_the_weights_that_the_hardware_reaches_solve_xor(tmp_path):
    network, options = xor()
    sd.export_verilog(network, tmp_path, hardware=Q16, **options)
    learned = network.named_parameters(weights_in(tmp_path)[-9:])
    before, after = (sd.simulate(network, XOR[0], parameters=p).outputs["y"] for p in ({}, learned))
    assert np.abs(before.ravel() - XOR[1]).max() > 0.5
    assert np.abs(after.ravel() - XOR[1]).max() < 0.2


def test_a_saved_run_goes_on_in_hardware_as_it_does_in_train(tmp_path):
    inputs, labels = pytest.importorskip("sklearn.datasets").load_iris(return_X_y=True)
    data = inputs[::10], labels[::10]
    plan = {"epochs": 1, "test_share": 0, "shuffle": False, "loss": "squared-error"}
    own = {"hardware": Q16, "construction": "unified", "rate": 0.03, "batch": 5}
    sd.train("4-2-3", data, **plan, **own, out=tmp_path / "run")
    sd.export_verilog(tmp_path / "run", tmp_path / "rtl", data[0], target=data[1])
    further = sd.train(tmp_path / "run", data, **plan, **own).network.flat_parameters()
    assert weights_in(tmp_path / "rtl")[-len(further) :].tolist() == further.tolist()
    readme = (tmp_path / "rtl" / "README.md").read_text("utf-8")
    assert "unified" in readme
    assert f"| {sd.load(tmp_path / 'run').recipe.coding.scaling.gain[3]} |" in readme
    assert_passes(tmp_path / "rtl")


def test_one_step_is_the_one_worked_out_by_hand(engine, tmp_path):
    # y = 0.5·2 = 1, dF/dy = 1 − 3 = −2, dF/dw = −4, and w = 0.5 + 4/4.
    sd.export_verilog("synapse", tmp_path, 2, target=3, rate=0.25, hardware=Q16, engine=engine)
    assert weights_in(tmp_path)[-1] == 1.5
    assert_passes(tmp_path)


@pytest.mark.parametrize(
    ("file", "right", "wrong", "blamed"),
    [
        (
            "sd_chain_tanh.v",
            r"(assign y_data = \w+ \? )",
            r"\g<1>16'd1 ^ ",
            r"link synapse2\.x \(tick 9\) is -?\d+, and the simulator has -?\d+",
        ),
        (
            "sd_chain_tanh.v",
            r"TICKS\(6\)",
            "TICKS(7)",
            r"the gradient on link tanh\.x \(tick 25\) has not arrived",
        ),
        ("sd_chain_tanh.v", r"TICKS\(4\)", "TICKS(3)", r"link synapse2\.x \(tick 9\) has arrived"),
        ("sd_chain_parameter.v", r"(if \(step\) weight1 <= )", r"\g<1>16'd1 ^ ", "w1 is"),
        ("sd_chain_parameter.v", "<= write_data", "<= write_data | 16'd1", r"w\d is"),
        (
            "sd_chain_input.v",
            r"(assign result = \w+ \? )",
            r"\g<1>16'd1 ^ ",
            "the gradient of input x",
        ),
    ],
)
def test_a_planted_error_is_named_with_its_cycle(file, right, wrong, blamed, tmp_path):
    sd.export_verilog("chain", tmp_path, hardware=Q16)
    text, planted = re.subn(right, wrong, (tmp_path / file).read_text())
    assert planted == 1
    (tmp_path / file).write_text(text)
    status, said = icarus(tmp_path)
    assert status != 0 and "PASS" not in said
    assert re.match(rf"FAIL in cycle \d+: {blamed}", said), said


def test_a_missing_vector_file_is_no_pass(tmp_path):
    sd.export_verilog("synapse", tmp_path, hardware=Q16)
    (tmp_path / "arrivals.hex").unlink()
    status, said = icarus(tmp_path)
    assert status != 0 and "arrivals.hex is missing" in said


def export_unchecked(folder, circuit, hardware, loss, inputs, targets, interval=None):
    """One batch, with a loss or an interval that `export_verilog` would refuse."""
    chip = Chip(Wiring.of(circuit), sd.Hardware.of(hardware))
    lesson = TrainingJob(chip, dict.fromkeys(circuit.netlist.outputs, loss), batch=len(inputs))
    ticks = schedule(circuit, chip.hardware.delay)
    design = Design(lesson, ticks, interval or Overlap(ticks, chip.hardware).least_interval())
    library, bench = exported(design, DataEncoding(), inputs, targets, "auto")
    assert bench.watches_links
    write_folder(folder, library.files, overwrite=False)


def test_the_least_safe_interval_puts_no_contention_on_a_bus(tmp_path):
    export = sd.export_verilog("2-2-1", tmp_path, hardware=Q16, batch=12, interval="auto")
    cost = sd.compare("2-2-1")["self-dual"]
    assert export.interval == cost.least_interval < cost.round_trip_ticks
    assert_passes(tmp_path)


def test_an_unsafe_interval_does_put_contention_on_a_bus(tmp_path):
    # The output arrives at tick 4 and its gradient at tick 7.
    words = np.full((2, 1), 4096)
    export_unchecked(tmp_path, sd.wire("synapse"), Q16, squared_error, words, words, interval=3)
    status, said = icarus(tmp_path)
    assert status != 0 and "link evaluator.y (tick 4) has contention" in said


EAGER = """
module eager;
    reg clk = 0, reset = 1, start = 1, learn = LEARN, update = 0, write = 0, address = 0;
    reg [15:0] write_data = 0, in_x = 4096, target_y = 0;
    wire ready, idle, arrived_x, outputs_valid;
    wire [15:0] read_data, gradient_x, out_y;
    sd_chain chip (.*);
    integer cycle = 0;
    always #1 clk = !clk;
    always @(posedge clk) begin
        reset <= 0;
        write <= !reset && chip.control.in_flight > 1;
        cycle <= cycle + 1;
        if (!reset && arrived_x) $display("%0d %0d", cycle, $signed(gradient_x));
        if (cycle == 200) $finish;
    end
endmodule
"""


@pytest.mark.parametrize("learn", [0, 1])
def test_starts_and_writes_that_would_clash_are_not_taken(learn, tmp_path):
    export = sd.export_verilog("chain", tmp_path, hardware=Q16, batch=3, interval="auto")
    (tmp_path / "eager.v").write_text(EAGER.replace("LEARN", str(learn)))
    _, said = icarus(tmp_path, "-s", "eager")
    cycles, gradients = np.array(said.split(), int).reshape(-1, 2).T
    assert set(np.diff(cycles)) == {export.interval}
    assert len(cycles) == 3 if learn else len(cycles) > 10
    assert set(gradients) == {sd.simulate("chain", 1, hardware=Q16).gradients["x"].item() * 4096}


@sd.element
def odd_custom(x, gain):
    return sd.where(x == gain, 2**x, sd.floor(x * 3) / 7 - gain**3 + sd.exp(x * 0 + 0.3))


@sd.element(partials=lambda x: 1.0, approximate=True)
def straight_through(x):
    return sd.where(x < 0, -1, 1)


def test_each_element_on_all_six_bit_pairs_in_both_directions(construction, tmp_path):
    a, b = np.mgrid[-32:32, -32:32].reshape(2, -1)
    g = (a + b) % 64 - 32  # so that any two of a, b and g take all their pairs
    assert all(len(set(zip(*two, strict=True))) == 4096 for two in ((a, b), (a, g), (b, g)))
    net, inputs, gradients = sd.Builder("all"), [], []

    def operands(*columns):
        start = len(inputs)
        inputs.extend(columns)
        return [net.input(f"x{i}") for i in range(start, len(inputs))]

    def output(signal, gradient):
        net.output(f"y{len(gradients)}", signal)
        gradients.append(gradient)

    for rule in (*ELEMENTS.values(), odd_custom, straight_through):
        output(net.apply(rule, *operands(*(a, b, g)[: len(rule.operands)])), g)
    output(net.adder(*operands(a, b)), g)
    (branched,) = operands(g)
    output(branched, a), output(branched, b)

    instant = dict.fromkeys(["multiply", "add", "convert", "derive", "evaluate"], 0)
    hardware = {"numbers": {"fixed": "6.3"}, "delay": instant}
    circuit = sd.wire(net.build(), construction)
    export_unchecked(tmp_path, circuit, hardware, given, np.array(inputs).T, np.array(gradients).T)
    assert_passes(tmp_path)
    assert_lints(tmp_path)


@pytest.mark.parametrize(
    ("rounding", "overflow"), [*product(get_args(Rounding), get_args(Overflow))]
)
def test_every_rounding_and_overflow_mode(rounding, overflow, tmp_path):
    numbers = {"signals": "6.3", "gradients": "7.5", "weights": "7.4"}
    hardware = {"numbers": numbers | {"rounding": rounding, "overflow": overflow}}
    inputs, target = np.random.default_rng(0).uniform(-4, 3.8, (2, 30, 1))
    assert sd.simulate("1-1-1", inputs, target=target, hardware=hardware).trace.overflows.any()
    sd.export_verilog(
        "1-1-1", tmp_path, inputs, target=target, hardware=hardware, rate=0.7, batch=2
    )
    assert_passes(tmp_path)


# Every construction, without the formats whose curves have tables that are slow to compile.
@pytest.mark.parametrize("seed", [0, 1, 3, 4, 5, 6, 8, 10, 11, 13, 16, 19, 21, 23])
def test_random_networks_on_random_hardware(seed, tmp_path):
    netlist, delays = random_netlist(seed, size=7), random_delays(seed)
    if not any(layer.startswith("layer") for layer in netlist.layers):
        del delays["element"]
    circuit = sd.wire(netlist, list(CONSTRUCTIONS)[seed % len(CONSTRUCTIONS)], prune=seed % 4 == 3)
    hardware = {"numbers": random_numbers(seed, netlist), "delay": delays}
    stream = {"batch": 1 + seed % 3, "interval": "auto" if seed % 3 else None}
    sd.export_verilog(circuit, tmp_path, hardware=hardware, rate=0.1, seed=seed, **stream)
    assert_passes(tmp_path)
    assert_lints(tmp_path)


@pytest.mark.parametrize("fixed", ["32.24", "32.0", "32.31", "2.1"])
def test_the_widest_and_narrowest_formats(fixed, tmp_path):
    hardware = {"numbers": {"fixed": fixed, "rounding": "stochastic"}}
    inputs = np.random.default_rng(0).normal(size=8) * 10.0 ** np.arange(-3, 9, 1.5)
    sd.export_verilog("chain", tmp_path, inputs, hardware=hardware, rate=0.3, construction="loaded")
    assert_passes(tmp_path)


@pytest.mark.parametrize(
    "loss", ["smoothed-cross-entropy", "binary-cross-entropy", "absolute-error"]
)
def test_losses_whose_outputs_reach_their_limits(loss, construction, tmp_path):
    rng, hardware = np.random.default_rng(0), {"numbers": {"fixed": "7.5"}}
    network = sd.load("2-3").with_parameters({"layer1.weight": rng.uniform(-2, 2, (3, 2))})
    inputs, target = rng.uniform(-2, 2, (12, 2)), np.eye(3)[rng.integers(3, size=12)]
    assert (sd.predict(network, inputs, hardware=hardware) == -2).any()
    options = {"loss": loss, "hardware": hardware, "construction": construction, "rate": 0.1}
    sd.export_verilog(network, tmp_path, inputs, target=target, **options)
    assert_passes(tmp_path)
    assert_lints(tmp_path)


def test_a_run_with_placed_points_exports_as_it_is_and_draws_with_no_multiplier(tmp_path):
    training = sd.train(sd.load("4-3-3", activation="relu"), "iris", bits="6,6,10", epochs=2)
    sd.export_verilog(training.network, tmp_path, construction="paired")
    assert_passes(tmp_path)
    assert_lints(tmp_path)
    (hash_,) = tmp_path.glob("*_scramble.v")
    assert "*" not in hash_.read_text()


def test_held_values_with_stochastic_rounding(construction, tmp_path):
    net = sd.Builder("held")
    w, x = net.parameter("w", [0.3, -0.7]), net.input("x")
    from_parameters = net.multiplier(net.apply(sd.tanh, w[0]), w[1])
    net.output("y", net.apply(sd.element(lambda x: 0.3 * x), net.multiplier(from_parameters, x)))
    net.output("held", np.array([from_parameters, w[0]]))
    hardware = {"numbers": {"fixed": "8.5", "rounding": "stochastic"}, "delay": {"turnaround": 2}}
    options = {"construction": construction, "hardware": hardware, "rate": 0.2, "batch": 3}
    sd.export_verilog(net.build(), tmp_path, **options)
    assert_passes(tmp_path)


def test_a_large_design_is_checked_at_its_ports(tmp_path, monkeypatch):
    monkeypatch.setattr("selfdual.rtl.bench.MOST_WATCHED", 10)
    sd.export_verilog("2-2-1", tmp_path, hardware=Q16)
    assert "link" not in (tmp_path / "names.txt").read_text()
    assert_passes(tmp_path)
    assert "VCD" in succeed(tmp_path, "vvp", "tb", "+vcd")
    assert "out_y" in (tmp_path / "testbench.vcd").read_text()
