"""`train`: its defaults, its options and its summary."""

import os
import sys
import zipfile

import numpy as np
import pytest

import selfdual as sd
from selfdual.training import loop
from selfdual.training.order import Order

RNG = np.random.default_rng(0)
X = RNG.normal(size=(60, 3))
LABELS = np.array(["ash", "elm", "oak"])[X.argmax(1)]


def test_digits_need_no_flag_in_float64_or_in_16_bits(cli):
    exact, fixed = (
        cli("train", "64-32-10", "digits", *flags, "--json").json
        for flags in ((), ("--fixed", "16.12"))
    )
    assert exact["test_accuracy"] >= 0.95
    assert abs(fixed["test_accuracy"] - exact["test_accuracy"]) <= 0.01
    assert exact["samples"] == exact["epochs"] * (1438 - 114)
    assert 0 < fixed["diagnosis"]["layer1"]["gradient_angle"] < 5


@pytest.mark.parametrize(
    "command",
    [
        "4-8-3 iris --batch 32",
        "13-8-3 wine --optimiser adam",
        "30-8-1 breast-cancer --optimiser momentum --l2 0.001",
        "30-8-2 Breast_Cancer --activation sigmoid --l1 layer1=0.0001",
        "64-16-16-16-10 digits --activation relu --batch 8",
    ],
)
def test_the_defaults_learn(command, cli):
    assert cli("train", *command.split(), "--json").json["test_accuracy"] >= 0.92


def test_regression_answers_in_the_datas_units():
    x = RNG.uniform(1000, 2000, (300, 1))
    y = 5e4 + 1e3 * np.sin(x / 200)
    training = sd.train("1-16-1", (x, y))
    errors = (training.predict(x) - y)[training.test_rows]
    assert training.scores["test_rmse"] == pytest.approx(np.sqrt(np.mean(errors**2)))
    assert training.scores["test_r2"] > 0.97
    assert training.test_accuracy is None


def test_targets_reach_the_chip_unchanged_where_the_loss_needs_them_so():
    signs = sd.train("3-1", (X, np.sign(X[:, 0])), loss="squared-error", scale=False)
    assert signs.predict(X).min() < -1
    assert set(sd.train("3-1", (X, np.sign(X[:, 0]))).predict(X)) == {"-1", "1"}
    several = sd.train("3-3", (X, X > 0), loss="binary-cross-entropy")
    assert np.mean((several.predict(X) > 0) == (X > 0)) > 0.95
    assert (several.test_loss > 0, several.advice) == (True, None)


def test_held_out_rows_have_no_say(engine):
    first = sd.train("3-3", (X, LABELS), epochs=2, engine=engine)
    x = X.copy()
    x[first.test_rows] *= 1000
    second = sd.train("3-3", (x, LABELS), epochs=2, engine=engine)
    assert second.recipe == first.recipe
    np.testing.assert_array_equal(second.weights["layer1.weight"], first.weights["layer1.weight"])
    assert second.test_loss != first.test_loss


def test_each_class_gives_its_share():
    labels = np.repeat([0, 1, 2], [40, 15, 5])
    rows = sd.train("3-3", (X, labels), epochs=1).test_rows
    assert np.bincount(labels[rows]).tolist() == [8, 3, 1]


def test_a_network_that_fits_the_raw_data_keeps_its_inputs():
    x = 10 + RNG.normal(size=(200, 3))
    knowing = {"layer1.weight": np.eye(3)}
    kept = sd.train("3-3", (x, x.argmax(1)), parameters=knowing, epochs=1)
    assert kept.recipe.coding.scaling.offset == (0,)
    fresh = sd.train("3-3", (x, x.argmax(1)), epochs=1)
    assert fresh.recipe.coding.scaling.offset == pytest.approx([10] * 3, abs=0.3)


def test_every_epoch_has_each_row_once_in_a_new_order():
    order = Order(np.arange(5, 5005), seed=1)
    epochs = order.between(0, 40_000).reshape(8, -1)
    assert (np.sort(epochs) == np.arange(5, 5005)).all()
    assert len({tuple(each[:4]) for each in epochs}) == 8
    later = Order(np.arange(5, 5005), seed=1).between(14_990, 15_010)
    np.testing.assert_array_equal(later, epochs.ravel()[14_990:15_010])


@pytest.mark.parametrize("batch", [1, 4, 7])
def test_how_the_samples_are_handed_over_changes_nothing(batch, monkeypatch):
    hardware = {"imperfections": {"forward_noise": 0.1, "update_noise": 0.01}}
    options = {"batch": batch, "epochs": 6, "hardware": hardware, "engine": "compiled"}
    monkeypatch.setattr(loop, "MOST_POINTS", 2)
    whole = sd.train("3-3", (X, LABELS), **options)
    monkeypatch.setattr(loop, "MOST_OUTPUTS", 33)
    pieces = sd.train("3-3", (X, LABELS), **options)
    assert [point["epoch"] for point in whole.history] == [3, 6]
    assert pieces.history == whole.history


def test_frozen_parameters_stay(engine):
    network = sd.load("3-4-3")
    after = sd.train(network, (X, LABELS), freeze=["layer1", "*.bias"], epochs=1, engine=engine)
    moved = [name for name, w in after.weights.items() if (w != network.parameters[name]).any()]
    assert moved == ["layer2.weight"]


def two_heads():
    net = sd.Builder("heads")
    x = net.input("x", 3)
    for name, size in (("size", 1), ("kind", 3)):
        net.output(name, net.sum(net.synapse(net.parameter(f"{name}.w", np.zeros((size, 3))), x)))
    return net.build()


def test_each_output_has_its_own_targets_loss_and_metrics():
    training = sd.train(two_heads(), (X, {"kind": LABELS, "size": X.sum(1)}), auxiliary="size")
    losses = [(term.output, term.name, term.weight) for term in training.recipe.losses]
    assert losses == [("kind", "smoothed_cross_entropy", 0.5), ("size", "squared_error", 0.5)]
    assert training.scores["train_accuracy"] > 0.85
    assert training.scores["test_size.r2"] > 0.99
    assert list(sd.simulate(training.network, X, forward_only=True).outputs) == ["kind"]


def test_an_output_without_a_loss_teaches_nothing():
    training = sd.train(two_heads(), (X, LABELS), loss="kind=cross-entropy", epochs=1)
    assert training.weights["kind.w"].all()
    assert not training.weights["size.w"].any()


def test_ones_own_metric_sees_outputs_and_targets():
    worst = {"worst": lambda y, target: np.abs(y - target).max()}
    training = sd.train("3-1", (X, 100 * X[:, 0]), metrics=worst, epochs=1)
    errors = training.predict(X)[:, 0] - 100 * X[:, 0]
    assert training.scores["test_worst"] == pytest.approx(np.abs(errors[training.test_rows]).max())


def test_ticks_and_storage_are_those_of_the_simulated_batches(construction):
    circuit = sd.wire("3-4-3", construction)
    costs = sd.train(circuit, (X[:11], LABELS[:11]), batch=4, epochs=2, test_share=0).costs
    runs = [
        sd.simulate(circuit, X[:n], interval=costs.interval, engine="reference") for n in (4, 3)
    ]
    assert costs.ticks == 2 * (2 * runs[0].ticks + runs[1].ticks)
    assert (costs.links, costs.stored_values) == (circuit.links, runs[0].trace.stored.values)
    with pytest.raises(sd.HazardError):
        sd.simulate(circuit, X[:4], interval=costs.interval - 1)


def test_a_sample_that_clashes_with_itself_stops_training():
    with pytest.raises(sd.HazardError, match="No interval is safe"):
        sd.train("3-3", (X, LABELS), hardware={"delay": {"turnaround": 9}}, epochs=1)


def test_the_seed_alone_decides_the_saved_weights(python, tmp_path):
    np.savez(tmp_path / "data.npz", x=X, y=LABELS)
    (tmp_path / "chip.toml").write_text(
        '[numbers]\nfixed = "16.12"\nrounding = "stochastic"\n'
        "[imperfections]\nforward_noise = 0.01\nupdate_noise = 0.001\nmismatch = 0.02\n"
    )
    for n in "12":
        names = "PYTHONHASHSEED", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"
        arguments = "train", "3-8-3", "data.npz", "--hardware", "chip.toml", "--out", n
        env = os.environ | dict.fromkeys(names, n)
        assert python("-m", "selfdual", *arguments, cwd=tmp_path, env=env).status == 0
    other = sd.train("3-8-3", (X, LABELS), hardware=tmp_path / "chip.toml", seed=1).network
    first, second = (sd.load(tmp_path / n).flat_parameters() for n in "12")
    assert first.tobytes() == second.tobytes() != other.flat_parameters().tobytes()


def test_the_learning_curve_draws_the_history(tmp_path):
    training = sd.train("3-3", (X, LABELS), epochs=3, metrics={"$x^$": lambda y, t: 1.0})
    loss, _, _ = training.plot(tmp_path / "curve.svg").axes
    points = training.start, *training.history
    assert list(loss.lines[1].get_ydata()) == [point["test_loss"] for point in points]
    assert "$x^$" in (tmp_path / "curve.svg").read_text()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("4-3 irs", "Did you mean 'iris'"),
        ("4-3 none.csv", "no such file"),
        ("5-3 iris", "has 4 column(s) of signals"),
        ("4-2 iris", "3 different label(s)"),
        ("4-3 iris --epochs 0", "epochs: Input should be greater"),
        ("4-3 iris --batch -1", "batch: Input should be greater"),
        ("4-3 iris --rate nan", "rate: Input should be"),
        ("4-3 iris --test-share 1", "test_share: Input should be less than 1"),
        ("4-3 iris --test-share 0.999", "leaves none to train on"),
        ("4-3 iris --loss crossentropy", "Did you mean 'cross-entropy'"),
        ("4-3 iris --loss-weight 1 --loss-weight 2", "one weight for each"),
        ("4-3 iris --loss-weight nan", "weight"),
        ("4-3 iris --loss-weight 0", "nothing would be learned"),
        ("4-3 iris --out=", "has no name"),
        pytest.param("4-3 iris --out " + "x" * 300, "Cannot write", id="long folder name"),
        pytest.param("4-3 " + "x" * 300 + ".csv", "no such file", id="long file name"),
        ("4-3 iris --l2 layer9=1", "Unknown layer or parameter 'layer9'"),
        ("4-3 iris --l2 much", "not a valid float"),
        ("4-3 iris --freeze layer1", "no parameter that is free"),
        ("4-3 iris --target species", "Only a table has columns"),
        ("4-3 iris --resume", "--out"),
        ("4-3 iris --plot curve.txt", ".png"),
        ("30-1 breast-cancer --loss cross-entropy", "binary-cross-entropy"),
    ],
)
def test_bad_input_gets_one_message(arguments, message, cli):
    outcome = cli("train", *arguments.split())
    assert (outcome.status, outcome.out) == (2, "")
    assert message in outcome.err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"metrics": {"loss": lambda y, target: 0}}, "'loss' is a built-in score"),
        ({"metrics": {"mine": 1}}, "must be a function"),
        ({"metrics": {"mine": lambda y, target: y}}, "must return one number"),
        ({"loss_weights": ["heavy"]}, "real numbers"),
        ({"data": (X, np.zeros((len(X), 0)))}, "target is empty"),
    ],
)
def test_bad_arguments_get_one_message(options, message):
    with pytest.raises(sd.InputError, match=message):
        sd.train(**{"network": "3-3", "data": (X, LABELS), "epochs": 1, "freeze": None} | options)


def test_a_tiny_file_that_claims_huge_arrays_is_refused(tmp_path):
    header = {"descr": "<f8", "fortran_order": False, "shape": (10**16, 3)}
    with zipfile.ZipFile(tmp_path / "data.npz", "w") as archive, archive.open("x.npy", "w") as x:
        np.lib.format.write_array_header_1_0(x, header)
    with pytest.raises(sd.InputError, match=r"data\.npz do not fit in memory"):
        sd.train("3-3", tmp_path / "data.npz")


def test_the_tutorials_runs_learn_and_fail_as_it_says():
    class Net(sd.Module):
        def __init__(self):
            super().__init__()
            self.hidden, self.out = sd.Linear(4, 8), sd.Linear(8, 3)

        def forward(self, x):
            return self.out(sd.tanh(self.hidden(x)))

    def trained(**options):
        return sd.train(sd.load(Net, input_shape=(4,)), "iris", **options)

    assert trained(bits=8).test_accuracy > 0.9
    assert "that reached" in trained(hardware={"numbers": {"fixed": "4.1"}}).advice


def test_a_missing_extra_names_its_command(cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "sklearn", None)
    monkeypatch.setattr(sys, "executable", "/my env/python")
    assert "'/my env/python' -m pip install scikit-learn" in cli("train", "4-3", "iris").err
