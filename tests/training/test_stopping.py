"""With no `epochs`, some training rows decide which weights are kept. Fine-tuning keeps skill."""

import numpy as np
import pytest
from sklearn.datasets import load_breast_cancer, load_diabetes, load_digits
from sklearn.linear_model import LogisticRegression, RidgeCV

import selfdual as sd

X, Y = load_diabetes(return_X_y=True)


def diabetes(y=Y, seed=0, **options):
    return sd.train(sd.load("10-32-1", activation="relu", seed=seed), (X, y), seed=seed, **options)


def test_a_small_noisy_table_is_not_overfitted():
    gaps = []
    for seed in range(3):
        training = diabetes(seed=seed)
        held = np.isin(np.arange(len(X)), training.test_rows)
        ridge = RidgeCV().fit(X[~held], Y[~held]).score(X[held], Y[held])
        gaps.append(ridge - training.scores["test_r2"])
        assert training.kept["epoch"] < training.epochs < training.recipe.epochs
        assert np.mean((training.predict(X[held]).ravel() - Y[held]) ** 2) ** 0.5 == pytest.approx(
            training.scores["test_rmse"]
        )
    assert np.mean(gaps) < 0.06


def test_the_held_out_rows_decide_nothing():
    training, spoilt = diabetes(), Y.copy()
    assert not set(training.validation_rows) & set(training.test_rows)
    spoilt[training.test_rows] = 0
    np.testing.assert_equal(diabetes(spoilt).weights, training.weights)


def test_the_result_shows_the_start_the_best_and_the_last():
    training = diabetes()
    found = training.to_json()
    assert found["best_test_loss"] < found["last_test_loss"] < found["start_test_loss"]
    assert found["last_test_loss"] == training.history[-1]["test_loss"]
    assert found["samples"] == found["epochs"] * (len(X) - 88 - len(training.validation_rows))
    assert {"start", "best", "last", "kept"} <= {
        line.split(" ")[0] for line in str(training).splitlines()
    }


@pytest.mark.parametrize("options", [{"epochs": 3}, {"test_share": 0}])
def test_given_epochs_or_no_held_out_rows_train_on_all_to_the_end(options):
    training = diabetes(**options)
    assert not len(training.validation_rows)
    assert training.kept["epoch"] == training.epochs == training.recipe.epochs


@pytest.mark.parametrize("calls", [5, 30])
def test_an_interrupted_run_keeps_its_best_weights_and_its_last(calls, tmp_path):
    left = iter(range(calls))

    def interrupting(y, target):
        if next(left, None) is None:
            raise KeyboardInterrupt
        return 0

    whole = diabetes(metrics={"stop": lambda y, target: 0})
    with pytest.raises(KeyboardInterrupt):
        diabetes(out=tmp_path, metrics={"stop": interrupting})
    for _ in range(2):  # the second finds it finished
        resumed = diabetes(out=tmp_path, resume=True, metrics={"stop": lambda y, target: 0})
        np.testing.assert_equal((resumed.weights, resumed.history), (whole.weights, whole.history))
    np.testing.assert_equal(sd.load(tmp_path).parameters, whole.weights)


def test_a_network_that_fits_keeps_its_scores():
    x, y = load_digits(return_X_y=True)
    known = LogisticRegression(max_iter=2000).fit(x, y)
    weights = {"layer1.weight": known.coef_, "layer1.bias": known.intercept_}
    training = sd.train("64-10", (x, y), parameters=weights, epochs=1)
    assert [term.name for term in training.recipe.losses] == ["cross_entropy"]
    assert training.test_accuracy >= training.start["test_accuracy"] > 0.99
    assert training.test_loss < 1.5 * training.start["test_loss"]
    more = sd.train(training.network, (x, y), epochs=1)
    assert more.recipe.losses == training.recipe.losses


def test_more_epochs_do_not_lose_the_best_weights(tmp_path):
    first = diabetes(out=tmp_path)
    more = diabetes(out=tmp_path, resume=True, epochs=first.epochs + 20)
    assert more.epochs == first.epochs + 20
    np.testing.assert_equal(more.weights, first.weights)


@pytest.mark.parametrize("seed", range(3))
def test_a_network_whose_sure_answers_are_squashed_keeps_them(seed):
    x, y = load_breast_cancer(return_X_y=True)
    x = (x - x.mean(0)) / x.std(0)
    known, layers = (
        LogisticRegression(C=10, max_iter=999).fit(x, y),
        sd.Sequential(a=sd.Linear(30, 1), s=sd.Sigmoid()),
    )
    weights = {"a.weight": known.coef_, "a.bias": known.intercept_}
    training = sd.train(
        sd.load(layers, input_shape=(30,)), (x, y), parameters=weights, epochs=1, seed=seed
    )
    assert training.test_accuracy >= training.start["test_accuracy"]
