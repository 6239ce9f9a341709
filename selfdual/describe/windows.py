"""Convolution and pooling over the last axes, fully unrolled. Padding costs no elements."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from selfdual.describe import operations
from selfdual.errors import InputError
from selfdual.netlist.builder import Builder, Signals
from selfdual.netlist.netlist import Mask
from selfdual.rules import converters

# For each axis, the padding before and after. "same" puts an odd one after, "same_lower" before.
type Padding = Sequence[tuple[int, int]] | str


@dataclass(frozen=True)
class Window:
    kernel: Sequence[int]
    stride: Sequence[int]
    dilation: Sequence[int]
    padding: Padding
    ceil: bool = False  # keep a last window that hangs over the edge

    def __post_init__(self) -> None:
        sizes = (*self.kernel, *self.stride, *self.dilation)
        if min(sizes) < 1 or (not isinstance(self.padding, str) and np.min(self.padding) < 0):
            raise InputError("Kernel, stride and dilation must be at least 1, and padding 0.")

    def slide(self, net: Builder, x: Signals) -> tuple[Signals, Mask, Mask]:
        """What each window sees, as (..., *kernel, *positions), with two masks over those axes:
        the places inside `x`, and the places inside `x` or its padding."""
        rank = len(self.kernel)
        if x.ndim < rank:
            raise InputError(f"It slides over {rank} axes, but gets shape {x.shape}.")
        spans = [self._span(axis, size) for axis, size in enumerate(x.shape[-rank:])]
        counts = [count for _, _, count in spans]
        if min(counts) < 1:
            raise InputError(
                f"A kernel of {tuple(self.kernel)} does not fit in shape {x.shape}. "
                "Use a smaller kernel, or padding."
            )
        extents = [size + sum(span[:2]) for size, span in zip(x.shape[-rank:], spans, strict=True)]
        places_seen = max(math.prod([*self.kernel, *counts]), math.prod(extents))
        net.check_room(math.prod(x.shape[:-rank]) * places_seen, "window")
        grid = np.indices((*self.kernel, *counts), sparse=True)
        places: list[Any] = [...]
        inside = padded = np.ones((), bool)
        for axis, (before, after, _) in enumerate(spans):
            size = x.shape[axis - rank]
            place = grid[axis] * self.dilation[axis] + grid[rank + axis] * self.stride[axis]
            place -= before
            inside, padded = inside & (place >= 0) & (place < size), padded & (place < size + after)
            places.append(place.clip(0, size - 1))
        return x[tuple(places)], inside, padded

    def _span(self, axis: int, size: int) -> tuple[int, int, int]:
        """The padding before and after an axis, and the number of windows along it."""
        reach, stride = (self.kernel[axis] - 1) * self.dilation[axis] + 1, self.stride[axis]
        if isinstance(self.padding, str):
            needed = max((size - 1) // stride * stride + reach - size, 0)
            before = (needed + (self.padding == "same_lower")) // 2
            after = needed - before
        else:
            before, after = self.padding[axis]
        count = (size + before + after - reach + (stride - 1) * self.ceil) // stride + 1
        return before, after, count - (self.ceil and (count - 1) * stride >= size + before)


def convolve(
    net: Builder,
    x: Signals,
    weight: Signals,
    bias: Signals | None = None,
    *,
    window: Window,
    groups: int = 1,
) -> Signals:
    """`x` is (..., channels, *positions), and `weight` (outputs, channels / groups, *kernel)."""
    rank, (outputs, each) = len(window.kernel), weight.shape[:2]
    if x.ndim <= rank or x.shape[-rank - 1] != each * groups:
        raise InputError(
            f"It takes {each * groups} channel(s) followed by {rank} axes, but gets shape "
            f"{x.shape}. Change the layer's size, or reshape what it gets."
        )
    seen, inside, _ = window.slide(net, x)
    outer, positions = x.shape[: -rank - 1], seen.shape[-rank:]
    net.check_room(2 * seen.size // groups * outputs, "synapse")
    seen = seen.reshape(*outer, groups, each, *inside.shape)
    if groups > 1:
        seen = np.repeat(seen, outputs // groups, axis=len(outer))
    products = operations.multiply(net, weight.reshape(weight.shape + (1,) * rank), seen)
    terms = products.reshape(*outer, outputs, -1, math.prod(positions)).swapaxes(-1, -2)
    present = np.tile(inside.reshape(-1, math.prod(positions)).T, each)
    return operations.total(
        net,
        terms.reshape(*outer, outputs, *positions, -1),
        present.reshape(*positions, -1),
        None if bias is None else bias.reshape(outputs, *(1,) * rank),
    )


def max_pool(net: Builder, x: Signals, window: Window) -> Signals:
    seen, inside, _ = (_kernel_last(each, window) for each in window.slide(net, x))
    return operations.tournament(net, converters.maximum, seen, inside)


def average_pool(net: Builder, x: Signals, window: Window, count_padding: bool) -> Signals:
    seen, inside, padded = (_kernel_last(each, window) for each in window.slide(net, x))
    counts = (padded if count_padding else inside).sum(-1)
    shares = 1 / np.maximum(counts if np.ptp(counts) else counts.max(), 1)
    return net.synapse(net.constant(shares), operations.total(net, seen, inside))


def _kernel_last(array: np.ndarray, window: Window) -> np.ndarray:
    rank = len(window.kernel)
    flat = array.reshape(*array.shape[: -2 * rank], -1, *array.shape[-rank:])
    return np.moveaxis(flat, -rank - 1, -1)
