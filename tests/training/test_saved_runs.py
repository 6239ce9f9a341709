"""Saving, resuming, and a saved run as a network."""

import json
import signal
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import selfdual as sd
from selfdual.training import loop, saved
from selfdual.training.digests import checksum

X = 100 + 10 * np.random.default_rng(0).normal(size=(40, 2))
DATA = X, np.where(X[:, 0] > X[:, 1], "tall", "wide")
FORMAT_1 = Path(__file__).parent / "format_1/momentum"
NOISY = {
    "numbers": {"fixed": "16.12", "rounding": "stochastic"},
    "imperfections": {"backward_noise": 0.01, "mismatch": 0.05},
    "delay": {"multiply": 3, "element": {"layer1.*": {"link": 2}}},
}


@pytest.fixture
def run(tmp_path):
    sd.train("2-2", DATA, epochs=3, out=tmp_path / "run")
    return tmp_path / "run"


def rewrite(run, manifest=None, sealed=True, **changes):
    """A `sealed` file gets a checksum to match, so that the checks behind that one are reached."""
    with np.load(run / "run.npz") as file:
        arrays = dict(file)
    text = json.dumps(json.loads(arrays["manifest"].tobytes()) | (manifest or {}))
    arrays["manifest"] = np.frombuffer(text.encode(), np.uint8)
    arrays |= {name: change(arrays[name]) for name, change in changes.items()}
    np.savez(run / "run.npz", **arrays | ({"checksum": checksum(arrays)} if sealed else {}))


def test_a_run_of_format_1_still_loads():
    assert sd.predict(FORMAT_1, [[120, 90], [90, 120]]).tolist() == ["tall", "wide"]
    recipe = sd.load(FORMAT_1).recipe
    assert (recipe.optimiser.name, recipe.hardware.numbers.fixed) == ("momentum", "16.12")


def test_prediction_is_on_the_chip_that_was_trained(tmp_path, engine):
    options = {"hardware": NOISY, "construction": "loaded", "seed": 5, "engine": engine}
    training = sd.train("2-3-2", DATA, epochs=2, out=tmp_path, **options)
    rows = training.test_rows
    again = sd.simulate(tmp_path, X[rows], forward_only=True)
    assert np.mean(again.predictions["y"] == DATA[1][rows]) == training.test_accuracy
    targets = np.eye(2)[(DATA[1][rows] == "wide") * 1] * 0.9 + 0.05
    assert sd.cross_entropy(again.outputs["y"], targets).mean() == pytest.approx(training.test_loss)
    assert again.ticks == sd.simulate("2-3-2", X[rows], forward_only=True, **options).ticks
    assert again.gradients == {}


def test_custom_elements_and_the_blueprint_are_kept_as_data(tmp_path):
    @sd.element(partials=lambda x: abs(x) < 1, approximate=True)
    def steps(x):
        return sd.floor(4 * x) / 4

    network = replace(sd.load("2-3-2", steps), blueprint=b"\0model")
    trained = sd.train(network, DATA, epochs=2, freeze="*.bias", out=tmp_path).network
    loaded = sd.load(tmp_path)
    assert (loaded.blueprint, loaded.frozen) == (b"\0model", trained.frozen)
    before, after = (sd.simulate(each, X, target=DATA[1]) for each in (trained, loaded))
    assert before.gradients["layer1.weight"].all()
    np.testing.assert_equal(after.gradients, before.gradients)


def test_the_commands_take_a_saved_run(cli, tmp_path):
    rows = "".join(f"{a},{b},{kind}\n" for (a, b), kind in zip(*DATA, strict=True))
    (table := tmp_path / "t.csv").write_text("height,width,kind\n" + rows)
    (new := tmp_path / "new.csv").write_text("height,width\n120,90\n90,120\n")
    run = tmp_path / "run"
    assert cli("train", "2-2", table, "--epochs", 9, "--out", run).status == 0
    predicting = "simulate", run, "--input", new, "--forward-only"
    assert cli(*predicting, "--json").json["predictions"] == {"y": ["tall", "wide"]}
    assert "tall" in cli(*predicting).out
    assert cli("compare", run, "--json").json["passed"]
    assert cli("train", run, table, "--epochs", 1, "--json").json["train_accuracy"] > 0.85

    new.write_text("id,Width,height\na,90,120\n")
    assert sd.predict(run, new).tolist() == ["tall"]
    new.write_text("depth,height\n90,120\n")
    with pytest.raises(sd.InputError, match=r"lacks columns.*: width"):
        sd.predict(run, new)


def test_the_commands_default_to_the_saved_chip(cli, tmp_path):
    np.savez(data := tmp_path / "data.npz", x=DATA[0], y=DATA[1])
    sd.train("2-2", data, hardware=NOISY, construction="loaded", seed=5, epochs=1, out=tmp_path)
    told = cli("simulate", tmp_path, "--input", data, "--forward-only", "--json").json
    assert told["outputs"]["y"] == sd.simulate(tmp_path, X).outputs["y"].tolist()
    assert cli("train", tmp_path, data, "--epochs", 1, "--out", tmp_path / "on").status == 0
    assert sd.load(tmp_path / "on").recipe.hardware == sd.Hardware.of(NOISY)
    assert sd.load(tmp_path / "on").recipe.construction == "loaded"


def test_training_on_keeps_the_scaling_and_the_held_out_rows(run):
    first = sd.train("2-2", DATA, epochs=1, seed=3)
    second = sd.train(first.network, (2 * X, DATA[1]), epochs=1, seed=4)
    assert second.recipe.coding == first.recipe.coding
    np.testing.assert_array_equal(second.test_rows, first.test_rows)
    with pytest.raises(sd.InputError, match="'round', which is none of this network's classes"):
        sd.train(run, (X, ["round"] * 40))


@pytest.mark.parametrize("hardware", [None, NOISY])
def test_an_interrupted_run_resumes_to_the_same_result(hardware, engine, tmp_path, monkeypatch):
    options = {"hardware": hardware, "optimiser": "adam", "batch": 3, "epochs": 3, "engine": engine}
    straight = sd.train("2-2-2", DATA, **options)
    advance = loop.Loop.advance

    def interrupted(self, progress, stop):
        result = advance(self, progress, stop)
        if stop > 50:
            raise KeyboardInterrupt
        return result

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(loop, "MOST_OUTPUTS", 12)
        patch.setattr(loop.Loop, "advance", interrupted)
        sd.train("2-2-2", DATA, out=tmp_path, **options)
    assert saved.read(tmp_path).progress.learned.samples == 50  # in the middle of an epoch
    resumed = sd.train("2-2-2", DATA, out=tmp_path, resume=True, **options)
    np.testing.assert_equal(resumed.weights, straight.weights)
    assert (resumed.history, resumed.diagnosis) == (straight.history, straight.diagnosis)


@pytest.mark.skipif(sys.platform == "win32", reason="needs signals")
@pytest.mark.parametrize(("sign", "status"), [("SIGINT", 130), ("SIGKILL", -9)])
def test_a_stopped_process_resumes_to_the_same_result(sign, status, tmp_path):
    np.savez(data := tmp_path / "data.npz", x=DATA[0], y=DATA[1])
    arguments = "train", "2-8-2", data, "--epochs", 10**8, "--out", tmp_path
    # A process that was started in the background may have been told to ignore Ctrl-C.
    listening = (
        "import signal, sys; signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "from selfdual.cli import main; sys.exit(main())"
    )
    command = [sys.executable, "-c", listening, *map(str, arguments)]
    with subprocess.Popen(command, stderr=subprocess.PIPE) as process:
        while not (tmp_path / "run.npz").exists() and process.poll() is None:
            time.sleep(0.01)
        process.send_signal(getattr(signal, sign))
        assert b"Traceback" not in process.communicate()[1]
    assert process.returncode == status
    epochs = saved.read(tmp_path).progress.learned.samples // 32 + 100
    resumed = sd.train("2-8-2", data, epochs=epochs, out=tmp_path, resume=True)
    np.testing.assert_equal(resumed.weights, sd.train("2-8-2", data, epochs=epochs).weights)


def test_a_finished_run_can_be_told_again_or_extended(run):
    assert sd.train("2-2", DATA, out=run, resume=True).samples == 3 * 32
    longer = sd.train(run, DATA, epochs=5, out=run, resume=True)
    np.testing.assert_equal(longer.weights, sd.train("2-2", DATA, epochs=5).weights)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"resume": False}, "already holds a run"),
        ({"batch": 2}, "has batch 1, not 2"),
        ({"hardware": {"numbers": {"fixed": "8.4"}}}, "numbers.fixed None, not 8.4"),
        ({"epochs": 2}, "more than 2 epochs"),
        ({"data": (X + np.eye(40, 2), DATA[1])}, "other data"),
        ({"network": "2-3-2"}, "another network"),
        ({"parameters": {"layer1.bias": 1}}, "other starting weights"),
        ({"resume": False, "overwrite": True, "rate": -1}, "rate"),
    ],
)
def test_an_existing_run_is_left_alone(options, message, run):
    before = (run / "run.npz").read_bytes()
    with pytest.raises(sd.InputError, match=message):
        sd.train(**{"network": "2-2", "data": DATA, "out": run, "resume": True} | options)
    assert (run / "run.npz").read_bytes() == before


def test_overwriting_has_to_be_asked_for(run):
    sd.train("2-3-2", DATA, epochs=1, out=run, overwrite=True)
    assert sd.load(run).name == "2-3-2"
    assert [each.name for each in run.iterdir()] == ["run.npz"]


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        ({"manifest": {"format": 3}, "sealed": False}, "format 3.*Upgrade"),
        ({"manifest": {"samples": 64}, "sealed": False}, "changed after it was saved"),
        ({"weights": lambda a: -a, "sealed": False}, "changed after it was saved"),
        ({"overflows": lambda a: a[:, None], "sealed": False}, "changed after it was saved"),
        ({"manifest": {"network": {}}}, "lacks 'rules'"),
        ({"indexes": lambda a: a + 1000}, "the links"),
        ({"indexes": lambda a: a[::-1]}, "the links"),
        ({"weights": lambda a: a[1:]}, "the weights"),
        ({"weights": lambda a: a * np.nan}, "nan"),
        ({"weights": lambda a: a.astype(object)}, "not a whole NumPy file of numbers"),
    ],
)
def test_a_damaged_run_is_refused(damage, message, run):
    rewrite(run, **damage)
    with pytest.raises(sd.InputError, match=message):
        sd.load(run)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        ({"source": lambda a: np.where(a == 2, 3, a)}, "the links"),  # two readers, and none
        ({"source": lambda a: a + 1000}, "the links"),
        ({"source": lambda a: a[::-1]}, "the ranks"),
        ({"first_link": lambda a: a[:-1]}, "the numbering"),
    ],
)
def test_a_damaged_run_of_format_1_is_refused(damage, message, tmp_path):
    rewrite(run := FORMAT_1.copy(tmp_path / "run"), **damage)
    with pytest.raises(sd.InputError, match=message):
        sd.load(run)


def test_classes_that_do_not_suit_the_output_are_refused(run):
    recipe = sd.load(run).recipe.model_dump(mode="json")
    recipe["coding"]["outputs"]["y"]["classes"].pop()
    rewrite(run, {"recipe": recipe})
    with pytest.raises(sd.InputError, match="its classes are for another output"):
        sd.load(run)


def test_a_truncated_run_is_refused(run):
    (run / "run.npz").write_bytes((run / "run.npz").read_bytes()[:900])
    with pytest.raises(sd.InputError, match="not a whole"):
        sd.load(run)


def test_a_second_command_cannot_save_into_the_same_folder(tmp_path, python):
    np.savez(data := tmp_path / "data.npz", x=DATA[0], y=DATA[1])
    told = []

    def meanwhile(y, target):
        command = "-m", "selfdual", "train", "2-3-2", data, "--out", tmp_path / "run", "--overwrite"
        told.append(told[0] if told else python(*command))
        return 0

    sd.train("2-2", DATA, epochs=1, out=tmp_path / "run", metrics={"meanwhile": meanwhile})
    assert told[0].status == 2 and "Another command is writing" in told[0].err
    assert sd.load(tmp_path / "run").name == "2-2"


def interrupting():
    """Metrics that let the starting weights' two scores go by."""
    calls = iter(range(2))

    def interrupted(y, target):
        if next(calls, None) is None:
            raise KeyboardInterrupt
        return 0

    return {"stop": interrupted}


def test_a_run_stays_until_the_one_that_replaces_it_has_finished(run, monkeypatch):
    monkeypatch.setattr(loop, "MOST_OUTPUTS", 2)
    before, replacing = (run / "run.npz").read_bytes(), {"out": run, "loss": "squared-error"}
    with pytest.raises(sd.DivergenceError):
        sd.train(run, DATA, rate=3, overwrite=True, **replacing)
    assert {path.name: path.read_bytes() for path in run.iterdir()} == {"run.npz": before}

    straight = sd.train(run, DATA, loss="squared-error")
    with pytest.raises(KeyboardInterrupt):
        sd.train(run, DATA, overwrite=True, metrics=interrupting(), **replacing)
    assert (run / "run.npz").read_bytes() == before
    sd.train(run, DATA, resume=True, out=run)
    np.testing.assert_equal(sd.load(run).parameters, straight.weights)
    assert [path.name for path in run.iterdir()] == ["run.npz"]


def test_a_refused_run_leaves_no_folder_and_never_replaces_its_data(tmp_path):
    with pytest.raises(sd.InputError, match="rate"):
        sd.train("2-2", DATA, rate=-1, out=tmp_path / "new" / "run")
    assert not list(tmp_path.iterdir())
    np.savez(tmp_path / "run.npz", x=DATA[0], y=DATA[1])
    with pytest.raises(sd.InputError, match="which is its data"):
        sd.train("2-2", tmp_path / "run.npz", out=tmp_path, overwrite=True)


def test_a_run_that_diverges_leaves_an_interrupted_one_as_it_was(run, monkeypatch):
    monkeypatch.setattr(loop, "MOST_OUTPUTS", 2)
    replacing = {"out": run, "overwrite": True, "loss": "squared-error"}
    with pytest.raises(KeyboardInterrupt):
        sd.train(run, DATA, metrics=interrupting(), **replacing)
    before = (run / "unfinished.npz").read_bytes()
    with pytest.raises(sd.DivergenceError):
        sd.train(run, DATA, rate=3, **replacing)
    assert (run / "unfinished.npz").read_bytes() == before
