"""The compiled engine's view of a circuit: streams of like operations on numbered nodes."""

from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any

import numpy as np

from selfdual.graph.arrays import Floats, Indices
from selfdual.hardware.fixed import Quantity
from selfdual.rules.program import Program

LANES = 16  # words in a vector
ZERO, ONE = 0, 1  # the first two nodes
FIRST_PARAMETER = 16  # on a cache line's edge
UNCOUNTED = -1  # the layer of repeated work, whose overflows are counted elsewhere


class Code(IntEnum):
    """Every node starts at 0. Only the last three codes have a program."""

    ADD = 0  # out += a
    MULTIPLY = 1  # out += fit(a·b)
    LIMIT = 2  # out = fit(out)
    DESCEND = 3  # out = limit(out − round(rate·a)); with a second operand, fit(a·b) in a's place
    DISTURB = 4  # out = a·gain + noise
    MATRIX = 5  # a MULTIPLY that turned out to be a matrix product
    FORMULA = 6  # out = fit(program(operands))
    CHOICES = 7  # a FORMULA that turned out to need no rounding inside
    UPDATE = 8  # out = limit(out − round(program(out, a, noise, state)))


class Phase(IntEnum):
    LOAD = 0  # once before a batch
    SAMPLE = 1
    UPDATE = 2  # once after it


@dataclass(slots=True)
class Stream:
    """Operations of which none reads what another writes."""

    code: Code
    phase: Phase
    layer: int
    quantity: Quantity  # of the result
    out: Indices
    operands: list[Indices]
    keys: Indices  # for random draws
    program: Program | None = None
    gains: Floats | None = None
    deviation: float = 0.0

    def only(self, chosen: Any) -> Stream:
        """The chosen operations."""
        if chosen.all():
            return self
        return Stream(
            self.code,
            self.phase,
            self.layer,
            self.quantity,
            self.out[chosen],
            [each[chosen] for each in self.operands],
            self.keys[chosen],
            self.program,
            None if self.gains is None else self.gains[chosen],
            self.deviation,
        )


def columns_of(streams: list[Stream], slot: Indices) -> list[Indices]:
    """The slots of out and of the first and the last operand, through all the streams.

    A constant formula, such as a linear rule's derivative, has no operand. Its out stands in.
    """
    read = [stream.operands or [stream.out] for stream in streams]
    nodes = [s.out for s in streams], [each[0] for each in read], [each[-1] for each in read]
    return [slot[np.concatenate(each)] for each in nodes]


@dataclass
class Plan:
    """Streams in running order. Nodes below `constant_nodes` are set from outside and kept."""

    nodes: int
    constant_nodes: int
    inputs: Indices
    targets: Indices
    streams: list[Stream] = field(default_factory=list)
    recorded: Indices = field(default_factory=lambda: np.empty(0, np.int32))  # for each sample
    totals: Indices = field(default_factory=lambda: np.empty(0, np.int32))  # summed over a batch

    def new(self, count: int) -> Indices:
        self.nodes += count
        return np.arange(self.nodes - count, self.nodes, dtype=np.int32)
