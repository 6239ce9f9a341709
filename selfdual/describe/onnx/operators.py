"""The supported ONNX operators. A function's keyword-only arguments are the node's attributes."""

from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any

import numpy as np

from selfdual.describe import operations
from selfdual.describe.onnx import normalising, recurrent, sliding
from selfdual.describe.onnx.attention import attention
from selfdual.describe.onnx.einsum import einsum
from selfdual.describe.onnx.resizing import resize
from selfdual.errors import InputError
from selfdual.graph.signals import Signals
from selfdual.netlist.builder import Builder
from selfdual.rules import converters
from selfdual.rules.converters import exp, log, maximum, minimum, tanh, where
from selfdual.rules.rule import Rule, element

type Ints = Sequence[int]

# These only rearrange signals, so ONNX's own evaluator runs them, on the signals' numbers.
MOVES = frozenset({
    "Concat", "DepthToSpace", "Expand", "Flatten", "Gather", "GatherElements", "GatherND",
    "Identity", "Pad", "Reshape", "SequenceAt", "Slice", "SpaceToDepth", "Split", "SplitToSequence",
    "Squeeze", "Tile", "Transpose", "Unsqueeze",
})  # fmt: skip
MEASURES = frozenset({"Shape", "Size"})  # read only a shape, so their results are constants
TRUTHS = frozenset({
    "And", "Equal", "Greater", "GreaterOrEqual", "Less", "LessOrEqual", "Not", "Or", "Xor",
})  # fmt: skip

# The operands that shape the hardware and are no part of it. They must be constants.
SETTINGS: dict[str, Ints] = {
    **dict.fromkeys(("Expand", "Gather", "GatherElements", "GatherND", "Reshape", "Split"), (1,)),
    **dict.fromkeys(("Squeeze", "Tile", "Unsqueeze", "Pow", "CastLike", "Trilu"), (1,)),
    **dict.fromkeys(("ReduceL2", "ReduceMax", "ReduceMean", "ReduceMin", "ReduceSum"), (1,)),
    **dict.fromkeys(("SequenceAt", "SplitToSequence"), (1,)),
    **dict.fromkeys(recurrent.CELLS, (4,)),
    "Attention": (6,),
    "Dropout": (1, 2),
    "Pad": (1, 3),
    "Resize": (1, 2, 3),
    "Slice": (1, 2, 3, 4),
}
# The operands that are statistics or limits, and so are not trained.
FIXED: dict[str, Ints] = {
    "BatchNormalization": (3, 4),
    **dict.fromkeys(("Equal", "Greater", "GreaterOrEqual", "Less", "LessOrEqual"), (0, 1)),
    **dict.fromkeys(recurrent.CELLS, (5, 6)),
    "Clip": (1, 2),
    "Div": (1,),
    "Sub": (1,),
}
# The operators that begin a layer. Any other belongs to the layer that it reads.
LAYERS = frozenset({
    "Attention", "AveragePool", "BatchNormalization", "Conv", "ConvTranspose", "Einsum", "Gemm",
    "GlobalAveragePool", "GlobalMaxPool", "GroupNormalization", "InstanceNormalization",
    "LayerNormalization", "LogSoftmax", "MatMul", "MaxPool", "Resize", "RMSNormalization",
    "Softmax", *recurrent.CELLS,
})  # fmt: skip


def _softplus(x: Any) -> Any:
    return where(x < 0, log(1 + exp(x)), x + log(1 + exp(-x)))


def _clipped(x: Any) -> Any:
    return minimum(maximum(x, 0), 1)


def _round(x: Any) -> Any:
    up = converters.floor(x + 0.5)
    return where(up - x == 0.5, 2 * converters.floor(up / 2), up)  # a tie goes to the even one


def _gelu_tanh(x: Any) -> Any:
    return 0.5 * x * (1 + tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * x**3)))


@element(name="root", domain=converters.POSITIVE)
def _root(x: Any) -> Any:
    return where(x <= 0, 0, converters.sqrt(x))  # so that a vector of zeros has a gradient: 0


FORMULAS: dict[str, Callable[..., Any]] = {
    "And": lambda a, b: where(a, b, 0),  # a truth is a signal of 0 or 1
    "Ceil": lambda x: -converters.floor(-x),
    "Cos": lambda x: converters.sin(x + np.pi / 2),
    "Elu": lambda x, *, alpha=1.0: where(x <= 0, alpha * (exp(x) - 1), x),
    "Equal": lambda a, b: (a <= b) & (b <= a),
    "HardSigmoid": lambda x, *, alpha=0.2, beta=0.5: _clipped(alpha * x + beta),
    "HardSwish": lambda x: x * _clipped(x / 6 + 0.5),
    "Mish": lambda x: x * tanh(_softplus(x)),
    "Not": lambda a: where(a, 0, 1),
    "Or": lambda a, b: a | b,
    "PRelu": lambda x, slope: where(x <= 0, slope * x, x),
    "Round": _round,
    "Selu": lambda x, *, alpha=1.6732631921768188, gamma=1.0507010221481323: (
        gamma * where(x <= 0, alpha * (exp(x) - 1), x)
    ),
    "Sign": lambda x: (x > 0) - (x < 0),
    "Softplus": _softplus,
    "Softsign": lambda x: converters.rational(x, 1),
    "Swish": lambda x, *, alpha=1.0: x * converters.sigmoid(alpha * x),
    "Xor": lambda a, b: (a < b) | (b < a),
}
RULES = {
    "Abs": converters.absolute,
    "Div": converters.quotient,
    "Erf": converters.erf,
    "Exp": exp,
    "Floor": converters.floor,
    "Less": converters.less,
    "LessOrEqual": converters.at_most,
    "Log": log,
    "Reciprocal": converters.power(-1),
    "Relu": converters.relu,
    "Sigmoid": converters.sigmoid,
    "Sin": converters.sin,
    "Sqrt": converters.sqrt,
    "Tanh": tanh,
    "Where": where,
}
GELUS = {"none": converters.gelu, "tanh": element(_gelu_tanh)}


@cache
def _traced(operator: str, **attributes: float) -> Rule:
    return element(partial(FORMULAS[operator], **attributes), name=operator.lower())


def _formula(operator: str, net: Builder, *operands: Signals, **attributes: float) -> Signals:
    return net.apply(_traced(operator, **attributes), *operands)


def _rule(rule: Rule, net: Builder, *operands: Signals) -> Signals:
    return net.apply(rule, *operands)


def _gemm(
    net: Builder,
    a: Signals,
    b: Signals,
    c: Signals | None = None,
    *,
    alpha: float = 1.0,
    beta: float = 1.0,
    transA: int = 0,
    transB: int = 0,
) -> Signals:
    a, b = a.mT if transA else a, b.mT if transB else b
    bias = None if c is None or beta == 0 else operations.scale(net, c, beta)
    if alpha == 1:
        return operations.matmul(net, a, b, bias)
    scaled = operations.scale(net, operations.matmul(net, a, b), alpha)
    return scaled if bias is None else net.adder(scaled, bias)


def _global_pool(how: str, net: Builder, x: Signals) -> Signals:
    return operations.reduce(net, x, how, range(2, x.ndim), keepdims=True)


def _reduce(
    how: str,
    net: Builder,
    x: Signals,
    axes: Any = None,
    *,
    keepdims: int = 1,
    noop_with_empty_axes: int = 0,
) -> Signals:
    chosen = [] if axes is None else np.ravel(axes).tolist()
    if noop_with_empty_axes and not chosen:
        return x
    return operations.reduce(net, x, how, chosen or None, bool(keepdims))


def _length(net: Builder, x: Signals, axes: Any = None, **options: int) -> Signals:
    if options.get("noop_with_empty_axes") and (axes is None or not np.size(axes)):
        return net.apply(converters.absolute, x)
    return net.apply(_root, _reduce("squares", net, x, axes, **options))


def _triangle(net: Builder, x: Signals, k: Any = None, *, upper: int = 1) -> Signals:
    rows, columns = np.ogrid[: x.shape[-2], : x.shape[-1]]
    above = columns - rows - (0 if k is None else k.item())
    return np.where(above >= 0 if upper else above <= 0, x, net.constant(0))


def _across(how: str, net: Builder, *operands: Signals) -> Signals:
    net.check_room(np.broadcast(*operands).size * len(operands), how)
    return operations.reduce(net, np.stack(np.broadcast_arrays(*operands), -1), how, -1)


def _clip(
    net: Builder, x: Signals, low: Signals | None = None, high: Signals | None = None
) -> Signals:
    x = x if low is None else net.apply(maximum, x, low)
    return x if high is None else net.apply(minimum, x, high)


def _pow(net: Builder, x: Signals, exponent: np.ndarray) -> Signals:
    if np.ptp(exponent):
        raise InputError("Its exponents differ; only one constant exponent is supported.")
    bases = np.broadcast_arrays(x, exponent)[0]
    return net.apply(converters.power(float(exponent.flat[0])), bases)


def _dropout(net: Builder, x: Signals, ratio: Any = 0, training: Any = 0, seed: int = 0) -> Signals:
    if training and (ratio is None or ratio):
        raise InputError("It is in training mode. Export the model in evaluation mode.")
    return x


def _cast_like(net: Builder, x: Signals, like: np.ndarray, **rounding: Any) -> Signals:
    if "float" not in like.dtype.name:
        raise InputError(f"It casts signals to {like.dtype}, and they are real numbers.")
    return x


def _scaler(
    net: Builder, x: Signals, *, offset: Sequence[float], scale: Sequence[float]
) -> Signals:
    return net.synapse(net.constant(scale), net.adder(x, net.constant(np.negative(offset))))


WIRINGS: dict[str, Callable[..., Signals | list[Signals]]] = {
    **{name: partial(recurrent.unroll, name) for name in recurrent.CELLS},
    **{name: partial(_formula, name) for name in FORMULAS},
    **{name: partial(_rule, rule) for name, rule in RULES.items()},
    **{name: partial(_across, name.lower()) for name in ("Max", "Mean", "Min", "Sum")},
    **{f"Reduce{n}": partial(_reduce, n.lower()) for n in ("Max", "Mean", "Min", "Sum")},
    "Add": operations.add,
    "Attention": attention,
    "AveragePool": sliding.average_pool,
    "BatchNormalization": normalising.batch_norm,
    "Cast": lambda net, x, **to: x,
    "CastLike": _cast_like,
    "Clip": _clip,
    "Conv": sliding.conv,
    "ConvTranspose": sliding.conv_transpose,
    "Dropout": _dropout,
    "Einsum": einsum,
    "Gelu": lambda net, x, approximate="none": net.apply(GELUS[approximate], x),
    "Gemm": _gemm,
    "GlobalAveragePool": partial(_global_pool, "mean"),
    "GlobalMaxPool": partial(_global_pool, "max"),
    "Greater": lambda net, a, b: net.apply(converters.less, b, a),
    "GreaterOrEqual": lambda net, a, b: net.apply(converters.at_most, b, a),
    "GroupNormalization": normalising.group_norm,
    "InstanceNormalization": normalising.instance_norm,
    "LayerNormalization": normalising.layer_norm,
    "LeakyRelu": lambda net, x, alpha=0.01: net.apply(converters.leaky(alpha), x),
    "LogSoftmax": partial(operations.softmax, log=True),
    "MatMul": operations.matmul,
    "MaxPool": sliding.max_pool,
    "Mul": operations.multiply,
    "Neg": partial(operations.scale, factor=-1),
    "Pow": _pow,
    "ReduceL2": _length,
    "Resize": resize,
    "RMSNormalization": normalising.rms_norm,
    "Scaler": _scaler,
    "Softmax": operations.softmax,
    "Sub": operations.subtract,
    "Trilu": _triangle,
}
SEVERAL_OUTPUTS = frozenset({"Attention", "Split", *recurrent.CELLS})
SUPPORTED = frozenset(WIRINGS) | MOVES | MEASURES
