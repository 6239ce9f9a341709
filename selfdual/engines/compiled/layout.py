"""Where each node of a plan lies in the kernel's memory.

Memory holds what all samples share, and then one stretch of `width` words for each of the samples
that are worked on together. Nodes keep their order, and those that nothing uses take no room: they
are given slot 0.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from selfdual.engines.compiled.runs import MOVES, cut
from selfdual.engines.compiled.streams import FIRST_PARAMETER, LANES, Code, Phase, Plan, columns_of
from selfdual.graph.arrays import Indices

TOGETHER_WORDS, MOST_TOGETHER = 2**19, 64  # samples that fit the cache share a pass over weights
SHORTEST_ROW = 3
REGISTERS = LANES  # vectors after all else, for an instruction's own use


@dataclass(frozen=True)
class MemoryLayout:
    slot: Indices  # of each node
    kept: int  # the first slots, which no batch clears
    shared: int
    width: int
    together: int

    @property
    def registers(self) -> int:
        return self.shared + self.together * self.width + LANES  # a vector may overhang the end

    @property
    def words(self) -> int:
        return self.registers + REGISTERS * LANES


def lay_out(plan: Plan, batch: int, aligned: bool) -> MemoryLayout:
    shared, own = np.zeros((2, plan.nodes), bool)
    shared[:FIRST_PARAMETER] = shared[plan.totals] = True
    own[plan.inputs] = own[plan.targets] = own[plan.recorded] = True
    for stream in plan.streams:
        (own if stream.phase is Phase.SAMPLE else shared)[stream.out] = True
        for operand in stream.operands:
            own[operand] = True
    shared[: plan.constant_nodes] |= own[: plan.constant_nodes]
    own &= ~shared
    kept = np.flatnonzero(shared[: plan.constant_nodes])
    shared[kept] = False
    parts = kept, np.flatnonzero(shared), np.flatnonzero(own)
    slot, edges = np.zeros(plan.nodes, np.int32), np.zeros(len(parts) + 1, int)
    for i, nodes in enumerate(parts):
        slot[nodes] = edges[i] + np.arange(len(nodes))
        # The gap keeps any run from reaching into the next part.
        edges[i + 1] = edges[i] + padded(len(nodes) + bool(len(nodes)))
    if aligned and plan.streams:
        moved = _aligning(plan, slot, edges)
        slot, edges = moved[slot], moved[edges]
    _, first_cleared, first_own, end = edges.tolist()
    together = max(min(batch, MOST_TOGETHER, TOGETHER_WORDS // (end - first_own)), 1)
    return MemoryLayout(slot, first_cleared, first_own, end - first_own, together)


def _aligning(plan: Plan, slot: Indices, edges: NDArray[Any]) -> Indices:
    """A new place for each slot, such that rows begin on a vector's edge.

    Otherwise a row's last vector overlaps the next row's first, and has to be stored before that
    can be loaded. No gap is put into a run that costs much, or into the inputs.
    """
    slots, streams = int(edges[-1]) + 1, plan.streams
    rows = [(slot[own[:1]], [len(own)], [True]) for own in (plan.inputs, plan.targets)]
    runs = cut(columns_of(streams, slot), np.array([len(each.out) for each in streams]))
    is_costly = np.repeat([s.code is Code.MULTIPLY or bool(s.program) for s in streams], runs.sizes)
    for i, modes in enumerate(runs.modes):
        own = np.repeat(modes == MOVES, runs.sizes)
        rows.append((runs.table[own, i + 1], runs.table[own, 0], is_costly[own]))
    starts, counts, whole = map(np.concatenate, zip(*rows, strict=True))
    entered, left = (np.bincount(s[whole], minlength=slots) for s in (starts + 1, starts + counts))
    starts = starts[(counts >= SHORTEST_ROW) & (np.cumsum(entered - left)[starts] == 0)]
    edges = np.union1d(starts, edges)
    sizes = np.diff(edges, append=slots)
    moves = np.cumsum(padded(sizes)) - padded(sizes) - edges
    return np.asarray(np.arange(slots) + np.repeat(moves, sizes), np.int32)


def padded(words: Any) -> Any:
    return -(-words // LANES) * LANES
