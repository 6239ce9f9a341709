"""A rule's partial derivatives against finite differences of its value."""

from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from selfdual.rules.program import CHOICES, Program
from selfdual.rules.rule import DEFAULT_DOMAIN, Rule
from selfdual.rules.thresholds import around_thresholds

TOLERANCE = 1e-6
POINTS = 500
STEPS = (1e-5, 1e-7, 1e-3)  # a steep function needs a short step, and a large one a long step
# A derivative that is within this factor of the differences' rounding noise is judged as if it
# were that large, so that a vanishing one raises no alarm.
NOISE_MARGIN = 1e8
EPSILON = np.finfo(float).eps
# A function is smoothed over these shares of its domain; over wider ones only if it is flat so far.
WIDTHS, WIDER = 2.0 ** np.arange(-9, -1), 2.0 ** np.arange(-1, 16)
MOST_UPHILL = 0.25  # of an approximate slope's weight; published surrogates have small such lobes


class Slopes(NamedTuple):
    """Along one operand through the worst point, for a plot."""

    operand: str
    at: float
    x: Any
    value: Any
    declared: Any
    measured: Any


class Finding(NamedTuple):
    """The worst disagreement with finite differences, as a share of the derivative's size."""

    subject: str
    error: float
    approximate: bool = False
    where: str = ""
    checked: str = ""  # over which range
    uphill: bool = False  # whether an approximate slope points the wrong way
    slopes: Slopes | None = None

    @property
    def passed(self) -> bool:
        excused = self.approximate and np.isfinite(self.error) and not self.uphill
        return bool(self.error <= TOLERANCE or excused)

    @property
    def verdict(self) -> str:
        return "FAILED" if not self.passed else "approximate" if self.approximate else "ok"

    @property
    def fault(self) -> str:
        what = "points uphill" if self.uphill else "disagrees"
        return f"{self.subject}: the derivative {what}, taken {self.where}."


def check_rule(rule: Rule, seed: int = 0, operands: int | None = None) -> Finding:
    """By all operands, or by the first so many."""
    with np.errstate(all="ignore"):
        return _Check(rule, np.random.default_rng(seed)).finding(slice(operands))


class _Check:
    """Arrays are by (operand, point)."""

    def __init__(self, rule: Rule, rng: np.random.Generator) -> None:
        self.rule, self._partials = rule, Program.of(rule.operands, *rule.partials)
        domains = np.array([rule.domain.get(name, DEFAULT_DOMAIN) for name in rule.operands])
        low, high = domains.T[..., None]
        self.span, self.unit = high - low, np.minimum(high - low, 1)
        usual = rng.uniform(low, high, (len(rule.operands), POINTS))
        more = around_thresholds(rule, usual, rng)
        # Beyond its domain, a rule need not be finite.
        sound = np.isfinite(
            [self._declared(more), self._measured(more, STEPS[0] * self._scale(more))]
        )
        self.points = np.hstack([usual, more[:, sound.all(axis=(0, 1))]])

    def finding(self, judged: slice) -> Finding:
        rule, points = self.rule, self.points
        declared, errors = self._declared(points), self._errors()[judged]
        i, j = map(int, np.unravel_index(errors.argmax(), errors.shape))
        measured, source = (
            self._measured(points, STEPS[0] * self._scale(points)),
            "differences give",
        )
        uphill = self._uphill(declared, judged) if rule.approximate else None
        if uphill:
            (i, j), measured, source = uphill, self._smoothed(points), "the smoothed function has"
        at = ", ".join(f"{n} = {x:.4g}" for n, x in zip(rule.operands, points[:, j], strict=True))
        both = f"the rule gives {declared[i, j]:.6g} and {source} {measured[i, j]:.6g}"
        where = f"by {rule.operands[i]} at {at}, {both}"
        if np.isinf(errors[i, j]):
            where += "; if that is outside its domain, set `domain`"
        ranges = zip(rule.operands, points.min(axis=1), points.max(axis=1), strict=True)
        checked = ", ".join(f"{name} from {low:.2g} to {high:.2g}" for name, low, high in ranges)
        told = rule.approximate, where, checked, bool(uphill), self._slopes(i, j)
        return Finding(rule.name, float(errors.max()), *told)

    def _errors(self) -> Any:
        points, declared = self.points, self._declared(self.points)
        scale, registers = self._scale(points), self.rule.program.registers(list(points))
        measured = np.array([self._measured(points, step * scale) for step in STEPS])
        # Far out, or close to 0, the rule may bend on another scale than its operand's.
        others = np.array([self._measured(points, STEPS[0] * x) for x in (self.unit, abs(points))])
        others[..., :POINTS] = np.nan
        measured = np.concatenate([measured, others])
        size = np.maximum(abs(measured), abs(declared))
        typical = np.nan_to_num(np.median(size[0, :, :POINTS]), nan=1.0) or 1.0
        # An operand of little effect is judged by its own size, as far as rounding allows.
        noise = EPSILON * reduce(np.fmax, map(abs, registers)) / (max(STEPS) * scale)
        own = np.fmax(np.median(size[0, :, :POINTS], axis=1, keepdims=True), NOISE_MARGIN * noise)
        errors = np.fmin.reduce(abs(measured - declared) / np.maximum(size, np.fmin(own, typical)))
        return np.where(np.isnan(errors), np.inf, errors)

    def _uphill(self, declared: Any, judged: slice) -> tuple[int, int] | None:
        """An operand and a point, if much of the slope by it is against the smoothed function's."""
        slopes = np.array([self._across(self.points, width) for width in WIDTHS])
        slopes = np.concatenate([slopes, [self._smoothed(self.points)]])
        against = (slopes * declared <= 0).all(axis=0) & (slopes[-1] != 0)
        weights = np.nan_to_num(abs(declared)) * (slopes[-1] != 0)
        shares = ((weights * against).sum(axis=1) / np.maximum(weights.sum(axis=1), 1e-300))[judged]
        if shares[i := int(shares.argmax())] <= MOST_UPHILL:
            return None
        return i, int((weights * against)[i].argmax())

    def _smoothed(self, points: Any) -> Any:
        """The slope over a twelfth of the domain or so, or over more until it is not 0."""
        found = np.zeros_like(points)
        for width in (*WIDTHS[-3:], *WIDER):
            found = np.where(found, found, self._across(points, width))
        return found

    def _across(self, points: Any, width: float) -> Any:
        return np.nan_to_num(self._measured(points, width * self.span, held=False), False, 0, 0, 0)

    def _declared(self, points: Any) -> Any:
        return np.array([each + np.zeros(points.shape[1]) for each in self._partials(*points)])

    def _scale(self, points: Any) -> Any:
        """Of which a step is a share."""
        return np.maximum(abs(points), self.unit)

    def _measured(self, points: Any, steps: Any, held: bool = True) -> Any:
        """If `held`, each point keeps its side of every kink, so that kinks raise no alarm."""
        program, found = self.rule.program, np.empty_like(points)
        registers = program.registers(list(points))
        choices = {i: registers[i] for i in program.made_by(CHOICES) if held}
        for i, move in enumerate(np.eye(len(points))[..., None] * steps):
            ends = points + move, points - move
            up, down = (program.registers(list(x), choices)[program.results[0]] for x in ends)
            found[i] = (up - down) / (ends[0][i] - ends[1][i])
        return found

    def _slopes(self, i: int, j: int) -> Slopes:
        rule, x = self.rule, np.linspace(self.points[i].min(), self.points[i].max(), 801)
        line = np.repeat(self.points[:, j : j + 1], len(x) + 1, axis=1)
        line[i] = x = np.sort(np.append(x, self.points[i, j]))
        steps = STEPS[0] * self._scale(line)
        measured = self._smoothed(line) if rule.approximate else self._measured(line, steps)
        curves = rule(*line), self._declared(line)[i], measured[i]
        return Slopes(rule.operands[i], float(self.points[i, j]), x, *curves)
