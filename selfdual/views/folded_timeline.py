"""Folded timelines: rows for each layer's multipliers and buses, with time running to the right."""

from collections.abc import Sequence

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from selfdual.folding.passes import Wave
from selfdual.views.folded_activity import BUSES, EVALUATOR, MULTIPLIERS, Panel, Row, rows_of
from selfdual.views.pictures import MUTED, PALETTE, ink, label
from selfdual.views.sheet import Sheet
from selfdual.views.stack import MOST_ROWS_EACH, Rows, mark_ticks, most_rows, stack

COLOURS = {Wave.FORWARD: PALETTE[0], Wave.BACKWARD: PALETTE[1], Wave.UPDATE: PALETTE[2]}
BAR = -0.36, 0.72  # its top and height, in rows
LANES = {Wave.FORWARD: (-0.26, 0.2), Wave.BACKWARD: (0.06, 0.2)}  # of the buses


def draw(sheet: Sheet, network: str, panels: Sequence[Panel]) -> None:
    """One sample in each design, on one time axis."""
    most = min(MOST_ROWS_EACH, max(most_rows(sheet, len(panels)) // len(panels), 4))
    rows, last = [rows_of(panel, most) for panel in panels], max(each.period for each in panels)
    named = [
        Rows(_title(network, panel), [*map(_name, own)], [row.part != BUSES for row in own])
        for panel, own in zip(panels, rows, strict=True)
    ]
    drawn = stack(sheet, named, _key([row for own in rows for row in own]), "tick")
    for axes, panel, own in zip(drawn, panels, rows, strict=True):
        mark_ticks(axes, (0, last))
        axes.set_xlim(0, last * 1.04)
        for place, row in enumerate(own):
            _draw_row(axes, row, place, last / 400)
        axes.axvline(panel.period, color=ink(), linewidth=0.8, linestyle="--")


def _title(network: str, panel: Panel) -> str:
    shared = f"{panel.multipliers:,} multiplier{'s' * (panel.multipliers != 1)}"
    return f"{label(network)}, {panel.construction}: {shared}, {panel.period:,} ticks"


def _name(row: Row) -> str:
    first, *others = row.layers
    layers = f"{label(first, 20)} to {label(others[-1], 20)}" if others else label(first, 32)
    return f"{layers}: {row.part}" if layers else row.part


def _draw_row(axes: Axes, row: Row, place: int, thinnest: float) -> None:
    for wave in dict.fromkeys(span.wave for span in row.spans):
        top, height = LANES[wave] if row.part == BUSES else BAR
        bars = [(x.start, max(x.stop - x.start, thinnest)) for x in row.spans if x.wave is wave]
        colour = ink(MUTED) if row.part == EVALUATOR else COLOURS[wave]
        axes.broken_barh(bars, (place + top, height), color=colour, linewidth=0)


def _key(rows: list[Row]) -> list[Artist]:
    present = {(row.part, span.wave) for row in rows for span in row.spans}
    key: list[Artist] = []
    for wave, colour in COLOURS.items():
        if (MULTIPLIERS, wave) in present:
            key.append(Patch(color=colour, label=f"{wave.value} products"))
        if (BUSES, wave) in present:
            key.append(Line2D([], [], color=colour, lw=2.5, label=f"{wave.value} bus"))
    key += [Patch(color=ink(MUTED), label="loss")] * ((EVALUATOR, Wave.BACKWARD) in present)
    return [*key, Line2D([], [], color=ink(), lw=0.8, ls="--", label="next sample")]
