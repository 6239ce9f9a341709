"""How a model's inputs are cut into samples."""

import math
from copy import copy
from dataclasses import dataclass, replace

import numpy as np
from onnx import GraphProto, ModelProto, helper

from selfdual.describe.onnx import protos, quantisers
from selfdual.describe.onnx.graph import Plain
from selfdual.describe.shapes import InputShapes, shapes_by_name
from selfdual.errors import InputError
from selfdual.graph.names import Shape

LARGEST_BATCH_RUN = 64  # a larger fixed batch is never wired or evaluated whole


@dataclass(frozen=True)
class Batching:
    shapes: dict[str, Shape]  # of one sample
    batched: frozenset[str] = frozenset()  # the inputs that have a batch axis before that
    batch: int | None = 1  # None if the model takes any number
    wired: int = 1  # the batch that is wired, of which only the first sample's elements are kept


def batchings(model: ModelProto, input_shape: InputShapes | None) -> list[Batching]:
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
    whole = {name: _whole(name, declared[name], shape) for name, shape in given.items()}
    axes = {each.name: each.type.tensor_type.shape.dim for each in model.graph.input}
    named = {
        axis.dim_param: size
        for name, shape in whole.items()
        for axis, size in zip(axes[name], shape, strict=False)
        if axis.dim_param.isidentifier()
    }
    for name in filter(lambda name: name not in given, declared):
        whole[name] = tuple(named.get(d.dim_param, max(d.dim_value, 0)) for d in axes[name])
        if declared[name] is None or 0 in whole[name][1:]:
            raise InputError(
                f"Its input '{name}' has no fixed size, and hardware needs one. Give the shape of "
                "one sample with --input-shape (in Python, `input_shape`)."
            )
    whole = {name: whole[name] for name in declared}

    def cut(batched: list[str], batch: int | None) -> Batching:
        shapes = {name: shape[name in batched :] for name, shape in whole.items()}
        return Batching(shapes, frozenset(batched), batch)

    if symbolic := [name for name, shape in whole.items() if shape[:1] == (0,)]:
        return [cut(symbolic, None)]
    firsts = {shape[0] if len(shape) > 1 else 0 for shape in whole.values()}
    if len(firsts) != 1 or not (batch := firsts.pop()):
        return [Batching(whole)]
    single = cut(list(whole), batch)
    if _has_scales_by_row(model.graph):  # which a random sample may fail to show
        return [Batching(whole)]
    # The batch size may also be written into constants, such as a recurrent layer's first state.
    as_exported = [replace(single, wired=batch)] if batch <= LARGEST_BATCH_RUN else []
    return [single, *as_exported, Batching(whole)] if batch > 1 else [single]


def _has_scales_by_row(graph: GraphProto) -> bool:
    """Whether signals are quantised with a scale for each place along their first axis."""
    signals, sizes = protos.varying(graph), {t.name: math.prod(t.dims) for t in graph.initializer}
    return any(
        node.op_type in quantisers.WIRINGS
        and node.input[0] in signals
        and protos.attributes(node).get("axis") == 0
        and sizes.get(node.input[1], 1) > 1
        for node in graph.node
    )


def _whole(name: str, sizes: list[int] | None, given: Shape) -> Shape:
    """An input's shape, with 0 for a batch of any size."""
    lacks_batch = sizes is None or len(sizes) == len(given) + 1
    whole = (*(sizes or [0])[:lacks_batch], *given)
    pairs = zip(sizes or (), whole, strict=False)
    if sizes and (len(sizes) != len(whole) or any(a not in (0, b) for a, b in pairs)):
        shown = tuple(size or "any" for size in sizes)
        raise InputError(f"Its input '{name}' has shape {shown}, not {given}.")
    return whole


def rebatched(plain: Plain, batching: Batching, count: int) -> Plain:
    """The model for `count` samples, where the exporter wrote its batch size into reshapes."""
    if batching.batch in (None, count):
        return plain
    model, changed = plain.model, copy(plain.model)
    graph, signals = changed.graph, protos.varying(model.graph)
    del graph.node[:]
    sizes = {":old batch": batching.batch, ":new batch": count, ":first": 0}
    stored = plain.stored | {name: np.array([size]) for name, size in sizes.items()}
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
    return replace(plain, model=changed, stored=stored)
