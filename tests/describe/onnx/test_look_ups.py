"""Models with integer inputs, whose look-ups and masks are worked out outside the circuit."""

import numpy as np
import pytest
from onnx_models import runtime, write

import selfdual as sd

ATTENTION = """(int64[N,T] ids, int64[N,T] mask) => (float[N,T,5] y) {
    words = Gather(table, ids)   counted = CumSum(mask, one)   where = Gather(places, counted)
    x = Add(words, where)   t = Transpose <perm=[0,2,1]> (x)   scores = MatMul(x, t)
    row = Unsqueeze(mask, second)   size = Shape(scores)   square = Expand(row, size)
    shown = Cast <to=9> (square)   bias = Where(shown, nothing, hidden)
    masked = Add(scores, bias)   shares = Softmax(masked)   mixed = MatMul(shares, x)
    head = Transpose(table)   y = MatMul(mixed, head)
}"""
STORED = {"table": (5, 2), "places": (4, 2), "one": np.int64(1), "second": np.array([1])}
STORED |= {"nothing": np.float32(0), "hidden": np.float32(-np.inf)}
INPUTS = {"ids": np.array([[4, 2, 0], [1, 3, 3]]), "mask": np.array([[1, 1, 0], [1, 1, 1]])}


@pytest.fixture
def path(tmp_path):
    return write(tmp_path / "model.onnx", ATTENTION, **STORED)


@pytest.fixture
def network(path):
    return sd.load(path, input_shape=3)


@pytest.mark.parametrize("batch", ["N", "2"])
def test_rows_and_masks_enter_at_their_smallest_shapes(batch, path):
    write(path, ATTENTION.replace("[N,", f"[{batch},"), **STORED)
    network = sd.load(path, input_shape=3)
    assert network.inputs == {"ids.rows": (3, 2), "mask.mask": (3,)}
    assert network.trainable == ["table"]
    np.testing.assert_allclose(sd.predict(network, INPUTS), runtime(path, INPUTS)["y"], 1e-5)


def test_commands_take_the_integers(path, cli, tmp_path):
    expected = runtime(path, INPUTS)["y"]
    np.savez(file := tmp_path / "inputs.npz", **INPUTS)
    for given, wanted in [
        (("--input", file), expected),
        (("--set", "ids=4,2,0", "--set", "mask=1,1,0"), expected[:1]),
    ]:
        found = cli("simulate", path, "--input-shape", 3, *given, "--json").json["outputs"]["y"]
        np.testing.assert_allclose(found, wanted, 1e-5)
    assert cli("compare", path, "--input-shape", 3, "--json").json["passed"]


def test_a_saved_run_and_its_export_look_up_the_rows_that_were_trained_on(network, tmp_path):
    data = INPUTS, np.zeros((2, 3, 5))
    sd.train(network, data, epochs=3, rate=0.1, test_share=0, out=tmp_path / "run")
    before, after = (sd.simulate(each, INPUTS) for each in (network, tmp_path / "run"))
    np.testing.assert_array_equal(after.inputs["ids.rows"], before.inputs["ids.rows"])
    assert abs(after.outputs["y"]).sum() < 0.9 * abs(before.outputs["y"]).sum()
    exported = sd.export_onnx(tmp_path / "run", tmp_path / "trained.onnx")
    np.testing.assert_allclose(runtime(exported, INPUTS)["y"], after.outputs["y"], 1e-4, 1e-6)
    with pytest.raises(sd.InputError, match="cannot be scaled"):
        sd.train(network, data, scale=True)


@pytest.mark.parametrize(
    ("inputs", "words"),
    [
        ({"ids": [1, 2, 3]}, "an array for each of ids, mask"),
        ([1, 2, 3], "an array for each of ids, mask"),
        (INPUTS | {"ids.rows": 0}, "an array for each of ids, mask"),
        ({"id": 1}, "Did you mean 'ids'"),
        ({"ids": [1, 2, 5], "mask": 1}, "look-ups fail on sample 1"),
        ({"ids": [1, 2, 0.5], "mask": 1}, "'ids' has 0.5"),
        (INPUTS | {"mask": np.ones((4, 3))}, "numbers of samples differ"),
    ],
)
def test_bad_integers_get_one_message(inputs, words, network):
    with pytest.raises(sd.InputError, match=words):
        sd.predict(network, inputs)


def test_a_mask_that_hides_everything_is_pointed_out(network, caplog):
    sd.predict(network, INPUTS)
    assert not caplog.text
    sd.predict(network, INPUTS | {"mask": 0})
    assert "hides everything" in caplog.text


def test_integers_beside_real_inputs(path):
    graph = """(float[N,2] x, bool[N,2] keep, int32[N] kind) => (float[N,2] y) {
        gain = Gather(table, kind)   scaled = Mul(x, gain)   y = Where(keep, scaled, x) }"""
    inputs = {"x": [[1, 2], [3, 4]], "keep": [[True, False], [False, True]], "kind": [2, 0]}
    write(path, graph, table=(3, 2))
    np.testing.assert_allclose(sd.predict(path, inputs), runtime(path, inputs)["y"], 1e-6)


@pytest.mark.parametrize(
    ("steps", "words"),
    [
        ("y = Gather <axis=1> (x, ids)", "'ids' that is not constant"),
        ("n = NonZero(ids) s = Size(n) c = Cast <to=1> (s) y = Mul(x, c)", "shape depends on"),
        ("r = Gather(table, ids) s = Mul(r, table) y = Hardmax(s)", "unsupported nodes: Hardmax"),
    ],
)
def test_what_cannot_be_wired_is_refused(steps, words, path):
    write(path, f"(float[1,2] x, int64[1,2] ids) => (float[] y) {{ {steps} }}", table=(2, 2))
    with pytest.raises(sd.InputError, match=words):
        sd.load(path)
