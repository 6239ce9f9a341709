"""A feed's entries, in classes that see the same values on every side.

A convolution has billions of entries, but few ways in which they differ. Each axis is sorted into
classes by itself, so the work follows the axes' lengths and not their product.
"""

import math
from collections.abc import Iterable, Sequence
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
        _slices(np.moveaxis(x, axis, 0), index)
        for side, index in zip(varying, indexes, strict=True)
        for x in side
    ]
    keys = labels(columns) if columns else np.zeros(length, int)
    if onto is None or size == 1:
        return _Axis(one_of_each(keys), np.bincount(keys))

    # Indexes are alike if they have the same classes of entries, each as often.
    pairs = labels([indexes[onto], keys])
    entries, counts = one_of_each(pairs), np.bincount(pairs)
    owners = indexes[onto][entries]
    turn = np.arange(len(owners)) - np.searchsorted(owners, owners)
    table = np.zeros((size, turn.max() + 1), np.int64)
    table[owners, turn] = 1 + labels([keys[entries], counts])
    kinds = labels([_slices(table, slice(None))])
    chosen = one_of_each(kinds)[kinds[owners]] == owners
    return _Axis(entries[chosen], counts[chosen], kinds[owners[chosen]], kinds)


def _slices(tensor: Compact, index: Any) -> Any:
    """A number for each of these slices along the first axis, equal where they are."""
    table = np.ascontiguousarray(tensor).reshape(len(tensor), -1)
    if table.shape[1] == 1:
        return table[index, 0]
    return np.unique(table.view(f"V{table[0].nbytes}").ravel(), return_inverse=True)[1][index]


def labels(columns: Iterable[Compact]) -> Compact:
    """Numbers from 0 up for the rows of whole numbers, in their order, and equal where they are."""
    keys: Any = 0
    span = 1
    for column in columns:
        low = int(column.min())
        if span * (own := int(column.max()) - low + 1) > 4 * len(column) and span > 1:
            span = int((keys := _ranks(keys, span)).max()) + 1
        keys, span = keys * own + (column - np.int64(low)), span * own
    return _ranks(keys, span)


def one_of_each(labelled: Compact) -> Compact:
    """A place for each label."""
    places = np.empty(labelled.max() + 1, int)
    places[labelled] = np.arange(len(labelled))
    return places


def _ranks(keys: Compact, span: int) -> Compact:
    if span > 4 * len(keys):
        return np.unique(keys, return_inverse=True)[1]
    return (np.cumsum(np.bincount(keys) > 0) - 1)[keys]  # much faster than sorting
