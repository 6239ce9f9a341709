"""A network's gradient by finite differences, to judge a circuit's by."""

from functools import cache

import numpy as np

from selfdual.graph.arrays import Floats, Mask
from selfdual.netlist.netlist import Netlist
from selfdual.netlist.values import Choices, outputs_at
from selfdual.rules.checker import EPSILON, NOISE_MARGIN, STEPS, TOLERANCE

DIRECTIONS = 3
MOST_VALUES = 2**21  # up to this many variables × elements, each variable is moved on its own
FINE_STEPS = (1e-9, 1e-11, 1e-13)  # for a tiny weight that a large one makes up for


class Differences:
    """The gradient of Σ backward·outputs at a point: the flat inputs, then the parameters.

    Every ReLU and maximum keeps the choice that it made at the point, and an approximate element
    is replaced by the slope that it declares.
    """

    def __init__(self, netlist: Netlist, point: Floats, variables: Mask, seed: int) -> None:
        self.netlist, self.point, self.variables = netlist, point, variables
        self._choices: Choices = {}
        self.outputs = outputs_at(netlist, point, self._choices)
        count = int(np.count_nonzero(variables))
        self.is_complete = count * len(netlist.place) <= MOST_VALUES
        self._directions = np.zeros((count if self.is_complete else DIRECTIONS, len(point)))
        drawn = (DIRECTIONS, count)
        moves = (
            np.eye(count) if self.is_complete else np.random.default_rng(seed).normal(size=drawn)
        )
        self._directions[:, variables] = moves * np.maximum(abs(point[variables]), 1)
        self._slopes = cache(self._slopes_at)

    def error(self, gradient: Floats, backward: Floats) -> float:
        """How far `gradient` is off, as a share of its size."""
        declared, least = self._directions @ gradient, np.inf
        for step in STEPS + FINE_STEPS:
            with np.errstate(all="ignore"):
                measured = self._slopes(step) @ backward
                noise = EPSILON * (abs(self.outputs) @ abs(backward))
                floor = np.maximum(NOISE_MARGIN * noise / STEPS[0], np.finfo(float).tiny)
                # A fine step can be lost in rounding, and must not then vouch for a gradient of 0.
                off = abs(measured - declared).max(initial=0) + noise / step * (step in FINE_STEPS)
                size = np.abs(measured).max(initial=0)
                least = float(np.fmin(least, off / np.fmax(size, floor)))
            if least <= TOLERANCE / 10:
                break
        return least

    def _slopes_at(self, step: float) -> Floats:
        def moved(move: Floats) -> Floats:
            return outputs_at(self.netlist, self.point + move, self._choices)

        together = [self._directions] if self.is_complete else self._directions[:, None]
        return np.concatenate([moved(step * d) - moved(-step * d) for d in together]) / (2 * step)
