"""What the hardware did to learning, measured on a few rows after the last update."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from selfdual.data.holding_out import Rows
from selfdual.engines.arithmetic import Fixed
from selfdual.engines.chip import Chip
from selfdual.engines.choice import engine_named
from selfdual.engines.job import Job, Learned, Trace
from selfdual.errors import listing
from selfdual.graph.arrays import Floats, Mask
from selfdual.hardware.fixed import MOST_BITS, Format, Quantity
from selfdual.hardware.settings import Hardware
from selfdual.training.defaults import length
from selfdual.training.loop import Progress
from selfdual.training.order import spread
from selfdual.training.plan import TrainingPlan
from selfdual.training.probes import MOST_ROWS, Exact

ROWS, BATCHES = 32, 8
# Skill is 1 for no errors and 0 for the best constant answer.
LEARNED, LEARNED_LITTLE = 0.9, 0.3
# From where each figure is taken for the cause of poor learning.
OVERFLOWS_PER_SAMPLE, ANGLE, LOST_SHARE = 0.05, 30.0, 0.9
FAIR_GRADIENT = 0.1
OR_STOCHASTIC = ", or use stochastic rounding"


class LayerDiagnosis(NamedTuple):
    saturations: int  # results that did not fit their format, over the whole run
    updates_rounded_to_zero: float | None  # a share; None where nothing learns
    gradient_angle: float | None  # in degrees, to the float64 gradient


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
        if not self.hardware.is_ideal:
            self.exact = Exact(plan.wiring, plan.scorer.evaluator, plan.engine, MOST_ROWS)
            angles = self._angles(self.hardware)
            lost = self._lost_updates() if self.hardware.numbers.formats else lost
        self.layers = {
            name: LayerDiagnosis(count, lost.get(name), angles.get(name))
            for name, count in zip(netlist.layers, progress.overflows.tolist(), strict=True)
            if count or name in self.own
        }

    def advice(self, rows: Rows) -> str | None:
        """What to change, if the final weights do poorly on these training rows."""
        skill = self.plan.skill(self.learned.parameters, rows)
        if not skill < LEARNED:  # NaN where nothing measures it
            return None
        if not self.hardware.is_ideal and (cause := next(self._causes(), None)):
            return f"Learning {'fell short' if skill > LEARNED_LITTLE else 'failed'}: {cause}."
        if skill > LEARNED_LITTLE:
            return None
        innocent = "" if self.hardware.is_ideal else ", and no figure points at the hardware"
        return f"Little was learned{innocent}: try another rate, more epochs or a larger network."

    def _causes(self) -> Iterator[str]:
        """The likeliest first."""
        numbers, formats = self.hardware.numbers, self.hardware.numbers.formats

        def widen(quantity: Quantity, part: str) -> str:
            old = formats[quantity]
            new = Format(old.bits + 4, old.fraction + 4 * (part == "fraction"))
            example = f", say from {old} to {new}" * (new.bits <= MOST_BITS)
            return f"widen the {quantity.name.lower()}s' {part}{example}"

        layer = max(self.layers, key=lambda name: self.layers[name].saturations)
        if (count := self.layers[layer].saturations) > OVERFLOWS_PER_SAMPLE * self.learned.samples:
            overflowed = f"{count:,} results overflowed in {layer}"
            # Biased or coarse arithmetic makes the weights drift until something overflows.
            losing = [q for q in (Quantity.GRADIENT, Quantity.WEIGHT) if self._is_coarse(q)]
            if numbers.rounding == "floor":
                yield f"rounding down made the weights drift until {overflowed}; round to nearest"
            elif losing and numbers.rounding != "stochastic":
                remedy = widen(losing[0], "fraction") + OR_STOCHASTIC
                yield f"small steps were lost, and the rest drifted until {overflowed}; {remedy}"
            else:
                yield f"{overflowed}; {widen(self._overflowing(), 'whole part')}, or lower the rate"

        layer = max(self.own, key=lambda name: self.layers[name].gradient_angle or 0)
        angle = self.layers[layer].gradient_angle or 0
        astray = f"the gradient in {layer} is {angle:.0f}° from the float64 one"
        flaws = self.hardware.flaws
        if angle > ANGLE:
            rounding_alone = self._angles(Hardware(numbers=numbers))[layer] if flaws else angle
            if rounding_alone < angle / 2:
                yield f"{astray}; reduce {listing(flaws)}"
            else:
                coarse = formats[Quantity.SIGNAL].fraction < formats[Quantity.GRADIENT].fraction / 2
                quantity = Quantity.SIGNAL if coarse else Quantity.GRADIENT
                yield f"{astray}; {widen(quantity, 'fraction')}"

        layer = max(self.own, key=lambda name: self.layers[name].updates_rounded_to_zero or 0)
        lost = self.layers[layer].updates_rounded_to_zero or 0
        # Rounded at random, a small update is seldom made, but is right on average.
        if lost > LOST_SHARE and numbers.rounding != "stochastic":
            remedy = widen(Quantity.WEIGHT, "fraction") + OR_STOCHASTIC
            yield f"{lost:.0%} of the updates in {layer} were rounded to zero; {remedy}"
        if "update_noise" in flaws:
            yield "the gradients are sound, but the updates are noisy; reduce update_noise"

    def _is_coarse(self, quantity: Quantity) -> bool:
        """Whether a fair-sized gradient, or the step that it asks for, rounds to nothing."""
        scale = self.plan.recipe.optimiser.rate if quantity is Quantity.WEIGHT else 1
        return FAIR_GRADIENT * scale < 0.5 ** (self.hardware.numbers.formats[quantity].fraction + 1)

    def _overflowing(self) -> Quantity:
        arithmetic = self.plan.chip.arithmetic
        assert isinstance(arithmetic, Fixed)
        weights = arithmetic.numbers.formats[Quantity.WEIGHT]
        if self._trace(self.plan.chip, forward_only=True).overflows.any():
            return Quantity.SIGNAL
        at_limit = np.abs(self.weights).max() >= 0.9 * weights.high / 2**weights.fraction
        return Quantity.WEIGHT if at_limit else Quantity.GRADIENT

    def _trace(self, chip: Chip, forward_only: bool = False) -> Trace:
        plan = self.plan
        evaluator = None if forward_only else plan.scorer.evaluator
        job = Job(chip, self.learned.parameters, *plan.words(self.rows[:ROWS]), evaluator)
        return engine_named(plan.engine).run(job)

    def _exact_gradient(self, rows: Rows) -> Floats:
        return self.exact(self.weights, self.plan.inputs[rows], self.plan.targets[rows])[1]

    def _angles(self, hardware: Hardware) -> dict[str, float]:
        chip = Chip(self.plan.wiring, hardware, self.plan.chip.seed)
        real = chip.arithmetic.decode(self._trace(chip).parameter_gradients)
        exact = self._exact_gradient(self.rows[:ROWS])
        return {name: _angle(real[own], exact[own]) for name, own in self.own.items()}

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


def _angle(a: Floats, b: Floats) -> float:
    """A gradient of nothing at all is as useless as one at a right angle."""
    if not (length(a) and length(b)):
        return 90.0 * (length(a) != length(b))
    a, b = a / length(a), b / length(b)
    return math.degrees(2 * math.atan2(length(a - b), length(a + b)))
