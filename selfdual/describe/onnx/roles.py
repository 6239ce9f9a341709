"""What ONNX leaves unsaid: which tensors are weights, and which nodes make up a layer."""

import re
from collections import Counter
from collections.abc import Collection, Mapping
from itertools import pairwise
from typing import Any

import numpy as np
from onnx import GraphProto, NodeProto

from selfdual.describe.onnx import protos
from selfdual.describe.onnx.evaluation import MASKED
from selfdual.describe.onnx.operators import FIXED, LAYERS, MOVES, TRUTHS

# What PyTorch's exporter records beside the graph.
KIND = "pkg.torch.export.graph_signature.InputSpec.kind"
FOLDED_FROM = "pkg.onnxscript.optimizer.folded_from"
SCOPES = "pkg.torch.onnx.name_scopes"
CALL = "pkg.torch.onnx.fx_node"

STEPS = ("Ceil", "Floor", "Round", "Sign")  # no gradient passes them
_WEIGHT = re.compile(r"(.+)[./_](weights?|kernel|gamma|scale|W|MatMul/ReadVariableOp)(:0)?")


def recorded(proto: Any, key: str) -> str:
    return next((each.value for each in proto.metadata_props if each.key == key), "")


def stops_gradient(node: NodeProto) -> bool:
    return node.op_type == "Identity" and "target=torch.ops.aten.detach." in recorded(node, CALL)


def not_parameters(original: GraphProto) -> set[str]:
    """The tensors that PyTorch's exporter made from buffers and constants."""
    signature = recorded(original, "pkg.torch.export.ExportedProgram.graph_signature")
    parameters = set(re.findall(r"PARAMETER target='(.*?)'", signature))
    return {
        each.name
        for each in original.value_info
        if recorded(each, KIND) in ("BUFFER", "CONSTANT_TENSOR")
        or (
            signature
            and (sources := re.findall(r"'(.*?)'", recorded(each, FOLDED_FROM)))
            and parameters.isdisjoint(sources)
        )
    }


def guess_weights(graph: GraphProto, stored: Mapping[str, np.ndarray]) -> dict[str, bool]:
    """Stored real tensors train, unless they are single numbers, masks, settings or statistics."""

    def feeding(table: Mapping[str, Any]) -> set[str]:
        return {
            name
            for node in graph.node
            for i, name in enumerate(node.input)
            if i in table.get(node.op_type, ()) and name in protos.values_read(node)
        }

    signals = protos.varying(graph)
    folded = {
        name
        for node in graph.node
        if (node.op_type in STEPS or not protos.is_supported(node))
        and signals.isdisjoint(node.output)
        for name in node.input
    }
    folded |= feeding(protos.SETTINGS)
    constants = protos.upstream(graph, folded - signals, protos.values_read)
    fixed = protos.upstream(graph, feeding(FIXED) - signals, protos.values_read)
    return {
        name: name not in fixed
        for name, value in stored.items()
        if protos.is_real(value) and value.ndim and name not in constants and not _is_mask(value)
    }


def _is_mask(value: np.ndarray) -> bool:
    """Some exporters hide a score with the lowest number of its type, in place of −∞."""
    lowest = float(np.finfo(np.float16).min) if value.dtype == np.float16 else -MASKED
    return bool(np.isinf(value).any() or (value <= lowest).any())


def truths(graph: GraphProto) -> set[str]:
    """The results of comparisons and logic, however they are rearranged."""
    found: set[str] = set()
    for node in graph.node:
        passed_on = node.input[1:] if node.op_type == "Where" else node.input
        moves = node.op_type in MOVES or node.op_type == "Where"
        if node.op_type in TRUTHS or (moves and found.intersection(passed_on)):
            found.update(filter(None, node.output))
    return found


def layers(graph: GraphProto, outside: Collection[str]) -> list[str]:
    """Each node's layer. A converter, a bias or a residual sum belongs to the latest layer that
    it follows, and work on weights alone to the layer that uses it."""
    signals = protos.varying(graph).difference(outside)
    owners = {t.name: found[1] for t in graph.initializer if (found := _WEIGHT.fullmatch(t.name))}
    with_weights = set(owners.values())
    maker: dict[str, int] = {}  # the node that made each signal
    names: list[str] = []
    for i, node in enumerate(graph.node):
        choices, module = [owners[name] for name in node.input if name in owners], _module(node)
        if node.op_type in LAYERS or module in with_weights:
            choices.append(module)
        else:
            choices += [names[j] for j in sorted(maker[n] for n in node.input if n in maker)[-1:]]
        label = protos.label(node).removeprefix("node_").strip("/")
        names.append(next(filter(None, [*choices, module]), label))
        if any(choices) or node.op_type not in MOVES:  # a reshaped input is in no layer yet
            maker |= dict.fromkeys(signals.intersection(node.output), i)
    reader: dict[str, str] = {}
    for i, node in reversed(list(enumerate(graph.node))):
        if signals.isdisjoint(node.output):
            names[i] = next((reader[name] for name in node.output if name in reader), names[i])
        reader |= dict.fromkeys(filter(None, node.input), names[i])
    return _shortened(names)


def _shortened(names: list[str]) -> list[str]:
    """TensorFlow Lite names a fused node after all its parts. The last will do, if it is unique."""
    last = {name: name.rpartition(";")[2] or name for name in names}
    uses = Counter(last.values())
    return [last[name] if uses[last[name]] == 1 else name for name in names]


def _module(node: NodeProto) -> str:
    """The PyTorch module that made a node, as its newer or its older exporter tells."""
    scopes = re.findall(r"'(.*?)'", recorded(node, SCOPES))
    path = node.name.split("/")[1:-1] if node.name.startswith("/") else []
    # The older one repeats a container's name in its items': /layer1/layer1.0/conv1.
    path = [own for own, inner in pairwise([*path, ""]) if not inner.startswith(f"{own}.")]
    return scopes[-2] if len(scopes) > 1 else ".".join(path)
