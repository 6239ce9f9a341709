"""Each imperfection has the size that its setting states, and acts only where it should."""

import numpy as np
import pytest

import selfdual as sd

WIDE = 400


def synapses(count=WIDE):
    net = sd.Builder()
    weights = net.parameter("w", np.ones(count))
    net.output("y", net.synapse(weights, net.input("x", count), name="s"))
    return net.build()


def run(engine, samples=4, network=None, construction=None, seed=0, delay=None, **flaws):
    """Ones forward and ones backward, through synapses of weight 1."""
    return sd.simulate(
        network or synapses(),
        np.ones((samples, WIDE)),
        backward=1,
        hardware={"imperfections": flaws, "delay": delay or {}},
        construction=construction,
        engine=engine,
        seed=seed,
    )


def assert_spread(values, mean, deviation):
    assert values.mean() == pytest.approx(mean, abs=4 * deviation / np.sqrt(values.size))
    assert values.std() == pytest.approx(deviation, rel=3 / np.sqrt(values.size))


def test_forward_noise_is_added_on_each_of_two_links(engine):
    noisy = run(engine, forward_noise=0.1)
    assert_spread(noisy.outputs["y"], 1, 0.1 * 2**0.5)
    assert (noisy.gradients["x"] == 1).all()


def test_backward_noise_is_added_on_each_of_two_links(engine):
    noisy = run(engine, backward_noise=0.1)
    assert_spread(noisy.gradients["x"], 1, 0.1 * 2**0.5)
    assert (noisy.outputs["y"] == 1).all()


def test_noise_also_reaches_a_loaded_circuits_derivative_links(engine):
    noisy = run(engine, construction="loaded", forward_noise=0.1, samples=1)
    assert_spread(noisy.gradients["w"], 1, 0.1 * 2**0.5)
    assert_spread(run(engine, forward_noise=0.1, samples=1).gradients["w"], 1, 0.1)


@pytest.mark.parametrize("fixed", [None, "16.12"])
def test_update_noise_is_added_to_each_weight_at_each_update(fixed, engine):
    hardware = {"imperfections": {"update_noise": 0.01}, "numbers": {"fixed": fixed}}
    nothing = np.zeros((4, WIDE))
    options = {"epochs": 1, "test_share": 0, "scale": False, "rate": 0.5, "engine": engine}
    training = sd.train(synapses(), (nothing, nothing), hardware=hardware, **options)
    assert_spread(training.weights["w"], 1, 0.01 * 4**0.5)


def test_mismatch_is_a_gain_that_each_element_keeps(engine):
    chip, other = (run(engine, 2, mismatch=0.05, seed=seed) for seed in (0, 1))
    gains = chip.outputs["y"]
    assert_spread(gains[0], 1, 0.05)
    np.testing.assert_array_equal(gains[0], gains[1])
    np.testing.assert_array_equal(chip.gradients["x"], gains)
    assert abs(np.corrcoef(gains[0], other.outputs["y"][0])[0, 1]) < 0.2


@pytest.mark.parametrize("evaluate", [2, 10])
def test_a_stored_value_decays_over_the_ticks_it_is_held(evaluate, engine):
    faded = run(engine, 1, decay=0.01, delay={"evaluate": evaluate})
    held = 2 + 1 + evaluate + 1  # multiply, out, evaluate, back
    np.testing.assert_allclose(faded.gradients["w"], 0.99**held, rtol=1e-12)
    assert (faded.outputs["y"] == 1).all()
    assert (faded.gradients["x"] == 1).all()  # weights do not decay


def test_a_share_of_links_is_cut(engine):
    outputs = run(engine, 2, cut_share=0.1).outputs["y"]
    assert set(outputs.flat) == {0, 1}
    assert outputs.mean() == pytest.approx(0.9**3, abs=0.07)  # the input, weight and output links
    np.testing.assert_array_equal(*outputs)


def test_a_share_of_elements_is_dead(engine):
    broken = run(engine, 1, dead_share=0.25)
    assert broken.outputs["y"].mean() == pytest.approx(0.75, abs=0.07)
    np.testing.assert_array_equal(broken.gradients["x"], broken.outputs["y"])


def test_named_faults_touch_nothing_else_and_keep_time(engine):
    broken = run(engine, 1, cut=["s[0].x"], dead=["s[1]"], stuck={"s[2].x": 0.25})
    assert broken.outputs["y"][0].tolist() == [0, 0, 0.25] + [1] * (WIDE - 3)
    assert broken.ticks == run(engine, 1).ticks


def test_a_cut_two_way_link_loses_both_waves_but_a_one_way_link_only_one(engine):
    both, one = (run(engine, 1, construction=c, cut=["s[0].x"]) for c in ("self-dual", "loaded"))
    assert (both.gradients["x"][0, 0], one.gradients["x"][0, 0]) == (0, 1)
