"""Single operators: outputs by onnxruntime, gradients by PyTorch, and synapses by arithmetic."""

import numpy as np
import onnx
import pytest
from onnx_models import assert_runs_like_onnxruntime, runtime, write

import selfdual as sd
from selfdual.describe.onnx import protos
from selfdual.describe.onnx.operators import WIRINGS
from selfdual.netlist.values import evaluate

torch = pytest.importorskip("torch")
F = torch.nn.functional
MASK = np.array([[1, 0, 1], [0, 1, 1], [1, 1, 0]], bool)


def model(folder, shape, nodes, **stored):
    graph = f"(float[N,{','.join(map(str, shape))}] x) => (float[] y) {{ {nodes} }}"
    return write(folder / "model.onnx", graph, 23, **stored)


def scales(*factors):
    return np.array([1, 1, *factors], "f")


def attend(x, k, v, **options):
    return F.scaled_dot_product_attention(x, x[:, :2] * k, x[:, 2:] * v, enable_gqa=True, **options)


HEADS = "a, b = Split <axis=1, num_outputs=2> (x) K = Mul(a, k) V = Mul(b, v) "
KEYS = dict.fromkeys("kv", (3, 2))
# A sample's shape, the nodes, their tensors, and the same in PyTorch, of those that are drawn.
CASES = {
    "transposed": (
        (2, 3, 2),
        "y = ConvTranspose <strides=[2,3], pads=[1,0,1,0], output_padding=[1,2], dilations=[2,1]> "
        "(x, w, b)",
        {"w": (2, 3, 2, 2), "b": (3,)},
        lambda x, w, b: F.conv_transpose2d(x, w, b, (2, 3), (1, 0), (1, 2), 1, (2, 1)),
    ),
    "transposed in groups": (
        (4, 3),
        "y = ConvTranspose <group=2, strides=[2]> (x, w, b)",
        {"w": (4, 3, 2), "b": (6,)},
        lambda x, w, b: F.conv_transpose1d(x, w, b, 2, groups=2),
    ),
    "three axes": (
        (2, 3, 4, 3),
        "c = Conv <pads=[1,0,1,1,0,1], group=2> (x, w) m = MaxPool <kernel_shape=[2,1,2]> (c) "
        "y = AveragePool <kernel_shape=[2,2,2], strides=[1,1,2]> (m)",
        {"w": (2, 1, 2, 2, 2)},
        lambda x, w: F.avg_pool3d(
            F.max_pool3d(F.conv3d(x, w, padding=(1, 0, 1), groups=2), (2, 1, 2), 1), 2, (1, 1, 2)
        ),
    ),
    "linear": (
        (2, 3, 4),
        'y = Resize <mode="linear"> (x, "", s)',
        {"s": scales(2, 0.5)},
        lambda x: F.interpolate(x, scale_factor=(2, 0.5), mode="bilinear"),
    ),
    "cubic": (
        (1, 3, 4),
        'y = Resize <mode="cubic", coordinate_transformation_mode="align_corners"> (x, "", s)',
        {"s": scales(3, 1.5)},
        lambda x: F.interpolate(x, (9, 6), mode="bicubic", align_corners=True),
    ),
    "einsum": (
        (2, 3, 3),
        'y = Einsum <equation="n...ii,jik,...j->nj..."> (x, w, u)',
        {"w": (4, 3, 2), "u": (2, 4)},
        lambda x, w, u: torch.einsum("n...ii,jik,...j->nj...", x, w, u),
    ),
    "group and instance": (
        (4, 3),
        "g = GroupNormalization <num_groups=2> (x, w, b) y = InstanceNormalization(g, u, b)",
        dict.fromkeys("wub", (4,)),
        lambda x, w, u, b: F.instance_norm(F.group_norm(x, 2, w, b), weight=u, bias=b),
    ),
    "rms": (
        (2, 3, 2),
        "y = RMSNormalization <axis=2> (x, w)",
        {"w": (3, 2)},
        lambda x, w: F.rms_norm(x, (3, 2), w, 1e-5),
    ),
    "length, also of zeros": (
        (3, 3),
        "t = Trilu(x, k) y = ReduceL2 <keepdims=0> (t, axes)",
        {"k": np.array(1), "axes": np.array([2])},
        lambda x: x.triu(1).norm(dim=2),
    ),
    "causal": (
        (4, 3, 2),
        HEADS + "y = Attention <is_causal=1> (x, K, V)",
        KEYS,
        lambda x, k, v: attend(x, k, v, is_causal=True),
    ),
    "masked": (
        (4, 3, 2),
        HEADS + "y = Attention <scale=0.5> (x, K, V, m)",
        KEYS | {"m": MASK},
        lambda x, k, v: attend(x, k, v, scale=0.5, attn_mask=torch.tensor(MASK)),
    ),
    "logic": (
        (3, 3),
        "t = Trilu <upper=0> (x) e = Equal(t, x) p = Less(zero, x) n = Not(p) a = And(n, m) "
        "o = Or(a, e) c = Xor(o, p) y = Where(c, x, w)",
        {"w": (3,), "zero": np.float32(0), "m": MASK},
        lambda x, w: x.where((((x <= 0) & torch.tensor(MASK)) | (x.tril() == x)) ^ (x > 0), w),
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_outputs_and_gradients(case, tmp_path):
    shape, nodes, stored, function = CASES[case]
    network = sd.load(path := model(tmp_path, shape, nodes, **stored))
    assert_runs_like_onnxruntime(network, path, 2)

    rng = np.random.default_rng(2)
    given = {name: network.parameters[name] for name in network.trainable}
    given["x"] = rng.normal(size=(1, *shape))
    tensors = {name: torch.tensor(value, requires_grad=True) for name, value in given.items()}
    y = function(**tensors)
    y.backward(backward := torch.tensor(rng.normal(size=y.shape)))
    run = sd.simulate(network, given["x"], backward=backward, engine="reference")
    for name, tensor in tensors.items():
        np.testing.assert_allclose(run.gradients[name], tensor.grad, 1e-5, 1e-7, err_msg=name)


@pytest.mark.parametrize(
    ("shape", "nodes", "stored", "products"),
    [
        ((3, 2, 2), "y = ConvTranspose <strides=[2,2]> (x, w)", {"w": (3, 1, 2, 2)}, 48),
        # Of 4 × 3 taps, the first and the last fall on the padding.
        ((2, 4), "y = ConvTranspose <pads=[1,1]> (x, w)", {"w": (2, 5, 3)}, 10 * 2 * 5),
        ((2, 3, 3, 3), "y = Conv(x, w)", {"w": (5, 2, 2, 2, 2)}, 8 * 8 * 2 * 5),
        ((2, 3, 3), 'y = Resize(x, "", s)', {"s": scales(2, 2)}, 0),
        # Along each axis the two ends are wires, and the other 4 have 2 taps: 3 lines, then 6.
        ((1, 3, 3), 'y = Resize <mode="linear"> (x, "", s)', {"s": scales(2, 2)}, 8 * (3 + 6)),
        (
            (5, 3),
            'y = Einsum <equation="nij,jk,kl->nil"> (x, w, u)',
            {"w": (3, 4), "u": (4, 2)},
            100,
        ),
        # 3 for each of 10 scores and 16 shares; 12 scale the queries, and 4 negate maxima.
        ((1, 4, 3), "y = Attention <is_causal=1> (x, x, x)", {}, (10 + 16) * 3 + 12 + 4),
    ],
)
def test_products_are_as_on_paper(shape, nodes, stored, products, tmp_path):
    network = sd.load(model(tmp_path, shape, nodes, **stored))
    spans = [own for group, own in network.spans() if group.part in (sd.synapse, sd.multiplier)]
    assert sum(own.stop - own.start for own in spans) == products


def wired(path, inputs, **more):
    """A model's last node, without the import's own check by ONNX's evaluator."""
    node, net = onnx.load(path).graph.node[-1], sd.Builder()
    operands = map({n: net.input(n, x.shape) for n, x in inputs.items()}.get, node.input)
    made = WIRINGS[node.op_type](net, *operands, **protos.attributes(node), **more)
    net.output("y", made[0] if isinstance(made, list) else made)
    return evaluate(net.netlist(), inputs)["y"]


@pytest.mark.parametrize(
    "attributes",
    [
        "group=2, strides=[2,1], pads=[0,1,2,0]",
        "group=4, strides=[4,3]",
        "strides=[2,3], output_shape=[6,7]",
        'strides=[2,2], auto_pad="SAME_UPPER"',
        'strides=[2,2], auto_pad="SAME_LOWER", dilations=[1,2]',
    ],
)
def test_transposed_convolutions_of_every_geometry(attributes, tmp_path):
    rng = np.random.default_rng(0)
    inputs = {"x": rng.normal(size=(1, 4, 3, 3)), "w": rng.normal(size=(4, 3, 3, 2))}
    graph = f"(float[] x, float[] w) => (float[] y) {{ y = ConvTranspose <{attributes}> (x, w) }}"
    path = write(tmp_path / "model.onnx", graph)
    np.testing.assert_allclose(wired(path, inputs), runtime(path, inputs)["y"], 1e-4, 1e-5)


@pytest.mark.parametrize("boolean", [False, True])
def test_attention_with_a_mask_of_signals(boolean, tmp_path):
    x = np.random.default_rng(0).normal(size=(1, 2, 3, 2))
    inputs = {"x": x, "m": np.array([[0.0, 1, 1]] * 3)}  # the first query may see no key
    graph = "(float[] x, float[] m) => (float[] y) { y = Attention <is_causal=1> (x, x, x, m) }"
    mask, x = torch.tensor(inputs["m"]), torch.tensor(x)
    mask = mask.tril() > 0 if boolean else mask + torch.full((3, 3), -np.inf).triu(1)
    found = wired(write(tmp_path / "model.onnx", graph, 23), inputs, mask_is_boolean=boolean)
    np.testing.assert_allclose(found, F.scaled_dot_product_attention(x, x, x, mask), 1e-9, 1e-12)


@pytest.mark.parametrize(
    ("nodes", "stored", "message"),
    [
        ('y = Resize <mode="area"> (x, "", s)', {"s": scales(2, 2)}, "Unknown mode 'area'"),
        ('y = Resize(x, "", s)', {"s": scales(0.1, 2)}, "leaves no output"),
        ('y = Resize(x, "", s)', {"s": scales(1e9, 1e9)}, "too big even to count"),
        ('y = Einsum <equation="ij->i"> (x)', {}, "'ij' for an operand of 4 axes"),
        ("y = ConvTranspose <pads=[3,0,3,0]> (x, w)", {"w": (3, 1, 1, 1)}, "leaves no output"),
        ("y = Attention(x, k, k)", {"k": (1, 2, 2, 2)}, "2 key heads do not divide its 3"),
    ],
)
def test_bad_nodes_are_refused(nodes, stored, message, tmp_path):
    with pytest.raises(sd.InputError, match=message):
        sd.load(model(tmp_path, (3, 2, 2), nodes, **stored))


@pytest.mark.parametrize("mask", ["Identity(t)", "Transpose <perm=[0,1,3,2]> (t)", "Not(t)"])
def test_attention_takes_a_mask_of_compared_signals(tmp_path, mask):
    nodes = f"t = Greater(x, zero) m = {mask} y = Attention(x, x, x, m)"
    path = model(tmp_path, (1, 3, 3), nodes, zero=np.float32(0))
    assert_runs_like_onnxruntime(sd.load(path), path, 4)


def test_a_mask_of_the_lowest_number_does_not_train(tmp_path):
    mask = np.where(MASK, 0, np.finfo("f").min).astype("f")
    path = model(tmp_path, (3, 3), "s = Add(x, m) y = Softmax(s)", m=mask)
    network = sd.load(path)
    assert not network.trainable
    assert_runs_like_onnxruntime(network, path, 2)


def test_codes_in_constant_nodes_train(tmp_path):
    nodes = (
        "w = Constant <value=int8[2]{1,-2}> () s = Constant <value=float{0.1}> () "
        "d = DequantizeLinear(w, s) y = Mul(x, d)"
    )
    network = sd.load(path := model(tmp_path, (2,), nodes))
    assert [*network.trainable] == ["w"]
    assert_runs_like_onnxruntime(network, path, 2)


@pytest.mark.parametrize(
    ("size", "mode", "operands", "given"),
    [(14, "nearest", "x, , , s", np.array([18])), (10, "linear", "x, , s", np.float32([0.7]))],
)
def test_resize_rounds_like_onnxruntime(tmp_path, size, mode, operands, given):
    how = f'mode="{mode}", nearest_mode="floor", coordinate_transformation_mode="asymmetric"'
    path = model(tmp_path, (1, size), f"y = Resize <axes=[2], {how}> ({operands})", s=given)
    assert_runs_like_onnxruntime(sd.load(path), path, 2)


def test_a_sequence_longer_than_its_positions_is_refused_with_both_shapes(tmp_path):
    nodes = "r = Gather(rows, ids) s = Add(r, positions) y = Relu(s)"
    graph = f"(int64[N,T] ids) => (float[] y) {{ {nodes} }}"
    path = write(tmp_path / "model.onnx", graph, rows=(3, 2), positions=(4, 2))
    with pytest.raises(sd.InputError, match=r"shapes \(1, 5, 2\) and \(4, 2\)"):
        sd.load(path, input_shape=5)


FOLDS = " ".join(f"c{i + 1} = Neg(c{i})" for i in range(20))
ABSURD = {
    "wide filter": ((1, 10**5), 'y = Resize <mode="cubic", antialias=1> (x, , , few)', "to count"),
    "many constants": (
        (1,),
        f"c0 = ConstantOfShape(many) {FOLDS} c = ReduceSum(c20) y = Add(x, c)",
        "worked out from constants is too big",
    ),
    "folded product": (
        (1,),
        "c = ConstantOfShape(square) p = MatMul(c, c) y = Add(x, p)",
        "64,000,000 multiply-adds",
    ),
    "many steps": (
        (100_001, 1),
        "t = Transpose <perm=[1,0,2]> (x) y = RNN <hidden_size=1> (t, w, w)",
        "100,001 steps",
    ),
}


@pytest.mark.parametrize(("shape", "nodes", "message"), ABSURD.values(), ids=ABSURD)
def test_a_small_file_cannot_ask_for_endless_work(tmp_path, monkeypatch, shape, nodes, message):
    monkeypatch.setattr("selfdual.graph.limits.MOST_VALUES", 10**6)
    monkeypatch.setattr("selfdual.describe.onnx.evaluation.MOST_FOLDED_PRODUCTS", 10**6)
    stored = {"few": np.array([1, 1, 2]), "many": np.array([10**5]), "w": (1, 1, 1)}
    stored["square"] = np.array([400, 400])
    with pytest.raises(sd.InputError, match=message):
        sd.load(model(tmp_path, shape, nodes, **stored))


def test_layers_have_short_names_and_come_in_the_order_of_their_signals(tmp_path):
    nodes = (
        "b = Transpose(v) a = Transpose(w) "
        '["relu;first"] h = MatMul(x, a) ["relu;second"] y = MatMul(h, b)'
    )
    cost = sd.compare(model(tmp_path, (2,), nodes, v=(2, 2), w=(2, 2)))["self-dual"]
    assert [*cost.links_by_layer] == ["input", "first", "second", "output"]
