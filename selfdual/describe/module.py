"""Modules: parts that hold parameters and say in `forward` how signals pass through them."""

import copy
from collections.abc import Callable, Iterator, Mapping
from typing import Any, Self

from numpy.typing import ArrayLike

from selfdual.describe.elaboration import TRACING, Elaboration, leaves, rebuilt
from selfdual.describe.signal import CALLERS, Parameter, Placeholder, is_plain, origin, signal
from selfdual.errors import InputError, listing, unknown
from selfdual.graph.arrays import finite
from selfdual.graph.names import Pattern
from selfdual.netlist.netlist import Netlist
from selfdual.netlist.values import evaluate

DEEPEST = 100  # calls within calls


class Module:
    """Subclass it, make layers in `__init__`, and connect them in `forward`.

    Called on signals, it gives signals; called on arrays of one sample, it gives arrays.
    """

    _origin: str

    def __new__(cls, *_: Any, **__: Any) -> Self:
        module = super().__new__(cls)
        module._origin = origin()
        return module

    def __init__(self) -> None:
        """Takes nothing, so that stray arguments are an error."""

    def forward(self, *inputs: Any, **named: Any) -> Any:
        raise NotImplementedError(
            f"{type(self).__name__} has no `forward`. Define one, as in `forward(self, x)`."
        )

    def __call__(self, *inputs: Any, **named: Any) -> Any:
        callers = CALLERS.get()
        if not (callers or TRACING.get()) and is_plain(*leaves([inputs, named])):
            return compute(self, *inputs, **named)
        if len(callers) > DEEPEST and self in callers:
            cycle = callers[len(callers) - 1 - callers[::-1].index(self) :]
            hops = " → ".join(f"{type(m).__name__} ({m._origin})" for m in (*cycle, self))
            raise InputError(f"The network has a loop: {hops}. Unroll it with a Python loop.")
        token = CALLERS.set((*callers, self))
        try:
            return self.forward(*inputs, **named)
        finally:
            CALLERS.reset(token)

    def __repr__(self) -> str:
        rows = [
            f"\n  {name} {each.shape}{' frozen' * each.frozen}"
            for name, each in self.parameters().items()
        ]
        return f"<module {type(self).__name__}{''.join(rows)}>"

    def parts(self) -> dict[str, Module | Parameter]:
        """Every module and parameter inside, by name. One that is shared has its first name."""
        found: dict[str, Module | Parameter] = {}
        seen = {id(self)}

        def visit(prefix: str, members: Iterator[tuple[Any, Any]]) -> None:
            for key, part in members:
                if id(part) not in seen:
                    if isinstance(part, Module | Parameter):
                        found[f"{prefix}{key}"] = part
                    if isinstance(part, Module | Parameter | list | dict):
                        seen.add(id(part))
                    visit(f"{prefix}{key}.", _members(part))

        visit("", _members(self))
        return found

    def parameters(self) -> dict[str, Parameter]:
        """By name, such as `block.hidden.weight`. Each has a `value` and may be `frozen`."""
        return {name: part for name, part in self.parts().items() if isinstance(part, Parameter)}

    def set_parameters(self, values: Mapping[str, ArrayLike] | Netlist) -> Self:
        """Take values by name, or all of them from a network that was compiled from this one."""
        own = self.parameters()
        if isinstance(values, Netlist):
            for missing in own.keys() - values.parameters.keys():
                raise InputError(f"Network '{values.name}' has no parameter '{missing}'.")
            if strays := [name for name in values.trainable if name not in own]:
                raise InputError(
                    f"{type(self).__name__} does not hold {listing(strays)}, so those weights "
                    "would be lost. Make each layer an attribute in `__init__`."
                )
            values = {name: values.parameters[name] for name in own}
        for stranger in values.keys() - own.keys():
            raise unknown("parameter", stranger, own)
        fitted = {name: own[name].fitted(value, f"'{name}'") for name, value in values.items()}
        for name, value in fitted.items():
            own[name].value = value
        return self

    def freeze(self, *patterns: str) -> Self:
        """Stop training the parameters or layers with these names (`*` is a wildcard), or all."""
        return self._set_frozen(patterns, True)

    def unfreeze(self, *patterns: str) -> Self:
        return self._set_frozen(patterns, False)

    def copy(self) -> Self:
        """A module with the same values in parameters of its own."""
        return copy.deepcopy(self)

    def _set_frozen(self, patterns: tuple[str, ...], frozen: bool) -> Self:
        own = self.parameters()
        for name in matching(patterns or ["*"] * bool(own), own):
            own[name].frozen = frozen or isinstance(own[name], Statistic)
        return self


def compute(function: Callable[..., Any], *arguments: Any, **named: Any) -> Any:
    """What a function of signals gives for arrays, in plain float64."""
    elaboration, sample = Elaboration(type(function).__name__), {}
    if hasattr(function, "parts"):
        elaboration.adopt(function, "")

    def fed(value: Any) -> Any:
        if isinstance(value, tuple):
            return tuple(map(fed, value))
        if not (isinstance(value, list | float) or hasattr(value, "__array__")):
            return value
        array, placeholder = finite(value, "An input"), Placeholder()
        sample[elaboration.feed(placeholder, array.shape)] = array
        return placeholder

    with elaboration.tracing():
        result = function(*map(fed, arguments), **{n: fed(v) for n, v in named.items()})
    netlist = elaboration.build_closed([signal(each) for each in leaves(result)])
    values = iter(evaluate(netlist, dict.fromkeys(netlist.inputs, 0.0) | sample).values())
    return rebuilt(result, values)


class Statistic(Parameter):
    """A parameter that is measured and never trained."""

    def __init__(self, value: ArrayLike) -> None:
        super().__init__(value, frozen=True)


def matching(patterns: Any, parameters: Mapping[str, Any]) -> set[str]:
    """The parameters that patterns name, by their own names or their layers'."""
    chosen: set[str] = set()
    for text in [patterns] if isinstance(patterns, str) else patterns:
        own, inside = Pattern(text), Pattern(f"{text}.*")
        names = {name for name in parameters if own.matches(name) or inside.matches(name)}
        if not names:
            raise unknown("parameter", text, parameters)
        chosen |= names
    return chosen


def _members(part: Any) -> Iterator[tuple[Any, Any]]:
    if isinstance(part, Module | dict):
        return iter((part if isinstance(part, dict) else vars(part)).items())
    return enumerate(part if isinstance(part, list | tuple) else ())
