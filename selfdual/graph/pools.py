"""A pool is only trees of maxima, or sums. This record tells readers what they amount to."""

from dataclasses import dataclass
from enum import Enum

from selfdual.graph.signals import Read
from selfdual.graph.windows import Window


class Pooling(Enum):
    max = "max"
    mean = "mean"
    padded_mean = "padded_mean"  # in which the padding counts as zeros


@dataclass(frozen=True, eq=False, slots=True)
class Pool:
    how: Pooling
    window: Window
    x: Read
    result: Read  # where a window sees only one signal, its maximum is that signal
