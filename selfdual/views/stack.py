"""Panels of named rows, one below another on one axis of ticks."""

from collections.abc import Sequence
from typing import NamedTuple

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from selfdual.views.pictures import (
    ALARM,
    FAINT,
    SHADED,
    TEXT,
    TITLE,
    em,
    inches,
    ink,
    label,
    wrapped,
)
from selfdual.views.recording import TickRange
from selfdual.views.sheet import Sheet, check_legible, key_height

MOST_ROWS, MOST_ROWS_EACH = 80, 48  # of a picture, and of one circuit in it
AXIS, EDGE, LINE, TICKS, LEAST_PITCH = 6.0, 0.06, 0.16, 0.26, 0.11  # inches, at our own font size
NAMES_SHARE, LEAST_NAME = 0.58, 6.0  # of the width, at most; and in points


class Rows(NamedTuple):
    title: str
    names: Sequence[str]
    shaded: Sequence[bool]
    alarm: str = ""


def most_rows(sheet: Sheet, panels: int) -> int:
    if not sheet.height:
        return MOST_ROWS
    return min(int((sheet.height / em() - 0.7 * panels - 0.6) / LEAST_PITCH), MOST_ROWS)


def stack(sheet: Sheet, panels: Sequence[Rows], key: Sequence[Artist], unit: str) -> list[Axes]:
    """Each panel's rows are numbered from 0, downward."""
    scale, rows = em(), sum(len(panel.names) or 1 for panel in panels)
    widest = max((_inches(panel, TEXT * scale) for panel in panels), default=0)
    width = sheet.width or widest + 0.3 + AXIS * scale
    titles = [wrapped(each.title, width - 2 * EDGE, TITLE * scale, "bold") for each in panels]
    alarms = [wrapped(each.alarm, width - 2 * EDGE, TEXT * scale) for each in panels]
    lines = sum(len(text.splitlines()) for text in (*titles, *alarms))
    unit = wrapped(unit, (1 - NAMES_SHARE) * width, TEXT * scale)
    others = scale * (LINE * (lines + len(unit.splitlines())) + (TICKS + 2 * EDGE) * len(panels))
    others += key_height([str(each.get_label()) for each in key], width) + EDGE
    pitch = scale * (0.26 if rows <= 16 and width > 5 else 0.19 if rows <= 45 else 0.15)
    pitch = max((sheet.height - others) / rows, 0.01) if sheet.height else pitch
    room = NAMES_SHARE * width
    points = min(TEXT * scale * min(room / (widest or 1), 1), 65 * pitch)
    points = max(points, min(LEAST_NAME, TEXT * scale, 65 * pitch))
    check_legible(points)
    panels = [_shortened(panel, room, points) for panel in panels]
    left = max(_inches(panel, points) for panel in panels) + 2.5 * EDGE

    sheet.open(width, others + pitch * rows)
    found, top = list[Axes](), 0.0
    for panel, title, alarm in zip(panels, titles, alarms, strict=True):
        sheet.text(EDGE, top := top + EDGE * scale, title, size=TITLE * scale, weight="bold")
        top += LINE * scale * len(title.splitlines())
        if alarm:
            sheet.text(EDGE, top, alarm, color=ALARM)
        top += scale * (LINE * len(alarm.splitlines()) + EDGE)
        tall, shared = pitch * (len(panel.names) or 1), found[0] if found else None
        found.append(sheet.axes(left, top, width - left - 2 * EDGE, tall, sharex=shared))
        _frame(found[-1], panel, points)
        top += tall + TICKS * scale
    found[-1].set_xlabel(unit)
    sheet.key(key)
    return found


def width_of(axes: Axes) -> float:
    """In inches."""
    return float(axes.get_window_extent().width / axes.figure.dpi)


def mark_ticks(axes: Axes, window: TickRange) -> None:
    first, last = window
    most = int(width_of(axes) / (inches(f"{last:,}", TEXT * em()) + 0.2))
    ticks = MaxNLocator(max(min(most, 16), 1), integer=True, steps=[1, 2, 5, 10], min_n_ticks=1)
    marked = [int(tick) for tick in ticks.tick_values(first, last) if first <= tick <= last]
    axes.set_xticks(marked, [f"{tick:,}" for tick in marked])


def _inches(panel: Rows, points: float) -> float:
    rows = zip(panel.names, panel.shaded, strict=True)
    return max((inches(name, points, _weight(shaded)) for name, shaded in rows), default=0) * 1.04


def _weight(shaded: bool) -> str:
    return "bold" if shaded else "normal"


def _shortened(panel: Rows, room: float, points: float) -> Rows:
    most = max(map(len, panel.names), default=0)
    while most > 8 and _inches(panel, points) > 1.01 * room:
        most -= 1
        panel = panel._replace(names=[label(name, most) for name in panel.names])
    return panel


def _frame(axes: Axes, panel: Rows, points: float) -> None:
    axes.set_ylim((len(panel.names) or 1) - 0.5, -0.5)
    axes.set_yticks(range(len(panel.names)), panel.names, size=points)
    axes.tick_params("y", length=0)
    axes.minorticks_off()
    axes.grid(False)
    axes.grid(axis="x", color=ink(FAINT), linewidth=0.4)
    axes.set_axisbelow(True)
    axes.spines[["top", "right", "left"]].set_visible(False)
    for row, (text, shaded) in enumerate(zip(axes.get_yticklabels(), panel.shaded, strict=True)):
        text.set_fontweight(_weight(shaded))
        if shaded:
            axes.axhspan(row - 0.46, row + 0.46, color=ink(SHADED), linewidth=0, zorder=0)
        else:
            axes.axhline(row, color=ink(FAINT), linewidth=0.4, zorder=0.4)
