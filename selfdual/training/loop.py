"""The training loop. The engine runs the samples; this hands it stretches of them."""

import math
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np

from selfdual.data.holding_out import Rows
from selfdual.engines.arithmetic import Words
from selfdual.engines.job import Learned, Overflows
from selfdual.engines.ticks import crossings_of
from selfdual.training.order import Order, spread
from selfdual.training.plan import MOST_POINTS, SAMPLES_SCORED, TrainingPlan

# A stretch begins short, and grows until it takes a tenth of a second or much memory.
SECONDS = 0.1
CROSSINGS = {"reference": 2**14, "compiled": 2**29}
MOST_OUTPUTS = 2**19
PATIENT_SHARE, LEAST_PATIENCE = 0.25, 5  # epochs with no gain, after which a run stops
CLEAR_GAIN = 0.05
ROWS_SCORED_AT_START = 256

type Scores = dict[str, float]


@dataclass(frozen=True, eq=False)
class Progress:
    """A run between two batches. It is never changed, so an interrupt cannot leave it half made."""

    learned: Learned
    overflows: Overflows
    latest: Words  # the outputs of the last samples
    history: tuple[Scores, ...] = ()
    seconds: float = 0.0
    start: Scores | None = None  # before the first sample
    best: Words | None = None  # the weights that did best on the validation rows, if those count

    @property
    def points(self) -> tuple[Scores, ...]:
        return (self.start, *self.history) if self.start else self.history

    @property
    def kept(self) -> Scores:
        """The scores of `weights`."""
        return self.history[-1] if self.best is None else reduce(_better, self.points)

    @property
    def weights(self) -> Words:
        """Those that the run gives."""
        return self.learned.parameters if self.best is None else self.best


def _better(old: Scores, new: Scores) -> Scores:
    """By the loss, unless the accuracy clearly says otherwise, as it can on a coarse chip."""
    gain = new.get("validation_accuracy", 0) - old.get("validation_accuracy", 0)
    if abs(gain) > CLEAR_GAIN:
        return new if gain > 0 else old
    return new if new["validation_loss"] < old["validation_loss"] else old


def has_ended(plan: TrainingPlan, progress: Progress) -> bool:
    may_stop = plan.recipe.stop_early and "epochs" in plan.recipe.automatic
    if progress.best is not None and progress.history and may_stop:
        patience = max(PATIENT_SHARE * plan.recipe.epochs, LEAST_PATIENCE)
        if progress.history[-1]["epoch"] - progress.kept["epoch"] >= patience:
            return True
    return progress.learned.samples == plan.samples


def beginning(plan: TrainingPlan) -> Progress:
    weights, netlist = plan.loaded["starting weights"][0], plan.netlist
    state = np.zeros((len(plan.recipe.optimiser.state), len(weights)), weights.dtype)
    nothing = np.empty((0, plan.targets.shape[1]), weights.dtype)
    return Progress(Learned(weights, state), np.zeros(len(netlist.layers), np.int64), nothing)


class Loop:
    def __init__(self, plan: TrainingPlan) -> None:
        recipe, self.plan, self.rows = plan.recipe, plan, len(plan.rows.training)
        self.order = Order(plan.rows.training, recipe.seed if recipe.shuffle else None)
        self.between_points = self.rows * math.ceil(recipe.epochs / MOST_POINTS)
        roomy = MOST_OUTPUTS // plan.targets.shape[1]
        affordable = CROSSINGS[plan.engine] // crossings_of(plan.chip)
        self.longest, self.most = (
            max(samples // recipe.used_batch, 1) * recipe.used_batch
            for samples in (min(affordable, roomy), roomy)
        )
        apart = {"test": plan.rows.test, "validation": plan.rows.validation}
        self._apart = {name: rows for name, rows in apart.items() if len(rows)}

    def stretches(self, start: int) -> Iterator[int]:
        """Where each stretch after `start` ends. The results do not depend on that."""
        # An epoch's short last batch ends only where a stretch does.
        period = self.rows if self.rows % self.plan.recipe.used_batch else self.between_points
        while start < self.plan.samples:
            start = min(start + self.longest, (start // period + 1) * period, self.plan.samples)
            yield start

    def advance(self, progress: Progress, stop: int) -> tuple[Progress, Words]:
        """The run after sample number `stop`, and the outputs on the way there."""
        before, trainer = progress.learned, self.plan.trainer
        learned = Learned(before.parameters.copy(), before.state.copy(), before.samples)
        data = *self.plan.words(), self.order.between(before.samples, stop)
        began = time.perf_counter()
        with np.errstate(all="ignore"):
            outputs, overflows = trainer(learned, *data)
        took = time.perf_counter() - began
        if took < SECONDS and stop - before.samples == self.longest:
            self.longest = min(2 * self.longest, self.most)
        kept = min(self.rows, SAMPLES_SCORED)
        latest = np.concatenate([progress.latest, outputs[-kept:]])[-kept:]
        overflows += progress.overflows
        seconds = progress.seconds + took
        return replace(
            progress, learned=learned, overflows=overflows, latest=latest, seconds=seconds
        ), outputs

    def warm_up(self, progress: Progress) -> None:
        """Make the machine code, so that the time this takes does not count as training."""
        if self.plan.engine == "compiled":
            self.advance(progress, progress.learned.samples + 1)

    def latest_rows(self, progress: Progress) -> Rows:
        samples = progress.learned.samples
        return self.order.between(samples - len(progress.latest), samples)

    def scored(self, progress: Progress) -> Progress:
        """With a point added to the history, if one is due."""
        plan, samples = self.plan, progress.learned.samples
        told = progress.history and progress.history[-1]["epoch"] * self.rows == samples
        if told or (samples % self.between_points and samples < plan.samples):
            return progress
        outputs, weights = plan.chip.arithmetic.decode(progress.latest), progress.learned.parameters
        point: Scores = {"epoch": samples // self.rows}
        point |= _named("train", plan.scorer(outputs, plan.targets[self.latest_rows(progress)]))
        point |= self._scores(weights, self._apart)
        progress = replace(progress, history=(*progress.history, point))
        is_best = progress.best is not None and progress.kept is point
        return replace(progress, best=weights) if is_best else progress

    def begun(self, progress: Progress) -> Progress:
        """With the scores of the starting weights. They are the first to beat."""
        plan, weights = self.plan, self.plan.loaded["starting weights"][0]
        if not progress.start:
            rows = {"train": spread(plan.rows.training, ROWS_SCORED_AT_START)} | self._apart
            progress = replace(progress, start={"epoch": 0} | self._scores(weights, rows))
        if not plan.recipe.validates:
            return replace(progress, best=None)
        return replace(progress, best=weights) if progress.best is None else progress

    def _scores(self, weights: Words, parts: dict[str, Rows]) -> Scores:
        plan, found = self.plan, dict[str, float]()
        for name, rows in parts.items():
            with np.errstate(all="ignore"):
                scores = plan.scorer(plan.forward(weights, *plan.words(rows)), plan.targets[rows])
            found |= _named(name, scores)
        return found


def _named(rows: str, scores: Scores) -> Scores:
    return {f"{rows}_{name}": value for name, value in scores.items()}
