"""A PyTorch module as a netlist, through PyTorch's own ONNX exporter."""

import contextlib
import copy
import io
import logging
import math
import sys
import warnings
from collections.abc import Iterator
from importlib.util import find_spec
from typing import Any

import numpy as np

from selfdual.describe.compiling import input_names
from selfdual.describe.elaboration import leaves, numbered
from selfdual.describe.shapes import InputShapes, shapes_by_name
from selfdual.errors import InputError, brief, missing
from selfdual.graph.arrays import size_of, unflatten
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

    from selfdual.describe.onnx.importing import import_model

    name = type(module).__name__
    if not find_spec("onnxscript"):
        raise missing("PyTorch's exporter", "onnxscript")
    module = copy.deepcopy(module).cpu().eval()
    dtype = next((each.dtype for each in module.parameters()), torch.get_default_dtype())
    # PyTorch's own layers call it `input`; everywhere else in selfdual it is `x`.
    names = ["x" if each == "input" else each for each in input_names(module)]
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
    taken = Namespace(name for name, _ in (*module.named_parameters(), *module.named_buffers()))
    try:
        with torch.no_grad(), _quiet():
            inputs = _one_sample(module, inputs)
            result = module(*inputs)
            outputs = result if isinstance(result, dict) else numbered(list(leaves(result)))
            program = torch.onnx.export(
                module,
                tuple(inputs),
                input_names=list(map(taken.fresh, names[: len(inputs)])),
                output_names=list(map(taken.fresh, outputs)),
                dynamo=True,
                optimize=False,  # which would fold BatchNorm away, and rename weights
                verbose=False,
            )
    except Exception as error:
        cause = brief(str(error.__cause__ or error).strip().partition("\n")[0])
        shown = ", ".join(str(tuple(each.shape)) for each in inputs)
        raise InputError(f"PyTorch cannot run and export {name} on {shown}: {cause}") from error
    _rename_clashes(program.model.graph)
    model = program.model_proto
    _use_first_names(model, module)
    trains = {name: each.requires_grad for name, each in module.named_parameters()}
    netlist = import_model(model, name, declared=trains)
    _check_against(module, netlist, [each.shape for each in inputs])
    return netlist


def _rename_clashes(graph: Any) -> None:
    """The exporter may name a node's result, such as `t` or `mean`, like a parameter or buffer."""
    taken = Namespace(graph.initializers)
    for node in graph:
        for value in node.outputs:
            value.name = taken.fresh(value.name)


def _check_against(module: Any, netlist: Netlist, shapes: list[Any]) -> None:
    """The import must give the module's own outputs, and its gradient.

    ONNX keeps only the forward pass, so a module's own backward rules would be lost unseen.
    """
    import torch

    rng, sizes = np.random.default_rng(0), {n: (math.prod(s),) for n, s in netlist.inputs.items()}
    point = np.concatenate([rng.uniform(0.1, 1, size_of(sizes)), netlist.flat_parameters()])
    flat = unflatten(point, sizes).values()
    inputs = [
        torch.tensor(x.reshape(s), requires_grad=True) for x, s in zip(flat, shapes, strict=True)
    ]
    backward = rng.normal(size=size_of(netlist.outputs))
    outputs = _outputs(module, inputs)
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
        _check_gradient(module, netlist, inputs, point, backward)


def _outputs(module: Any, inputs: list[Any]) -> Any:
    """In float64, unless the module works only in its own type."""
    import torch

    default, own = torch.get_default_dtype(), copy.deepcopy(module)
    module.double().zero_grad()
    torch.set_default_dtype(torch.float64)  # for the tensors that `forward` makes
    try:
        with contextlib.suppress(RuntimeError), torch.enable_grad():
            return torch.cat([each.reshape(-1) for each in leaves(module(*inputs))])
    finally:
        torch.set_default_dtype(default)
    dtype = next((each.dtype for each in own.parameters()), default)
    results = leaves(own(*(each.detach().to(dtype) for each in inputs)))
    return torch.cat([each.detach().reshape(-1) for each in results])


def _check_gradient(
    module: Any, netlist: Netlist, inputs: list[Any], point: Any, backward: Any
) -> None:
    found = {name: each.grad for name, each in module.named_parameters()}
    tensors = [each.grad for each in inputs] + [found.get(name) for name in netlist.parameters]
    trains = [True] * len(inputs) + [name not in netlist.frozen for name in netlist.parameters]
    counts = [each.numel() for each in inputs] + [v.size for v in netlist.parameters.values()]
    gradient = np.concatenate(
        [
            np.zeros(n) if g is None else g.numpy().ravel()
            for g, n in zip(tensors, counts, strict=True)
        ]
    )
    with np.errstate(all="ignore"):
        differences = Differences(netlist, point, np.repeat(trains, counts), seed=0)
    if np.isfinite(gradient).all() and differences.error(gradient, backward) > TOLERANCE:
        raise InputError(
            f"Cannot import {netlist.name}: its gradient in PyTorch is not that of its exported "
            "graph, which keeps no custom autograd.Function, hook or no_grad block. Write those "
            "with .detach(), or as custom elements in a selfdual Module."
        )


def _one_sample(module: Any, inputs: list[Any]) -> list[Any]:
    """The first sample alone, if the first axis proves to be a batch."""
    import torch

    if any(each.ndim < 2 or not each.is_floating_point() for each in inputs):
        return inputs
    generator = torch.Generator().manual_seed(0)
    probes = [torch.rand(each.shape, generator=generator).to(each.dtype) for each in inputs]
    whole = list(leaves(module(*probes)))
    with contextlib.suppress(Exception):  # then it is no batch
        first = leaves(module(*(each[:1] for each in probes)))
        if all(
            len(a) == len(inputs[0]) and a[:1].shape == b.shape and a[:1].allclose(b, 1e-4, 1e-6)
            for a, b in zip(whole, first, strict=True)
        ):
            return [each[:1] for each in inputs]
    return inputs


def _use_first_names(model: Any, module: Any) -> None:
    """A shared weight has several names; make it one tensor, as `named_parameters` lists it."""
    first = {id(each): name for name, each in module.named_parameters()}
    names = {n: first[id(each)] for n, each in module.named_parameters(remove_duplicate=False)}
    for node in model.graph.node:
        node.input[:] = [names.get(name, name) for name in node.input]
    kept = {names.get(each.name, each.name): copy.copy(each) for each in model.graph.initializer}
    del model.graph.initializer[:]
    for name, tensor in kept.items():
        tensor.name = name
        model.graph.initializer.append(tensor)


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
