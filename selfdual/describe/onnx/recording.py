"""The nodes outside the circuit, recorded as a model of their own."""

import hashlib
import math
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import dropwhile
from typing import Any

import numpy as np
from onnx import ModelProto, NodeProto, helper, numpy_helper

from selfdual.describe.onnx import protos
from selfdual.describe.onnx.evaluation import check_results, evaluated
from selfdual.describe.onnx.operators import MOVES
from selfdual.errors import InputError
from selfdual.graph.compact import compact
from selfdual.graph.limits import check_values
from selfdual.graph.names import Namespace, Shape
from selfdual.graph.signals import Signals
from selfdual.netlist.builder import Builder
from selfdual.netlist.look_ups import LookUps

ELEMENTWISE = frozenset({
    "Abs", "Add", "And", "BitwiseAnd", "BitwiseNot", "BitwiseOr", "Cast", "CastLike", "Clip", "Div",
    "Dropout", "Equal", "Exp", "Greater", "GreaterOrEqual", "Less", "LessOrEqual", "Log", "Max",
    "Min", "Mul", "Neg", "Not", "Or", "Pow", "Sub", "Where", "Xor",
})  # fmt: skip


@dataclass(frozen=True, eq=False)
class Recorded:
    """A tensor that will be known once the integers are."""

    name: str
    example: np.ndarray  # its value if they are all 0
    least: Shape  # its shape, with 1 along each axis where it only repeats itself
    source: str  # an input that it comes from


class Recording:
    """Equal constants and equal steps are recorded once, so all layers share one mask."""

    def __init__(self, net: Builder, opsets: dict[str, int], taken: Namespace) -> None:
        self.net, self.opsets, self._fresh = net, opsets, taken.fresh
        self._shapes: dict[str, Shape] = {}
        self._batch: Shape = ()
        self._values = 0  # in all examples, which are kept
        self._model = ModelProto(opset_import=[helper.make_opsetid("", opsets.get("", 1))])
        self._constants: dict[object, str] = {}
        self._steps: dict[bytes, list[Recorded]] = {}
        self._entered: dict[Recorded, Signals] = {}

    def input(self, name: str, kind: int, sample: Shape, batch: Shape) -> Recorded:
        """A batch is filled with one sample."""
        self._shapes[name], self._batch, shape = sample, batch or self._batch, (*batch, *sample)
        self.net.check_room(math.prod(shape), name)
        self._model.graph.input.append(helper.make_tensor_value_info(name, kind, shape))
        example = np.zeros(shape, helper.tensor_dtype_to_np_dtype(kind))
        return Recorded(name, example, (1,) * len(batch) + sample, name)

    def step(self, original: NodeProto, operands: list[Any]) -> list[Recorded]:
        names = list(map(self._name, operands))
        node = NodeProto(op_type=original.op_type, input=names, attribute=original.attribute)
        if (key := node.SerializeToString() + b"." * len(original.output)) not in self._steps:
            node.output.extend(self._fresh(name or "unread") for name in original.output)
            recorded = {each.name: each for each in operands if isinstance(each, Recorded)}
            feeds = {n: example_of(each) for n, each in zip(names, operands, strict=True) if n}
            if not check_results(node, feeds, self.opsets[""], recorded):
                raise InputError("Its shape depends on the inputs' values, and wires are fixed.")
            results, source = (
                evaluated(node, feeds, self.opsets),
                next(iter(recorded.values())).source,
            )
            leasts = self._least(node, feeds, recorded) or map(self._of_one_sample, results)
            self._values += sum(each.size for each in results)
            check_values(0, "What is worked out from integers", self._values)
            self._model.graph.node.append(node)
            made = zip(node.output, results, leasts, strict=False)
            self._steps[key] = [Recorded(*each, source) for each in made]
        return self._steps[key]

    def enter(self, tensor: Recorded, what: str) -> Signals:
        """The input terminals that bring a tensor into the circuit."""
        if tensor not in self._entered:
            name, least = self._fresh(f"{tensor.source}.{what}"), np.array(tensor.least, np.int64)
            corners = [self._name(least * 0), self._name(least)] * bool(least.size)
            operator = "Slice" if corners else "Identity"
            self._model.graph.node.append(
                helper.make_node(operator, [tensor.name, *corners], [name])
            )
            self._model.graph.output.add(name=name)
            shape = tuple(dropwhile(lambda size: size == 1, tensor.least))
            signals = self.net.input(name, shape)
            self._entered[tensor] = np.broadcast_to(signals, tensor.example.shape)
        return self._entered[tensor]

    def look_ups(self, tied: tuple[str, ...]) -> LookUps | None:
        outputs, model = tuple(protos.output_names(self._model.graph)), self._model
        return (
            LookUps(self._shapes, outputs, model.SerializeToString(), tied)
            if self._shapes
            else None
        )

    def _of_one_sample(self, result: np.ndarray) -> Shape:
        """The import's check finds out if this first axis only looks like the batch."""
        has_batch = self._batch and result.shape[:1] == self._batch
        return (1, *result.shape[1:]) if has_batch else result.shape

    def _name(self, operand: Any) -> str:
        if operand is None or isinstance(operand, Recorded):
            return operand.name if operand else ""
        key = operand.dtype, operand.shape, hashlib.sha256(operand.tobytes()).digest()
        if key not in self._constants:
            self._constants[key] = name = self._fresh("constant")
            self._model.graph.initializer.append(numpy_helper.from_array(operand, name))
        return self._constants[key]

    def _least(
        self, node: NodeProto, feeds: dict[str, Any], recorded: Mapping[str, Recorded]
    ) -> list[Shape] | None:
        """It follows from the nodes and the constants, and never from an example's values."""
        first, *others = read = protos.values_read(node)
        if node.op_type in ELEMENTWISE:
            shapes = (recorded[n].least if n in recorded else compact(feeds[n]).shape for n in read)
            return [np.broadcast_shapes(*shapes)] * len(node.output)
        if node.op_type == "Gather" and first not in recorded:
            table = feeds[first].shape
            axis = range(len(table))[protos.attributes(node).get("axis", 0)]
            return [(*table[:axis], *recorded[others[0]].least, *table[axis + 1 :])]
        if node.op_type in MOVES - {"Concat", "Pad"} and recorded.keys().isdisjoint(others):
            least = recorded[first].least
            places = np.broadcast_to(np.arange(math.prod(least)).reshape(least), feeds[first].shape)
            return [compact(x).shape for x in evaluated(node, feeds | {first: places}, self.opsets)]
        return None


def example_of(value: Any) -> Any:
    return value.example if isinstance(value, Recorded) else value
