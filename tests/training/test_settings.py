"""A run's settings stay with it through every command, and an option changes only itself."""

import numpy as np
import pytest

import selfdual as sd
from selfdual.wiring.constructions import CONSTRUCTIONS

RNG = np.random.default_rng(0)
X = RNG.normal(50, 10, (40, 3)).round(2)
KINDS = np.array(["ash", "elm", "oak"])[X.argmax(1)]
SIZES = X @ [1, 2, -1]
Q16 = {"numbers": {"fixed": "16.12"}}


@sd.loss
def squared_error(y, target):
    return abs(y - target)


@pytest.fixture
def table(tmp_path):
    rows = np.column_stack([X, SIZES.round(2), (SIZES**2).round(2), KINDS])
    (tmp_path / "t.csv").write_text("\n".join(["a,b,c,size,area,kind", *map(",".join, rows)]))
    return tmp_path / "t.csv"


def random_options(seed):
    rng = np.random.default_rng(seed)
    choices = {
        "construction": list(CONSTRUCTIONS),
        "prune": [True, sd.Pruning(inputs=["x"])],
        "seed": [5, 9],
        "optimiser": ["sgd", "momentum", "adam"],
        "rate": [0.03],
        "l1": [0.001],
        "l2": [0.002, {"layer1": 0.01}],
        "loss": ["squared-error", ["cross-entropy", squared_error], "absolute-error"],
        "batch": [3, 8],
        "test_share": [0.4, 0.1],
        "shuffle": [False],
        "scale": [True],
        "missing": ["drop", "mean"],
        "freeze": ["layer2.bias"],
    }
    options = {k: v[rng.integers(len(v))] for k, v in choices.items() if rng.random() < 0.6}
    if seed % 2:  # so that it can be exported
        options = {k: v for k, v in options.items() if k not in ("optimiser", "l1", "l2")}
        options["loss"] = "squared-error"
    elif options.get("optimiser", "sgd") != "sgd":
        options["momentum"] = 0.5
    numbers = {"fixed": "16.12", "weights": "16.13", "rounding": ["floor", "half-up"][seed % 3 > 0]}
    hardware = {"delay": {"link": 2, "element": {"layer1.*": {"add": 3}}}, "numbers": numbers}
    flaws = {} if seed % 2 else {"imperfections": {"mismatch": 0.2, "dead_share": 0.02}}
    return options | {"hardware": hardware | flaws, "epochs": 2, "ignore": ["size", "area"]}


@pytest.mark.parametrize("seed", range(12))
def test_random_settings_are_kept_through_every_command(seed, table, tmp_path):
    options, run = random_options(seed), tmp_path / "run"
    first = sd.train("3-4-3", table, out=run, **options)
    recipe, stated = first.recipe, dict(first.recipe) | dict(first.recipe.optimiser)
    stated |= {"optimiser": stated["name"], "hardware": None}
    assert all(stated[name] in (value, None) for name, value in options.items() if name in stated)
    assert recipe.hardware == sd.Hardware.of(options["hardware"])
    assert (sd.load(run).recipe, sd.load(run).frozen) == (recipe, first.network.frozen)

    right = (sd.predict(run, table) == KINDS)[first.test_rows]
    assert right.mean() == first.test_accuracy
    assert sd.wire(run).links == first.costs.links == sd.simulate(run).circuit.links

    second = sd.train(run, table)
    assert (second.recipe, second.costs) == (recipe, first.costs)
    assert second.test_rows.tolist() == first.test_rows.tolist()
    assert sd.train(run, table, shuffle=True).recipe == recipe.model_copy(update={"shuffle": True})
    assert (
        sd.train("3-4-3", table, out=run, resume=True, freeze=options.get("freeze")).recipe
        == recipe
    )

    if seed % 2:
        export = sd.export_verilog(run, tmp_path / "rtl")
        readme = (tmp_path / "rtl/README.md").read_text("utf-8")
        assert export.rate == recipe.optimiser.rate
        assert f"{recipe.construction} circuit of {first.costs.links:,} links" in readme
        assert f"Rounding is {recipe.hardware.numbers.rounding}" in readme
        assert f"the batch of {recipe.batch} is" in readme


def test_the_commands_keep_pruning_unless_told_otherwise(cli, table, tmp_path):
    run, ignored = tmp_path / "run", "--ignore size --ignore area --epochs 1 --construction loaded"
    links = cli("train", "3-3", table, *ignored.split(), "--prune", "--out", run, "--json").json[
        "links"
    ]
    assert cli("train", run, table, "--json").json["links"] == links
    assert cli("compare", run, "--json").json["constructions"]["loaded"]["links"] == links
    assert cli("train", run, table, "--no-prune", "--json").json["links"] > links


def test_the_command_resumes_without_its_options(cli, table, tmp_path):
    options = "--ignore size --ignore area --seed 4 --fixed 12.8 --optimiser adam --batch 8"
    cli("train", "3-3", table, *options.split(), "--epochs", 1, "--out", tmp_path / "run")
    resumed = cli(
        "train", "3-3", table, "--epochs", 2, "--out", tmp_path / "run", "--resume", "--json"
    )
    straight = cli("train", "3-3", table, *options.split(), "--epochs", 2, "--json")
    assert resumed.json["history"] == straight.json["history"]


def test_a_new_target_is_remembered_and_an_input_cannot_be_one(table):
    first = sd.train("3-1", table, target="size", ignore=["area", "kind"], epochs=1).network
    second = sd.train(first, table, target="area").network
    assert sd.train(second, table).recipe.coding.columns.targets == ("area",)
    assert second.recipe.coding.outputs["y"].scaling.offset[0] == pytest.approx(
        (SIZES**2).mean(), 0.1
    )
    with pytest.raises(sd.InputError, match="column 'c' as an input, so it cannot be the target"):
        sd.train(first, table, target="c")
    with pytest.raises(sd.InputError, match="column 'a' as an input, so it cannot be ignored"):
        sd.train(first, table, ignore="a")


def test_a_table_without_names_keeps_its_target_too(tmp_path):
    np.savetxt(path := tmp_path / "t.csv", np.column_stack([SIZES, X]), delimiter=",")
    first = sd.train("3-1", path, target=1, epochs=30)
    assert sd.train(first.network, path).scores["test_r2"] > 0.99
    np.testing.assert_array_equal(first.predict(path), first.predict(X))


def test_held_out_rows_are_known_again_in_any_order():
    x, kinds = np.concatenate([X, X[:3]]), np.concatenate([KINDS, KINDS[:3]])  # with twins
    first = sd.train("3-3", (x, kinds), epochs=1)
    held = sorted(x[first.test_rows].tolist())
    turned = sd.train(first.network, (x[::-1].astype("f"), kinds[::-1]))
    assert sorted(x[::-1][turned.test_rows].tolist()) == held

    more = np.concatenate([X + 1, x]), np.concatenate([KINDS, kinds])
    rows = sd.train(turned.network, more).test_rows
    assert sorted(more[0][rows[rows >= 40]].tolist()) == held
    assert (rows < 40).sum() == 8
    larger = sd.train(first.network, (x, kinds), test_share=0.5)
    assert set(larger.test_rows) > set(first.test_rows)
    assert "13 of the held-out rows were trained on before." in larger.notes


def test_hardware_keys_change_only_themselves(cli, tmp_path):
    flawed = {"numbers": {"fixed": "8.4"}, "imperfections": {"mismatch": 0.1}}
    sd.train("3-3", (X, KINDS), hardware=flawed, epochs=1, out=tmp_path)
    usual, slow = (sd.simulate(tmp_path, X, hardware=h) for h in (None, {"delay": {"link": 5}}))
    assert slow.outputs["y"].tolist() == usual.outputs["y"].tolist()
    assert slow.ticks > usual.ticks

    (chip := tmp_path / "sound.toml").write_text("[imperfections]")
    assert sd.simulate(tmp_path, hardware=chip).hardware == sd.Hardware.of(
        {"numbers": {"fixed": "8.4"}}
    )
    assert sd.simulate(tmp_path, hardware=sd.Hardware()).hardware.is_ideal
    assert "in float64" in cli("compare", tmp_path, "--fixed", "float64").out


def test_second_derivatives_of_a_run_take_raw_rows_and_its_loss():
    fitted = sd.train("3-1", (X, SIZES), epochs=200).network
    run = sd.simulate(sd.wire_twice(fitted), {"x": X[0], "y.target": SIZES[0]}, forward_only=True)
    assert run.outputs["F"] < 1e-12

    classes = sd.train("3-3", (X, KINDS), epochs=2).network
    twice = sd.simulate(sd.wire_twice(classes), {"x": X[:1], "y.target": KINDS[:1]})
    once = sd.simulate(classes, X[:1], target=KINDS[:1])
    np.testing.assert_allclose(
        twice.outputs["dF/dlayer1.weight"][0], once.gradients["layer1.weight"]
    )


def test_an_export_chooses_its_rate_as_training_does(tmp_path):
    x = RNG.normal(0, 0.4, (200, 48))
    data, short = (x, x[:, :3].argmax(1)), {"epochs": 1, "hardware": Q16}
    picked = sd.train(
        "48-3", data, loss="squared-error", scale=False, **short
    ).recipe.optimiser.rate
    assert sd.export_verilog("48-3", tmp_path, hardware=Q16).rate == picked == 2**-6
    assert sd.export_verilog("48-3", tmp_path, 4 * x, hardware=Q16).rate == picked / 16
    run = sd.train("48-3", data, scale=False, **short)
    assert run.recipe.optimiser.rate == 4 * picked
    assert sd.export_verilog(run.network, tmp_path, loss="squared-error").rate == picked
    assert sd.train(run.network, data, loss="squared-error").recipe.optimiser.rate == picked


@pytest.mark.parametrize(
    ("command", "said"),
    [
        ("train 3-3 DATA --epochs 1 --momentum 0.5", "Momentum has no effect on plain SGD"),
        ("train RUN DATA --optimiser adam", "The rate stays at 0.03"),
        ("export 3-3 --onnx OUT --fixed 8.4 --rate 0.1", "Only --verilog takes --rate, --fixed"),
        ("export RUN --onnx OUT", "no form for the chip's mismatch, fixed point"),
    ],
)
def test_what_has_no_effect_says_so(command, said, cli, tmp_path):
    np.savez(data := tmp_path / "d.npz", x=X, y=KINDS)
    flawed = Q16 | {"imperfections": {"mismatch": 0.1}}
    sd.train("3-3", data, epochs=1, rate=0.03, hardware=flawed, out=tmp_path / "run")
    paths = {"DATA": data, "RUN": tmp_path / "run", "OUT": tmp_path / "out.onnx"}
    outcome = cli(*(paths.get(each, each) for each in command.split()))
    assert outcome.status == 0 and said in outcome.err


def test_an_option_that_a_circuit_cannot_take_is_refused():
    with pytest.raises(sd.InputError, match="already wired as loaded"):
        sd.train(sd.wire("3-3", "loaded"), (X, KINDS), prune=True)
    with pytest.raises(sd.InputError, match="Did you mean 'optimiser'"):
        sd.train("3-3", (X, KINDS), optimizer="adam")


def test_ones_own_loss_is_saved_whatever_its_name(tmp_path):
    training = sd.train(
        "3-1", (X, SIZES), loss=squared_error, rate=0.001, epochs=1, out=tmp_path / "run"
    )
    expected = sd.simulate(training.network, X, target=SIZES, loss=squared_error).gradients
    np.testing.assert_equal(sd.simulate(tmp_path / "run", X, target=SIZES).gradients, expected)


def test_both_engines_count_the_same_saturations(cli):
    command = "train", "4-3-3", "iris", "--fixed", "6.4", "--rate", 0.5, "--epochs", 1, "--json"
    slow, fast = (cli(*command, "--engine", e).json["diagnosis"] for e in ("reference", "compiled"))
    counts = [[layer["saturations"] for layer in each.values()] for each in (slow, fast)]
    assert counts[0] == counts[1] and any(counts[0])


def test_a_batch_that_the_rows_did_not_fill_is_kept_for_more_rows(tmp_path):
    options = {"batch": 32, "epochs": 1, "test_share": 0, "optimiser": "adam"}
    few = sd.train("3-3", (X[:4], [0, 1, 2, 0]), out=tmp_path, **options)
    assert (few.to_json()["batch"], few.recipe.optimiser.rate) == (4, 2**-8)
    more = sd.train(tmp_path, (X, X.argmax(1)))
    assert (more.to_json()["batch"], more.recipe.optimiser.rate) == (32, 2**-7)
