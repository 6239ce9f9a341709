"""Pictures of circuits and runs. matplotlib is imported only when one is drawn."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from selfdual.files import FilePath
from selfdual.views.destinations import check_destination
from selfdual.views.folded_activity import Panel
from selfdual.views.recording import Patterns, Recording, TickRange
from selfdual.wiring.circuit import Circuit

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def schematic(circuits: Iterable[Circuit], path: FilePath | None) -> Figure:
    """One below another."""
    from selfdual.views import diagram, schematic

    check_destination(path, "plot")
    return schematic.schematic(list(map(diagram.diagram, circuits))).saved(path)


def timeline(
    title: str,
    recordings: Iterable[Recording],
    path: FilePath | None,
    signals: Patterns,
    ticks: TickRange | None = None,
) -> Figure:
    """All on one time axis."""
    from selfdual.views.timeline import choices, timeline

    check_destination(path, "plot")
    return timeline(title, [choices(each, signals, ticks) for each in recordings]).saved(path)


def folded_timeline(title: str, panels: Sequence[Panel], path: FilePath | None) -> Figure:
    """One sample in each folded design."""
    from selfdual.views.folded_timeline import timeline

    check_destination(path, "plot")
    return timeline(title, panels).saved(path)
