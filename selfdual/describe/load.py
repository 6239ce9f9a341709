"""From whatever a user calls a network to its netlist."""

import inspect
import re
import reprlib
from collections.abc import Callable, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

from selfdual.describe import builtin, compiling, pytorch
from selfdual.describe.layers import seeded
from selfdual.describe.module import matching
from selfdual.describe.scripts import defined_in, script_in
from selfdual.describe.shapes import InputShapes, shapes_by_name
from selfdual.describe.signal import Signal
from selfdual.errors import NAMES_LISTED, InputError, listing
from selfdual.netlist.builder import Builder
from selfdual.netlist.netlist import Netlist
from selfdual.rules.converters import activation_named
from selfdual.rules.rule import Rule
from selfdual.signatures import parameters_of

type NetworkSource = Netlist | Rule | Builder | Signal | Callable[..., Any] | str | PathLike[str]


def load(
    source: NetworkSource,
    activation: str | Rule | None = None,
    seed: int = 0,
    *,
    input_shape: InputShapes | None = None,
    example: Any = None,
    trainable: str | Sequence[str] | None = None,
) -> Netlist:
    """`trainable` names the only parameters that are to train, with `*` as a wildcard."""
    text = str(source).strip() if isinstance(source, str | PathLike) else ""
    if text.lower() == "chain" or re.fullmatch(r"\d{1,18}(-\d{1,18})*", text):
        source = _built_in(text, "tanh" if activation is None else activation, seed)
    elif activation is not None:
        raise InputError("An activation applies only to 'chain' and to layer sizes. Leave it out.")
    netlist = _netlist(source, seed, input_shape, example)
    if trainable is not None:
        netlist = _training_only(netlist, [trainable] if isinstance(trainable, str) else trainable)
    if netlist.blueprint and netlist is not source:
        netlist = _saying_what_trains(netlist)
    return netlist


def _training_only(netlist: Netlist, patterns: Sequence[str]) -> Netlist:
    """A layer's name means its weights, and not the statistics and constants beside them."""
    frozen = frozenset(netlist.parameters)
    for pattern in patterns:
        named = matching(pattern, netlist.parameters)
        frozen -= named - netlist.frozen or named
    return replace(netlist, frozen=frozen)


def _built_in(text: str, activation: str | Rule, seed: int) -> Netlist:
    if not isinstance(activation, str | Rule):
        raise InputError(
            f"An activation is a name or an element, such as 'relu' or sd.relu, not {activation!r}."
        )
    rule = activation if isinstance(activation, Rule) else activation_named(activation)
    if text.lower() == "chain":
        return builtin.chain(rule)
    return builtin.dense([int(size) for size in text.split("-")], rule, seed)


def _netlist(source: Any, seed: int, input_shape: InputShapes | None, example: Any) -> Netlist:
    if pytorch.is_torch_module(source):
        return pytorch.import_module(source, example, input_shape)
    if _is_factory(source):
        with seeded(seed), pytorch.seeded(seed):
            return _netlist(_make(source), seed, input_shape, example)
    if example is not None:
        raise InputError("An example applies only to a PyTorch module. Give `input_shape`.")
    text = str(source).strip() if isinstance(source, str | PathLike) else ""
    if script := script_in(text):
        with defined_in(*script, seed) as defined:
            return _netlist(defined, seed, input_shape, None)
    if text.lower().endswith(".onnx"):
        from selfdual.describe.onnx import graph, importing

        return importing.import_model(graph.read(text), Path(text).stem, input_shape)
    if callable(source) and not isinstance(source, Rule):
        names = compiling.input_names(source)
        return compiling.compile(
            source, **shapes_by_name({} if input_shape is None else input_shape, names)
        )
    if input_shape is not None:
        raise InputError("An input shape applies only to modules and ONNX files. Leave it out.")
    return _ready(source, text.lower().replace("-", "_"))


def _ready(source: Any, name: str) -> Netlist:
    if isinstance(source, Netlist):
        return source
    if isinstance(source, Builder):
        return source.build()
    if isinstance(source, Signal):
        return compiling.compile(source)
    if isinstance(source, Rule) or name in builtin.ELEMENT_NAMES:
        return builtin.single(name or source)
    if not name and not isinstance(source, str):
        raise InputError(
            f"{reprlib.repr(source)} is no network. Give a module, a function or an element."
        )
    raise InputError(
        f"Unknown network '{source}'. Give layer sizes such as 64-32-10, an .onnx file, "
        f"file.py:Name, a saved run, 'chain', or an element: {', '.join(builtin.ELEMENT_NAMES)}."
    )


def _is_factory(source: Any) -> bool:
    """Whether it makes a network: a module's class, or a function of nothing."""
    if isinstance(source, type):
        return hasattr(source, "forward")
    return inspect.isfunction(source) and not _needs(source)


def _needs(function: Callable[..., Any]) -> list[str]:
    parameters = parameters_of(function).values()
    return [
        p.name for p in parameters if p.default is p.empty and p.kind is p.POSITIONAL_OR_KEYWORD
    ]


def _make(factory: Any) -> Any:
    if isinstance(factory, type) and (needed := _needs(factory.__init__)[1:]):  # type: ignore[misc]
        raise InputError(
            f"{factory.__name__} needs arguments ({listing(needed)}). Make an instance, as in "
            f"`net = {factory.__name__}(...)`, and name that."
        )
    return factory()


def _saying_what_trains(netlist: Netlist) -> Netlist:
    values = sum(netlist.parameters[name].size for name in netlist.trainable)
    count = len(netlist.trainable)
    names = ", ".join(netlist.trainable) or "none"
    if count > NAMES_LISTED:
        names = f"{netlist.trainable[0]}, ..., {netlist.trainable[-1]} ({count:,} in all)"
    note = f"Trainable tensors ({values:,} values): {names}."
    notes = (*(each for each in netlist.notes if not each.startswith("Trainable tensors")), note)
    return replace(netlist, notes=notes)
