"""Tensors of signals, as users connect them. Nothing is wired until a network is compiled."""

import sys
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from functools import partial
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
from numpy.typing import ArrayLike

from selfdual.describe import operations
from selfdual.describe.elaboration import Elaboration, Node
from selfdual.describe.operations import Axes
from selfdual.describe.shapes import shape_of
from selfdual.errors import InputError
from selfdual.graph.arrays import Floats, finite
from selfdual.graph.names import Shape
from selfdual.graph.signals import Signals
from selfdual.netlist.builder import Builder
from selfdual.rules import converters
from selfdual.rules.rule import Rule

type Wiring = Callable[..., Signals]

PACKAGE = str(Path(__file__).parents[1] / "_")[:-1]
# The modules whose `forward` is running, outermost first.
CALLERS: ContextVar[tuple[Any, ...]] = ContextVar("callers", default=())


def origin() -> str:
    """The user's line that is running."""
    frame = sys._getframe()
    while frame.f_back and frame.f_code.co_filename.startswith(PACKAGE):
        frame = frame.f_back
    return f"{Path(frame.f_code.co_filename).name}, line {frame.f_lineno}"


class Signal(Node):
    """A tensor of signals for one sample, so with no batch axis. It works like a NumPy array."""

    # Arrays defer to the operators below, while NumPy's functions meet `__array__` and its message.
    __array_priority__ = 1000

    def __init__(self, name: str, wiring: Wiring | None = None, *operands: Any) -> None:
        self.name, self.wiring = name, wiring
        self.operands = tuple(map(signal, operands))
        self.origin, self.callers = origin(), CALLERS.get()

    def __repr__(self) -> str:
        return f"'{self.name}' ({self.origin})"

    @property
    def shape(self) -> Shape:
        return Elaboration.current().signals(self).shape

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @staticmethod
    def apply_rule(rule: Rule, *operands: Any) -> Signal:
        made = Signal(rule.name, lambda net, *wired: net.apply(rule, *wired), *operands)
        made.is_converter = True
        return made

    def __add__(self, other: Any) -> Signal:
        return Signal("+", operations.add, self, other)

    def __radd__(self, other: Any) -> Signal:
        # Python's `sum` starts from 0, which needs no adder.
        return self if isinstance(other, int) and other == 0 else signal(other) + self

    def __sub__(self, other: Any) -> Signal:
        if is_plain(other):
            return self + -finite(other, "A constant")
        return Signal("-", operations.subtract, self, other)

    def __rsub__(self, other: Any) -> Signal:
        return signal(other) - self

    def __neg__(self) -> Signal:
        return -1 * self

    def __mul__(self, other: Any) -> Signal:
        return Signal("*", operations.multiply, self, other)

    __rmul__ = __mul__

    def __truediv__(self, other: Any) -> Signal:
        if is_plain(other):
            with np.errstate(divide="ignore"):
                return self * finite(1 / finite(other, "A divisor"), "A divisor's reciprocal")
        return self.apply_rule(converters.quotient, self, other)

    def __rtruediv__(self, other: Any) -> Signal:
        return signal(other) / self

    def __pow__(self, exponent: float) -> Signal:
        if not (is_plain(exponent) and np.ndim(exponent) == 0):
            raise InputError(
                f"An exponent must be one number ({origin()}). Write `sd.exp(b * sd.log(a))`."
            )
        return self.apply_rule(converters.power(exponent), self)

    def __rpow__(self, base: ArrayLike) -> Signal:
        with np.errstate(all="ignore"):
            rate = finite(np.log(np.asarray(base)), f"The logarithm of the base ({origin()})")
        return self.apply_rule(converters.exp, self * rate)

    def __abs__(self) -> Signal:
        return self.apply_rule(converters.absolute, self)

    def __matmul__(self, other: Any) -> Signal:
        return Signal("@", operations.matmul, self, other)

    def __rmatmul__(self, other: Any) -> Signal:
        return signal(other) @ self

    def __lt__(self, other: Any) -> Signal:
        return self.apply_rule(converters.less, self, other)

    def __le__(self, other: Any) -> Signal:
        return self.apply_rule(converters.at_most, self, other)

    def __gt__(self, other: Any) -> Signal:
        return self.apply_rule(converters.less, other, self)

    def __ge__(self, other: Any) -> Signal:
        return self.apply_rule(converters.at_most, other, self)

    def __eq__(self, other: Any) -> Signal:  # type: ignore[override]
        return self.__le__(other) * self.__ge__(other)

    def __ne__(self, other: Any) -> Signal:  # type: ignore[override]
        return self.__lt__(other) + self.__gt__(other)

    def __or__(self, other: Any) -> Signal:
        return self.apply_rule(converters.maximum, self, other)

    __and__ = __mul__
    __hash__ = object.__hash__

    def __getitem__(self, index: Any) -> Signal:
        parts = index if isinstance(index, tuple) else (index,)
        if not is_plain(*parts):
            raise InputError(f"Wires are fixed, so a signal cannot be an index ({origin()}).")
        return self._moved("index", lambda x: x[index])

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("a single signal has no length")
        return self.shape[0]

    def __iter__(self) -> Iterator[Signal]:
        return (self[i] for i in range(len(self)))

    def __bool__(self) -> NoReturn:
        raise InputError(
            f"A signal has no value while a network is described, so Python cannot test it "
            f"({origin()}). For `a if x > 0 else b` write `sd.where(x > 0, a, b)`."
        )

    def __array__(self, *_: Any, **__: Any) -> NoReturn:
        raise InputError(
            f"A signal has no value while a network is described, so NumPy and math cannot take it "
            f"({origin()}). Use selfdual's functions: sd.concatenate, sd.stack, sd.tanh, ..."
        )

    __float__ = __array__

    def reshape(self, *shape: Any) -> Signal:
        return self._moved("reshape", lambda x: x.reshape(*shape))

    def flatten(self) -> Signal:
        return self.reshape(-1)

    def transpose(self, *axes: Any) -> Signal:
        """Two axes to swap, as in PyTorch; or the new order of all, by default reversed."""
        if len(axes) == 2:
            return self._moved("transpose", lambda x: x.swapaxes(*axes))
        return self._moved("transpose", lambda x: x.transpose(*axes))

    @property
    def T(self) -> Signal:
        return self.transpose()

    def sum(self, axis: Axes = None, keepdims: bool = False) -> Signal:
        return self._reduced("sum", axis, keepdims)

    def mean(self, axis: Axes = None, keepdims: bool = False) -> Signal:
        return self._reduced("mean", axis, keepdims)

    def max(self, axis: Axes = None, keepdims: bool = False) -> Signal:
        return self._reduced("max", axis, keepdims)

    def min(self, axis: Axes = None, keepdims: bool = False) -> Signal:
        return self._reduced("min", axis, keepdims)

    def _moved(self, name: str, move: Callable[[Signals], Any]) -> Signal:
        return Signal(name, lambda net, x: move(x), self)

    def _reduced(self, how: str, axis: Axes, keepdims: bool) -> Signal:
        return Signal(how, partial(operations.reduce, how=how, axis=axis, keepdims=keepdims), self)


class Parameter(Signal):
    """A tensor of weights. As an attribute of a module, it is named after that attribute."""

    is_named = True

    def __init__(self, value: ArrayLike, frozen: bool = False, name: str = "parameter") -> None:
        super().__init__(name)
        self._value, self.frozen = finite(value, f"Parameter {self}").copy(), frozen
        self.made_in_forward, self.callers = bool(self.callers), ()

    @property
    def shape(self) -> Shape:
        return self._value.shape

    @property
    def value(self) -> Floats:
        return self._value

    @value.setter
    def value(self, value: ArrayLike) -> None:
        self._value = self.fitted(value, repr(self))

    def wire_source(self, elaboration: Elaboration) -> Signals:
        name = elaboration.name_of(self)
        with elaboration.net.layer(name.rpartition(".")[0]):
            return elaboration.net.parameter(name, self.value, self.frozen)

    def fitted(self, value: ArrayLike, name: str) -> Floats:
        """`value` as this parameter would keep it. One number fills the whole tensor."""
        array = finite(value, f"Parameter {name}")
        if array.shape not in (self.shape, ()):
            raise InputError(f"Parameter {name} has shape {self.shape}, not {array.shape}.")
        return np.full(self.shape, array)


class Placeholder(Signal):
    """An input. Without a shape, it takes that of what is fed to it."""

    is_named = True

    def __init__(self, shape: Shape | int | None = None, name: str = "x") -> None:
        super().__init__(name)
        self.declared = None if shape is None else shape_of(shape, f"The shape of {self}")

    def wire_source(self, elaboration: Elaboration) -> Signals:
        if self.declared is None:
            raise InputError(f"Placeholder {self} has no shape. Give it one.")
        elaboration.feed(self, self.declared)
        return elaboration.signals(self)

    def connect(self, source: Signal) -> None:
        """Drive this placeholder from a signal, so that graphs drawn apart become one."""
        if self.operands:
            raise InputError(
                f"Placeholder {self} has two sources: {self.operands[0]} and {source}. "
                "It takes one; to sum them, connect their sum."
            )
        self.operands, self.wiring = (signal(source),), self._pass

    def _pass(self, net: Builder, source: Signals) -> Signals:
        if self.declared not in (None, source.shape):
            raise InputError(f"It has shape {self.declared}, but is connected to {source.shape}.")
        return source


def is_plain(*values: Any) -> bool:
    return not any(isinstance(value, Signal) for value in values)


def signal(value: Any) -> Signal:
    """A signal as it is; numbers as a constant."""
    if isinstance(value, Signal):
        return value
    array = finite(value, f"A constant ({origin()})").copy()
    return Signal("constant", lambda net: net.constant(array))
