"""Stacks runs of one length at even strides into *blocks*, such as the rows of a dense layer."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from selfdual.graph.arrays import Indices

COLUMNS = "out", "a", "b", "key"
BLOCK = np.dtype(
    [
        (name, np.int32)
        for name in ("runs", "length", "gain", *COLUMNS, *(f"{each}_stride" for each in COLUMNS))
    ]
)
MOST_WORDS = 8192  # a block stays in the cache while the samples of a batch pass over it


def stack(table: Indices, first: NDArray[np.intp], shared: int) -> tuple[NDArray[Any], Any]:
    """The blocks of a table of runs, and the block that each of the `first` runs begins.

    A block's `gain` is the number of operations before it.
    """
    steps = np.diff(table, axis=0, prepend=table[:1])
    changes_side = np.diff(table[:, 1:4] < shared, axis=0, prepend=False).any(axis=1)
    follows = (steps[:, 0] == 0) & ~changes_side
    follows[first] = False
    steady = follows & ~np.diff(steps, axis=0, prepend=steps[:1]).any(axis=1)
    # A block's second run has no earlier step to match.
    joins = steady | (follows & np.append(steady[1:], False) & ~np.append(False, steady[:-1]))
    index, lengths = np.arange(len(table)), table[:, 0]
    within = index - np.maximum.accumulate(index * ~joins)
    starts = np.flatnonzero(within % np.maximum(MOST_WORDS // lengths, 1) == 0)
    strides = steps[np.minimum(starts + 1, len(table) - 1), 1:]
    sizes = (
        np.diff(starts, append=len(table)),
        lengths[starts],
        (np.cumsum(lengths) - lengths)[starts],
    )
    blocks = np.column_stack([*sizes, table[starts, 1:], strides]).astype(np.int32, order="C")
    return blocks.view(BLOCK)[:, 0], np.searchsorted(starts, first)
