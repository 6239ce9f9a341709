"""Which rows are held out, and in which order the others reach the chip."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from selfdual.errors import InputError

type Rows = NDArray[np.int64]

SPLIT, SHUFFLE = 2, 3  # keep these draws apart from others that use the seed
SAMPLES_PER_BLOCK = 2**14


def split(classes: NDArray[np.intp], share: float, seed: int) -> tuple[Rows, Rows]:
    """The training rows and the held-out ones. Each class gives its share."""
    count = len(classes)
    held = max(round(share * count), 1) if share else 0
    if held >= count:
        raise InputError(
            f"Holding out {share:g} of {count:,} row(s) leaves none to train on. "
            "Give more rows, or a test share of 0."
        )
    if not held:
        return np.arange(count), np.arange(0)
    rows = np.random.default_rng([seed, SPLIT]).permutation(count)
    place, sizes = np.empty(count), np.bincount(classes)
    within = np.arange(count) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    place[np.argsort(classes[rows], kind="stable")] = (within + 0.5) / np.repeat(sizes, sizes)
    rows = rows[np.argsort(place, kind="stable")]
    return np.sort(rows[held:]), np.sort(rows[:held])


def spread(rows: Rows, count: int) -> Rows:
    """At most `count` of the rows: always the same ones, and from all over the data."""
    return np.random.default_rng(0).choice(rows, min(count, len(rows)), replace=False)


@dataclass
class Order:
    """The rows of all epochs in a line. Any stretch can be had without those before it."""

    rows: Rows
    seed: int | None  # None keeps the data's own order

    def __post_init__(self) -> None:
        # Short epochs are shuffled many at a time, since each call has its cost.
        self._unshuffled = np.tile(self.rows, (max(SAMPLES_PER_BLOCK // len(self.rows), 1), 1))
        self._latest = -1, self._unshuffled

    def between(self, start: int, stop: int) -> Rows:
        size = self._unshuffled.size
        blocks = range(start // size, (stop - 1) // size + 1)
        parts = [self._block(b)[max(start - b * size, 0) : stop - b * size] for b in blocks]
        return np.concatenate(parts)

    def _block(self, number: int) -> Rows:
        if self.seed is not None and self._latest[0] != number:
            rng = np.random.default_rng([self.seed, SHUFFLE, number])
            self._latest = number, rng.permuted(self._unshuffled, axis=1)
        return self._latest[1].reshape(-1)
