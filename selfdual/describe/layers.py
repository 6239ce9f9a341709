"""The ready-made modules. Their arguments and parameter names follow PyTorch's."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from selfdual.describe import functions, operations, windows
from selfdual.describe.module import Module, Statistic
from selfdual.describe.shapes import shape_of
from selfdual.describe.signal import Parameter, Signal, Wiring, origin, signal
from selfdual.errors import InputError
from selfdual.graph.limits import check_values
from selfdual.graph.names import Shape
from selfdual.graph.signals import Signals
from selfdual.graph.windows import Window
from selfdual.netlist.builder import Builder
from selfdual.rules import converters

type Sizes = int | Sequence[int]

_generators = [np.random.default_rng(0)]  # the last draws new layers' weights


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Layers that are made inside draw their first weights from this seed."""
    _generators.append(np.random.default_rng(seed))
    try:
        yield
    finally:
        _generators.pop()


class Layer(Module):
    """A module that is wired in one step."""

    def _wired(self, wiring: Wiring, *operands: Any) -> Signal:
        given = (each for each in operands if each is not None)
        return Signal(type(self).__name__, wiring, *given)

    def _sizes(self, sizes: Any, count: int | None = None) -> Shape:
        """One number stands for `count` equal ones."""
        what = f"The sizes of {type(self).__name__} ({origin()})"
        shape = shape_of(sizes, what)
        if count and len(shape) not in (1, count):
            raise InputError(f"{what} must be one number or {count}, not {sizes!r}.")
        return shape * count if count and len(shape) == 1 else shape

    def _drawn(self, shape: Shape, fan_in: Any) -> Parameter:
        check_values(math.prod(shape), f"{type(self).__name__} ({origin()})")
        return Parameter(_generators[-1].normal(size=shape) / np.sqrt(fan_in))

    def _window(
        self, rank: int, kernel: Sizes, stride: Sizes, padding: Any, dilation: Sizes, ceil: bool
    ) -> Window:
        if padding != "same":
            sides = np.ravel(0 if padding == "valid" else padding)
            if sides.dtype.kind != "i" or len(sides) not in (1, rank) or sides.min() < 0:
                raise InputError(
                    f"The padding of {type(self).__name__} ({origin()}) must be 'same', 'valid', "
                    f"or 0 or more for each axis, not {padding!r}."
                )
            padding = [(side, side) for side in np.resize(sides, rank).tolist()]
        kernel, stride, dilation = (self._sizes(each, rank) for each in (kernel, stride, dilation))
        return Window(kernel, stride, dilation, padding, ceil)


class Linear(Layer):
    """`weight @ x + bias` along the last axis.

    `mask`, of shape (out_features, in_features), is true where there is a synapse. The absent
    weights keep their places in `weight`, but cost no links and get no gradient.
    """

    def __init__(
        self, in_features: int, out_features: int, bias: bool = True, mask: ArrayLike | None = None
    ) -> None:
        shape = self._sizes((out_features, in_features))
        self.mask = None if mask is None else np.array(mask, bool)
        if self.mask is None:
            self.weight = self._drawn(shape, in_features)
        elif self.mask.shape == shape:
            self.weight = self._drawn(shape, self.mask.sum(1, keepdims=True).clip(1))
            self.weight.value = np.where(self.mask, self.weight.value, 0)
        else:
            raise InputError(
                f"The mask of Linear ({origin()}) must have shape {shape}, not {self.mask.shape}."
            )
        self.bias = Parameter(np.zeros(out_features)) if bias else None

    def forward(self, x: Any) -> Signal:
        return self._wired(partial(operations.linear, mask=self.mask), x, self.weight, self.bias)


class _Convolution(Layer):
    rank: int

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Sizes,
        stride: Sizes = 1,
        padding: Sizes | str = 0,
        dilation: Sizes = 1,
        groups: int = 1,
        bias: bool = True,
    ) -> None:
        self._sizes((in_channels, out_channels, groups))
        if in_channels % groups or out_channels % groups:
            raise InputError(
                f"The {groups} groups of {type(self).__name__} ({origin()}) must divide both its "
                f"{in_channels} and its {out_channels} channels."
            )
        self.window = self._window(self.rank, kernel_size, stride, padding, dilation, False)
        self.groups = groups
        shape = (out_channels, in_channels // groups, *self.window.kernel)
        self.weight = self._drawn(shape, math.prod(shape[1:]))
        self.bias = Parameter(np.zeros(out_channels)) if bias else None

    def forward(self, x: Any) -> Signal:
        wiring = partial(windows.convolve, window=self.window, groups=self.groups)
        return self._wired(wiring, x, self.weight, self.bias)


class Conv1d(_Convolution):
    """Takes (channels, length)."""

    rank = 1


class Conv2d(_Convolution):
    """Takes (channels, height, width)."""

    rank = 2


class _Pool(Layer):
    rank: int

    def __init__(
        self,
        kernel_size: Sizes,
        stride: Sizes | None = None,
        padding: Sizes = 0,
        *,
        ceil_mode: bool = False,
    ) -> None:
        stride = kernel_size if stride is None else stride
        self.window = self._window(self.rank, kernel_size, stride, padding, 1, ceil_mode)


class MaxPool1d(_Pool):
    """A tie goes to the first."""

    rank = 1

    def forward(self, x: Any) -> Signal:
        return self._wired(partial(windows.max_pool, window=self.window), x)


class MaxPool2d(MaxPool1d):
    rank = 2


class AvgPool1d(_Pool):
    """Padding counts as zeros."""

    rank = 1

    def forward(self, x: Any) -> Signal:
        return self._wired(partial(windows.average_pool, window=self.window, count_padding=True), x)


class AvgPool2d(AvgPool1d):
    rank = 2


class BatchNorm(Layer):
    """Normalises the channels, which are the first axis, by fixed statistics.

    Hardware sees one sample at a time, so this is PyTorch's evaluation mode: `weight` and `bias`
    train, while `running_mean` and `running_var` are given or come from `calibrate`.
    """

    def __init__(
        self, channels: int, eps: float = 1e-5, *, mean: ArrayLike = 0, variance: ArrayLike = 1
    ) -> None:
        zeros, self.eps = np.zeros(self._sizes(channels, 1)), eps
        self.weight: Parameter | None = Parameter(zeros + 1)
        self.bias: Parameter | None = Parameter(zeros)
        self.running_mean, self.running_var = Statistic(zeros), Statistic(zeros)
        self.running_mean.value, self.running_var.value = mean, variance

    def forward(self, x: Any) -> Signal:
        if (self.running_var.value + self.eps <= 0).any():
            raise InputError(f"The variance of BatchNorm ({self._origin}) must be positive.")
        channelwise = self.weight, self.bias, self.running_mean, self.running_var
        return self._wired(self._wiring, x, *channelwise)

    def _wiring(self, net: Builder, x: Signals, *channelwise: Signals) -> Signals:
        return operations.batch_norm(net, x, *channelwise, epsilon=self.eps)


class BatchNorm1d(BatchNorm):
    """Takes (channels,) or (channels, length). Fixed statistics have no use for `momentum`."""

    ranks: tuple[int, ...] = (1, 2)

    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float | None = 0.1,
        affine: bool = True,
        track_running_stats: bool = True,
        *,
        mean: ArrayLike = 0,
        variance: ArrayLike = 1,
    ) -> None:
        if not track_running_stats:
            raise InputError(
                f"{type(self).__name__} ({origin()}) needs its running statistics, since hardware "
                "sees one sample at a time. Leave `track_running_stats` on."
            )
        super().__init__(num_features, eps, mean=mean, variance=variance)
        if not affine:
            self.weight = self.bias = None

    def _wiring(self, net: Builder, x: Signals, *channelwise: Signals) -> Signals:
        if x.ndim not in self.ranks:
            axes = " or ".join(map(str, self.ranks))
            raise InputError(f"It takes {axes} axes, with no batch, but gets shape {x.shape}.")
        return super()._wiring(net, x, *channelwise)


class BatchNorm2d(BatchNorm1d):
    """Takes (channels, height, width)."""

    ranks = (3,)


class LayerNorm(Layer):
    """Normalises the last axes, which have this shape, by their own mean and variance."""

    def __init__(self, shape: Sizes, eps: float = 1e-5) -> None:
        zeros, self.eps = np.zeros(self._sizes(shape)), eps
        self.weight, self.bias = Parameter(zeros + 1), Parameter(zeros)

    def forward(self, x: Any) -> Signal:
        return self._wired(self._wiring, x, self.weight, self.bias)

    def _wiring(self, net: Builder, x: Signals, weight: Signals, bias: Signals) -> Signals:
        if x.shape[-weight.ndim :] != weight.shape:
            raise InputError(f"Its last axes must be {weight.shape}, but it gets shape {x.shape}.")
        axes = range(-weight.ndim, 0)
        return operations.layer_norm(net, x, weight, bias, axes=axes, epsilon=self.eps)


class GRUCell(Layer):
    """One step of a gated recurrent unit. Without `h`, the state starts at 0."""

    def __init__(self, input_size: int, hidden_size: int) -> None:
        self._sizes((input_size, hidden_size))
        self.weight_ih = self._drawn((3 * hidden_size, input_size), input_size)
        self.weight_hh = self._drawn((3 * hidden_size, hidden_size), hidden_size)
        self.bias_ih, self.bias_hh = (Parameter(np.zeros(3 * hidden_size)) for _ in range(2))

    def forward(self, x: Any, h: Any = None) -> Any:
        size = self.weight_hh.shape[1]
        given = self._wired(operations.linear, x, self.weight_ih, self.bias_ih)
        kept: Signal = self.bias_hh
        if h is not None:
            kept = self._wired(operations.linear, h, self.weight_hh, self.bias_hh)
        gates = converters.sigmoid(given[..., : 2 * size] + kept[..., : 2 * size])
        reset, update = gates[..., :size], gates[..., size:]
        new = converters.tanh(given[..., 2 * size :] + reset * kept[..., 2 * size :])
        return new + update * (-new if h is None else h - new)


class Sequential(Module):
    """Steps in a row, named 0, 1, ... or by keyword. A step is a module or a function."""

    def __init__(self, *steps: Callable[..., Any], **named: Callable[..., Any]) -> None:
        every = {str(i): step for i, step in enumerate(steps)} | named
        for name, step in every.items():
            if isinstance(step, type) or not callable(step):
                raise InputError(
                    f"Step {name} of Sequential ({origin()}) is {step!r}. Give a module, such as "
                    "`sd.ReLU()`, or a function, such as `sd.relu`."
                )
            if hasattr(Sequential, name):
                raise InputError(
                    f"'{name}' is a method of Sequential ({origin()}). Rename that step."
                )
        self._order = tuple(every)
        vars(self).update(every)

    def __getitem__(self, index: int) -> Any:
        return vars(self)[self._order[index]]

    def __len__(self) -> int:
        return len(self._order)

    def forward(self, x: Any) -> Any:
        for name in self._order:
            x = vars(self)[name](x)
        return x


class _Function(Module):
    """A function without parameters, for those who list modules."""

    function: Callable[[Any], Any]

    def forward(self, x: Any) -> Any:
        return self.function(signal(x))


class Flatten(_Function):
    """Makes the whole sample one axis."""

    function = staticmethod(Signal.flatten)


class Tanh(_Function):
    function = converters.tanh


class Sigmoid(_Function):
    function = converters.sigmoid


class ReLU(_Function):
    function = converters.relu


class GELU(_Function):
    function = converters.gelu


class LeakyReLU(_Function):
    def __init__(self, negative_slope: float = 0.01) -> None:
        self.function = converters.leaky(negative_slope)


class Softmax(_Function):
    def __init__(self, axis: int = -1) -> None:
        self.function = partial(functions.softmax, axis=axis)


class LogSoftmax(_Function):
    def __init__(self, axis: int = -1) -> None:
        self.function = partial(functions.log_softmax, axis=axis)


class Rational(Layer):
    """x / (α + |x|), with a trainable α of this shape."""

    def __init__(self, shape: Sizes = ()) -> None:
        self.alpha = Parameter(np.ones(self._sizes(shape)))

    def forward(self, x: Any) -> Any:
        return converters.rational(x, self.alpha)
