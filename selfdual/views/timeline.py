"""Timelines: a row for each link and element, with time running to the right."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import groupby, pairwise
from typing import Any

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.colors import to_rgba
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.path import Path

from selfdual.elements.kinds import Role
from selfdual.timing.schedule import HELD
from selfdual.views import pictures
from selfdual.views.activity import STORING, WORKING, Activity, Span, activity
from selfdual.views.pictures import ALARM, MUTED, SMALL, em, inches, ink, label
from selfdual.views.recording import (
    SAMPLES_BY_DEFAULT,
    Patterns,
    Recording,
    TickRange,
    chosen_inlets,
)
from selfdual.views.rows import Grain
from selfdual.views.sheet import Sheet
from selfdual.views.stack import MOST_ROWS_EACH, Rows, mark_ticks, most_rows, stack, width_of

LEAST_WIDTH_FOR_VALUES = 2.5  # inches
GRADIENTS = [role for role in Role if role.carries_gradient]

type Choices = dict[Grain, Activity]


def choices(
    recording: Recording, signals: Patterns = (), ticks: TickRange | None = None
) -> Choices:
    """A circuit's activity at each grain that is legible."""
    chosen = chosen_inlets(recording.circuit, signals)
    found = {grain: activity(recording, chosen, ticks, grain, MOST_ROWS_EACH) for grain in Grain}
    return {grain: each for grain, each in found.items() if each}


def draw(sheet: Sheet, network: str, circuits: Sequence[Choices]) -> None:
    """Circuits one below another on one time axis, at the finest grain at which all fit."""
    most = most_rows(sheet, len(circuits))
    for grain in Grain:
        panels = [each[grain] for each in circuits if grain in each]
        if len(panels) == len(circuits) and sum(len(p.rows) for p in panels) <= most:
            break
    unit = f"tick ({grain.value})" if grain.value else "tick"
    drawn = stack(sheet, [_rows(network, panel) for panel in panels], _key(panels), unit)
    first, last = window = min(p.window[0] for p in panels), max(p.window[1] for p in panels)
    values = (inches(span.value, SMALL * em()) for panel in panels for span in panel.spans)
    # Beside the first and the last tick, there is room for the values there.
    has_room = (width := width_of(drawn[0])) >= LEAST_WIDTH_FOR_VALUES * em()
    share = min((0.16 + has_room * max(values, default=0)) / width, 0.28)
    beside = (last - first) * share / (1 - 2 * share)
    for axes, panel in zip(drawn, panels, strict=True):
        mark_ticks(axes, window)
        axes.set_xlim(first - beside, last + beside)
        _draw_spans(axes, panel, window)
        if has_room:
            _write_values(axes, panel, window)
        _mark_hazard(axes, panel)


def _rows(network: str, panel: Activity) -> Rows:
    counted = panel.grain is Grain.GROUP
    return Rows(
        f"{label(network)}, {label(panel.title, 200)}",
        [label(name) + f" ×{n:,}" * (counted and n > 1) for name, _, n in panel.rows],
        [not of_links for _, of_links, _ in panel.rows],
        f"Hazard at {label(panel.hazard[2], 200)}" if panel.hazard else "",
    )


def _colour(panel: Activity, span: Span) -> str:
    if len(panel.samples) > 1:
        return pictures.sample_colour(span.sample)
    return ink(MUTED) if span.what in (WORKING, STORING) else pictures.role_colour(span.what)


def _draw_spans(axes: Axes, panel: Activity, window: TickRange) -> None:
    first, last = window
    thinnest, lanes = (last - first) / 350, min(len(panel.samples), SAMPLES_BY_DEFAULT)
    shapes: list[tuple[Any, Any, Any]] = []
    for span in sorted(panel.spans, key=lambda span: span.what != STORING):
        row, colour = span.row, _colour(panel, span)
        if span.start == HELD:
            colour = pictures.role_colour(span.what) if lanes == 1 else ink(MUTED)
            axes.plot(first - thinnest * 3, row, "D", color=colour, markersize=3.2)
        elif span.stop >= first and span.start < last:
            start = max(span.start, first)
            stop = max(min(span.stop, last), start + thinnest)
            if span.what == STORING:  # each sample has a lane, since their storage overlaps
                lane = min(0.4 / lanes, 0.16)
                top = row + 0.06 + lane * (span.sample % lanes) + 0.08 * (lanes == 1)
                shapes.append((_box(start, stop, top, top + lane), to_rgba(colour, 0.5), "none"))
            elif span.what == WORKING:
                bottom = row + (0.02 if lanes > 1 else 0.1)
                shapes.append((_box(start, stop, row - 0.4, bottom), colour, "none"))
            else:
                back = span.what in GRADIENTS
                arrow = _arrow(start, stop, row, -0.38 if back else 0.38)
                shapes.append((arrow, ink(0) if back else colour, colour))
    if shapes:
        corners, faces, edges = zip(*shapes, strict=True)
        axes.add_collection(
            PolyCollection(corners, facecolors=faces, edgecolors=edges, linewidths=0.9)
        )


def _box(start: float, stop: float, top: float, bottom: float) -> list[tuple[float, float]]:
    return [(start, top), (stop, top), (stop, bottom), (start, bottom)]


def _arrow(start: float, stop: float, row: int, reach: float) -> list[tuple[float, float]]:
    """A box that points the way its signal goes: down the page forward, and up it backward."""
    corners = _box(start, stop, row - reach, row + reach * 0.35)
    return [*corners[:3], ((start + stop) / 2, row + reach), corners[3]]


def _write_values(axes: Axes, panel: Activity, window: TickRange) -> None:
    """Each value after its signal if there is room, or else before it, or not at all."""
    (first, last), (low, high) = window, axes.get_xlim()
    per_inch = (high - low) / width_of(axes)
    plate = {"fc": ink(0), "ec": "none", "pad": 0.4}  # or the row's line looks like a minus
    visible = (s for s in panel.spans if s.start == HELD or (s.stop > first and s.start < last))
    for row, spans in groupby(sorted(visible, key=lambda s: (s.row, s.start)), lambda s: s.row):
        free: float = first
        for span, following in pairwise([*spans, None]):
            assert span
            need, gap = (inches(span.value, SMALL * em()) + 0.06) * per_inch, 0.035 * per_inch
            before, free = span.start - free, span.stop
            if span.start == HELD:
                if need + 0.05 * per_inch > first - low:
                    continue
                x, side = first - 0.11 * per_inch, "right"
            elif (following.start if following else high) - span.stop >= need:
                x, side, free = span.stop + gap, "left", span.stop + need
            elif before >= need:
                x, side = span.start - gap, "right"
            else:
                continue
            if span.value and x < high:
                own = len(panel.samples) > 1 and span.start != HELD
                look: dict[str, Any] = {
                    "size": SMALL * em(),
                    "va": "center_baseline",
                    "bbox": plate,
                }
                colour = pictures.for_text(_colour(panel, span)) if own else ink()
                axes.text(x, row, span.value, ha=side, color=colour, **look)


def _mark_hazard(axes: Axes, panel: Activity) -> None:
    if not panel.hazard:
        return
    (tick, row, _), (low, high) = panel.hazard, axes.get_xlim()
    if low <= tick <= high:
        axes.axvspan(tick, high, color=ink(0), alpha=0.6, linewidth=0, zorder=2)  # never ran
        axes.axvline(tick, color=ALARM, linewidth=0.9, linestyle="--", zorder=4)
        if row is not None:
            axes.plot(tick, row, "X", color=ALARM, markersize=10, markeredgecolor=ink(0), zorder=5)
            axes.get_yticklabels()[row].set_color(ALARM)


def _key(panels: list[Activity]) -> list[Artist]:
    spans = [span for panel in panels for span in panel.spans]
    present, samples = {span.what for span in spans}, panels[0].samples

    def signal(name: str, colour: str, back: bool) -> Artist:
        outline = [(x, -y) for x, y in _arrow(-1, 1, 0, -1 if back else 1)]
        shape, face = Path(outline + outline[:1], closed=True), ink(0) if back else colour
        return Line2D([], [], ls="", marker=shape, ms=7, mec=colour, mfc=face, label=name)

    key: list[Artist] = []
    if len(samples) > 1:
        colours = defaultdict(list)
        for sample in samples:
            colours[pictures.sample_colour(sample)].append(f"{sample:,}")
        for colour, named in colours.items():
            listed = ", ".join(named[:2] + ["…"] * (len(named) > 2))
            key.append(Patch(color=colour, label=f"sample {listed}"))
        key += [signal("forward", ink(), False)]
        key += [signal("backward", ink(), True)] * (Role.BACKWARD in present)
    else:
        roles = [role for role in Role if role in present]
        key += [signal(r, pictures.role_colour(r), r.carries_gradient) for r in roles]
    key += [Patch(color=ink(MUTED), label=WORKING)] * (WORKING in present)
    key += [Line2D([], [], color=ink(MUTED), alpha=0.5, lw=2.5, label=STORING)] * (
        STORING in present
    )
    if any(span.start == HELD for span in spans):
        key.append(Line2D([], [], ls="", marker="D", ms=3.2, color=ink(MUTED), label="preloaded"))
    return key or [Patch(color=ink(0), label="not used in this run")]
