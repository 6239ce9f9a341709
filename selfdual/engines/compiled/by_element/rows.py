"""Work on rows of elements, as nests over lists. Rows run in the order of their ranks.

All of one work's short stretches share a nest, so the code does not grow with a network's depth.
A long stretch gets its own, in which slots that lie evenly need no list.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from selfdual.engines.compiled.nests import (
    Axis,
    Given,
    Index,
    Load,
    Nest,
    Store,
    Term,
    Turns,
    table,
)
from selfdual.engines.compiled.plan import Plan, over
from selfdual.graph.arrays import Indices
from selfdual.hardware.fixed import Format
from selfdual.wiring.circuit import Circuit, Stage

LONG, MOST_LONG = 256, 48  # operands in a stretch; and stretches with a nest of their own
LONG_IF_HURRIED = 2**15
FEWEST_IN_A_ROW, FEW_TERMS = 8, 4

type Slots = Callable[[Indices], Indices]


@dataclass(frozen=True, eq=False)
class Work:
    """Like operations, each for one of a stage's rows."""

    name: str
    stage: Stage
    rows: NDArray[Any]  # ascending
    out: Indices  # references, as are the operands
    operands: Sequence[Indices]
    term: Callable[[Rows], Term]


@dataclass(frozen=True)
class Rows:
    """A stretch of operations along some axes. Its methods take arrays over all operations."""

    plan: Plan
    slots: Slots
    own: slice
    axes: tuple[Axis, ...]
    layer: Given = Given("layer")  # noqa: RUF009

    @classmethod
    def of(cls, plan: Plan, slots: Slots, own: slice, *operands: Indices) -> Self:
        """As a table, if the operands begin anew after even rows."""
        length = count = own.stop - own.start
        for each in operands:
            jumps = np.flatnonzero(np.diff(slots(each[own].reshape(count, -1)[:, 0]), 2))
            if len(jumps) and jumps[0] + 2 >= FEWEST_IN_A_ROW and not count % (jumps[0] + 2):
                length = min(length, int(jumps[0]) + 2)
        return cls(plan, slots, own, (Axis("row", count // length), Axis("element", length)))

    def index(self, numbers: NDArray[Any]) -> Index:
        return Index.of(self._shaped(numbers), self.axes)

    def counting(self, first: int = 0) -> Index:
        return Index.in_order(self.axes, first + self.own.start)

    def table(self, values: NDArray[Any]) -> Term:
        return table(self._shaped(values), self.axes)

    def alike(self, numbers: NDArray[Any]) -> Term:
        """As a table, unless all are the same."""
        return self.table(numbers) if np.ptp(own := numbers[self.own]) else int(own[0])

    def load(self, references: Indices, *forms: Format) -> Load:
        return self.plan.signal(Index.of(self.slots(self._shaped(references)), self.axes), *forms)

    def totals(self, references: Indices) -> list[Term]:
        """Parts of each operation's sum. A bias seldom lies beside the other terms."""
        slots, found = self.slots(self._shaped(references)), []
        first, count = slots.reshape(-1, slots.shape[-1])[0], slots.shape[-1]
        cuts = [0, count - 1, count] if count > 2 and np.diff(first[-3:], 2) else [0, count]
        for start, stop in pairwise(range(count + 1) if count <= FEW_TERMS else cuts):
            axis = Axis("term", stop - start)
            terms = Index.of(slots[..., start:stop], (*self.axes, axis))
            found.append(over([axis], self.plan.signal(terms)))
        return found

    def _shaped(self, values: NDArray[Any]) -> NDArray[Any]:
        shape = [-1 if axis.bounds else axis.length for axis in self.axes]
        return values[self.own].reshape(*shape, *values.shape[1:])


def in_turns(plan: Plan, circuit: Circuit, works: Sequence[Work], slots: Slots) -> list[Turns]:
    """Those up to the evaluator's turn, and those after it."""
    segments = defaultdict(list)
    for number, (stage, rows, layer) in enumerate(circuit.segments):
        segments[stage].append((number, rows.start, rows.stop, layer))
    of_stage = {stage: np.array(own).T for stage, own in segments.items()}
    found = [np.empty((6, 0), np.int64)]
    for which, work in enumerate(works):
        numbers, *ends, layers = of_stage[work.stage]
        starts, stops = np.searchsorted(work.rows, ends)
        sizes = (stops - starts) * max(sum(each[0].size for each in work.operands), 1)
        columns = np.broadcast_arrays(numbers, sizes, which, starts, stops, layers)
        found.append(np.stack(columns)[:, stops > starts])
    turns = np.hstack(found).T
    numbers, sizes = (turns := turns[np.argsort(turns[:, 0], kind="stable")])[:, :2].T
    order, nests = turns[:, 2:], dict[int, Nest]()

    def nest(work: Work, rows: Rows) -> Nest:
        store = Store(rows.load(work.out), work.term(rows))
        return plan.nest(work.name, (*rows.axes, *plan.across), store)

    for turn in np.argsort(-sizes, kind="stable")[:MOST_LONG].tolist():
        if sizes[turn] >= (LONG if plan.vectors.sums > 1 else LONG_IF_HURRIED):
            work, own = works[order[turn, 0]], slice(*order[turn, 1:3].tolist())
            order[turn, 0] = number = len(works) + len(nests)
            nests[number] = nest(work, Rows.of(plan, slots, own, *work.operands))
    for number in np.unique(order[order[:, 0] < len(works), 0]).tolist():
        _, starts, stops, _ = order[order[:, 0] == number].T
        axis = Axis("element", int(np.mean(stops - starts)), (Given("start"), Given("stop")))
        nests[number] = nest(works[number], Rows(plan, slots, slice(None), (axis,)))
    parts = np.split(order, [np.searchsorted(numbers, of_stage[circuit.evaluator][0, 0], "right")])
    return [Turns({n: nests[n] for n in np.unique(each[:, 0]).tolist()}, each) for each in parts]
