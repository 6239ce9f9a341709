"""Each comparison of the benchmark. A baseline counts only if it learns selfdual's weights."""

import multiprocessing
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import nullcontext
from dataclasses import replace
from functools import cache
from typing import NamedTuple
from unittest.mock import patch

import numpy as np

import selfdual as sd
from experiments.speed import hand_loop, jax_models, simpy_model, torch_models, verilog_model
from experiments.speed.probing import NETWORK, PROBED_SAMPLES, probing
from experiments.speed.workload import POOL, REPEATS, Workload, best_seconds
from selfdual.engines.compiled.plan import Plan
from selfdual.engines.compiled.processor import compiled

DENSE = ("4-8-3", "37-101-53-7", "64-32-10", "784-128-10", "784-1024-1024-10")
SECONDS = 0.4  # of one timed run
NOISE = 0.001


class Ours(NamedTuple):
    each: float  # seconds per sample, in the training waves
    whole_call: float | None = None  # the same, with making the code, diagnosis and all else
    samples: int = 1


class Row(NamedTuple):
    work: str
    network: str
    baseline: str
    theirs: float  # seconds per sample
    ours: Ours
    target: float  # the least ratio that meets it
    their_setup: float | None = None  # seconds before the first sample, if that is comparable

    @property
    def ratio(self):
        return self.theirs / self.ours.each

    @property
    def whole_ratio(self):
        """For calls with as many samples as ours had."""
        if self.their_setup is None:
            return None
        return (self.theirs + self.their_setup / self.ours.samples) / self.ours.whole_call


@cache
def ours(work, engine="compiled", samples=None):
    for _ in range(3 * (not samples)):  # each guess is better, since a longer run gets faster code
        trial = work.train(samples or POOL)
        samples = max(int(SECONDS * trial.samples / trial.train_seconds / POOL), 1) * POOL
    found = []
    for _ in range(REPEATS):
        compiled.cache_clear()
        began = time.perf_counter()
        with (
            nullcontext() if work.skips else patch.object(Plan, "moves_weights", return_value=None)
        ):
            waves = work.train(samples, engine).train_seconds
        found.append((waves / samples, (time.perf_counter() - began) / samples))
    return Ours(*np.min(found, axis=0).tolist(), samples)


@cache
def jax_process(one_core):
    spawning = multiprocessing.get_context("spawn")
    return ProcessPoolExecutor(1, spawning, jax_models.start, (one_core,))


def against_jax(title, work, target):
    found = [
        jax_process(one).submit(jax_models.measure, replace(work), SECONDS).result()
        for one in (True, False)
    ]
    for learned in found[0][1]:
        work.check(learned, POOL)
    each, setup = min(times for times, _ in found)
    return Row(title, work.name, "JAX", each, ours(work), target, setup)


def against_torch(title, work, target):
    each, learned = torch_models.measure(work, SECONDS)
    work.check(learned, POOL)
    return Row(title, work.name, "PyTorch", each, ours(work), target, 0)


def online():
    for numbers, fixed in ("16-bit", True), ("float64", False):
        for name in DENSE:
            yield against_jax(f"online, {numbers}", Workload(name, fixed), 2 + (name != DENSE[0]))
        for name in DENSE[-2:]:  # on the small ones, few rows are long enough to skip
            work = Workload(name, fixed, skips=False)
            yield against_jax(f"online, {numbers}, no update skipped", work, 3)
    for name in DENSE[2:4]:
        work = Workload(name, rounding="floor", activation="size")
        yield against_jax("online, 16-bit, diverging and overflowing", work, 2)


def adam():
    for name in DENSE[:-1]:
        work = Workload(name, fixed=False, optimiser="adam")
        yield against_jax("online Adam, float64", work, 1)
        yield against_torch("online Adam, float64", work, 3)


def batches():
    for name in DENSE:
        yield against_jax("batch 64, 16-bit", Workload(name, batch=64), 2)
    for name in DENSE:
        yield against_jax("batch 64, float64", Workload(name, fixed=False, batch=64), 1)


def shapes():
    yield against_torch("batch 32, float64", Workload("mnist8", fixed=False, batch=32), 1.5)
    yield against_jax("online, 16-bit", Workload("convolutional"), 2)
    yield against_jax(
        "online, 16-bit, 10% of the weights", Workload("784-512-256-10", density=0.1), 2
    )


def randomness():
    for name in DENSE[1:-1]:
        yield against_jax("stochastic rounding", Workload(name, rounding="stochastic"), 2)
        yield against_jax("noise on every link", Workload(name, noise=NOISE), 2)


def variations():
    changes = {"default rounding and tanh": {"rounding": "half-even", "activation": "tanh"}}
    changes |= {
        f"{mode} rounding": {"rounding": mode} for mode in ("half-away", "floor", "toward-zero")
    }
    changes |= {f"{name} circuit": {"construction": name} for name in ("loaded", "unified")}
    for title, change in changes.items():
        for name in ("64-32-10", "784-128-10"):
            first = ours(Workload(name))[0]
            yield Row(
                title, name, "selfdual, online, 16-bit", first, ours(Workload(name, **change)), 0.5
            )


def verilator():
    for name, samples, looped in (
        *((n, s, True) for n, s in zip(DENSE[1:], (4000, 10000, 256, 8), strict=True)),
        ("64-32-10", 2000, False),
    ):
        seconds, learned = verilog_model.measure(work := Workload(name), samples, looped)
        work.check(learned, POOL)
        baseline = "Verilator, loops" if looped else "Verilator, an instance per element"
        yield Row("online, 16-bit", name, baseline, seconds, ours(work), 20 if looped else 100)


def irregular(neurons=3000):
    """Hand-wired neurons of two to four inputs each, from anywhere among the last 300 signals."""
    small, samples = Workload("4-8-3"), 2**20
    small.check(hand_loop.train(small, POOL), POOL)
    by_hand = best_seconds(lambda: hand_loop.train(small, samples)) / samples / (4 * 8 + 8 * 3)

    rng, net = np.random.default_rng(0), sd.Builder("irregular")
    signals, weights = list(net.input("x", 64)), net.parameter("w", rng.normal(0, 0.7, 4 * neurons))
    unused = iter(rng.permutation(weights))
    for _ in range(neurons):
        sources = (signals[-i] for i in rng.integers(1, min(len(signals), 300), rng.integers(2, 5)))
        signals.append(
            net.apply(sd.relu, net.adder(*(net.synapse(next(unused), x) for x in sources)))
        )
    net.output("y", np.array(signals[-100:]))
    network, data = net.build(), (rng.uniform(-1, 1, (POOL, 64)), rng.random((POOL, 100)))
    synapses = sum(own.stop - own.start for g, own in network.spans() if g.part is sd.synapse)
    hardware = {"numbers": {"fixed": "16.12", "rounding": "half-up"}}
    runs = [
        sd.train(network, data, epochs=20, rate=2**-10, hardware=hardware, test_share=0)
        for _ in range(REPEATS)
    ]
    seconds = min(run.train_seconds / run.samples for run in runs)
    baseline = "as many in a hand-written 4-8-3 loop"
    yield Row(
        "irregular graph, 16-bit",
        f"{synapses:,} synapses",
        baseline,
        by_hand * synapses,
        Ours(seconds),
        0.2,
    )


def probes():
    plain, probed = (each / PROBED_SAMPLES for each in probing())
    yield Row(
        "`simulate` with ten probes, whole call",
        NETWORK,
        "selfdual, with none",
        plain,
        Ours(probed),
        0.8,
    )


def simpy_seconds(work, samples, repeats, engine):
    model = simpy_model.Model(work)
    seconds = best_seconds(lambda: model.train(samples), repeats) / samples
    work.check(model.layers(), model.done, engine)
    return seconds


def simpy():
    for name, samples in ("4-8-3", 80), ("64-32-10", 3):
        work = Workload(name, fixed=False)
        theirs = simpy_seconds(work, samples, REPEATS, "reference")
        yield Row(
            "reference engine, float64",
            name,
            "SimPy by hand",
            theirs,
            ours(work, "reference", 3 * samples),
            2,
        )

    work = Workload("784-128-10", fixed=False)
    x, target = (np.tile(each, (80, 1)) for each in work.data)
    whole = best_seconds(lambda: sd.simulate(work.network, x, target=target)) / len(x)
    theirs = simpy_seconds(work, 1, 1, "compiled")
    yield Row(
        "`simulate`, both waves, whole call",
        work.name,
        "SimPy by hand",
        theirs,
        Ours(whole),
        100_000,
    )


PARTS = {
    part.__name__: part
    for part in (
        online,
        adam,
        batches,
        shapes,
        randomness,
        variations,
        verilator,
        irregular,
        probes,
        simpy,
    )
}

# A shared machine slows down for seconds at a time, so these are timed twice, minutes apart.
TWICE = ("online", "adam", "batches", "shapes", "randomness", "variations")


def measured(parts):
    best = {}
    for names in parts, [each for each in parts if each in TWICE]:
        ours.cache_clear()
        for row in (row for name in names for row in PARTS[name]()):
            print(*row[:3], f"{row.ratio:.3g}×", sep=" | ", file=sys.stderr)
            old = best.get(row[:3], row)
            theirs = min(old.theirs, row.theirs)
            best[row[:3]] = row._replace(theirs=theirs, ours=min(old.ours, row.ours))
    return list(best.values())
