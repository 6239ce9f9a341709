"""A PyTorch module as a netlist, through PyTorch's own ONNX exporter."""

import contextlib
import copy
import io
import logging
import math
import sys
import warnings
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any

import numpy as np

from selfdual.describe.compiling import input_names
from selfdual.describe.elaboration import leaves, numbered
from selfdual.describe.shapes import InputShapes, shapes_by_name
from selfdual.errors import InputError, brief, missing, unknown
from selfdual.graph.arrays import size_of
from selfdual.graph.limits import check_values
from selfdual.graph.names import Namespace
from selfdual.netlist.differences import Differences
from selfdual.netlist.netlist import Netlist
from selfdual.netlist.values import outputs_at

TOLERANCE = 1e-3  # the export's constants are in 32 bits


def is_torch_module(source: Any) -> bool:
    return "torch" in sys.modules and isinstance(source, sys.modules["torch"].nn.Module)


@contextlib.contextmanager
def seeded(seed: int) -> Iterator[None]:
    """If PyTorch is in use, modules that are made inside draw their weights from this seed."""
    if torch := sys.modules.get("torch"):
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            yield
    else:
        yield


def import_module(module: Any, example: Any, input_shape: InputShapes | None) -> Netlist:
    """The module in evaluation mode. `example` is what it is called with, batch axis and all."""
    import torch

    from selfdual.describe.onnx.importing import UNCHECKED, import_model

    name = type(module).__name__
    if not find_spec("onnxscript"):
        raise missing("PyTorch's exporter", "onnxscript")
    module = copy.deepcopy(module).cpu().eval()
    if hasattr(getattr(module, "config", None), "use_cache"):
        module.config.use_cache = False  # Hugging Face's cache of keys and values is no tensor
    dtype = next((each.dtype for each in module.parameters()), torch.get_default_dtype())
    names, keywords = input_names(module), []
    if isinstance(example, Mapping) and example.keys() <= set(names):
        names = keywords = [each for each in names if each in example]
        example = tuple(example[each] for each in names)
    elif isinstance(example, Mapping):
        raise unknown(f"argument of {name}", str(min(example.keys() - set(names))), names)
    # PyTorch's own layers call it `input`; everywhere else in selfdual it is `x`.
    names = ["x" if each == "input" else each for each in names]
    if example is not None:
        given = example if isinstance(example, tuple) else (example,)
        inputs = [torch.as_tensor(each).detach().cpu() for each in given]
        inputs = [each.to(dtype) if each.is_floating_point() else each for each in inputs]
    elif input_shape is not None:
        shapes = shapes_by_name(input_shape, names)
        check_values(size_of(shapes), f"The input of {name}")
        inputs = [torch.zeros(1, *shape, dtype=dtype) for shape in shapes.values()]
    else:
        raise InputError(
            f"{name} is a PyTorch module, so its input's shape is not known. Give `example=`, "
            "a batch to call it with, or one sample's shape with --input-shape (`input_shape=`)."
        )
    call = Call(module, keywords)
    try:
        with torch.no_grad(), _quiet():
            inputs = _one_sample(call, inputs)
            program = _exported(call, inputs, names)
    except Exception as error:
        cause = brief(str(error.__cause__ or error).strip().partition("\n")[0])
        shown = ", ".join(str(tuple(each.shape)) for each in inputs)
        hint = " If it takes integers, give `example=`." * (example is None and "indices" in cause)
        raise InputError(
            f"PyTorch cannot run and export {name} on {shown}: {cause}{hint}"
        ) from error
    trains = {name: each.requires_grad for name, each in module.named_parameters()}
    netlist = import_model(_with_first_names(program.model_proto, module), name, declared=trains)
    if UNCHECKED not in netlist.notes:
        exported = (each.name for each in program.model.graph.inputs)
        _check_against(call, netlist, dict(zip(exported, inputs, strict=True)))
    return netlist


@dataclass(frozen=True)
class Call:
    """A module, and the names by which it takes its inputs if it does not take them in order."""

    module: Any
    keywords: list[str]

    def __call__(self, inputs: Iterable[Any]) -> Any:
        ordered, named = self.arguments(inputs)
        return self.module(*ordered, **named)

    def arguments(self, inputs: Iterable[Any]) -> tuple[tuple[Any, ...], dict[str, Any]]:
        if self.keywords:
            return (), dict(zip(self.keywords, inputs, strict=True))
        return tuple(inputs), {}


def _exported(call: Call, inputs: list[Any], names: list[str]) -> Any:
    import torch

    module, result, (ordered, named) = call.module, call(inputs), call.arguments(inputs)
    taken = Namespace(name for name, _ in (*module.named_parameters(), *module.named_buffers()))
    parts = result.items() if isinstance(result, dict) else numbered(list(leaves(result))).items()
    program = torch.onnx.export(
        module,
        ordered,
        kwargs=named,
        input_names=list(map(taken.fresh, names[: len(inputs)])),
        output_names=[taken.fresh(name) for name, part in parts for _ in leaves(part)],
        dynamo=True,
        optimize=False,  # which would fold BatchNorm away, and rename weights
        verbose=False,
    )
    _rename_clashes(program.model.graph)
    return program


def _rename_clashes(graph: Any) -> None:
    """The exporter may name a node's result, such as `t` or `mean`, like a parameter or buffer."""
    taken = Namespace(graph.initializers)
    for node in graph:
        for value in node.outputs:
            value.name = taken.fresh(value.name)


def _check_against(call: Call, netlist: Netlist, example: dict[str, Any]) -> None:
    """The import must give the module's own outputs, and its gradient.

    ONNX keeps only the forward pass, so a module's own backward rules would be lost unseen.
    """
    import torch

    inputs, entering, outputs = _trial(call, netlist, example)
    values = {name: each.detach().numpy() for name, each in inputs.items()} | entering
    point = np.concatenate(
        [*(values[n].ravel() for n in netlist.inputs), netlist.flat_parameters()]
    )
    backward = np.random.default_rng(0).normal(size=size_of(netlist.outputs))
    with np.errstate(all="ignore"):
        ours, theirs = outputs_at(netlist, point), outputs.detach().double().numpy()
    size = np.abs(theirs[np.isfinite(theirs)]).max(initial=0)
    if ours.shape != theirs.shape or not np.allclose(
        ours, theirs, 0, TOLERANCE * size + 1e-12, True
    ):
        raise InputError(
            f"Cannot import {netlist.name}: on a random sample, its exported graph does not give "
            "the module's own outputs. `forward` must do the same work at every call, whatever the "
            "values. Change that, or describe it as a selfdual Module."
        )
    if outputs.dtype != torch.float64 or not outputs.requires_grad:
        return  # PyTorch has no float64 gradient to compare with
    with contextlib.suppress(RuntimeError), torch.enable_grad():
        (outputs @ torch.tensor(backward)).backward()
        _check_gradient(call.module, netlist, inputs, point, backward)


def _trial(call: Call, netlist: Netlist, example: dict[str, Any]) -> tuple[Any, Any, Any]:
    """Random inputs that suit the module, what the look-ups make of them, and its outputs."""
    import torch

    from selfdual.describe.onnx.looking_up import hides_all, look_up, random_integers

    rng, found = np.random.default_rng(0), None
    shapes = {n: tuple(each.shape) for n, each in example.items() if not each.is_floating_point()}
    for integers in random_integers(shapes):
        inputs = {
            name: torch.tensor(integers[name]).to(each.dtype)
            if name in integers
            else torch.tensor(rng.uniform(0.1, 1, each.shape), requires_grad=True)
            for name, each in example.items()
        }
        with contextlib.suppress(InputError):  # a table of one row has no index 1
            entering = look_up(netlist, integers, 1) if netlist.look_ups else {}
            found = inputs, entering, _outputs(call, list(inputs.values()))
            if not integers or (found[2].isfinite().all() and not hides_all(entering)):
                break
    assert found  # the import was traced with the last draw, which is all zeros
    return found


def _outputs(call: Call, inputs: list[Any]) -> Any:
    """In float64, unless the module works only in its own type."""
    import torch

    default, own = torch.get_default_dtype(), copy.deepcopy(call)
    call.module.double().zero_grad()
    torch.set_default_dtype(torch.float64)  # for the tensors that `forward` makes
    try:
        with contextlib.suppress(RuntimeError), torch.enable_grad():
            return torch.cat([each.reshape(-1) for each in leaves(call(inputs))])
    finally:
        torch.set_default_dtype(default)
    dtype = next((each.dtype for each in own.module.parameters()), default)
    call.module.to(dtype)
    results = leaves(own(x.detach().to(dtype) if x.is_floating_point() else x for x in inputs))
    return torch.cat([each.detach().reshape(-1) for each in results])


def _check_gradient(
    module: Any, netlist: Netlist, inputs: dict[str, Any], point: Any, backward: Any
) -> None:
    """Not by what is looked up, nor by a tied table, whose gradient in PyTorch includes that."""
    tensors = dict(module.named_parameters()) | inputs
    tied = netlist.look_ups.tied if netlist.look_ups else ()
    compared = {n for n, each in tensors.items() if each.requires_grad} - {*netlist.frozen, *tied}
    found = {n: tensors[n].grad.numpy().ravel() for n in compared if tensors[n].grad is not None}
    shapes = netlist.inputs | {name: each.shape for name, each in netlist.parameters.items()}
    sizes = {name: math.prod(shape) for name, shape in shapes.items()}
    gradient = np.concatenate([found.get(name, np.zeros(size)) for name, size in sizes.items()])
    variables = np.repeat([name in compared for name in sizes], [*sizes.values()])
    with np.errstate(all="ignore"):
        differences = Differences(netlist, point, variables, seed=0)
    if np.isfinite(gradient).all() and differences.error(gradient, backward) > TOLERANCE:
        raise InputError(
            f"Cannot import {netlist.name}: its gradient in PyTorch is not that of its exported "
            "graph, which keeps no custom autograd.Function, hook or no_grad block. Write those "
            "with .detach(), or as custom elements in a selfdual Module."
        )


def _one_sample(call: Call, inputs: list[Any]) -> list[Any]:
    """The first sample alone, if the first axis proves to be a batch."""
    import torch

    if any(each.ndim < 2 for each in inputs) or all(len(each) == 1 for each in inputs):
        return inputs
    generator = torch.Generator().manual_seed(0)
    drawn = [torch.rand(each.shape, generator=generator) for each in inputs]
    probes = [
        (own if each.is_floating_point() else own.round()).to(each.dtype)
        for own, each in zip(drawn, inputs, strict=True)
    ]
    with contextlib.suppress(Exception):  # then it is no batch
        whole, first = leaves(call(probes)), leaves(call(each[:1] for each in probes))
        if all(
            len(a) == len(inputs[0])
            and a[:1].shape == b.shape
            and a[:1].allclose(b, 1e-4, 1e-6, equal_nan=True)
            for a, b in zip(whole, first, strict=True)
        ):
            return [each[:1] for each in inputs]
    return inputs


def _with_first_names(model: Any, module: Any) -> Any:
    """A shared weight has several names; make it one tensor, as `named_parameters` lists it."""
    first = {id(each): name for name, each in module.named_parameters()}
    names = {n: first[id(each)] for n, each in module.named_parameters(remove_duplicate=False)}
    for node in model.graph.node:
        node.input[:] = [names.get(name, name) for name in node.input]
    tensors, seen = model.graph.initializer, set()
    for i, tensor in reversed(list(enumerate(tensors))):
        tensor.name = names.get(tensor.name, tensor.name)
        if tensor.name in seen:
            del tensors[i]
        seen.add(tensor.name)
    return model


@contextlib.contextmanager
def _quiet() -> Iterator[None]:
    """The exporter talks about itself at length, also on standard output."""
    disabled, sink = logging.root.manager.disable, io.StringIO()
    logging.disable(logging.ERROR)
    try:
        with (
            warnings.catch_warnings(action="ignore"),
            contextlib.redirect_stdout(sink),
            contextlib.redirect_stderr(sink),
        ):
            yield
    finally:
        logging.disable(disabled)
