"""ONNX's normalisations."""

import math
from typing import Any

from selfdual.describe import operations
from selfdual.graph.signals import Signals
from selfdual.netlist.builder import Builder
from selfdual.rules import converters


def batch_norm(
    net: Builder, *operands: Signals, epsilon: float = 1e-5, momentum: float = 0, **mode: int
) -> Signals:
    return operations.batch_norm(net, *operands, epsilon=epsilon, axis=1)


def layer_norm(
    net: Builder, x: Signals, *affine: Any, axis: int = -1, epsilon: float = 1e-5, **stash: int
) -> Signals:
    axes = range(x.ndim)[axis:]
    return operations.layer_norm(net, x, *affine, axes=axes, epsilon=epsilon)


def group_norm(
    net: Builder, x: Signals, *affine: Signals, num_groups: int, epsilon: float = 1e-5, **stash: int
) -> Signals:
    grouped = x.reshape(len(x), num_groups, x.shape[1] // num_groups, -1)
    weight, bias = (each.reshape(num_groups, -1, 1) for each in affine)
    normal = operations.layer_norm(net, grouped, weight, bias, axes=(2, 3), epsilon=epsilon)
    return normal.reshape(x.shape)


def instance_norm(net: Builder, x: Signals, *affine: Signals, epsilon: float = 1e-5) -> Signals:
    return group_norm(net, x, *affine, num_groups=x.shape[1], epsilon=epsilon)


def rms_norm(
    net: Builder, x: Signals, scale: Signals, *, axis: int = -1, epsilon: float = 1e-5, **stash: int
) -> Signals:
    squares = operations.reduce(net, x, "squares", range(x.ndim)[axis:], keepdims=True)
    mean = operations.scale(net, squares, 1 / math.prod(x.shape[axis:]))
    normal = net.multiplier(x, net.apply(converters.inverse_deviation(epsilon), mean))
    return operations.multiply(net, scale, normal)
