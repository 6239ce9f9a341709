"""`train`: learning from data, with every gradient coming out of the simulated circuit."""

import os
import time
from collections.abc import Callable, Mapping
from copy import replace
from functools import partial
from typing import Any, Unpack

from numpy.typing import ArrayLike

from selfdual.api.folding import fitted, folding_notes
from selfdual.api.networks import Network, netlist_of, settings_for, sorted_options
from selfdual.api.outcome import Training
from selfdual.api.simulation import simulate
from selfdual.data.sources import DataSource, load_data
from selfdual.data.tables import Names, Reading, TableOptions, listed
from selfdual.engines.chip_settings import ChipOptions
from selfdual.errors import InputError, notice
from selfdual.files import FilePath, same_file
from selfdual.folding.settings import Folding, sides_of
from selfdual.netlist.netlist import Netlist
from selfdual.rtl.design import check_buildable
from selfdual.training import saved
from selfdual.training.advice import Advice
from selfdual.training.costs import Costs, costs
from selfdual.training.diagnosis import Diagnosis
from selfdual.training.digests import digests_of
from selfdual.training.divergence import Watch
from selfdual.training.loop import Loop, Progress, beginning, has_ended
from selfdual.training.placing import Bits, BitsSource
from selfdual.training.plan import TrainingPlan
from selfdual.training.planning import freezing, make_plan
from selfdual.training.ranges import ROWS, Ranges, job_in_float
from selfdual.training.run_folder import run_folder
from selfdual.training.scores import Metric, check_metrics
from selfdual.training.settings import Recipe, TrainingOptions
from selfdual.training.trained import TrainedNetwork, recipe_of
from selfdual.wiring.circuit import Circuit
from selfdual.wiring.wired import Wiring

SECONDS_BETWEEN_SAVES = 2.0
SAVING_SHARE = 0.05  # of the time, at most
SECONDS_BEFORE_BAR = 0.5


class ColumnOptions(TableOptions, total=False):
    target: Names | None
    ignore: Names | None


class AllOptions(ChipOptions, TrainingOptions, ColumnOptions, total=False):
    """All the settings that `train` takes."""


def train(
    network: Network | Circuit,
    data: DataSource,
    *,
    bits: BitsSource | None = None,
    freeze: Names | None = None,
    parameters: Mapping[str, ArrayLike] | None = None,
    metrics: Mapping[str, Metric] | None = None,
    multipliers: int | None = None,
    device: str | None = None,
    engine: str = "auto",
    out: FilePath | None = None,
    resume: bool = False,
    overwrite: bool = False,
    progress: bool = True,
    **options: Unpack[AllOptions],
) -> Training:
    """Train a network on a simulated chip.

    A trained network goes on with all its settings. An option that is given changes only itself.

    Args:
        data: `(x, y)`, an .npz file that holds x and y, a table, a data frame or a data set's name.
        target, ignore: a table's columns, by name or by number from 1. The default target is the
            last column, and all others that are not ignored are inputs.
        missing: "drop" or "mean", for empty cells.
        header, decimal: True or False, and "point" or "comma", where a table leaves them open.
        bits: a word length, or those of signals, gradients and weights. Each layer's binary points
            are then placed after a short run in float64.
        batch, rate: the batch is 1, and the rate is measured on the network. It multiplies the
            batch's summed gradient.
        epochs: by default some training rows are set aside, the weights that do best on them are
            kept, and the run ends when it stops gaining, unless `stop_early` is False.
        optimiser: "sgd", "momentum", "adam" or your own.
        momentum, beta2: the first is also Adam's β₁.
        regulariser: your own, or those by layer or parameter name pattern.
        l1, l2: one strength, or strengths by layer or parameter name pattern.
        freeze: name patterns of layers or parameters that stay as they are.
        loss: a name or a Loss, a list of those, or either by output. By default smoothed
            cross-entropy for classes and squared error for numbers.
        loss_weights: one for each loss; by default each of n weighs 1/n.
        auxiliary: outputs that serve only for training, which prediction leaves out.
        metrics: more functions of (outputs, targets) to report, by name.
        test_share, shuffle: by default 0.2 is held out, and each epoch has a new order.
        scale: whether to bring inputs and numeric targets within ±1. By default yes, unless the
            network already fits the raw data or scales it itself.
        parameters: starting weights in place of the network's own.
        construction, prune, hardware, seed: by default self-dual, whole, ideal and 0.
        multipliers, device: report the ticks and costs of the network folded onto so many shared
            multipliers, or onto as many as fit an FPGA. No value changes, and neither is saved.
        out: a folder in which the run is saved as it goes. One that already holds a run needs
            `resume` or `overwrite`.
        progress: whether a long run shows a bar, if standard error is a terminal.

    Raises:
        DivergenceError: if the weights blow up.
    """
    check_metrics(metrics := metrics or {})
    lengths = None if bits is None else Bits.of(bits)
    folding = Folding.of({"multipliers": multipliers, "device": device})
    if out and isinstance(data, str | os.PathLike) and same_file(data, saved.file_of(out)):
        raise InputError(f"The run would overwrite {data}, which is its data. Name another folder.")
    with run_folder(out, resume, overwrite) as folder:
        resumed = folder.earlier if folder else None
        seed = options.get("seed")
        netlist = netlist_of(
            network, resumed.network.recipe.seed if resumed and seed is None else seed
        )
        netlist = freezing(netlist.with_parameters(parameters or {}), listed(freeze))
        trained = netlist if isinstance(netlist, TrainedNetwork) else None
        earlier = resumed.network if resumed else trained
        recipe, reading = settings_of(network, earlier or netlist, options, bool(lengths))
        if resumed:
            recipe = replace(recipe, validates=resumed.network.recipe.validates)
        if isinstance(network, Circuit):
            wiring = Wiring.of(network).with_netlist(netlist)
        else:
            wiring = recipe.chip(netlist).wiring
        if folding:  # before any trial is run
            sides_of(wiring.construction.name)
            check_buildable(recipe.hardware, recipe.optimiser, recipe.evaluator, "folded")
        rows = load_data(data, netlist, reading, recipe.coding)
        are_placed = (
            resumed and lengths and lengths.are_those_of(before := resumed.network.recipe.hardware)
        )
        if are_placed:
            recipe = replace(recipe, hardware=replace(recipe.hardware, numbers=before.numbers))
        plan = make_plan(
            wiring, rows, recipe, earlier, metrics, engine, None if are_placed else lengths
        )
        del rows
        folded = fitted(plan.training, folding)[1] if folding else None
        spent = _epoch_costs(plan, folded.ticks_per_sample if folded else None)

        loop, state = Loop(plan), beginning(plan)
        digests = digests_of(plan, resumed.digests if resumed else ()) if folder else {}
        if resumed:
            state = saved.resumed(resumed, plan, digests, state)
        state = loop.scored(loop.begun(state)) if resumed else loop.begun(state)
        keep = partial(folder.save, plan, digests=digests) if folder else None
        state = _run(loop, state, keep, progress)
        notes = _notes(plan)
        if folded:
            notes += tuple(folding_notes(plan.recipe.hardware))
        if folder and lengths:
            notes += (f"The formats are saved as {folder.save_hardware(plan.recipe.hardware)}.",)

    advice = Advice(plan, state)
    layers = Diagnosis(plan, state).layers
    if advice.faults:  # then float64's gradient is no yardstick
        layers = {name: each._replace(gradient_angle=None) for name, each in layers.items()}
    return Training(
        saved.trained(plan, state),
        plan.engine,
        state.learned.samples,
        state.seconds,
        spent._replace(ticks=spent.ticks * state.learned.samples // len(plan.rows.training)),
        state.points[0],
        state.history,
        state.kept,
        layers,
        advice.text,
        tuple(advice.trials),
        plan.row_numbers[plan.rows.test],
        plan.row_numbers[plan.rows.validation],
        notes,
        Ranges(job_in_float(plan, plan.chip.arithmetic.decode(state.weights), ROWS), plan.chip),
        folded,
    )


def settings_of(
    network: Network | Circuit, earlier: Netlist, options: Mapping[str, Any], placing: bool = False
) -> tuple[Recipe, Reading]:
    """The recipe that `earlier` brings with the options changed, and how the data is read."""
    chip, training, table = sorted_options(options, ChipOptions, TrainingOptions, ColumnOptions)
    recipe = settings_for(network, recipe_of(earlier), chip, placing)
    with_loss = recipe.pruning.losses if recipe.pruning else None
    outputs = [name for name in earlier.outputs if with_loss is None or name in with_loss]
    recipe = recipe.with_training(training, outputs)
    return recipe, Reading.parse(table | {"missing": recipe.missing}, "")


def _epoch_costs(plan: TrainingPlan, period: int | None) -> Costs:
    """`period` is a folded design's ticks per sample."""
    if period:
        return Costs(period * len(plan.rows.training), period, None, None, 0)
    if not (spent := costs(plan)):  # then this raises the hazard, with its remedy
        simulate(plan.wiring.circuit, hardware=plan.recipe.hardware)
    assert spent
    return spent


def _run(
    loop: Loop, state: Progress, keep: Callable[[Progress], None] | None, show: bool
) -> Progress:
    """Train to the end. With `keep`, save after the first stretch, then now and then, and last."""
    from tqdm import tqdm

    watch, kept, due = Watch(loop), state, 0.0
    loop.warm_up(state)
    bar = tqdm(
        desc="Training",
        total=loop.plan.samples,
        initial=state.learned.samples,
        unit=" samples",
        unit_scale=True,
        leave=False,
        delay=SECONDS_BEFORE_BAR,
        disable=None if show else True,
    )
    try:
        for stop in loop.stretches(state.learned.samples):
            if has_ended(loop.plan, state):
                break
            after, outputs = loop.advance(state, stop)
            if not watch.is_sound(after, outputs):
                raise watch.error(state, stop)
            state = loop.scored(after)
            if state is not after and not bar.disable:
                shown = ("epoch", "train_loss", "test_accuracy")
                bar.set_postfix({k: v for k, v in state.history[-1].items() if k in shown}, False)
            bar.update(len(outputs))
            if keep and (began := time.monotonic()) >= due:
                keep(state)
                wait = max(SECONDS_BETWEEN_SAVES, (time.monotonic() - began) / SAVING_SHARE)
                kept, due = state, began + wait
    except KeyboardInterrupt:
        bar.close()
        if keep and state.learned.samples:
            keep(state)
            notice(f"Saved after {state.learned.samples:,} samples. Add --resume to go on.")
        raise
    finally:
        bar.close()
    if keep and state is not kept:
        keep(state)
    return state


def _notes(plan: TrainingPlan) -> tuple[str, ...]:
    saturated = (
        f"{count:,} of the {what} did not fit their format, and were saturated."
        for what, (_, count) in plan.loaded.items()
        if count
    )
    altered = "The circuit was altered by hand. The trained network and its run do not keep that."
    return (*plan.notes, *saturated, *[altered] * plan.wiring.altered)
