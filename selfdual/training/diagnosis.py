"""What the hardware did to learning, measured on a few rows after the last update."""

import math
from typing import NamedTuple

import numpy as np

from selfdual.data.holding_out import Rows
from selfdual.engines.choice import engine_named
from selfdual.engines.job import Job, Learned
from selfdual.graph.arrays import Floats, Mask
from selfdual.training.defaults import length
from selfdual.training.loop import Progress
from selfdual.training.order import spread
from selfdual.training.plan import TrainingPlan
from selfdual.training.probes import MOST_ROWS, Exact

ROWS, BATCHES = 32, 8


class LayerDiagnosis(NamedTuple):
    saturations: int  # results that did not fit their format, over the whole run
    updates_rounded_to_zero: float | None  # a share; None where nothing learns
    gradient_angle: float | None  # in degrees, to the true gradient in float64


class Diagnosis:
    def __init__(self, plan: TrainingPlan, progress: Progress) -> None:
        self.plan, self.learned, self.hardware = plan, progress.learned, plan.chip.hardware
        self.weights = plan.chip.arithmetic.decode(self.learned.parameters)
        self.rows = spread(plan.rows.training, MOST_ROWS)
        netlist = plan.netlist
        layer_of = np.full(len(self.weights), -1)
        for update in plan.training.updates:
            layer_of[update.parameters] = update.layer
        self.own = {name: layer_of == i for name, i in netlist.layers.items() if i in layer_of}

        lost = angles = dict.fromkeys(self.own, 0.0)  # ideal hardware is the float64 one
        if plan.wiring.exact is not plan.wiring or not self.hardware.is_ideal:
            self.exact = Exact(plan.wiring, plan.scorer.evaluator, plan.engine, MOST_ROWS)
            angles = self._angles()
            lost = self._lost_updates() if self.hardware.numbers.formats else lost
        self.layers = {
            name: LayerDiagnosis(count, lost.get(name), angles.get(name))
            for name, count in zip(netlist.layers, progress.overflows.tolist(), strict=True)
            if count or name in self.own
        }

    def _exact_gradient(self, rows: Rows) -> Floats:
        return self.exact(self.weights, self.plan.inputs[rows], self.plan.targets[rows])[1]

    def _angles(self) -> dict[str, float]:
        plan = self.plan
        job = Job(
            plan.chip, self.learned.parameters, *plan.words(self.rows[:ROWS]), plan.scorer.evaluator
        )
        real = plan.chip.arithmetic.decode(engine_named(plan.engine).run(job).parameter_gradients)
        exact = self._exact_gradient(self.rows[:ROWS])
        return {name: angle(real[own], exact[own]) for name, own in self.own.items()}

    def _lost_updates(self) -> dict[str, float]:
        """Of the weights that have a float64 gradient, the share that a batch leaves unmoved."""
        plan, now, batch = self.plan, self.learned, self.plan.recipe.used_batch
        rows = spread(plan.rows.training, max(batch, MOST_ROWS))
        due, lost = np.zeros((2, len(self.weights)), int)
        for start in range(0, len(rows) - batch + 1, batch)[:BATCHES]:
            own = rows[start : start + batch]
            trial = Learned(now.parameters.copy(), now.state.copy(), now.samples + start)
            plan.trainer(trial, *plan.words(), own)
            wanted: Mask = self._exact_gradient(own[:MOST_ROWS]) != 0
            due += wanted
            lost += wanted & (trial.parameters == now.parameters)
        return {n: float(lost[own].sum() / max(due[own].sum(), 1)) for n, own in self.own.items()}


def angle(a: Floats, b: Floats) -> float:
    """A gradient of nothing at all is as useless as one at a right angle."""
    if not (length(a) and length(b)):
        return 90.0 * (length(a) != length(b))
    a, b = a / length(a), b / length(b)
    return math.degrees(2 * math.atan2(length(a - b), length(a + b)))
