"""Networks written as ONNX, judged by onnxruntime and by importing them again."""

import numpy as np
import onnx
import pytest
from onnx_models import assert_runs_like_onnxruntime, classifier, runtime, write

import selfdual as sd
from selfdual.describe.builtin import ELEMENT_NAMES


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
    assert_runs_like_onnxruntime(network, path, 3)
    return path


@pytest.mark.parametrize("name", ["chain", *sorted(set(ELEMENT_NAMES) - {"log", "sqrt"})])
def test_built_in_networks(name, tmp_path):
    network = sd.load(name)
    assert sd.load(exported(network, tmp_path)).outputs == network.outputs


def test_layer_sizes_become_gemm_nodes_and_come_back_the_same(tmp_path):
    network = sd.load("4-5-3", "relu").with_parameters({"layer1.bias": 0.25})
    path = exported(network, tmp_path)
    assert [n.op_type for n in onnx.load(path).graph.node] == ["Gemm", "Relu", "Gemm", "Identity"]
    again = sd.load(path)
    assert (again.trainable, again.layers) == (network.trainable, network.layers)
    assert sd.wire(again).links == sd.wire(network).links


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
