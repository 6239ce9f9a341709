"""A netlist as an ONNX model: the one it came from with new weights, or its layer graph."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection
from typing import Any

import numpy as np
from onnx import GraphProto, ModelProto, TensorProto, helper, numpy_helper

from selfdual.describe.onnx.graph import OPSET
from selfdual.describe.onnx.writing import rules, sums, windows
from selfdual.describe.onnx.writing.builder import OnnxBuilder, Step, Tensor
from selfdual.describe.onnx.writing.reading import Tensors
from selfdual.errors import InputError
from selfdual.graph.layer_graph import LayerGraph
from selfdual.graph.nodes import SOURCES, Basic, Node
from selfdual.netlist.netlist import Netlist
from selfdual.rules.rule import Rule

IR_VERSION = 9  # the oldest that has OPSET, so that most runtimes can read the file
BATCH = "N"
_CONSTANT = re.compile(r"(.*\.)?constant(_\d+)?")  # as a builder names them


def model_of(netlist: Netlist) -> ModelProto:
    if netlist.blueprint:
        model: ModelProto = ModelProto.FromString(netlist.blueprint)
        if {each.name for each in model.graph.initializer}.issuperset(netlist.trainable):
            for tensor in model.graph.initializer:
                if tensor.name in netlist.parameters:
                    old = numpy_helper.to_array(tensor)
                    new = np.where(np.isinf(old), old, netlist.parameters[tensor.name])
                    tensor.CopyFrom(_tensor(tensor.name, new, old.dtype))
            return model
    return _written(netlist)


def drop_outputs(graph: GraphProto, names: Collection[str]) -> None:
    """With the nodes and the weights that serve only them."""
    _keep(graph.output, lambda output: output.name not in names)
    if any(each.HasField("g") for node in graph.node for each in node.attribute):
        return  # an inner graph may read anything
    needed = {each.name for each in (*graph.output, *graph.input)}
    for node in reversed(graph.node):
        if needed.intersection(node.output):
            needed.update(filter(None, (*node.input, *node.output)))
    _keep(graph.node, lambda node: bool(needed.intersection(node.output)))
    for each in (graph.initializer, graph.value_info):
        _keep(each, lambda tensor: tensor.name in needed)


def _keep(protos: Any, is_wanted: Callable[[Any], bool]) -> None:
    for place in reversed(range(len(protos))):
        if not is_wanted(protos[place]):
            del protos[place]


def _tensor(name: str, value: Any, dtype: Any) -> TensorProto:
    return numpy_helper.from_array(_narrowed(name, value, dtype), name)


def _narrowed(name: str, value: Any, dtype: Any = np.float32) -> np.ndarray:
    with np.errstate(over="ignore"):
        array = np.asarray(value).astype(dtype)
    if (np.isinf(array) != np.isinf(value)).any():
        raise InputError(f"Parameter '{name}' is too large for ONNX's {array.dtype}. Rescale it.")
    return array


def _written(netlist: Netlist) -> ModelProto:
    for name in netlist.outputs.keys() & {*netlist.inputs, *netlist.parameters}:
        raise InputError(f"In ONNX an output cannot share the name '{name}'. Rename it.")
    taken = [*netlist.inputs, *netlist.parameters, *netlist.outputs]
    builder = OnnxBuilder(taken, Tensor(*next(iter(netlist.inputs.items())), batched=True))
    builder.stored |= {name: _narrowed(name, value) for name, value in netlist.parameters.items()}
    _write(builder, netlist.structure.graph)
    inputs, outputs = (
        [helper.make_tensor_value_info(n, TensorProto.FLOAT, [BATCH, *s]) for n, s in t.items()]
        for t in (netlist.inputs, netlist.outputs)
    )
    nodes, stored = builder.needed_for(netlist.outputs)
    return helper.make_model(
        helper.make_graph(nodes, netlist.name, inputs, outputs, stored),
        opset_imports=[helper.make_opsetid("", OPSET)],
        ir_version=IR_VERSION,
        producer_name="selfdual",
    )


def _write(builder: OnnxBuilder, graph: LayerGraph) -> None:
    tensors, pools = Tensors(builder, graph), defaultdict(list)
    for pool in graph.pools:
        pools[max(pool.x.nodes + pool.result.nodes)].append(pool)
    for number, node in enumerate(graph.nodes):
        builder.stem = node.group.name
        tensors.made[number] = builder.expanded(_node(tensors, graph, node), node.group.shape)
        for pool in pools[number]:
            if result := windows.pool(tensors, pool):
                tensors.add_pool(pool, result)


def _node(tensors: Tensors, graph: LayerGraph, node: Node) -> Tensor:
    builder, group = tensors.builder, node.group
    if group.part is Basic.parameter and _CONSTANT.fullmatch(group.name):
        return builder.constant(
            builder.stored[group.name]
        )  # an import needs such names for its own
    if group.part in SOURCES:
        return Tensor(group.name, group.shape, batched=group.part is Basic.input)
    if group.part is Basic.adder:
        return sums.adders(tensors, graph, node)
    reads = node.feeds[0].operands
    if isinstance(group.part, Rule):
        return rules.applied(builder, group.part, tensors.operands(reads, group.shape))
    result = builder.batched(tensors.read(reads[0].numbers()))
    builder.steps[group.name] = Step("Identity", (result,), {})
    return result
