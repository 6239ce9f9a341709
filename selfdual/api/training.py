"""`train`: learning from data, with every gradient coming out of the simulated circuit."""

import logging
import os
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from numpy.typing import ArrayLike

from selfdual.api.networks import Network, chip_settings, circuit_of, load
from selfdual.api.outcome import Training
from selfdual.api.simulation import simulate
from selfdual.engines.chip import check_seed
from selfdual.errors import InputError
from selfdual.files import FilePath
from selfdual.hardware.settings import HardwareSource
from selfdual.learning import saved
from selfdual.learning.costs import costs
from selfdual.learning.course import Course
from selfdual.learning.data import DataSource, load_data
from selfdual.learning.diagnosis import Diagnosis
from selfdual.learning.divergence import Watch
from selfdual.learning.evaluators import LossSource, Metric
from selfdual.learning.loop import Loop, Progress, beginning
from selfdual.learning.planning import freezing, plan
from selfdual.wiring.circuit import Circuit

SECONDS_BETWEEN_SAVES = 2.0
SAVING_SHARE = 0.05  # of the time, at most
SECONDS_BEFORE_BAR = 0.5

type Names = str | Sequence[str]
type Strengths = float | Mapping[str, float]


def train(
    network: Network | Circuit,
    data: DataSource,
    *,
    target: Names = (),
    ignore: Names = (),
    epochs: int | None = None,
    batch: int = 1,
    rate: float | None = None,
    optimiser: str = "sgd",
    momentum: float = 0.9,
    l1: Strengths = 0.0,
    l2: Strengths = 0.0,
    freeze: Names = (),
    loss: LossSource = None,
    loss_weights: Sequence[float] | None = None,
    auxiliary: Names = (),
    metrics: Mapping[str, Metric] | None = None,
    test_share: float = 0.2,
    scale: bool | None = None,
    shuffle: bool = True,
    parameters: Mapping[str, ArrayLike] | None = None,
    construction: str | None = None,
    prune: bool = False,
    hardware: HardwareSource = None,
    engine: str = "auto",
    seed: int | None = None,
    out: FilePath | None = None,
    resume: bool = False,
    overwrite: bool = False,
    progress: bool = True,
) -> Training:
    """Train a network on a simulated chip.

    Args:
        data: `(x, y)`, an .npz file that holds x and y, a table, or a data set's name.
        target, ignore: a table's columns, by name or by number from 1. The default target is the
            last column, and all others that are not ignored are inputs.
        epochs, rate: by default chosen from the network, the data and the batch. The rate
            multiplies the batch's summed gradient.
        optimiser: "sgd", "momentum" or "adam". `momentum` is also Adam's β₁.
        l1, l2: one strength, or strengths by layer or parameter name pattern.
        freeze: name patterns of layers or parameters that stay as they are.
        loss: a name or a Loss, a list of those, or either by output. By default smoothed
            cross-entropy for classes and squared error for numbers.
        loss_weights: one for each loss; by default each of n weighs 1/n.
        auxiliary: outputs that serve only for training, which prediction leaves out.
        metrics: more functions of (outputs, targets) to report, by name.
        scale: whether to bring inputs and numeric targets within ±1. By default yes, but a saved
            run keeps its scaling, and a network that already fits the raw data gets none.
        parameters: starting weights in place of the network's own.
        construction, hardware, seed: by default a saved run's; else self-dual, ideal and 0.
        out: a folder in which the run is saved as it goes. One that already holds a run needs
            `resume` or `overwrite`.
        progress: whether a long run shows a bar, if standard error is a terminal.

    Raises:
        DivergenceError: if the weights blow up.
    """
    earlier = _earlier_run(out, resume, overwrite)
    check_seed(seed or 0)
    netlist = network.netlist if isinstance(network, Circuit) else load(network, seed=seed or 0)
    netlist = freezing(netlist.with_parameters(parameters or {}), _listed(freeze))
    wired = replace(network, netlist=netlist) if isinstance(network, Circuit) else netlist
    circuit = circuit_of(wired, construction, 0, prune)
    hardware, seed = chip_settings(netlist, hardware, seed)
    if earlier and (before := earlier.network.recipe):
        epochs = before.epochs if epochs is None else epochs
        rate = before.optimiser.rate if rate is None else rate

    updating = {"name": optimiser, "rate": rate, "momentum": momentum, "l1": l1, "l2": l2}
    settings = {
        "construction": circuit.construction,
        "hardware": hardware,
        "optimiser": _given(updating),
        "epochs": epochs,
        "batch": batch,
        "test_share": test_share,
        "shuffle": shuffle,
        "seed": seed,
    }
    rows = load_data(data, netlist, _listed(target), _listed(ignore))
    course = plan(
        circuit,
        rows,
        _given(settings),
        loss,
        loss_weights,
        _listed(auxiliary),
        metrics or {},
        scale,
        engine,
    )
    del rows
    if not (spent := costs(course)):
        simulate(circuit, hardware=course.recipe.hardware)  # raises the hazard, with its remedy
    assert spent

    loop, state = Loop(course), beginning(course)
    digests = {} if out is None else saved.digests(course)
    if earlier:
        state = loop.scored(saved.resumed(earlier, course, digests, state))
    keep = None if out is None else lambda now: saved.save(out, course, now, digests)
    state = _run(loop, state, keep, progress)

    diagnosis = Diagnosis(course, state)
    return Training(
        saved.trained(course, state),
        course.recipe,
        course.engine,
        state.learned.samples,
        state.seconds,
        spent,
        state.history,
        diagnosis.layers,
        diagnosis.advice(loop.latest_rows(state)),
        course.test_rows,
        _notes(course),
    )


def _run(
    loop: Loop, state: Progress, keep: Callable[[Progress], None] | None, show: bool
) -> Progress:
    """Train to the end. With `keep`, save after the first stretch, then now and then, and last."""
    from tqdm import tqdm

    watch, kept, due = Watch(loop), state, 0.0
    loop.warm_up(state)
    bar = tqdm(
        desc="Training",
        total=loop.course.samples,
        initial=state.learned.samples,
        unit=" samples",
        unit_scale=True,
        leave=False,
        delay=SECONDS_BEFORE_BAR,
        disable=None if show else True,
    )
    try:
        for stop in loop.stretches(state.learned.samples):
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
            logging.getLogger("selfdual").warning(
                f"Saved after {state.learned.samples:,} samples. Add --resume to go on."
            )
        raise
    finally:
        bar.close()
    if keep and state is not kept:
        keep(state)
    return state


def _earlier_run(out: FilePath | None, resume: bool, overwrite: bool) -> saved.Saved | None:
    if resume and overwrite:
        raise InputError("Give only one of resume and overwrite.")
    if out is None and (resume or overwrite):
        raise InputError("Resume and overwrite are for a saved run. Name its folder with --out.")
    if out == "":
        raise InputError("The folder for the run has no name. Give one, or '.' for this folder.")
    if out is not None and os.path.isfile(saved.file_of(out).parent):  # noqa: PTH113
        raise InputError(f"{out} is a file, and a run is saved in a folder. Name another.")
    if out is None or overwrite or not os.path.lexists(saved.file_of(out)):
        return None
    if not resume:
        raise InputError(
            f"{out} already holds a run. Add --resume to go on with it or --overwrite to replace "
            "it, or name another folder."
        )
    return saved.read(out)


def _notes(course: Course) -> tuple[str, ...]:
    saturated = (
        f"{count:,} of the {what} did not fit their format, and were saturated."
        for what, (_, count) in course.loaded.items()
        if count
    )
    return (*course.notes, *saturated)


def _listed(names: Names | None) -> list[str]:
    if names is None:
        return []
    return [str(names)] if isinstance(names, str | int) else list(map(str, names))


def _given(settings: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in settings.items() if value is not None}
