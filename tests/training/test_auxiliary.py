"""An output that serves only for training takes no part in prediction."""

from dataclasses import replace

import numpy as np
import onnx
import pytest
from agreement import assert_same_trace
from onnx.reference import ReferenceEvaluator

import selfdual as sd
from selfdual.engines import ticks
from selfdual.timing.storage import stored

X = np.random.default_rng(0).uniform(-1, 1, (40, 3))
FLAWED = {"numbers": {"fixed": "8.6"}, "imperfections": {"mismatch": 0.1, "forward_noise": 0.05}}


class TwoHeads(sd.Module):
    def __init__(self):
        super().__init__()
        self.trunk, self.head = sd.Linear(3, 4), sd.Linear(4, 2)
        self.side, self.far = sd.Linear(4, 5), sd.Linear(5, 1)

    def forward(self, x):
        shared = sd.tanh(self.trunk(x))
        return {"kind": self.head(shared), "size": self.far(sd.tanh(self.side(shared)))}


def trained(**options):
    data = X, {"kind": X[:, 0] > 0, "size": X.sum(1)}
    network = sd.load(TwoHeads, input_shape=(3,))
    return sd.train(network, data, auxiliary="size", epochs=2, **options).network


def whole(network):
    return replace(network, recipe=network.recipe.model_copy(update={"auxiliary": ()}))


def test_its_elements_do_not_fire_and_the_others_keep_their_flaws(construction, engine):
    network = trained(hardware=FLAWED, construction=construction)
    short, full = (
        sd.simulate(n, X, forward_only=True, engine=engine) for n in (network, whole(network))
    )
    np.testing.assert_array_equal(short.outputs["kind"], full.outputs["kind"])
    assert short.trace.schedule.forward_ticks < full.trace.schedule.forward_ticks
    assert short.ticks < full.ticks
    assert "side.adder" in str(full.steps()) and "side.adder" not in str(short.steps())


def test_the_ticks_are_those_of_the_answering_path():
    run = sd.simulate(trained(), X[:1], forward_only=True)
    assert run.ticks == run.traces("evaluator.kind[0]")["evaluator.kind[0]"]["forward"].arrival[0]


@pytest.mark.parametrize("hardware", [None, {"numbers": {"fixed": "4.3"}}, FLAWED])
def test_both_engines_leave_out_the_same(hardware, construction):
    network = trained(construction=construction)
    job = sd.simulate(network, X[:3], forward_only=True, hardware=hardware).job
    assert_same_trace(job)
    assert_same_trace(replace(job, interval=20))


def test_a_network_that_is_only_counted_has_the_same_ticks(construction, monkeypatch):
    chip = sd.simulate(trained(construction=construction), X[:1], forward_only=True).job.chip
    unrolled = ticks.ticks_of(chip, True)
    monkeypatch.setattr(ticks, "is_counted", lambda chip: True)
    counted = ticks.ticks_of(chip, True)
    assert (counted.ticks, stored(counted)) == (unrolled.ticks, stored(unrolled))


def test_the_onnx_export_leaves_it_out(tmp_path):
    network = trained()
    model = onnx.load(sd.export_onnx(network, tmp_path / "m.onnx"))
    onnx.checker.check_model(model, full_check=True)
    assert [each.name for each in model.graph.output] == ["kind"]
    assert not [each for each in model.graph.initializer if each.name.startswith(("side", "far"))]
    (found,) = ReferenceEvaluator(model).run(None, {"x": X.astype(np.float32)})
    expected = sd.simulate(network, X, forward_only=True).outputs["kind"]
    np.testing.assert_allclose(found, expected, atol=1e-5)


def test_a_prediction_invents_no_input():
    with pytest.raises(sd.InputError, match="'x2' is missing"):
        sd.predict("multiplier", {"x1": [1]})
