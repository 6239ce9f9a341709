"""Places a diagram in columns, with few crossings and no wire through a box (Sugiyama's method).

Lengths are in inches, and y grows downward.
"""

from collections import defaultdict
from dataclasses import dataclass, field
from itertools import accumulate, combinations, pairwise
from statistics import fmean

from selfdual.elements.kinds import Role
from selfdual.views.diagram import Diagram, Node, Wire

SWEEPS, SETTLINGS = 8, 50
CLEARANCE = 0.13


@dataclass(eq=False)
class Slot:
    """A place in a column: a node's box, or a wire that passes by."""

    side: float
    width: float = 0.0
    height: float = 0.0
    x: float = 0.0
    y: float = 0.0
    position: int = 0
    left: list[Hop] = field(default_factory=list)
    right: list[Hop] = field(default_factory=list)


@dataclass(eq=False)
class Hop:
    """A wire between neighbouring columns. It meets each end a little off its middle."""

    left: Slot
    right: Slot
    weight: float
    left_offset: float = 0.0
    right_offset: float = 0.0

    @property
    def drop(self) -> float:
        return self.right.y + self.right_offset - self.left.y - self.left_offset


class Layout:
    """`boxes` has each node's slot, and `routes` each wire's hops from left to right."""

    def __init__(
        self,
        diagram: Diagram,
        sizes: dict[Node, tuple[float, float]],
        gap: float,
        pitch: float,
        stub: float = 0,
    ) -> None:
        """`gap` is the least between columns, and `pitch` between wires that run side by side.

        Each wire runs level for the length of `stub` before it bends, which leaves room for a tag.
        """
        self.pitch, self.column_of = pitch, _columns(diagram)
        self.columns: list[list[Slot]] = [[] for _ in range(max(self.column_of.values()) + 1)]
        self.boxes = {node: Slot(node.side, *sizes[node]) for node in diagram.nodes}
        for node, box in self.boxes.items():
            self.columns[self.column_of[node]].append(box)
        self.routes = [self._route(wire) for wire in diagram.wires]
        for box in self.boxes.values():
            box.height = max(box.height, pitch * max(len(box.left), len(box.right)))
        self._untangle()
        for softness in (20.0, 0.5, 0.1):
            self._settle(softness)
            self._place_ports()
        self.height = self._from_top()
        self.spans: list[tuple[float, float]] = []  # each column's left and right edge
        self.width = 0.0
        for column in self.columns:
            width = max((slot.width for slot in column), default=0)
            self.spans.append((self.width, self.width + width))
            for slot in column:
                slot.x = self.width + width / 2
            # Wires that climb far get more room, or they could not be told apart.
            if drops := [abs(hop.drop) for slot in column for hop in slot.right]:
                width += stub + max(gap, min(0.3 + 0.3 * max(drops), 1.4))
            self.width += width

    def _from_top(self) -> float:
        """Move all up to y = 0, and return the height."""
        slots = [slot for column in self.columns for slot in column]
        top = min(slot.y - slot.height / 2 for slot in slots)
        for slot in slots:
            slot.y -= top
        return max(slot.y + slot.height / 2 for slot in slots)

    def _route(self, wire: Wire) -> list[Hop]:
        left, right = sorted(wire[:2], key=lambda node: self.column_of[node])
        side = -1 if wire.role == Role.CONTROL else (left.side + right.side) / 2
        stops = [self.boxes[left]]
        for column in self.columns[self.column_of[left] + 1 : self.column_of[right]]:
            column.append(passing := Slot(side))
            stops.append(passing)
        main = left.side == right.side and side >= 0
        hops, weight = [], 0.3 if left.level is None else 3 if main else 1
        for start, end in pairwise([*stops, self.boxes[right]]):
            hops.append(hop := Hop(start, end, weight + 2 * (start.width == end.width == 0)))
            start.right.append(hop)
            end.left.append(hop)
        return hops

    def _untangle(self) -> None:
        """Keep the forward network above its dual, unless that costs many more crossings."""
        tried = []
        for by_side in (True, False):
            for sweep in range(SWEEPS):
                for column in self.columns[:: -1 if sweep % 2 else 1]:
                    _sort(column, rightward=not sweep % 2, by_side=by_side)
                cost = self._crossings() if by_side else 1.5 * self._crossings() + 8
                tried.append((cost, [column.copy() for column in self.columns]))
        self.columns = min(tried, key=lambda each: each[0])[1]
        for column in self.columns:
            _number(column)

    def _crossings(self) -> int:
        return sum(
            (a.left.position - b.left.position) * (a.right.position - b.right.position) < 0
            for column in self.columns
            for a, b in combinations([hop for slot in column for hop in slot.right], 2)
        )

    def _place_ports(self) -> None:
        """Slide each wire's end along its box, toward the level of its other end."""
        for _ in range(SWEEPS):
            for box in self.boxes.values():
                hops = sorted(box.left, key=lambda hop: hop.left.position)
                wishes = [hop.right_offset - hop.drop for hop in hops]
                for hop, offset in zip(hops, self._ports(box, wishes), strict=True):
                    hop.right_offset = offset
                hops = sorted(box.right, key=lambda hop: hop.right.position)
                wishes = [hop.left_offset + hop.drop for hop in hops]
                for hop, offset in zip(hops, self._ports(box, wishes), strict=True):
                    hop.left_offset = offset

    def _ports(self, box: Slot, wishes: list[float]) -> list[float]:
        slack = box.height - self.pitch * len(wishes)
        lowest = [self.pitch * (i + 0.5) - box.height / 2 for i in range(len(wishes))]
        within = [min(max(w, low), low + slack) for w, low in zip(wishes, lowest, strict=True)]
        return _apart([(wish, 1) for wish in within], lowest)

    def _settle(self, softness: float) -> None:
        """Move each column's slots toward where their wires would be level, keeping them apart."""
        for turn in range(SETTLINGS):
            # Weighting by 1 / drop makes most wires exactly level, in place of all nearly so.
            softness = max(0.85 * softness, 0.003)
            for column in filter(None, self.columns[:: -1 if turn % 2 else 1]):
                wishes = []
                for slot in column:
                    pulls = [(h, h.drop) for h in slot.right] + [(h, -h.drop) for h in slot.left]
                    weights = [hop.weight / (abs(drop) + softness) for hop, drop in pulls]
                    wish = slot.y + fmean([drop for _, drop in pulls], weights)
                    wishes.append((wish, sum(weights)))
                steps = (
                    (a.height + b.height) / 2
                    + (
                        CLEARANCE
                        if a.width and b.width
                        else max(CLEARANCE, self.pitch / 2)
                        if a.width or b.width
                        else self.pitch
                    )
                    for a, b in pairwise(column)
                )
                for slot, y in zip(column, _apart(wishes, [0.0, *accumulate(steps)]), strict=True):
                    slot.y = y


def _columns(diagram: Diagram) -> dict[Node, int]:
    neighbours = defaultdict(list)
    for wire in diagram.wires:
        neighbours[wire.sender].append(wire.reader)
        neighbours[wire.reader].append(wire.sender)
    inside = [node for node in diagram.nodes if node.level is not None]
    found: dict[Node, int] = {}
    level, first = None, 1
    for node in sorted(inside, key=lambda node: (node.level, node.order)):
        if node.level != level:
            level, first = node.level, max(found.values(), default=0) + 1
        found[node] = max([first, *(found[each] + 1 for each in neighbours[node] if each in found)])
    terminals = (node for node in diagram.nodes if node.level is None)
    return found | {node: min(found[each] for each in neighbours[node]) - 1 for node in terminals}


def _sort(column: list[Slot], rightward: bool, by_side: bool) -> None:
    def middle(slot: Slot) -> float:
        behind = [h.left for h in slot.left] if rightward else [h.right for h in slot.right]
        if behind:
            return fmean(each.position for each in behind)
        # A terminal goes beside whatever else leads to its reader.
        if rightward:
            beside = [other.left for hop in slot.right for other in hop.right.left]
            known = [hop.left.position for each in beside for hop in each.left]
            return fmean(known) if known else slot.position
        return slot.position

    column.sort(key=lambda slot: (slot.side * by_side, middle(slot), slot.side))
    _number(column)


def _number(column: list[Slot]) -> None:
    for position, slot in enumerate(column):
        slot.position = position


def _apart(wishes: list[tuple[float, float]], least: list[float]) -> list[float]:
    """The weighted nearest places to the wished ones, spaced at least as `least` are."""
    pools: list[tuple[float, float, int]] = []
    for (wish, weight), offset in zip(wishes, least, strict=True):
        place, size = wish - offset, 1
        while pools and pools[-1][0] > place:
            before, more, count = pools.pop()
            place = (place * weight + before * more) / (weight + more)
            weight, size = weight + more, size + count
        pools.append((place, weight, size))
    places = (place for place, _, size in pools for _ in range(size))
    return [place + offset for place, offset in zip(places, least, strict=True)]
