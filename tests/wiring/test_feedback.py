"""Feedback alignment and its direct form, against NumPy."""

import numpy as np
import pytest
from verilog_tools import assert_passes

import selfdual as sd

FORMS = ("feedback-alignment", "direct-feedback")
each_form = pytest.mark.parametrize("form", FORMS)


def numpy_gradients(w, feedback, x, target, is_direct):
    signals = [x]
    for n in (1, 2, 3):
        total = signals[-1] @ w[f"layer{n}.weight"].T + w[f"layer{n}.bias"]
        signals.append(np.tanh(total) if n < 3 else total)
    found, error = {}, (delta := signals[3] - target)
    for n in (3, 2, 1):
        found |= {f"layer{n}.weight": delta.T @ signals[n - 1], f"layer{n}.bias": delta.sum(axis=0)}
        if n > 1:
            back = (error if is_direct else delta) @ feedback[f"layer{n}.feedback_weight"]
            delta = back * (1 - signals[n - 1] ** 2)
    return found


@each_form
@pytest.mark.parametrize("prune", [False, True])
def test_the_gradients_are_numpys(form, prune, engine):
    network, rng = sd.load("5-7-6-3"), np.random.default_rng(0)
    x, target = rng.normal(size=(4, 5)), rng.normal(size=(4, 3))
    circuit = sd.wire(network, form, prune)
    run = sd.simulate(circuit, x, target=target, engine=engine)
    expected = numpy_gradients(network.parameters, circuit.feedback, x, target, form == FORMS[1])
    for name, gradient in expected.items():
        assert run.gradients[name] == pytest.approx(gradient, abs=1e-12)


def test_the_links_are_those_counted_by_hand():
    usual, aligned, direct = sd.compare(
        "5-7-6-3", constructions=["self-dual", *FORMS]
    ).constructions.values()
    # Three for each feedback synapse, and one for each adder that feeds a row of them.
    assert aligned.links == usual.links + 3 * (6 * 7 + 3 * 6) + 6 + 3
    assert direct.links == usual.links + 3 * (3 * 7 + 3 * 6) + 3 + 3
    assert direct.forward_ticks == aligned.forward_ticks == usual.forward_ticks
    assert direct.round_trip_ticks < usual.round_trip_ticks < aligned.round_trip_ticks


@each_form
def test_compare_and_check_report_the_angle_and_pass(form, cli):
    result = cli("compare", "8-9-7-3", "--construction", form, "--json").json
    assert 10 < result["constructions"][form]["gradient_angle"] < 120
    assert cli("check", "8-9-7-3", "--construction", form).status == 0


@each_form
def test_it_learns_digits_through_two_hidden_layers(form):
    training = sd.train("64-32-32-10", "digits", construction=form)
    assert training.test_accuracy >= 0.95
    assert training.diagnosis["layer3"].gradient_angle < 1e-4
    assert 10 < training.diagnosis["layer1"].gradient_angle < 90


@each_form
def test_a_run_has_only_the_networks_own_weights(form, tmp_path):
    whole = sd.train("4-5-4-3", "iris", construction=form, bits=12, out=tmp_path / "run")
    assert whole.weights.keys() == sd.load("4-5-4-3").parameters.keys()
    again = sd.train("4-5-4-3", "iris", bits=12, out=tmp_path / "run", resume=True)
    assert again.scores == whole.scores
    assert sd.compare(tmp_path / "run").passed
    sd.export_onnx(tmp_path / "run", tmp_path / "run.onnx")
    sd.export_verilog(tmp_path / "run", tmp_path / "rtl")
    assert_passes(tmp_path / "rtl")


def test_feedback_cannot_come_from_an_earlier_layer():
    seen = []

    def first_seen(layer):
        seen.append(layer)
        return seen[0]

    backwards = sd.construction(lambda element: element.work_back(), feedback=first_seen)
    with pytest.raises(sd.InputError, match="cannot feed 'layer3'"):
        sd.wire("2-2-2-2", backwards)
