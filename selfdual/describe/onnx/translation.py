"""A plain ONNX graph as elements. What depends on no input or weight is folded, in its own type."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import onnx
from onnx import ModelProto, NodeProto, helper, numpy_helper
from onnx.reference import ReferenceEvaluator

from selfdual.describe.onnx import protos, roles
from selfdual.describe.onnx.operators import MEASURES, MOVES, SETTINGS, WIRINGS
from selfdual.describe.operations import is_signals
from selfdual.errors import InputError, brief
from selfdual.graph.limits import check_values
from selfdual.graph.signals import SIGNAL, Signals
from selfdual.netlist.builder import Builder
from selfdual.rules.converters import stop_gradient

MASKED = 1e9  # stands for the infinities with which attention masks hide scores
LARGEST_SETTING = 64  # values; a longer operand cannot decide a shape


class Translation:
    """Each tensor's value is an array: of signals, or of the numbers of a constant.

    `declared` tells, if the exporter did, which tensors are parameters and whether each trains.
    """

    def __init__(self, model: ModelProto, net: Builder, declared: Mapping[str, bool] | None):
        self.model, self.net, self.declared = model, net, declared
        self.stored = {each.name: numpy_helper.to_array(each) for each in model.graph.initializer}
        self.weights = (
            roles.guess_weights(model.graph, self.stored) if declared is None else declared
        )
        self.values: dict[str, Any] = {"": None, **self.stored}
        self._wired: dict[str, Signals] = {}

    def run(self, inputs: Mapping[str, Signals]) -> dict[str, Signals]:
        self.values |= inputs
        for node, layer in zip(self.model.graph.node, roles.layers(self.model.graph), strict=True):
            try:
                with self.net.layer(layer):
                    self.values |= {
                        n: v for n, v in zip(node.output, self._node(node), strict=False) if n
                    }
            except MemoryError:
                raise
            except Exception as error:  # a malformed node can fail anywhere in NumPy or onnx
                where = f"Its node '{protos.label(node)}' ({node.op_type})"
                raise InputError(f"{where} cannot be wired. {brief(error)}") from None
        return {each.name: self._signals(each.name) for each in self.model.graph.output}

    def _node(self, node: NodeProto) -> list[Any]:
        operator, operands = node.op_type, [self.values[name] for name in node.input]
        if operator == "SequenceAt":  # a sequence is a list of arrays
            return [operands[0][operands[1].item()]]
        is_constant = not any(map(self._is_wired, protos.values_read(node)))
        for i, value in enumerate(operands):
            if is_signals(value):  # for those that read only its shape or type
                operands[i] = np.broadcast_to(0.0, value.shape)
        if is_constant or operator in MEASURES:
            return self._evaluate(node, operands)
        if not protos.is_supported(node):
            raise InputError("The operator is not supported on weights.")
        data = [i for i, n in enumerate(node.input) if n and i not in SETTINGS.get(operator, ())]
        # A choice that is known now only picks wires.
        moves = operator in MOVES or (operator == "Where" and not self._is_wired(node.input[0]))
        for i in data[moves and operator == "Where" :]:
            operands[i] = self._signals(node.input[i])
        if roles.stops_gradient(node):
            return [self.net.apply(stop_gradient, *operands)]
        if not moves:
            wired = WIRINGS[operator](self.net, *operands, **self._attributes(node))
            return wired if isinstance(wired, list) else [wired]
        if operator == "Pad" and 2 not in data:
            return self._pad_with_zero(node, operands)
        return self._move(node, operands)

    def _move(self, node: NodeProto, operands: list[Any]) -> list[Signals]:
        numbers = [each["element"] if is_signals(each) else each for each in operands]
        return _each(self._evaluate(node, numbers), lambda x: x.astype(np.int32).view(SIGNAL))

    def _pad_with_zero(self, node: NodeProto, operands: list[Any]) -> list[Signals]:
        given = protos.attributes(node)
        zero = self.net.constant(0) if given.get("mode", "constant") == "constant" else None
        filled = [*operands[:2], zero, *operands[3:]]
        names = ["" if each is None else f"operand{i}" for i, each in enumerate(filled)]
        return self._move(helper.make_node("Pad", names, node.output, **given), filled)

    def _evaluate(self, node: NodeProto, operands: list[Any]) -> list[Any]:
        feeds = {n: np.asarray(v) for n, v in zip(node.input, operands, strict=True) if n}
        opsets = protos.opsets(self.model)
        _check_result_size(node, feeds, opsets[""])
        return evaluated(node, feeds, opsets)

    def _is_wired(self, name: str) -> bool:
        return name in self.weights or is_signals(self.values[name])

    def _signals(self, name: str) -> Signals:
        value = self.values[name]
        if is_signals(value):
            return np.asarray(value)
        if isinstance(value, list):
            raise InputError(f"Its output '{name}' is a sequence, which only SequenceAt can read.")
        if name not in self._wired:
            value = value.astype(float) if protos.is_real(value) else value
            if name not in self.weights:
                value = np.nan_to_num(value, nan=np.nan, posinf=MASKED, neginf=-MASKED)
            if name in self.stored:
                frozen = not self.weights.get(name)
                self._wired[name] = self.net.parameter(name, value, frozen)
            else:
                self._wired[name] = self.net.constant(value)
        return self._wired[name]

    def _attributes(self, node: NodeProto) -> dict[str, Any]:
        given = protos.attributes(node)
        if self.declared is not None:
            # The module itself says 0.1, which ONNX can only keep in 32 bits.
            given |= {
                n: float(str(np.float32(v))) for n, v in given.items() if isinstance(v, float)
            }
        return given


def evaluated(node: NodeProto, feeds: dict[str, Any], opsets: dict[str, int]) -> list[Any]:
    """One node's results from ONNX's reference evaluator."""
    with np.errstate(all="ignore"):
        return _each(list(ReferenceEvaluator(node, opsets=opsets).run(None, feeds)), np.asarray)


def _each(values: list[Any], convert: Callable[[Any], Any]) -> list[Any]:
    return [_each(each, convert) if isinstance(each, list) else convert(each) for each in values]


def _check_result_size(node: NodeProto, feeds: Mapping[str, np.ndarray], opset: int) -> None:
    """A few bytes of a file can ask for a tensor of any size."""
    types = {
        name: helper.make_tensor_type_proto(helper.np_dtype_to_tensor_dtype(v.dtype), v.shape)
        for name, v in feeds.items()
    }
    small = {n: numpy_helper.from_array(v) for n, v in feeds.items() if v.size <= LARGEST_SETTING}
    schema = onnx.defs.get_schema(node.op_type, opset)
    imports = [helper.make_opsetid("", opset)]
    inferred = onnx.shape_inference.infer_node_outputs(schema, node, types, small, None, imports)
    for each in inferred.values():
        check_values(math.prod(d.dim_value for d in each.tensor_type.shape.dim), "Its result")
