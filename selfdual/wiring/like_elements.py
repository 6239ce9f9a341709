"""A netlist's elements sorted into those that a construction can wire all at once."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from selfdual.elements.adder import adder
from selfdual.elements.branch_point import branch_point
from selfdual.elements.catalogue import definition_of, feedback_synapse
from selfdual.elements.kinds import Traced
from selfdual.elements.tracing import Terminals, trace
from selfdual.graph.arrays import Indices, Mask
from selfdual.graph.names import Namespace
from selfdual.graph.nodes import Basic, Part
from selfdual.netlist.netlist import Netlist
from selfdual.rules.rule import Rule


@dataclass(frozen=True)
class LikeElements:
    """Elements of one part, alike in how many links they have and which carry gradients."""

    part: Part
    members: Indices
    links: Indices  # (member, operand): the link that it reads
    wanted: tuple[int, ...]  # the operands that get a gradient; none if all is pruned
    readers: Indices  # (member, i): the links on which its gradients come back
    is_feedback: bool = False
    fed_back: Indices | None = None  # an adder's further links, which take its gradient to feedback

    @cached_property
    def operands(self) -> tuple[str, ...]:
        if isinstance(self.part, Rule):
            return self.part.operands
        return numbered("x", self.links.shape[1])

    def spare(self, name: str) -> str:
        """`name`, primed if a custom element has an operand of that name."""
        return Namespace(self.operands, primed=True).fresh(name)

    @cached_property
    def output(self) -> str:
        return self.spare("y")

    @cached_property
    def traced(self) -> Traced:
        """What the elements' generator does."""
        readers = numbered(self.output, max(self.readers.shape[1], 1))
        names = Terminals(self.operands, self.output, readers)
        if isinstance(self.part, Rule):
            return trace(definition_of(self.part), self.part, names, self.wanted)
        return trace(adder if self.part is Basic.adder else branch_point, None, names, self.wanted)


def numbered(name: str, count: int) -> tuple[str, ...]:
    return (name,) if count == 1 else tuple(f"{name}{i + 1}" for i in range(count))


class ElementSorter:
    """`returning` marks the links that carry a backward signal."""

    def __init__(self, netlist: Netlist, returning: Mask) -> None:
        self.netlist, self.returning = netlist, returning
        links = np.flatnonzero(returning).astype(np.int32)
        sources = netlist.source[links]
        # Only branch points have several readers, so only theirs need sorting.
        self.reader = np.full(len(netlist.place), -1, np.int32)
        self.reader[sources] = links
        branched = sources >= netlist.output_elements.stop
        links, sources = links[branched], sources[branched] - netlist.output_elements.stop
        self._branch_readers = links[np.argsort(sources, kind="stable")]
        self._fan = np.bincount(
            sources, minlength=len(netlist.place) - netlist.output_elements.stop
        )

    def __iter__(self) -> Iterator[LikeElements]:
        netlist = self.netlist
        sorts = [(g.part, g.is_feedback or g.part is feedback_synapse) for g in netlist.groups]
        numbers = {sort: i for i, sort in enumerate(dict.fromkeys(sorts))}
        sizes = np.diff(netlist.bounds)
        sort_of = np.repeat(np.array([numbers[sort] for sort in sorts], np.int32), sizes)
        feedback = np.repeat([is_feedback for _, is_feedback in sorts], sizes)
        for (part, is_feedback), number in numbers.items():
            if part in (Basic.input, Basic.parameter, Basic.output):
                continue
            members = np.flatnonzero(sort_of == number).astype(np.int32)
            if part is Basic.branch:
                yield from self._branches(members)
                continue
            first = netlist.first_link[members]
            arities = netlist.first_link[members + 1] - first
            for rows in alike(arities):
                links: Any = first[rows, None] + np.arange(arities[rows][0], dtype=np.int32)
                if part is Basic.adder and not is_feedback and feedback.any():
                    yield from self._fed_back(members[rows], links, feedback[netlist.source[links]])
                else:
                    found = self._by_wanted(part, members[rows], links)
                    yield from (replace(like, is_feedback=is_feedback) for like in found)

    def _fed_back(self, members: Indices, links: Indices, silent: Mask) -> Iterator[LikeElements]:
        """Adders whose `silent` links bring no term."""
        links = np.take_along_axis(links, np.argsort(silent, axis=1, kind="stable"), 1)
        for rows in alike(counts := (~silent).sum(axis=1)):
            terms, others = np.hsplit(links[rows], counts[rows][:1])
            for like in self._by_wanted(Basic.adder, members[rows], terms):
                yield replace(like, fed_back=others[np.searchsorted(members[rows], like.members)])

    def _branches(self, members: Indices) -> Iterator[LikeElements]:
        first = np.cumsum(self._fan) - self._fan
        for rows in alike(self._fan):
            fan = self._fan[rows][0]
            readers = self._branch_readers[first[rows, None] + np.arange(fan)]
            links = self.netlist.first_link[members[rows], None]
            yield LikeElements(Basic.branch, members[rows], links, (0,) if fan else (), readers)

    def _by_wanted(self, part: Part, members: Indices, links: Indices) -> Iterator[LikeElements]:
        returning = self.returning[links]
        if part is Basic.adder and not returning.all():  # its terms' order is free: wanted first
            order = np.argsort(~returning, axis=1, kind="stable")
            links = np.take_along_axis(links, order, 1)
            returning = self.returning[links]
        for rows in alike(returning.sum(axis=1) if part is Basic.adder else returning):
            wanted = tuple(np.flatnonzero(returning[rows][0]).tolist())
            readers = self.reader[members[rows], None][:, : len(wanted)]
            yield LikeElements(part, members[rows], links[rows], wanted, readers)


def alike(keys: NDArray[Any]) -> Sequence[Any]:
    """The rows in sets that are equal, by ascending key. A key may be a row of several."""
    table = keys.reshape(len(keys), -1)
    if (table == table[0]).all():
        return [slice(None)]
    table = table[:, (table != table[0]).any(axis=0)]
    order = np.lexsort(table.T[::-1])
    return np.split(order, np.flatnonzero((table[order[1:]] != table[order[:-1]]).any(axis=1)) + 1)
