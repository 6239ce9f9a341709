"""Nested counters, and the addresses that follow them."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from selfdual.graph.names import Shape

NOWHERE = -1


class Loops(NamedTuple):
    """One place a tick, with `rest` idle ticks after each round of the last `inner` axes."""

    lengths: Shape
    inner: int = 0
    rest: int = 0

    @property
    def places(self) -> int:
        return math.prod(self.lengths)

    @property
    def tick_steps(self) -> Shape:
        steps, ticks = [], 1
        for turn, length in enumerate(reversed(self.lengths)):
            ticks += self.rest * (turn == self.inner)
            steps.append(ticks)
            ticks *= length
        return tuple(reversed(steps))

    @property
    def ticks(self) -> int:
        """From the first place to the last, with both."""
        return 1 + sum(
            (n - 1) * step for n, step in zip(self.lengths, self.tick_steps, strict=True)
        )


class Visits(NamedTuple):
    """The cells that an address reaches, in turn. Each is left `lasting` ticks later."""

    cells: NDArray[np.int64]
    ticks: NDArray[np.int64]
    lasting: int


@dataclass(frozen=True, eq=False)
class Address:
    """A number for each place in some loops: by even steps if it can be, or else from a table."""

    first: int
    steps: Shape
    table: NDArray[Any] | None = None  # flat; it may hold NOWHERE

    @classmethod
    def of(cls, numbers: NDArray[Any]) -> Address:
        first, corner = int(numbers.flat[0]), np.eye(numbers.ndim, dtype=int)
        steps = tuple(
            int(numbers[tuple(index)]) - first if length > 1 else 0
            for index, length in zip(corner, numbers.shape, strict=True)
        )
        if numbers.min() >= 0 and np.array_equal(numbers, _stepped(first, steps, numbers.shape)):
            return cls(first, steps)
        return cls(0, (), numbers.ravel())

    @classmethod
    def counting(cls, lengths: Shape) -> Address:
        return cls(0, Loops(lengths).tick_steps)

    def span(self, loops: Loops) -> tuple[int, int]:
        """Its least and its greatest number."""
        if self.table is not None:
            return int(self.table.min()), int(self.table.max())
        ends = [(n - 1) * step for n, step in zip(loops.lengths, self.steps, strict=True)]
        return self.first + sum(min(e, 0) for e in ends), self.first + sum(max(e, 0) for e in ends)

    def numbers(self, loops: Loops) -> NDArray[Any]:
        if self.table is not None:
            return self.table.reshape(loops.lengths)
        return _stepped(self.first, self.steps, loops.lengths)

    def visits(self, loops: Loops) -> Visits:
        if self.table is not None:
            real, ticks = self.table >= 0, _stepped(0, loops.tick_steps, loops.lengths).ravel()
            return Visits(self.table[real], ticks[real], 0)
        # Along an axis where it stands still, only the first and the last visit matter.
        moving = tuple(n if step else 1 for n, step in zip(loops.lengths, self.steps, strict=True))
        cells, ticks = (
            _stepped(self.first, self.steps, moving),
            _stepped(0, loops.tick_steps, moving),
        )
        return Visits(cells.ravel(), ticks.ravel(), loops.ticks - 1 - int(ticks.flat[-1]))

    def most_visits(self, loops: Loops) -> int:
        """To any one cell."""
        cells = self.visits(loops).cells
        repeats = loops.places // len(cells) if self.table is None else 1
        return int(np.bincount(cells).max(initial=0)) * repeats


def _stepped(first: int, steps: Shape, lengths: Shape) -> NDArray[np.int64]:
    numbers = np.array(first, np.int64)
    for length, step in zip(lengths, steps, strict=True):
        numbers = np.add.outer(numbers, np.arange(length) * step)
    return numbers
