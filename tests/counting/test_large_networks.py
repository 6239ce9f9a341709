"""Networks that are too large to build, as users meet them."""

from functools import partial

import numpy as np
import pytest

import selfdual as sd
from selfdual.views.repeats import alike_layers, repeated_blocks

WIDE = "784-1024-1024-10"
SYNAPSES = 784 * 1024 + 1024 * 1024 + 1024 * 10


class Block(sd.Module):
    def __init__(self):
        self.first, self.second = (sd.Conv2d(64, 64, 3, padding=1) for _ in range(2))

    def forward(self, x):
        return x + self.second(sd.relu(self.first(x)))


@pytest.fixture(scope="module")
def tower():
    return sd.compile(
        sd.Sequential(block=sd.Sequential(*(Block() for _ in range(10)))), (64, 40, 40)
    )


def test_a_large_network_is_counted_and_says_that_it_was_not_run(cli):
    found = cli("compare", WIDE, "--json").json
    cost = found["constructions"]["self-dual"]
    # Three links for a synapse, and each signal's own: inputs, biases, sums, converters.
    assert cost["links"] == 3 * SYNAPSES + 784 + 2 * (1024 + 1024 + 10) + 2 * 1024
    assert (found["run"], cost["gradient_error"], cost["engine"]) == (False, None, None)
    assert f"Counted, and not run: it has {SYNAPSES:,} multiply-adds" in found["notes"][0]


def test_naming_an_engine_runs_it_and_changes_no_figure():
    counted, run = (
        sd.compare("600-600", constructions="loaded", engine=engine)["loaded"]
        for engine in ("auto", "compiled")
    )
    assert counted.gradient_error is None and run.gradient_error < 1e-6
    assert vars(counted) == vars(run) | {"gradient_error": None, "engine": None}


def test_padding_costs_no_synapses_and_nothing_is_unrolled(tower):
    taps = 3 * 40 - 2
    assert sd.compare(tower)["loaded"].elements_by_kind["synapse"] == 20 * 64 * 64 * taps**2
    assert "unrolled" not in vars(tower.structure)


def test_repeated_blocks_are_grouped(tower, tmp_path):
    comparison = sd.compare(tower, constructions="self-dual")
    assert comparison.to_json()["repeated_layers"]["block.0–9.first"][3] == "block.3.first"
    assert "block.0–9.first (each of 10)" in comparison.layer_table().text()
    comparison.report(tmp_path / "r.html")
    sd.schematic(tower, tmp_path / "s.svg")
    for file in ("r.html", "s.svg"):
        assert "block.0–9<" in (tmp_path / file).read_text("utf-8")


def test_only_like_layers_and_blocks_are_grouped():
    figures = {"h.0.a": 1, "h.1.a": 1, "h.2.a": 2, "h.3.a": 1, "h.3.b": 1}
    assert list(alike_layers(figures)) == ["h.0–1,3.a", "h.2.a", "h.3.b"]
    assert [name for name, _ in repeated_blocks([*figures, "head"])] == ["h.0–2", "h.3", "head"]


NOISY = {"imperfections": {"forward_noise": 0.1}}
UNROLLING = [sd.check, sd.wire, partial(sd.compare, order=2), partial(sd.simulate, hardware=NOISY)]


@pytest.mark.parametrize("call", UNROLLING)
def test_unrolling_it_is_refused_with_its_true_size(tower, call):
    with pytest.raises(sd.InputError) as refusal:
        call(tower)
    assert f"{sd.compare(tower, constructions='paired')['paired'].links // 2:,} links" in str(
        refusal.value
    )
    assert "SELFDUAL_MAX_LINKS" not in str(refusal.value)  # which could not help


def test_training_it_with_noise_is_refused_with_its_true_size():
    data = np.zeros((9, 64, 60, 60)), np.zeros((9, 64 * 58 * 58))
    with pytest.raises(sd.InputError, match=f"{64 * 64 * 9 * 58 * 58:,} multiply-adds"):
        sd.train(sd.compile(sd.Conv2d(64, 64, 3), (64, 60, 60)), data, hardware=NOISY)


def test_delays_go_by_layer_but_not_by_single_element(tower):
    def round_trip(pattern):
        hardware = {"delay": {"element": {pattern: {"multiply": 12}}}}
        return sd.compare(tower, constructions="self-dual", hardware=hardware)[
            "self-dual"
        ].round_trip_ticks

    assert round_trip("block.*.first") - round_trip("block.4.first") == 9 * 3 * 10
    with pytest.raises(sd.InputError, match="Leave the index out"):
        round_trip("block.4.first.adder[0,0,0]")
    with pytest.raises(sd.InputError, match=r"Unknown element 'block\.11\.first'"):
        round_trip("block.11.first")


def test_a_sweep_counts_it(tower, tmp_path):
    grid = {"network": [WIDE, tower], "construction": "unified", "prune": [False, True]}
    swept = sd.sweep({"command": "compare", "grid": grid}, out=tmp_path, workers=1)
    expected = [
        sd.compare(n, constructions="unified", prune=p)["unified"].links
        for n in (WIDE, tower)
        for p in (False, True)
    ]
    assert [row["links"] for row in swept.rows] == expected
