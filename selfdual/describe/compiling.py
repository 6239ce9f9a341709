"""`compile`: a module, a function or a graph of signals as a checked netlist."""

import inspect
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from selfdual.describe.elaboration import Elaboration, Node, leaves, numbered, ordered
from selfdual.describe.module import Module
from selfdual.describe.shapes import InputShapes, shapes_by_name
from selfdual.describe.signal import Parameter, Placeholder, Signal
from selfdual.errors import InputError, listing
from selfdual.netlist.netlist import Netlist
from selfdual.signatures import parameters_of


def compile(network: Any, /, *shapes: Any, **named_shapes: Any) -> Netlist:
    """Infer every shape, check the connections, and wire the elements.

    `network` is a module or a function of signals, with the shape of one sample of each input, as
    in `compile(Net(), x=(64,))`; or it is the outputs of a graph of placeholders. Outputs in a
    dictionary keep their names; others are called `y`, or `y1`, `y2`, ...
    """
    if isinstance(network, type):
        raise InputError(f"Give an instance, as in `{network.__name__}()`, and not the class.")
    if callable(network) and hasattr(network, "state_dict"):
        raise InputError("A PyTorch module is imported with `sd.load(module, input_shape=...)`.")
    if callable(network):
        in_order = (
            shapes_by_name([_tupled(each) for each in shapes], input_names(network))
            if shapes
            else {}
        )
        elaboration, outputs = trace(network, in_order | named_shapes)
    elif shapes or named_shapes:
        raise InputError("A graph's shapes are those of its placeholders. Give none here.")
    else:
        elaboration, outputs = Elaboration(), _outputs(network, "The network")
    used = set(ordered(list(outputs.values())))
    for each in elaboration.inputs.values():
        if each not in used:
            raise InputError(
                f"Input '{each.name}' of {_where(network)} is connected to nothing: no output "
                "depends on it. Use it, or remove it."
            )
    if isinstance(network, Module):
        _refuse_idle_parts(network, used)
        _refuse_passing_weights(network, used)
    return elaboration.build(outputs)


def trace(
    network: Callable[..., Any], shapes: InputShapes
) -> tuple[Elaboration, dict[str, Signal]]:
    """Call a module or a function on placeholders, for its outputs."""
    parameters = _signature(network)
    given = shapes_by_name(shapes, input_names(network))
    if not parameters:
        raise InputError(f"{_where(network)} has no input. Give it one, as in `forward(self, x)`.")
    needed = [n for n, p in parameters.items() if p.default is p.empty and n not in given]
    if needed or not given:
        needed = needed or list(parameters)
        raise InputError(
            f"{_where(network)} needs the shape of one sample of: {listing(needed)}. Give it as in "
            f"`sd.compile(network, {needed[0]}=(1, 28, 28))`, or `--input-shape 1,28,28`."
        )
    elaboration = Elaboration(_name(network))
    inputs = {name: Placeholder(shape, name) for name, shape in given.items()}
    for each in inputs.values():
        each.origin = f"an input of {_name(network)}"
        elaboration.signals(each)
    if isinstance(network, Module):
        elaboration.adopt(network, "")
        for parameter in network.parameters().values():
            elaboration.signals(parameter)
    with elaboration.tracing():
        return elaboration, _outputs(network(**inputs), _where(network))


def input_names(network: Callable[..., Any]) -> list[str]:
    return list(_signature(network))


def _signature(network: Callable[..., Any]) -> dict[str, inspect.Parameter]:
    if isinstance(network, Module) and type(network).forward is Module.forward:
        network.forward()
    parameters = parameters_of(getattr(network, "forward", network))
    return {n: p for n, p in parameters.items() if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)}


def _tupled(shape: Any) -> Any:
    return shape if isinstance(shape, tuple | list) else (shape,)


def _name(network: Any) -> str:
    return str(getattr(network, "__name__", type(network).__name__)).strip("<>")


def _where(network: Any) -> str:
    code = getattr(getattr(network, "forward", network), "__code__", None)
    if code is None:
        return _name(network)
    return f"{_name(network)} ({Path(code.co_filename).name}, line {code.co_firstlineno})"


def _outputs(result: Any, where: str) -> dict[str, Signal]:
    if isinstance(result, Mapping):
        outputs = {str(name): each for name, each in result.items()}
    else:
        outputs = numbered([] if result is None else list(leaves(result)))
    if not outputs:
        raise InputError(f"{where} has no output. Return a signal, or several.")
    for name, each in outputs.items():
        if not isinstance(each, Signal):
            raise InputError(
                f"Output '{name}' of {where} is a {type(each).__name__}, which is not a signal. "
                "Compute it from the inputs; to join a list of signals, use sd.stack."
            )
    return outputs


def _refuse_passing_weights(network: Module, used: set[Node]) -> None:
    """Weights that each call of `forward` makes anew would be trained, and then lost."""
    loose = used.difference(network.parameters().values())
    if origins := [
        p.origin for p in loose if isinstance(p, Parameter) and p.made_in_forward and not p.frozen
    ]:
        raise InputError(
            f"{_name(network)} makes new weights at each call ({min(origins)}), so it could keep "
            "nothing that it learns. Make that layer or parameter in `__init__`."
        )


def _refuse_idle_parts(network: Module, used: set[Node]) -> None:
    for name, part in network.parts().items():
        parameters = [part] if isinstance(part, Parameter) else part.parameters().values()
        if parameters and used.isdisjoint(parameters):
            kind, made = (
                ("Parameter", part.origin) if isinstance(part, Signal) else ("Layer", part._origin)
            )
            raise InputError(
                f"{kind} '{name}' ({made}) is connected to nothing: no output depends on it. "
                "Use it in `forward`, or remove it."
            )
