"""One node's results, as numbers."""

import math
from collections.abc import Callable, Collection, Mapping
from typing import Any

import numpy as np
import onnx
from onnx import NodeProto, helper, numpy_helper, shape_inference
from onnx.reference import ReferenceEvaluator

from selfdual.describe.onnx import protos
from selfdual.errors import InputError, brief
from selfdual.graph.limits import check_values
from selfdual.graph.values import evaluate
from selfdual.netlist.builder import Builder

MASKED = 1e9  # stands for the infinities with which attention masks hide scores
PRODUCTS = ("Conv", "ConvInteger", "ConvTranspose", "Einsum", "Gemm", "MatMul", "MatMulInteger")
MOST_FOLDED_PRODUCTS = 2**30  # in one node
LARGEST_SETTING = 64  # values; a longer operand cannot decide a shape

type Tensors = dict[str, Any]


def evaluated(node: NodeProto, feeds: Tensors, opsets: dict[str, int]) -> list[Any]:
    """By ONNX's reference evaluator, if it knows the operator."""
    if not onnx.defs.has(node.op_type, node.domain):
        return [each.astype(feeds[node.input[0]].dtype) for each in as_wired(node, feeds)]
    with np.errstate(all="ignore"):
        return each_of(list(ReferenceEvaluator(node, opsets=opsets).run(None, feeds)), np.asarray)


def as_wired(node: NodeProto, operands: Tensors) -> list[Any]:
    """By our own elements, in float64."""
    net = Builder()
    data = {name: each for name, each in operands.items() if name not in protos.settings(node)}
    signals = operands | {name: net.input(name, each.shape) for name, each in data.items()}
    wiring = protos.WIRINGS[node.op_type]
    made = wiring(net, *map(signals.get, node.input), **protos.attributes(node))
    for i, each in enumerate(made if isinstance(made, list) else [made]):
        net.output(str(i), each)
    return list(evaluate(net.graph(), net.parameters | data).values())


def each_of(values: list[Any], convert: Callable[[Any], Any]) -> list[Any]:
    """A sequence is a list of arrays."""
    return [each_of(each, convert) if isinstance(each, list) else convert(each) for each in values]


def bounded(values: Any) -> Any:
    return np.nan_to_num(values.astype(float), nan=np.nan, posinf=MASKED, neginf=-MASKED)


def check_results(
    node: NodeProto, feeds: Mapping[str, np.ndarray], opset: int, varying: Collection[str] = ()
) -> bool:
    """A few bytes of a file can ask for a tensor of any size, so a large one is refused.

    Returns whether the results' shapes are known without the values of `varying`.
    """
    if not onnx.defs.has(node.op_type):
        return False
    types = {
        name: helper.make_tensor_type_proto(helper.np_dtype_to_tensor_dtype(v.dtype), v.shape)
        for name, v in feeds.items()
    }
    small = {
        name: numpy_helper.from_array(value)
        for name, value in feeds.items()
        if value.size <= LARGEST_SETTING and name not in varying
    }
    schema, imports = onnx.defs.get_schema(node.op_type, opset), [helper.make_opsetid("", opset)]
    try:
        inferred = shape_inference.infer_node_outputs(schema, node, types, small, None, imports)
    except shape_inference.InferenceError as error:
        shapes = " and ".join(str(each.shape) for each in feeds.values())
        raise InputError(f"It cannot take shapes {shapes}: {brief(error)}") from None
    tensors = [each.tensor_type for each in inferred.values()]
    for each in tensors:
        check_values(size := math.prod(d.dim_value for d in each.shape.dim), "Its result")
        if node.op_type in PRODUCTS:
            _check_products(size, *(feeds[name].size for name in node.input[:2]))
    return bool(tensors) and all(
        each.HasField("shape") and all(d.HasField("dim_value") for d in each.shape.dim)
        for each in tensors
    )


def _check_products(*sizes: int) -> None:
    """A product of matrices takes m·k·n steps, which is the root of mn·mk·kn."""
    if (steps := math.isqrt(math.prod(sizes))) > MOST_FOLDED_PRODUCTS:
        raise InputError(
            f"It takes about {steps:,} multiply-adds on constants, and the limit is "
            f"{MOST_FOLDED_PRODUCTS:,}. Store its result in the model."
        )
