"""Pictures of circuits and comparisons. matplotlib is imported only when one is drawn."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from selfdual.api.networks import Network, chip_of
from selfdual.api.simulation import HazardError, simulate
from selfdual.files import FilePath
from selfdual.timing.schedule import schedule
from selfdual.views.destinations import check_destination
from selfdual.views.recording import Patterns, Recording
from selfdual.wiring.circuit import Circuit

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from selfdual.api.comparison import Comparison


MOST_LINKS_WITH_VALUES = 120


def schematic(
    network: Network | Circuit, path: FilePath | None = None, *, construction: str | None = None
) -> Figure:
    """Draw every element and link of a small circuit, or the layers of a large one.

    `path` is a .png, .svg or .pdf file to save it in.
    """
    from selfdual.views import diagram, schematic

    check_destination(path, "plot")
    drawn = diagram.diagram(chip_of(network, {"construction": construction}).circuit)
    return schematic.schematic([drawn]).saved(path)


def comparison_schematic(comparison: Comparison, path: FilePath | None = None) -> Figure:
    """Each construction's circuit, one below another."""
    from selfdual.views import diagram, schematic

    check_destination(path, "plot")
    drawn = [diagram.diagram(comparison.circuit(name)) for name in comparison.constructions]
    return schematic.schematic(drawn).saved(path)


def comparison_timeline(
    comparison: Comparison, path: FilePath | None = None, *, signals: Patterns = ()
) -> Figure:
    """One sample in each construction, on one time axis."""
    from selfdual.views.timeline import choices, timeline

    check_destination(path, "plot")
    drawn = [choices(recording, signals) for recording in recordings(comparison)]
    return timeline(comparison.network.name, drawn).saved(path)


def comparison_report(comparison: Comparison, path: FilePath) -> None:
    """Write one offline HTML page with the costs, charts, schematics and timeline."""
    from selfdual.api import reports

    check_destination(path, "report")
    reports.comparison_report(comparison, recordings(comparison), path)


def recordings(comparison: Comparison) -> Iterator[Recording]:
    """One sample through each circuit. A large one shows no values, so its ticks are enough."""
    for name in comparison.constructions:
        circuit, hardware = comparison.circuit(name), comparison.hardware
        if circuit.links > MOST_LINKS_WITH_VALUES and not hardware.delay.turnaround:
            yield Recording(schedule(circuit, hardware.delay))
            continue
        try:
            yield simulate(circuit, hardware=hardware, seed=comparison.seed).recording
        except HazardError as error:
            assert error.run
            yield error.run.recording
