"""A small circuit of elements taken out of a large one, each with its signals' own ticks.

An element reads *stubs*, which are inputs or parameters that stand in for its senders, and sends
to outputs that stand in for its readers. It answers for both directions of its operands' links.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from selfdual.counting.specimens import NOBODY, Rows, Specimens
from selfdual.counting.survey import GROUPS, Survey
from selfdual.graph.arrays import Indices
from selfdual.graph.compact import table_of
from selfdual.graph.layer_graph import LayerGraph
from selfdual.graph.nodes import Basic, Group, Node
from selfdual.netlist.assembly import Unrolled
from selfdual.netlist.netlist import Netlist
from selfdual.netlist.structure import Structure
from selfdual.timing.schedule import NEVER, Schedule, schedule
from selfdual.wiring.building import built
from selfdual.wiring.circuit import Copies
from selfdual.wiring.construction import Construction


class Sample:
    """Its elements are the stubs, the specimens but for branch points, the stand-in outputs, and
    last the branch points, as in any netlist. Its groups have their originals' layers and ranks."""

    def __init__(self, survey: Survey, construction: Construction, specimens: Specimens) -> None:
        rows = sorted(specimens.rows(), key=lambda r: (survey.groups[r.group].position, r.group))
        before = [r for r in rows if survey.groups[r.group].part is not Basic.branch]
        gradients = np.concatenate([each.gradients.ravel() for each in rows])
        # A stand-in output is a row with no copies, whose one operand is filled in below.
        nothing = np.zeros((len(gradients), 0), np.int64)
        read = table_of(NOBODY, NEVER, gradients != NEVER)[:, None]
        rows.insert(len(before), Rows(NOBODY, np.zeros_like(gradients), read, nothing))

        senders, arrivals, returning = np.concatenate([r.operands.reshape(-1, 3) for r in rows]).T
        copies, sizes = np.concatenate([r.copies for r in rows]), [len(r.copies) for r in rows]
        operands = np.repeat([r.operands.shape[1] for r in rows], sizes)
        readers = np.repeat([r.gradients.shape[1] for r in rows], sizes)
        first = sum(r.operands.size for r in before) // 3
        self.reader_links = np.arange(first, first + len(gradients))
        self.operand_links = np.delete(np.arange(len(senders)), self.reader_links)

        source, stubs = np.empty(len(senders), np.int32), len(self.operand_links)
        stub_groups, source[self.operand_links] = _stubs(survey, senders[self.operand_links])
        source[self.reader_links] = stubs + np.arange(len(copies)).repeat(readers)
        stand_in = Group("", "output", Basic.output, (), 0)
        own = [(r.group, stand_in if r.group == NOBODY else survey.groups[r.group]) for r in rows]
        sized = [*stub_groups, *((*each, size) for each, size in zip(own, sizes, strict=True))]
        numbers, groups, counts = zip(*sized, strict=True)
        netlist = _netlist(survey.name, groups, counts, np.pad(operands, (stubs, 0)), source)

        originals = [
            g if n == NOBODY else survey.groups[n] for n, g in zip(numbers, groups, strict=True)
        ]
        builder = built(netlist, construction, returning != 0, survey.pruning, originals)
        links = copies.repeat(operands) * (senders != NOBODY)
        self.circuit = replace(
            builder.finish(),
            pruning=survey.pruning,
            copies=Copies(np.pad(copies, (stubs, 0)), links, survey.graph, originals),
        )
        self._delays = {name: x[list(numbers)].repeat(counts) for name, x in survey.delays.items()}
        self._given = np.full(self.circuit.signal_count, NEVER, np.int32)
        self._given[builder.forward[source[self.operand_links]]] = arrivals[self.operand_links]
        self._given[builder.backward[self.reader_links]] = gradients

    def schedule(self, control: int = NEVER, forward_only: bool = False) -> Schedule:
        """With `control`, the evaluator's other signals arrive at that tick."""
        given = self._given.copy()
        evaluated = given[self.circuit.evaluator.array.signals]
        evaluated[evaluated == NEVER] = control
        return schedule(self.circuit, self._delays, forward_only, given)


@dataclass(frozen=True, eq=False)
class _Wired(Structure):
    """Its graph only lists its groups, since unrolling would drop and add elements."""

    arrays: Unrolled

    @cached_property
    def unrolled(self) -> Unrolled:
        return self.arrays


def _netlist(
    name: str, like: Sequence[Group], sizes: Sequence[int], operands: Any, source: Indices
) -> Netlist:
    top = max(group.rank for group in like) + 1
    groups = tuple(
        replace(g, name=str(i), shape=(size,), rank=top if g.part is Basic.output else g.rank)
        for i, (g, size) in enumerate(zip(like, sizes, strict=True))
    )
    bounds = np.cumsum([0, *sizes], dtype=np.int32)
    place = np.arange(bounds[-1], dtype=np.int32) - bounds[:-1].repeat(sizes)
    first_link = np.cumulative_sum(operands, dtype=np.int32, include_initial=True)
    parameters = {g.name: np.zeros(g.shape) for g in groups if g.part is Basic.parameter}
    graph = LayerGraph(tuple(map(Node, groups, bounds.tolist(), strict=False)))
    structure = _Wired(name, graph, Unrolled(groups, bounds, place, first_link, source))
    return Netlist(name, structure, parameters, frozenset())


def _stubs(survey: Survey, senders: Any) -> tuple[list[tuple[int, Group, int]], Any]:
    """The groups of stubs, each with its sender's group and its size; and each link's stub."""
    groups = {NOBODY: Group("", "input", Basic.input, (), 0)}
    # Even what nothing reads has its layer listed.
    for sender in {*np.unique(senders).tolist(), *survey.unread} - {NOBODY}:
        is_weight = survey.nodes[sender // GROUPS].group.part is Basic.parameter
        part = Basic.parameter if is_weight else Basic.input
        groups[sender] = replace(survey.groups[sender], part=part)
    order = sorted(groups, key=lambda n: (groups[n].part is Basic.parameter, groups[n].rank, n))
    turns = np.zeros(len(survey.groups) + 1, int)
    turns[order] = range(len(order))
    sizes = np.bincount(turns[senders], minlength=len(order)).tolist()
    stubs = [(n, groups[n], size) for n, size in zip(order, sizes, strict=True)]
    return stubs, np.argsort(np.argsort(turns[senders], kind="stable"))
