"""What a model should give, by ONNX's reference evaluator, to check its import by."""

from collections.abc import Collection
from typing import Any

from onnx import ModelProto, NodeProto, numpy_helper

from selfdual.describe.onnx import protos
from selfdual.describe.onnx.operators import WIRINGS
from selfdual.describe.onnx.translation import evaluated
from selfdual.netlist.builder import Builder
from selfdual.netlist.values import evaluate

type Tensors = dict[str, Any]


def all_tensors(model: ModelProto, feeds: Tensors, weights: Collection[str]) -> Tensors:
    """As in a circuit, what depends on an input or a weight is in float64, and nothing else is."""
    values = {each.name: numpy_helper.to_array(each) for each in model.graph.initializer} | feeds
    wired, opsets = {*feeds, *weights}, protos.opsets(model)
    for node in model.graph.node:
        operands = {name: values[name] for name in node.input if name}
        is_wired = not wired.isdisjoint(protos.values_read(node))
        if is_wired:
            wired.update(node.output)
            operands |= {n: v.astype(float) for n, v in operands.items() if protos.is_real(v)}
        if is_wired and node.op_type == "Cast":
            results = [each.astype(float) for each in operands.values()]
        elif is_wired and _is_beyond_the_evaluator(node):
            results = _as_wired(node, operands)
        else:
            results = evaluated(node, operands, opsets)
        values |= {name: each for name, each in zip(node.output, results, strict=False) if name}
    return {name: each for name, each in values.items() if not isinstance(each, list)}


def _is_beyond_the_evaluator(node: NodeProto) -> bool:
    """It has faults in these. The tests judge their wiring by onnxruntime in its place."""
    given = protos.attributes(node)
    if node.op_type == "MaxPool":
        padded = any(given.get("pads", ())) or "SAME" in given.get("auto_pad", "")
        return bool(padded or given.get("ceil_mode"))
    if node.op_type == "AveragePool":  # runtimes disagree on whether an overhang is padding
        return bool(given.get("ceil_mode") and not given.get("count_include_pad"))
    return node.op_type == "RNN" and b"Relu" in given.get("activations", ())


def _as_wired(node: NodeProto, operands: Tensors) -> list[Any]:
    net = Builder()
    real = {name: each for name, each in operands.items() if protos.is_real(each)}
    signals = operands | {name: net.input(name, each.shape) for name, each in real.items()}
    made = WIRINGS[node.op_type](net, *map(signals.get, node.input), **protos.attributes(node))
    for i, each in enumerate(made if isinstance(made, list) else [made]):
        net.output(str(i), each)
    return list(evaluate(net.netlist(), real).values())
