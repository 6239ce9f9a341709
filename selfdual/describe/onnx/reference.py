"""What a model should give, by ONNX's reference evaluator, to check its import by."""

from onnx import NodeProto

from selfdual.describe.onnx import protos, quantisers
from selfdual.describe.onnx.evaluation import Tensors, as_wired, evaluated
from selfdual.describe.onnx.graph import Plain


def all_tensors(plain: Plain, feeds: Tensors) -> Tensors:
    """As in a circuit, what depends on a signal or a weight is in float64, and nothing else is."""
    values, model = plain.stored | feeds, plain.model
    wired = {*plain.weights, *(protos.varying(model.graph) - plain.outside.keys())}
    opsets = protos.opsets(model)
    for node in model.graph.node:
        operands = {name: values[name] for name in node.input if name}
        is_wired = not wired.isdisjoint([*protos.values_read(node), *node.output])
        if is_wired:
            wired.update(node.output)
            operands |= {n: v.astype(float) for n, v in operands.items() if protos.is_real(v)}
        if is_wired and node.op_type == "Cast":
            results = [each.astype(float) for each in operands.values()]
        elif is_wired and _is_beyond_the_evaluator(node):
            results = as_wired(node, operands)
        else:
            results = evaluated(node, operands, opsets)
        values |= {name: each for name, each in zip(node.output, results, strict=False) if name}
    return {name: each for name, each in values.items() if not isinstance(each, list)}


def _is_beyond_the_evaluator(node: NodeProto) -> bool:
    """It has faults in these. The tests judge their wiring by onnxruntime in its place."""
    given = protos.attributes(node)
    if node.op_type in quantisers.WIRINGS:  # it works in 32 bits, and so may round the other way
        return True
    if node.op_type == "ConvTranspose":  # it mixes up groups, and takes minutes on a real image
        return True
    if node.op_type == "Resize":  # it rounds sizes and places in 64 bits, and runtimes in 32
        return True
    if node.op_type == "MaxPool":
        padded = any(given.get("pads", ())) or "SAME" in given.get("auto_pad", "")
        return bool(padded or given.get("ceil_mode"))
    if node.op_type == "AveragePool":  # runtimes disagree on whether an overhang is padding
        return bool(given.get("ceil_mode") and not given.get("count_include_pad"))
    return node.op_type == "RNN" and b"Relu" in given.get("activations", ())
