"""Sweeps on this machine: plans, tables, kept points, failures and plots."""

import csv
import json
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import psutil
import pytest

import selfdual as sd
from selfdual.cli import selfdual
from selfdual.sweeps import sweep
from selfdual.sweeps.commands import COMMANDS
from selfdual.sweeps.fingerprint import fingerprint
from selfdual.sweeps.keys import Keys
from selfdual.sweeps.packing import pack, unpack
from selfdual.sweeps.plan import Plan, PlanFile
from selfdual.sweeps.points import points_of, run_point
from selfdual.sweeps.workers import DIED, on_this_machine
from selfdual.views.pictures import encoded
from selfdual.views.spreads import pareto_front

COMPARING = 'command = "compare"\n[grid]\n'
TRAINING = 'command = "train"\n[grid]\nnetwork = "2-3-2"\ndata = "rows.csv"\n'
MODEL = """
import selfdual as sd

class Net(sd.Module):
    def __init__(self):
        super().__init__()
        self.out = sd.Linear(2, 2)

    def forward(self, x):
        return sd.tanh(self.out(x))
"""


@pytest.fixture
def plan(tmp_path):
    """Writes a plan beside a table, a model and a hardware file."""
    x = np.random.default_rng(0).uniform(-1, 1, (20, 2)).round(3)
    lines = [f"{a},{b},{'up' if a > b else 'down'}" for a, b in x]
    (tmp_path / "rows.csv").write_text("\n".join(["a,b,side", *lines]))
    (tmp_path / "model.py").write_text(MODEL)
    (tmp_path / "chip.toml").write_text('[delay]\nadd = 3\n[numbers]\nfixed = "16.12"\n')

    def write(text):
        (tmp_path / "plan.toml").write_text(text, "utf-8")
        return tmp_path / "plan.toml"

    return write


def points(command="compare", cases=(), **grid):
    return points_of(Plan.of(PlanFile(command=command, grid=grid, case=list(cases))))


def untimed(rows):
    return [{k: v for k, v in row.items() if not k.endswith("seconds")} for row in rows]


def kept(folder):
    with suppress(sqlite3.Error), closing(sqlite3.connect(folder / "points.sqlite")) as database:
        return database.execute("SELECT count(*) FROM points").fetchone()[0]
    return 0


def until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_rows_are_what_the_compare_command_gives(plan, cli, tmp_path):
    path = plan(
        COMPARING + 'network = ["2-2-1"]\nactivation = ["relu"]\nhardware = ["chip.toml"]\n'
        "delay.link = [1, 3]\nseed = [4]"
    )
    rows = cli("sweep", path, "--json", "--workers", 1).json
    assert [(row["delay.link"], row["construction"], row["links"]) for row in rows] == [
        (link, *counted)
        for link in (1, 3)
        for counted in [("self-dual", 26), ("loaded", 86), ("unified", 93)]
    ]
    chip = tmp_path / "same.toml"
    chip.write_text('[delay]\nadd = 3\nlink = 3\n[numbers]\nfixed = "16.12"\n')
    options = "--activation", "relu", "--hardware", chip, "--seed", 4, "--json"
    alone = cli("compare", "2-2-1", *options).json["constructions"]
    for row in rows[3:]:
        figures = {k: v for k, v in alone[row["construction"]].items() if np.ndim(v) == 0}
        assert {k: v for k, v in figures.items() if not isinstance(v, dict)}.items() <= row.items()

    with (tmp_path / "plan.sweep/table.csv").open() as table:
        assert list(csv.DictReader(table)) == [
            {k: "" if v is None else str(v) for k, v in row.items()} for row in rows
        ]
    for name in ("mean.png", "pareto.png"):
        assert (tmp_path / "plan.sweep" / name).read_bytes().startswith(b"\x89PNG")


def test_rows_are_what_the_train_command_gives_and_divergence_is_recorded(plan, cli, tmp_path):
    path = plan(TRAINING + 'epochs = 2\ntest-share = 0.25\nloss = "squared-error"\n'
                "rate = [1000, 0.125]\nbackward_noise = 0.01\nseed = 3")  # fmt: skip
    diverged, fine = cli("sweep", path, "--json").json
    assert (diverged["status"], diverged["test_loss"]) == ("diverged", None)
    assert diverged["message"].startswith("Training diverged at sample")

    (chip := tmp_path / "noisy.toml").write_text("[imperfections]\nbackward_noise = 0.01")
    options = f"--epochs 2 --test-share 0.25 --loss squared-error --rate 0.125 --hardware {chip}"
    alone = cli("train", "2-3-2", tmp_path / "rows.csv", *options.split(), "--seed", 3, "--json")
    for figure in ("test_accuracy", "test_loss", "train_loss", "samples", "ticks", "links"):
        assert fine[figure] == alone.json[figure]
    assert fine["wires"] == sd.compare("2-3-2")["self-dual"].wires


def test_a_failed_point_is_recorded_and_tried_again(plan, cli):
    path = plan(TRAINING + "epochs = 1\nturnaround = [1000, 0]")
    first = cli("sweep", path, "--workers", 1)
    assert first.status == 1
    assert "Points: 1 failed, 1 ok." in first.out
    assert "Failed at turnaround 1000: Hazard at tick" in first.out
    assert kept(path.with_suffix(".sweep")) == 1


def test_a_point_that_kills_its_worker_fails_alone():
    class Fatal:
        def __reduce__(self):
            return signal.raise_signal, (signal.SIGTERM,)

    waiting = points(network="chain")
    waiting[1] = waiting[1]._replace(call=pack(Fatal()))
    found = {p.settings["construction"]: figures for p, figures in on_this_machine(waiting, 2)}
    assert found["loaded"] == {"status": "failed", "message": DIED}
    assert (found["self-dual"]["links"], found["unified"]["links"]) == (6, 27)


@pytest.mark.parametrize("blow", [signal.SIGKILL, signal.SIGINT])
def test_finished_points_survive_a_kill_and_the_workers_end(plan, blow):
    path = plan(COMPARING + f'network = "4-4-2"\nconstruction = "loaded"\nseed = {[*range(30)]}')
    folder = path.with_suffix(".sweep")
    command = [sys.executable, "-m", "selfdual", "sweep", path, "--workers", "1"]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        until(lambda: (folder / "points.sqlite").exists() and kept(folder) >= 2)
        children = psutil.Process(process.pid).children()
        process.send_signal(blow)
    assert process.returncode in (-signal.SIGKILL, 130)

    def ended(child):
        with suppress(psutil.NoSuchProcess):
            return child.status() == psutil.STATUS_ZOMBIE
        return True

    assert children
    until(lambda: all(map(ended, children)))
    survivors, again = kept(folder), sweep(path, workers=1)
    assert 2 <= survivors == again.reused < 30
    assert [row["seed"] for row in again.rows if row["status"] == "ok"] == [*range(30)]


def test_only_new_points_are_run(tmp_path):
    grid = {"network": "chain", "construction": "loaded", "link": [1]}
    first = sweep({"command": "compare", "grid": grid}, out=tmp_path)
    second = sweep({"command": "compare", "grid": grid | {"link": [2, 1]}}, out=tmp_path)
    assert (first.reused, second.reused) == (0, 1)
    assert second.rows[1] == first.rows[0]  # its seconds too
    assert second.rows[0]["round_trip_ticks"] > first.rows[0]["round_trip_ticks"]


@pytest.mark.parametrize(
    ("file", "old", "new", "same"),
    [
        ("model.py", "tanh", "relu", False),
        ("model.py", "import", "# a remark\nimport", True),
        ("rows.csv", "up", "down", False),
        ("chip.toml", "add = 3", "add = 4", False),
        ("chip.toml", "add = 3", "add=3 # slow", True),
    ],
)
def test_a_point_is_known_by_the_contents_of_its_files(plan, monkeypatch, file, old, new, same):
    monkeypatch.chdir(plan("").parent)
    grid = {"network": "model.py:Net", "input-shape": "2", "data": "rows.csv"}
    (before,) = points("train", hardware="chip.toml", **grid)
    Path(file).write_text(Path(file).read_text().replace(old, new, 1))
    (after,) = points("train", hardware="chip.toml", **grid)
    assert (before.fingerprint == after.fingerprint) == same


def test_each_seed_draws_a_model_of_its_own(plan):
    model = f"{plan('').parent}/model.py:Net"
    found = points(network=model, input_shape=[[2]], construction="loaded", seed=[0, 1])
    for seed, point in enumerate(found):
        expected = sd.load(model, seed=seed, input_shape=(2,)).flat_parameters()
        assert (unpack(point.parcels[0].packed).flat_parameters() == expected).all()
    assert found[0].parcels != found[1].parcels


def test_fingerprints_ignore_the_hash_seed_and_cached_work(python):
    network = replace(sd.load("2-2-1"), frozen=frozenset(["layer1.bias", "layer2.bias"]))
    sd.compare(network)
    script = (
        "import selfdual as sd; from selfdual.sweeps.fingerprint import fingerprint;"
        "print(fingerprint(sd.load('2-2-1', trainable='*.weight')))"
    )
    assert python("-c", script).out.strip() == fingerprint(network)
    assert fingerprint(network) != fingerprint(network.with_parameters({"layer1.bias": 1e-300}))


def test_built_in_rules_keep_their_identity_when_packed():
    loss, rule = unpack(pack([sd.cross_entropy, sd.tanh]))
    assert loss.rule is sd.cross_entropy.rule
    assert rule is sd.tanh


@pytest.mark.parametrize("name", COMMANDS)
def test_every_option_that_changes_a_result_is_a_key(name):
    of_output = {"json", "csv", "latex", "layers", "full", "report", "plot", "schematic", "figsize"}
    of_output |= {"out", "resume", "overwrite"}
    spellings = {each.lstrip("-") for p in selfdual.commands[name].params for each in p.opts}
    keys = Keys(COMMANDS[name])
    for spelling in spellings - of_output - {"all"}:  # that one is construction = "all"
        assert keys.find([spelling]).place


def test_cases_add_to_the_grid_and_replace_its_keys():
    cases = [{"decay": [0.1, 0.2]}, {"network": "2-2-1", "construction": "all", "order": 2}]
    found = points(network="chain", construction="Unified", cases=cases)
    assert [tuple(point.settings.values()) for point in found] == [
        ("chain", "unified", 0.1),
        ("chain", "unified", 0.2),
        *[("2-2-1", name, 2) for name in ("loaded", "unified", "unified-lean")],
    ]


def test_single_settings_change_a_hardware_file_and_fixed_replaces_its_formats():
    chip = {"delay": {"add": 3}, "numbers": {"fixed": "16.12", "signals": "8.4"}}
    grid = {"delay": {"element": {"tanh": {"convert": 9}}}, "fixed": ["12.8", "float64"]}
    narrow, wide = (
        unpack(point.call).arguments["hardware"]
        for point in points(network="chain", construction="loaded", hardware=[chip], **grid)
    )
    assert (narrow.delay.add, narrow.delay.element["tanh"].model_fields_set) == (3, {"convert"})
    assert set(map(str, narrow.numbers.formats.values())) == {"12.8"}
    assert not wide.numbers.formats


def test_a_saved_run_keeps_its_chip_and_seed_unless_the_plan_changes_them(plan, monkeypatch):
    monkeypatch.chdir(plan("").parent)
    sd.train("2-2", "rows.csv", epochs=1, rate=0.125, hardware="chip.toml", seed=7, out="run")
    (point,) = points("train", network="run", data="rows.csv", decay=0.5)
    given = unpack(point.call).arguments
    chip = given["hardware"]
    assert (given["seed"], chip.numbers.fixed, chip.imperfections.decay) == (7, "16.12", 0.5)


def test_a_worker_with_other_code_gives_no_figures():
    call = unpack(points(network="chain")[0].call)._replace(simulator="another")
    assert "another version" in run_point(pack(call))["message"]


def test_objects_from_python_are_told_apart():
    networks = [sd.load("2-2-1", seed=seed) for seed in (1, 2)]
    first, second = points(network=networks, construction="loaded")
    assert (first.settings["network"], second.settings["network"]) == ("2-2-1 #1", "2-2-1 #2")
    assert first.fingerprint != second.fingerprint


CHAIN = COMPARING + 'network = ["chain"]\n'


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "command: This key is required"),
        ('command = "comp', "is not TOML"),
        ('command = "simulate"', "'compare' or 'train'"),
        ('command = "compare"\n[gird]', "Did you mean 'grid'?"),
        (COMPARING, "'network' is required"),
        (COMPARING + 'network = ["chain", "missing.onnx"]', "missing.onnx"),
        (COMPARING + "network = [3]", "network cannot be 3. Give text in quotes."),
        (CHAIN + "seeds = [1]", "Did you mean 'seed'?"),
        (CHAIN + "epochs = [1]", "Unknown key 'epochs'"),
        (CHAIN + "seed = []", "'seed' has no values"),
        (CHAIN + "seed = [1, 2, 1]", "'seed' has 1 twice"),
        (CHAIN + "seed = [0, -1]", "The seed must be"),
        (CHAIN + "seed = [true]", "seed cannot be True. Give a whole number."),
        (CHAIN + "seed.a = [1]", "seed.a cannot be 1"),
        (CHAIN + 'prune = ["no"]', "Give true or false."),
        (CHAIN + "fixed = [16.10]", "write a format in quotes"),
        (CHAIN + 'fixed = ["16.12", "8.9"]', "'8.9' is not a fixed-point format"),
        (CHAIN + "decay = [0, nan]", "imperfections.decay"),
        (CHAIN + "link = 1\ndelay.link = 2", "'link' is given twice"),
        (CHAIN + 'construction = ["loaded", "unifed"]', "Did you mean 'unified'?"),
        (CHAIN + 'construction = "self-dual"\norder = [1, 2]', "cannot give second derivatives"),
        (CHAIN + 'engine = ["fast"]', "Unknown engine"),
        (CHAIN + 'cut = [["nowhere"]]', "nowhere"),
        (CHAIN + "delay.element.nothing.link = [2]", "Unknown element 'nothing'"),
        (CHAIN + 'hardware = ["gone.toml"]', "Cannot read gone.toml"),
        (CHAIN + '[plot]\nx = "decay"', "Unknown key for the plot's x"),
        (CHAIN + '[plot]\ny = "link"', "Did you mean 'links'?"),
        (CHAIN + '[plot]\ny = "engine"', "Unknown figure"),
        (CHAIN + "".join(f"{k} = {[*range(1, 999)]}\n" for k in ("seed", "add")), "996,004 points"),
        (TRAINING + "rate = [0.1, -1]", "rate"),
        (TRAINING + "epochs = [1, 0]", "epochs"),
        (TRAINING + "test-share = [0.2, 0.99]", "leaves none to train on"),
        (TRAINING + 'optimiser = ["sgd", "adma"]', "adma"),
        (TRAINING + 'loss = ["cross-entopy"]', "Did you mean"),
        (TRAINING + 'freeze = ["layer9"]', "layer9"),
        (TRAINING + "freeze = [[1]]", "freeze cannot be [1]"),
        (TRAINING + "l2.layer9 = [0.1]", "layer9"),
        (TRAINING + 'target = ["colour"]', "colour"),
        (TRAINING + 'auxiliary = ["z"]', "Unknown output 'z'"),
        (TRAINING + 'out = ["run"]', "Unknown key 'out'"),
        (TRAINING.replace('"2-3-2"', '["2-3-2", "5-2"]'), "5"),
        (TRAINING.replace('"2-3-2"', '["2-3-2", "2-7"]'), "has 7 signal"),
        (TRAINING.replace("rows", "none"), "none.csv"),
    ],
    ids=lambda text: text[-24:],
)
def test_a_bad_plan_is_refused_with_nothing_run_or_written(plan, cli, text, message):
    path = plan(text)
    status, out, err = cli("sweep", path)
    assert (status, out) == (2, "")
    assert message in err
    assert err.startswith(f"Error: {path}")
    assert not path.with_suffix(".sweep").exists()


def test_bad_options_and_a_damaged_record_are_refused(plan, cli, tmp_path):
    path = plan(CHAIN)
    (tmp_path / "points.sqlite").write_text("not a database, " * 20)
    for options, message in [
        (("--workers", 0), "must number 1 to"),
        (("--workers", 2, "--scheduler", "anywhere"), "not both"),
        (("--out", path), "Cannot make"),
        (("--out", tmp_path), "if the file is damaged, delete it"),
    ]:
        status, _, err = cli("sweep", path, *options)
        assert status == 2
        assert message in err


def test_the_front_is_what_nothing_beats():
    assert pareto_front([3, 1, 2, 2, 4, 0], [0.9, 0.5, 0.4, 0.7, 0.9, np.nan]) == [1, 3, 0]


@pytest.fixture(scope="module")
def formats():
    name = "=$x^$"
    grid = {
        "network": [replace(sd.load("2-2-1"), name=name), "chain"],
        "fixed": ["8.4", "12.8", "16.12"],
        "construction": ["self-dual", "unified"],
        "seed": range(3),
    }
    return sweep({"command": "compare", "grid": grid}, workers=1)


def test_means_and_the_front_follow_from_the_rows(formats):
    errors = [row["hardware_error"] for row in formats.rows[-3:]]
    assert formats.means()[-1] == {
        "network": "chain",
        "fixed": "16.12",
        "construction": "unified",
        "mean": pytest.approx(sum(errors) / 3),
        "low": min(errors),
        "high": max(errors),
    }
    front = formats.front()
    assert [(each["fixed"], each["wires"]) for each in front[:3]] == [
        ("8.4", 6 * 10), ("12.8", 6 * 14), ("16.12", 6 * 18)
    ]  # fmt: skip
    assert {each["construction"] for each in front} == {"self-dual"}


def test_a_seed_with_no_result_leaves_its_setting_with_no_mean(formats):
    rows = [*formats.rows[:-1], formats.rows[-1] | {"hardware_error": None}]
    assert np.isnan(replace(formats, rows=rows).means()[-1]["mean"])


def test_the_plot_draws_the_means_and_names_stay_text(formats):
    figure = formats.plot()
    (axes,) = figure.axes
    assert [label.get_text() for label in axes.get_xticklabels()] == ["8.4", "12.8", "16.12"]
    assert list(axes.lines[0].get_ydata()) == [each["mean"] for each in formats.means()[:6:2]]
    assert "=$x^$ #1, self-dual" in encoded(figure, "svg").decode()
    assert "\n'=$x^$ #1," in formats.table().csv()
    json.dumps(formats.to_json(), allow_nan=False)


@pytest.mark.parametrize("data", ["table.csv", "rows.csv"])
def test_a_sweep_replaces_no_table_of_the_users(data, plan, cli, tmp_path):
    path = plan(TRAINING.replace("rows.csv", data) + "epochs = 1")
    (tmp_path / "table.csv").write_text(mine := (tmp_path / "rows.csv").read_text())
    status, _, message = cli("sweep", path, "--out", tmp_path)
    assert status == 2 and "would overwrite" in message
    assert (tmp_path / "table.csv").read_text() == mine
    assert not (tmp_path / "points.sqlite").exists()


def test_no_more_workers_start_than_memory_holds(monkeypatch):
    waiting, sizes = points(network="chain"), []
    monkeypatch.setattr("loky.cpu_count", lambda: 64)
    monkeypatch.setattr("selfdual.sweeps.workers.memory_limit", lambda: 2 * waiting[0].memory + 1)

    def pool(waiting, workers, at_once):
        sizes.append(workers)
        waiting.clear()
        yield from ()
        return []

    monkeypatch.setattr("selfdual.sweeps.workers._until_a_death", pool)
    assert (list(on_this_machine(waiting, None)), sizes) == ([], [2])
