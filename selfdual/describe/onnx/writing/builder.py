"""An ONNX graph while it is written. The nodes that nothing reads are left out at the end."""

import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from onnx import NodeProto, TensorProto, helper, numpy_helper

from selfdual.errors import InputError
from selfdual.graph.names import Namespace, Shape

LARGEST_FILE = 2**31 - 2**20  # bytes of tensors; protobuf's limit, less some for the nodes


class Tensor(NamedTuple):
    name: str
    shape: Shape  # of one sample
    batched: bool = False  # whether a batch axis comes before that


class Step(NamedTuple):
    operator: str
    operands: tuple[Tensor, ...]
    attributes: dict[str, Any]


class OnnxBuilder:
    """Axes are counted from the end, so that they are the same with a batch axis and without."""

    def __init__(self, taken: Iterable[str], any_input: Tensor) -> None:
        self.stem = ""  # of the names of new tensors
        self.steps: dict[str, Step] = {}  # by the tensor that each makes
        self.stored: dict[str, Any] = {}
        self._names, self._input = Namespace(taken), any_input

    def node(
        self, operator: str, *operands: Any, shape: Shape | None = None, **attributes: Any
    ) -> Tensor:
        """Without `shape` its tensors broadcast. Operands that are no tensors are stored."""
        if shape is None:
            shape = np.broadcast_shapes(*(x.shape for x in operands if isinstance(x, Tensor)))
        tensors = tuple(x if isinstance(x, Tensor) else self.constant(x) for x in operands)
        name = self._names.fresh(f"{self.stem}/{operator}")
        self.steps[name] = Step(operator, tensors, attributes)
        return Tensor(name, shape, any(x.batched for x in tensors))

    def constant(self, value: Any) -> Tensor:
        name = self._names.fresh(f"{self.stem}/constant")
        self.stored[name] = np.asarray(value, np.int64 if isinstance(value, Sequence) else None)
        return Tensor(name, np.shape(value))

    def reshaped(self, x: Tensor, shape: Shape) -> Tensor:
        if (step := self.steps.get(x.name)) and step.operator == "Reshape" and x.shape != shape:
            x = step.operands[0]
        if x.shape == shape:
            return x
        return self.node("Reshape", x, (-1,) * x.batched + shape, shape=shape)

    def trimmed(self, x: Tensor) -> Tensor:
        """Without the first axes of size 1, where broadcasting would put them back."""
        ones = next((axis for axis, size in enumerate(x.shape) if size != 1), len(x.shape))
        return x if x.batched else self.reshaped(x, x.shape[ones:])

    def expanded(self, x: Tensor, shape: Shape) -> Tensor:
        if math.prod(x.shape) == math.prod(shape):
            return self.reshaped(x, shape)
        return self.node("Expand", x, shape, shape=shape)

    def transposed(self, x: Tensor, order: Sequence[int]) -> Tensor:
        shape, long = tuple(x.shape[a] for a in order), [a for a in order if x.shape[a] > 1]
        if long == sorted(long):
            return self.reshaped(x, shape)
        perm = [0] * x.batched + [int(axis) + x.batched for axis in order]
        return self.node("Transpose", x, perm=perm, shape=shape)

    def gathered(self, x: Tensor, places: Any, axis: int = -1) -> Tensor:
        shape = (*x.shape[:axis], *places.shape, *x.shape[axis:][1:])
        return self.node("Gather", x, places.astype(np.int32), axis=axis, shape=shape)

    def summed(self, x: Tensor, axes: Sequence[int]) -> Tensor:
        shape = tuple(size for a, size in enumerate(x.shape, -len(x.shape)) if a not in axes)
        return self.node("ReduceSum", x, axes, keepdims=0, shape=shape) if axes else x

    def joined(self, parts: Sequence[Tensor], axis: int) -> Tensor:
        if any(x.batched for x in parts):
            parts = [self.batched(x) for x in parts]
        shape = list(parts[0].shape)
        shape[axis] = sum(x.shape[axis] for x in parts)
        return self.node("Concat", *parts, axis=axis, shape=tuple(shape))

    def batched(self, x: Tensor) -> Tensor:
        if x.batched:
            return x
        sizes = self.node("Shape", self._input, end=1)
        sizes = self.node("Concat", sizes, x.shape, axis=0) if x.shape else sizes
        return self.node("Expand", x, sizes, shape=x.shape)

    def needed_for(self, outputs: Iterable[str]) -> tuple[list[NodeProto], list[TensorProto]]:
        needed, nodes = set(outputs), []
        for name, (operator, operands, attributes) in reversed(self.steps.items()):
            if name in needed:
                needed.update(names := [x.name for x in operands])
                nodes.append(helper.make_node(operator, names, [name], name, **attributes))
        stored = {name: value for name, value in self.stored.items() if name in needed}
        if sum(value.nbytes for value in stored.values()) > LARGEST_FILE:
            raise InputError("The network is too big for one ONNX file, which holds 2 GB.")
        return nodes[::-1], [numpy_helper.from_array(value, name) for name, value in stored.items()]
