"""All that a circuit costs, as one value."""

from dataclasses import dataclass

from selfdual.costs.counts import count
from selfdual.costs.usage import parameter_links, utilisation
from selfdual.costs.widths import arithmetic_units, operations, wires
from selfdual.hardware.settings import Hardware
from selfdual.timing.critical import CriticalPath, Hop
from selfdual.timing.hazards import Overlap
from selfdual.timing.schedule import Schedule
from selfdual.timing.storage import stored, stored_bits
from selfdual.wiring.formats import SignalFormats


@dataclass(frozen=True)
class Cost:
    """One construction's figures. Those of a stream are None if no interval is safe."""

    links: int
    links_by_role: dict[str, int]
    links_by_layer: dict[str, int]
    links_saved: int | None  # by pruning
    parameter_link_share: float
    wires: int
    elements: int
    elements_by_kind: dict[str, int]
    elements_by_layer: dict[str, int]
    operations: int
    units: int
    units_by_kind: dict[str, int]
    stored_values: int
    stored_parameters: int
    stored_bits: int
    forward_ticks: int
    round_trip_ticks: int
    critical_path_links: int
    critical_path: list[Hop]  # its first MOST_HOPS_NAMED
    least_interval: int | None
    samples_per_1000_ticks: float | None
    stored_values_at_interval: int | None
    stored_bits_at_interval: int | None
    depth_at_interval: int | None
    link_utilisation: float | None
    element_utilisation: float | None
    gradient_error: float | None = None  # this and the next three come from a run, if there was one
    gradient_angle: float | None = None  # in degrees to the true one, if it is approximate
    hardware_error: float | None = None  # of the gradient in fixed point or with imperfections
    engine: str | None = None


def cost_of(ticks: Schedule, path: CriticalPath, hardware: Hardware, whole: int | None) -> Cost:
    """`whole` are the links before pruning."""
    circuit, storage = ticks.circuit, stored(ticks)
    counts = count(circuit)
    least = Overlap(ticks, hardware).least_interval()
    streaming = stored(ticks, least) if least else None
    link_share, element_share = utilisation(ticks, least) if least else (None, None)
    formats, units = SignalFormats(circuit, hardware.numbers), arithmetic_units(circuit)
    return Cost(
        links=counts.links,
        links_by_role=counts.links_by_role,
        links_by_layer=counts.links_by_layer,
        links_saved=whole and whole - counts.links,
        parameter_link_share=parameter_links(ticks) / counts.links,
        wires=wires(circuit, hardware.numbers),
        elements=counts.elements,
        elements_by_kind=counts.elements_by_kind,
        elements_by_layer=counts.elements_by_layer,
        operations=operations(circuit, circuit.arrays),
        units=sum(units.values()),
        units_by_kind=units,
        stored_values=storage.values,
        stored_parameters=storage.parameters,
        stored_bits=stored_bits(ticks, formats),
        forward_ticks=ticks.forward_ticks,
        round_trip_ticks=ticks.ticks,
        critical_path_links=path.links,
        critical_path=path.hops,
        least_interval=least,
        samples_per_1000_ticks=least and 1000 / least,
        stored_values_at_interval=streaming and streaming.values,
        stored_bits_at_interval=least and stored_bits(ticks, formats, least),
        depth_at_interval=streaming and streaming.depth,
        link_utilisation=link_share,
        element_utilisation=element_share,
    )
