"""Who reads whom in a network: as a layer graph, and unrolled if that is asked for and fits."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from operator import attrgetter

import numpy as np

from selfdual.graph.layer_graph import LayerGraph
from selfdual.graph.names import indexed
from selfdual.graph.nodes import TERMINALS, Basic, Group
from selfdual.netlist.assembly import Unrolled, assemble
from selfdual.netlist.limits import check_size, most_links

FEW_LINKS = 500_000  # unrolling so few is quicker than counting them, in a graph of many nodes
MADE_FOR_EACH_KEPT = 16  # a link that is dropped takes so much less memory than one that is run


@dataclass(frozen=True, eq=False)
class Structure:
    name: str
    graph: LayerGraph

    @cached_property
    def unrolled(self) -> Unrolled:
        graph = self.graph
        if 2 * graph.links_made > most_links():  # each may bring half a branch point's link
            links = max(graph.size.links, graph.links_made // MADE_FOR_EACH_KEPT)
            check_size(links, f"Network '{self.name}'", graph.size.products)
        return assemble(graph)

    @property
    def links(self) -> int:
        return self.graph.size.links if self.is_large else len(self.unrolled.source)

    @property
    def groups(self) -> Sequence[Group]:
        """Those that unrolling keeps, in its order."""
        if "unrolled" in vars(self) or not self.is_large:
            return self.unrolled.groups
        kept, branching = [], []
        for number, node in enumerate(self.graph.nodes):
            most = self.graph.readers[number].max(initial=0)
            if most or node.group.part in TERMINALS:
                kept += [*(f.products.group for f in node.feeds if f.products), node.group]
            branching += [node.group] * int(most > 1)
        position = attrgetter("position")
        return sorted(kept, key=position) + [g.branches for g in sorted(branching, key=position)]

    def terminals(self, part: Basic) -> list[Group]:
        return [node.group for node in self.graph.nodes if node.group.part is part]

    def unreached(self) -> Iterator[str]:
        """The names of the elements that reach no output."""
        if not self.is_large:
            groups, bounds, place, *_ = self.unrolled
            kept = {group.name: place[bounds[g] : bounds[g + 1]] for g, group in enumerate(groups)}
        for number, node in enumerate(self.graph.nodes):
            if not node.feeds or (group := node.group).part is Basic.output:
                continue
            if self.is_large:
                lost = np.broadcast_to(self.graph.readers[number] == 0, group.shape).ravel()
            elif len(own := kept.get(group.name, place[:0])) < node.size:
                lost = ~np.isin(np.arange(node.size), own)
            else:
                continue
            for listed in node.feeds[0].listed.values():  # an adder with no terms was never made
                lost = lost & np.isin(np.arange(node.size), listed[-1])
            yield from (indexed(group.name, group.shape, i) for i in np.flatnonzero(lost).tolist())

    @property
    def is_large(self) -> bool:
        return 2 * self.graph.links_made > min(FEW_LINKS, most_links())
