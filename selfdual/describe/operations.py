"""Tensor operations as elements. Modules, sessions and ONNX files are all wired by these."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from selfdual.errors import InputError
from selfdual.graph.arrays import Mask
from selfdual.graph.products import Dense, Sparse
from selfdual.graph.signals import SIGNAL, Signals
from selfdual.netlist.builder import Builder
from selfdual.rules import converters
from selfdual.rules.rule import Rule

type Axes = int | Sequence[int] | None


def is_signals(value: Any) -> bool:
    return bool(getattr(value, "dtype", None) == SIGNAL)


def add(net: Builder, a: Signals, b: Signals) -> Signals:
    if net.is_held(a) == net.is_held(b):
        return net.adder(a, b)
    return net.biased(b, a) if net.is_held(a) else net.biased(a, b)


def multiply(net: Builder, a: Signals, b: Signals) -> Signals:
    """Synapses if a factor is a weight, and multipliers otherwise."""
    if net.is_held(a):
        return net.synapse(a, b)
    return net.synapse(b, a) if net.is_held(b) else net.multiplier(a, b)


def scale(net: Builder, x: Signals, factor: float) -> Signals:
    return x if factor == 1 else net.synapse(net.constant(factor), x)


def subtract(net: Builder, a: Signals, b: Signals) -> Signals:
    return add(net, a, scale(net, b, -1))


def matmul(net: Builder, a: Signals, b: Signals, bias: Signals | None = None) -> Signals:
    """NumPy's matrix product, with `bias` linked into its adders."""
    if not (a.ndim and b.ndim) or a.shape[-1] != b.shape[-min(b.ndim, 2)]:
        raise InputError(
            f"A matrix product cannot take shapes {a.shape} and {b.shape}. Make the last axis of "
            "the first as long as the second's rows are many."
        )
    if b.ndim == 1:
        return net.sum_of_products(Dense(), a, b, bias)
    rows, columns = (a[..., None, :], b.mT[..., None, :, :]) if a.ndim > 1 else (a[None], b.mT)
    # Synapses in the order of their weights in memory run fastest.
    by_rows = b.size and b.shape[-2] > 1 and np.ptp(b["element"][..., :2, 0].ravel()[:2]) == 1
    return net.sum_of_products(Dense(terms_first=not by_rows), rows, columns, bias)


def linear(
    net: Builder, x: Signals, weight: Signals, bias: Signals | None = None, mask: Mask | None = None
) -> Signals:
    """`weight` is (outputs, inputs). Where `mask` is false there is no synapse."""
    inputs = weight.shape[1]
    if x.shape[-1:] != (inputs,):
        raise InputError(
            f"It takes {inputs} values along the last axis, but gets shape {x.shape}. "
            "Change the layer's size, or flatten or reshape what it gets."
        )
    if mask is None:
        return matmul(net, x, weight.T, bias)
    form = Sparse(weight.shape, *(each.astype(np.int32) for each in np.nonzero(mask)))
    return net.sum_of_products(form, weight.ravel(), x, bias)


def total(net: Builder, terms: Signals, present: Mask) -> Signals:
    """Adders over the last axis, of the terms that are present."""
    shape = terms.shape[:-1]
    if present.all():
        return net.sum(terms)
    chosen = np.broadcast_to(present, terms.shape)
    into = np.repeat(np.arange(math.prod(shape)), chosen.sum(-1).ravel())
    return net.sum_into(terms[chosen], into, shape)


def tournament(net: Builder, rule: Rule, terms: Signals, present: Mask | None = None) -> Signals:
    """A tree of two-operand elements over the last axis, with earlier terms as first operands."""
    present = np.broadcast_to(True if present is None else present, terms.shape)
    if not present.any(-1).all():
        raise InputError(f"A {rule.name} is taken over no values. Use less padding.")
    while terms.shape[-1] > 1:
        paired = terms.shape[-1] // 2 * 2
        a, b = terms[..., 0:paired:2], terms[..., 1:paired:2]
        has_a, has_b = present[..., 0:paired:2], present[..., 1:paired:2]
        winners = np.where(has_a & has_b, net.apply(rule, a, b), np.where(has_a, a, b))
        terms = np.concatenate([winners, terms[..., paired:]], -1)
        present = np.concatenate([has_a | has_b, present[..., paired:]], -1)
    return terms[..., 0]


def reduce(net: Builder, x: Signals, how: str, axis: Axes, keepdims: bool = False) -> Signals:
    """`how` is sum, mean, max, min, or squares for the sum of those."""
    axes = normalize_axis_tuple(range(x.ndim) if axis is None else axis, x.ndim)
    count = math.prod(x.shape[each] for each in axes)
    moved = np.moveaxis(x, sorted(axes), range(-len(axes), 0))
    terms = moved.reshape(*moved.shape[: x.ndim - len(axes)], count)
    if how in ("max", "min"):
        result = tournament(net, converters.maximum if how == "max" else converters.minimum, terms)
    elif how == "squares":
        result = net.sum_of_products(Dense(), terms, terms)
    else:
        result = scale(net, net.sum(terms), 1 / count if how == "mean" else 1)
    return np.expand_dims(result, axes) if keepdims else result


def softmax(net: Builder, x: Signals, axis: int = -1, log: bool = False) -> Signals:
    # With the largest taken off, no exponential can overflow.
    shifted = subtract(net, x, reduce(net, x, "max", axis, keepdims=True))
    powers = net.apply(converters.exp, shifted)
    whole = reduce(net, powers, "sum", axis, keepdims=True)
    if log:
        return subtract(net, shifted, net.apply(converters.log, whole))
    return net.apply(converters.quotient, powers, whole)


def batch_norm(
    net: Builder, x: Signals, *channelwise: Signals, epsilon: float, axis: int = 0
) -> Signals:
    """`channelwise` is weight and bias, if any, and then mean and variance.

    A signal costs one synapse and adder.
    """
    if x.shape[axis : axis + 1] != channelwise[0].shape:
        raise InputError(
            f"It takes {channelwise[0].size} channels along axis {axis}, but gets shape {x.shape}."
        )
    spread = (-1,) + (1,) * (x.ndim - axis - 1)
    *affine, mean, variance = (each.reshape(spread) for each in channelwise)
    gain = net.apply(converters.inverse_deviation(epsilon), variance)
    gain = multiply(net, affine[0], gain) if affine else gain
    shift = scale(net, multiply(net, mean, gain), -1)
    shift = add(net, affine[1], shift) if affine else shift
    return net.adder(multiply(net, gain, x), shift)


def layer_norm(
    net: Builder,
    x: Signals,
    weight: Signals,
    bias: Signals | None = None,
    *,
    axes: Sequence[int],
    epsilon: float,
) -> Signals:
    centred = subtract(net, x, reduce(net, x, "mean", axes, keepdims=True))
    variance = reduce(net, net.multiplier(centred, centred), "mean", axes, keepdims=True)
    normal = net.multiplier(centred, net.apply(converters.inverse_deviation(epsilon), variance))
    scaled = multiply(net, weight, normal)
    return scaled if bias is None else net.adder(scaled, bias)
