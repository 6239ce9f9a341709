"""From a recipe and data to a plan of training, with all that is automatic worked out."""

import dataclasses
import math
from collections.abc import Mapping, Sequence
from copy import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from selfdual.data.encoding import Columns, DataEncoding, OutputEncoding, Scaling, Target, marked
from selfdual.data.holding_out import Rows, SeenRows, Split, split, validating
from selfdual.data.labels import Labels
from selfdual.data.sources import Data, share_out
from selfdual.engines.chip import Chip
from selfdual.engines.choice import choose
from selfdual.engines.ticks import crossings_of
from selfdual.errors import InputError, unknown
from selfdual.graph.arrays import Floats
from selfdual.netlist.netlist import Netlist
from selfdual.rules.losses import UNSMOOTHED
from selfdual.training import defaults, outputs
from selfdual.training.losses import Terms
from selfdual.training.order import spread
from selfdual.training.placing import Bits, placed
from selfdual.training.plan import TrainingPlan
from selfdual.training.probes import MOST_ROWS, Forward
from selfdual.training.scores import Metric, Scorer
from selfdual.training.settings import Recipe
from selfdual.training.trained import TrainedNetwork
from selfdual.training.trials import steadied
from selfdual.wiring.wired import Wiring

ROWS_JUDGED, FEWEST_JUDGED = 256, 16
ALREADY_TRAINED = 0.8  # a skill that random weights do not have
BEYOND_LUCK, MANY_CLASSES = 0.4, 5  # nor this, in an import with so many classes or with none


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
    bits: Bits | None = None,
) -> TrainingPlan:
    """`earlier` is the run that this one goes on from. `recipe` began as that run's."""
    netlist, notes = wiring.netlist, list(data.notes)
    aims = aims_of(netlist, wiring.losses, data, recipe)
    recipe = _with_default_losses(recipe, aims)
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

    if "epochs" in recipe.automatic or recipe.validates:
        rows = validating(rows, data.inputs, recipe.split_seed)
    recipe, count = replace(recipe, validates=len(rows.validation) > 0), len(rows.training)
    recipe = replace(recipe, short_batch=count if count < recipe.batch else None)
    if "epochs" in recipe.automatic:
        recipe = replace(recipe, epochs=defaults.default_epochs(count, recipe.used_batch))
    engine = choose(engine, recipe.epochs * len(data.inputs) * crossings_of(Chip(wiring)))
    helper = engine if engine == "compiled" else defaults.engine_for(wiring)

    coding = _filling(recipe, data, rows.training)
    raw = coding.filled(data.inputs)
    judge = Judge(
        wiring, aims, Scorer(netlist, recipe.evaluator, aims.encodings), rows.training, helper
    )
    if not earlier and ("scale" in recipe.automatic or not recipe.scale):
        recipe = replace(recipe, fine_tunes=judge.fits(raw))
    if "scale" in recipe.automatic and not earlier:
        why = (
            "scales the data itself" if netlist.scales_itself else "already fits the data as it is"
        )
        recipe = replace(recipe, scale=not (netlist.scales_itself or recipe.fine_tunes))
        notes += [f"The network {why}, so nothing was scaled."] * (not recipe.scale)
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
    if recipe.scale and netlist.blueprint and not earlier:
        recipe = replace(recipe, fine_tunes=judge.fits(inputs))
    recipe = _with_default_losses(recipe, aims)

    rates = defaults.Rates(wiring, recipe, inputs[spread(rows.training, MOST_ROWS)], helper)
    before = earlier.recipe if earlier else None
    ideal = rates.chosen(replace(recipe, hardware=recipe.hardware.ideal()), before)
    plan = TrainingPlan(
        wiring,
        ideal,
        ideal,
        Scorer(netlist, recipe.evaluator, encodings, metrics),
        inputs,
        outputs.target_signals(netlist, aims.targets, encodings),
        rows,
        data.numbers(np.arange(len(inputs))),
        engine,
        tuple(notes),
    )
    if bits:
        recipe = replace(recipe, hardware=placed(plan, recipe.hardware, bits))
    if recipe.hardware.numbers.formats:
        recipe.optimiser.check_in_fixed_point(recipe.hardware.numbers.span.fraction)
    return steadied(replace(plan, recipe=rates.chosen(recipe, before)))


def _with_default_losses(recipe: Recipe, aims: Aims) -> Recipe:
    """Smoothing would pull down the scores of a network that was trained without it."""
    if "loss" not in recipe.automatic:
        return recipe
    plain = UNSMOOTHED if recipe.fine_tunes else {}
    return recipe.with_losses([(name, plain.get(loss.rule, loss)) for name, loss in aims.terms])


def aims_of(netlist: Netlist, offered: Sequence[str], data: Data, recipe: Recipe) -> Aims:
    """For those of the `offered` outputs that have a loss, or else a target."""
    for stranger in set(recipe.auxiliary) - netlist.outputs.keys():
        raise unknown("output", stranger, netlist.outputs)
    terms = [] if "loss" in recipe.automatic else recipe.unweighted_terms()
    named = {name for name, loss in terms if not loss.function} or (
        data.targets if isinstance(data.targets, dict) else offered
    )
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


class Judge:
    """Whether a network was trained elsewhere, on inputs in the units that it is shown."""

    def __init__(
        self, wiring: Wiring, aims: Aims, scorer: Scorer, training: Rows, engine: str
    ) -> None:
        self._wiring, self._aims, self._scorer, self._engine = wiring, aims, scorer, engine
        self._rows = spread(training, ROWS_JUDGED)

    def fits(self, inputs: Floats) -> bool:
        netlist, rows, aims = self._wiring.netlist, self._rows, self._aims
        if len(rows) < FEWEST_JUDGED:
            return False
        targets = outputs.target_signals(netlist, aims.targets, aims.encodings)[rows]
        with np.errstate(all="ignore"):
            found = self._forward(netlist.flat_parameters(), inputs[rows], targets)
        classes = len(next(iter(aims.encodings.values())).classes)
        may_be_lucky = not netlist.blueprint or 0 < classes < MANY_CLASSES
        return self._scorer.skill(found, targets) >= (
            ALREADY_TRAINED if may_be_lucky else BEYOND_LUCK
        )

    @cached_property
    def _forward(self) -> Forward:
        return Forward(Chip(self._wiring), self._engine, len(self._rows))
