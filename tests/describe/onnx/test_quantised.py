"""Quantised models: forward as onnxruntime or QONNX define it, and straight through backward."""

import numpy as np
import onnx
import pytest
from onnx_models import assert_runs_like_onnxruntime, runtime, write

import selfdual as sd

PAIR = "q = QuantizeLinear(x, s, z) y = DequantizeLinear(q, s, z)"
SCALE, SCALES = np.float32(0.05), np.float32([0.004, 0.3])
LIKE_ONNXRUNTIME = {
    "per tensor": (PAIR, {"s": np.float32(0.006), "z": np.int8(-3)}, ["quantiser"]),
    "per axis": (PAIR, {"s": SCALES, "z": np.uint8([100, 2])}, ["quantiser"]),
    "no zero point": (PAIR.replace(", z", ""), {"s": SCALE}, ["quantiser"]),
    "across reshapes": (
        "q = QuantizeLinear(x, s, z) t = Transpose <perm=[0,2,1]> (q) f = Flatten(t) "
        "y = DequantizeLinear(f, same, z)",
        {"s": SCALE, "same": SCALE, "z": np.int8(5)},
        ["quantiser"],
    ),
    "unlike scales": (
        "q = QuantizeLinear(x, s, z) y = DequantizeLinear(q, other, z)",
        {"s": SCALE, "other": np.float32(2), "z": np.int8(5)},
        ["quantiser", "dequantiser"],
    ),
    "clipped codes": (
        "q = QuantizeLinear(x, s, z) c = Clip(q, low, high) y = DequantizeLinear(c, s, z)",
        {"s": SCALE, "z": np.int8(0), "low": np.int8(-8), "high": np.int8(7)},
        ["quantiser", "maximum", "minimum", "dequantiser"],
    ),
}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.onnx"


@pytest.mark.parametrize("case", LIKE_ONNXRUNTIME)
def test_pairs_run_like_onnxruntime(case, path):
    steps, stored, converters = LIKE_ONNXRUNTIME[case]
    network = sd.load(write(path, f"(float[N,2,3] x) => (float[] y) {{ {steps} }}", 13, **stored))
    assert [g.part.name for g in network.groups if hasattr(g.part, "partials")] == converters
    assert not network.trainable
    assert_runs_like_onnxruntime(network, path, 20)
    assert sd.check(network, construction="self-dual")


def test_ties_go_to_even_and_the_gradient_stops_only_where_it_clips(path):
    write(path, f"(float[N,5] x) => (float[N,5] y) {{ {PAIR} }}", s=np.float32(2), z=np.uint8(3))
    run = sd.simulate(path, [-8, -6, 1, 3, 600], backward=3)
    assert run.outputs["y"].tolist() == [[-6, -6, 0, 4, 504]]
    assert run.gradients["x"].tolist() == [[0, 3, 3, 3, 0]]


@pytest.mark.parametrize("kind", [np.int8, np.uint8])
def test_a_layer_in_eight_bits_trains_and_is_written_back(kind, path, tmp_path):
    graph = f"""({kind.__name__}[N,3] x) => ({kind.__name__}[N,2] y) {{
        real = DequantizeLinear(x, s, z)   weight = DequantizeLinear <axis=0> (w, scales)
        bias = DequantizeLinear <axis=0> (b, fine)
        sums = Gemm <transB=1> (real, weight, bias)
        y = QuantizeLinear(sums, s, z) }}"""
    stored = {"w": np.int8([[90, -128, 7], [1, -2, 3]]), "b": np.int32([-9, 4]), "z": kind(20)}
    stored |= {"s": SCALE, "scales": SCALES * 1.013, "fine": SCALES * 1.013 * SCALE}
    network = sd.load(write(path, graph, 13, **stored))
    x = np.random.default_rng(0).integers(0, 60, (30, 3)).astype(kind)
    np.testing.assert_array_equal(sd.predict(network, x), runtime(path, {"x": x})["y"])
    assert sorted(network.trainable) == ["b", "w"]
    assert sd.simulate(network, x).gradients["w"].all()
    with pytest.raises(sd.InputError, match="codes, so 0 and 1 cannot stand for its classes"):
        sd.train(network, (x, np.arange(30) % 2), epochs=1)

    changed = network.with_parameters({"w": network.parameters["w"] * 0.7})
    exported = sd.export_onnx(changed, tmp_path / "changed.onnx")
    assert (sd.predict(changed, x) != sd.predict(network, x)).any()
    np.testing.assert_array_equal(sd.predict(changed, x), runtime(exported, {"x": x})["y"])


def test_a_first_axis_with_scales_of_its_own_is_no_batch(path):
    steps = PAIR.replace("Linear", "Linear <axis=0> ")
    graph = f"(float[2,8] x) => (float[2,8] y) {{ {steps} }}"
    assert sd.load(write(path, graph, s=np.float32([3, 4]), z=np.int8([0, 0]))).inputs["x"] == (
        2,
        8,
    )


def test_arithmetic_on_codes_is_refused(path):
    steps = "q = QuantizeLinear(x, s) a = Add(q, q) y = DequantizeLinear(a, s)"
    with pytest.raises(sd.InputError, match=r"'a' \(Add\) computes with integer codes"):
        sd.load(write(path, f"(float[N,2] x) => (float[N,2] y) {{ {steps} }}", s=SCALE))


def qonnx(path, steps, width, **stored):
    model = onnx.load(
        write(path, f"(float[N,{width}] x) => (float[] y) {{ {steps} }}", 11, **stored)
    )
    for node in model.graph.node:
        node.domain = node.domain and "qonnx.custom_op.general"
    onnx.save(model, path)
    return path


@pytest.mark.parametrize(
    ("attributes", "codes"),
    [
        ("signed=1", [-4, -2, -1, 0, 2, 3]),
        ("narrow=1", [-3, -2, -1, 0, 2, 3]),
        ("signed=0", [0, 0, 0, 0, 2, 7]),
        ("signed=0, narrow=1", [0, 0, 0, 0, 2, 6]),
        ('rounding_mode="floor"', [-4, -3, -2, 0, 1, 3]),
        ('rounding_mode="CEIL"', [-4, -2, -1, 1, 2, 3]),
        ('rounding_mode="UP"', [-4, -3, -2, 1, 2, 3]),
        ('rounding_mode="DOWN"', [-4, -2, -1, 0, 1, 3]),
        ('rounding_mode="HALF_UP"', [-4, -3, -1, 1, 2, 3]),
        ('rounding_mode="HALF_DOWN"', [-4, -2, -1, 0, 1, 3]),
    ],
)
def test_qonnx_rounds_after_its_zero_point(attributes, codes, path):
    stored = {"s": np.float32(0.5), "z": np.float32(1), "bits": np.float32(3)}
    qonnx(path, f"y = vendor.Quant <{attributes}> (x, s, z, bits)", 6, **stored)
    x = (np.array([-9, -2.5, -1.2, 0.5, 1.5, 9]) - 1) * 0.5
    assert (sd.predict(path, x) / 0.5 + 1).tolist() == [codes]


def test_binary_weights_train_straight_through(path):
    steps = "signs = vendor.BipolarQuant(w, s) h = MatMul(x, signs) y = Softmax(h)"
    weights, scales = np.float32([[0, -3], [0.2, 0.1]]), np.float32([[2, 0.5]])
    run = sd.simulate(qonnx(path, steps, 2, w=weights, s=scales), [1, -0.5], backward=[1, 0])
    share = 1 / (1 + np.exp(-0.75 - 1))
    np.testing.assert_allclose(run.outputs["y"], [[share, 1 - share]])
    assert run.gradients.keys() == {"x", "w"}
    np.testing.assert_allclose(
        run.gradients["w"], np.outer([1, -0.5], [1, -1]) * share * (1 - share)
    )


def test_a_quantised_classifier_learns_by_default(path):
    graph = """(float[N,4] x) => (float[N,3] y) {
        first = DequantizeLinear(w1, fine)   second = DequantizeLinear(w2, fine)
        sums = MatMul(x, first)   h = Relu(sums)
        q = QuantizeLinear(h, s, z)   level = DequantizeLinear(q, s, z)
        y = MatMul(level, second) }"""
    w1, w2 = (np.random.default_rng(0).integers(-20, 20, s, np.int8) for s in ((4, 12), (12, 3)))
    write(path, graph, 13, w1=w1, w2=w2, fine=np.float32(0.02), s=SCALE, z=np.uint8(0))
    assert sd.train(path, "iris", epochs=30, scale=True).test_accuracy > 0.85
