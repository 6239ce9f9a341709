"""Bar charts of what circuits cost."""

from collections.abc import Mapping
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from selfdual.costs.counts import TWO_WAY
from selfdual.views import pictures
from selfdual.views.pictures import ROLE_COLOURS, Picture, inches, label, role_colour
from selfdual.views.tables import shown

MOST_BARS, LONGEST_NAME = 10, 32
WIDTH = 3.9  # inches
BAR_COLOUR = "#7d8fa8"

# By its name, each bar's length, or the lengths of its parts by role.
type Bars = Mapping[str, int | Mapping[str, int] | None]


def charts(titled: Mapping[str, Bars]) -> list[Figure]:
    """A chart for each title, all with their bars in line."""
    names = (label(name, LONGEST_NAME) for bars in titled.values() for name in _shown_names(bars))
    left, figures = (
        max((inches(name, pictures.TEXT) for name in names), default=0) + 0.1,
        list[Figure](),
    )
    with pictures.styled():
        for title, bars in titled.items():
            stacked = any(isinstance(bar, Mapping) and len(bar) > 1 for bar in bars.values())
            below, tall = 0.38 * stacked, 0.25 * max(len(_shown_names(bars)), 1)
            height = below + tall + 0.26
            figures.append(figure := Picture(figsize=(WIDTH, height)))
            box = left / WIDTH, below / height, 1 - left / WIDTH, tall / height
            _chart(figure.add_axes(box), title, bars, stacked)
    return figures


def _parts(bar: int | Mapping[str, int] | None) -> Mapping[str, int]:
    return bar if isinstance(bar, Mapping) else {"": bar or 0}


def _shown_names(bars: Bars) -> list[str]:
    largest = set(sorted(bars, key=lambda name: -sum(_parts(bars[name]).values()))[:MOST_BARS])
    return [name for name in bars if name in largest]


def _chart(axes: Axes, title: str, bars: Bars, stacked: bool) -> None:
    parts = {name: _parts(bars[name]) for name in _shown_names(bars)}
    longest = max([1, *(sum(each.values()) for each in parts.values())])
    for row, (name, lengths) in enumerate(parts.items()):
        left = 0
        for role, length in lengths.items():
            axes.barh(row, length, 0.68, left, color=role_colour(role) if role else BAR_COLOUR)
            left += length
        total = "none" if bars[name] is None else shown(left)
        axes.text(left + longest * 0.025, row, total, va="center_baseline")
    title += f" (largest {MOST_BARS})" * (len(parts) < len(bars))
    axes.set_title(title, loc="left", size=pictures.TITLE, weight="bold")
    axes.set_yticks(range(len(parts)), [label(name, LONGEST_NAME) for name in parts])
    axes.set(xticks=[], xlim=(0, longest * (1.08 + inches(shown(longest), pictures.TEXT) * 0.55)))
    axes.set_ylim(max(len(parts), 1) - 0.5, -0.5)
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    if stacked:
        roles = [
            role
            for role in (TWO_WAY, *ROLE_COLOURS)
            if any(role in each for each in parts.values())
        ]
        key = [Patch(color=role_colour(role), label=role) for role in roles]
        tight: dict[str, Any] = {"columnspacing": 0.9, "handlelength": 0.9, "borderaxespad": 0}
        axes.figure.legend(handles=key, ncols=4, loc="lower right", **tight)
