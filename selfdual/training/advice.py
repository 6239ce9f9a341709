"""Whether a run fell short, and which change helped when it was tried."""

import math
from collections.abc import Iterable
from typing import NamedTuple

from selfdual.graph.arrays import Floats
from selfdual.training import remedies
from selfdual.training.faults import faulty_formulas, is_miswired
from selfdual.training.loop import Progress, Scores
from selfdual.training.order import spread
from selfdual.training.plan import TrainingPlan
from selfdual.training.trials import Trials

ACCURACY_MARGIN, R2_MARGIN = 0.02, 0.05
LEARNED_LITTLE = 0.3  # a skill, which is 1 for no errors and 0 for the best constant answer
ROWS_FOR_SKILL = 256
ENOUGH = 0.8  # of the way to float64; after a change that gets so far, no other is tried
NO_CHANGE, FLOAT64 = "none", "float64, with no imperfections"


class Trial(NamedTuple):
    change: str
    start: str  # whose weights it began with
    samples: int
    score: float  # accuracy or r², on held-out rows if there are any


class Advice:
    """`text` is None if the run did well."""

    def __init__(self, plan: TrainingPlan, progress: Progress) -> None:
        self.plan, self.progress, self.trials, self.text = plan, progress, list[Trial](), None
        self.faults = faulty_formulas(plan)
        if self.faults:
            self.text = f"A backward rule fails `check`. {self.faults[0].fault}"
        elif is_miswired(plan):
            self.text = (
                f"The construction '{plan.wiring.construction}' does not return the true gradient. "
                "Mend it, or make it with approximate=True."
            )
        if self.text or not (metric := plan.scorer.headline):
            return
        self._run, self._is_ideal = Trials(plan), plan.recipe.hardware.is_ideal
        key, rows = ("test", "held-out") if len(plan.rows.test) else ("train", "training")
        self._key, self._name = f"{key}_{metric}", f"{rows} {metric}"
        self._weights: dict[str, Floats] = {
            "last": plan.chip.arithmetic.decode(progress.learned.parameters),
            "starting": plan.netlist.flat_parameters(),
        }
        # Where the best weights were kept, a later decline is worth a word only on a real chip.
        ends = [progress.kept, *progress.history[-1:] * (not self._is_ideal)]
        self._end, self._peak = min(map(self._score, ends)), max(progress.points, key=self._score)
        if not math.isfinite(self._end):  # as r² is for a constant target
            return
        fall = self._fall()
        told = (None if self._is_ideal else self._of_hardware()) or self._of_rate(bool(fall))
        self.text = " ".join(filter(None, [fall, told])) or None

    def _score(self, point: Scores) -> float:
        return point[self._key]

    def _margin(self, better: float) -> float:
        """How far below a score is well below it, and more than chance makes on these rows."""
        rows = len(self._run.rows)
        if self.plan.scorer.headline == "r2":
            return max(R2_MARGIN, 0.75 / math.sqrt(rows))
        twice_the_errors = max(1 - better, 6 / rows)
        return max(min(ACCURACY_MARGIN, twice_the_errors), 2.5 / rows)

    def _fall(self) -> str | None:
        peak, epoch = self._score(self._peak), self._peak["epoch"]
        if not peak - max(self._end, 0) > self._margin(peak):
            return None
        when = f"after epoch {epoch:,}" if epoch else "at the start"
        return f"The {self._name} was {peak:.3f} {when}, and ended at {self._end:.3f}."

    def _of_hardware(self) -> str | None:
        """Float64 must beat both the run and the same trial on the chip."""
        plan, run, end = self.plan, self._run, self._end
        if len(run.rows) != len(plan.rows.test):
            end = run.score(plan.recipe, self._weights["last"])
        if not end < 1 - self._margin(1):
            return None
        ideals = [(run.tried(plan.ideal, each), start) for start, each in self._weights.items()]
        for ideal, start in sorted(ideals, reverse=True):
            if ideal <= max(end, 0) + (margin := self._margin(ideal)):
                continue
            if ideal <= (own := run.tried(plan.recipe, self._weights[start])) + margin / 2:
                continue
            self._note(start, NO_CHANGE, own)
            self._note(start, FLOAT64, ideal)
            overflowed = self.progress.overflows.any() or any(n for _, n in plan.loaded.values())
            aims = own + margin / 2, own + ENOUGH * (ideal - own)
            best = self._best(start, remedies.of_hardware(plan, bool(overflowed)), *aims)
            if overflowed and not best:
                best = self._best(start, remedies.of_range(plan), *aims)
            return (
                f"Learning fell short of float64: the {self._name} ended at {end:.3f}. In trials "
                f"of {run.samples:,} samples from the {start} weights, this chip reached {own:.3f} "
                f"and float64 {ideal:.3f}. {best or 'No single change that was tried helped.'}"
            )
        return None

    def _of_rate(self, fell: bool) -> str | None:
        plan, run = self.plan, self._run
        rows = spread(plan.rows.training, ROWS_FOR_SKILL)
        little = plan.skill(self.progress.weights, rows) <= LEARNED_LITTLE
        if not (little or fell):
            return None
        start = "last" if self._peak["epoch"] and not little else "starting"
        self._note(start, NO_CHANGE, own := run.tried(plan.recipe, self._weights[start]))
        least = max(own, self._end) + self._margin(0) / 2
        best = self._best(start, remedies.of_rate(plan.recipe, *(-1, 1)[: 1 + little]), least)
        told = best and (
            f"A trial of {run.samples:,} samples from the {start} weights reached {own:.3f}. {best}"
        )
        if not little:
            return told
        innocent = ", and float64 did no better" * (not self._is_ideal)
        return f"Little was learned{innocent}. {told or 'Another rate did not help in a trial.'}"

    def _best(
        self, start: str, changes: Iterable[remedies.Remedy], least: float, enough: float = math.inf
    ) -> str | None:
        """The change that helped most, if any got beyond `least`."""
        best = None
        for words, recipe in changes:
            self._note(start, words, score := self._run.tried(recipe, self._weights[start]))
            if score > max(least, 0):
                best, least = f"{words[0].upper()}{words[1:]}: that reached {score:.3f}.", score
                least += self._margin(0) / 2  # a likelier change is not to lose by chance
            if best and score >= enough:
                break
        return best

    def _note(self, start: str, change: str, score: float) -> None:
        self.trials.append(Trial(change, start, self._run.samples, score))
