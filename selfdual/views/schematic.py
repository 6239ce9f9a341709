"""Schematics and block diagrams, with links coloured by role."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.patches import FancyBboxPatch, PathPatch, Polygon
from matplotlib.path import Path

from selfdual.costs.counts import TWO_WAY
from selfdual.views.diagram import DUAL_SIDE, FORWARD_SIDE, MIDDLE, Diagram, Node, Wire, diagram
from selfdual.views.layout import Hop, Layout
from selfdual.views.pictures import (
    MUTED,
    PALETTE,
    SHADED,
    SMALL,
    TEXT,
    TITLE,
    em,
    for_text,
    inches,
    ink,
    role_colour,
    wrapped,
)
from selfdual.views.sheet import LEAST_POINTS, Sheet, check_legible
from selfdual.wiring.circuit import Circuit

EDGE, LINE, KEY_LINE, HEAD, TAG = 0.08, 0.125, 0.17, 0.075, 0.15  # inches, at our own font size
MOST_LINKS_NUMBERED = 40
SPARE_LINE = "\N{NO-BREAK SPACE}" * 20
FILLS = {FORWARD_SIDE: PALETTE[0], MIDDLE: PALETTE[2], DUAL_SIDE: PALETTE[1]}

type Point = tuple[float, float]


def draw(sheet: Sheet, circuits: Iterable[Circuit]) -> None:
    """One below another. In SVG, link 3 has the id `link-3`, and so on for elements."""
    diagrams = [*map(diagram, circuits)]
    height = sheet.height and sheet.height / len(diagrams)
    drafts = [fitted(each, sheet.width, height) for each in diagrams]
    draw_drafts(sheet, drafts)


def draw_drafts(sheet: Sheet, drafts: Sequence[Draft]) -> None:
    width = max(each.width for each in drafts)
    scale = min(em(), sheet.width / width) if sheet.width else em()
    width = sheet.width / scale if sheet.width else max(width, *(x.heading_width for x in drafts))
    heights = [each.height(width) for each in drafts]
    if sheet.height and scale * sum(heights) > sheet.height:
        width, scale = width * scale * sum(heights) / sheet.height, sheet.height / sum(heights)
    check_legible(SMALL * scale)
    sheet.open(width * scale, sum(heights) * scale)
    for number, draft in enumerate(drafts):
        box = 0, sum(heights[:number]), width, heights[number]
        axes = sheet.axes(*(scale * each for each in box))
        axes.set_axis_off()
        draft.draw(axes, width, heights[number], scale)


def fitted(diagram: Diagram, width: float | None, height: float | None = None) -> Draft:
    """Across the page or else down it, and link by link or else in blocks: the first that is
    legible in this room, or else the one that comes nearest."""
    tried: dict[Draft, float] = {}
    for each in filter(None, (diagram, diagram.blocks)):
        for upright in (False, True):
            draft = Draft(each, upright)
            scale = width / draft.width if width else em()
            tried[draft] = min(scale, height / draft.height(draft.width)) if height else scale
            if tried[draft] * SMALL >= min(LEAST_POINTS + 0.5, SMALL * em()):
                return draft
    return max(tried, key=tried.__getitem__)


class Draft:
    """A diagram laid out. If it is `upright`, the layout's columns are rows."""

    def __init__(
        self, diagram: Diagram, upright: bool, spare: Mapping[Any, int] | None = None
    ) -> None:
        """Some elements get `spare` lines, in which a page shows what they store."""
        self._spare = spare or {}
        self.diagram, self.upright, detailed = diagram, upright, diagram.detailed
        self._is_tagged = not detailed or len(diagram.wires) <= MOST_LINKS_NUMBERED
        sizes, padding = {}, 0.12 if detailed else 0.2
        for node in diagram.nodes:
            lines = [inches(text, SMALL, weight) for text, _, weight in self._lines(node)]
            sizes[node] = self._turned((max(0.2, *lines) + padding, LINE * len(lines) + padding))
        longest = "00" if detailed else max((f"{x.links:,}" for x in diagram.wires), key=len)
        tag = self._turned((inches(longest, SMALL) + 0.1, TAG))
        self._stub, pitch = (tag[0] + 0.03, tag[1] + 0.02) if self._is_tagged else (0.0, 0.14)
        gap = 0.36 if upright else 0.5 if detailed else 0.45
        self.layout = Layout(diagram, sizes, gap, pitch, self._stub)
        size = self._turned((self.layout.width, self.layout.height))
        self.width, self._height = size[0] + 2 * EDGE, size[1] + 2 * EDGE

    @property
    def heading_width(self) -> float:
        key = sum(room for *_, room in self._entries())
        return max(inches(self.diagram.title, TITLE, "bold") * 1.05, key) + 2.1 * EDGE

    def height(self, width: float) -> float:
        return self._heading_height(width) + self._height + EDGE

    def draw(self, axes: Axes, width: float, height: float, scale: float) -> None:
        self._axes, self._scale, top = axes, scale, self._heading_height(width) + EDGE
        axes.set(xlim=(-EDGE, width - EDGE), ylim=(height - top, -top))
        title = self._title(width)
        self._text((0, EDGE - top), title, TITLE, weight="bold", ha="left", va="top")
        top -= EDGE + KEY_LINE * (len(title.splitlines()) + 0.5)
        for x, line, role, text in self._key(width):
            y = line * KEY_LINE - top
            axes.plot([x, x + 0.2], [y, y], color=role_colour(role), linewidth=2 * scale)
            self._text((x + 0.26, y), text, TEXT, ha="left")
        for node in self.layout.boxes:
            self._draw_node(node)
        roles = list(self.diagram.links_by_role)
        routes = sorted(
            zip(self.diagram.wires, self.layout.routes, strict=True),
            key=lambda each: (roles.index(each[0].role), each[1][0].left.x, each[1][0].left.y),
        )
        for number, (wire, hops) in enumerate(routes, start=1):
            self._draw_wire(wire, hops, str(number) if self.diagram.detailed else f"{wire.links:,}")

    def _turned(self, point: Point) -> Point:
        return (point[1], point[0]) if self.upright else point

    def _text(self, place: Point, text: str, points: float = SMALL, **look: Any) -> None:
        look = {"ha": "center", "va": "center_baseline"} | look
        self._axes.text(*place, text, size=points * self._scale, **look)

    def _title(self, width: float) -> str:
        return wrapped(self.diagram.title, width - 2 * EDGE, TITLE, "bold")

    def _entries(self) -> list[tuple[str, str, float]]:
        """The key: each role, its text and the room that it takes."""
        texts = {role: f"{links:,} {role}" for role, links in self.diagram.links_by_role.items()}
        return [(role, text, inches(text, TEXT) + 0.4) for role, text in texts.items()]

    def _key(self, width: float) -> Iterator[tuple[float, int, str, str]]:
        x, line = 0.0, 0
        for role, text, room in self._entries():
            if x and x + room > width - 2 * EDGE:
                x, line = 0, line + 1
            yield x, line, role, text
            x += room

    def _heading_height(self, width: float) -> float:
        key = max(line for _, line, *_ in self._key(width)) + 1
        return EDGE + KEY_LINE * (len(self._title(width).splitlines()) + key)

    def _lines(self, node: Node) -> list[tuple[str, str, str]]:
        """A node's text, with each line's colour and weight."""
        first = "normal" if self.diagram.detailed or node.outside else "bold"
        lines = [(line, ink(), "normal" if i else first) for i, line in enumerate(node.lines)]
        inner = [(f"{n:,} {x}", for_text(role_colour(x)), "normal") for x, n in node.inner.items()]
        lines += [(SPARE_LINE, ink(), "normal")] * self._spare.get(node.element, 0)
        return lines + [("links inside:", ink(MUTED), "normal")] * bool(inner) + inner

    def _draw_node(self, node: Node) -> None:
        box, lines = self.layout.boxes[node], self._lines(node)
        (x, y), (width, height) = map(self._turned, ((box.x, box.y), (box.width, box.height)))
        fill = ink(0.12, FILLS[node.side]) if self.diagram.detailed else ink(SHADED)
        shape = FancyBboxPatch(
            (x - width / 2, y - height / 2),
            width,
            height,
            f"round,pad=0,rounding_size={0.1 if node.level is None else 0.04}",
            facecolor=ink(0) if node.outside else fill,
            edgecolor=ink(MUTED if node.outside else 1),
            linestyle=(0, (3, 2)) if node.outside else "-",
            linewidth=0.7,
            gid=None if node.element is None else f"element-{node.element}",
        )
        self._axes.add_artist(shape)
        for i, (text, colour, weight) in enumerate(lines):
            self._text(
                (x, y + LINE * (i - (len(lines) - 1) / 2)), text, color=colour, weight=weight
            )

    def _draw_wire(self, wire: Wire, hops: list[Hop], tag: str) -> None:
        points, colour = self._curve(wire, hops), role_colour(wire.role)
        width = 0.8 + 0.3 * len(str(wire.links))
        steps = [Path.LINETO, *[Path.CURVE4] * 3] * (len(points) // 4)
        path = Path([*map(self._turned, points)], [Path.MOVETO, *steps, Path.LINETO])
        gid = None if wire.link is None else f"link-{wire.link}"
        line = PathPatch(path, fill=False, color=colour, linewidth=width * self._scale, gid=gid)
        self._axes.add_artist(line)
        for end, inner in [(-1, -3), (0, 2)][: 1 + (wire.role == TWO_WAY)]:
            (x, y), back = points[end], HEAD if points[inner][0] > points[end][0] else -HEAD
            half = 0.022 + 0.011 * width
            head = map(self._turned, [(x - back, y), (x, y - half), (x, y + half)])
            self._axes.add_artist(Polygon([*head], color=colour, linewidth=0.3))
        if self._is_tagged:  # where all wires are level, so that it can be no other's
            x = self.layout.spans[self._first_column(wire)][1] + HEAD + self._stub / 2
            plate = {"boxstyle": "round,pad=0.17,rounding_size=0.55", "fc": ink(0), "ec": colour}
            place = self._turned((x, hops[0].left.y + hops[0].left_offset))
            gid = None if wire.link is None else f"tag-{wire.link}"
            self._text(place, tag, va="center", bbox=plate | {"lw": 0.6}, gid=gid)

    def _first_column(self, wire: Wire) -> int:
        return min(self.layout.column_of[node] for node in wire[:2])

    def _curve(self, wire: Wire, hops: list[Hop]) -> list[Point]:
        """From sender to reader, short of the arrowheads: level in a column, an S between two."""
        layout, first, points = self.layout, self._first_column(wire), []
        rightward = layout.column_of[wire.sender] == first
        for column, hop in enumerate(hops, start=first + 1):
            start = layout.spans[column - 1][1] + HEAD + self._stub
            end, y = layout.spans[column][0] - HEAD, hop.left.y + hop.left_offset
            middle = (start + end) / 2
            points += [(start, y), (middle, y), (middle, y + hop.drop), (end, y + hop.drop)]
        left, right, both = hops[0].left, hops[-1].right, wire.role == TWO_WAY
        begin = left.x + left.width / 2 + HEAD * (both or not rightward), points[0][1]
        finish = right.x - right.width / 2 - HEAD * (both or rightward), points[-1][1]
        return [begin, *points, finish][:: 1 if rightward else -1]
