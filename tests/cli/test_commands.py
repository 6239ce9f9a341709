"""The command line as a user meets it."""

import csv
import re

import numpy as np
import pytest

import selfdual as sd


def test_compare_chain_shows_the_figures_and_says_what_they_prove(cli):
    status, out, _ = cli("compare", "chain")
    assert status == 0
    assert re.search(r"^links +6 +20 +27$", out, re.MULTILINE)
    assert re.search(r"^round-trip ticks +28 +29 +26$", out, re.MULTILINE)
    assert "reconstruction" in out


def test_compare_as_json(cli):
    costs = cli("compare", "4-8-3", "--activation", "ReLU", "--json").json["constructions"]
    assert list(costs) == ["self-dual", "loaded", "unified"]
    promised = {"links", "links_by_role", "elements", "stored_values", "gradient_error"}
    promised |= {"forward_ticks", "round_trip_ticks", "least_interval"}
    assert promised <= costs["loaded"].keys()
    assert costs["loaded"]["elements_by_kind"]["relu"] == 8


def test_compare_reports_what_a_word_length_does_to_the_gradient(cli):
    narrow, wide = (cli("compare", "4-8-3", "--fixed", f, "--json").json for f in ("8.4", "24.20"))
    errors = [result["constructions"]["unified"]["hardware_error"] for result in (narrow, wide)]
    assert errors[0] > 0.01 > 1e-4 > errors[1] > 0
    assert narrow["passed"]


def test_in_csv_a_name_never_becomes_a_formula(tmp_path):
    net = sd.Builder()
    with net.layer('=HYPERLINK("x"),\n'):
        net.output("y", net.apply(sd.tanh, net.input("x")))
    sd.compare(net.build()).to_csv(tmp_path / "costs.csv")
    with (tmp_path / "costs.csv").open(newline="") as file:
        rows = list(csv.reader(file))
    assert ["links", "", "2", "6", "7"] in rows
    assert ["links_by_layer", '\'=HYPERLINK("x"),\n', "1", "4", "4"] in rows


def test_steps_show_the_synapse_storing_emitting_and_returning(cli):
    out = cli(
        "simulate", "synapse", "--set", "x=2", "--set", "weight=3", "--backward", "1", "--steps"
    ).out
    assert "stores weight = 3, x = 2; emits y = 6" in out
    assert "receives dF/dy = 1; returns dF/dweight = 2, dF/dx = 3" in out
    assert "on the reference engine" in out


def test_simulate_reads_samples_and_targets_from_files(cli, tmp_path):
    x, target = np.random.default_rng(0).normal(size=(2, 5, 3))
    np.save(tmp_path / "x.npy", x)
    np.savez(tmp_path / "t.npz", anything=target)
    result = cli(
        "simulate", "3-3", "--input", tmp_path / "x.npy", "--target", tmp_path / "t.npz", "--json"
    ).json
    weight = sd.load("3-3").parameters["layer1.weight"]
    np.testing.assert_allclose(result["outputs"]["y"], x @ weight.T)
    np.testing.assert_allclose(result["gradients"]["layer1.weight"], (x @ weight.T - target).T @ x)
    assert result["ticks"] == 5 * result["interval"]


def test_simulate_takes_a_loss_by_name():
    run = sd.simulate("2-3", target=np.eye(3)[1], loss="cross-entropy")
    powers = np.exp(run.outputs["y"][0])
    np.testing.assert_allclose(run.gradients["layer1.bias"], powers / powers.sum() - [0, 1, 0])


def test_auto_runs_large_jobs_compiled(cli):
    assert cli("simulate", "200-100-10", "--json").json["engine"] == "compiled"


def test_small_jobs_load_no_heavy_library(python):
    script = "import sys, selfdual.cli as c; c.main(['compare', 'chain']); print(*sys.modules)"
    loaded = set(python("-c", script).out.split())
    assert "simpy" in loaded
    assert not loaded & {
        "llvmlite",
        "matplotlib",
        "onnx",
        "duckdb",
        "sklearn",
        "torch",
        "distributed",
    }


def test_results_that_are_not_finite_stay_valid_json(cli):
    result = cli("simulate", "log", "--set", "x=-1", "--json").json
    assert result["outputs"] == {"y": [None]}
    assert "not finite" in result["notes"][0]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("compare nonsense", "Unknown network 'nonsense'. Give layer sizes"),
        ("train 4-3 iris --l2 0.1 --l2 0.2", "given twice for the same layers"),
        ("compare 4-0-3", "each at least 1"),
        ("compare 64", "two or more"),
        ("compare 100000-100000-100000", "is too big"),
        ("compare chain --activation tahn", "Did you mean 'tanh'?"),
        ("compare synapse --activation relu", "applies only to"),
        ("compare chain --fixed 16", "Write BITS.FRACTION"),
        ("compare chain --fixed 64.32", "2 to 32 bits"),
        ("compare chain --rounding nearest", "'half-even'"),
        ("compare chain --rounding floor", "applies to fixed point"),
        ("compare chain --hardware absent.toml", "Cannot read absent.toml"),
        ("compare chain --order 2 --prune", "only circuits of order 1"),
        ("simulate synapse --set wieght=3", "Did you mean 'weight'?"),
        ("simulate synapse --set x", "NAME=NUMBER"),
        ("simulate synapse --set x=nan", "Give finite numbers"),
        ("simulate 2-2 --set layer1.weight=1,2,3", "has shape (2, 2), not (3,)"),
        ("simulate 2-2 --set x=1,2,3", "has shape (3,)"),
        ("simulate synapse --set x=1,2,3 --backward 1,2", "numbers of samples differ"),
        ("simulate synapse --backward 1 --forward-only", "only one of"),
        ("simulate synapse --interval 0", "The interval must be"),
        ("simulate synapse --input absent.npy", "Cannot read absent.npy"),
    ],
)
def test_bad_input_gets_one_message(cli, arguments, message):
    status, out, err = cli(*arguments.split())
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert message in err


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[delay]\nmutliply = 3", "delay: Unknown key 'mutliply'. Did you mean 'multiply'?"),
        ("[Delay]\nlink = 3", "Unknown key 'Delay'. Did you mean 'delay'?"),
        ("[delay]\nlink = 0", "delay.link: Input should be greater than or equal to 1, not 0."),
        ("[delay]\nadd = 1.5", "delay.add: Input should be a valid integer"),
        ("[delay]\nadd = 99999999999", "less than or equal to 100000"),
        ("[delay", "is not TOML"),
        ("[delay.element.tahn]\nconvert = 1", "Unknown element 'tahn'. Did you mean 'tanh'?"),
        ("[numbers]\nfixed = 16.10", "in quotes"),
        ("[numbers]\nsignals = '16.12'", "Give all of signals, gradients and weights"),
        ("[numbers]\nfixed = '32.0'\nweights = '32.30'", "62 bits together"),
        ("[imperfections]\nforward_noise = nan", "finite number"),
        (
            "[imperfections]\ncut = ['nowhere']",
            "No link of the self-dual circuit matches 'nowhere'",
        ),
    ],
)
def test_a_bad_hardware_file_gets_one_message(cli, tmp_path, text, message):
    (tmp_path / "chip.toml").write_text(text)
    status, out, err = cli("compare", "chain", "--hardware", tmp_path / "chip.toml")
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert message in err


def test_delays_come_from_a_hardware_file(cli, tmp_path):
    text = "\ufeff[delay]\r\nlink = 2\r\n\r\n[delay.element.synapse2]\r\nmultiply = 12\r\n"
    (tmp_path / "chip.toml").write_text(text, encoding="utf-8")
    result = cli("compare", "chain", "--hardware", tmp_path / "chip.toml", "--json").json
    assert result["constructions"]["self-dual"]["round_trip_ticks"] == 28 + 8 + 2 * 10


def test_the_size_limit_can_be_set(cli, monkeypatch):
    monkeypatch.setenv("SELFDUAL_MAX_LINKS", "100")
    assert "SELFDUAL_MAX_LINKS allows 100" in cli("simulate", "10-10").err
    assert cli("simulate", "3-3").status == 0
    assert not cli("compare", "10-10", "--json").json["run"]


def test_a_saved_run_brings_its_chip_and_its_columns_to_every_command(cli, tmp_path):
    run, table = tmp_path / "run", tmp_path / "rows.csv"
    table.write_text("a,b,kind\n" + "".join(f"{i},{-9 * i % 7},{'xy'[i > 9]}\n" for i in range(20)))
    chip = "--fixed", "10.6", "--rounding", "stochastic", "--construction", "loaded", "--seed", "7"
    cli("train", "2-2", table, "--loss", "squared-error", "--epochs", "2", "--out", run, *chip)

    table.write_text("b,a\n1,19\n")
    simulated = cli("simulate", run, "--input", table, "--forward-only", "--json").json
    assert simulated["construction"] == "loaded"
    assert simulated["outputs"]["y"] == sd.simulate(run, [[19, 1]]).outputs["y"].tolist()
    assert "in 10.6" in cli("compare", run, "--report", tmp_path / "r.html").out
    assert cli("check", run).status == 0
    cli("export", run, "--verilog", tmp_path / "by command")
    for file in sd.export_verilog(run, tmp_path / "by call").files:
        assert (tmp_path / "by command" / file.name).read_bytes() == file.read_bytes()
