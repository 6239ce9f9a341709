"""From the pieces that a builder collected to a netlist's arrays."""

import math
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from selfdual.netlist.names import indexed
from selfdual.netlist.netlist import Basic, Group, Indices, Mask

TERMINALS = (Basic.input, Basic.parameter, Basic.output)


@dataclass(frozen=True, slots=True)
class Piece:
    """A group under the builder's numbering, before anything is dropped."""

    group: Group
    start: int
    sources: Indices
    counts: Any  # the operands of each element: one number for all, or an array
    adds_bias: bool = False  # adders of a sum and a bias

    @property
    def size(self) -> int:
        return math.prod(self.group.shape)


def assemble(pieces: list[Piece]) -> tuple[tuple[Group, ...], Indices, Indices, Indices, Indices]:
    """The groups, bounds, places, first links and sources of a netlist."""
    pieces = _join_biases(pieces)
    live = _reaching_outputs(pieces)
    top = max(piece.group.rank for piece in pieces)
    number = np.empty(len(live), np.int32)
    groups, bounds, places, counts, sources = [], [0], [], [], []
    for piece in sorted(pieces, key=_position):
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
        group = groups[g]
        name, rank = f"{group.name}.branch", group.rank + 1
        groups.append(replace(group, name=name, part=Basic.branch, rank=rank))
        bounds.append(len(place) + cuts[g + 1])
    operands = np.concatenate([np.zeros(1, np.int32), *counts, np.ones_like(shared)])
    return (
        tuple(groups),
        np.array(bounds, np.int32),
        np.concatenate([place, place[shared]]),
        np.cumsum(operands, dtype=np.int32),
        np.concatenate([through[source], shared]),
    )


def unreached(pieces: list[Piece]) -> Iterator[str]:
    """The names of the elements that reach no output."""
    live = _reaching_outputs(pieces)
    for piece in pieces:
        for place in np.flatnonzero(~live[piece.start :][: piece.size] & (piece.counts > 0)):
            yield indexed(piece.group.name, piece.group.shape, int(place))


def piece_of(pieces: list[Piece], element: int) -> Piece:
    return pieces[bisect_right(pieces, element, key=lambda piece: piece.start) - 1]


def _join_biases(pieces: list[Piece]) -> list[Piece]:
    """Let each adder of a sum and a bias take the place of the sum's own adder, where it can."""
    if not any(piece.adds_bias for piece in pieces):
        return pieces
    live, joined = _reaching_outputs(pieces), list(pieces)
    read = [_read_by(piece, live[piece.start : piece.start + piece.size]) for piece in pieces]
    readers = np.bincount(np.concatenate(read), minlength=len(live))
    for i, piece in enumerate(pieces):
        if not (piece.adds_bias and piece.size):
            continue
        sums, biases = piece.sources.reshape(-1, 2).T
        old, kept = piece_of(joined, int(sums.min())), live[piece.start : piece.start + piece.size]
        own = sums - old.start
        if old.group.part is not Basic.adder or own.max() >= old.size:
            continue
        if (readers[sums[kept]] > 1).any() or live[old.start :][: old.size].sum() != kept.sum():
            continue
        all_counts = np.full(old.size, old.counts)
        counts, old_ends = all_counts[own], np.cumsum(all_counts)[own]
        ends = np.cumsum(counts)
        terms = old.sources[np.arange(ends[-1]) + np.repeat(old_ends - ends, counts)]
        group = replace(piece.group, name=old.group.name, layer=old.group.layer)
        joined[i] = Piece(group, piece.start, np.insert(terms, ends, biases), counts + 1)
    return joined


def _position(piece: Piece) -> tuple[bool, int, bool]:
    part = piece.group.part
    return (
        part is Basic.output,
        piece.group.rank * (part is not Basic.output),
        part is not Basic.input,
    )


def _read_by(piece: Piece, chosen: Mask) -> Indices:
    return piece.sources if chosen.all() else piece.sources[np.repeat(chosen, piece.counts)]


def _reaching_outputs(pieces: list[Piece]) -> Mask:
    """The elements to keep. An unread input or parameter stays, with no link."""
    live = np.zeros(pieces[-1].start + pieces[-1].size, bool)
    for piece in reversed(pieces):
        own = live[piece.start : piece.start + piece.size]
        own |= piece.group.part in TERMINALS
        live[_read_by(piece, own)] = True
    return live
