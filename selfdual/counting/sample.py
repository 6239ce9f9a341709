"""A small circuit of elements taken out of a large one, each with its signals' own ticks.

An element reads *stubs*, which are inputs or parameters that stand in for its senders, and sends
to outputs that stand in for its readers. It answers for both directions of its operands' links.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from selfdual.counting.survey import GROUPS, Survey
from selfdual.graph.classes import labels
from selfdual.graph.nodes import Basic, Group
from selfdual.netlist.assembly import Unrolled
from selfdual.netlist.netlist import Netlist
from selfdual.netlist.structure import Structure
from selfdual.timing.schedule import NEVER, Schedule, schedule
from selfdual.wiring.builder import CircuitBuilder
from selfdual.wiring.circuit import Copies
from selfdual.wiring.constructions import CONSTRUCTIONS

NOBODY = -1  # the sender of a link that the large circuit does not have


class Operand(NamedTuple):
    """Each is a number, or an array of them."""

    sender: Any  # its group
    arrival: Any
    returning: Any  # whether a gradient goes back


class _Rows(NamedTuple):
    group: int
    copies: NDArray[np.int64]
    operands: NDArray[np.int64]  # (row, operand, field)
    gradients: NDArray[np.int64]  # (row, reader): when each arrives, or NEVER


class Specimens:
    """Elements, with how many copies each has."""

    def __init__(self) -> None:
        self._tables: dict[tuple[int, int], list[NDArray[np.int64]]] = defaultdict(list)

    def add(self, group: int, copies: Any, operands: Sequence[Operand], *gradients: Any) -> None:
        """All broadcast. There is a gradient for each reader."""
        columns = copies, *(field for operand in operands for field in operand), *gradients
        table = np.empty((*np.broadcast_shapes(*map(np.shape, columns)), len(columns)), np.int64)
        for i, column in enumerate(columns):
            table[..., i] = column
        self._tables[group, len(operands)].append(table.reshape(-1, len(columns)))

    def rows(self, merged: bool) -> list[_Rows]:
        """If `merged`, equal elements are one row, and none is left with no copies."""
        found = []
        for (group, operands), tables in self._tables.items():
            table = np.concatenate(tables)
            if merged and len(table):
                copies = np.zeros((kinds := labels(table[:, 1:])).max() + 1, np.int64)
                np.add.at(copies, kinds, table[:, 0])
                table = table[np.unique(kinds, return_index=True)[1]]
                table[:, 0] = copies
                table = table[copies != 0]
            if len(table):
                copies, fields, gradients = np.split(table, [1, 1 + 3 * operands], axis=1)
                found.append(_Rows(group, copies[:, 0], fields.reshape(-1, operands, 3), gradients))
        return found


class Sample:
    def __init__(
        self, survey: Survey, construction: str, specimens: Specimens, merged: bool = False
    ) -> None:
        rows = sorted(
            specimens.rows(merged), key=lambda r: (survey.groups[r.group].position, r.group)
        )
        sizes = [len(each.copies) for each in rows]
        senders, arrivals, returning = np.concatenate([r.operands.reshape(-1, 3) for r in rows]).T
        gradients = np.concatenate([each.gradients.ravel() for each in rows])
        copies = np.concatenate([each.copies for each in rows])
        operands, readers = np.repeat(
            [(r.operands.shape[1], r.gradients.shape[1]) for r in rows], sizes, 0
        ).T

        stubs, stub_of = _stubs(survey, senders)
        # The stand-in outputs go after the real ones, and before the branch points.
        cut = sum(survey.groups[each.group].part is not Basic.branch for each in rows)
        row_cut = sum(sizes[:cut])
        link_cut, first = int(operands[:row_cut].sum()), len(senders)
        elements = first + np.arange(len(copies))
        elements[row_cut:] += len(gradients)

        top = max(group.rank for group in survey.groups) + 1
        own = [(r.group, survey.groups[r.group], size) for r, size in zip(rows, sizes, strict=True)]
        own.insert(cut, (NOBODY, Group("", "output", Basic.output, (), top), len(gradients)))
        numbers, kinds, counts = zip(*stubs, *own, strict=True)
        groups = tuple(
            Group(str(i), g.layer, g.part, (size,), top if g.part is Basic.output else g.rank)
            for i, (g, size) in enumerate(zip(kinds, counts, strict=True))
        )
        bounds = np.cumsum([0, *counts], dtype=np.int32)

        def spliced(of_rows: Any, at: int, of_stand_ins: Any) -> Any:
            stand_ins = np.broadcast_to(of_stand_ins, len(gradients))
            return np.concatenate([of_rows[:at], stand_ins, of_rows[at:]])

        unrolled = Unrolled(
            groups,
            bounds,
            np.arange(bounds[-1], dtype=np.int32) - bounds[:-1].repeat(counts),
            np.pad(spliced(operands, row_cut, 1), (first + 1, 0)).cumsum(dtype=np.int32),
            spliced(stub_of, link_cut, elements.repeat(readers)).astype(np.int32),
        )
        parameters = {g.name: np.zeros(g.shape) for g in groups if g.part is Basic.parameter}
        netlist = Netlist(survey.name, Structure(survey.name, unrolled), parameters, frozenset())
        builder = CircuitBuilder(
            netlist, construction, spliced(returning != 0, link_cut, gradients != NEVER)
        )
        self.circuit = replace(
            CONSTRUCTIONS[construction].build(builder),
            pruning=survey.pruning,
            copies=Copies(
                np.pad(spliced(copies, row_cut, 0), (first, 0)),
                spliced(copies.repeat(operands) * (senders != NOBODY), link_cut, 0),
            ),
        )
        self._delays = {
            name: each[list(numbers)].repeat(counts) for name, each in survey.delays.items()
        }
        links = np.arange(len(netlist.source))
        self.reader_links = links[link_cut : link_cut + len(gradients)]
        self.operand_links = np.delete(links, self.reader_links)
        self._given = np.full(self.circuit.signal_count, NEVER, np.int32)
        self._given[builder.forward[stub_of]] = arrivals
        self._given[builder.backward[self.reader_links]] = gradients

    def schedule(self, control: int = NEVER) -> Schedule:
        """With `control`, the evaluator's other signals arrive at that tick."""
        given = self._given.copy()
        evaluated = given[self.circuit.evaluator.array.signals]
        evaluated[evaluated == NEVER] = control
        return schedule(self.circuit, self._delays, given=given)


def _stubs(survey: Survey, senders: Any) -> tuple[list[tuple[int, Group, int]], Any]:
    """The groups of stubs, each with its sender's group and its size; and each link's stub.

    A stub has its sender's layer and rank, and is a parameter if it carries one.
    """
    groups = {}
    # Even what nothing reads has its layer listed.
    for sender in {*np.unique(senders).tolist(), *survey.unread}:
        like = survey.groups[sender] if sender != NOBODY else Group("", "input", Basic.input, (), 0)
        carries_weight = (
            sender != NOBODY and survey.nodes[sender // GROUPS].group.part is Basic.parameter
        )
        groups[sender] = replace(like, part=Basic.parameter if carries_weight else Basic.input)
    order = sorted(groups, key=lambda n: (groups[n].part is Basic.parameter, groups[n].rank, n))
    turns = np.zeros(len(survey.groups) + 1, int)
    turns[order] = range(len(order))
    sizes = np.bincount(turns[senders], minlength=len(order)).tolist()
    stubs = [(n, groups[n], size) for n, size in zip(order, sizes, strict=True)]
    return stubs, np.argsort(np.argsort(turns[senders], kind="stable"))
