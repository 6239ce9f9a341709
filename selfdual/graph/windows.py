"""The geometry of convolution and pooling."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from selfdual.errors import InputError
from selfdual.graph.names import Shape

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

    def counts(self, shape: Shape) -> Shape:
        """The number of windows along each of a tensor's last axes."""
        if len(shape) < (rank := len(self.kernel)):
            raise InputError(f"It slides over {rank} axes, but gets shape {shape}.")
        counts = tuple(self.span(axis, size)[2] for axis, size in enumerate(shape[-rank:]))
        if min(counts) < 1:
            raise InputError(
                f"A kernel of {tuple(self.kernel)} does not fit in shape {shape}. "
                "Use a smaller kernel, or padding."
            )
        return counts

    def span(self, axis: int, size: int) -> tuple[int, int, int]:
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

    def seen(self, axis: int, size: int, tap: Any, window: Any) -> Any:
        """The index that a tap of a window looks at, which may lie outside the axis."""
        return tap * self.dilation[axis] + window * self.stride[axis] - self.span(axis, size)[0]
