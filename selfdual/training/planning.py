"""From a recipe and data to a plan of training, with all that is automatic worked out."""

import dataclasses
import math
from collections.abc import Mapping, Sequence
from copy import replace
from typing import NamedTuple

import numpy as np

from selfdual.data.encoding import Columns, DataEncoding, OutputEncoding, Scaling, Target, marked
from selfdual.data.holding_out import Rows, SeenRows, Split, split
from selfdual.data.labels import Labels
from selfdual.data.sources import Data, share_out
from selfdual.engines.chip import Chip
from selfdual.engines.choice import choose
from selfdual.engines.ticks import crossings_of
from selfdual.errors import InputError, unknown
from selfdual.graph.arrays import Floats
from selfdual.netlist.netlist import Netlist
from selfdual.training import defaults, outputs
from selfdual.training.losses import Terms
from selfdual.training.order import spread
from selfdual.training.plan import TrainingPlan
from selfdual.training.probes import MOST_ROWS, Forward
from selfdual.training.scores import Metric, Scorer
from selfdual.training.settings import Recipe
from selfdual.training.trained import TrainedNetwork
from selfdual.wiring.wired import Wiring

ROWS_JUDGED, FEWEST_JUDGED = 256, 16
ALREADY_TRAINED = 0.8  # a skill that random weights do not have


class Aims(NamedTuple):
    """What the outputs are trained toward. The first is the one whose metrics lead the summary."""

    targets: dict[str, Target]
    encodings: dict[str, OutputEncoding]
    terms: Terms


def freezing[N: Netlist](netlist: N, patterns: Sequence[str]) -> N:
    """The network with more parameters frozen, named by themselves or by their layers."""
    frozen = netlist.frozen.union(*map(netlist.parameters_matching, patterns))
    if frozen >= netlist.parameters.keys():
        raise InputError(f"{netlist.name} has no parameter that is free to learn. Give it one.")
    return dataclasses.replace(netlist, frozen=frozen)


def make_plan(
    wiring: Wiring,
    data: Data,
    recipe: Recipe,
    earlier: TrainedNetwork | None,
    metrics: Mapping[str, Metric],
    engine: str,
) -> TrainingPlan:
    """`earlier` is the run that this one goes on from. `recipe` began as that run's."""
    netlist, notes = wiring.netlist, list(data.notes)
    aims = aims_of(netlist, wiring.losses, data, recipe)
    if "loss" in recipe.automatic:
        recipe = recipe.with_losses(aims.terms)
    recipe = replace(recipe, draws_by_signal=False)
    if not earlier:
        recipe = replace(recipe, split_seed=recipe.seed)
    rows = _split(netlist, data, aims, recipe, earlier.seen if earlier else None)
    if earlier and not earlier.seen and len(rows.test):
        notes.append(
            "The earlier run did not record its held-out rows, so they were taken by position. "
            "They are unseen only if the data is the same, in the same order."
        )
    if rows.trained_before:
        notes.append(f"{rows.trained_before:,} of the held-out rows were trained on before.")

    count = len(rows.training)
    recipe = replace(recipe, short_batch=count if count < recipe.batch else None)
    if "epochs" in recipe.automatic:
        recipe = replace(recipe, epochs=defaults.default_epochs(count, recipe.used_batch))
    engine = choose(engine, recipe.epochs * len(data.inputs) * crossings_of(Chip(wiring)))
    helper = engine if engine == "compiled" else defaults.engine_for(wiring)

    coding = _filling(recipe, data, rows.training)
    raw = coding.filled(data.inputs)
    if "scale" in recipe.automatic and not earlier:
        scorer = Scorer(netlist, recipe.evaluator, aims.encodings)
        fits = netlist.scales_itself or _already_fits(
            wiring, raw, aims, scorer, rows.training, helper
        )
        why = (
            "scales the data itself" if netlist.scales_itself else "already fits the data as it is"
        )
        notes += [f"The network {why}, so nothing was scaled."] * fits
        recipe = replace(recipe, scale=not fits)
    if recipe.scale and netlist.look_ups:
        raise InputError("Looked-up rows and masks cannot be scaled. Train with --no-scale.")
    anew = not earlier or recipe.scale != earlier.recipe.scale
    if anew:
        scaling = Scaling.of_inputs(netlist, raw[rows.training]) if recipe.scale else Scaling()
        coding = replace(coding, scaling=scaling)
    encodings = {
        name: replace(each, scaling=_target_scaling(netlist, name, aims, recipe, rows.training))
        if anew or name in data.new_targets or name not in coding.outputs
        else each
        for name, each in aims.encodings.items()
    }
    recipe = replace(recipe, coding=replace(coding, outputs=encodings))
    inputs = coding.scaling.to_signals(raw)

    probe = inputs[spread(rows.training, MOST_ROWS)]
    recipe = defaults.with_rate(recipe, earlier.recipe if earlier else None, wiring, probe, helper)
    return TrainingPlan(
        wiring,
        recipe,
        Scorer(netlist, recipe.evaluator, encodings, metrics),
        inputs,
        outputs.target_signals(netlist, aims.targets, encodings),
        rows,
        data.numbers(np.arange(len(inputs))),
        engine,
        tuple(notes),
    )


def aims_of(netlist: Netlist, offered: Sequence[str], data: Data, recipe: Recipe) -> Aims:
    """For those of the `offered` outputs that have a loss, or else a target."""
    for stranger in set(recipe.auxiliary) - netlist.outputs.keys():
        raise unknown("output", stranger, netlist.outputs)
    terms = [] if "loss" in recipe.automatic else recipe.unweighted_terms()
    named = dict(terms) or (data.targets if isinstance(data.targets, dict) else offered)
    names = [name for name in offered if name in named]
    if set(names) <= set(recipe.auxiliary):
        raise InputError("No output is left to predict with. Give targets for one more.")
    shared = share_out(data.targets, netlist, names)
    targets = {name: shared[name] for name in sorted(shared, key=recipe.auxiliary.__contains__)}
    known = {n: each for n, each in recipe.coding.outputs.items() if n not in data.new_targets}
    return Aims(targets, *outputs.encodings_and_losses(netlist, targets, terms, known))


def _split(
    netlist: Netlist, data: Data, aims: Aims, recipe: Recipe, seen: SeenRows | None
) -> Split:
    (name, encoding), *_ = aims.encodings.items()
    classes = np.zeros(len(data.inputs), np.intp)
    if encoding.classes:
        classes = marked(encoding.to_signals(aims.targets[name], math.prod(netlist.outputs[name])))
    return split(data.inputs, classes, recipe.test_share, recipe.split_seed, seen)


def _filling(recipe: Recipe, data: Data, training: Rows) -> DataEncoding:
    """The recipe's encoding with this data's columns, and with means if they are to fill gaps."""
    coding = recipe.coding
    coding = replace(coding, columns=_columns(coding.columns, data), form=data.form or coding.form)
    if recipe.missing != "mean" or coding.means:
        return coding if recipe.missing == "mean" else replace(coding, means=())
    rows = data.inputs[training]
    means = np.nansum(rows, axis=0) / np.maximum((~np.isnan(rows)).sum(axis=0), 1)
    return replace(coding, means=tuple(means.tolist()))


def _columns(known: Columns, data: Data) -> Columns:
    """This data's, with the names that were `known` where it has none."""
    if data.new_targets:
        known = replace(known, targets=(), target_places=(), output_targets={})
    now = data.columns
    return replace(
        now if now.inputs or now.input_places else known,
        inputs=now.inputs or known.inputs,
        targets=now.targets or known.targets,
        output_targets=now.output_targets or known.output_targets,
    )


def _target_scaling(
    netlist: Netlist, output: str, aims: Aims, recipe: Recipe, training: Rows
) -> Scaling:
    target = aims.targets[output]
    if isinstance(target, Labels) or aims.encodings[output].classes or not recipe.scale:
        return Scaling()
    fits = outputs.is_distance(netlist, output, aims.terms)
    return Scaling.fitted(target[training]) if fits else Scaling()


def _already_fits(
    wiring: Wiring, raw: Floats, aims: Aims, scorer: Scorer, training: Rows, engine: str
) -> bool:
    """A network that was trained elsewhere expects its inputs in the units that it knows."""
    if len(rows := spread(training, ROWS_JUDGED)) < FEWEST_JUDGED:
        return False
    netlist = wiring.netlist
    targets = outputs.target_signals(netlist, aims.targets, aims.encodings)[rows]
    with np.errstate(all="ignore"):
        found = Forward(Chip(wiring), engine, len(rows))(
            netlist.flat_parameters(), raw[rows], targets
        )
    return scorer.skill(found, targets) >= ALREADY_TRAINED
