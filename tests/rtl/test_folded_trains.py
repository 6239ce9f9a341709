"""Folded hardware against the simulator, under Icarus and Verilator."""

import re

import numpy as np
import pytest
from random_graphs import random_graph
from random_networks import random_numbers
from verilog_tools import assert_lints, assert_passes, icarus

import selfdual as sd
from selfdual.folding.settings import FOLDED

Q16 = {"numbers": {"fixed": "16.12"}}


class Residual(sd.Module):
    def __init__(self):
        super().__init__()
        self.first, self.second = sd.Conv2d(1, 2, 3, padding=1), sd.Conv2d(2, 2, 3, padding=1)
        self.pool, self.last = sd.MaxPool2d(2), sd.Linear(8, 3)

    def forward(self, x):
        x = sd.relu(self.first(x))
        return self.last(self.pool(x + sd.tanh(self.second(x))).reshape(-1))


def checked(network, folder, **options):
    export = sd.export_verilog(network, folder, **{"hardware": Q16, "rate": 2**-4} | options)
    assert_passes(folder)
    return export


@pytest.mark.parametrize("construction", FOLDED)
def test_convolutions_pooling_and_a_residual_sum_train_as_simulated(construction, tmp_path):
    network = sd.compile(Residual(), x=(1, 4, 4))
    checked(network, tmp_path, construction=construction, multipliers=10, loss="cross-entropy")
    assert_lints(tmp_path)


def random_case(seed, network):
    rng = np.random.default_rng([seed, 7])
    return {
        "construction": FOLDED[seed % 4],
        "hardware": {"numbers": random_numbers(seed // 4 + seed % 4 * 7, network)},
        "multipliers": int(rng.integers(2, 12)),
        "batch": int(rng.choice([1, 1, 2, 3])),
        "rate": float(rng.choice([0.25, 2**-6, 0.03])),
        "seed": seed,
    }


def random_dense(seed):
    rng = np.random.default_rng(seed)
    sizes = "-".join(map(str, rng.choice([2, 3, 5, 7, 11, 13], rng.integers(2, 5))))
    return sd.load(sizes, str(rng.choice(["relu", "tanh", "sigmoid", "gelu"])), seed)


@pytest.mark.parametrize("seed", range(8))
def test_random_dense_networks_foldings_and_formats(seed, tmp_path):
    network, loss = random_dense(seed), ["squared-error", "smoothed-cross-entropy"][seed % 3 == 0]
    checked(network, tmp_path, loss=loss, **random_case(seed, network))
    assert_lints(tmp_path)


def foldable_graphs(count):
    for seed in range(1000):
        network = random_graph(seed, layers=3)
        options = random_case(seed, network)
        try:
            sd.compare(network, constructions=options.pop("construction"), **options)
        except sd.InputError as error:
            assert "does not fold" in str(error)
            continue
        yield network, random_case(seed, network)
        if not (count := count - 1):
            return


def test_random_graphs_train_as_simulated_or_are_refused(tmp_path):
    for network, options in foldable_graphs(8):
        checked(network, tmp_path, **options)


@pytest.mark.parametrize("seed", [91, 126])
def test_uneven_pools_after_a_slower_pass_and_lone_parameters(seed, tmp_path):
    checked(random_graph(seed, layers=3), tmp_path, multipliers=4)
    assert_lints(tmp_path)


@pytest.mark.parametrize(
    ("file", "right", "wrong"),
    [
        ("lane.v", r"(wire .*difference\w* = .*) - ", r"\1 + "),
        ("streams.v", r"m_axis_tlast <= !has_more", "m_axis_tlast <= 0"),
        ("streams.v", r"waiting <= (\d);", r"waiting <= \1 + 1;"),
    ],
)
def test_a_planted_fault_fails_the_bench(file, right, wrong, tmp_path):
    export = checked("5-4-3", tmp_path, multipliers=3)
    path = tmp_path / f"{export.top}_{file}"
    text, count = re.subn(right, wrong, path.read_text("utf-8"))
    assert count
    path.write_text(text, "utf-8")
    status, said = icarus(tmp_path)
    assert status
    assert "FAIL" in said


def test_a_users_own_converter_folds(tmp_path):
    @sd.element
    def swish(x, beta):
        return x * sd.sigmoid(beta * x)

    class Net(sd.Module):
        def __init__(self):
            super().__init__()
            self.first, self.last = sd.Linear(5, 7), sd.Linear(7, 2)
            self.beta = sd.Parameter(np.ones(7))

        def forward(self, x):
            return self.last(swish(self.first(x), self.beta))

    checked(sd.compile(Net(), x=(5,)), tmp_path, multipliers=3)
