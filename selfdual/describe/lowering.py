"""From a graph of signals to elements: each signal that is asked for is wired once."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import count
from typing import Any

import numpy as np

from selfdual.describe.signal import Parameter, Placeholder, Signal, apply_rule, signal
from selfdual.errors import InputError
from selfdual.netlist.builder import Builder, Signals
from selfdual.netlist.names import Shape
from selfdual.netlist.netlist import Netlist, finite
from selfdual.netlist.values import evaluate

TRACING: ContextVar[Lowering | None] = ContextVar("tracing", default=None)


class Lowering:
    """Shapes are inferred by wiring, so no operation states its shape a second time."""

    def __init__(self, name: str = "network") -> None:
        self.net = Builder(name)
        self.inputs: dict[str, Signal] = {}
        self._wired: dict[Signal, Signals] = {}
        self._names: dict[int, str] = {}  # of modules and parameters, by identity
        self._taken: set[str] = set()
        self._modules: list[Any] = []  # kept, so that no identity is used twice

    @classmethod
    def current(cls) -> Lowering:
        return TRACING.get() or cls()

    @contextmanager
    def tracing(self) -> Iterator[None]:
        token = TRACING.set(self)
        try:
            yield
        finally:
            TRACING.reset(token)

    def feed(self, fed: Signal, shape: Shape) -> str:
        """Make a signal an input, whatever it was computed from. Returns the input's name."""
        name = self._fresh(fed.name if isinstance(fed, Placeholder | Parameter) else "fed")
        self.inputs[name], self._wired[fed] = fed, self.net.input(name, shape)
        return name

    def adopt(self, module: Any, name: str) -> None:
        """Name a module and all that is inside it."""
        self._modules.append(module)
        self._names[id(module)] = name
        for path, part in module.parts().items():
            if id(part) not in self._names:
                self._names[id(part)] = self._fresh(_joined(name, path))

    def signals(self, wanted: Signal) -> Signals:
        missing = list(ordered([wanted], self._wired))
        for each in missing:  # names its modules, before their parameters are wired
            self._layer(each)
        for each in missing:
            self._wired[each] = self._wire(each)
        return self._wired[wanted]

    def build(self, outputs: dict[str, Signal]) -> Netlist:
        for name, each in outputs.items():
            self.net.output(name, self.signals(each))
        return self.net.netlist()

    def build_closed(self, outputs: list[Signal]) -> Netlist:
        """For outputs that are only to be evaluated, and so need not depend on any input."""
        for each in outputs:
            self.signals(each)
        if not self.inputs:
            self.feed(Placeholder(), ())
        return self.build(numbered(outputs))

    def _wire(self, made: Signal) -> Signals:
        if isinstance(made, Placeholder) and not made.operands:
            if made.declared is None:
                raise InputError(f"Placeholder {made} has no shape. Give it one.")
            self.feed(made, made.declared)
            return self._wired[made]
        if isinstance(made, Parameter):
            name = self._names.get(id(made)) or self._fresh(made.name)
            with self.net.layer(name.rpartition(".")[0]):
                return self.net.parameter(name, made.value, made.frozen)
        assert made.wiring
        operands, layer = [self._wired[each] for each in made.operands], self._layer(made)
        if getattr(made.wiring, "func", None) is apply_rule and len(operands) == 1:
            # A converter counts with the layer that it follows.
            read = self.net.layer_of(operands[0])
            layer = read if read.startswith(layer) and read != self.net.name else layer
        try:
            with self.net.layer(layer):
                return np.asarray(made.wiring(self.net, *operands))
        except (ValueError, IndexError, TypeError, ZeroDivisionError) as error:
            sources = "".join(
                f"\n  {_described(each, self._layer(each))} has shape {signals.shape}"
                for each, signals in zip(made.operands, operands, strict=True)
                if id(each) not in self._names
            )
            what = _described(made, self._layer(made))
            raise InputError(f"Cannot wire {what}. {error}{sources}") from None

    def _layer(self, made: Signal) -> str:
        name = ""
        for module in made.callers:
            if id(module) not in self._names:
                self.adopt(module, self._fresh(_joined(name, type(module).__name__.lower())))
            name = self._names[id(module)]
        return name

    def _fresh(self, stem: str) -> str:
        names = (f"{stem}_{n}" if n > 1 else stem for n in count(1))
        name = next(name for name in names if name not in self._taken)
        self._taken.add(name)
        return name


def ordered(wanted: list[Signal], known: Any = ()) -> Iterator[Signal]:
    """Each signal that the wanted ones depend on, after its operands, stopping at known ones."""
    done: set[Signal] = set()
    path: dict[Signal | None, Iterator[Signal]] = {None: iter(wanted)}
    while path:
        operand = next(next(reversed(path.values())), None)
        if operand is None:
            if (finished := path.popitem()[0]) is not None:
                done.add(finished)
                yield finished
        elif operand in path:
            stack = list(path)
            start = next(i for i, each in enumerate(stack) if each is operand)
            hops = "".join(f"\n  → {each}" for each in reversed(stack[start:]))
            raise InputError(
                f"The network has a loop:\n    {operand}{hops}\n"
                "An element waits for all its inputs, so none would fire. Unroll it in Python."
            )
        elif operand not in done and operand not in known:
            path[operand] = iter(operand.operands)


def compute(function: Callable[..., Any], *arguments: Any, **named: Any) -> Any:
    """What a function of signals gives for arrays, in plain float64."""
    lowering, sample = Lowering(type(function).__name__), {}
    if hasattr(function, "parts"):
        lowering.adopt(function, "")

    def fed(value: Any) -> Any:
        if isinstance(value, tuple):
            return tuple(map(fed, value))
        if not (isinstance(value, list | float) or hasattr(value, "__array__")):
            return value
        array, placeholder = finite(value, "An input"), Placeholder()
        sample[lowering.feed(placeholder, array.shape)] = array
        return placeholder

    with lowering.tracing():
        result = function(*map(fed, arguments), **{n: fed(v) for n, v in named.items()})
    netlist = lowering.build_closed([signal(each) for each in leaves(result)])
    values = iter(evaluate(netlist, dict.fromkeys(netlist.inputs, 0.0) | sample).values())
    return rebuilt(result, values)


def leaves(nested: Any) -> Iterator[Any]:
    if isinstance(nested, list | tuple | dict):
        for each in nested.values() if isinstance(nested, dict) else nested:
            yield from leaves(each)
    else:
        yield nested


def rebuilt(nested: Any, values: Iterator[Any]) -> Any:
    """`nested` with these values in place of its leaves."""
    if isinstance(nested, dict):
        return {key: rebuilt(each, values) for key, each in nested.items()}
    if isinstance(nested, list | tuple):
        items = [rebuilt(each, values) for each in nested]
        return items if isinstance(nested, list) else tuple(items)
    return next(values)


def numbered(outputs: list[Signal]) -> dict[str, Signal]:
    return {f"y{i}" if len(outputs) > 1 else "y": each for i, each in enumerate(outputs, start=1)}


def _joined(prefix: str, name: str) -> str:
    return f"{prefix}.{name}" if prefix else name


def _described(made: Signal, layer: str) -> str:
    if not layer:
        return repr(made)
    module = made.callers[-1]
    if made.name == type(module).__name__:
        return f"{made.name} '{layer}' (made at {module._origin}; used at {made.origin})"
    return f"'{made.name}' in '{layer}' ({made.origin})"
