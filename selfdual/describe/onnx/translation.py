"""A plain ONNX graph as elements. What depends on no input or weight is folded, in its own type."""

from typing import Any

import numpy as np
from onnx import NodeProto, helper

from selfdual.describe.onnx import protos, roles
from selfdual.describe.onnx.evaluation import bounded, check_results, each_of, evaluated
from selfdual.describe.onnx.graph import Plain
from selfdual.describe.onnx.operators import MEASURES, MOVES
from selfdual.describe.onnx.protos import SETTINGS, WIRINGS
from selfdual.describe.onnx.recording import Recorded, Recording, example_of
from selfdual.describe.operations import is_signals
from selfdual.errors import InputError, brief
from selfdual.graph.limits import check_values
from selfdual.graph.names import Shape
from selfdual.graph.signals import SIGNAL, Signals
from selfdual.netlist.builder import Builder
from selfdual.rules.converters import stop_gradient


class Translation:
    """Each tensor's value is an array of signals, the numbers of a constant, or `Recorded`."""

    def __init__(self, plain: Plain, net: Builder) -> None:
        self.plain, self.net, self._opsets = plain, net, protos.opsets(plain.model)
        self.recording = Recording(net, self._opsets, protos.names_in(plain.model.graph))
        self.values: dict[str, Any] = {"": None, **plain.stored}
        self._wired: dict[str, Signals] = {}
        self._truths = roles.truths(plain.model.graph)
        self._copied = 0  # values, in all that was folded or rearranged

    def input(self, name: str, kind: int, sample: Shape, batch: Shape) -> None:
        if name in self.plain.outside:
            self.values[name] = self.recording.input(name, kind, sample, batch)
        else:
            self.values[name] = np.broadcast_to(self.net.input(name, sample), (*batch, *sample))

    def run(self, keep: bool = False) -> dict[str, Signals]:
        """The outputs. Without `keep`, each other tensor is forgotten after its last reader."""
        graph = self.plain.model.graph
        last = {name: i for i, node in enumerate(graph.node) for name in node.input if name}
        last |= dict.fromkeys(protos.output_names(graph), -1)
        layers = roles.layers(graph, self.plain.outside)
        for i, (node, layer) in enumerate(zip(graph.node, layers, strict=True)):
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
            for name in {name for name in node.input if last.get(name) == i and not keep}:
                del self.values[name]
                self._wired.pop(name, None)
        return {name: self._signals(name) for name in protos.output_names(graph)}

    def _node(self, node: NodeProto) -> list[Any]:
        operator, operands = node.op_type, [self.values[name] for name in node.input]
        if operator == "SequenceAt":  # a sequence is a list of arrays
            return [operands[0][operands[1].item()]]
        is_constant = not any(map(self._is_wired, protos.values_read(node)))
        for i, (name, value) in enumerate(zip(node.input, operands, strict=True)):
            if is_signals(value):  # for those that read only its shape or type
                operands[i] = np.broadcast_to(False if name in self._truths else 0.0, value.shape)
        if self.plain.outside.keys() & node.output:
            return self.recording.step(node, operands)
        operands = list(map(example_of, operands))
        if is_constant or operator in MEASURES:
            return self._evaluate(node, operands)
        if not protos.is_supported(node):
            raise InputError("The operator is not supported on weights.")
        data = [i for i, n in enumerate(node.input) if n and i not in SETTINGS.get(operator, ())]
        attributes = self._attributes(node)
        if operator == "Attention" and 3 in data:
            attributes["mask_is_boolean"] = operands[3].dtype == bool
            data = [i for i in data if i != 3 or self._is_wired(node.input[3])]
        # A choice that is known now only picks wires.
        moves = operator in MOVES or (operator == "Where" and not self._is_wired(node.input[0]))
        for i in data[moves and operator == "Where" :]:
            operands[i] = self._signals(node.input[i])
        if roles.stops_gradient(node):
            return [self.net.apply(stop_gradient, *operands)]
        if not moves:
            wired = WIRINGS[operator](self.net, *operands, **attributes)
            return wired if isinstance(wired, list) else [wired]
        if operator == "Pad" and 2 not in data:
            return self._pad_with_zero(node, operands)
        return self._move(node, operands)

    def _move(self, node: NodeProto, operands: list[Any]) -> list[Signals]:
        numbers = [each["element"] if is_signals(each) else each for each in operands]
        moved = self._evaluate(node, numbers)
        return each_of(moved, lambda x: x.astype(np.int32, copy=False).view(SIGNAL))

    def _pad_with_zero(self, node: NodeProto, operands: list[Any]) -> list[Signals]:
        given = protos.attributes(node)
        zero = self.net.constant(0) if given.get("mode", "constant") == "constant" else None
        filled = [*operands[:2], zero, *operands[3:]]
        names = ["" if each is None else f"operand{i}" for i, each in enumerate(filled)]
        return self._move(helper.make_node("Pad", names, node.output, **given), filled)

    def _evaluate(self, node: NodeProto, operands: list[Any]) -> list[Any]:
        feeds = {n: np.asarray(v) for n, v in zip(node.input, operands, strict=True) if n}
        check_results(node, feeds, self._opsets.get("", 1))
        results = evaluated(node, feeds, self._opsets)
        for each in results:
            if not isinstance(each, list) and not any(
                np.may_share_memory(each, operand) for operand in feeds.values()
            ):
                self._copied += each.size
        check_values(0, "What is rearranged or worked out from constants", self._copied)
        return results

    def _is_wired(self, name: str) -> bool:
        is_input = name in self.plain.outside
        return is_input or name in self.plain.weights or is_signals(self.values[name])

    def _signals(self, name: str) -> Signals:
        value, weights = self.values[name], self.plain.weights
        if is_signals(value):
            return np.asarray(value)
        if isinstance(value, Recorded):
            return self.recording.enter(value, "rows" if self.plain.outside[name] else "mask")
        if isinstance(value, list):
            raise InputError(f"Its output '{name}' is a sequence, which only SequenceAt can read.")
        if name not in self._wired:
            if name not in weights:
                value = bounded(value)
            elif value.itemsize < 4:
                value = value.astype(np.float32)
            if name in self.plain.stored:
                frozen = not weights.get(name)
                self._wired[name] = self.net.parameter(name, value, frozen)
            else:
                self._wired[name] = self.net.constant(value)
        return self._wired[name]

    def _attributes(self, node: NodeProto) -> dict[str, Any]:
        given = protos.attributes(node)
        if self.plain.is_declared:
            # The module itself says 0.1, which ONNX can only keep in 32 bits.
            given |= {
                n: float(str(np.float32(v))) for n, v in given.items() if isinstance(v, float)
            }
        return given
