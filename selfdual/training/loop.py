"""The training loop. The engine runs the samples; this hands it stretches of them."""

import math
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from selfdual.data.holding_out import Rows
from selfdual.engines.arithmetic import Words
from selfdual.engines.job import Learned, Overflows
from selfdual.engines.ticks import crossings_of
from selfdual.training.order import Order
from selfdual.training.plan import MOST_POINTS, SAMPLES_SCORED, TrainingPlan

# A stretch begins short, and grows until it takes a tenth of a second or much memory.
SECONDS = 0.1
CROSSINGS = {"reference": 2**14, "compiled": 2**29}
MOST_OUTPUTS = 2**19

type Scores = dict[str, float]


@dataclass(frozen=True, eq=False)
class Progress:
    """A run between two batches. It is never changed, so an interrupt cannot leave it half made."""

    learned: Learned
    overflows: Overflows
    latest: Words  # the outputs of the last samples
    history: tuple[Scores, ...] = ()
    seconds: float = 0.0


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
        self.held_out = plan.words(plan.rows.test)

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
        return Progress(learned, overflows, latest, progress.history, seconds), outputs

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
        outputs = plan.chip.arithmetic.decode(progress.latest)
        scores = {"train": plan.scorer(outputs, plan.targets[self.latest_rows(progress)])}
        if len(plan.rows.test):
            scores["test"] = plan.scorer(
                plan.forward(progress.learned.parameters, *self.held_out),
                plan.targets[plan.rows.test],
            )
        point = {f"{rows}_{name}": v for rows, each in scores.items() for name, v in each.items()}
        return replace(
            progress, history=(*progress.history, {"epoch": samples // self.rows} | point)
        )
