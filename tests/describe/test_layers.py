"""Layers and operations against JAX, in outputs and all gradients."""

from functools import cache

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import selfdual as sd

jax.config.update("jax_enable_x64", True)


@cache
def by_jax(make, function, **shapes):
    """`function` takes a dictionary of the parameters and inputs."""
    module = make()
    rng = np.random.default_rng(0)
    own = module.parameters() if isinstance(module, sd.Module) else {}
    for name, parameter in own.items():
        parameter.value = rng.uniform(0.5 if name.endswith("var") else -1, 1, parameter.shape)
    inputs = {name: rng.normal(size=shape) for name, shape in shapes.items()}
    point = {name: parameter.value for name, parameter in own.items()} | inputs
    expected = jax.jit(function)(point)
    backward = rng.normal(size=expected.shape)
    gradients = jax.jit(jax.grad(lambda p: jnp.sum(function(p) * backward)))(point)
    return sd.compile(module, **shapes), inputs, backward, expected, gradients


def assert_matches(make, function, shapes, construction="self-dual", engine="reference"):
    network, inputs, backward, expected, gradients = by_jax(make, function, **shapes)
    run = sd.simulate(network, inputs, backward=backward, construction=construction, engine=engine)
    assert network.outputs == {"y": expected.shape}
    np.testing.assert_allclose(run.outputs["y"][0], expected, 1e-9, 1e-11)
    assert run.gradients.keys() == {name for name in gradients if "running" not in name}
    for name, found in run.gradients.items():
        np.testing.assert_allclose(
            found.reshape(gradients[name].shape), gradients[name], 1e-9, 1e-11
        )


def conv(x, weight, stride, padding, dilation=None, groups=1):
    return jax.lax.conv_general_dilated(
        x[None], weight, stride, padding, rhs_dilation=dilation, feature_group_count=groups
    )[0]


def batch_norm(p, name, x):
    weight, bias, mean, variance = (
        p[f"{name}.{each}"][:, None, None]
        for each in ("weight", "bias", "running_mean", "running_var")
    )
    return (x - mean) / jnp.sqrt(variance + 1e-5) * weight + bias


def linear(p, name, x):
    return x @ p[f"{name}.weight"].T + p[f"{name}.bias"]


def conv_block(p):
    return jax.nn.leaky_relu(batch_norm(p, "1", conv(p["x"], p["0.weight"], (1, 1), "SAME")), 0.1)


class Residual(sd.Module):
    def __init__(self):
        super().__init__()
        self.convs = [sd.Conv2d(2, 2, 3, padding=1, bias=False) for _ in range(2)]
        self.norm = sd.BatchNorm(2)

    def forward(self, x):
        return sd.relu(x + self.norm(self.convs[1](sd.relu(self.convs[0](x)))))


def residual(p):
    inner = jax.nn.relu(conv(p["x"], p["convs.0.weight"], (1, 1), "SAME"))
    inner = conv(inner, p["convs.1.weight"], (1, 1), "SAME")
    return jax.nn.relu(p["x"] + batch_norm(p, "norm", inner))


class Recurrent(sd.Module):
    def __init__(self):
        super().__init__()
        self.cell = sd.GRUCell(2, 3)

    def forward(self, x):
        h = None
        for step in x:
            h = self.cell(step, h)
        return h


def recurrent(p):
    h = jnp.zeros(3)
    for x in p["x"]:
        given = (p["cell.weight_ih"] @ x + p["cell.bias_ih"]).reshape(3, 3)
        kept = (p["cell.weight_hh"] @ h + p["cell.bias_hh"]).reshape(3, 3)
        reset, update = jax.nn.sigmoid(given[:2] + kept[:2])
        h = (1 - update) * jnp.tanh(given[2] + reset * kept[2]) + update * h
    return h


class Attention(sd.Module):
    def __init__(self):
        super().__init__()
        self.query, self.key, self.value = (sd.Linear(4, 3) for _ in range(3))
        self.norm = sd.LayerNorm(4)

    def forward(self, x):
        x = self.norm(x)
        scores = self.query(x) @ self.key(x).T / 3**0.5
        return sd.gelu(sd.softmax(scores) @ self.value(x))


def attention(p):
    x = jax.nn.standardize(p["x"], epsilon=1e-5) * p["norm.weight"] + p["norm.bias"]
    query, key, value = (linear(p, name, x) for name in ("query", "key", "value"))
    return jax.nn.gelu(jax.nn.softmax(query @ key.T / 3**0.5) @ value, approximate=False)


def make_conv_block():
    return sd.Sequential(
        sd.Conv2d(2, 3, 3, padding=1, bias=False), sd.BatchNorm(3), sd.LeakyReLU(0.1)
    )


BLOCKS = {
    "conv": (make_conv_block, conv_block, (2, 4, 3)),
    "residual": (Residual, residual, (2, 3, 3)),
    "recurrent": (Recurrent, recurrent, (4, 2)),
    "attention": (Attention, attention, (3, 4)),
}


@pytest.mark.parametrize("block", BLOCKS)
def test_block_matches_jax(block, construction, engine):
    make, function, shape = BLOCKS[block]
    assert_matches(make, function, {"x": shape}, construction, engine)


def pooled(x, operation, start, padding):
    return jax.lax.reduce_window(x, start, operation, (1, 3, 2), (1, 2, 2), ((0, 0), *padding))


MASK = np.array([[1, 0, 1, 0], [0, 0, 0, 0], [0, 1, 0, 0]])
LAYERS = {
    "strided, dilated, grouped": (
        lambda: sd.Conv2d(4, 2, (2, 3), stride=(2, 1), padding=(1, 2), dilation=(1, 2), groups=2),
        lambda p: (
            conv(p["x"], p["weight"], (2, 1), ((1, 1), (2, 2)), (1, 2), 2)
            + p["bias"][:, None, None]
        ),
        (4, 4, 3),
    ),
    "even kernel, same": (
        lambda: sd.Conv1d(2, 3, 4, padding="same", bias=False),
        lambda p: conv(p["x"], p["weight"], (1,), "SAME"),
        (2, 5),
    ),
    "padding wider than the kernel": (
        lambda: sd.Conv1d(1, 1, 1, padding=2, bias=False),
        lambda p: conv(p["x"], p["weight"], (1,), ((2, 2),)),
        (1, 3),
    ),
    "max pool": (
        lambda: sd.MaxPool2d((3, 2), 2, 1),
        lambda p: pooled(p["x"], jax.lax.max, -jnp.inf, ((1, 1), (1, 1))),
        (2, 5, 4),
    ),
    "average pool": (
        lambda: sd.AvgPool2d((3, 2), 2, (1, 0)),
        lambda p: pooled(p["x"], jax.lax.add, 0.0, ((1, 1), (0, 0))) / 6,
        (2, 5, 4),
    ),
    "masked": (
        lambda: sd.Linear(4, 3, mask=MASK),
        lambda p: p["x"] @ (p["weight"] * MASK).T + p["bias"],
        (2, 4),
    ),
    "flatten and log-softmax": (
        lambda: sd.Sequential(sd.Flatten(), sd.Rational(6), sd.LogSoftmax()),
        lambda p: jax.nn.log_softmax(p["x"].ravel() / (p["1.alpha"] + abs(p["x"].ravel()))),
        (2, 3),
    ),
}


@pytest.mark.parametrize("layer", LAYERS)
def test_layer_matches_jax(layer):
    make, function, shape = LAYERS[layer]
    assert_matches(make, function, {"x": shape})


def arithmetic(a, b, lib):
    product = (a - b) * (2 - a[..., :1]) / (1 + b**2) + np.arange(3) * -a
    joined = lib.concatenate([product[0, ::-1], a[1, [0, 0]]], 1)
    batched = (a @ a.transpose(0, 2, 1)).sum(0) @ joined
    rows = [b @ batched[:, :3].T, joined.max(1), a.mean((0, 2)), (a @ b).min(0) + b @ b]
    return lib.where(lib.stack(rows, -1) > 0.25, lib.stack(rows, -1), 0.5)


def test_operators_broadcast_and_index_like_numpy():
    assert_matches(
        lambda: lambda a, b: arithmetic(a, b, sd),
        lambda p: arithmetic(p["a"], p["b"], jnp),
        {"a": (2, 2, 3), "b": (3,)},
    )


def synapses(module, shape):
    return sd.compile(module, shape).select("synapse").sum()


def test_absent_weights_and_padding_cost_no_synapses():
    assert synapses(sd.Linear(4, 3, mask=MASK), 4) == 3
    assert synapses(sd.Conv2d(1, 1, 3, padding=1), (1, 3, 3)) == 4 * 4 + 4 * 6 + 9


def test_linear_layers_cost_what_layer_sizes_do():
    weight, bias = sd.Parameter(np.ones((32, 10))), sd.Parameter(np.ones(10))
    network = sd.Sequential(sd.Linear(64, 32), sd.Tanh(), lambda x: x @ weight + bias)
    assert sd.wire(sd.compile(network, 64)).links == 7284


def test_a_sum_that_is_also_read_elsewhere_keeps_its_own_adder():
    def both(x):
        total = x.sum()
        return total, total + 1

    network = sd.compile(both, 3)
    assert network.select("adder").sum() == 2
    assert sd.simulate(network, [1, 2, 3]).outputs == {"y1": 6, "y2": 7}


def test_softmax_does_not_overflow():
    np.testing.assert_allclose(sd.softmax([1000, 1000, 0]), [0.5, 0.5, 0])


def test_a_tie_in_pooling_goes_to_the_first():
    run = sd.simulate(sd.compile(sd.MaxPool1d(5), 5), [0, 2, 2, 1, 2], backward=1)
    assert run.gradients["x"].tolist() == [[0, 1, 0, 0, 0]]


def test_calibration_measures_each_norm_behind_the_calibrated_ones():
    network = sd.Sequential(sd.BatchNorm(2), sd.Conv1d(2, 3, 2), sd.BatchNorm(3, eps=0))
    data = np.random.default_rng(0).normal(5, 3, (40, 2, 4))
    sd.calibrate(network, data)
    np.testing.assert_allclose(network[0].running_mean.value, data.mean((0, 2)))
    y = sd.simulate(sd.compile(network, (2, 4)), data, forward_only=True).outputs["y"]
    np.testing.assert_allclose([y.mean((0, 2)), y.var((0, 2))], [[0] * 3, [1] * 3], atol=1e-12)
