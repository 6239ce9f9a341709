"""A quantised model's integer codes: where they are signals, and where they stand for weights."""

from collections import Counter
from collections.abc import Mapping
from copy import copy

import numpy as np
from onnx import GraphProto, NodeProto, TensorProto, helper, numpy_helper

from selfdual.describe.onnx import protos
from selfdual.describe.onnx.operators import MOVES
from selfdual.describe.onnx.quantisers import PAIR, RANGES
from selfdual.errors import InputError

# These give the same on codes as on real numbers, where arithmetic would wrap around.
KEEP_CODES = MOVES | {"Clip", "GlobalMaxPool", "Max", "MaxPool", "Min", "Relu"}
RESHAPES = ("Flatten", "Identity", "Reshape", "Squeeze", "Transpose", "Unsqueeze")
SMALL_INTEGERS = (TensorProto.INT8, TensorProto.UINT8, TensorProto.INT16, TensorProto.UINT16)


def code_inputs(graph: GraphProto) -> set[str]:
    """The inputs that are small integers and are only made into real numbers. They are signals."""
    small = (e.name for e in protos.inputs(graph) if e.type.tensor_type.elem_type in SMALL_INTEGERS)
    return {name for name in small if not _computing_with(graph, {name})}


def refuse_integer_arithmetic(graph: GraphProto, signals: set[str]) -> None:
    made = {node.output[0] for node in graph.node if node.op_type == "QuantizeLinear"}
    if node := _computing_with(graph, made & signals):
        raise InputError(
            f"Its node '{protos.label(node)}' ({node.op_type}) computes with integer codes. "
            "Export it with a DequantizeLinear before each such node."
        )


def _computing_with(graph: GraphProto, codes: set[str]) -> NodeProto | None:
    """The first node that does more with these than to pass them on or to make them real."""
    node: NodeProto
    for node in graph.node:
        if read := codes.intersection(protos.values_read(node)):
            real = node.op_type == "Cast" and protos.attributes(node).get("to") in protos.FLOATS
            if node.op_type in KEEP_CODES and read.isdisjoint(protos.settings(node)):
                codes = codes | {*node.output}
            elif not real and node.op_type != "DequantizeLinear":
                return node
    return None


def make_weights_real(graph: GraphProto) -> None:
    """Stored codes become real weights before a quantiser, so that small updates can add up.

    A bias in 32 bits needs no quantiser.
    """
    stored = {each.name: each for each in graph.initializer}
    reads = Counter([*(n for node in graph.node for n in node.input), *protos.output_names(graph)])
    nodes, changed, fresh = [], set(), protos.names_in(graph).fresh
    for node in graph.node:
        given, names = protos.attributes(node), [*filter(None, node.input)]
        is_plain = node.op_type == "DequantizeLinear" and not any(
            given.get(each) for each in ("block_size", "output_dtype")
        )
        if is_plain and stored.keys() >= {*names} and reads[name := names[0]] == 1:
            codes, scale, *zero = (numpy_helper.to_array(stored[each]) for each in names)
            if scale.dtype == np.float32 and codes.dtype.name in (*RANGES, "int32"):
                along = np.ones(codes.ndim, int)
                if scale.size > 1:
                    along[given.get("axis", 1)] = -1
                steps = codes.astype(int) - (
                    zero[0].astype(int).reshape(tuple(along)) if zero else 0
                )
                real = np.asarray(steps.astype(np.float32) * scale.reshape(tuple(along)))
                stored[name].CopyFrom(numpy_helper.from_array(real, name))
                changed.add(name)
                if codes.dtype == np.int32:
                    nodes.append(helper.make_node("Identity", [name], node.output, node.name))
                    continue
                if not zero:  # which tells the type of the codes
                    names.append(fresh(f"{name}/zero"))
                    zeros = np.zeros(scale.shape, codes.dtype)
                    graph.initializer.append(numpy_helper.from_array(zeros, names[2]))
                node.input[:] = fresh(f"{name}/codes"), *names[1:]
                nodes.append(helper.make_node("QuantizeLinear", names, node.input[:1], **given))
        nodes.append(node)
    protos.refill(graph.node, nodes)
    for each in (*graph.input, *graph.value_info):
        if each.name in changed:
            each.type.tensor_type.elem_type = TensorProto.FLOAT


def join_pairs(graph: GraphProto, stored: Mapping[str, np.ndarray], skipped: set[str]) -> None:
    """A quantiser and the dequantiser that undoes it become one node, also across reshapes."""
    nodes, fresh = [], protos.names_in(graph).fresh
    real: dict[str, tuple[str, NodeProto]] = {}  # for codes: their values, and their quantiser

    def settings(node: NodeProto) -> list[object]:
        values = [stored[n].ravel().tolist() if n in stored else n for n in node.input[1:] if n]
        return [*values, None if is_uniform(node) else protos.attributes(node).get("axis", 1)]

    def is_uniform(node: NodeProto) -> bool:
        return node.input[1] in stored and stored[node.input[1]].size == 1

    def add_twin(node: NodeProto, operator: str, read: str, quantiser: NodeProto) -> None:
        nodes.append(twin := copy(node))
        twin.op_type, twin.input[0], twin.output[0] = operator, read, fresh(node.output[0])
        real[node.output[0]] = twin.output[0], quantiser

    for node in graph.node:
        nodes.append(node)
        if node.op_type == "QuantizeLinear" and node.output[0] not in skipped:
            add_twin(node, PAIR, node.input[0], node)
        elif node.input and node.input[0] in real:
            values, quantiser = real[node.input[0]]
            if node.op_type in RESHAPES and is_uniform(quantiser):
                add_twin(node, node.op_type, values, quantiser)
            elif node.op_type == "DequantizeLinear" and settings(node) == settings(quantiser):
                nodes[-1] = helper.make_node("Identity", [values], node.output, node.name)
    if real:
        protos.refill(graph.node, nodes)
        protos.drop_unread(graph)
