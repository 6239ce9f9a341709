"""The learning curve."""

from collections.abc import Mapping, Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter

from selfdual.views.pictures import label, series_colour
from selfdual.views.sheet import Sheet

LINES = {"train_": "training", "test_": "held out"}
FEW_POINTS = 12

type History = Sequence[Mapping[str, float]]


def draw(sheet: Sheet, history: History, title: str) -> None:
    """A panel for the loss and one for each metric."""
    names = [key.removeprefix("train_") for key in history[-1] if key.startswith("train_")]
    panels = sheet.panels(len(names), label(title, 120), (3.4, 2.3))
    for axes, name in zip(panels, names, strict=True):
        _panel(axes, history, name)
    panels[0].legend()


def _panel(axes: Axes, history: History, name: str) -> None:
    drawn: list[float] = []
    for number, (prefix, rows) in enumerate(LINES.items()):
        if points := {p["epoch"]: p[prefix + name] for p in history if prefix + name in p}:
            look: dict[str, Any] = {
                "color": series_colour(number),
                "marker": "o" * (len(points) <= FEW_POINTS),
            }
            axes.plot([*points], [*points.values()], label=rows, **look)
            drawn += points.values()
    if name == "loss" and 0 < 10 * min(drawn) < max(drawn):
        axes.set_yscale("log")
        axes.yaxis.set_major_locator(
            LogLocator(subs=(1, 3) if max(drawn) < 1e3 * min(drawn) else (1,))
        )
        axes.yaxis.set_major_formatter("{x:g}")
        axes.yaxis.set_minor_formatter(NullFormatter())
    axes.set(xlabel="epoch", ylabel=label(name))
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
    axes.grid(True)
