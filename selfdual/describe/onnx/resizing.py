"""ONNX's Resize, one axis after another. Its weights are constants, and a 0 is no synapse."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from selfdual.errors import InputError, unknown
from selfdual.graph.arrays import Floats
from selfdual.graph.products import Dense
from selfdual.graph.signals import Signals
from selfdual.netlist.builder import Builder

NEGLIGIBLE = 1e-12  # what rounding leaves of a weight that is 0
ARRAYS_FOR_EACH_TAP = 8  # along one axis, while its weights are worked out
CROP = "tf_crop_and_resize"
NEAREST: dict[str, Any] = {
    "round_prefer_floor": lambda x: np.ceil(x - 0.5),
    "round_prefer_ceil": lambda x: np.floor(x + 0.5),
    "floor": np.floor,
    "ceil": np.ceil,
}


@dataclass(frozen=True)
class _Filter:
    mode: str = "nearest"
    nearest_mode: str = "round_prefer_floor"
    cubic_coeff_a: float = -0.75
    antialias: int = 0
    exclude_outside: int = 0

    def width(self, scale: float) -> int:
        """The taps for each centre."""
        if self.mode == "nearest":
            return 1
        return 2 * math.ceil(_choice({"linear": 1, "cubic": 2}, self.mode) / self._squeeze(scale))

    def taps(self, centres: Floats, size: int, scale: float) -> tuple[Any, Floats]:
        """For each centre, the first index that it reads, and the weights from there on."""
        if self.mode == "nearest":
            nearest = _choice(NEAREST, self.nearest_mode)(centres)
            return nearest.clip(0, size - 1).astype(int), np.ones((len(centres), 1))
        squeeze, reach = self._squeeze(scale), self.width(scale) // 2
        places = np.floor(centres).astype(int)[:, None] + np.arange(1 - reach, reach + 1)
        weights = self._kernel(abs(places - centres[:, None]) * squeeze)
        inside = places.clip(0, size - 1)
        if self.exclude_outside:
            weights *= places == inside
        # The taps beyond an edge read that edge, so they share one synapse.
        merged = np.zeros_like(weights)
        np.add.at(merged, (np.arange(len(centres))[:, None], inside - inside[:, :1]), weights)
        return inside[:, 0], merged / merged.sum(1, keepdims=True)

    def _squeeze(self, scale: float) -> float:
        return min(scale, 1) if self.antialias else 1

    def _kernel(self, d: Floats) -> Floats:
        if self.mode == "linear":
            return np.maximum(1 - d, 0)
        a = self.cubic_coeff_a
        near, far = ((a + 2) * d - a - 3) * d * d + 1, a * (d - 1) * (d - 2) ** 2
        return np.where(d <= 1, near, far * (d < 2))


def resize(
    net: Builder,
    x: Signals,
    roi: Any = None,
    scales: Any = None,
    sizes: Any = None,
    *,
    axes: Sequence[int] = (),
    coordinate_transformation_mode: str = "half_pixel",
    keep_aspect_ratio_policy: str = "stretch",
    extrapolation_value: float = 0,
    **filtering: Any,
) -> Signals:
    axes, how = axes or range(x.ndim), coordinate_transformation_mode
    old = np.take(x.shape, axes)
    if sizes is None or not sizes.size:
        # In 32 bits, as in runtimes: 0.7 is stored as a little less, yet makes 7 of 10.
        exact = (scales := scales.astype(float)) * old
        sizes = np.where(exact % 1, exact.astype(np.float32), exact)
    elif keep_aspect_ratio_policy == "stretch":
        scales = sizes / old
    else:
        common = _choice({"not_larger": min, "not_smaller": max}, keep_aspect_ratio_policy)
        scales = np.full(len(old), common(sizes / old))
        sizes = scales * old + 0.5
    if min(sizes := [int(size) for size in sizes]) < 1:
        raise InputError("It leaves no output.")
    ends = roi.astype(float).reshape(2, -1).T if how == CROP else [(0, 1)] * len(old)
    sampling = _Filter(**filtering)
    # Rounding decides which of two neighbours is taken, so it is done as in runtimes.
    real = np.float32 if sampling.mode == "nearest" else np.float64
    for axis, scale, size, (start, end) in zip(axes, scales, sizes, ends, strict=True):
        x = np.moveaxis(x, axis, -1)
        lines = max(x[..., 0].size, ARRAYS_FOR_EACH_TAP)
        net.check_room(lines * size * sampling.width(scale), "resize")
        centres = _centres(how, x.shape[-1], size, real(scale), real(start), real(end))
        read = (how != CROP) | ((centres >= 0) & (centres <= x.shape[-1] - 1))
        taps = sampling.taps(centres * read, x.shape[-1], scale)
        x = _weighted(net, x, *taps)
        if not read.all():
            x = np.where(read, x, net.constant(extrapolation_value))
        x = np.moveaxis(x, -1, axis)
    return x


def _centres(how: str, old: int, new: int, scale: Any, start: Any, end: Any) -> Floats:
    """Where each new position lies among the old ones, in the number type of `scale`."""
    y = np.arange(new, dtype=scale.dtype)
    half, spread = (y + 0.5) / scale - 0.5, y * (end - start) * (old - 1) / max(new - 1, 1)
    every: dict[str, Floats] = {
        "half_pixel": half,
        "half_pixel_symmetric": half + old / 2 * (1 - new / (scale * old)),
        "pytorch_half_pixel": half * (new > 1),
        "align_corners": spread,
        "asymmetric": y / scale,
        CROP: spread + (start if new > 1 else (start + end) / 2) * (old - 1),
    }
    return _choice(every, how)


def _weighted(net: Builder, x: Signals, first: Any, weights: Floats) -> Signals:
    """Along the last axis. Sums of the same length are made together; a lone tap is a wire."""
    present = abs(weights) > NEGLIGIBLE
    counts, result = present.sum(1), x[..., first + present.argmax(1)]
    for count in np.unique(counts[counts > 1]):
        own = counts == count
        rows, taps = (each.reshape(-1, count) for each in np.nonzero(present & own[:, None]))
        shares = net.constant(weights[rows, taps])
        result[..., own] = net.sum_of_products(Dense(), shares, x[..., first[rows] + taps])
    return result


def _choice[T](options: dict[str, T], name: str) -> T:
    if name not in options:
        raise unknown("mode", name, options)
    return options[name]
