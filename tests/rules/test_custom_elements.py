"""Elements that users write, `stop_gradient`, and pruning of the backward wave."""

import math

import numpy as np
import pytest

import selfdual as sd

QUANTISER = """
import selfdual as sd

@sd.element(partials=lambda x: abs(x) <= 1, approximate=True, domain=(-2, 2))
def quantise(x):
    return sd.floor(4 * sd.minimum(sd.maximum(x, -1), 1) + 0.5) / 4
"""
exec(QUANTISER, defined := {})
quantise = defined["quantise"]


@pytest.mark.parametrize("fixed", [None, "16.12"])
def test_a_straight_through_quantiser_runs_everywhere(construction, engine, fixed):
    weight = sd.Parameter([0.3125, -0.6875, 1.5], name="w")
    run = sd.simulate(
        sd.compile(lambda x: quantise(weight) @ x, 3),
        [1, 2, 3],
        backward=0.5,
        construction=construction,
        engine=engine,
        hardware={"numbers": {"fixed": fixed}},
    )
    assert run.outputs["y"] == 0.25 - 0.75 * 2 + 3
    assert run.gradients["w"].tolist() == [0.5, 1, 0]
    assert run.gradients["x"].tolist() == [[0.125, -0.375, 0.5]]


def test_the_checker_reports_the_quantiser_as_approximate(tmp_path, cli):
    (finding,) = sd.check(quantise).findings
    assert (finding.verdict, finding.error) == ("approximate", 1)
    assert sd.check(sd.load("2-3-1", quantise))
    (tmp_path / "mine.py").write_text(QUANTISER)
    status, out, _ = cli("check", f"{tmp_path}/mine.py:quantise")
    assert status == 0
    assert "approximate" in out


def test_an_element_with_several_inputs_gets_derived_partials(construction, engine):
    @sd.element
    def blend(gate, a, b):
        return sd.sigmoid(gate) * a + (1 - sd.sigmoid(gate)) * b

    inputs = {"gate": 0, "a": 6, "b": 2}
    run = sd.simulate(blend, inputs, backward=1, construction=construction, engine=engine)
    assert run.outputs["y"] == 4
    assert run.gradients == {"gate": 1, "a": 0.5, "b": 0.5}


def test_written_partials_are_checked_over_the_users_domain():
    def root(x):
        return sd.sqrt(x - 10)

    assert sd.check(sd.element(root, partials=lambda x: 0.5 / root(x), domain=(11, 20)))
    assert not sd.check(sd.element(root, partials=lambda x: 1 / root(x), domain=(11, 20)))
    assert "set `domain`" in str(sd.check(sd.element(root))).replace("\n", " ")


@pytest.mark.parametrize(
    ("rule", "words"),
    [
        (lambda x: x if x > 0 else 0, r"write `sd.where\(x > 0, a, b\)`"),
        (lambda x: max(x, 0), "sd.maximum"),
        (lambda x: math.exp(x), "sd.exp"),
        (lambda x: np.tanh(x), "sd.tanh"),
        (lambda x: round(x), "sd.floor"),
        (lambda x: x.clip(0, 1), "selfdual's functions"),
        (lambda x: None, "NoneType where a signal"),
    ],
)
def test_a_rule_that_cannot_be_traced_is_told_what_to_write(rule, words):
    with pytest.raises(sd.InputError, match=words):
        sd.element(rule)


def test_stop_gradient(construction, engine):
    network = sd.compile(lambda x: x * sd.stop_gradient(x), ())
    run = sd.simulate(network, 3, backward=1, construction=construction, engine=engine)
    assert (run.outputs["y"], run.gradients["x"]) == (9, 3)


class Branched(sd.Module):
    def __init__(self):
        super().__init__()
        self.base, self.head, self.probe, self.side = (sd.Linear(2, 2) for _ in range(4))
        self.base.freeze()

    def forward(self, x):
        features = sd.tanh(self.head(sd.tanh(self.base(x))))
        y = features * self.probe(sd.stop_gradient(features))
        return {"y": y, "monitor": self.side(features)}


@pytest.mark.parametrize("pruning", [True, sd.Pruning(["y"]), sd.Pruning(["y"], ["x"])])
def test_a_pruned_circuit_gives_the_same_gradients(pruning, construction, engine):
    network = sd.compile(Branched(), 2)
    whole, pruned = (sd.wire(network, construction, each) for each in (False, pruning))
    target = {"y": [1, -1]} | ({"monitor": [2, 0]} if pruning is True else {})
    expected, found = (sd.simulate(c, target=target, engine=engine) for c in (whole, pruned))
    assert found.gradients.keys() == {*network.trainable, *getattr(pruning, "inputs", ())}
    for name, gradient in found.gradients.items():
        np.testing.assert_allclose(gradient, expected.gradients[name], 1e-12)
    if construction != "self-dual":  # whose links are all needed going forward
        assert pruned.links < whole.links


def test_compare_shows_what_pruning_saves(cli):
    whole, pruned = (cli("compare", "2-2-1", "--json", *more).json for more in ((), ("--prune",)))
    for name, links in {"self-dual": 26, "loaded": 86, "unified": 93}.items():
        cost = pruned["constructions"][name]
        assert whole["constructions"][name]["links"] == links == cost["links"] + cost["links_saved"]
    assert pruned["constructions"]["unified"]["links_saved"] > 0


def test_compare_says_which_rules_it_took_at_their_word():
    inexact = sd.element(lambda x: x * x, partials=lambda x: x, approximate=True, name="square")
    assert sd.compare(inexact).notes[0].endswith("taken at their word: square.")


def test_compare_does_not_blame_the_gradient_for_outputs_that_are_not_finite():
    comparison = sd.compare(sd.element(lambda x: sd.log(-1 - x * x)))
    assert not comparison.passed
    assert "the outputs are not finite" in comparison.notes[0]


@pytest.mark.parametrize("chance", [None, 0.2])
def test_a_rule_that_draws_a_random_number_is_refused(chance):
    rng = np.random.default_rng(0)
    with pytest.raises(sd.InputError, match="as if it drew a random number"):
        sd.element(lambda x: x * (float(rng.random() > chance) if chance else rng.normal()))
