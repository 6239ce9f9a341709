"""A netlist as an ONNX model: the one it came from with new weights, or one made of its groups."""

from typing import Any

import numpy as np
from onnx import ModelProto, NodeProto, TensorProto, helper, numpy_helper

from selfdual.describe.onnx.graph import OPSET
from selfdual.errors import InputError
from selfdual.graph.arrays import Indices
from selfdual.graph.names import Namespace
from selfdual.graph.nodes import Basic, Group
from selfdual.netlist.netlist import Netlist
from selfdual.rules import converters
from selfdual.rules.expression import Op
from selfdual.rules.rule import Rule

IR_VERSION = 9  # the oldest that has OPSET, so that most runtimes can read the file
BATCH = "N"
PRIMITIVES = {
    Op.EXP: "Exp",
    Op.LOG: "Log",
    Op.SQRT: "Sqrt",
    Op.TANH: "Tanh",
    Op.LOGISTIC: "Sigmoid",
    Op.ERF: "Erf",
    Op.SIN: "Sin",
    Op.DIVIDE: "Div",
    Op.ADD: "Add",
    Op.SUBTRACT: "Sub",
    Op.MULTIPLY: "Mul",
    Op.FLOOR: "Floor",
    Op.HOLD: "Identity",
}
COMPARISONS = {Op.LESS: "Less", Op.AT_MOST: "LessOrEqual"}
# By program, since a saved run's rules are copies.
OPERATORS = {
    converters.relu.program: "Relu",
    converters.gelu.program: "Gelu",
    converters.maximum.program: "Max",
    converters.minimum.program: "Min",
    converters.absolute.program: "Abs",
}


def model_of(netlist: Netlist) -> ModelProto:
    if netlist.blueprint:
        model: ModelProto = ModelProto.FromString(netlist.blueprint)
        if {each.name for each in model.graph.initializer}.issuperset(netlist.trainable):
            for tensor in model.graph.initializer:
                if tensor.name in netlist.parameters:
                    old = numpy_helper.to_array(tensor)
                    new = np.where(np.isinf(old), old, netlist.parameters[tensor.name])
                    tensor.CopyFrom(_tensor(tensor.name, new, old.dtype))
            return model
    return _Writer(netlist).model()


def _tensor(name: str, value: Any, dtype: Any = np.float32) -> TensorProto:
    with np.errstate(over="ignore"):
        array = np.asarray(value).astype(dtype)
    if (np.isinf(array) != np.isinf(value)).any():
        raise InputError(f"Parameter '{name}' is too large for ONNX's {array.dtype}. Rescale it.")
    return numpy_helper.from_array(array, name)


class _Writer:
    """A group's signals are one tensor: (batch, elements), or (elements,) if it needs no input."""

    def __init__(self, netlist: Netlist) -> None:
        self.netlist = netlist
        self.nodes: list[NodeProto] = []
        self.tensors = [_tensor(name, value) for name, value in netlist.parameters.items()]
        self.held: set[str] = set(netlist.parameters) | {""}
        self._flat: dict[int, str] = {}
        self._taken = Namespace([*netlist.inputs, *netlist.parameters, *netlist.outputs])
        self._stem = ""
        # Each link's source, looking through a branch point.
        self.source = netlist.source.copy()
        branched = self.source >= netlist.output_elements.stop
        self.source[branched] = netlist.source[netlist.first_link[self.source[branched]]]

    def model(self) -> ModelProto:
        netlist = self.netlist
        for name in netlist.outputs.keys() & {*netlist.inputs, *netlist.parameters}:
            raise InputError(f"In ONNX an output cannot share the name '{name}'. Rename it.")
        for group, own in netlist.spans():
            if group.part is not Basic.branch and own.stop > own.start:
                self._stem = group.name
                self._flat[int(netlist.group_of(own.start))] = self._group(group, own)
        inputs, outputs = (
            [helper.make_tensor_value_info(n, TensorProto.FLOAT, [BATCH, *s]) for n, s in t.items()]
            for t in (netlist.inputs, netlist.outputs)
        )
        needed, nodes = set(netlist.outputs), []
        for node in reversed(self.nodes):  # a Gemm leaves its synapses' nodes unread
            if node.output[0] in needed:
                needed.update(node.input)
                nodes.append(node)
        tensors = [each for each in self.tensors if each.name in needed]
        graph = helper.make_graph(nodes[::-1], netlist.name, inputs, outputs, tensors)
        opsets = [helper.make_opsetid("", OPSET)]
        return helper.make_model(
            graph, opset_imports=opsets, ir_version=IR_VERSION, producer_name="selfdual"
        )

    def _group(self, group: Group, own: slice) -> str:
        size, sources = own.stop - own.start, self.source[self.netlist.links_into(own)]
        if group.part is Basic.input:
            is_flat = len(group.shape) == 1
            return group.name if is_flat else self._node("Reshape", group.name, [-1, size])
        if group.part is Basic.parameter:
            is_flat = len(group.shape) == 1
            return group.name if is_flat else self._node("Reshape", group.name, [size])
        if isinstance(group.part, Rule):
            return self._rule(group.part, [self._read(c) for c in sources.reshape(size, -1).T])
        if group.part is Basic.output:
            flat = self._batched(self._read(sources))
            if len(group.shape) != 1:
                flat = self._node("Reshape", flat, [-1, *group.shape])
            self.nodes.append(helper.make_node("Identity", [flat], [group.name]))
            return group.name
        counts = np.diff(self.netlist.first_link[own.start : own.stop + 1])
        present = np.arange(counts.max()) < counts[:, None]
        if present.all() and (dense := self._dense(sources.reshape(present.shape))):
            return dense
        terms = self._read(sources)
        if not present.all():  # the short sums are filled up with a zero from past the end
            terms = self._node("Pad", terms, [0, 1], "", [-1])
        places = np.where(present, np.cumsum(present).reshape(present.shape) - 1, len(sources))
        return self._node("ReduceSum", self._gather(terms, places), [-1], keepdims=0)

    def _dense(self, terms: Indices) -> str | None:
        """A Gemm, if these adders are a dense layer: a whole weight matrix, and perhaps a bias."""
        netlist = self.netlist
        has_bias = netlist.group_of(terms[0, -1]) != netlist.group_of(terms[0, 0])
        products = terms[:, :-1] if has_bias else terms
        made_by = np.unique(netlist.group_of(products))
        part = netlist.groups[made_by[0]].part
        if len(made_by) > 1 or not (isinstance(part, Rule) and part.is_product):
            return None
        weights, x = (self.source[netlist.first_link[products] + i] for i in (0, 1))
        group = netlist.groups[g := netlist.group_of(weights[0, 0])]
        whole = np.arange(netlist.bounds[g], netlist.bounds[g + 1]).reshape(group.shape)
        transposed = np.array_equal(weights, whole)
        is_matrix = group.part is Basic.parameter and (
            transposed or np.array_equal(weights.T, whole)
        )
        if not is_matrix or (x != x[0]).any() or (read := self._read(x[0])) in self.held:
            return None
        bias = [self._read(terms[:, -1])] if has_bias else []
        return self._node("Gemm", read, group.name, *bias, transB=int(transposed))

    def _rule(self, rule: Rule, operands: list[str]) -> str:
        program = rule.program
        if program in OPERATORS:
            return self._node(OPERATORS[program], *operands)
        for slope in program.constants:
            if program == converters.leaky(slope).program:
                return self._node("LeakyRelu", *operands, alpha=slope)
        zero, truths = np.zeros((), np.float32), {}
        registers = [*operands, *(self._stored(np.float32(c)) for c in program.constants)]
        for op, arguments in program.steps:
            a, *others = (registers[i] for i in arguments)
            if op in COMPARISONS:
                truth = self._node(COMPARISONS[op], a, *others)
                registers.append(self._node("Cast", truth, to=TensorProto.FLOAT))
                truths[registers[-1]] = truth
            elif op is Op.WHERE:
                truth = truths.get(a) or self._node("Less", zero, self._node("Abs", a))
                registers.append(self._node("Where", truth, *others))
            else:
                registers.append(self._node(PRIMITIVES[op], a, *others))
        result = registers[program.results[0]]
        if program.results[0] >= len(operands) and not program.steps:  # a rule that is a constant
            return self._node("Expand", result, self._node("Shape", operands[0]))
        return result

    def _read(self, wanted: Indices) -> str:
        """These elements' signals, side by side."""
        groups = self.netlist.group_of(wanted)
        used = np.unique(groups)
        tensors = [self._flat[g] for g in used.tolist()]
        if not self.held.issuperset(tensors):
            tensors = [self._batched(each) for each in tensors]
        joined = self._node("Concat", *tensors, axis=-1) if len(used) > 1 else tensors[0]
        starts, sizes = self.netlist.bounds[used], np.diff(self.netlist.bounds)[used]
        places = wanted + (np.cumsum(sizes) - sizes - starts)[np.searchsorted(used, groups)]
        in_order = np.array_equal(places, np.arange(sizes.sum()))
        return joined if in_order else self._gather(joined, places)

    def _gather(self, tensor: str, places: np.ndarray) -> str:
        return self._node("Gather", tensor, places.astype(np.int32), axis=-1)

    def _batched(self, tensor: str) -> str:
        if tensor not in self.held:
            return tensor
        batch = self._node("Shape", next(iter(self.netlist.inputs)), end=1)
        return self._node("Expand", tensor, self._node("Concat", batch, [1], axis=0))

    def _node(self, operator: str, *operands: Any, **attributes: Any) -> str:
        names = [each if isinstance(each, str) else self._stored(each) for each in operands]
        result = self._fresh(operator)
        if self.held.issuperset(names):
            self.held.add(result)
        self.nodes.append(helper.make_node(operator, names, [result], result, **attributes))
        return result

    def _stored(self, value: Any) -> str:
        self.held.add(name := self._fresh("constant"))
        self.tensors.append(numpy_helper.from_array(np.asarray(value), name))
        return name

    def _fresh(self, what: str) -> str:
        return self._taken.fresh(f"{self._stem}/{what}")
