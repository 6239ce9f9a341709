"""A layer graph unrolled: an element for each multiplication, and branch points put in."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from selfdual.graph.arrays import Indices, Mask
from selfdual.graph.layer_graph import LayerGraph
from selfdual.graph.nodes import TERMINALS, Basic, Group
from selfdual.graph.unrolling import factors, terms


class Unrolled(NamedTuple):
    """Elements and links as flat arrays.

    Each element has one signal, which goes by the element's number. A link is one reader of one
    signal, and only a branch point has several readers. Elements are numbered group by group:
    the inputs, the parameters, the others by rank, the outputs, and last the branch points.
    """

    groups: tuple[Group, ...]
    bounds: Indices  # group g is the elements bounds[g]:bounds[g + 1]
    place: Indices  # each element's flat index in its group's shape
    first_link: Indices  # element e reads the links first_link[e]:first_link[e + 1]
    source: Indices  # the element that drives each link


@dataclass(frozen=True, slots=True)
class Piece:
    """A group before anything is dropped. Products are numbered after the graph's signals."""

    group: Group
    start: int
    sources: Indices
    counts: Any  # the operands of each element: one number for all, or an array

    @property
    def size(self) -> int:
        return math.prod(self.group.shape)


def assemble(graph: LayerGraph) -> Unrolled:
    pieces = list(_pieces(graph))
    live = _reaching_outputs(pieces)
    top = max(piece.group.rank for piece in pieces)
    number = np.empty(len(live), np.int32)
    groups, bounds, places, counts, sources = [], [0], [], [], []
    for piece in sorted(pieces, key=lambda piece: piece.group.position):
        own = live[piece.start : piece.start + piece.size]
        place = np.flatnonzero(own).astype(np.int32)
        if len(place) or piece.group.part in TERMINALS:
            group, start = piece.group, bounds[-1]
            groups.append(replace(group, rank=top) if group.part is Basic.output else group)
            bounds.append(start + len(place))
            number[piece.start + place] = np.arange(start, bounds[-1], dtype=np.int32)
            places.append(place)
            counts.append(np.full(piece.size, piece.counts, np.int32)[place])
            sources.append(_read_by(piece, own))
    source, place = number[np.concatenate(sources)], np.concatenate(places)

    shared = np.flatnonzero(np.bincount(source) > 1).astype(np.int32)
    through = np.arange(len(place), dtype=np.int32)
    through[shared] = len(place) + np.arange(len(shared))
    cuts = np.searchsorted(shared, bounds)
    for g in np.flatnonzero(np.diff(cuts)):
        groups.append(groups[g].branches)
        bounds.append(len(place) + int(cuts[g + 1]))
    operands = np.concatenate([np.zeros(1, np.int32), *counts, np.ones_like(shared)])
    return Unrolled(
        tuple(groups),
        np.array(bounds, np.int32),
        np.concatenate([place, place[shared]]),
        np.cumsum(operands, dtype=np.int32),
        np.concatenate([through[source], shared]),
    )


def _pieces(graph: LayerGraph) -> Iterator[Piece]:
    spare = graph.signals
    for node in graph.nodes:
        group = node.group
        if group.part is not Basic.adder or not node.feeds:
            operands = [each.numbers() for feed in node.feeds for each in feed.operands]
            yield _elementwise(group, node.start, operands)
            continue
        brought = []
        for feed in node.feeds:
            sources, counts = terms(feed)
            if feed.products:
                yield (products := _elementwise(feed.products.group, spare, factors(feed)))
                sources, spare = sources + spare, spare + products.size
            brought.append((sources, counts))
        yield Piece(group, node.start, *_merged(brought, node.size))


def _elementwise(group: Group, start: int, operands: list[Indices]) -> Piece:
    sources = np.empty((*group.shape, len(operands)), np.int32)
    for i, each in enumerate(operands):
        sources[..., i] = each
    return Piece(group, start, sources.ravel(), len(operands))


def _merged(brought: list[tuple[Indices, Any]], adders: int) -> tuple[Indices, Any]:
    """The terms of several feeds, adder by adder."""
    if not any(np.ndim(counts) for _, counts in brought):
        table = np.hstack([sources.reshape(adders, counts) for sources, counts in brought])
        return table.ravel(), table.shape[1]
    (sources, counts), *others = brought
    counts = np.broadcast_to(counts, adders)
    for more, own in others:
        sources, counts = np.insert(sources, counts.cumsum().repeat(own), more), counts + own
    return sources, counts


def _read_by(piece: Piece, chosen: Mask) -> Indices:
    return piece.sources if chosen.all() else piece.sources[np.repeat(chosen, piece.counts)]


def _reaching_outputs(pieces: list[Piece]) -> Mask:
    """The elements to keep. An unread input or parameter stays, with no link."""
    live = np.zeros(max(piece.start + piece.size for piece in pieces), bool)
    for piece in reversed(pieces):
        own = live[piece.start : piece.start + piece.size]
        own |= piece.group.part in TERMINALS
        live[_read_by(piece, own)] = True
    return live
