"""A layer graph for a network that was saved unrolled. Each synapse stays a signal of its own."""

import math

import numpy as np

from selfdual.elements.serialising import require
from selfdual.graph.arrays import Indices
from selfdual.graph.checking import check_graph
from selfdual.graph.layer_graph import LayerGraph
from selfdual.graph.limits import check_values
from selfdual.graph.names import Shape
from selfdual.graph.nodes import SOURCES, Basic, Feed, Group, Node
from selfdual.graph.signals import Read
from selfdual.netlist.assembly import Unrolled, assemble


def graph_of(unrolled: Unrolled) -> LayerGraph:
    """The arrays are sound if a sound graph unrolls to them."""
    groups, bounds, place, first_link, source = unrolled
    fits = (len(bounds), len(first_link)) == (len(groups) + 1, len(place) + 1)
    require(
        fits and 0 <= np.diff(first_link).min() <= first_link.max() == len(source), "the numbering"
    )
    require(((source >= 0) & (source < len(place))).all(), "the links")
    signal = np.full(len(place), np.iinfo(np.int32).max, np.int32)
    nodes, starts = [], [0]
    for g in sorted(range(len(groups)), key=lambda g: groups[g].rank):
        group, own, start = groups[g], slice(bounds[g], bounds[g + 1]), starts[-1]
        links = first_link[own.start : own.stop + 1]
        read = signal[source[links[0] : links[-1]]]
        require((read < start).all(), "the ranks")
        if group.part is Basic.branch:
            signal[own] = read
            continue
        check_values(size := math.prod(group.shape), "The saved network", start)
        require(((place[own] >= 0) & (place[own] < size)).all(), f"'{group.name}'")
        nodes.append(Node(group, start, _feeds(group, place[own], np.diff(links), read, starts)))
        signal[own] = start + place[own]
        starts.append(start + size)
    check_graph(graph := LayerGraph(tuple(nodes)))
    again = assemble(graph)
    same = map(np.array_equal, again[1:], unrolled[1:], strict=True)
    require(again.groups == groups and all(same), "the links")
    return graph


def _feeds(
    group: Group, places: Indices, counts: Indices, read: Indices, starts: list[int]
) -> tuple[Feed, ...]:
    shape, size = group.shape, math.prod(group.shape)
    if group.part in SOURCES:
        return ()
    if group.part is not Basic.adder:
        # What was dropped reads the same as the first, and is dropped again.
        operands = read.reshape(len(places), -1) if size else read.reshape(0, 1)
        table = np.repeat(operands[:1], size, 0)
        table[places] = operands
        return (Feed(tuple(Read.of(each.reshape(shape), starts) for each in table.T), shape),)
    if len(places) < size or np.ptp(counts):
        entries = np.arange(len(read), dtype=np.int32), places.repeat(counts)
        return (Feed((Read.of(read, starts),), (size,), {0: entries}),)
    # Terms from different groups, such as products and a bias, get different feeds.
    table = read.reshape(size, -1)
    cuts = np.flatnonzero(np.diff(np.searchsorted(starts, table[0], "right"))) + 1
    return tuple(_terms(each, shape, starts) for each in np.split(table, cuts, 1))


def _terms(table: Indices, shape: Shape, starts: list[int]) -> Feed:
    if table.shape[1] == 1:
        return Feed((Read.of(table.reshape(shape), starts),), shape)
    return Feed((Read.of(table.reshape(*shape, -1), starts),), (*shape, 1))
