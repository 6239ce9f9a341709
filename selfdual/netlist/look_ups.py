"""The part of a model that comes before its circuit."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from selfdual.graph.names import Shape


@dataclass(frozen=True, eq=False)
class LookUps:
    """Makes some of a network's inputs, such as embedding rows and masks, from integers."""

    inputs: Mapping[str, Shape]  # the integers of one sample
    outputs: tuple[str, ...]  # the inputs of the network that it makes
    model: bytes = field(repr=False)  # in ONNX
    tied: tuple[str, ...] = ()  # the network's parameters of which it has copies
