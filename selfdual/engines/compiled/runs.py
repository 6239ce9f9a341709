"""Cuts streams into *runs*, in which each operand stays put, moves on by one, or is listed.

This is where a dense layer's rows and a sparse layer's index lists are found.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from selfdual.graph.arrays import Indices

STAYS, MOVES, LISTED, ABSENT = range(4)
# Below these mean lengths, a list is faster than runs.
SHORTEST_WRITTEN_RUN, SHORTEST_READ_RUN = 3, 8


class Runs(NamedTuple):
    table: Indices  # (run, [count, start of each column]); a listed column starts in `lists`
    lists: Indices
    first: NDArray[np.intp]  # of each stream's runs
    sizes: NDArray[np.intp]  # how many runs each stream has
    modes: NDArray[np.intp]  # (column, stream)


def cut(columns: Sequence[Indices], sizes: NDArray[np.intp]) -> Runs:
    """`columns` run through all streams, which have these sizes. The first one is written to."""
    firsts = np.cumsum(sizes) - sizes
    begins = np.zeros(len(columns[0]), bool)
    begins[firsts] = True
    modes = np.empty((len(columns), len(sizes)), np.intp)
    for i, column in enumerate(columns):
        step = np.diff(column, prepend=column[:1])
        breaks = [(step != stride) & ~begins for stride in (STAYS, MOVES)]
        counts = np.array([np.add.reduceat(each, firsts, dtype=np.int32) for each in breaks])
        shortest = SHORTEST_READ_RUN if i else SHORTEST_WRITTEN_RUN
        listed = (counts.min(axis=0) + 0.5) * shortest > np.maximum(sizes, shortest)
        modes[i] = np.where(listed, LISTED, counts.argmin(axis=0))
        for stride, each in enumerate(breaks):
            begins |= each & np.repeat(modes[i] == stride, sizes)

    starts = np.flatnonzero(begins)
    table = np.column_stack([np.diff(starts, append=len(begins)), *(c[starts] for c in columns)])
    first = np.searchsorted(starts, firsts)
    count, lists = np.diff(first, append=len(starts)), [np.empty(0, np.int32)]
    for i, column in enumerate(columns):
        if (listed := modes[i] == LISTED).any():
            own = np.repeat(listed, count)
            table[own, i + 1] = sum(map(len, lists)) + np.cumsum(table[own, 0]) - table[own, 0]
            lists.append(column[np.repeat(listed, sizes)])
    return Runs(table.astype(np.int32), np.concatenate(lists), first, count, modes)


def matrix_product(table: Indices, modes: Sequence[int], shared: int, width: int) -> list[int]:
    """If these runs, over several samples, are C[p, q] += Σ A[p, k]·B[k, q], that product.

    It is the sizes along p, q and k, with 0 for the samples; then each of C, A and B as its start
    and its two strides. If they are not, it is empty.
    """
    count, *starts = table[0, :4].tolist()
    steps = np.diff(table[:, :4], axis=0)
    if LISTED in modes or not len(steps) or steps[0, 0] or (steps != steps[0]).any():
        return []
    if ((table[0, 1:4] < shared) != (table[-1, 1:4] < shared)).any():
        return []  # only some of an operand's rows move from sample to sample
    # The axes are: from run to run, along a run, from sample to sample.
    strides = np.array([steps[0, 1:], modes, [width * (start >= shared) for start in starts]]).T
    still = strides == 0
    if (still.sum(axis=0) != 1).any() or (still.sum(axis=1) != 1).any():
        return []
    k = int(still[0].argmax())
    q = 2 if k == 1 else 1
    p, sizes = 3 - k - q, (len(table), count, 0)
    a, b = (1, 2) if still[1, q] else (2, 1)
    c_row, a_row, b_row = strides[0, [p, q]], strides[a, [p, k]], strides[b, [k, q]]
    return [sizes[p], sizes[q], sizes[k], starts[0], *c_row, starts[a], *a_row, starts[b], *b_row]
