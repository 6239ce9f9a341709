"""Weights after 200 steps, against JAX, PyTorch and an integer model."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import selfdual as sd

jax.config.update("jax_enable_x64", True)

STEPS, ROWS, RATE = 200, 20, 2.0**-5
NETWORK = sd.load("2-3-2", seed=1).with_parameters({"layer1.bias": 0.1, "layer2.bias": -0.1})
X = np.random.default_rng(0).uniform(-1, 1, (ROWS, 2))
ONE_HOT = np.eye(2)[(X[:, 0] > X[:, 1]) * 1]
PLAIN = {"scale": False, "shuffle": False, "test_share": 0, "rate": RATE}


def binary(y, t):
    return -(t * jax.nn.log_sigmoid(y) + (1 - t) * jax.nn.log_sigmoid(-y)).sum()


LOSSES = {
    "squared-error": lambda y, t: 0.5 * ((y - t) ** 2).sum(),
    "absolute-error": lambda y, t: abs(y - t).sum(),
    "cross-entropy": lambda y, t: -(t * jax.nn.log_softmax(y)).sum(),
    "smoothed-cross-entropy": lambda y, t: -((0.9 * t + 0.05) * jax.nn.log_softmax(y)).sum(),
    "binary-cross-entropy": binary,
    "smoothed-binary-cross-entropy": lambda y, t: binary(y, 0.9 * t + 0.05),
}


def outputs(w, x, tanh=jnp.tanh):
    hidden = tanh(x @ w["layer1.weight"].T + w["layer1.bias"])
    return hidden @ w["layer2.weight"].T + w["layer2.bias"]


def by_jax(loss, optimiser="sgd", batch=1, penalty=lambda w: 0.0, steps=STEPS):
    gradient = jax.jit(jax.grad(lambda w, x, t: loss(outputs(w, x), t) + penalty(w)))
    w = dict(NETWORK.parameters)
    first, second = (dict.fromkeys(w, 0.0) for _ in range(2))
    starts = range(0, ROWS, batch)
    for step in range(1, steps + 1):
        rows = slice(start := starts[(step - 1) % len(starts)], start + batch)
        for name, g in jax.device_get(gradient(w, X[rows], ONE_HOT[rows])).items():
            if optimiser == "momentum":
                g = first[name] = 0.9 * first[name] + g
            elif optimiser == "adam":
                first[name] = 0.9 * first[name] + 0.1 * g
                second[name] = 0.999 * second[name] + 0.001 * g * g
                spread = np.sqrt(second[name] / (1 - 0.999**step))
                g = first[name] / (1 - 0.9**step) / (spread + 1e-8)
            w[name] = w[name] - RATE * g
    return w


def by_selfdual(batch=1, steps=STEPS, engine="compiled", **options):
    epochs = steps // len(range(0, ROWS, batch))
    settings = PLAIN | {"batch": batch, "epochs": epochs, "engine": engine}
    return sd.train(NETWORK, (X, ONE_HOT), **settings, **options)


def assert_same(training, expected):
    for name, weights in training.weights.items():
        np.testing.assert_allclose(weights, expected[name], rtol=0, atol=1e-9, err_msg=name)


@pytest.mark.parametrize("optimiser", ["sgd", "momentum", "adam"])
@pytest.mark.parametrize("loss", LOSSES)
def test_each_optimiser_and_loss_against_jax(loss, optimiser):
    training, expected = (
        by_selfdual(loss=loss, optimiser=optimiser),
        by_jax(LOSSES[loss], optimiser),
    )
    assert_same(training, expected)


@pytest.mark.parametrize("optimiser", ["sgd", "adam"])
def test_each_engine_and_construction_against_jax(optimiser, engine, construction):
    options = {"optimiser": optimiser, "batch": 6, "steps": 12}  # the last batch of each is short
    training = by_selfdual(
        loss="cross-entropy", engine=engine, construction=construction, **options
    )
    assert_same(training, by_jax(LOSSES["cross-entropy"], **options))


@pytest.mark.parametrize("optimiser", ["sgd", "momentum", "adam"])
def test_regularisers_against_jax(optimiser):
    def penalty(w):
        first = abs(w["layer1.weight"]).sum() + abs(w["layer1.bias"]).sum()
        return 0.01 * first + 0.5 * 0.1 * (w["layer2.weight"] ** 2).sum()

    strengths = {"l1": {"layer1": 0.01}, "l2": {"layer2.weight": 0.1}}
    training = by_selfdual(4, loss="squared-error", optimiser=optimiser, **strengths)
    assert_same(training, by_jax(LOSSES["squared-error"], optimiser, 4, penalty))


@pytest.mark.parametrize(("weights", "a", "b"), [(None, 0.5, 0.5), ([0.2, 1.5], 0.2, 1.5)])
def test_several_losses_and_ones_own_against_jax(weights, a, b):
    @sd.loss
    def quartic(output, aim):
        return (output - aim) ** 4 / 4

    def both(y, t):
        return a * LOSSES["cross-entropy"](y, t) + b * ((y - t) ** 4).sum() / 4

    assert_same(by_selfdual(loss=["cross-entropy", quartic], loss_weights=weights), by_jax(both))


@pytest.mark.parametrize("loss", LOSSES)
def test_the_reported_loss_is_the_mean_over_held_out_rows(loss):
    training = sd.train(NETWORK, (X, ONE_HOT), loss=loss, scale=False, epochs=1, rate=RATE)
    rows = training.test_rows
    y = outputs(training.weights, X[rows], np.tanh)
    assert training.test_loss == pytest.approx(float(LOSSES[loss](y, ONE_HOT[rows])) / len(rows))
    assert training.test_accuracy == np.mean(y.argmax(1) == ONE_HOT[rows].argmax(1))


@pytest.mark.parametrize("optimiser", ["sgd", "momentum", "adam"])
def test_the_optimisers_are_pytorchs(optimiser):
    torch = pytest.importorskip("torch")
    torch.set_num_threads(1)
    w = {name: torch.tensor(each, requires_grad=True) for name, each in NETWORK.parameters.items()}
    kind = torch.optim.Adam if optimiser == "adam" else torch.optim.SGD
    extra = {"momentum": 0.9} if optimiser == "momentum" else {}
    stepper = kind(w.values(), lr=RATE, weight_decay=0.01, **extra)
    for step in range(STEPS):
        x, t = (torch.tensor(each[step % 5 * 4 :][:4]) for each in (X, ONE_HOT))
        stepper.zero_grad()
        y = outputs(w, x, torch.tanh)
        torch.nn.functional.cross_entropy(y, t, reduction="sum", label_smoothing=0.1).backward()
        stepper.step()
    expected = {name: each.detach().numpy() for name, each in w.items()}
    assert_same(by_selfdual(4, optimiser=optimiser, l2=0.01), expected)


def by_integers(words, x, targets, batch, steps, shift):
    """Two ReLU layers in 16.12, with ties rounded up. Also returns how often it saturated."""
    saturations = 0

    def limit(value):
        nonlocal saturations
        saturations += np.count_nonzero(value != (kept := np.clip(value, -(2**15), 2**15 - 1)))
        return kept

    def shifted(value, bits):
        return (value + (1 << bits - 1)) >> bits

    def times(a, b):
        return limit(shifted(a * b, 12))

    for step in range(steps):
        w1, b1, w2, b2 = words
        sums = [0] * 4
        for row in np.arange(step * batch, (step + 1) * batch) % len(x):
            hidden = limit(times(w1, x[row]).sum(1) + b1).clip(0)
            error = limit(limit(times(w2, hidden).sum(1) + b2) - targets[row])
            back = limit(times(w2, error[:, None]).sum(0)) * (hidden > 0)
            parts = times(back[:, None], x[row]), back, times(error[:, None], hidden), error
            sums = [total + part for total, part in zip(sums, parts, strict=True)]
        words = [limit(w - shifted(g, shift)) for w, g in zip(words, sums, strict=True)]
    return words, saturations


@pytest.mark.parametrize(("batch", "size"), [(1, 1), (4, 1), (1, 7)])
def test_fixed_point_against_an_integer_model(batch, size, engine, construction):
    network, rng = sd.load("3-4-2", "relu"), np.random.default_rng(1)
    steps = STEPS if engine == "compiled" else ROWS // batch
    x, targets = (rng.integers(-4096 * size, 4096 * size, (ROWS, n)) for n in (3, 2))
    words = [np.rint(each * 4096).astype(int) for each in network.parameters.values()]
    expected, saturations = by_integers(words, x, targets, batch, steps, shift=5)
    assert (saturations > 0) == (size > 1)
    training = sd.train(
        network,
        (x / 4096, targets / 4096),
        hardware={"numbers": {"fixed": "16.12", "rounding": "half-up"}},
        epochs=steps * batch // ROWS,
        batch=batch,
        engine=engine,
        construction=construction,
        **PLAIN,
    )
    for weights, word in zip(training.weights.values(), expected, strict=True):
        np.testing.assert_array_equal(weights * 4096, word)
    assert any(each.saturations for each in training.diagnosis.values()) == (size > 1)
