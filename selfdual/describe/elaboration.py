"""From a graph of signals to elements: each signal that is asked for is wired once."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import numpy as np

from selfdual.errors import InputError
from selfdual.graph.names import Namespace, Shape
from selfdual.graph.signals import Signals
from selfdual.netlist.builder import Builder
from selfdual.netlist.netlist import Netlist

TRACING: ContextVar[Elaboration | None] = ContextVar("tracing", default=None)


class Node:
    """What elaboration knows of a tensor of signals."""

    name: str
    origin: str  # the user's line that made it
    operands: tuple[Node, ...]
    callers: tuple[Any, ...]  # the modules whose `forward` made it, outermost first
    wiring: Callable[..., Signals] | None  # takes a builder and its operands' signals
    is_converter = is_named = False  # whether it is one element's rule; whether its user named it

    def wire_source(self, elaboration: Elaboration) -> Signals:
        """In place of `wiring`, for an input or a parameter."""
        raise NotImplementedError


class Elaboration:
    """Shapes are inferred by wiring, so no operation states its shape a second time."""

    def __init__(self, name: str = "network") -> None:
        self.net = Builder(name)
        self.inputs: dict[str, Node] = {}
        self._wired: dict[Node, Signals] = {}
        self._names: dict[int, str] = {}  # of modules and parameters, by identity
        self._fresh = Namespace().fresh
        self._modules: list[Any] = []  # kept, so that no identity is used twice

    @classmethod
    def current(cls) -> Elaboration:
        return TRACING.get() or cls()

    @contextmanager
    def tracing(self) -> Iterator[None]:
        token = TRACING.set(self)
        try:
            yield
        finally:
            TRACING.reset(token)

    def feed(self, fed: Node, shape: Shape) -> str:
        """Make a signal an input, whatever it was computed from. Returns the input's name."""
        name = self._fresh(fed.name if fed.is_named else "fed")
        self.inputs[name], self._wired[fed] = fed, self.net.input(name, shape)
        return name

    def name_of(self, parameter: Node) -> str:
        return self._names.get(id(parameter)) or self._fresh(parameter.name)

    def adopt(self, module: Any, name: str) -> None:
        """Name a module and all that is inside it."""
        self._modules.append(module)
        self._names[id(module)] = name
        for path, part in module.parts().items():
            if id(part) not in self._names:
                self._names[id(part)] = self._fresh(_joined(name, path))

    def signals(self, wanted: Node) -> Signals:
        missing = list(ordered([wanted], self._wired))
        for each in missing:  # names its modules, before their parameters are wired
            self._layer(each)
        for each in missing:
            self._wired[each] = self._wire(each)
        return self._wired[wanted]

    def build(self, outputs: Mapping[str, Node]) -> Netlist:
        for name, each in outputs.items():
            self.net.output(name, self.signals(each))
        return self.net.netlist()

    def build_closed(self, outputs: Sequence[Node]) -> Netlist:
        """For outputs that are only to be evaluated, and so need not depend on any input."""
        for each in outputs:
            self.signals(each)
        if not self.inputs:
            self.net.input(self._fresh("x"))
        return self.build(numbered(outputs))

    def _wire(self, made: Node) -> Signals:
        if not made.wiring:
            return made.wire_source(self)
        operands, layer = [self._wired[each] for each in made.operands], self._layer(made)
        if made.is_converter and len(operands) == 1:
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

    def _layer(self, made: Node) -> str:
        name = ""
        for module in made.callers:
            if id(module) not in self._names:
                self.adopt(module, self._fresh(_joined(name, type(module).__name__.lower())))
            name = self._names[id(module)]
        return name


def ordered(wanted: Sequence[Node], known: Any = ()) -> Iterator[Node]:
    """Each signal that the wanted ones depend on, after its operands, stopping at known ones."""
    done: set[Node] = set()
    path: dict[Node | None, Iterator[Node]] = {None: iter(wanted)}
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


def numbered[T](outputs: Sequence[T]) -> dict[str, T]:
    return {f"y{i}" if len(outputs) > 1 else "y": each for i, each in enumerate(outputs, start=1)}


def _joined(prefix: str, name: str) -> str:
    return f"{prefix}.{name}" if prefix else name


def _described(made: Node, layer: str) -> str:
    if not layer:
        return repr(made)
    module = made.callers[-1]
    if made.name == type(module).__name__:
        return f"{made.name} '{layer}' (made at {module._origin}; used at {made.origin})"
    return f"'{made.name}' in '{layer}' ({made.origin})"
