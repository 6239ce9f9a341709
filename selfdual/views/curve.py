"""The learning curve."""

from collections.abc import Mapping, Sequence

from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from selfdual.views.pictures import FAINT, PALETTE, TITLE, Picture, label, styled

LINES = {"train_": "training", "test_": "held out"}
FEW_POINTS = 12

type History = Sequence[Mapping[str, float]]


def learning_curve(history: History, title: str) -> Picture:
    """A panel for the loss and one for each metric."""
    names = [key.removeprefix("train_") for key in history[-1] if key.startswith("train_")]
    with styled():
        picture = Picture(figsize=(3.6 * len(names), 3), layout="constrained")
        picture.suptitle(label(title, 90), fontsize=TITLE)
        for place, name in enumerate(names, start=1):
            _panel(picture.add_subplot(1, len(names), place), history, name)
        picture.axes[0].legend()
    return picture


def _panel(axes: Axes, history: History, name: str) -> None:
    drawn: list[float] = []
    for (prefix, rows), colour in zip(LINES.items(), PALETTE, strict=False):
        if points := {p["epoch"]: p[prefix + name] for p in history if prefix + name in p}:
            marker = "o" * (len(points) <= FEW_POINTS)
            axes.plot([*points], [*points.values()], label=rows, color=colour, marker=marker)
            drawn += points.values()
    if name == "loss" and 0 < 10 * min(drawn) < max(drawn):
        axes.set_yscale("log")
    axes.set(xlabel="epoch", ylabel=label(name))
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(color=FAINT, linewidth=0.5)
