"""In which order the training rows reach the chip."""

from dataclasses import dataclass

import numpy as np

from selfdual.data.holding_out import Rows

SHUFFLE = 3  # keeps this draw apart from others that use the seed
SAMPLES_PER_BLOCK = 2**14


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
