"""A feed's entries, in classes that see the same values on every side.

A convolution has billions of entries, but few ways in which they differ. Each axis is sorted into
classes by itself, so the work follows the axes' lengths and not their product.
"""

import math
from collections.abc import Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from selfdual.graph.compact import Compact, compact
from selfdual.graph.limits import check_values
from selfdual.graph.nodes import Feed

RESULT = -1  # the last side


class _Axis(NamedTuple):
    entries: Any  # one of each class
    counts: Any
    targets: Any = 0  # the kind of index on the chosen side that each class adds to
    kinds: Any = None  # of each index on that side; None if all are alike


class Classes:
    """`sides` has some tensors for each side. `values` has them again, for each class.

    With `onto`, `counts` are for one place on that side, and `reduce` gives a value to each.
    """

    def __init__(self, feed: Feed, sides: Sequence[Sequence[Compact]], onto: int | None = None):
        self._axes = [_axis(feed, sides, onto, *each) for each in enumerate(feed.lengths)]
        self.shape = tuple(len(axis.entries) for axis in self._axes)
        check_values(math.prod(self.shape), "A layer with so many unlike synapses")
        self.values = [list(side) for side in sides]
        for number, axis in enumerate(self._axes):
            for side, index in zip(self.values, feed.indexes(number, axis.entries), strict=True):
                side[:] = (x.take(index, number) if x.shape[number] > 1 else x for x in side)

    @property
    def counts(self) -> Compact:
        return reduce(np.multiply.outer, (axis.counts for axis in self._axes), np.array(1))

    def reduce(self, how: np.ufunc, values: Any, initial: Any) -> Compact:
        """For each place on the chosen side, its classes' values brought together."""
        kinds = [axis.kinds for axis in self._axes]
        found = np.full([1 if each is None else each.max() + 1 for each in kinds], initial)
        if found.size == 1:
            found[...] = how.reduce(np.broadcast_to(values, self.shape), None, initial=initial)
            return found
        targets = (np.broadcast_to(axis.targets, len(axis.entries)) for axis in self._axes)
        how.at(found, np.ix_(*targets), np.broadcast_to(values, self.shape))
        found = compact(found)
        for number, own in enumerate(kinds):
            found = found.take(own, number) if found.shape[number] > 1 else found
        return found


def _axis(
    feed: Feed, sides: Sequence[Sequence[Compact]], onto: int | None, axis: int, length: int
) -> _Axis:
    size = 1 if onto is None else feed.shapes[onto][axis]
    varying = [[x for x in side if x.shape[axis] > 1] for side in sides]
    if not length or not (any(varying) or (size > 1 and axis in feed.listed)):
        return _Axis(np.zeros(min(length, 1), int), np.full(min(length, 1), length // (size or 1)))
    indexes = feed.indexes(axis, np.arange(length))
    columns = [
        labels(np.moveaxis(x, axis, 0))[index]
        for side, index in zip(varying, indexes, strict=True)
        for x in side
    ]
    keys = labels(np.stack(columns, 1)) if columns else np.zeros(length, int)
    if onto is None or size == 1:
        return _Axis(*np.unique(keys, return_index=True, return_counts=True)[1:])

    # Indexes are alike if they have the same classes of entries, each as often.
    _, entries, counts = np.unique(
        indexes[onto] * np.int64(length) + keys, return_index=True, return_counts=True
    )
    owners = indexes[onto][entries]
    turn = np.arange(len(owners)) - np.searchsorted(owners, owners)
    table = np.zeros((size, turn.max() + 1, 2), np.int64)
    table[owners, turn] = np.stack([keys[entries], counts], 1)
    kinds = labels(table)
    first = np.unique(kinds, return_index=True)[1][kinds[owners]] == owners
    return _Axis(entries[first], counts[first], kinds[owners[first]], kinds)


def labels(rows: Compact) -> Compact:
    """Numbers from 0 up, equal where the rows are."""
    table = np.ascontiguousarray(rows).reshape(len(rows), -1)
    whole = table if table.shape[1] == 1 else table.view(f"V{table[0].nbytes}")
    return np.unique(whole.ravel(), return_inverse=True)[1]
