"""Runs and sweeps that were saved in format 1 open whole, and answer as they did."""

import csv
import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from format_1.write import RUNS, network

import selfdual as sd

FROM_A_RUN = "gradient_error", "hardware_error", "engine"
FOLDER = Path(__file__).parent / "format_1"
ANSWERS = json.loads((FOLDER / "answers.json").read_text())


@pytest.fixture(autouse=True)
def copy(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(FOLDER, tmp_path / "saved"))


@pytest.mark.parametrize("name", RUNS)
def test_a_run_answers_on_the_chip_that_was_trained(name):
    run = sd.simulate(name, "rows.csv", forward_only=True)
    np.testing.assert_allclose(run.outputs["y"], ANSWERS[name]["outputs"], 1e-12)
    assert len(run.predictions["y"]) == 40
    if name in ("table", "pruned"):
        assert run.predictions["y"].tolist() == ANSWERS[name]["predictions"]
    assert sd.load(name).recipe.pruning == (sd.Pruning() if name == "pruned" else None)


@pytest.mark.parametrize("name", RUNS)
def test_a_run_resumes_to_the_weights_of_an_unbroken_one(name):
    longer = sd.train(network(name), "rows.csv", epochs=5, out=name, resume=True, **RUNS[name])
    expected = ANSWERS[name]["weights_after_5_epochs"]
    np.testing.assert_allclose(longer.network.flat_parameters(), expected, 1e-9)
    assert longer.test_rows.tolist() == ANSWERS[name]["test_rows"]


def test_a_run_goes_on_with_its_settings():
    training = sd.train("adam", "rows.csv")
    recipe = training.recipe
    assert (recipe.optimiser.name, recipe.optimiser.l2, recipe.batch) == ("adam", 0.01, 8)
    assert [term.weight for term in recipe.losses] == [0.75, 0.25]
    assert training.test_rows.tolist() == ANSWERS["adam"]["test_rows"]
    assert "taken by position" in " ".join(training.notes)


def test_a_loss_that_only_bore_our_name_is_asked_for():
    with pytest.raises(sd.InputError, match="your own loss 'squared_error'"):
        sd.simulate("own", "rows.csv", target="rows.csv")


def test_a_run_that_rounded_at_random_gives_the_same_answers(engine):
    run = sd.simulate("stochastic", "rows.csv", forward_only=True, engine=engine)
    assert run.outputs["y"].tolist() == json.loads(Path("stochastic.json").read_text())
    assert not sd.train("stochastic", "rows.csv", epochs=1).recipe.draws_by_signal


def test_a_sweep_keeps_its_points_and_gives_the_same_table():
    def table():
        with Path("swept/table.csv").open() as file:
            rows = csv.DictReader(file)
            return [{k: v for k, v in row.items() if not k.endswith("seconds")} for row in rows]

    def points():
        with closing(sqlite3.connect("swept/points.sqlite")) as database:
            return set(database.execute("SELECT * FROM points"))

    old_table, old_points = table(), points()
    sd.sweep("plan.toml", out="swept", workers=1)
    assert points() > old_points
    for old, new in zip(old_table, table(), strict=True):
        for name in ("test_loss", "train_loss"):
            assert float(new.pop(name)) == pytest.approx(float(old.pop(name)), 1e-9)
        assert new == old | {"kept_epoch": "2"}


def test_a_column_that_kept_the_mark_of_numpys_header_is_found():
    expected = json.loads(Path("savetxt.json").read_text())
    np.testing.assert_allclose(sd.predict("savetxt", "savetxt.csv"), expected, 1e-12)


def test_a_run_that_is_too_large_to_run_is_counted_as_it_was(monkeypatch):
    run = sd.compare("table")["loaded"]
    monkeypatch.setenv("SELFDUAL_MAX_LINKS", "10")
    assert vars(sd.compare("table")["loaded"]) == vars(run) | dict.fromkeys(FROM_A_RUN)
    with pytest.raises(sd.InputError, match=r"^Network .* is too big to run"):
        sd.simulate("pruned")
