"""The sizes of each layer's values, against what its formats hold."""

from collections.abc import Sequence

from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from selfdual.training.ranges import Range
from selfdual.views.pictures import ALARM, TEXT, em, ink, label, series_colour
from selfdual.views.sheet import Sheet
from selfdual.views.stack import MOST_ROWS, Rows, stack, width_of

RAISED = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


def draw(sheet: Sheet, ranges: Sequence[Range], title: str) -> None:
    title += f" (the first {MOST_ROWS} of {len(ranges):,})" * (len(ranges) > MOST_ROWS)
    ranges, band = ranges[:MOST_ROWS], ink(0.25, series_colour(0))
    names = [f"{label(each.layer, 30)} {each.quantity}" for each in ranges]
    key = [
        *[Patch(color=band, label="the format")] * any(each.format for each in ranges),
        Line2D([], [], color=ink(), marker="o", markersize=3, label="the values"),
        *[Line2D([], [], color=ALARM, label="too large")] * any(each.overflows for each in ranges),
    ]
    (axes,) = stack(sheet, [Rows(title, names, [False] * len(names))], key, "size")
    ends: list[float] = []
    for row, each in enumerate(ranges):
        low, middle, high = each.powers
        colour = ALARM if each.overflows else ink()
        axes.plot([low, middle, high], [row] * 3, "o-", color=colour, markersize=3, markevery=[1])
        ends += low, high
        if form := each.format:
            axes.barh(row, form.bits - 1, 0.7, -form.fraction, color=band)
            ends += -form.fraction, form.bits - 1 - form.fraction
    axes.set_xlim(min(ends, default=0) - 1, max(ends, default=0) + 1)
    most = max(int(width_of(axes) * 72 / (4.5 * TEXT * em())), 2)
    axes.xaxis.set_major_locator(MaxNLocator(most, integer=True, steps=[1, 2, 4, 8, 10]))
    axes.xaxis.set_major_formatter(lambda x, _: "2" + f"{x:.0f}".translate(RAISED) if x else "1")
