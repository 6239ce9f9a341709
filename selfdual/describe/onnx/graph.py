"""A model as users export it, in one plain form: sorted, recent and without a label tail."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter

import numpy as np
import onnx
from onnx import ModelProto, NodeProto, helper, inliner, numpy_helper
from onnx.version_converter import convert_version

from selfdual.describe.onnx import labels, quantised, roles, stored
from selfdual.describe.onnx.operators import SEVERAL_OUTPUTS
from selfdual.describe.onnx.outside import Outside, integer_inputs, tensors_outside, untie
from selfdual.describe.onnx.protos import (
    FLOATS,
    INTEGERS,
    STANDARD,
    attributes,
    drop_unread,
    is_foreign,
    is_supported,
    label,
    opsets,
    refill,
    settings,
    upstream,
    values_read,
    varying,
)
from selfdual.describe.onnx.quantisers import QONNX_DOMAINS
from selfdual.errors import InputError, brief, listing
from selfdual.files import FilePath

OPSET = 20  # older models are converted to it
NODES_NAMED, LONGEST_NAME = 2, 40  # of each unsupported operator


def read(path: FilePath) -> ModelProto:
    """The model in a file, with any weights that it keeps in other files."""
    try:
        model = onnx.load(path, format="protobuf")
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from None
    except (onnx.checker.ValidationError, ValueError) as error:
        raise InputError(
            f"Cannot read the weights that {path} keeps in another file: {error} "
            "Keep the exporter's files together in one folder."
        ) from None
    except Exception:  # protobuf's DecodeError
        model = ModelProto()
    graph = model.graph
    names = [each.name for each in (*graph.input, *graph.output, *graph.initializer, *graph.node)]
    # Protobuf gives bytes for what is not valid text.
    if not (graph.output and model.opset_import and all(isinstance(n, str) for n in names)):
        raise InputError(
            f"{path} is not a whole ONNX model: it is cut short, or is another kind of file. "
            "Export or copy it again."
        )
    return model


@dataclass(frozen=True)
class Plain:
    """A model as it is wired."""

    model: ModelProto  # without the values of large tensors
    stored: dict[str, np.ndarray]
    weights: dict[str, bool]  # the stored tensors that are parameters, and whether each trains
    is_declared: bool  # whether a PyTorch module told which those are
    outside: Outside
    tables: tuple[str, ...]  # the weights that are read only outside
    tied: tuple[str, ...]  # those that are read on both sides


def prepare(original: ModelProto) -> ModelProto:
    """The same model, with every weight as a stored real tensor. It may be changed in place."""
    model = inliner.inline_local_functions(original) if original.functions else original
    _sort(model.graph)
    stored.store_constants(model)
    quantised.make_weights_real(model.graph)
    return model


def plain(original: ModelProto, declared: Mapping[str, bool] | None, notes: list[str]) -> Plain:
    """Of a prepared model, in which tied tables are untied, so that its export has them apart."""
    arrays, buffers = stored.arrays(original.graph), roles.not_parameters(original.graph)

    def weights_in(graph: onnx.GraphProto) -> dict[str, bool]:
        return roles.guess_weights(graph, arrays) if declared is None else dict(declared)

    copies, parameters = {}, set()
    if integer_inputs(original.graph):
        parameters = weights_in(original.graph).keys() - buffers
        copies = untie(original.graph, tensors_outside(original.graph, parameters), parameters)
        arrays |= {copy: arrays[name] for name, copy in copies.items()}
        parameters.update(copies.values())

    model = stored.without_weights(original)
    labels.drop_tail(model.graph, notes)
    if model.producer_name == "pytorch":
        _simplify_pytorch(model.graph)
    drop_unread(model.graph)
    _refuse_unsupported(model.graph, tensors_outside(model.graph, parameters))
    by_channel = opsets(model).get("", OPSET) < 7
    graph = (model := _recent(model)).graph
    if by_channel:
        _slopes_by_channel(graph)
    arrays |= {t.name: numpy_helper.to_array(t) for t in graph.initializer if t.name not in arrays}
    outside = tensors_outside(graph, parameters)
    quantised.join_pairs(graph, arrays, set(outside))
    _put_off_weights(graph)
    arrays = {each.name: arrays[each.name] for each in graph.initializer}
    weights, read = weights_in(graph), upstream(graph, outside, values_read)
    tables = [name for name in weights if name in read and name not in (*copies.values(), *buffers)]
    weights = {name: trains for name, trains in weights.items() if name not in read}
    return Plain(model, arrays, weights, declared is not None, outside, (*tables,), (*copies,))


def _sort(graph: onnx.GraphProto) -> None:
    nodes = list(graph.node)
    maker = {name: i for i, node in enumerate(nodes) for name in node.output if name}
    made = Counter(
        [*(n for node in nodes for n in node.output), *(t.name for t in graph.initializer)]
    )
    if twins := [name for name, times in made.items() if name and times > 1]:
        raise InputError(
            f"Several of its tensors are named {listing(map(repr, twins))}. Rename the "
            "parameter or buffer of that name, and export it again."
        )
    known = {"", *maker, *(each.name for each in (*graph.input, *graph.initializer))}
    read = [*(name for node in nodes for name in node.input), *(o.name for o in graph.output)]
    if missing := [name for name in dict.fromkeys(read) if name not in known]:
        raise InputError(f"Nothing in it makes {listing(map(repr, missing))}. Export it again.")
    sources = {i: [maker[n] for n in node.input if n in maker] for i, node in enumerate(nodes)}
    if all(source < i for i in sources for source in sources[i]):
        return
    try:
        refill(graph.node, [nodes[i] for i in TopologicalSorter(sources).static_order()])
    except CycleError as error:
        hops = " → ".join(f"'{label(nodes[i])}'" for i in error.args[1])
        raise InputError(
            f"It has a loop: {hops}. Unroll it into a fixed number of steps."
        ) from None


def _put_off_weights(graph: onnx.GraphProto) -> None:
    """Work on weights moves to its first reader, so that layers come in the signals' order."""
    nodes, signals, due = list(graph.node), varying(graph), dict[str, int]()
    places = list(range(len(nodes)))
    for i, node in reversed(list(enumerate(nodes))):
        if signals.isdisjoint(node.output):
            places[i] = min((due[name] for name in node.output if name in due), default=i)
        due |= {name: min(due.get(name, places[i]), places[i]) for name in node.input if name}
    refill(graph.node, [nodes[i] for i in sorted(range(len(nodes)), key=places.__getitem__)])


def _simplify_pytorch(graph: onnx.GraphProto) -> None:
    tested = {node.output[0]: node.input[:] for node in graph.node if node.op_type == "IsNaN"}
    for node in graph.node:
        # Its attention ends in `where(isnan(x), 0, x)`, which for real numbers is x.
        if node.op_type == "Where" and tested.get(node.input[0]) == node.input[2:]:
            node.op_type = "Identity"
            del node.input[:2]
        # It never counts what hangs over the edge as padding, and ONNX's evaluator would.
        for each in node.attribute:
            if each.name == "count_include_pad":
                given = attributes(node)
                each.i *= any(given.get("pads", ())) or "SAME" in given.get("auto_pad", "")


def _refuse_unsupported(graph: onnx.GraphProto, outside: Outside) -> None:
    known_late, problems = varying(graph), defaultdict(list)
    signals = known_late - outside.keys()
    read = {name for node in graph.node for name in node.input} | {o.name for o in graph.output}
    for node in graph.node:
        if is_foreign(node) or signals.intersection(node.output):
            problem = _problem(node, known_late, read - {""})
            if problem is not None:
                problems[f"{node.op_type}{problem}"].append(f"'{label(node)[-LONGEST_NAME:]}'")
    if problems:
        found = "; ".join(f"{what} ({_some(names)})" for what, names in problems.items())
        raise InputError(
            f"It has unsupported nodes: {found}. Export it without them; docs/operators.md lists "
            "the supported ones, and others can be written as custom elements in a Module."
        )
    for each in graph.input:
        if each.name in read and each.type.tensor_type.elem_type not in (*FLOATS, *INTEGERS):
            raise InputError(
                f"Its input '{each.name}' is not a tensor of real numbers or integers. "
                "Export it with inputs that are."
            )
    if all(each.name in outside for each in graph.output):
        raise InputError(
            f"Its output '{graph.output[0].name}' is worked out from integer inputs with no layer, "
            "so there is no circuit to make. Export it with float inputs."
        )
    quantised.refuse_integer_arithmetic(graph, signals)


def _some(names: list[str]) -> str:
    more = len(names) - NODES_NAMED
    return ", ".join(names[:NODES_NAMED]) + f" and {more:,} more" * (more > 0)


def _problem(node: NodeProto, signals: set[str], read: set[str]) -> str | None:
    """What is unsupported about a node that works on signals, to follow its operator's name."""
    if not is_supported(node):
        return "" if node.domain in STANDARD else f" of {node.domain}"
    given = attributes(node)
    if computed := signals.intersection(settings(node), values_read(node)):
        return f" with a '{min(computed)}' that is not constant"
    if given.get("training_mode"):
        return " in training mode"
    if node.op_type == "Cast" and given.get("to") not in FLOATS:
        return " to other than real numbers"
    if node.op_type not in SEVERAL_OUTPUTS and read.intersection(node.output[1:]):
        return " with more than its first output"
    return None


def _recent(model: ModelProto) -> ModelProto:
    for domain in {node.domain for node in model.graph.node} & {*QONNX_DOMAINS} - {*opsets(model)}:
        model.opset_import.add(domain=domain, version=1)  # which its exporters often leave out
    context = onnx.checker.C.CheckerContext()
    context.ir_version, context.opset_imports = onnx.IR_VERSION, opsets(model)
    try:
        for node in model.graph.node:
            node.domain = "" if node.domain in STANDARD else node.domain
            onnx.checker.check_node(node, context)
        if opsets(model).get("", OPSET) >= OPSET:
            return model
        model.ir_version = max(model.ir_version, 4)  # from which weights need not be inputs
        converted = convert_version(model, OPSET)
        records = {tuple(node.output): node.metadata_props for node in model.graph.node}
        for node in converted.graph.node:  # which the converter may lose
            node.metadata_props.extend(records.get(tuple(node.output), ()))
        return converted
    except Exception as error:  # onnx raises many kinds
        raise InputError(f"ONNX finds it malformed: {brief(error)} Export it again.") from None


def _slopes_by_channel(graph: onnx.GraphProto) -> None:
    """Below opset 7 a PRelu's slopes lie along axis 1, which ONNX's converter overlooks."""
    nodes, make = [], helper.make_node
    for node in graph.node:
        if node.op_type == "PRelu":
            x, slopes, step = node.input[0], node.input[1], f":{node.output[0]}"
            nodes += [
                make("Shape", [x], [f"{step} rest"], start=2),
                make("Div", [f"{step} rest"] * 2, [f"{step} ones"]),
                make("Shape", [slopes], [f"{step} slopes"], end=1),
                make("Concat", [f"{step} slopes", f"{step} ones"], [f"{step} shape"], axis=0),
                make("Reshape", [slopes, f"{step} shape"], [step]),
            ]
            node.input[1] = step
        nodes.append(node)
    refill(graph.node, nodes)
