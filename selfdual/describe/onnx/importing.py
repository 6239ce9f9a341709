"""An ONNX model as a netlist for one sample, checked against ONNX's reference evaluator."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

import numpy as np
from onnx import ModelProto, helper, numpy_helper

from selfdual.describe.onnx import graph as graphs, labels, protos
from selfdual.describe.onnx.reference import Tensors, all_tensors
from selfdual.describe.onnx.roles import not_parameters
from selfdual.describe.onnx.scaling import scales_itself, scaling_tensors
from selfdual.describe.onnx.translation import Translation
from selfdual.describe.operations import is_signals
from selfdual.describe.shapes import InputShapes, shapes_by_name
from selfdual.errors import InputError, brief
from selfdual.graph.names import Shape
from selfdual.graph.values import evaluate
from selfdual.netlist.builder import Builder
from selfdual.netlist.netlist import Netlist

TOLERANCE = 1e-5  # of an output's scale; the evaluator works some operators in 32 bits
NO_BATCH = "The first axis is not a batch, so one sample is a whole input tensor."
LARGEST_BATCH_RUN = 64  # a larger fixed batch is never wired or evaluated whole


@dataclass(frozen=True)
class Batching:
    """How the model's inputs are cut into samples."""

    shapes: dict[str, Shape]  # of one sample
    batched: frozenset[str] = frozenset()  # the inputs that have a batch axis before that
    batch: int | None = 1  # None if the model takes any number
    wired: int = 1  # the batch that is wired, of which only the first sample's elements are kept


def import_model(
    original: ModelProto,
    name: str,
    input_shape: InputShapes | None = None,
    declared: Mapping[str, bool] | None = None,
) -> Netlist:
    """`declared` says which tensors are parameters and whether each trains, if that is known."""
    notes: list[str] = []
    try:
        model = graphs.plain(original, notes)
        netlist = _first_that_fits(model, name, _batchings(model, input_shape), declared)
        classes = labels.classes_in(original, list(netlist.outputs))
    except InputError as error:
        raise InputError(f"Cannot import {name}. {error}") from None
    except (AttributeError, IndexError, KeyError, TypeError, ValueError) as error:
        raise InputError(
            f"Cannot import {name}. It is damaged ({brief(error)}). Export it again."
        ) from error
    statistics = not_parameters(original.graph) | scaling_tensors(original.graph)
    return replace(
        netlist,
        frozen=netlist.frozen | statistics.intersection(netlist.parameters),
        classes=classes,
        input_names=labels.input_names_in(original),
        scales_itself=scales_itself(original.graph),
        notes=(*notes, *netlist.notes),
        blueprint=original.SerializeToString(),
    )


def _first_that_fits(
    model: ModelProto, name: str, batchings: list[Batching], declared: Mapping[str, bool] | None
) -> Netlist:
    errors = []
    for batching in batchings:
        try:
            netlist = _checked(model, name, batching, declared)
        except InputError as error:
            errors.append(str(error))
        else:
            return replace(netlist, notes=(NO_BATCH,) if errors and not batching.batched else ())
    raise InputError(errors[-1 if batchings[0].batch in range(LARGEST_BATCH_RUN + 1) else 0])


def _batchings(model: ModelProto, input_shape: InputShapes | None) -> list[Batching]:
    """The likeliest first. A fixed first axis is a batch only if the samples prove separate."""
    declared = {
        each.name: [max(d.dim_value, 0) for d in each.type.tensor_type.shape.dim]
        if each.type.tensor_type.HasField("shape")
        else None
        for each in model.graph.input
    }
    for each in model.graph.input:
        if any(
            d.HasField("dim_value") and not d.dim_value for d in each.type.tensor_type.shape.dim
        ):
            raise InputError(f"Its input '{each.name}' is empty: it has an axis of size 0.")
    given = {} if input_shape is None else shapes_by_name(input_shape, list(declared))
    whole: dict[str, Shape] = {}  # with 0 for a batch of any size
    for name, sizes in declared.items():
        if name in given:
            lacks_batch = sizes is None or len(sizes) == len(given[name]) + 1
            whole[name] = (*(sizes or [0])[:lacks_batch], *given[name])
            pairs = zip(sizes or (), whole[name], strict=False)
            if sizes and (len(sizes) != len(whole[name]) or any(a not in (0, b) for a, b in pairs)):
                shown = tuple(size or "any" for size in sizes)
                raise InputError(f"Its input '{name}' has shape {shown}, not {given[name]}.")
        elif sizes is None or 0 in sizes[1:]:
            raise InputError(
                f"Its input '{name}' has no fixed size, and hardware needs one. Give the shape of "
                "one sample with --input-shape (in Python, `input_shape`)."
            )
        else:
            whole[name] = tuple(sizes)

    def cut(batched: list[str], batch: int | None) -> Batching:
        shapes = {name: shape[name in batched :] for name, shape in whole.items()}
        return Batching(shapes, frozenset(batched), batch)

    if symbolic := [name for name, shape in whole.items() if shape[:1] == (0,)]:
        return [cut(symbolic, None)]
    firsts = {shape[0] if len(shape) > 1 else 0 for shape in whole.values()}
    if len(firsts) != 1 or not (batch := firsts.pop()):
        return [Batching(whole)]
    single = cut(list(whole), batch)
    # The batch size may also be written into constants, such as a recurrent layer's first state.
    as_exported = [replace(single, wired=batch)] if batch <= LARGEST_BATCH_RUN else []
    return [single, *as_exported, Batching(whole)] if batch > 1 else [single]


def _checked(
    model: ModelProto, name: str, batching: Batching, declared: Mapping[str, bool] | None
) -> Netlist:
    net = Builder(name)
    inputs = {n: net.input(n, shape) for n, shape in batching.shapes.items()}
    inputs |= {
        n: np.broadcast_to(inputs[n], (batching.wired, *inputs[n].shape)) for n in batching.batched
    }
    translation = Translation(_rebatched(model, batching, batching.wired), net, declared)
    outputs = translation.run(inputs)

    count = batching.wired if batching.wired > 1 or batching.batch == 1 else 2
    feeds, expected = _reference(
        _rebatched(model, batching, count), batching, count, translation.weights
    )
    for each in model.graph.output:
        signals, shape = outputs[each.name], expected[each.name].shape
        first = [d.dim_value for d in each.type.tensor_type.shape.dim[:1] if d.dim_value > 0]
        if batching.batched and shape[:1] == (count,):
            shape = shape[1:]
        if not signals.size:
            raise InputError(f"Its output '{each.name}' is empty.")
        if (
            signals.size * count != expected[each.name].size * batching.wired
            or signals.size != math.prod(shape) * batching.wired
            or (count != (batching.batch or count) and first not in ([], [batching.batch]))
        ):
            raise _mixes_samples(each.name)
        net.output(each.name, signals.reshape(batching.wired, *shape)[0, ...])
    netlist = net.netlist()

    if _differing(netlist, batching, feeds, expected, count):
        # Now every node's result is made an output, to find where it begins.
        makers = {name: node for node in model.graph.node for name in node.output}
        for tensor in makers.keys() - netlist.outputs.keys():
            value, wanted = (
                translation.values.get(tensor, np.empty(0)),
                expected.get(tensor, np.empty(0)),
            )
            by_sample = count == 1 or wanted.shape[:1] == (count,)
            if (
                by_sample
                and is_signals(value)
                and value.size * count == wanted.size * batching.wired
            ):
                net.output(tensor, value.reshape(batching.wired, -1)[0])
        wrong = _differing(net.netlist(), batching, feeds, expected, count)
        node = next(makers[tensor] for tensor in makers if tensor in wrong)
        raise InputError(
            f"On a random sample, its node '{protos.label(node)}' ({node.op_type}) differs from "
            "ONNX's reference evaluator. Either it mixes the samples of a batch, which hardware "
            "sees one at a time, or the two read it differently. Export it without that node, or "
            "describe it as a Module."
        )
    return netlist


def _differing(
    netlist: Netlist, batching: Batching, feeds: Tensors, expected: Tensors, count: int
) -> set[str]:
    """The outputs that are not as expected."""
    wrong, graph = set(), netlist.structure.graph
    assert graph
    for i in range(count):
        sample = {n: value[i] if n in batching.batched else value for n, value in feeds.items()}
        with np.errstate(all="ignore"):
            found = evaluate(graph, {**netlist.parameters, **sample})
        for output, value in found.items():
            wanted = expected[output].reshape(count, *value.shape)[i].astype(float)
            scale = np.abs(wanted[np.isfinite(wanted)]).max(initial=0)
            if not np.allclose(value, wanted, 0, TOLERANCE * scale + 1e-12, equal_nan=True):
                wrong.add(output)
    return wrong


def _mixes_samples(output: str) -> InputError:
    return InputError(
        f"Its output '{output}' does not keep the samples apart along the first axis, and hardware "
        "sees one at a time. If that axis is no batch, give the whole shape with --input-shape."
    )


def _reference(
    model: ModelProto, batching: Batching, count: int, weights: Collection[str]
) -> tuple[Tensors, Tensors]:
    """Random inputs, positive if the model needs that, and every tensor that ONNX makes of them."""
    rng, names = np.random.default_rng(0), [each.name for each in model.graph.output]
    for low in (-1, 0.1):
        feeds = {
            name: rng.uniform(low, 1, (count,) * (name in batching.batched) + shape)
            for name, shape in batching.shapes.items()
        }
        try:
            tensors = all_tensors(model, feeds, weights)
        except Exception as error:
            raise InputError(
                f"ONNX's reference evaluator cannot run it on {count} sample(s), so the import "
                f"cannot be checked: {brief(error)}"
            ) from None
        if all(np.isfinite(tensors[name]).all() for name in names):
            break
    return feeds, tensors


def _rebatched(model: ModelProto, batching: Batching, count: int) -> ModelProto:
    """The model for `count` samples, where the exporter wrote its batch size into reshapes."""
    if batching.batch in (None, count):
        return model
    changed, signals = ModelProto(), protos.varying(model.graph)
    changed.CopyFrom(model)
    graph = changed.graph
    del graph.node[:]
    for name, value in (("old batch", batching.batch), ("new batch", count), ("first", 0)):
        graph.initializer.append(numpy_helper.from_array(np.array([value]), f":{name}"))
    for node in model.graph.node:
        if node.op_type == "Reshape" and node.input[0] in signals:
            shape, step = node.input[1], f":{node.output[0]}"
            steps = [
                ("Gather", [shape, ":first"], f"{step} was"),
                ("Equal", [f"{step} was", ":old batch"], f"{step} is batch"),
                ("Where", [f"{step} is batch", ":new batch", f"{step} was"], f"{step} is"),
                ("ScatterElements", [shape, ":first", f"{step} is"], f"{step} shape"),
            ]
            graph.node.extend(helper.make_node(op, ins, [out]) for op, ins, out in steps)
            graph.node.append(node)
            graph.node[-1].input[1] = f"{step} shape"
        else:
            graph.node.append(node)
    return changed
