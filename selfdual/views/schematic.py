"""Schematics and block diagrams, with links coloured by role."""

from collections.abc import Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.patches import FancyBboxPatch, PathPatch, Polygon
from matplotlib.path import Path

from selfdual.costs.counts import TWO_WAY
from selfdual.views import pictures
from selfdual.views.diagram import DUAL_SIDE, FORWARD_SIDE, MIDDLE, Diagram, Node, Wire
from selfdual.views.layout import Hop, Layout, Slot
from selfdual.views.pictures import INK, MUTED, SMALL, Picture, darker, inches, role_colour

EDGE, HEADING, LINE, HEAD = 0.15, 0.62, 0.125, 0.075  # inches
MOST_LINKS_NUMBERED = 40
FILLS = {FORWARD_SIDE: "#e3eff8", MIDDLE: "#e1f4ed", DUAL_SIDE: "#fbeadf"}

type Point = tuple[float, float]


def schematic(diagrams: Sequence[Diagram]) -> Picture:
    """Diagrams one below another. In SVG, link 3 has the id `link-3`, and so on for elements."""
    with pictures.styled():
        layouts = [_lay_out(diagram) for diagram in diagrams]
        widths = [layout.width for layout in layouts] + [_heading_width(d) for d in diagrams]
        width = max(widths) + 2 * EDGE
        top = height = sum(layout.height + HEADING + EDGE for layout in layouts)
        figure = Picture(figsize=(width, height))
        for diagram, layout in zip(diagrams, layouts, strict=True):
            own = layout.height + HEADING + EDGE
            top -= own
            axes = figure.add_axes((0, top / height, 1, own / height))
            axes.set(xlim=(-EDGE, width - EDGE), ylim=(own - HEADING, -HEADING))
            axes.set_axis_off()
            _draw_heading(axes, diagram)
            for node, box in layout.boxes.items():
                _draw_node(axes, node, box, diagram.detailed)
            _draw_wires(axes, diagram, layout)
        return figure


def _lines(node: Node) -> list[tuple[str, str]]:
    """A node's text, with each line's colour."""
    inner = [(f"{n:,} {role}", darker(role_colour(role))) for role, n in node.inner.items()]
    return [(line, INK) for line in node.lines] + [("links inside:", MUTED)] * bool(inner) + inner


def _lay_out(diagram: Diagram) -> Layout:
    sizes, padding = {}, 0.12 if diagram.detailed else 0.26
    for node in diagram.nodes:
        lines = [text for text, _ in _lines(node)]
        width = max(0.2, *(inches(text, SMALL) for text in lines))
        sizes[node] = width + padding, LINE * len(lines) + padding
    if diagram.detailed:
        return Layout(diagram, sizes, gap=0.5, pitch=0.14)
    return Layout(diagram, sizes, gap=0.95, pitch=0.2)


def _entries(diagram: Diagram) -> list[tuple[str, str, float]]:
    """The key: each role, its text and the room that it takes."""
    texts = {role: f"{links:,} {role}" for role, links in diagram.links_by_role.items()}
    return [(role, text, inches(text) + 0.42) for role, text in texts.items()]


def _heading_width(diagram: Diagram) -> float:
    return max(
        inches(diagram.title, pictures.TITLE) * 1.2, sum(room for *_, room in _entries(diagram))
    )


def _draw_heading(axes: Axes, diagram: Diagram) -> None:
    axes.text(0, 0.22 - HEADING, diagram.title, size=pictures.TITLE, weight="bold")
    x, y = 0.0, 0.38 - HEADING
    for role, text, room in _entries(diagram):
        axes.plot([x, x + 0.2], [y, y], color=role_colour(role), linewidth=2)
        axes.text(x + 0.26, y, text, va="center_baseline")
        x += room


def _draw_node(axes: Axes, node: Node, box: Slot, detailed: bool) -> None:
    lines, corner = _lines(node), (box.x - box.width / 2, box.y - box.height / 2)
    shape = FancyBboxPatch(
        corner,
        box.width,
        box.height,
        f"round,pad=0,rounding_size={0.1 if node.level is None else 0.04}",
        facecolor="white" if node.outside else FILLS[node.side] if detailed else pictures.PAPER,
        edgecolor=MUTED if node.outside else INK,
        linestyle=(0, (3, 2)) if node.outside else "-",
        linewidth=0.7,
        gid=None if node.element is None else f"element-{node.element}",
    )
    axes.add_artist(shape)
    for i, (text, colour) in enumerate(lines):
        y = box.y + LINE * (i - (len(lines) - 1) / 2)
        weight = "bold" if not (i or detailed or node.outside) else "normal"
        axes.text(
            box.x,
            y,
            text,
            size=SMALL,
            color=colour,
            weight=weight,
            ha="center",
            va="center_baseline",
        )


def _draw_wires(axes: Axes, diagram: Diagram, layout: Layout) -> None:
    roles = list(diagram.links_by_role)
    routes = sorted(
        zip(diagram.wires, layout.routes, strict=True),
        key=lambda each: (roles.index(each[0].role), each[1][0].left.x, each[1][0].left.y),
    )
    curves = [_curve(layout, wire, hops) for wire, hops in routes]
    tags: list[Point] = []
    for number, ((wire, _), points) in enumerate(zip(routes, curves, strict=True), start=1):
        colour, width = role_colour(wire.role), 0.8 + 0.3 * len(str(wire.links))
        steps = [Path.LINETO, *[Path.CURVE4] * 3] * (len(points) // 4)
        path = Path(points, [Path.MOVETO, *steps, Path.LINETO])
        gid = None if wire.link is None else f"link-{wire.link}"
        axes.add_artist(PathPatch(path, fill=False, color=colour, linewidth=width, gid=gid))
        for end, inner in [(-1, -3), (0, 2)][: 1 + (wire.role == TWO_WAY)]:
            (x, y), back = points[end], HEAD if points[inner][0] > points[end][0] else -HEAD
            tip, half = x - back, 0.022 + 0.011 * width
            head = [(tip, y), (x, y - half), (x, y + half)]
            axes.add_artist(Polygon(head, color=colour, linewidth=0.3))
        if not diagram.detailed or len(routes) <= MOST_LINKS_NUMBERED:
            others = [point for each in curves if each is not points for point in _along(each)]
            tags.append(spot := _clearest(_along(points), others, tags))
            text = str(number) if diagram.detailed else f"{wire.links:,}"
            plate = {"boxstyle": "round,pad=0.17,rounding_size=0.55", "fc": "white", "ec": colour}
            look: dict[str, Any] = {"ha": "center", "va": "center", "bbox": plate | {"lw": 0.6}}
            axes.text(*spot, text, size=5.5 if diagram.detailed else SMALL, **look)


def _curve(layout: Layout, wire: Wire, hops: list[Hop]) -> list[Point]:
    """From sender to reader, short of the arrowheads: level in a column, an S between two."""
    first = min(layout.column_of[wire.sender], layout.column_of[wire.reader])
    rightward = layout.column_of[wire.sender] == first
    points = []
    for column, hop in enumerate(hops, start=first + 1):
        start, end = layout.spans[column - 1][1] + HEAD, layout.spans[column][0] - HEAD
        middle, y = (start + end) / 2, hop.left.y + hop.left_offset
        points += [(start, y), (middle, y), (middle, y + hop.drop), (end, y + hop.drop)]
    left, right, both = hops[0].left, hops[-1].right, wire.role == TWO_WAY
    begin = left.x + left.width / 2 + HEAD * (both or not rightward), points[0][1]
    finish = right.x - right.width / 2 - HEAD * (both or rightward), points[-1][1]
    return [begin, *points, finish][:: 1 if rightward else -1]


def _along(points: list[Point]) -> list[tuple[float, float]]:
    """Some places on each S of a curve, the middle ones first."""
    found = []
    for t in (0.5, 0.38, 0.62, 0.26, 0.74, 0.14, 0.86):
        shares = (1 - t) ** 3, 3 * t * (1 - t) ** 2, 3 * t**2 * (1 - t), t**3
        for i in range(1, len(points) - 1, 4):
            weighted = list(zip(shares, points[i : i + 4], strict=True))
            found.append((sum(s * p[0] for s, p in weighted), sum(s * p[1] for s, p in weighted)))
    return found


def _clearest(places: list[Point], wires: list[Point], tags: list[Point]) -> Point:
    """The first place for a tag that is clear of other wires and tags, or else the clearest."""

    def room(place: Point) -> float:
        x, y = place
        to_wires = (max(abs(x - a), abs(y - b)) for a, b in wires)
        to_tags = (max(abs(x - a) / 4, abs(y - b) / 2) for a, b in tags)
        return min([0.065, *to_wires, *to_tags])

    return max(places, key=room)
