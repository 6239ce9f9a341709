"""When learning fails, the run says why, and following its advice helps."""

import numpy as np
import pytest
from sklearn.datasets import load_diabetes, load_digits

import selfdual as sd

DIGITS = load_digits(return_X_y=True)


def digits(flaws=None, **numbers):
    hardware = {"numbers": numbers, "imperfections": flaws or {}}
    return sd.train(sd.load("64-32-10", "relu"), DIGITS, hardware=hardware, epochs=4)


@pytest.mark.parametrize(
    ("numbers", "advice", "remedy"),
    [
        (
            {"signals": "13.12"},
            "signals' whole part, from 13.12 to 17.12",
            {"signals": "17.12"},
        ),
        ({"weights": "7.3"}, "weights' fraction, from 7.3 to 11.7", {"weights": "11.7"}),
        ({"gradients": "4.0"}, "gradients' fraction, from 4.0 to 8.4", {"gradients": "8.4"}),
        ({"fixed": "12.8", "rounding": "floor"}, "Round to nearest", {"rounding": "half-even"}),
    ],
)
def test_the_advice_names_a_change_that_was_tried_and_it_works(numbers, advice, remedy):
    numbers = {"fixed": "16.12"} | numbers
    poor, cured = digits(**numbers), digits(**numbers | remedy)
    best = next(each for each in poor.trials if advice.lower() in each.change)
    assert f"{advice}: that reached {best.score:.3f}" in poor.advice
    assert " ".join(poor.advice.split()[:3]) in str(poor)
    assert poor.test_accuracy + 0.02 < cured.test_accuracy > 0.95
    assert cured.advice is None


def test_a_trials_score_is_that_of_a_run_with_its_change():
    options = {"epochs": 1, "rate": 2**-6}
    poor = sd.train("64-32-10", DIGITS, hardware={"numbers": {"fixed": "8.4"}}, **options)
    trial = next(each for each in poor.trials if "8.4 to 12.8" in each.change)
    start = {"parameters": poor.weights} if trial.start == "last" else {}
    wider = sd.train(
        "64-32-10", DIGITS, hardware={"numbers": {"fixed": "12.8"}}, **options, **start
    )
    assert (trial.samples, trial.score) == (wider.samples, wider.test_accuracy)


def test_a_run_that_ends_below_its_peak_says_so():
    training = sd.train(
        sd.load("10-32-1", activation="relu"), load_diabetes(return_X_y=True), epochs=100
    )
    peak = max(point["test_r2"] for point in training.history)
    assert f"was {peak:.3f} after epoch" in training.advice
    assert f"ended at {training.scores['test_r2']:.3f}" in training.advice


@pytest.mark.parametrize("flaw", [{"backward_noise": 1.0}, {"update_noise": 0.05}])
def test_an_imperfection_is_blamed_before_the_word_length(flaw):
    assert f"Reduce {next(iter(flaw))}" in digits(flaw, fixed="24.12").advice


def test_sound_hardware_is_not_blamed():
    noise = np.random.default_rng(0).normal(size=(600, 3))
    training = sd.train(
        "2-1", (noise[:, :2], noise[:, 2]), hardware={"numbers": {"fixed": "24.18"}}
    )
    assert "float64 did no better" in training.advice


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


def test_a_constant_target_that_was_learned_gets_no_advice():
    assert sd.train("2-1", (DIGITS[0][:99, 3:5], np.full(99, 5.0)), epochs=20).advice is None
