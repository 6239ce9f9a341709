"""Builds a trained network's scaling into its ONNX model, so that it takes and gives raw values."""

import re
from collections.abc import Mapping
from typing import Any

from onnx import GraphProto, helper, numpy_helper

from selfdual.describe.onnx.protos import names_in
from selfdual.errors import InputError

type Scalings = Mapping[str, tuple[Any, Any]]  # the offsets and gains of each tensor

_BUILT_IN = re.compile(r".*/(Sub|Mul|Div|Add)(_\d+)?", re.DOTALL)  # as `_fresh` names them


def scale_inputs(graph: GraphProto, scalings: Scalings) -> None:
    for name, (offset, gain) in scalings.items():
        nodes = _two_steps(graph, name, ("Sub", offset), ("Mul", gain), name, _inner(graph, name))
        for i, node in enumerate(nodes):
            graph.node.insert(i, node)


def scale_outputs(graph: GraphProto, scalings: Scalings) -> None:
    for name, (offset, gain) in scalings.items():
        inner = _inner(graph, name)
        graph.node.extend(_two_steps(graph, name, ("Div", gain), ("Add", offset), inner, name))


def scaling_tensors(graph: GraphProto) -> set[str]:
    """Those that an earlier export built in. They are statistics of the data, and no weights."""
    shifted = {name for node in graph.node for name in node.output if "/shifted" in name}
    steps = (node for node in graph.node if shifted.intersection([*node.input, *node.output]))
    return {name for node in steps for name in node.input[1:] if _BUILT_IN.fullmatch(name)}


def scales_itself(graph: GraphProto) -> bool:
    return bool(scaling_tensors(graph)) or any(node.op_type == "Scaler" for node in graph.node)


def _inner(graph: GraphProto, name: str) -> str:
    """Move all nodes from a tensor at the boundary to a new one, and return its name."""
    inner = _fresh(graph, name, "signal")
    for node in graph.node:
        for names in (node.input, node.output):
            names[:] = [inner if each == name else each for each in names]
    return inner


def _two_steps(graph: GraphProto, name: str, first: Any, second: Any, start: str, end: str) -> Any:
    kinds = {each.name: each.type.tensor_type.elem_type for each in (*graph.input, *graph.output)}
    dtype = helper.tensor_dtype_to_np_dtype(kinds[name]) if kinds.get(name) else None
    if dtype is None or dtype.kind != "f":
        raise InputError(
            f"The model's '{name}' is not a tensor of floats, so the scaling that it was trained "
            "with cannot be built in. Train with --no-scale."
        )
    nodes, between = [], _fresh(graph, name, "shifted")
    for (operator, value), read, made in (first, start, between), (second, between, end):
        tensor = numpy_helper.from_array(value.astype(dtype), _fresh(graph, name, operator))
        graph.initializer.append(tensor)
        nodes.append(helper.make_node(operator, [read, tensor.name], [made]))
    return nodes


def _fresh(graph: GraphProto, name: str, what: str) -> str:
    return names_in(graph).fresh(f"{name}/{what}")
