"""Reading and changing ONNX's own messages."""

from collections import ChainMap
from collections.abc import Callable, Iterable
from copy import copy
from typing import Any

import numpy as np
import onnx
from onnx import ModelProto, NodeProto, TensorProto, helper

from selfdual.describe.onnx import operators, quantisers
from selfdual.describe.onnx.operators import MEASURES, SUPPORTED
from selfdual.graph.names import Namespace

STANDARD = ("", "ai.onnx")
FLOATS = (TensorProto.FLOAT, TensorProto.DOUBLE, TensorProto.FLOAT16, TensorProto.BFLOAT16)
INTEGERS = {kind for name, kind in TensorProto.DataType.items() if "INT" in name or name == "BOOL"}
WIRINGS = ChainMap(operators.WIRINGS, quantisers.WIRINGS)
SETTINGS = {**operators.SETTINGS, **quantisers.SETTINGS}
_REAL = frozenset(map(helper.tensor_dtype_to_np_dtype, FLOATS))
_DOMAINS = {"Scaler": ("ai.onnx.ml",), **dict.fromkeys(quantisers.QONNX, quantisers.QONNX_DOMAINS)}


def is_real(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.dtype in _REAL


def label(node: NodeProto) -> str:
    return str(node.name or next(filter(None, node.output), ""))


def attributes(node: NodeProto) -> dict[str, Any]:
    values = {each.name: helper.get_attribute_value(each) for each in node.attribute}
    return {name: v.decode() if isinstance(v, bytes) else v for name, v in values.items()}


def opsets(model: ModelProto) -> dict[str, int]:
    return {"" if o.domain in STANDARD else o.domain: o.version for o in model.opset_import}


def inputs(graph: onnx.GraphProto) -> list[onnx.ValueInfoProto]:
    """Without the weights that old exporters list among them."""
    weights = {each.name for each in graph.initializer}
    return [each for each in graph.input if each.name not in weights]


def output_names(graph: onnx.GraphProto) -> list[str]:
    return [each.name for each in graph.output]


def settings(node: NodeProto) -> list[str]:
    """The operands that shape the hardware and are no part of it."""
    return [name for i, name in enumerate(node.input) if i in SETTINGS.get(node.op_type, ())]


def values_read(node: NodeProto) -> list[str]:
    """The operands whose values matter, and not just their shapes or types."""
    count = 0 if node.op_type in MEASURES else 1 if node.op_type == "CastLike" else None
    return [name for name in node.input[:count] if name]


def upstream(
    graph: onnx.GraphProto,
    tensors: Iterable[str],
    reads: Callable[[NodeProto], Iterable[str]] = lambda node: node.input,
) -> set[str]:
    """These tensors and all that they are computed from."""
    found = set(tensors)
    for node in reversed(graph.node):
        if found.intersection(node.output):
            found.update(filter(None, reads(node)))
    return found


def varying(graph: onnx.GraphProto) -> set[str]:
    """The tensors whose values depend on the inputs."""
    found = {each.name for each in inputs(graph)}
    for node in graph.node:
        # A branch or a loop can read any tensor from inside its body.
        if found.intersection(values_read(node)) or any(a.HasField("g") for a in node.attribute):
            found.update(filter(None, node.output))
    return found


def is_supported(node: NodeProto) -> bool:
    known = node.op_type in SUPPORTED or node.op_type in WIRINGS
    return known and node.domain in _DOMAINS.get(node.op_type, STANDARD)


def is_foreign(node: NodeProto) -> bool:
    """Whether ONNX cannot tell its results, even from constants."""
    return node.domain not in STANDARD or node.op_type.startswith(("Random", "Bernoulli"))


def is_opaque(node: NodeProto) -> bool:
    """Whether its operands and ONNX's own rules are not enough to work it out."""
    return is_foreign(node) or any(each.HasField("g") for each in node.attribute)


def refill(field: Any, items: list[Any]) -> None:
    if len(items) != len(field) or any(a is not b for a, b in zip(items, field, strict=True)):
        copies = list(map(copy, items))
        del field[:]
        field.extend(copies)


def drop_unread(graph: onnx.GraphProto) -> None:
    needed = upstream(graph, [each.name for each in graph.output])
    refill(graph.node, [node for node in graph.node if needed.intersection(node.output)])
    refill(graph.initializer, [each for each in graph.initializer if each.name in needed])


def names_in(graph: onnx.GraphProto) -> Namespace:
    read = (name for node in graph.node for name in (*node.input, *node.output))
    return Namespace([*read, *(each.name for each in (*graph.initializer, *graph.input))])
