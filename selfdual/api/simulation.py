"""`simulate`: samples forward and gradients back through one circuit."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal, Unpack

import numpy as np
from numpy.typing import ArrayLike

from selfdual.api.folded_run import FoldedRun, FoldedTrainedRun, design_for, refuse_unrolled
from selfdual.api.folding import folding_notes
from selfdual.api.networks import Network, chip_of, sorted_options
from selfdual.api.prediction import TrainedRun
from selfdual.api.run import Run
from selfdual.api.samples import (
    Samples,
    input_rows,
    input_signals,
    named_rows,
    random_sample,
    sample_count,
    side_by_side,
    target_rows,
)
from selfdual.data.encoding import Scaling
from selfdual.data.tables import Reading, TableOptions
from selfdual.engines.arithmetic import Words
from selfdual.engines.chip import Chip
from selfdual.engines.chip_settings import ChipOptions
from selfdual.engines.choice import choose, engine_named
from selfdual.engines.job import Job
from selfdual.engines.ticks import crossings_of, ticks_of
from selfdual.errors import InputError, listing, unknown
from selfdual.folding.settings import Folding
from selfdual.graph.arrays import Floats, size_of
from selfdual.graph.nodes import Basic
from selfdual.memory import memory_limit
from selfdual.netlist.netlist import Netlist
from selfdual.rules.evaluators import plain_among
from selfdual.rules.losses import OF_SCORES, Evaluator, given, squared_error
from selfdual.timing.hazards import Hazard, Overlap
from selfdual.timing.meetings import meeting, remedy
from selfdual.timing.schedule import LAST_TICK
from selfdual.training.losses import LossSource, chosen_terms, evaluator_of
from selfdual.training.trained import GradientNetwork, TrainedNetwork, recipe_of
from selfdual.wiring.circuit import Circuit
from selfdual.wiring.wired import Wiring

RECORD_ALL_UP_TO = 100_000  # link crossings
BYTES_PER_VALUE = 32  # of an input or an output, with its gradient and their working copies


class HazardError(RuntimeError):
    """Signals clashed, so there is no result. `run` can still draw the timeline that led to it."""

    def __init__(self, message: str, run: Run | None = None) -> None:
        super().__init__(message)
        self.run = run


class SimulationOptions(ChipOptions, TableOptions, total=False):
    """The chip, and how tables are read."""


def simulate(
    network: Network | Circuit,
    inputs: Samples | None = None,
    *,
    parameters: Mapping[str, ArrayLike] | None = None,
    backward: Samples | None = None,
    target: Samples | None = None,
    loss: LossSource = None,
    forward_only: bool = False,
    interval: int | Literal["auto"] | None = None,
    probe: str | Sequence[str] = (),
    first_sample: int = 0,
    multipliers: int | None = None,
    device: str | None = None,
    engine: str = "auto",
    **options: Unpack[SimulationOptions],
) -> Run:
    """Run samples through a circuit, or through a network wired by `construction`.

    Args:
        inputs: arrays by name, one array, or a file; the sample axis is first. An input that is
            not given gets one random sample.
        parameters: values in place of the network's own.
        backward: ∂F/∂y to feed into the outputs. Without it F is `loss` (default squared
            error) of the outputs and `target` (default 0). An output that either leaves out gets a
            backward signal of 0.
        interval: ticks between samples, or "auto" for the least that is safe for an endless
            stream. By default one sample is in flight at a time.
        probe: name patterns of links whose values to record during the run.
        first_sample: the running number of the first sample, by which noise and stochastic
            rounding are drawn. Count it up in a loop, for fresh draws on the same chip.
        multipliers, device: report the ticks and costs of the network folded onto so many shared
            multipliers, or onto as many as fit an FPGA. No value changes.
        construction, prune, hardware, seed: by default self-dual, whole, ideal and 0.
        header, decimal: as for `train`.

    A trained network takes raw inputs and targets, and its run also has `predictions`. Its
    chip and its losses are the defaults, and an option that is given changes only itself.

    Raises:
        HazardError: if signals clash.
    """
    settings, table = sorted_options(options, ChipOptions, TableOptions)
    if (backward is not None) + (target is not None) + forward_only > 1:
        raise InputError("Give only one of a backward signal, a target and forward-only.")
    if loss is not None and (backward is not None or forward_only):
        raise InputError("A loss has no effect with a backward signal or forward-only. Drop one.")
    if not isinstance(first_sample, int | np.integer) or not 0 <= first_sample < 2**62:
        raise InputError(
            f"The first sample must be a whole number from 0 to 2⁶² − 1, not {first_sample!r}."
        )
    folding = Folding.of({"multipliers": multipliers, "device": device})
    if folding and (interval is not None or probe):
        refuse_unrolled("A probe" if probe else "An interval")
    chip, reading = chip_of(network, settings), Reading.parse(table, "")
    notes = folding_notes(chip.hardware) if folding else []
    if folding:  # its own schedule keeps the waves apart
        chip = replace(chip, hardware=chip.hardware.without_turnaround())
    netlist = chip.netlist.with_parameters(parameters or {})
    if parameters:
        chip = replace(chip, wiring=chip.wiring.with_netlist(netlist))
    if forward_only:
        chip = replace(chip, resting=tuple(recipe_of(netlist).auxiliary))

    rows = {} if inputs is None else input_signals(input_rows(inputs, netlist, reading), netlist)
    trained = netlist.trained if isinstance(netlist, GradientNetwork) else netlist
    if rows and recipe_of(trained).coding.scaling != Scaling():
        notes.append("The inputs were scaled as in training, and are shown as the chip got them.")
    if missing := [name for name in netlist.inputs if name not in rows]:
        rows = named_rows(random_sample(netlist, chip.seed), netlist.inputs, "x", reading) | rows
        notes.append(f"Drawn at random with seed {chip.seed}: {listing(missing)}.")
    aims, evaluator = _aims(chip.wiring, backward, target, loss, reading)
    count = sample_count(rows, aims)
    _check_memory(count, netlist)

    def encode(what: str, values: Floats, part: Basic) -> Words:
        given_back = part is Basic.output and backward is not None
        words, overflows = chip.encode(values, part, given_back)
        if overflows:
            notes.append(
                f"{overflows:,} of the {what} did not fit their format, and were saturated."
            )
        return words

    aim = "targets" if backward is None else "backward signals"
    crossings = count * crossings_of(chip)
    job = Job(
        chip,
        encode("parameters", netlist.flat_parameters(), Basic.parameter),
        encode("inputs", side_by_side(rows, netlist.inputs, count), Basic.input),
        encode(aim, side_by_side(aims, netlist.outputs, count), Basic.output),
        None if forward_only else evaluator,
        interval_of(chip, interval, forward_only),
        _probes(chip, probe, crossings),
        int(first_sample),
    )
    design = design_for(chip, loss, folding) if folding else None
    engine = choose(engine, crossings)
    trace = engine_named(engine).run(job)
    if trace.hazard:
        raise _hazard_error(job, engine, trace.hazard)
    results = trace.outputs, trace.input_gradients, trace.parameter_gradients
    if not all(np.isfinite(each).all() for each in results):
        notes.append(
            "Some results are not finite: a value overflowed or left its element's domain."
        )
    if design:
        plan, cost = design
        period = cost.ticks_per_prediction if forward_only else cost.ticks_per_sample
        run = FoldedTrainedRun if isinstance(netlist, TrainedNetwork) else FoldedRun
        return run(
            job, trace, engine, period, tuple(notes), drawn=tuple(missing), folded=cost, plan=plan
        )
    kind = TrainedRun if isinstance(netlist, TrainedNetwork) else Run
    apart = job.interval or trace.schedule.one_at_a_time(chip.hardware.delay)
    return kind(job, trace, engine, apart, tuple(notes), drawn=tuple(missing))


def predict(network: Network | Circuit, inputs: Samples, **options: Any) -> Any:
    """A trained network's answers for raw rows, from the forward wave alone.

    They are class names, or numbers in the data's units; with several outputs, those by name.
    The options are `simulate`'s, and by default the chip is the one that was trained.
    """
    run = simulate(network, inputs, forward_only=True, **options)
    graph = run.netlist.structure.graph.without(run.job.chip.resting)
    for number, group in enumerate(node.group for node in graph.nodes if run.drawn):
        if group.part is Basic.input and group.name in run.drawn and graph.readers[number].any():
            raise InputError(f"The input '{group.name}' is missing. Give it too.")
    answers = run.predictions if isinstance(run, TrainedRun) else run.outputs
    return next(iter(answers.values())) if len(answers) == 1 else answers


def _aims(
    wiring: Wiring,
    backward: Samples | None,
    target: Samples | None,
    loss: LossSource,
    reading: Reading,
) -> tuple[dict[str, Floats], Evaluator]:
    """What the evaluator gets beside the outputs, and each output's loss."""
    rows = {} if target is None else target_rows(target, wiring.netlist, reading)
    if backward is not None:
        rows, loss = named_rows(backward, wiring.netlist.outputs, "y", reading), given
    trained = isinstance(wiring.netlist, TrainedNetwork)
    if loss is None and rows and trained:
        loss = {
            n: each
            for n, each in recipe_of(wiring.netlist).evaluator.items()
            if n in rows or each.function
        }
    outputs = wiring.losses if isinstance(loss, Mapping) else [*rows] or wiring.losses
    terms = chosen_terms(squared_error if loss is None else loss, outputs)
    if plain := plain_among(evaluator := evaluator_of(terms)):
        evaluator = dict.fromkeys(wiring.losses, plain)
    for stranger in evaluator.keys() - set(wiring.losses):
        raise unknown("output with a backward wave", stranger, wiring.losses)
    for name, each in evaluator.items():
        # A class number would fill the whole target, and give a gradient that means nothing.
        shares = rows.get(name, np.zeros(1)).sum(-1)
        if each in OF_SCORES and not trained and not np.allclose(shares, 1, atol=0.01):
            raise InputError(
                f"Cross-entropy needs a target for '{name}' that sums to 1 in each sample. "
                "For class k of n, give np.eye(n)[k]."
            )
    return rows, evaluator


def _check_memory(samples: int, netlist: Netlist) -> None:
    """A run keeps every sample's inputs, outputs and their gradients."""
    each = BYTES_PER_VALUE * (size_of(netlist.inputs) + size_of(netlist.outputs))
    if samples > (most := memory_limit() // each):
        raise InputError(
            f"{samples:,} samples are too many: the memory holds the results of "
            f"{most:,}. Simulate them in parts."
        )


def interval_of(chip: Chip, interval: int | str | None, forward_only: bool) -> int | None:
    if interval == "auto":
        ticks = ticks_of(chip, forward_only)
        return Overlap(ticks, chip.hardware).least_interval()
    if interval is None or (isinstance(interval, int | np.integer) and 1 <= interval <= LAST_TICK):
        return interval and int(interval)
    raise InputError(f"The interval must be 'auto' or 1 to {LAST_TICK:,} ticks, not {interval!r}.")


def _probes(chip: Chip, probe: str | Sequence[str], crossings: int) -> np.ndarray:
    named = [
        chip.circuit.select_links(each) for each in ([probe] if isinstance(probe, str) else probe)
    ]
    if crossings <= RECORD_ALL_UP_TO:
        return np.arange(len(chip.circuit.source), dtype=np.int32)
    return np.unique(np.concatenate([np.empty(0, np.int32), *named]))


def _hazard_error(job: Job, engine: str, hazard: Hazard) -> HazardError:
    chip = job.chip
    calm = replace(
        job, chip=replace(chip, hardware=chip.hardware.without_turnaround()), interval=None
    )
    trace = engine_named(engine).run(calm)
    interval = job.interval or trace.schedule.one_at_a_time(chip.hardware.delay)
    first, second = hazard.samples
    what = ("link", "element", "register")[hazard.kind]
    who = f"sample {first}'s two waves" if first == second else f"samples {first} and {second}"
    met = meeting(trace.schedule, hazard, interval, chip.hardware.delay.turnaround)
    told = remedy(Overlap(trace.schedule, chip.hardware), hazard, interval, len(job.inputs))
    place = f"{what} '{hazard.place(chip.circuit)}'"
    message = (
        f"Hazard at tick {hazard.tick:,}: {hazard.kind} at {place}, between {who}. {met} {told}"
    )
    return HazardError(message, Run(job, trace, engine, interval, (message,), hazard))
