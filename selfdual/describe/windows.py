"""Convolution and pooling over the last axes. Padding costs no elements."""

import math
import operator
from typing import Any

import numpy as np

from selfdual.describe import operations
from selfdual.errors import InputError
from selfdual.graph.arrays import Mask
from selfdual.graph.names import Shape
from selfdual.graph.pools import Pooling
from selfdual.graph.products import Convolution
from selfdual.graph.signals import Signals
from selfdual.graph.windows import Window
from selfdual.netlist.builder import Builder
from selfdual.rules import converters

ARRAYS_FOR_EACH_TAP = 4  # along one axis of a convolution


def slide(net: Builder, x: Signals, window: Window) -> tuple[Signals, Mask, Mask]:
    """What each window sees, as (..., *positions, taps), with two masks over those last axes:
    the places inside `x`, and the places inside `x` or its padding."""
    rank, counts = len(window.kernel), window.counts(x.shape)
    spans = [window.span(axis, size) for axis, size in enumerate(x.shape[-rank:])]
    extents = [size + sum(span[:2]) for size, span in zip(x.shape[-rank:], spans, strict=True)]
    places_seen = max(math.prod([*window.kernel, *counts]), math.prod(extents))
    net.check_room(math.prod(x.shape[:-rank]) * places_seen, "window")
    grid = np.indices((*counts, *window.kernel), sparse=True)
    places: list[Any] = [...]
    inside = padded = np.ones((), bool)
    for axis, (_, after, _) in enumerate(spans):
        size = x.shape[axis - rank]
        place = window.seen(axis, size, grid[rank + axis], grid[axis])
        inside, padded = inside & (place >= 0) & (place < size), padded & (place < size + after)
        places.append(place.clip(0, size - 1))
    seen = x[tuple(places)].reshape(*x.shape[:-rank], *counts, -1)
    return seen, inside.reshape(*counts, -1), padded.reshape(*counts, -1)


def convolve(
    net: Builder,
    x: Signals,
    weight: Signals,
    bias: Signals | None = None,
    *,
    window: Window,
    groups: int = 1,
    spreads_to: Shape | None = None,
) -> Signals:
    """`x` is (..., channels, *positions), and `weight` (outputs, channels / groups, *kernel).

    With `spreads_to` it is transposed: the window slides over a result with those positions.
    """
    rank, (outputs, each) = len(window.kernel), weight.shape[:2]
    if x.ndim <= rank or x.shape[-rank - 1] != each * groups:
        raise InputError(
            f"It takes {each * groups} channel(s) followed by {rank} axes, but gets shape "
            f"{x.shape}. Change the layer's size, or reshape what it gets."
        )
    counts = x.shape[-rank:] if spreads_to else window.counts(x.shape)
    net.check_room(
        max(map(operator.mul, window.kernel, counts, strict=True)) * ARRAYS_FOR_EACH_TAP, "window"
    )
    return net.sum_of_products(
        Convolution(window, spreads_to),
        weight.reshape(groups, outputs // groups, *weight.shape[1:]),
        x.reshape(*x.shape[: -rank - 1], groups, 1, each, *x.shape[-rank:]),
        None if bias is None else bias.reshape(outputs, *(1,) * rank),
    )


def max_pool(net: Builder, x: Signals, window: Window) -> Signals:
    seen, inside, _ = slide(net, x, window)
    largest = operations.tournament(net, converters.maximum, seen, inside)
    return net.pooled(Pooling.max, window, x, largest)


def average_pool(net: Builder, x: Signals, window: Window, count_padding: bool) -> Signals:
    seen, inside, padded = slide(net, x, window)
    counts = (padded if count_padding else inside).sum(-1)
    shares = 1 / np.maximum(counts if np.ptp(counts) else counts.max(), 1)
    means = net.synapse(net.constant(shares), operations.total(net, seen, inside))
    return net.pooled(Pooling.padded_mean if count_padding else Pooling.mean, window, x, means)
