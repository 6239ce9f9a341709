"""Small ONNX models from text, and onnxruntime to judge them by."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

import selfdual as sd


def write(path, graph, opset=20, **weights):
    """`graph` is in ONNX's own syntax. A weight is an array, or a shape to draw one of."""
    imports = f'"" : {opset}, "ai.onnx.ml" : 1, "vendor" : 1'
    model = onnx.parser.parse_model(f"<ir_version: 9, opset_import: [{imports}]> g {graph}")
    rng = np.random.default_rng(0)
    for name, given in weights.items():
        value = rng.uniform(0.1, 1, given).astype("f") if isinstance(given, tuple) else given
        model.graph.initializer.append(numpy_helper.from_array(np.asarray(value), name))
    onnx.save(model, path)
    return path


def runtime(path, inputs):
    onnxruntime = pytest.importorskip("onnxruntime", reason="onnxruntime is not installed")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    session = onnxruntime.InferenceSession(path, options)
    names = [each.name for each in session.get_outputs()]
    types = {each.name: each.type[7:-1].replace("float", "f") for each in session.get_inputs()}
    feeds = {name: np.asarray(value, types[name]) for name, value in inputs.items()}
    return dict(zip(names, session.run(None, feeds), strict=True))


def assert_runs_like_onnxruntime(network, path, samples):
    rng = np.random.default_rng(1)
    inputs = {name: rng.normal(size=(samples, *shape)) for name, shape in network.inputs.items()}
    expected = runtime(path, inputs)
    for name, found in sd.simulate(network, inputs, forward_only=True).outputs.items():
        assert found.shape == expected[name].shape
        np.testing.assert_allclose(found, expected[name], 1e-4, 1e-5 * max(abs(found).max(), 1))


def classifier(path, labels, inputs=4):
    """A scaler and a small classifier, in the shape that scikit-learn's converter writes.

    Two classes have one score and a sigmoid. The tail gives a label, and probabilities by label.
    """
    rng, count, text = np.random.default_rng(0), len(labels), isinstance(labels[0], str)
    kind = TensorProto.STRING if text else TensorProto.INT64
    node, ml = helper.make_node, {"domain": "ai.onnx.ml"}
    squash = [node("Softmax", ["scores"], ["probabilities"])]
    if count == 2:
        squash = [
            node("Sigmoid", ["scores"], ["positive"]),
            node("Sub", ["unity", "positive"], ["negative"]),
            node("Concat", ["negative", "positive"], ["probabilities"], axis=1),
        ]
    listed = {f"classlabels_{'strings' if text else 'int64s'}": labels}
    nodes = [
        node("Scaler", ["X"], ["scaled"], offset=[2.0] * inputs, scale=[0.5] * inputs, **ml),
        node("MatMul", ["scaled", "coefficient"], ["sums"]),
        node("Add", ["sums", "intercepts"], ["scores"]),
        *squash,
        node("ArgMax", ["probabilities"], ["place"], axis=1),
        node("ZipMap", ["probabilities"], ["output_probability"], **listed, **ml),
        node("ArrayFeatureExtractor", ["classes", "place"], ["chosen"], **ml),
        node("Reshape", ["chosen", "shape_tensor"], ["label"]),
        node("Identity", ["label"], ["output_label"]),
    ]
    scores = 1 if count == 2 else count
    stored = {
        "coefficient": rng.normal(size=(inputs, scores)).astype("f"),
        "intercepts": rng.normal(size=(1, scores)).astype("f"),
        "classes": np.array(labels, object if text else np.int64),
        "shape_tensor": np.array([-1]),
    } | ({"unity": np.float32(1)} if count == 2 else {})
    by_label = helper.make_map_type_proto(
        kind, helper.make_tensor_type_proto(TensorProto.FLOAT, [])
    )
    outputs = [
        helper.make_tensor_value_info("output_label", kind, [None]),
        helper.make_value_info("output_probability", helper.make_sequence_type_proto(by_label)),
    ]
    graph = helper.make_graph(
        nodes,
        "classifier",
        [helper.make_tensor_value_info("X", TensorProto.FLOAT, [None, inputs])],
        outputs,
        [numpy_helper.from_array(np.asarray(value), name) for name, value in stored.items()],
    )
    imports = [helper.make_opsetid("", 14), helper.make_opsetid("ai.onnx.ml", 1)]
    onnx.save(helper.make_model(graph, opset_imports=imports, ir_version=10), path)
    return path
