"""Folded timelines: rows for each layer's multipliers and buses, with time running to the right."""

from collections.abc import Sequence

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from selfdual.folding.passes import Wave
from selfdual.views import pictures
from selfdual.views.folded_activity import BUSES, EVALUATOR, MULTIPLIERS, Panel, Row, rows_of
from selfdual.views.pictures import FAINT, INK, MUTED, PALETTE, PAPER, Picture, inches, label
from selfdual.views.timeline import AXIS, EDGE, HEADING, MOST_ROWS, MOST_ROWS_EACH

COLOURS = {Wave.FORWARD: PALETTE[0], Wave.BACKWARD: PALETTE[1], Wave.UPDATE: PALETTE[2]}
BAR = -0.36, 0.72  # its top and height, in rows
LANES = {Wave.FORWARD: (-0.26, 0.2), Wave.BACKWARD: (0.06, 0.2)}  # of the buses
BELOW = 0.9  # inches, for the axis and the key


def timeline(network: str, panels: Sequence[Panel]) -> Picture:
    """One sample in each design, on one time axis."""
    most_rows = min(MOST_ROWS_EACH, MOST_ROWS // len(panels))
    with pictures.styled():
        return _figure(network, panels, [rows_of(panel, most_rows) for panel in panels])


def _figure(network: str, panels: Sequence[Panel], rows: list[list[Row]]) -> Picture:
    every = [row for own in rows for row in own]
    pitch = 0.24 if len(every) <= 24 else 0.16
    left = max((inches(_name(row)) for row in every), default=0) * 1.15 + 2 * EDGE  # in bold
    width = left + AXIS + 2 * EDGE
    top = height = sum(HEADING + pitch * (len(own) or 1) for own in rows) + BELOW
    figure, last = Picture(figsize=(width, height)), max(panel.period for panel in panels)
    for panel, own in zip(panels, rows, strict=True):
        shared = f"{panel.multipliers:,} multiplier{'s' * (panel.multipliers != 1)}"
        title = f"{label(network, 28)}, {panel.construction}: {shared}, {panel.period:,} ticks"
        figure.text(EDGE / width, (top - 0.26) / height, title, size=pictures.TITLE, weight="bold")
        top -= HEADING + (tall := pitch * (len(own) or 1))
        axes = figure.add_axes((left / width, top / height, AXIS / width, tall / height))
        _frame(axes, own, last)
        for place, row in enumerate(own):
            _draw_row(axes, row, place, last / 400)
        axes.axvline(panel.period, color=INK, linewidth=0.8, linestyle="--")
        axes.tick_params(labelbottom=panel is panels[-1])
    axes.set_xlabel("tick")
    figure.legend(handles=_key(every), loc="lower center", ncols=4, handlelength=1.5)
    return figure


def _name(row: Row) -> str:
    first, *others = row.layers
    layers = f"{label(first, 20)} to {label(others[-1], 20)}" if others else label(first, 32)
    return f"{layers}: {row.part}" if layers else row.part


def _frame(axes: Axes, rows: list[Row], last: int) -> None:
    axes.set(xlim=(0, last * 1.01), ylim=((len(rows) or 1) - 0.5, -0.5))
    axes.xaxis.set_major_locator(MaxNLocator(8, integer=True, steps=[1, 2, 5, 10]))
    axes.xaxis.set_major_formatter("{x:,.0f}")
    axes.set_yticks(range(len(rows)), [_name(row) for row in rows])
    axes.tick_params("y", length=0)
    axes.grid(axis="x", color=FAINT, linewidth=0.4)
    axes.set_axisbelow(True)
    axes.spines[["top", "right", "left"]].set_visible(False)
    for row, text in zip(rows, axes.get_yticklabels(), strict=True):
        text.set_fontweight("normal" if row.part == BUSES else "bold")


def _draw_row(axes: Axes, row: Row, place: int, thinnest: float) -> None:
    if row.part != BUSES:
        axes.axhspan(place - 0.46, place + 0.46, color=PAPER, linewidth=0, zorder=0)
    for wave in dict.fromkeys(span.wave for span in row.spans):
        top, height = LANES[wave] if row.part == BUSES else BAR
        bars = [(x.start, max(x.stop - x.start, thinnest)) for x in row.spans if x.wave is wave]
        colour = MUTED if row.part == EVALUATOR else COLOURS[wave]
        axes.broken_barh(bars, (place + top, height), color=colour, linewidth=0)


def _key(rows: list[Row]) -> list[Artist]:
    present = {(row.part, span.wave) for row in rows for span in row.spans}
    key: list[Artist] = []
    for wave, colour in COLOURS.items():
        if (MULTIPLIERS, wave) in present:
            key.append(Patch(color=colour, label=f"{wave.value} products"))
        if (BUSES, wave) in present:
            key.append(Line2D([], [], color=colour, lw=2.5, label=f"{wave.value} bus"))
    key += [Patch(color=MUTED, label="loss")] * ((EVALUATOR, Wave.BACKWARD) in present)
    return [*key, Line2D([], [], color=INK, lw=0.8, ls="--", label="next sample")]
