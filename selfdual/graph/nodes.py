"""A layer graph's nodes are tensors of like elements, and their feeds say what they read."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import Enum
from typing import Any

import numpy as np

from selfdual.graph.arrays import Indices
from selfdual.graph.names import Pattern, Shape
from selfdual.graph.products import Form
from selfdual.graph.signals import Read
from selfdual.rules.rule import Rule


class Basic(Enum):
    """The parts that have no rule. The first three are terminals on the network's boundary."""

    input = "input"
    parameter = "parameter"
    output = "output"
    adder = "adder"
    branch = "branch"


type Part = Rule | Basic

SOURCES = (Basic.input, Basic.parameter)
TERMINALS = (*SOURCES, Basic.output)


@dataclass(frozen=True, slots=True)
class Group:
    """Like elements that were made together, such as a layer's synapses. None reads another."""

    name: str
    layer: str
    part: Part
    shape: Shape
    rank: int  # higher than the rank of all that it reads
    is_feedback: bool = False  # whether only their backward half is built

    @property
    def position(self) -> tuple[int, int, bool]:
        """Groups are numbered in this order, and where it ties, as they were made."""
        if self.part is Basic.output:
            return 1, 0, True
        return 2 * (self.part is Basic.branch), self.rank, self.part is not Basic.input

    def is_named_by(self, pattern: Pattern) -> bool:
        """As a whole: by its own name, its layer's or its part's."""
        return any(map(pattern.matches, (self.name, self.layer, self.part.name)))

    @property
    def branches(self) -> Group:
        """The branch points for those of its signals that have several readers."""
        return replace(self, name=f"{self.name}.branch", part=Basic.branch, rank=self.rank + 1)


@dataclass(frozen=True, eq=False, slots=True)
class Products:
    """The synapses or multipliers that make a feed's terms, one for each of its entries."""

    group: Group
    form: Form
    swapped: bool  # whether the feed has the form's second factor first
    places: tuple[Indices, ...]  # for each axis, what its entries add to a place in the group


@dataclass(frozen=True, eq=False, slots=True)
class Feed:
    """Operands joined to a result, axis by axis. Its *sides* are the operands, and last the result.

    An axis has *entries*, each with an index into every side, and the feed has an entry for each
    way to take one from every axis. Most axes broadcast, as in NumPy, so adders whose result has
    size 1 along one sum over it. A convolution's axis lists its entries: those inside the image.
    """

    operands: tuple[Read, ...]
    result: Shape
    listed: Mapping[int, tuple[Indices, ...]] = field(default_factory=dict)  # by axis and side
    products: Products | None = None
    picks: Indices | None = None  # each element's flat place in the result, unless in order; or -1

    @property
    def shapes(self) -> list[Shape]:
        return [*(each.shape for each in self.operands), self.result]

    @property
    def lengths(self) -> Shape:
        """The entries of each axis."""
        return tuple(
            len(self.listed[axis][0]) if axis in self.listed else min(sizes) and max(sizes)
            for axis, sizes in enumerate(zip(*self.shapes, strict=True))
        )

    def indexes(self, axis: int, entries: Any) -> list[Any]:
        """Where these entries of an axis lie on each side."""
        if axis in self.listed:
            return [each[entries] for each in self.listed[axis]]
        return [entries * (shape[axis] > 1) for shape in self.shapes]

    def every_index(self) -> list[tuple[Any, ...]]:
        """For each side, the index of all entries."""
        every = np.indices(self.lengths, sparse=True)
        by_axis = [self.indexes(axis, entries) for axis, entries in enumerate(every)]
        return [tuple(each[side] for each in by_axis) for side in range(len(self.shapes))]


@dataclass(frozen=True, eq=False, slots=True)
class Node:
    """A rule or an output has one feed. Adders have several, each of which brings terms."""

    group: Group
    start: int  # its first signal
    feeds: tuple[Feed, ...] = ()

    @property
    def size(self) -> int:
        return math.prod(self.group.shape)
