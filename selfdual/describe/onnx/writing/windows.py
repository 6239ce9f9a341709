"""Convolutions and pools as ONNX's own nodes. None stands for one that ONNX has no node for."""

import math
from itertools import starmap
from typing import Any

from selfdual.describe.onnx.writing.builder import OnnxBuilder, Tensor
from selfdual.describe.onnx.writing.reading import Tensors
from selfdual.graph.arrays import Indices
from selfdual.graph.pools import Pool, Pooling
from selfdual.graph.products import Convolution
from selfdual.graph.windows import Window


def convolution(tensors: Tensors, form: Convolution, weight: Indices, x: Indices) -> Tensor | None:
    """One kernel must serve all samples."""
    window, rank = form.window, len(form.window.kernel)
    *copies, groups, outputs, channels = weight.shape[:-rank]
    kernel = tensors.read(weight.reshape(-1, channels, *window.kernel))
    if kernel.batched or form.spreads_to or math.prod(copies) > 1:
        return None
    image = tensors.read(x.reshape(*x.shape[: -rank - 3], -1, *x.shape[-rank:]))
    spans = [window.span(axis, size) for axis, size in enumerate(x.shape[-rank:])]
    pads = [span[side] for side in (0, 1) for span in spans]
    options = {"pads": pads, "dilations": window.dilation, "group": groups}
    return _slid(tensors.builder, "Conv", window, groups * outputs, image, kernel, **options)


def pool(tensors: Tensors, record: Pool) -> Tensor | None:
    window, sizes = record.window, record.x.shape[-len(record.window.kernel) :]
    before, after, counts = zip(*starmap(window.span, enumerate(sizes)), strict=True)
    # A window that hangs over the edge gets more padding, as runtimes differ on `ceil_mode`.
    reached = [
        max(
            after[axis],
            window.seen(axis, size, window.kernel[axis] - 1, counts[axis] - 1) + 1 - size,
        )
        for axis, size in enumerate(sizes)
    ]
    pads = [*before, *reached]
    counts_padding = record.how is Pooling.padded_mean and any(before + after)
    too_wide = any(pad >= size for pad, size in zip(pads, [*window.kernel] * 2, strict=True))
    if too_wide or (counts_padding and reached != list(after)):
        return None
    operator = "MaxPool" if record.how is Pooling.max else "AveragePool"
    options: dict[str, Any] = {"count_include_pad": 1} if counts_padding else {}
    x = tensors.read(record.x.numbers().reshape(-1, *sizes))
    options |= {"pads": pads, "dilations": window.dilation}
    return _slid(tensors.builder, operator, window, x.shape[0], x, **options)


def _slid(
    builder: OnnxBuilder,
    operator: str,
    window: Window,
    channels: int,
    x: Tensor,
    *more: Tensor,
    **options: Any,
) -> Tensor:
    """ONNX wants just one axis before the channels, so all those that there are become one."""
    rank, outer = len(window.kernel), x.shape[: -len(window.kernel) - 1]
    shape = (*outer, channels, *window.counts(x.shape))
    options |= {"kernel_shape": window.kernel, "strides": window.stride}
    if x.batched and not outer:
        return builder.node(operator, x, *more, shape=shape, **options)
    # The shapes between are not those of a sample, so they are given as one that none has.
    images = builder.node("Reshape", x, (-1, *x.shape[-rank - 1 :]), shape=(0,))
    return builder.reshaped(builder.node(operator, images, *more, shape=(0,), **options), shape)
