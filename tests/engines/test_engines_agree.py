"""The compiled engine against the reference engine, link by link."""

from dataclasses import replace

import numpy as np
import pytest
from agreement import assert_learn_alike, assert_same_trace, assert_same_words
from random_networks import random_delays, random_imperfections, random_netlist, random_numbers

from selfdual.engines import compiled, reference
from selfdual.engines.chip import Chip
from selfdual.engines.job import Job, TrainingJob
from selfdual.graph.arrays import size_of
from selfdual.graph.nodes import Basic
from selfdual.hardware.settings import Hardware
from selfdual.rules.losses import cross_entropy, squared_error
from selfdual.rules.updates import Optimiser
from selfdual.timing.hazards import Overlap
from selfdual.wiring.building import wire
from selfdual.wiring.constructions import CONSTRUCTIONS, PLAIN
from selfdual.wiring.wired import Wiring

RIVALS = [name for name in CONSTRUCTIONS if name not in PLAIN]


@pytest.fixture(params=[0, 2], ids=["one", "another"])
def construction(request, seed):
    """The seeds take turns."""
    return [*PLAIN, RIVALS[seed // 2 % len(RIVALS)]][(seed // 3 + request.param) % 4]


def job_for(seed, construction, samples=3, **hardware):
    netlist, rng = random_netlist(seed), np.random.default_rng(seed)
    if not any(layer.startswith("layer") for layer in netlist.layers):
        hardware.get("delay", {}).pop("element", None)
    chip = Chip(
        Wiring.of(wire(netlist, construction, prune=seed % 5 == 4)), Hardware.of(hardware), seed
    )
    encode = chip.encode
    return Job(
        chip,
        encode(netlist.flat_parameters(), Basic.parameter)[0],
        encode(rng.normal(size=(samples, size_of(netlist.inputs))), Basic.input)[0],
        encode(rng.random((samples, size_of(netlist.outputs))), Basic.output)[0],
        {"y": cross_entropy if seed % 2 else squared_error},  # z is an output that the loss ignores
        probes=np.arange(len(chip.circuit.source), dtype=np.int32),
        first_sample=seed,
    )


@pytest.mark.parametrize("seed", range(25))
def test_on_every_link_in_float64(seed, construction):
    assert_same_trace(job_for(seed, construction, delay=random_delays(seed)))


@pytest.mark.parametrize("seed", range(30))
def test_bit_for_bit_in_fixed_point(seed, construction):
    assert_same_trace(
        job_for(seed, construction, numbers=random_numbers(seed, random_netlist(seed)))
    )


@pytest.mark.parametrize("seed", range(30))
def test_with_imperfections(seed, construction):
    numbers, flaws = (
        random_numbers(seed // 2, random_netlist(seed)) if seed % 2 else {},
        random_imperfections(seed),
    )
    assert_same_trace(job_for(seed, construction, numbers=numbers, imperfections=flaws))


@pytest.mark.parametrize("seed", range(8))
def test_on_the_forward_wave_alone(seed, construction):
    job = job_for(seed, construction, imperfections=random_imperfections(seed))
    forward = assert_same_trace(replace(job, evaluator=None))
    assert_same_words(reference.run(job).outputs, forward.outputs)
    assert not forward.parameter_gradients.any()


@pytest.mark.parametrize("seed", range(20))
def test_on_hazards_and_storage(seed, construction):
    delays = random_delays(seed) | {"turnaround": seed % 3}
    storage = {"depth": 1 + seed % 3} if seed % 2 else {}
    job = job_for(seed, construction, samples=2 + seed % 4, delay=delays, storage=storage)
    job = replace(job, probes=job.probes[:0], evaluator=job.evaluator if seed % 4 != 1 else None)
    alone = compiled.run(job)
    assert reference.run(job).hazard == alone.hazard
    overlap = Overlap(alone.schedule, job.chip.hardware)
    for interval in np.random.default_rng(seed).integers(1, alone.schedule.ticks + 2, 8).tolist():
        expected, actual = (e.run(replace(job, interval=interval)) for e in (reference, compiled))
        assert actual.hazard == expected.hazard
        assert overlap.is_safe(interval, len(job.inputs)) == (expected.hazard is None)
        if not expected.hazard:
            assert actual.stored == expected.stored
            assert_same_words(alone.parameter_gradients, expected.parameter_gradients)
            assert_same_words(alone.input_gradients, expected.input_gradients)


@pytest.mark.parametrize("seed", range(6))
def test_on_the_least_interval_of_a_long_stream(seed, construction):
    job = job_for(seed, construction, samples=80, storage={"depth": 4} if seed % 2 else {})
    least = Overlap(compiled.run(job).schedule, job.chip.hardware).least_interval()
    job = replace(job, probes=job.probes[:0])
    safe = [not reference.run(replace(job, interval=i)).hazard for i in range(1, least + 1)]
    assert safe == [False] * (least - 1) + [True]


@pytest.mark.parametrize("seed", range(24))
def test_on_what_is_learned(seed, construction):
    numbers = random_numbers(seed, random_netlist(seed)) if seed % 4 else {}
    flaws = random_imperfections(seed) if seed >= 16 else {}
    job = job_for(seed, construction, samples=7, numbers=numbers, imperfections=flaws)
    name = ["sgd", "sgd", "sgd", "momentum", "adam"][seed % 5]
    optimiser = Optimiser(
        name=name, rate=0.03, l1=0.01 * (seed % 7 == 0), l2={"w": 0.1 * (seed % 7 == 1)}
    )
    lesson = TrainingJob(job.chip, job.evaluator, optimiser, batch=[1, 1, 3][seed % 3])
    assert_learn_alike(lesson, job.parameters, job.inputs, job.targets)
