"""Networks written as ONNX, judged by onnxruntime and by importing them again."""

from collections import Counter
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx_models import assert_runs_like_onnxruntime, classifier, runtime, write
from random_networks import random_netlist

import selfdual as sd
from selfdual.describe import windows
from selfdual.describe.builtin import ELEMENT_NAMES
from selfdual.graph.windows import Window
from selfdual.netlist.values import evaluate


@sd.element(partials=lambda x: 1, approximate=True)
def steps(x):
    return sd.where((x > -1) & (x < 1), sd.floor(2 * x), 0)


class Mixed(sd.Module):
    def __init__(self):
        super().__init__()
        self.features = sd.Sequential(
            sd.Conv2d(1, 2, 3, padding=1), sd.BatchNorm(2), sd.LeakyReLU(0.2), sd.MaxPool2d(2)
        )
        self.sparse = sd.Linear(8, 3, mask=np.eye(3, 8) + np.eye(3, 8, 6))
        self.offset = sd.Parameter([[1.0, 2.0]])

    def forward(self, image, gain):
        scores = self.sparse(self.features(image).flatten()) * gain
        return {"p": sd.softmax(scores), "q": steps(scores[0]), "fixed": sd.tanh(self.offset)}


def exported(network, folder):
    path = sd.export_onnx(network, folder / "out.onnx")
    onnx.checker.check_model(path, full_check=True)
    rng = np.random.default_rng(0)
    inputs = {name: rng.normal(size=(3, *shape)) for name, shape in network.inputs.items()}
    found = runtime(path, inputs)
    for i in range(3):
        for name, value in evaluate(network, {n: x[i] for n, x in inputs.items()}).items():
            np.testing.assert_allclose(found[name][i], value.astype("f"), 1e-4, 1e-4, strict=True)
    return path


def operators(path):
    return [node.op_type for node in onnx.load(path).graph.node]


def assert_comes_back(network, path):
    assert sd.wire(sd.load(path)).links == sd.wire(network).links


def small_cnn():
    steps = sd.Conv2d(1, 4, 3, padding=1), sd.ReLU(), sd.MaxPool2d(3, 2, 1)
    more = sd.Conv2d(4, 2, 2, padding="same", groups=2, bias=False), sd.AvgPool2d(2)
    return sd.compile(sd.Sequential(*steps, *more, sd.Flatten(), sd.Linear(8, 2)), x=(1, 8, 8))


CNN = ["Conv", "Relu", "MaxPool", "Conv", "AveragePool", "Reshape", "Gemm", "Identity"]


@pytest.mark.parametrize("name", ["chain", *sorted(set(ELEMENT_NAMES) - {"log", "sqrt"})])
def test_built_in_networks(name, tmp_path):
    network = sd.load(name)
    assert sd.load(exported(network, tmp_path)).outputs == network.outputs


def test_layer_sizes_become_gemm_nodes_and_come_back_the_same(tmp_path):
    network = sd.load("4-5-3", "relu").with_parameters({"layer1.bias": 0.25})
    path = exported(network, tmp_path)
    assert operators(path) == ["Gemm", "Relu", "Gemm", "Identity"]
    again = sd.load(path)
    assert (again.trainable, again.layers) == (network.trainable, network.layers)
    assert sd.wire(again).links == sd.wire(network).links


def test_a_trained_cnn_keeps_its_layers_in_its_run(cli, tmp_path):
    x, network = np.random.default_rng(0).normal(size=(8, 1, 8, 8)), small_cnn()
    assert operators(exported(network, tmp_path)) == CNN
    sd.train(network, (x, x[:, 0, 0, :2]), epochs=1, scale=False, out=tmp_path / "run")
    cli("export", tmp_path / "run", "--onnx", path := tmp_path / "trained.onnx")
    assert operators(path) == CNN
    assert_runs_like_onnxruntime(sd.load(tmp_path / "run"), path, 2)
    assert_comes_back(network, path)


def test_a_run_of_format_1_exports_its_dense_layers(tmp_path):
    run = Path(__file__).parents[2] / "training/format_1/momentum"
    with np.load(run / "run.npz") as file:
        assert "indexes" not in file
    found = operators(path := sd.export_onnx(run, tmp_path / "out.onnx"))
    assert Counter(found)["Gemm"] == len(sd.load(run).parameters) // 2
    labels = runtime(path, {"x": [[120, 90], [90, 120]]})["y"].argmax(1)
    assert labels.tolist() == [0, 1]


def test_constants_leave_their_names_to_an_import(tmp_path):
    steps = sd.Conv2d(1, 1, 2, padding=2, bias=False), sd.AvgPool2d(2)  # with empty windows
    network = sd.compile(sd.Sequential(*steps), x=(1, 3, 3))
    path = exported(network, tmp_path)
    assert "0.constant" in network.parameters.keys() - sd.load(path).parameters.keys()


def test_a_large_network_is_not_unrolled(tmp_path, monkeypatch):
    monkeypatch.setenv("SELFDUAL_MAX_LINKS", "100")
    network = sd.compile(sd.Sequential(sd.Conv2d(64, 64, 3), sd.MaxPool2d(2)), x=(64, 32, 32))
    path = sd.export_onnx(network, tmp_path / "out.onnx")
    assert operators(path) == ["Conv", "MaxPool", "Identity"]


def weights(*shape):
    return sd.Parameter(np.random.default_rng(0).normal(size=shape))


# Of a signal of shape (4, 3, 6).
WITHOUT_GATHERS = {
    "transposed and flat": lambda x: x.transpose(2, 0, 1).flatten(),
    "sliced": lambda x: x[1:, 2, ::-2],
    "odd strides": lambda x: x[::3, ::2, 1::4],
    "one signal": lambda x: x[2, 1, 3],
    "joined": lambda x: sd.concatenate([x[:, :2], sd.tanh(x), weights(4, 1, 6)], 1),
    "stacked": lambda x: sd.stack([sd.tanh(x[0]), x[1]], -1),
    "broadcast": lambda x: x * x[0, :, :1] + weights(6),
    "sums": lambda x: x.mean(1) + x.max((0, 1)),
    "softmax": lambda x: sd.softmax(x, 1),
    "rows": lambda x: sd.Linear(6, 5)(x),
    "weights first": lambda x: weights(5, 3) @ x + weights(5, 1),
    "a vector": lambda x: x @ weights(6),
    "stacks of weights": lambda x: x @ weights(2, 1, 6, 2),
    "scores": lambda x: x @ x.transpose(0, 2, 1),
    "a dot": lambda x: x[0, 0] @ x[1, 1],
    "only weights": lambda x: x[0] + weights(3, 2) @ weights(2, 6),
    "a bias after a turn": lambda x: (x[0] @ weights(6, 2)).T + weights(3),
    "several images": lambda x: sd.MaxPool1d(2)(sd.Conv1d(3, 1, 3, dilation=2)(x)),
    "a fixed image": lambda x: x + sd.Conv2d(1, 4, 2, bias=False)(weights(1, 4, 7)),
    "pools side by side": lambda x: sd.concatenate([sd.MaxPool2d(3, 1, 1)(x), x]),
}


@pytest.mark.parametrize("case", WITHOUT_GATHERS)
def test_regular_wiring_needs_no_gather_and_comes_back_the_same(case, tmp_path):
    x = sd.Placeholder((4, 3, 6), "x")
    network = sd.compile(WITHOUT_GATHERS[case](x))
    path = exported(network, tmp_path)
    assert "Gather" not in operators(path)
    assert_comes_back(network, path)


@pytest.mark.parametrize("seed", range(30))
def test_windows_of_any_geometry(seed, tmp_path):
    rng, net = np.random.default_rng(seed), sd.Builder()
    kernel, stride, dilation = rng.integers([[2], [1], [1]], [[4], [4], [3]], (3, 2)).tolist()
    window = Window(kernel, stride, dilation, rng.integers(0, 2, (2, 2)).tolist(), seed % 2 > 0)
    x, w = net.input("x", (2, 6, 7)), net.parameter("w", rng.normal(size=(4, 1, *kernel)))
    net.output("largest", windows.max_pool(net, x, window))
    net.output("mean", windows.average_pool(net, x, window, seed % 4 > 1))
    if not window.ceil:
        spreads_to = (20, 20) if seed % 3 else None
        net.output("y", windows.convolve(net, x, w, window=window, groups=2, spreads_to=spreads_to))
    found = operators(exported(net.netlist(), tmp_path))
    assert "MaxPool" in found or max(dilation) > 1


@pytest.mark.parametrize("seed", range(20))
def test_irregular_wiring(seed, tmp_path):
    exported(random_netlist(seed, 20), tmp_path)


def test_any_module(tmp_path):
    network = sd.compile(Mixed(), image=(1, 4, 4), gain=())
    path = exported(network, tmp_path)
    assert_runs_like_onnxruntime(sd.load(path), path, 2)


def test_an_imported_model_keeps_its_graph_and_gets_the_current_weights(tmp_path):
    graph = "(float[N,1,4] x) => (float[N,2,2] y) { c = Conv(x, w) y = Elu(c) }"
    original = write(tmp_path / "in.onnx", graph, opset=11, w=(2, 1, 3))
    path = exported(sd.load(original).with_parameters({"w": np.arange(6) - 2}), tmp_path)
    assert onnx.load(path).graph.node == onnx.load(original).graph.node
    assert sd.load(path).parameters["w"].ravel().tolist() == [-2, -1, 0, 1, 2, 3]


def test_a_weight_that_float32_cannot_hold_is_refused(tmp_path):
    with pytest.raises(sd.InputError, match="'w1' is too large"):
        sd.export_onnx(sd.load("chain").with_parameters({"w1": 1e300}), tmp_path / "out.onnx")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("imported", [False, True])
def test_a_saved_run_exports_with_its_scaling(imported, cli, tmp_path):
    x = np.random.default_rng(0).uniform([0, 500], [0.01, 900], (60, 2))
    network = sd.export_onnx("2-3-1", tmp_path / "first.onnx") if imported else "2-3-1"
    training = sd.train(network, (x, 1e4 * x[:, 0] + x[:, 1]), epochs=3, out=tmp_path / "run")
    path = tmp_path / "trained.onnx"
    assert cli("export", tmp_path / "run", "--onnx", path, "--json").json == {"files": [str(path)]}
    onnx.checker.check_model(path, full_check=True)
    (answers,) = runtime(path, {"x": x}).values()
    np.testing.assert_allclose(answers, training.predict(x), rtol=1e-5)


@pytest.mark.parametrize(
    ("own", "given"),
    [
        (["Cat", "ant", "bee"], ["ant", "bee", "Cat"]),
        (["Cat", "ant", "bee"], [7, 8, 9]),
        ([0, 1], [0, 1]),
        ([0, 1], ["no", "yes"]),
    ],
)
def test_a_trained_classifier_gives_the_labels_that_were_reported(own, given, tmp_path):
    x = np.random.default_rng(0).normal(2, 2, (90, 4))
    labels = np.array(given)[x[:, : len(given)].argmax(1)]
    training = sd.train(classifier(tmp_path / "in.onnx", own), (x, labels), epochs=40)
    assert [term.name for term in training.recipe.losses] == ["squared_error"]  # no second softmax
    if set(own) == set(given):
        assert training.recipe.coding.outputs["probabilities"].classes == tuple(map(str, own))
    onnx.checker.check_model(path := sd.export_onnx(training.network, tmp_path / "out.onnx"))
    answers = runtime(path, {"X": x})
    assert answers["output_label"].astype(str).tolist() == training.predict(x).tolist()
    assert [max(row, key=row.get) for row in answers["output_probability"]] == [
        *answers["output_label"]
    ]
    assert np.mean(answers["output_label"] == labels) > 0.85


@pytest.mark.parametrize("classes", [False, True])
def test_an_export_trains_and_exports_again_with_its_scaling_left_alone(classes, tmp_path):
    x = np.random.default_rng(0).uniform([0, 500], [0.01, 900], (60, 2))
    data = x, np.where(x[:, 1] > 700, "high", "low") if classes else 1e4 * x[:, 0] + x[:, 1]
    first = sd.train("2-3-1", data, epochs=1, rate=1e-4).network
    again = sd.train(sd.export_onnx(first, tmp_path / "first.onnx"), data, epochs=30)
    assert again.network.trainable == first.trainable
    assert again.scores["test_accuracy" if classes else "test_r2"] > 0.8
    onnx.checker.check_model(
        sd.export_onnx(again.network, tmp_path / "again.onnx"), full_check=True
    )
