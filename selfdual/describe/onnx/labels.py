"""A classifier's tail, which turns its scores into a label or into probabilities by label."""

import json
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from onnx import GraphProto, ModelProto, TensorProto, helper, numpy_helper

from selfdual.describe.onnx.protos import attributes, drop_unread, names_in, refill
from selfdual.errors import listing

AFTER_ARGMAX = ("ArrayFeatureExtractor", "Cast", "Gather", "Identity", "Reshape", "Squeeze")
CLASSES = "classes of "  # and an output's name, in the metadata
INPUTS = "inputs"


class Tail(NamedTuple):
    labels: dict[str, str]  # the scores that choose each such output
    maps: dict[str, str]  # the scores in each output that has them by label
    classes: tuple[str, ...]


def tail_of(graph: GraphProto) -> Tail:
    stored = {each.name: each for each in graph.initializer}
    labels: dict[str, str] = {}
    maps, classes = dict[str, str](), list[Any]()
    for node in graph.node:
        chosen = [labels[name] for name in node.input if name in labels]
        if node.op_type == "ArgMax" and node.input and node.output:
            labels[node.output[0]] = node.input[0]
        elif node.op_type == "ZipMap" and node.input and node.output:
            maps[node.output[0]] = node.input[0]
            classes = next(iter(attributes(node).values()), classes)
        elif node.op_type in AFTER_ARGMAX and chosen:
            labels.update(dict.fromkeys(node.output, chosen[0]))
            if node.input[0] in stored and not stored[node.input[0]].data_location:
                classes = numpy_helper.to_array(stored[node.input[0]]).ravel().tolist()
    names = [each.name for each in graph.output]
    return Tail(
        {name: labels[name] for name in names if name in labels},
        {name: maps[name] for name in names if name in maps},
        tuple(each.decode() if isinstance(each, bytes) else str(each) for each in classes),
    )


def drop_tail(graph: GraphProto, notes: list[str]) -> None:
    """A label has no gradient, so the network ends at the scores that choose it."""
    labels, maps, _ = tail_of(graph)
    if tail := [each.name for each in graph.output if each.name in labels | maps]:
        kept = [each for each in graph.output if each.name not in tail]
        names = list(maps.values()) if maps or kept else [labels[tail[0]]]
        added = [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in names]
        refill(graph.output, kept + added)
        notes.append(
            f"The classifier's label tail ({listing(tail)}) has no gradient, and was dropped. "
            f"The network ends at {listing(each.name for each in graph.output)}."
        )


def classes_in(model: ModelProto, outputs: Sequence[str]) -> dict[str, tuple[str, ...]]:
    """The names of the classes that these outputs score, as far as the model tells them."""
    found = {}
    for each in model.metadata_props:
        if each.key.startswith(CLASSES) and each.key.removeprefix(CLASSES) in outputs:
            with suppress(ValueError, TypeError):
                found[each.key.removeprefix(CLASSES)] = tuple(map(str, json.loads(each.value)))
    if (classes := tail_of(model.graph).classes) and len(outputs) == 1:
        found[outputs[0]] = classes
    return found


def input_names_in(model: ModelProto) -> tuple[str, ...]:
    """The names of the input signals, if we exported the model."""
    with suppress(KeyError, ValueError):
        names = json.loads({each.key: each.value for each in model.metadata_props}[INPUTS])
        if isinstance(names, list) and all(isinstance(name, str) for name in names):
            return tuple(names)
    return ()


def set_classes(model: ModelProto, output: str, classes: tuple[str, ...]) -> None:
    """Name an output's classes in the metadata, and in a tail that has other names for them."""
    set_property(model, CLASSES + output, json.dumps(classes))
    graph = model.graph
    labels, maps, old = tail_of(graph)
    if old in ((), classes):
        return
    whole = all(each.removeprefix("-").isdecimal() and len(each) < 19 for each in classes)
    table = np.array([*map(int, classes)] if whole else classes, np.int64 if whole else object)
    kind = TensorProto.INT64 if whole else TensorProto.STRING
    refill(graph.node, [n for n in graph.node if (labels | maps).keys().isdisjoint(n.output)])
    for each in graph.output:
        name = each.name
        stored, place = (names_in(graph).fresh(f"{name}/{what}") for what in ("classes", "place"))
        if name in labels:
            graph.initializer.append(numpy_helper.from_array(table, stored))
            graph.node.extend([
                helper.make_node("ArgMax", [labels[name]], [place], axis=1, keepdims=0),
                helper.make_node("Gather", [stored, place], [name]),
            ])  # fmt: skip
            each.type.CopyFrom(helper.make_tensor_type_proto(kind, [None]))
        elif name in maps:
            listed = {f"classlabels_{'int64s' if whole else 'strings'}": table.tolist()}
            node = helper.make_node(
                "ZipMap", [maps[name]], [name], None, None, "ai.onnx.ml", **listed
            )
            graph.node.append(node)
            each.type.sequence_type.elem_type.map_type.key_type = kind
    del graph.value_info[:]
    drop_unread(graph)


def set_property(model: ModelProto, key: str, value: str) -> None:
    helper.set_model_props(
        model, {each.key: each.value for each in model.metadata_props} | {key: value}
    )
