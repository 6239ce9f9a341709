"""When learning fails, the run says why, and following its advice helps."""

import numpy as np
import pytest
from sklearn.datasets import load_digits

import selfdual as sd

DIGITS = load_digits(return_X_y=True)


def digits(flaws=None, **numbers):
    hardware = {"numbers": numbers, "imperfections": flaws or {}}
    return sd.train("64-32-10", DIGITS, hardware=hardware, epochs=4)


@pytest.mark.parametrize(
    ("numbers", "advice", "remedy"),
    [
        (
            {"signals": "13.12"},
            "signals' whole part, say from 13.12 to 17.12",
            {"signals": "17.12"},
        ),
        ({"weights": "8.4"}, "weights' fraction, say from 8.4 to 12.8", {"weights": "12.8"}),
        ({"gradients": "5.1"}, "gradients' fraction, say from 5.1 to 9.5", {"gradients": "9.5"}),
        ({"fixed": "10.6"}, "or use stochastic rounding", {"rounding": "stochastic"}),
        ({"fixed": "12.8", "rounding": "floor"}, "round to nearest", {"rounding": "half-even"}),
    ],
)
def test_the_advice_names_what_to_widen_and_it_works(numbers, advice, remedy):
    numbers = {"fixed": "16.12"} | numbers
    poor, cured = digits(**numbers), digits(**numbers | remedy)
    assert advice in poor.advice
    assert " ".join(poor.advice.split()[:3]) in str(poor)
    assert poor.test_accuracy < 0.9 < cured.test_accuracy
    assert cured.advice is None


@pytest.mark.parametrize("flaw", [{"backward_noise": 1.0}, {"update_noise": 0.05}])
def test_an_imperfection_is_blamed_before_the_word_length(flaw):
    assert f"reduce {next(iter(flaw))}" in digits(flaw, fixed="24.12").advice


def test_sound_hardware_is_not_blamed():
    noise = np.random.default_rng(0).normal(size=(600, 3))
    training = sd.train(
        "2-1", (noise[:, :2], noise[:, 2]), hardware={"numbers": {"fixed": "24.18"}}
    )
    assert "no figure points at the hardware" in training.advice


@pytest.mark.parametrize(("start", "rate", "advised"), [(0.0, 1, False), (0.9, 20, True)])
def test_the_advice_is_about_the_final_weights(start, rate, advised):
    """The run's one step lands on the answer, or throws away a good start."""
    x = np.array([0.5, -0.5, 0.5, -0.5])
    options = {"scale": False, "test_share": 0, "epochs": 1, "batch": 4, "rate": rate}
    training = sd.train("synapse", (x, x), parameters={"weight": start}, **options)
    assert (training.advice is not None) == advised


def test_the_figures_by_hand(engine):
    """A dead synapse leaves one of two equal gradients; in 8.4 a step of 3/256 is lost."""
    data = np.ones((4, 2)), np.full(4, 3.5)
    options = {"scale": False, "test_share": 0, "epochs": 1, "engine": engine}
    options |= {"freeze": "*.bias", "parameters": {"layer1.weight": 0.25}}
    halved = sd.train(
        "2-1", data, hardware={"imperfections": {"dead": ["*synapse[0,0]"]}}, rate=0.01, **options
    )
    assert halved.diagnosis["layer1"].gradient_angle == pytest.approx(45)
    for rate, lost in ((2.0**-8, 1), (2.0**-4, 0)):
        coarse = sd.train("2-1", data, hardware={"numbers": {"fixed": "8.4"}}, rate=rate, **options)
        assert coarse.diagnosis["layer1"] == (0, lost, 0)


def test_divergence_names_the_sample_and_the_weight(engine):
    """The weight is multiplied by 1 − 11 at each step, and passes a million at the seventh."""
    options = {"scale": False, "test_share": 0, "rate": 11.0, "engine": engine, "epochs": 20}
    message = r"sample 7 \(epoch 2\): 'weight' was the first.*Lower the rate from 11"
    with pytest.raises(sd.DivergenceError, match=message):
        sd.train("synapse", (np.ones(5), np.zeros(5)), **options)


@pytest.mark.parametrize("batch", [1, 4])
@pytest.mark.parametrize(
    ("rule", "bad", "wave"), [(sd.log, -3, "value"), (sd.sqrt, -2, "gradient")]
)
def test_divergence_names_the_element_and_the_row(rule, bad, wave, batch, engine):
    net = sd.Builder()
    scaled = net.synapse(net.parameter("w", 1.0), net.adder(net.input("x"), net.constant(2.0)))
    net.output("y", net.apply(rule, scaled))
    options = {"scale": False, "test_share": 0, "shuffle": False, "epochs": 1, "rate": 0.01}
    with pytest.raises(sd.DivergenceError, match=f"the {wave} from '{rule.name}'.*on row 3 of"):
        sd.train(
            net.build(),
            ([1, 2, bad, 0], [0.1, 0.2, 0.3, 0.4]),
            batch=batch,
            engine=engine,
            **options,
        )


def test_divergence_fails_the_command(cli):
    outcome = cli("train", "4-8-3", "iris", "--rate", 10, "--loss", "squared-error")
    assert (outcome.status, outcome.out) == (1, "")
    assert outcome.err.startswith("Training diverged at sample")
