"""Code made from whole layers against the reference engine, on random graphs."""

from dataclasses import replace

import numpy as np
import pytest
from agreement import assert_learn_alike, assert_same_trace
from own_constructions import OWN
from random_graphs import random_graph
from random_networks import random_delays, random_numbers

from selfdual.engines import ticks
from selfdual.engines.chip import Chip
from selfdual.engines.compiled import choosing
from selfdual.engines.compiled.plan import Task
from selfdual.engines.job import Job, TrainingJob
from selfdual.graph.arrays import size_of
from selfdual.graph.nodes import Basic
from selfdual.hardware.settings import Hardware
from selfdual.netlist import structure
from selfdual.rules.losses import smoothed_cross_entropy, squared_error
from selfdual.rules.updates import Optimiser
from selfdual.timing.hazards import Overlap
from selfdual.timing.schedule import schedule
from selfdual.timing.storage import stored
from selfdual.wiring.constructions import BUILT_IN
from selfdual.wiring.pruning import Pruning
from selfdual.wiring.wired import Wiring

WAYS = [*BUILT_IN.values(), *OWN]
seeds = pytest.mark.parametrize("seed", range(40))


def job_for(seed, **hardware):
    netlist, rng = random_graph(seed, layers=2 + seed % 4), np.random.default_rng(seed)
    numbers = random_numbers(seed, netlist) if rng.random() < 0.7 else {}
    if numbers.get("rounding") == "stochastic":  # which goes element by element
        numbers["rounding"] = "half-even"
    pruning = [None, None, Pruning(), Pruning(["y"], ["x"])][rng.integers(4)]
    wiring = Wiring(netlist, WAYS[rng.integers(len(WAYS))], pruning)
    netlist = wiring.netlist
    chip = Chip(wiring, Hardware.of({"numbers": numbers, **hardware}))
    encode, samples = chip.encode, rng.choice([1, 3, 5, 9])
    return Job(
        chip,
        encode(netlist.flat_parameters(), Basic.parameter)[0],
        encode(rng.normal(size=(samples, size_of(netlist.inputs))), Basic.input)[0],
        encode(rng.random((samples, size_of(netlist.outputs))), Basic.output)[0],
        {"y": smoothed_cross_entropy if seed % 2 else squared_error},
    )


@seeds
def test_both_waves_or_the_forward_one(seed):
    job = job_for(seed)
    inlets = np.random.default_rng(seed).permutation(len(job.chip.circuit.source))
    job = replace(job, probes=np.sort(inlets[:30]).astype(np.int32))
    assert_same_trace(job if seed % 4 else replace(job, evaluator=None))


@seeds
def test_what_is_learned(seed):
    job, name = job_for(1000 + seed), ["sgd", "sgd", "sgd", "momentum", "adam"][seed % 5]
    optimiser = Optimiser(name=name, rate=0.002, l2=0.1 * (seed % 7 == 1))
    lesson = TrainingJob(job.chip, job.evaluator, optimiser, batch=[1, 1, 2, 4][seed % 4])
    assert_learn_alike(lesson, job.parameters, job.inputs, job.targets)


def test_most_of_these_go_a_layer_at_a_time():
    jobs = map(job_for, range(20))
    assert sum(choosing.choice_for(Task(j.chip, j.evaluator, 1), 1).by_layer for j in jobs) > 10


@pytest.mark.parametrize("seed", range(12))
def test_a_sample_has_the_circuits_ticks_storage_and_hazards(seed, monkeypatch):
    delays = {name: each for name, each in random_delays(seed).items() if name != "element"}
    chip = job_for(seed, delay=delays | {"turnaround": seed % 2}, storage={"depth": 2 + seed}).chip
    monkeypatch.setattr(ticks, "is_counted", lambda chip: True)

    def figures(own):
        overlap = Overlap(own, chip.hardware)
        times = own.ticks, own.forward_ticks, own.one_at_a_time(chip.hardware.delay)
        safe = [overlap.nearest_safe(1, samples) for samples in (None, 2, 5)]
        clashes = [overlap.first_hazard(interval, 4) is None for interval in range(1, 40)]
        return own.circuit.links, times, safe, clashes, stored(own), stored(own, 3, 4)

    for forward_only in (False, True):
        whole = schedule(chip.circuit, chip.hardware.delay, forward_only)
        assert figures(ticks.ticks_of(chip, forward_only)) == figures(whole)


@pytest.mark.parametrize("seed", range(20))
def test_layers_have_their_order_without_unrolling(seed, monkeypatch):
    expected = [*random_graph(seed).layers]
    monkeypatch.setattr(structure, "FEW_LINKS", 0)
    netlist = random_graph(seed)
    assert [*netlist.layers] == expected
    assert "unrolled" not in vars(netlist.structure)
