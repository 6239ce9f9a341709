"""Whether a run fell short, and which change helped when it was tried."""

from collections.abc import Iterable
from typing import NamedTuple

from selfdual.graph.arrays import Floats
from selfdual.training import remedies
from selfdual.training.loop import Loop, Progress
from selfdual.training.trials import Trials

# How far below counts as well below. A few rows always make a difference by chance.
MARGINS, ROWS_BY_CHANCE = {"accuracy": 0.02, "r2": 0.05}, 2.5
LEARNED_LITTLE = 0.3  # a skill, which is 1 for no errors and 0 for the best constant answer
NO_CHANGE, FLOAT64 = "none", "float64, with no imperfections"


class Trial(NamedTuple):
    change: str
    start: str  # whose weights it began with
    samples: int
    score: float  # accuracy or r², on held-out rows if there are any


class Advice:
    """`text` is None if the run did well."""

    def __init__(self, loop: Loop, progress: Progress) -> None:
        plan = self.plan = loop.plan
        self.progress, self.trials, self.text = progress, list[Trial](), None
        if not (name := plan.scorer.headline):
            return
        self._run, self._loop = Trials(plan), loop
        self._name = f"{'held-out' if len(plan.rows.test) else 'training'} {name}"
        self._margin = max(MARGINS[name], ROWS_BY_CHANCE / len(self._run.rows) * (name != "r2"))
        self._weights: dict[str, Floats] = {
            "last": plan.chip.arithmetic.decode(progress.learned.parameters),
            "starting": plan.netlist.flat_parameters(),
        }
        fall = self._fall(name)
        told = None if plan.recipe.hardware.is_ideal else self._of_hardware(name)
        told = told or self._of_rate(bool(fall))
        self.text = " ".join(filter(None, [fall, told])) or None

    def _fall(self, name: str) -> str | None:
        progress, key = self.progress, f"{'test' if len(self.plan.rows.test) else 'train'}_{name}"
        peak = max(progress.points, key=self._skill)
        # Where the best weights were kept, only a chip's own decline is still worth a word.
        end = progress.kept if self.plan.recipe.hardware.is_ideal else progress.history[-1]
        if not peak[key] - min(end[key], progress.kept[key]) > self._margin:
            return None
        when = f"after epoch {peak['epoch']:,}" if peak["epoch"] else "at the start"
        ended = min(end[key], progress.kept[key])
        return f"The {self._name} was {peak[key]:.3f} {when}, and ended at {ended:.3f}."

    def _of_hardware(self, name: str) -> str | None:
        plan, run = self.plan, self._run
        final = self._final(name)
        for start in self._weights if final < 1 - self._margin else ():
            if (ideal := run.tried(run.ideal, self._weights[start])) <= final + self._margin:
                continue
            if ideal <= (own := run.tried(plan.recipe, self._weights[start])) + self._margin / 2:
                continue
            self._note(start, (NO_CHANGE, own), (FLOAT64, ideal))
            overflowed = self.progress.overflows.any() or any(n for _, n in plan.loaded.values())
            best = self._best(start, own, remedies.of_hardware(plan, bool(overflowed)))
            return (
                f"Learning fell short of float64: the {self._name} is {final:.3f}. In trials of "
                f"{run.samples:,} samples from the {start} weights, this chip reached {own:.3f} "
                f"and float64 {ideal:.3f}. {best or 'No single change that was tried helped.'}"
            )
        return None

    def _of_rate(self, fell: bool) -> str | None:
        plan, progress = self.plan, self.progress
        little = plan.skill(progress.weights, self._loop.latest_rows(progress)) <= LEARNED_LITTLE
        if not (little or fell):
            return None
        start = (
            "starting" if little or not max(progress.points, key=self._skill)["epoch"] else "last"
        )
        own = self._run.tried(plan.recipe, self._weights[start])
        self._note(start, (NO_CHANGE, own))
        best = self._best(start, own, remedies.of_rate(plan.recipe, *(-1, 1)[: 1 + little]))
        trial = (
            f"A trial of {self._run.samples:,} samples from the {start} weights reached {own:.3f}."
        )
        if not little:
            return best and f"{trial} {best}"
        ideal = plan.recipe.hardware.is_ideal
        opening = "Little was learned" + ", and float64 did no better" * (not ideal)
        return f"{opening}. " + (f"{trial} {best}" if best else "Another rate did not help either.")

    def _skill(self, point: dict[str, float]) -> float:
        rows = "test" if len(self.plan.rows.test) else "train"
        return point[f"{rows}_{self.plan.scorer.headline}"]

    def _final(self, name: str) -> float:
        """On the rows that trials are judged by."""
        plan, progress = self.plan, self.progress
        if len(self._run.rows) == len(plan.rows.test):
            return min(progress.kept[f"test_{name}"], progress.history[-1][f"test_{name}"])
        return self._run.score(plan.recipe, self._weights["last"])

    def _best(self, start: str, own: float, changes: Iterable[remedies.Remedy]) -> str | None:
        tried = [(words, self._run.tried(each, self._weights[start])) for words, each in changes]
        self._note(start, *tried)
        words, score = max(tried, key=lambda each: each[1], default=("", own))
        if not score > own + self._margin / 2:
            return None
        return f"{words[0].upper()}{words[1:]}: that reached {score:.3f}."

    def _note(self, start: str, *scores: tuple[str, float]) -> None:
        self.trials += (Trial(words, start, self._run.samples, score) for words, score in scores)
