"""Which axis of a nest lies across the lanes, and how many places each turn of a loop takes."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from selfdual.engines.compiled.nests import (
    SAMPLE,
    Axis,
    Index,
    Load,
    Nest,
    Term,
    Total,
    parts,
    varies,
)

# In instructions: a lane that is fetched by itself, and a vector's total, alone or among others.
GATHERING, TOTALLING, TOTALLING_TOGETHER = 2, 8, 3
IN_FLIGHT = 8  # sums that keep the adders busy
SHORT_TERM = 12  # parts


class Vectors(NamedTuple):
    lanes: int
    sums: int  # how many the registers hold beside their operands; 1 for the shortest code

    def width(self, axis: Axis | None) -> int:
        return min(self.lanes, 1 << (axis.length - 1).bit_length()) if axis else 1

    def count(self, axis: Axis) -> int:
        return -(-axis.length // self.width(axis))


class Sweep(NamedTuple):
    axis: Axis
    width: int = 1  # its lanes
    tile: int = 1  # its vectors or places in one turn


def outer_sweeps(nest: Nest, vectors: Vectors) -> list[Sweep]:
    terms = [each for store in nest.stores for each in store[:2]]
    totals = [each for each in parts(*terms) if isinstance(each, Total)]
    free = [axis for axis in nest.axes if not _decides(axis, nest, totals)]
    # Lanes that add to one place would lose each other's terms.
    apart = [a for a in free if all(s.to.index.step(a) for s in nest.stores if s.adds)]
    lane = min([None, *reversed(apart)], key=lambda axis: _cost(terms, axis, vectors))
    tiles, room = dict.fromkeys(nest.axes, 1), vectors.sums
    if not totals:
        room = min(room, IN_FLIGHT) if len([*parts(*terms)]) <= SHORT_TERM else min(room, 2)
    others = [axis for axis in free if axis is not lane and not axis.bounds]
    if any(own_lane(total, lane, vectors) for total in totals):
        room //= vectors.width(lane)
    elif lane and (not lane.bounds or lane.name == SAMPLE):
        side_by_side = 4 if vectors.sums > 12 or not totals else 2  # each takes a register too
        most = side_by_side if others or lane.bounds or not totals else IN_FLIGHT
        tiles[lane] = _even(vectors.count(lane), min(most, room))
        room //= tiles[lane]
    if others and totals:
        sharing = max(reversed(others), key=lambda axis: (_shared(totals, axis), axis.length))
        tiles[sharing] = _even(sharing.length, room)
    elif others and others[-1].length <= room:
        tiles[others[-1]] = others[-1].length
    return [Sweep(a, vectors.width(lane) if a is lane else 1, tiles[a]) for a in nest.axes]


def inner_sweeps(total: Total, lane: Axis | None, sums: int, vectors: Vectors) -> list[Sweep]:
    """`lane` is the total's own, if it has one."""
    *outer, last = sorted(total.axes, key=lambda axis: axis is lane)
    width, tile = vectors.width(lane), 1
    if not (last.bounds or total.fold):
        turns, room = -(-last.length // width), min(vectors.sums, IN_FLIGHT)
        tile = turns if turns * sums <= 2 * room else _even(turns, room // sums)
    return [*map(Sweep, outer), Sweep(last, width, tile)]


def own_lane(total: Total, outer: Axis | None, vectors: Vectors) -> Axis | None:
    """The axis that a total does better to take across the lanes than the one outside it."""
    return min(_ways(total, outer, vectors), key=lambda way: way[0])[1]


def _ways(
    total: Total, outer: Axis | None, vectors: Vectors
) -> Iterator[tuple[float, Axis | None]]:
    count = math.prod(axis.length for axis in total.axes)
    yield count * _cost([total.term], outer, vectors), None
    if not total.fold and not (outer and (outer.bounds or vectors.sums == 1)):
        for axis in (axis for axis in total.axes if axis.length > 1):
            totalling = TOTALLING_TOGETHER if outer else TOTALLING
            yield count * _cost([total.term], axis, vectors) + totalling, axis


def _cost(terms: Sequence[Term], lane: Axis | None, vectors: Vectors) -> float:
    """About how many instructions they take for one place."""
    found, places = 0.0, lane.length / vectors.count(lane) if lane else 1
    for part in parts(*terms):
        if isinstance(part, Total):
            found += min(cost for cost, _ in _ways(part, lane, vectors))
        elif isinstance(part, Load) and part.index.step(lane) not in (0, 1):
            found += GATHERING * vectors.width(lane) / places
        elif not isinstance(part, int | float | Index):
            found += 1 / places
    return found


def _decides(axis: Axis, nest: Nest, totals: Sequence[Total]) -> bool:
    """Whether the place along it decides what loops run, so that each place must go alone."""
    axes = [*nest.axes, *(a for total in _all(totals) for a in total.axes)]
    deciding = [nest.busy or 0, *(end for each in axes for end in each.bounds or ())]
    return any(varies(each, axis) for each in deciding)


def _shared(totals: Sequence[Total], axis: Axis) -> bool:
    """Whether neighbours along it have an operand in common."""
    loads = (p for total in _all(totals) for p in parts(total.term) if isinstance(p, Load))
    return any(load.index.step(axis) == 0 for load in loads)


def _all(totals: Sequence[Total]) -> list[Total]:
    inner = [each for total in totals for each in parts(total.term) if isinstance(each, Total)]
    return [*totals, *_all(inner)] if inner else [*totals]


def _even(count: int, most: int) -> int:
    """A tile of at most so many, if possible one that leaves no rest to write out again."""
    most = max(min(count, most), 1)
    if count >= 16 * most:  # where the longest tile is worth that
        return most
    return next((tile for tile in range(most, most // 2, -1) if not count % tile), most)
