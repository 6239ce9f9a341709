"""Folding in `train`, `simulate`, `compare` and sweeps: other ticks and costs, the same values."""

from dataclasses import replace

import numpy as np
import pytest

import selfdual as sd
from selfdual.api.folding import IN_FLOAT
from selfdual.views.folded_activity import BUSES, MULTIPLIERS, Panel, rows_of

FIXED = {"numbers": {"fixed": "16.12"}}
SHORT = {"epochs": 1, "rate": 2**-5, "hardware": FIXED, "progress": False}
ROWS = np.linspace(-1, 1, 12).reshape(3, 4)


def counted(network="4-8-3", **options):
    return sd.compare(network, constructions="self-dual", multipliers=4, **options)["self-dual"]


def names_in(figure):
    return [[text.get_text() for text in axes.get_yticklabels()] for axes in figure.axes]


@pytest.fixture(scope="module")
def training():
    return sd.train("4-8-3", "iris", multipliers=4, **SHORT)


def test_folded_training_learns_the_same_weights(training):
    plain = sd.train("4-8-3", "iris", **SHORT)
    np.testing.assert_equal(training.weights, plain.weights)
    assert training.recipe == plain.recipe
    assert plain.to_json()["folded"] is None


def test_training_reports_only_the_folded_costs(training):
    cost, told = counted(training.network), training.to_json()
    assert training.folded == cost
    assert told["ticks"] == training.samples * cost.ticks_per_sample
    assert told["interval"] == told["folded"]["ticks_per_sample"] == cost.ticks_per_sample
    assert told["links"] is told["stored_values"] is None
    assert "shared multipliers" in str(training)
    assert "links" not in str(training)
    assert IN_FLOAT not in training.notes


def test_a_saved_run_keeps_no_folding(cli, tmp_path):
    told = cli(
        "train", "4-8-3", "iris", "--epochs=1", "--multipliers=4", "--json", "--out", tmp_path
    )
    assert IN_FLOAT in told.json["notes"]
    assert "folded" not in cli("simulate", tmp_path, "--json").json


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("4-8-3 iris --multipliers 4 --optimiser adam", "'adam' cannot be folded"),
        (
            "4-8-3 iris --multipliers 4 --construction loaded-lean",
            "loaded-lean construction does not fold",
        ),
        ("4-8-3 iris --multipliers 0", "multipliers"),
        ("4-8-3 iris --device ecp6", "device 'ecp6'"),
        ("4-4000-3 iris --device ice40-up5k --epochs 1 --rate 0.001", "RAM blocks"),
    ],
)
def test_training_is_refused_by_its_cause(cli, tmp_path, arguments, cause):
    status, _, message = cli("train", *arguments.split(), "--out", tmp_path)
    assert (status, cause in message) == (2, True), message
    assert not list(tmp_path.glob("*.npz"))


@pytest.mark.parametrize("wave", [{}, {"forward_only": True}, {"backward": [1, 0, -1]}])
def test_a_folded_simulation_has_the_same_values(wave):
    plain = sd.simulate("4-8-3", ROWS, hardware=FIXED, **wave)
    run = sd.simulate("4-8-3", ROWS, hardware=FIXED, multipliers=4, **wave)
    np.testing.assert_equal((run.outputs, run.gradients), (plain.outputs, plain.gradients))


def test_a_simulation_takes_the_ticks_that_compare_counts(cli):
    cost, told = counted(), cli("simulate", "4-8-3", "--multipliers", 4, "--json").json
    assert told["ticks"] == told["folded"]["ticks_per_sample"] == cost.ticks_per_sample
    assert told["forward_ticks"] is told["stored_values"] is None
    assert IN_FLOAT in told["notes"]
    run = sd.simulate("4-8-3", ROWS, multipliers=4, forward_only=True)
    assert run.ticks == 3 * cost.ticks_per_prediction


def test_a_trained_network_predicts_when_folded(training):
    run = sd.simulate(training.network, ROWS, multipliers=4, forward_only=True)
    assert list(run.predictions["y"]) == list(training.predict(ROWS))
    assert run.folded == sd.simulate(training.network, multipliers=4).folded == training.folded


def test_the_unrolled_circuits_hazards_do_not_stop_a_folded_one():
    slow = {"delay": {"turnaround": 1000}}
    with pytest.raises(sd.HazardError):
        sd.simulate("4-8-3", hardware=slow)
    assert sd.simulate("4-8-3", hardware=slow, multipliers=4).ticks == counted().ticks_per_sample
    assert sd.train(
        "4-3", "iris", epochs=1, hardware=slow, multipliers=4, engine="reference"
    ).folded


@pytest.mark.parametrize(
    "arguments",
    [
        *(f"simulate {x}" for x in ("--interval 0", "--steps", "--signals x", "--ticks 0:9")),
        *(f"simulate {x}" for x in ("--vcd a.vcd", "--csv a.csv", "--report a.html")),
        *("simulate --schematic a.png", "compare --schematic a.png"),
    ],
)
def test_unrolled_options_are_refused_before_any_file(cli, tmp_path, monkeypatch, arguments):
    monkeypatch.chdir(tmp_path)
    command, option, *value = arguments.split()
    status, _, message = cli(command, "4-8-3", "--multipliers=4", "--plot=t.png", option, *value)
    assert status == 2
    assert f"{option} is only for unrolled circuits" in message
    assert not list(tmp_path.iterdir())


def test_unrolled_views_are_refused_in_python(tmp_path):
    run = sd.simulate("4-8-3", multipliers=4)
    for view in (
        run.steps,
        run.traces,
        run.schematic,
        lambda: run.timeline(ticks=(0, 9)),
        lambda: run.vcd(tmp_path / "a.vcd"),
        lambda: run.to_csv(tmp_path / "a.csv"),
        lambda: run.report(tmp_path / "a.html"),
        lambda: sd.simulate("4-8-3", multipliers=4, interval="auto"),
    ):
        with pytest.raises(sd.InputError, match="only for unrolled circuits"):
            view()
    assert not list(tmp_path.iterdir())


def test_unfolded_calls_do_not_import_jinja(python):
    calls = "sd.simulate('2-2'); sd.train('4-3', 'iris', epochs=1)"
    code = f"import sys, selfdual.cli, selfdual as sd; {calls}; print('jinja2' in sys.modules)"
    assert python("-c", code).out.strip() == "False"


def test_the_timeline_shows_each_wave_within_the_sample():
    comparison = sd.compare("4-8-3", constructions="self-dual", multipliers=4)
    period = comparison["self-dual"].ticks_per_sample
    rows = rows_of(Panel("self-dual", comparison.plans["self-dual"], 4, period), 48)
    waves = {(*row.layers, row.part): {span.wave.value for span in row.spans} for row in rows}
    assert waves["layer1", MULTIPLIERS] == {"forward", "update"}  # no one reads x's gradient
    assert waves["layer2", MULTIPLIERS] == {"forward", "backward", "update"}
    assert waves["layer2", BUSES] == {"forward", "backward"}
    assert all(0 <= span.start < span.stop <= period for row in rows for span in row.spans)


def test_a_forward_timeline_has_no_backward_wave():
    (key,) = sd.simulate("4-8-3", multipliers=4, forward_only=True).timeline().legends
    assert [x.get_text() for x in key.texts] == ["forward products", "forward bus", "next sample"]


def test_a_deep_networks_layers_share_rows():
    panels = names_in(sd.compare("-".join("2" * 31), multipliers=2).timeline())
    assert len(panels) == 3
    assert sum(map(len, panels)) <= 80
    assert panels[0][0] == "layer1 to layer3: multipliers"


def test_names_stay_text_in_the_timeline(tmp_path):
    comparison = sd.compare(replace(sd.load("2-2"), name="$x^$"), multipliers=2)
    assert isinstance(comparison, sd.FoldedComparison)
    comparison.timeline(tmp_path / "t.svg")
    assert "$x^$, loaded: 2 multipliers" in (tmp_path / "t.svg").read_text("utf-8")


def test_a_sweep_of_compare_has_the_folded_figures_and_resumes(tmp_path):
    grid = {"network": "4-8-3", "construction": "self-dual"}
    plain = sd.sweep({"command": "compare", "grid": grid}, out=tmp_path, workers=1)
    assert "ticks_per_sample" not in plain.rows[0]
    cases = [{}, {"multipliers": [4, 100], "loss": "cross-entropy"}, {"device": "ecp5-25f"}]
    result = sd.sweep({"command": "compare", "grid": grid, "case": cases}, out=tmp_path, workers=1)
    unrolled, four, many, device = result.rows
    cost = counted(loss="cross-entropy")
    assert result.reused == 1
    assert unrolled["ticks_per_sample"] is four["links"] is four["fits"] is None
    assert (four["ticks_per_sample"], four["wires"]) == (cost.ticks_per_sample, cost.wires)
    assert four["luts"] == cost.resources.luts
    assert many["multipliers_used"] < many["multipliers"] == 100
    assert device["fits"] is True
    assert "ticks_per_sample" in str(result)


def test_a_sweep_of_train_has_the_folded_figures(training):
    grid = {"network": "4-8-3", "data": "iris", "epochs": 1, "rate": 2**-5, "fixed": "16.12"}
    (row,) = sd.sweep({"command": "train", "grid": grid | {"multipliers": 4}}, workers=1).rows
    assert (row["ticks"], row["wires"]) == (training.ticks, training.folded.wires)
    assert (row["links"], row["multipliers_used"]) == (None, 4)


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"device": "ecp6"}, "device 'ecp6'"),
        ({"multipliers": 4, "construction": "loaded-lean"}, "does not fold"),
        ({"batch": 4}, "Only a folded design"),
    ],
)
def test_a_plan_that_cannot_fold_is_refused_before_it_runs(keys, cause):
    with pytest.raises(sd.InputError, match=cause):
        sd.sweep({"command": "compare", "grid": {"network": "4-8-3"} | keys})
