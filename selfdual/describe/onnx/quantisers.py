"""Quantisers as converters. The gradient passes straight through, except where a value is clipped.

A function's keyword-only arguments are the node's attributes.
"""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np
from onnx import TensorProto, helper

from selfdual.errors import InputError, unknown
from selfdual.graph.signals import Signals
from selfdual.netlist.builder import Builder
from selfdual.rules.converters import POSITIVE, floor, maximum, minimum
from selfdual.rules.expression import constant, operand, where
from selfdual.rules.rule import Rule

PAIR = "QuantizeDequantizeLinear"  # our own node, for a pair that shares its settings
QONNX = ("BipolarQuant", "IntQuant", "Quant")
QONNX_DOMAINS = ("qonnx.custom_op.general", "finn.custom_op.general", "onnx.brevitas")
# The lowest and the highest code of each type.
RANGES = {
    f"{'u' * unsigned}int{bits}": (0, 2**bits - 1) if unsigned else (-half, half - 1)
    for bits, half in ((2, 2), (4, 2**3), (8, 2**7), (16, 2**15))
    for unsigned in (False, True)
}
# Means of codes often lie halfway between two, and rounding errors must not decide those ties.
SLACK = 1e-9


def _half_even(x: Any) -> Any:
    up = floor(x + (0.5 + SLACK))
    return where(up - x > 0.5 - SLACK, 2 * floor(up / 2), up)


def _mirrored(rounding: Callable[[Any], Any]) -> Callable[[Any], Any]:
    return lambda x: where(x < 0, -rounding(-x), rounding(x))


ROUNDINGS: dict[str, Callable[[Any], Any]] = {
    "ROUND": _half_even,
    "HALF_EVEN": _half_even,
    "FLOOR": lambda x: floor(x + SLACK),
    "CEIL": lambda x: -floor(SLACK - x),
    "DOWN": _mirrored(lambda x: floor(x + SLACK)),
    "UP": _mirrored(lambda x: -floor(SLACK - x)),
    "HALF_UP": _mirrored(lambda x: floor(x + (0.5 + SLACK))),
    "HALF_DOWN": _mirrored(lambda x: -floor((0.5 + SLACK) - x)),
}


def _code(x: Any, scale: Any, zero: Any, low: Any, high: Any) -> tuple[Any, Any]:
    """Each formula gives a value, and its slope by `x`."""
    code = _half_even(x / scale) + zero
    return minimum(maximum(code, low), high), (code >= low) * (code <= high) / scale


def _value(x: Any, scale: Any, zero: Any) -> tuple[Any, Any]:
    return (x - zero) * scale, scale


def _level(x: Any, scale: Any, zero: Any, low: Any, high: Any) -> tuple[Any, Any]:
    code, slope = _code(x, scale, zero, low, high)
    return (code - zero) * scale, slope > 0


@cache
def _qonnx_level(rounding: str) -> Callable[..., tuple[Any, Any]]:
    """Unlike ONNX, it adds the zero point before it rounds."""

    def level(x: Any, scale: Any, zero: Any, low: Any, high: Any) -> tuple[Any, Any]:
        code = ROUNDINGS[rounding](x / scale + zero)
        return (minimum(maximum(code, low), high) - zero) * scale, (code >= low) * (code <= high)

    return level


def _bipolar(x: Any, scale: Any) -> tuple[Any, Any]:
    return where(x < -SLACK * scale, -scale, scale), constant(1)


@cache
def _rule(formula: Callable[..., Any], *settings: tuple[str, float | None]) -> Rule:
    """A setting without a value is an operand, which gets no gradient."""
    given = {name: operand(name) if value is None else value for name, value in settings}
    value, slope = formula(operand("x"), **given)
    more = [name for name, value in settings if value is None]
    partials = constant(slope), *[constant(0)] * len(more)
    name, exact = ("dequantiser", not more) if formula is _value else ("quantiser", False)
    domain = {"scale": POSITIVE} if "scale" in more else {}
    return Rule(name, ("x", *more), value, partials, not exact, domain)


def _converters(net: Builder, formula: Callable[..., Any], x: Signals, **settings: Any) -> Signals:
    """A setting is built into the rule, unless it differs among the signals."""
    arrays = {name: np.asarray(value).astype(float) for name, value in settings.items()}
    if not (all(np.isfinite(each).all() for each in arrays.values()) and arrays["scale"].min() > 0):
        raise InputError("Its scale must be positive, and all its settings finite.")
    built_in = {n: float(each.flat[0]) for n, each in arrays.items() if not np.ptp(each)}
    rule = _rule(formula, *((name, built_in.get(name)) for name in arrays))
    return net.apply(rule, x, *(net.constant(arrays[name]) for name in rule.operands[1:]))


def _linear(
    formula: Callable[..., Any],
    net: Builder,
    x: Signals,
    scale: np.ndarray,
    zero: np.ndarray | None = None,
    *,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: int = 0,
    **of_small_floats: int,
) -> Signals:
    if block_size:
        raise InputError("It has a scale for each block. Use one for each tensor or channel.")
    if zero is None:
        zero = np.zeros(1, helper.tensor_dtype_to_np_dtype(output_dtype or TensorProto.UINT8))
    along = (-1, *[1] * (x.ndim - 1 - range(x.ndim)[axis])) if scale.size > 1 else (-1,)
    settings = {"scale": scale.reshape(along), "zero": zero.reshape(along)}
    if formula is _value:
        return _converters(net, formula, x, **settings)
    if zero.dtype.name not in RANGES:
        raise InputError(f"It quantises to {zero.dtype}. Use integers of up to 16 bits.")
    low, high = RANGES[zero.dtype.name]
    return _converters(net, formula, x, **settings, low=low, high=high)


def _quant(
    net: Builder,
    x: Signals,
    scale: np.ndarray,
    zero: np.ndarray,
    bits: np.ndarray,
    *,
    signed: int = 1,
    narrow: int = 0,
    rounding_mode: str = "ROUND",
) -> Signals:
    if rounding_mode.upper() not in ROUNDINGS:
        raise unknown("rounding mode", rounding_mode, ROUNDINGS)
    if (bits < 1 + signed).any() or (bits % 1).any():
        raise InputError("Its bits must be a whole number. For a sign alone, use BipolarQuant.")
    count = 2 ** bits.astype(float)
    low, high = (narrow - count / 2, count / 2 - 1) if signed else (0, count - 1 - narrow)
    formula = _qonnx_level(rounding_mode.upper())
    return _converters(net, formula, x, scale=scale, zero=zero, low=low, high=high)


WIRINGS: dict[str, Callable[..., Any]] = {
    "BipolarQuant": lambda net, x, scale: _converters(net, _bipolar, x, scale=scale),
    "DequantizeLinear": partial(_linear, _value),
    "IntQuant": _quant,
    "Quant": _quant,
    "QuantizeLinear": partial(_linear, _code),
    PAIR: partial(_linear, _level),
}
SETTINGS = dict.fromkeys(WIRINGS, (1, 2, 3))
