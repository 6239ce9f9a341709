"""The folded design as its README describes it, and what `compare` says of it."""

import json
from pathlib import Path

import numpy as np
import pytest
from verilog_tools import assert_lints, assert_passes, run

import selfdual as sd

Q16 = {"numbers": {"fixed": "16.12"}}
PREDICT, LEARN, WRITE, READ = 0, 1, 3, 4


def words(values):
    return (np.rint(np.asarray(values) * 2**12).astype(int) % 2**16).tolist()


def order_in(folder):
    return np.loadtxt(folder / "order.txt", int, comments="//")


def test_cocotbext_axi_loads_trains_and_reads_it(tmp_path, monkeypatch):
    runner = pytest.importorskip("cocotb_tools.runner")
    run(tmp_path, "iverilog", "-V")
    rng, other = np.random.default_rng(0), sd.load("5-4-3", seed=1)
    x, y = rng.uniform(-1, 1, (6, 5)), rng.uniform(-1, 1, (6, 3))
    export = sd.export_verilog("5-4-3", tmp_path, hardware=Q16, multipliers=3, rate=2**-4)
    plain = {"epochs": 1, "test_share": 0, "shuffle": False, "scale": False, "hardware": Q16}

    def after(samples):
        data = x[:samples], y[:samples]
        return sd.train(other, data, rate=2**-3, **plain).network if samples else other

    def packed(network):
        return words(np.append(network.flat_parameters(), 0)[order_in(tmp_path)])

    def answer(network, row):
        return words(sd.simulate(network, row, hardware=Q16).outputs["y"].ravel())

    doubled = LEARN + (1 << 4)
    sent = [
        [WRITE, *packed(other)],
        *([doubled, *words([*a, *b])] for a, b in zip(x, y, strict=True)),
    ]
    sent += [PREDICT, *words(x[0])], [READ]
    expected = [answer(after(n), x[n % 6]) for n in range(7)] + [packed(after(6))]
    (tmp_path / "packets.json").write_text(json.dumps([sent, expected]), "utf-8")
    monkeypatch.syspath_prepend(Path(__file__).parent)
    icarus = runner.get_runner("icarus")
    icarus.build(sources=[*tmp_path.glob("sd_*.v")], hdl_toplevel=export.top, build_dir=tmp_path)
    results = icarus.test("axi_checker", export.top, test_dir=tmp_path)
    assert runner.get_results(results) == (1, 0)


@pytest.mark.parametrize("options", [{}, {"loss": "cross-entropy", "batch": 3, "rate": 0.03}])
def test_compare_counts_the_design_that_is_exported(options, tmp_path):
    options = options | {"hardware": Q16, "multipliers": 5}
    export = sd.export_verilog("9-7-3", tmp_path, **options)
    counted = sd.compare("9-7-3", **options)["self-dual"]
    assert (counted.ticks_per_sample, counted.resources[:2]) == (
        export.interval,
        export.folded.resources[:2],
    )
    assert f"!= {counted.ticks_per_sample} " in (tmp_path / "testbench.v").read_text("utf-8")
    useful = 2 * 9 * 7 + 3 * 7 * 3
    assert counted.multiplier_utilisation == useful / (counted.multipliers * export.interval)
    assert_passes(tmp_path)


def test_the_smallest_device_gets_streams_that_fit_its_pins(tmp_path):
    options = {"hardware": Q16, "loss": "cross-entropy", "device": "ICE40-UP5K"}
    export = sd.export_verilog(sd.load("64-16-10", "relu"), tmp_path, **options)
    assert "[7:0] s_axis_tdata" in (tmp_path / f"{export.top}.v").read_text("utf-8")
    assert_passes(tmp_path)
    assert_lints(tmp_path)


def test_the_text_grows_with_the_layers_and_not_with_the_synapses(tmp_path):
    def length(network):
        sd.export_verilog(network, tmp_path, hardware=Q16, multipliers=4)
        return sum(path.stat().st_size for path in tmp_path.glob("*.v"))

    assert length("400-200-10") < 1.2 * length("40-20-10")


def test_what_does_not_fit_is_told_what_is_short_and_nothing_is_written(tmp_path):
    with pytest.raises(sd.InputError, match=r"RAM blocks, which is \d+ more than the 56"):
        sd.export_verilog("784-128-10", tmp_path / "rtl", hardware=Q16, device="ecp5-25f")
    assert not (tmp_path / "rtl").exists()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"multipliers": 0}, "multipliers"),
        ({"device": "ecp5-25"}, "ecp5-25f"),
        ({"multipliers": 1, "construction": "loaded"}, "a multiplier for each wave"),
        ({"multipliers": 4, "construction": "loaded-lean"}, "does not fold"),
        ({"multipliers": 4, "interval": 9}, "its own interval"),
        ({"multipliers": 4, "route": True}, "needs a device"),
    ],
)
def test_bad_options_are_refused(options, cause, tmp_path):
    with pytest.raises(sd.InputError, match=cause):
        sd.export_verilog("4-3", tmp_path, hardware=Q16, **options)
