"""A sweep's plots: a figure's mean and spread over seeds, and the Pareto front against wires."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter, FuncFormatter, NullFormatter

from selfdual.views.pictures import MUTED, TEXT, em, ink, label, series_colour, wrapped
from selfdual.views.sheet import Sheet
from selfdual.views.spreads import Contest, Panel, label_of

MOST_LABELS = 18
LONGEST_LABEL = 70
MARKERS = "os^Dv<"
DASHES = ("-", "--", ":", "-.")


def draw(sheet: Sheet, parts: Sequence[Panel | Contest], y: str) -> None:
    """A plot of means for panels, and of the Pareto front for contests."""
    is_front = isinstance(parts[0], Contest)
    title = "Best trade-offs (grey: beaten)" if is_front else "Mean and range over seeds"
    names = [*dict.fromkeys(name for part in parts for name in _names(part))]
    keyed = (
        [_plain(name) for name in names[:MOST_LABELS]]
        if any(names) and (is_front or names[1:])
        else []
    )
    keyed += [f"and {len(names) - MOST_LABELS:,} more"] * (len(names) > MOST_LABELS)
    places, lines = (
        sheet.panels(len(parts), title, (3.6 + 1.4 * (len(parts) == 1), 2.6), key=keyed),
        dict[str, Any](),
    )
    for axes, part in zip(places, parts, strict=True):
        if axes is not places[0]:
            axes.sharey(places[0])
        if isinstance(part, Contest):
            _draw_front(axes, part, lines)
        else:
            _draw_panel(axes, part, lines)
        axes.set(ylabel=_plain(y), title=wrapped(_plain(part.title), 2.6, TEXT * em()))
        axes.grid(True)
    if keyed:
        handles = [*[*lines.values()][:MOST_LABELS], Line2D([], [], linestyle="")]
        sheet.legend(places[0], handles[: len(keyed)], keyed)


def _names(part: Panel | Contest) -> list[str]:
    """Of each line, or of each mark on the front."""
    if isinstance(part, Contest):
        return [
            label_of({key: part.spreads[i].settings[key] for key in part.keys}) for i in part.front
        ]
    return [
        label_of({k: v for k, v in each.settings.items() if k != part.x}) for each in part.spreads
    ]


def _draw_panel(axes: Axes, panel: Panel, lines: dict[str, Any]) -> None:
    given = [each.settings.get(panel.x) for each in panel.spreads]
    numeric = all(type(value) in (int, float) for value in given)
    ticks = list(dict.fromkeys(map(_plain, given)))
    series: dict[str, list[tuple[float, ...]]] = {}
    for value, each, name in zip(given, panel.spreads, _names(panel), strict=True):
        place: Any = value if numeric else ticks.index(_plain(value))
        series.setdefault(name, []).append((place, *each[1:]))
    for name, points in series.items():
        x, mean, low, high = np.array(sorted(points)).T
        style = _style(name, lines)
        (lines[name],) = axes.plot(x, mean, markersize=5, markerfacecolor="none", **style)
        axes.fill_between(x, low, high, color=style["color"], alpha=0.15, linewidth=0)
        axes.vlines(x, low, high, color=style["color"], alpha=0.5, linewidth=1)
    if numeric:
        _scale(axes, given)
    else:
        step = math.ceil(len(ticks) / MOST_LABELS)
        slant: dict[str, Any] = (
            {"rotation": 45, "ha": "right"} if len("  ".join(ticks)) > 36 else {}
        )
        axes.set_xticks(range(0, len(ticks), step), ticks[::step], **slant)
    axes.set_xlabel(_plain(panel.x))


def _draw_front(axes: Axes, contest: Contest, marks: dict[str, Any]) -> None:
    *_, spreads, wires, front = contest
    means = [each.mean for each in spreads]
    axes.plot(wires, means, ".", color=ink(0.4))
    steps = [wires[i] for i in front], [means[i] for i in front]
    axes.step(*steps, color=ink(MUTED), where="post", lw=1)
    for i, name in zip(front, _names(contest), strict=True):
        style = _style(name, marks)
        axes.vlines(wires[i], spreads[i].low, spreads[i].high, color=style["color"], lw=1)
        (marks[name],) = axes.plot(wires[i], means[i], linewidth=0, **style)
    _scale(axes, [each for each in wires if math.isfinite(each)])
    axes.xaxis.set_major_formatter(EngFormatter())
    axes.set_xlabel("wires")


def _style(name: str, drawn: Iterable[str]) -> dict[str, Any]:
    """A line looks the same in all panels."""
    n = [*drawn, name].index(name)
    marker, dashes = MARKERS[n % len(MARKERS)], DASHES[n % len(DASHES)]
    return {"color": series_colour(n), "marker": marker, "linestyle": dashes}


def _scale(axes: Axes, values: Sequence[Any]) -> None:
    """Logarithmic where the values span decades; 0 still has a place."""
    positive = [value for value in values if value > 0]
    if positive and max(positive) >= 30 * min(positive):
        if len(positive) == len(values):
            axes.set_xscale("log")
        else:
            axes.set_xscale("symlog", linthresh=10 ** math.floor(math.log10(min(positive))))
            axes.autoscale_view()
        axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,.10g}"))
        axes.xaxis.set_minor_formatter(NullFormatter())
    elif all(value == int(value) for value in values):
        axes.locator_params(axis="x", integer=True, nbins=6)


def _plain(value: Any) -> str:
    return label(value, LONGEST_LABEL)
