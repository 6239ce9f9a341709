"""A model's stored tensors. They are read once, and the graph is worked on without them."""

import math
from typing import Any

import numpy as np
from onnx import GraphProto, ModelProto, TensorProto, helper, numpy_helper

from selfdual.describe.onnx import protos
from selfdual.errors import InputError, brief

LARGEST_KEPT = 1024  # values; ONNX's converter may need those of a small tensor


def store_constants(model: ModelProto) -> None:
    """Real tensors and codes in Constant nodes are stored like other weights, so that they train.

    Not if PyTorch stored the parameters: what it leaves in nodes is then truly constant.
    """
    graph, kept = model.graph, []
    has_weights = any(each.data_type in protos.FLOATS and each.dims for each in graph.initializer)
    if model.producer_name == "pytorch" and has_weights:
        return
    of_codes = {n for node in graph.node if node.op_type == "DequantizeLinear" for n in node.input}
    for node in graph.node:
        given = protos.attributes(node) if node.op_type == "Constant" else {}
        if values := given.get("value_floats"):
            given["value"] = numpy_helper.from_array(np.array(values, np.float32))
        if (tensor := given.get("value")) and (
            node.output[0] in of_codes or (tensor.data_type in protos.FLOATS and tensor.dims)
        ):
            graph.initializer.append(tensor)
            graph.initializer[-1].name = node.output[0]
            model.ir_version = max(model.ir_version, 4)  # from which weights need not be inputs
        else:
            kept.append(node)
    protos.refill(graph.node, kept)


def arrays(graph: GraphProto) -> dict[str, np.ndarray]:
    """Those of the initialisers. A damaged tensor is refused, also inside a node."""
    for node in graph.node:
        for each in node.attribute:
            if each.HasField("t"):
                _array(each.t)
    return {each.name: _array(each) for each in graph.initializer}


def without_weights(model: ModelProto) -> ModelProto:
    """A copy in which large real tensors have only their names, types and shapes."""
    graph = model.graph
    tensors = map(_without_values, graph.initializer)
    light = helper.make_graph(
        graph.node, graph.name, protos.inputs(graph), graph.output, [*tensors]
    )
    return ModelProto(
        graph=light,
        ir_version=model.ir_version,
        opset_import=model.opset_import,
        producer_name=model.producer_name,
    )


def _array(tensor: TensorProto) -> Any:
    try:
        return numpy_helper.to_array(tensor)
    except (ValueError, TypeError, KeyError) as error:
        raise InputError(f"Its tensor '{tensor.name}' is damaged: {brief(error)}.") from None


def _without_values(tensor: TensorProto) -> TensorProto:
    if tensor.data_type not in protos.FLOATS or math.prod(tensor.dims) <= LARGEST_KEPT:
        return tensor
    described: Any = {name: getattr(tensor, name) for name in ("name", "dims", "data_type")}
    return TensorProto(**described, data_location=TensorProto.EXTERNAL)
