"""Importing ONNX files as exporters write them."""

import re

import numpy as np
import onnx
import pytest
from onnx_models import assert_runs_like_onnxruntime, classifier, runtime, write

import selfdual as sd
from selfdual.describe.onnx import operators

DENSE = "(float[N,4] x) => (float[N,3] y) { h = MatMul(x, w) s = Add(h, b) y = Tanh(s) }"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.onnx"


def ints(*values):
    return np.array(values)


LIKE_ONNXRUNTIME = {
    "gemm": (
        "(float[N,4] x) => (float[N,3] y) { t = Transpose(x) "
        "y = Gemm <alpha=0.5, beta=2.0, transA=1, transB=1> (t, w, b) }",
        {"w": (3, 4), "b": (3,), "opset": 9},
    ),
    "old softmax": (
        "(float[N,2,3] x) => (float[N,2,3] y) { y = Softmax <axis=1> (x) }",
        {"opset": 8},
    ),
    "old attributes": (
        "(float[N,1,4] x) => (float[N,2] y) { p = Pad <pads=[0,0,1,0,0,2], value=0.5> (x) "
        "c = Clip <min=-0.5, max=0.7> (p) s = Slice <starts=[1], ends=[7], axes=[2]> (c) "
        "k = Conv(s, w) n = BatchNormalization <momentum=0.9> (k, g, b, m, v) d = Dropout(n) "
        "y = ReduceMean <axes=[2], keepdims=0> (d) }",
        {"w": (2, 1, 3), **dict.fromkeys("gbmv", (2,)), "opset": 9},
    ),
    "shape arithmetic": (
        "(float[N,2,3] x) => (float[N,6] y) { s = Shape(x) n = Gather(s, zero) "
        "to = Concat <axis=0> (n, rest) y = Reshape(x, to) }",
        {"zero": ints(0), "rest": ints(-1)},
    ),
    "as MATLAB writes": (
        "(float[BatchSize,1,4,4] x) => (float[BatchSize,3] y) { c = Sub(x, mean) "
        "k = Conv <pads=[1,0,0,1]> (c, w, b) p = AveragePool <kernel_shape=[2,2], pads=[1,1,0,0]> "
        "(k) f = Conv(p, fc) g = Flatten(f) y = Softmax(g) }",
        {"mean": (1, 1, 4, 4), "w": (2, 1, 2, 2), "b": (2,), "fc": (3, 2, 4, 4), "opset": 8},
    ),
    "masked attention": (
        "(float[N,3,2] x) => (float[N,3,2] y) { t = Transpose <perm=[0,2,1]> (x) s = MatMul(x, t) "
        "m = Add(s, mask) p = Softmax(m) y = MatMul(p, x) }",
        {"mask": np.triu(np.full((3, 3), -np.inf, "f"), 1)},
    ),
    "several inputs and outputs": (
        "(float[N,2] a, float[N,4] b) => (float[N,2] y, float[N,2] z) { "
        "p, z = Split <axis=1, num_outputs=2> (b) c = Greater(a, p) y = Where(c, a, z) }",
        {},
    ),
    "fixed batch in a first state": (
        "(float[3,2,2] x) => (float[3,2,1,2] y) { t = Transpose <perm=[1,0,2]> (x) "
        's = GRU <hidden_size=2> (t, w, r, "", "", h) y = Transpose <perm=[2,0,1,3]> (s) }',
        {"w": (1, 6, 2), "r": (1, 6, 2), "h": np.zeros((1, 3, 2), "f")},
    ),
    "weights listed as inputs": (
        "(float[N,4] x, float[4,3] w) => (float[N,3] y) { y = MatMul(x, w) }",
        {"w": (4, 3)},
    ),
    "fixed batch in a reshape": (
        "(float[3,2,3] x) => (float[3,2] y) { f = Reshape(x, to) y = MatMul(f, w) }",
        {"to": ints(3, -1), "w": (6, 2)},
    ),
}


@pytest.mark.parametrize("case", LIKE_ONNXRUNTIME)
def test_model_runs_like_onnxruntime(case, path):
    graph, options = LIKE_ONNXRUNTIME[case]
    assert_runs_like_onnxruntime(sd.load(write(path, graph, **options)), path, 3)


def test_a_bias_goes_into_its_layers_adder(path):
    network = sd.load(write(path, DENSE, w=(4, 3), b=(3,)))
    assert sd.wire(network).links == sd.wire("4-3").links + 3  # and the converters


def test_an_import_says_what_trains_and_that_can_be_changed(path, cli):
    graph, options = LIKE_ONNXRUNTIME["old attributes"]
    assert (
        "Trainable tensors (10 values): w, g, b."
        in cli("simulate", write(path, graph, **options)).err
    )
    network = sd.load(path, trainable=["g", "m"])
    assert network.trainable == ["g", "m"]
    assert network.notes == ("Trainable tensors (4 values): g, m.",)


def test_a_huge_fixed_batch_is_no_hardware(path):
    graph = "(float[9000000000,2,3] x) => (float[9000000000,6] y) { y = Reshape(x, to) }"
    network = sd.load(write(path, graph, to=ints(9_000_000_000, 6)))
    assert (network.inputs, network.outputs) == ({"x": (2, 3)}, {"y": (6,)})


@pytest.mark.parametrize("rows", [3, 20])
def test_a_fixed_first_axis_that_is_no_batch_stays_in_the_sample(rows, path):
    graph = f"(float[{rows},2] x) => (float[{rows},2] y) {{ y = Softmax <axis=0> (x) }}"
    network = sd.load(write(path, graph))
    assert network.inputs == {"x": (rows, 2)}
    assert "not a batch" in network.notes[0]


def test_a_model_that_mixes_samples_is_refused_unless_its_whole_shape_is_given(path):
    write(path, "(float[N,2] x) => (float[N,2] y) { y = Softmax <axis=0> (x) }")
    with pytest.raises(sd.InputError, match="mixes the samples"):
        sd.load(path)
    assert sd.load(path, input_shape=(5, 2)).outputs == {"y": (5, 2)}


def test_open_sizes_come_from_input_shape(path, cli):
    write(path, "(float[N,1,H,W] x) => (float[N,1,H,W] y) { y = Relu(x) }")
    assert "--input-shape" in cli("compare", path).err
    assert np.shape(
        cli("simulate", path, "--input-shape", "1x2x3", "--json").json["outputs"]["y"]
    ) == (1, 1, 2, 3)
    assert (
        "('any', 1, 'any', 'any'), not (2, 2, 3)"
        in cli("compare", path, "--input-shape", "2,2,3").err
    )


def test_weights_in_a_second_file(path):
    model = onnx.load(write(path, DENSE, w=(4, 3), b=(3,)))
    onnx.save(model, path, save_as_external_data=True, location="weights", size_threshold=0)
    assert_runs_like_onnxruntime(sd.load(path), path, 2)
    (path.parent / "weights").unlink()
    with pytest.raises(sd.InputError, match="keeps in another file"):
        sd.load(path)


def test_a_wrong_wiring_is_caught_by_the_imports_own_check(path, monkeypatch):
    monkeypatch.setitem(operators.WIRINGS, "Tanh", operators.WIRINGS["Sigmoid"])
    with pytest.raises(sd.InputError, match=r"node 't' \(Tanh\) differs from ONNX's"):
        sd.load(
            write(path, DENSE.replace("y = Tanh(s)", "t = Tanh(s) y = Neg(t)"), w=(4, 3), b=(3,))
        )


@pytest.mark.parametrize("labels", [[0, 1], ["Cat", "ant", "bee"]])
def test_a_scikit_learn_classifier_loses_its_label_tail(labels, path):
    network, x = sd.load(classifier(path, labels)), np.random.default_rng(0).normal(2, 3, (12, 4))
    assert "label tail" in network.notes[0]
    assert network.trainable == ["coefficient", "intercepts"]
    (found,) = sd.simulate(network, x, forward_only=True).outputs.values()
    expected = [
        [row[each] for each in labels] for row in runtime(path, {"X": x})["output_probability"]
    ]
    np.testing.assert_allclose(found, expected, 1e-5, 1e-6)


def test_a_lone_label_gives_way_to_its_scores(path):
    write(path, "(float[N,4] x) => (int64[N,1] y) { s = Relu(x) y = ArgMax <axis=1> (s) }")
    assert sd.load(path).outputs == {"s": (4,)}
    assert runtime(path, {"x": [[0, 1, 0, 0]]})["y"] == 1


REFUSED = {
    "Hardmax ('a', 'c'); Magic of vendor ('b'); Cast to other than real numbers ('y')": (
        "(float[N,4] x) => (int64[N,4] y) { a = Hardmax (x) b = vendor.Magic(a) "
        "c = Hardmax (b) y = Cast <to=7> (c) }",
        {},
    ),
    "loop: 'a' → 'y' → 'a'": ("(float[N,4] x) => (float[N,4] y) { a = Add(x, y) y = Relu(a) }", {}),
    "Nothing in it makes 'w'": ("(float[N,4] x) => (float[N,4] y) { y = Add(x, w) }", {}),
    "node 'h' (MatMul) cannot be wired": (DENSE, {"w": (5, 3), "b": (3,)}),
    "Parameter 'b' has nan at [1]": (DENSE, {"w": (4, 3), "b": np.array([0, np.nan, 0], "f")}),
    "there is no circuit": ("(int64[N,4] x) => (int64[N,4] y) { y = Abs(x) }", {}),
    "'x' is not a tensor of real": ("(string[N,4] x) => (string[N,4] y) { y = Identity(x) }", {}),
    "malformed": ("(float[N,4] x) => (float[N,4] y) { y = Relu <slope=1.0> (x) }", {}),
}
HUGE = {
    "input": ("(float[N,100000,100000] x) => (float y) { y = Relu(x) }", {}),
    "constant": (
        "(float[N,1] x) => (float y) { c = ConstantOfShape(s) y = Add(x, c) }",
        {"s": ints(10**6, 10**6)},
    ),
    "range": (
        "(float[N,1] x) => (float y) { c = Range(a, b, d) y = Add(x, c) }",
        {"a": np.float32(0), "b": np.float32(1e12), "d": np.float32(1)},
    ),
    "tile": ("(float[N,1] x) => (float y) { y = Tile(x, s) }", {"s": ints(1, 10**12)}),
    "product": ("(float[N,100000,1] x) => (float y) { y = Max(x, w) }", {"w": (100000,)}),
    "padding": (
        "(float[N,1,1,1] x) => (float y) { y = Conv <pads=[9999999,9999999,0,0]> (x, w) }",
        {"w": (1, 1, 1, 1)},
    ),
}


@pytest.mark.parametrize(
    ("words", "model"), [*REFUSED.items(), *(("too big", each) for each in HUGE.values())]
)
def test_a_bad_model_gets_one_message(words, model, path, cli):
    status, out, err = cli("compare", write(path, model[0], **model[1]))
    assert (status, out) == (2, "")
    assert words in err


def test_a_truncated_or_missing_file_gets_one_message(path, cli):
    assert "No such file" in cli("compare", path).err
    whole = write(path, DENSE, w=(4, 3), b=(3,)).read_bytes()
    for length in (0, 1, 20, len(whole) // 2, len(whole) - 1):
        path.write_bytes(whole[:length])
        status, _, err = cli("compare", path)
        assert status == 2
        assert "is not a whole ONNX model" in err


def test_a_damaged_file_is_imported_or_refused(path):
    graph, options = LIKE_ONNXRUNTIME["as MATLAB writes"]
    whole, rng, refused = write(path, graph, **options).read_bytes(), np.random.default_rng(0), 0
    for _ in range(100):
        damaged = bytearray(whole)
        damaged[rng.integers(len(whole))] = rng.integers(256)
        path.write_bytes(damaged)
        try:
            sd.load(path)
        except sd.InputError:
            refused += 1
    assert 0 < refused < 100


POOLS = [
    f"{operator} <kernel_shape={kernel}, strides={strides}, {padding}, ceil_mode={ceil}>"
    for operator in ("MaxPool", "AveragePool")
    for kernel, strides, pads in [
        ([3], [1], [1, 1]),
        ([2], [3], [0, 1]),
        ([3, 2], [1, 1], [2, 0, 1, 1]),
        ([3, 3], [2, 2], [0] * 4),
    ]
    for padding, ceil in [(f"pads={pads}", 0), (f"pads={pads}", 1), ('auto_pad="SAME_LOWER"', 0)]
    if "SAME" not in padding or kernel != [2]  # onnxruntime cannot pad by less than 0
]


@pytest.mark.parametrize("pool", POOLS)
def test_padded_pools_run_like_onnxruntime(pool, path):
    shape = "N,2,6,4" if re.search(r"kernel_shape=\[\d, ", pool) else "N,2,7"
    write(path, f"(float[{shape}] x) => (float[] y) {{ y = {pool} (x) }}")
    assert_runs_like_onnxruntime(sd.load(path), path, 2)


def test_a_recurrent_layer_with_relu_runs_like_onnxruntime(path):
    graph = (
        "(float[N,3,2] x) => (float[N,3,1,4] y) { t = Transpose <perm=[1,0,2]> (x) "
        's = RNN <hidden_size=4, activations=["Relu"]> (t, w, r) '
        "y = Transpose <perm=[2,0,1,3]> (s) }"
    )
    assert_runs_like_onnxruntime(sd.load(write(path, graph, w=(1, 4, 2), r=(1, 4, 4))), path, 2)


def test_old_slopes_lie_along_the_channels(path):
    slopes = np.array([0.25, 0.5], "f")
    write(path, "(float[N,2,2] x) => (float[N,2,2] y) { y = PRelu(x, s) }", opset=6, s=slopes)
    assert sd.predict(path, -np.ones((2, 2))).tolist() == [[[-0.25, -0.25], [-0.5, -0.5]]]


@pytest.mark.parametrize("shape", [(), (1,)])
def test_constants_are_folded_in_their_own_type(shape, path):
    graph = "(float[N,1] x) => (float[N,1] y) { p = Mul(a, b) f = Floor(p) y = Mul(x, f) }"
    write(path, graph, a=np.full(shape, 0.7, "f"), b=np.full(shape, 10, "f"))
    assert sd.predict(path, [[1]]) == 7


def test_weights_that_are_stored_in_eight_bits(path):
    graph = "(float[N,2] x) => (float[N,2] y) { w = DequantizeLinear(q, scale) y = MatMul(x, w) }"
    write(path, graph, 15, q=np.int8([[1, -2], [3, 100]]), scale=np.float32(0.25))
    assert sd.predict(path, [[1, 1]]).tolist() == [[1, 24.5]]


def test_a_refusal_is_short_however_many_nodes_it_is_for(path):
    steps = " ".join(f"x{i + 1} = Hardmax (x{i})" for i in range(500))
    with pytest.raises(sd.InputError, match=r"Hardmax \('x1', 'x2' and 498 more\)") as refusal:
        sd.load(write(path, f"(float[N,4] x0) => (float[N,4] x500) {{ {steps} }}"))
    assert len(str(refusal.value)) < 300


def test_two_tensors_of_one_name_are_refused(path):
    write(path, "(float[N,2] x) => (float[N,2] y) { t = Relu(x) y = Add(t, t) }", t=(2,))
    with pytest.raises(sd.InputError, match="Several of its tensors are named 't'"):
        sd.load(path)


def test_weights_in_constant_nodes_train_and_are_written_back(path, tmp_path):
    graph = """(float[N,2] x) => (float[N,2] y) {
        w = Constant <value=float[2,2] {1, 2, 3, 4}> ()   b = Constant <value_floats=[5.0, 6.0]> ()
        half = Constant <value_float=0.5> ()   h = Gemm(x, w, b)   y = Mul(h, half) }"""
    network = sd.load(write(path, graph))
    assert network.trainable == ["w", "b"]
    exported = sd.export_onnx(network.with_parameters({"w": 2}), tmp_path / "changed.onnx")
    assert runtime(exported, {"x": [[1, 1]]})["y"].tolist() == [[4.5, 5]]


def test_a_model_too_big_to_run_loads_unchecked_and_with_a_short_note(path):
    steps = " ".join(f"x{i + 1} = MatMul(x{i}, w{i})" for i in range(200))
    graph = f"(float[N,2000,40] x0) => (float[N,2000,40] x200) {{ {steps} }}"
    network = sd.load(write(path, graph, 11, **{f"w{i}": (40, 40) for i in range(200)}))
    assert network.outputs == {"x200": (2000, 40)}
    assert "was not compared" in network.notes[0]
    assert network.notes[1] == "Trainable tensors (320,000 values): w0, ..., w199 (200 in all)."


def test_layers_are_named_after_modules_and_a_residual_sum_joins_the_later_one(path):
    graph = """(float[N,2] x) => (float[N,2] y) {
        ["/net/blocks/blocks.0/MatMul"] a = MatMul(x, w)
        ["/net/blocks/blocks.1/MatMul"] b = MatMul(a, w)   y = Add(a, b) }"""
    adders = [
        g.layer for g in sd.load(write(path, graph, w=(2, 2))).groups if g.part.name == "adder"
    ]
    assert adders == ["net.blocks.0", "net.blocks.1", "net.blocks.1"]
