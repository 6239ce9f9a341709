"""The forms of sums of products. Each says how its two factors are joined to its result."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from selfdual.graph.arrays import Indices
from selfdual.graph.names import Shape
from selfdual.graph.windows import Window


class Joining(NamedTuple):
    """The parts of a feed, with the shapes that its products and its sums are named by."""

    result: Shape
    listed: Mapping[int, tuple[Indices, ...]]
    places: tuple[Indices, ...]
    products: Shape
    sums: Shape


@dataclass(frozen=True)
class Dense:
    """The factors broadcast, and their last axis is summed."""

    terms_first: bool = False  # whether the products are numbered with their last two axes swapped

    def join(self, a: Shape, b: Shape) -> Joining:
        *sums, terms = shape = np.broadcast_shapes(a, b)
        if not self.terms_first:
            return Joining((*sums, 1), {}, _places(shape), shape, shape[:-1])
        *outer, term, sum_ = _places(swapped := (*sums[:-1], terms, sums[-1]))
        return Joining((*sums, 1), {}, (*outer, sum_, term), swapped, shape[:-1])


@dataclass(frozen=True, eq=False)
class Sparse:
    """A flat matrix and (..., columns), with a product only at these rows and columns."""

    shape: Shape
    rows: Indices
    columns: Indices

    def join(self, weight: Shape, x: Shape) -> Joining:
        entries = self.rows * self.shape[1] + self.columns, self.columns, self.rows
        products, sums = (*x[:-1], len(self.rows)), (*x[:-1], self.shape[0])
        return Joining(sums, {len(x) - 1: entries}, _places(products), products, sums)


@dataclass(frozen=True)
class Convolution:
    """(..., groups, outputs of each, channels of each, *kernel), and an image whose channels are
    (groups, 1, channels of each). Padding takes no products."""

    window: Window
    # If it is transposed, its result's last axes, over which the window then slides.
    spreads_to: Shape | None = None

    def join(self, weight: Shape, x: Shape) -> Joining:
        window, rank = self.window, len(self.window.kernel)
        *outer, groups, outputs, channels = np.broadcast_shapes(weight[:-rank], x[:-rank])
        sizes, counts = (self.spreads_to, x[-rank:]) if self.spreads_to else (x[-rank:], None)
        counts = counts or window.counts(x)
        steps = _places((*outer, groups, outputs, channels, *window.kernel, *counts))
        listed, places = {}, list(steps[: -2 * rank])
        for axis, size in enumerate(sizes):
            seen = window.seen(axis, size, *np.ogrid[: window.kernel[axis], : counts[axis]])
            tap, own = np.nonzero((seen >= 0) & (seen < size))
            ends: Any = (own, seen[tap, own]) if self.spreads_to else (seen[tap, own], own)
            listed[len(places)] = tap, *ends
            places.append(steps[axis - 2 * rank][tap] + steps[axis - rank][own])
        last = self.spreads_to or counts
        products = (*outer, groups * outputs, channels, *window.kernel, *counts)
        sums = (*outer, groups * outputs, *last)
        return Joining((*outer, groups, outputs, 1, *last), listed, tuple(places), products, sums)


type Form = Dense | Sparse | Convolution


def _places(shape: Shape) -> tuple[Any, ...]:
    return tuple(np.arange(size) * math.prod(shape[axis + 1 :]) for axis, size in enumerate(shape))
