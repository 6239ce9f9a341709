"""ONNX's convolutions and pools, over any number of axes."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from selfdual.describe import windows
from selfdual.errors import InputError
from selfdual.graph.signals import Signals
from selfdual.graph.windows import Window
from selfdual.netlist.builder import Builder

type Ints = Sequence[int]


def conv(
    net: Builder, x: Signals, w: Signals, b: Signals | None = None, *, group: int = 1, **shape: Any
) -> Signals:
    shape["kernel_shape"] = w.shape[2:]
    return windows.convolve(net, x, w, b, window=_window(**shape), groups=group)


def conv_transpose(
    net: Builder,
    x: Signals,
    w: Signals,
    b: Signals | None = None,
    *,
    group: int = 1,
    output_padding: Ints = (),
    output_shape: Ints = (),
    **shape: Any,
) -> Signals:
    shape["kernel_shape"] = kernel = w.shape[2:]
    window, pads, sizes = _window(**shape), [], []
    for axis, count in enumerate(x.shape[2:]):
        stride, reach = window.stride[axis], (kernel[axis] - 1) * window.dilation[axis] + 1
        whole = (count - 1) * stride + reach + (output_padding[axis] if output_padding else 0)
        if output_shape or isinstance(window.padding, str):
            sizes.append(output_shape[axis - len(kernel)] if output_shape else count * stride)
            cut = max(whole - sizes[-1], 0)
            pads.append(((cut + (window.padding != "same")) // 2, 0))
        else:
            sizes.append(whole - sum(window.padding[axis]))
            pads.append(window.padding[axis])
    if min(sizes) < 1:
        raise InputError("Its padding leaves no output.")
    by_output = w.reshape(group, -1, *w.shape[1:]).swapaxes(1, 2)
    weight, window = by_output.reshape(-1, *by_output.shape[2:]), replace(window, padding=pads)
    return windows.convolve(net, x, weight, b, window=window, groups=group, spreads_to=(*sizes,))


def max_pool(net: Builder, x: Signals, *, storage_order: int = 0, **shape: Any) -> Signals:
    return windows.max_pool(net, x, _window(**shape))


def average_pool(net: Builder, x: Signals, *, count_include_pad: int = 0, **shape: Any) -> Signals:
    return windows.average_pool(net, x, _window(**shape), bool(count_include_pad))


def _window(
    kernel_shape: Ints,
    auto_pad: str = "NOTSET",
    pads: Ints = (),
    strides: Ints = (),
    dilations: Ints = (),
    ceil_mode: int = 0,
) -> Window:
    rank = len(kernel_shape)
    pads = pads if pads and auto_pad != "VALID" else (0,) * 2 * rank
    explicit = list(zip(pads[:rank], pads[rank:], strict=True))
    padding = {"SAME_UPPER": "same", "SAME_LOWER": "same_lower"}.get(auto_pad, explicit)
    ones = (1,) * rank
    return Window(kernel_shape, strides or ones, dilations or ones, padding, ceil_mode > 0)
