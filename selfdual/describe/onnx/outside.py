"""Which tensors are worked out from integer inputs, outside the circuit: look-ups and masks."""

from collections.abc import Collection
from copy import copy

from onnx import GraphProto

from selfdual.describe.onnx import protos
from selfdual.describe.onnx.operators import LAYERS
from selfdual.describe.onnx.quantised import code_inputs

LOOK_UPS = ("Gather", "GatherElements", "GatherND")
KEEP_ROWS = ("Cast", "CastLike", "Dropout", "Identity", "Mul")

type Outside = dict[str, bool]  # for each such tensor, whether it has rows of a table of weights


def integer_inputs(graph: GraphProto) -> list[str]:
    """Booleans too, but not the codes that a quantised model takes as signals."""
    read = {name for node in graph.node for name in protos.values_read(node)} - code_inputs(graph)
    kinds = {each.name: each.type.tensor_type.elem_type for each in protos.inputs(graph)}
    return [name for name, kind in kinds.items() if name in read and kind in protos.INTEGERS]


def tensors_outside(graph: GraphProto, weights: Collection[str]) -> Outside:
    """A language model is all computed from integers, so its circuit begins where rows are more
    than scaled and added up, or where anything else meets a weight or a layer."""
    found = dict.fromkeys(integer_inputs(graph), False)
    varying, held = protos.varying(graph), set(weights)
    for node in graph.node:
        operator, read = node.op_type, protos.values_read(node)
        weighted, rows = not held.isdisjoint(read), sum(found.get(name, 0) for name in read)
        if varying.isdisjoint(read):
            held.update(node.output if weighted else ())
            continue
        if operator in LOOK_UPS and read[0] not in varying:
            stays, rows = True, weighted
        elif rows:  # what is added to them is positions, or other rows
            stays = operator == "Add" or (operator in KEEP_ROWS and rows == 1 and not weighted)
        else:
            stays = not (weighted or operator in LAYERS or protos.is_opaque(node))
        if stays and found.keys() >= varying.intersection(read):
            found |= dict.fromkeys(filter(None, node.output), bool(rows))
    return found


def untie(graph: GraphProto, outside: Outside, weights: Collection[str]) -> dict[str, str]:
    """The look-ups get a copy of each weight that the circuit reads too. Returns their names.

    A chip updates its weights while the rows that it was sent stay as they are. So that the model
    gives what was trained, the look-ups must not see those updates.
    """
    looked_up, varying = protos.upstream(graph, outside, protos.values_read), protos.varying(graph)
    wired = protos.upstream(
        graph,
        protos.output_names(graph),
        lambda node: protos.values_read(node) if outside.keys().isdisjoint(node.output) else (),
    )
    fresh, tied = protos.names_in(graph).fresh, looked_up & wired & set(weights)
    tables = [each for each in graph.initializer if each.name in tied]
    copies = {each.name: fresh(f"{each.name}/looked_up") for each in tables}
    for each in tables:
        graph.initializer.append(each)
        graph.initializer[-1].name = copies[each.name]
    nodes, names = [], dict(copies)
    for node in graph.node:
        nodes.append(node)
        if looked_up.intersection(node.output) and names.keys() & node.input:
            if varying.isdisjoint(node.output):  # the circuit may read its result too
                names |= {name: fresh(f"{name}/looked_up") for name in node.output if name}
                nodes.append(copy(node))
                nodes[-1].ClearField("name")
            for own in (nodes[-1].input, nodes[-1].output):
                own[:] = [names.get(name, name) for name in own]
    protos.refill(graph.node, nodes)
    return copies
