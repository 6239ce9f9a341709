"""`compare`: what each construction costs, from circuits that are built and run."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from selfdual.api.checking import Trial, flat_gradient
from selfdual.api.networks import Network, load, wire
from selfdual.api.second_order import wire_twice
from selfdual.api.showing import comparison_report, comparison_schematic, comparison_timeline
from selfdual.errors import InputError, listing
from selfdual.files import FilePath, replacing
from selfdual.hardware.settings import Hardware, HardwareSource
from selfdual.netlist.netlist import Netlist
from selfdual.rules.checker import TOLERANCE
from selfdual.rules.rule import Rule
from selfdual.timing.hazards import Overlap
from selfdual.timing.storage import stored, stored_bits
from selfdual.timing.usage import Hop, critical_inlets, hop, parameter_links, utilisation
from selfdual.training.trained import converted, recipe_of
from selfdual.views.destinations import check_destination
from selfdual.views.tables import Block, Printable, Table
from selfdual.wiring.circuit import Circuit
from selfdual.wiring.constructions import CONSTRUCTIONS, PLAIN, check_construction
from selfdual.wiring.counts import count
from selfdual.wiring.pruning import Pruning
from selfdual.wiring.second_order import SELF_DUAL_REFUSAL, TWICE_DUAL, check_twice_dual
from selfdual.wiring.widths import arithmetic_units, operations, signal_bits, wires

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_HOPS_NAMED = 1000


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
    stored_values_at_interval: int | None
    stored_bits_at_interval: int | None
    depth_at_interval: int | None
    link_utilisation: float | None
    element_utilisation: float | None
    gradient_error: float
    hardware_error: float | None  # of the gradient in fixed point or with imperfections
    engine: str


SUMMARY = {
    "links": "links",
    "links_saved": "links saved by pruning",
    "parameter_link_share": "share of links for parameters",
    "wires": "wires (bits and strobes)",
    "elements": "elements",
    "units": "arithmetic units",
    "operations": "operations per sample",
    "stored_values": "stored values",
    "stored_parameters": "  of them parameters",
    "stored_bits": "stored bits",
    "forward_ticks": "forward ticks",
    "round_trip_ticks": "round-trip ticks",
    "critical_path_links": "links on the critical path",
    "least_interval": "least safe interval",
    "stored_values_at_interval": "  stored values at it",
    "depth_at_interval": "  deepest register",
    "link_utilisation": "  link utilisation",
    "element_utilisation": "  element utilisation",
    "gradient_error": "gradient error",
    "hardware_error": "gradient's deviation on this hardware",
    "engine": "engine",
}
BREAKDOWNS = {"links": "links_by_role", "elements": "elements_by_kind", "units": "units_by_kind"}


@dataclass(frozen=True, repr=False)
class Comparison(Printable):
    """`comparison["loaded"].links` is one figure."""

    network: Netlist
    hardware: Hardware
    seed: int
    prune: bool | Pruning
    order: int
    constructions: dict[str, Cost]
    notes: tuple[str, ...]

    def __getitem__(self, construction: str) -> Cost:
        return self.constructions[construction]

    @property
    def passed(self) -> bool:
        """Whether every circuit's gradient agrees with finite differences."""
        return all(cost.gradient_error <= TOLERANCE for cost in self.constructions.values())

    def circuit(self, construction: str) -> Circuit:
        """The circuit that was counted, wired again."""
        return _wire(self.network, construction, self.prune, self.order)

    def table(self) -> Table:
        rows: list[Sequence[Any]] = []
        for field, label in SUMMARY.items():
            figures = [getattr(cost, field) for cost in self.constructions.values()]
            if field == "least_interval" or any(figure is not None for figure in figures):
                rows.append((label, *figures))
            if field in BREAKDOWNS:
                rows += [(f"  {key}", *row) for key, row in self._breakdown(BREAKDOWNS[field])]
        return Table(("", *self.constructions), rows)

    def layer_table(self) -> Table:
        rows = [
            (layer, what, *figures)
            for what in ("links", "elements")
            for layer, figures in self._breakdown(f"{what}_by_layer")
            if any(figures)
        ]
        return Table(("layer", "", *self.constructions), rows)

    def to_csv(self, path: FilePath) -> None:
        """All figures, per-layer ones included, with a column for each construction."""
        check_destination(path, "table")
        rows: list[Sequence[Any]] = []
        for field, example in vars(next(iter(self.constructions.values()))).items():
            if isinstance(example, dict):
                rows += [(field, key, *figures) for key, figures in self._breakdown(field)]
            elif not isinstance(example, list):
                rows.append((field, "", *(getattr(c, field) for c in self.constructions.values())))
        with replacing(path) as scratch:
            scratch.write_text(Table(("figure", "part", *self.constructions), rows).csv(), "utf-8")

    def report(self, path: FilePath) -> None:
        """Write one offline HTML file with the costs, pictures and settings."""
        comparison_report(self, path)

    def timeline(self, path: FilePath | None = None, *, signals: Sequence[str] = ()) -> Figure:
        """All constructions on one time axis. `signals` chooses links by name pattern."""
        return comparison_timeline(self, path, signals=signals)

    def schematic(self, path: FilePath | None = None) -> Figure:
        return comparison_schematic(self, path)

    def to_json(self) -> dict[str, Any]:
        costs = {
            name: asdict(cost) | {"critical_path": [each._asdict() for each in cost.critical_path]}
            for name, cost in self.constructions.items()
        }
        found = {"network": self.network.name, "passed": self.passed, "constructions": costs}
        return found | {"notes": list(self.notes)}

    def blocks(self) -> list[Block]:
        aim = "trainable" if self.order == 1 else "give second derivatives"
        numbers = ", ".join(dict.fromkeys(map(str, self.hardware.numbers.formats.values())))
        title = f"What it costs to make {self.network.name} {aim}, in {numbers or 'float64'}"
        return [title, self.table(), *self.notes]

    def _breakdown(self, field: str) -> list[tuple[str, list[int | None]]]:
        parts = [getattr(cost, field) for cost in self.constructions.values()]
        keys = dict.fromkeys(key for part in parts for key in part)
        return [(key, [part.get(key) for part in parts]) for key in keys]


def compare(
    network: Network,
    *,
    constructions: str | Sequence[str] = (),
    order: int = 1,
    prune: bool | Pruning | None = None,
    hardware: HardwareSource = None,
    engine: str = "auto",
    seed: int | None = None,
) -> Comparison:
    """Wire a network in each construction, run a random sample through it, and count.

    Each circuit's gradient is checked against finite differences, in float64.

    Args:
        constructions: names, or "all" to add the rivals to the usual three.
        order: 2 for the twice-dual circuits, which give second derivatives.
    """
    names = constructions_for(constructions, order, prune or False)
    netlist, notes = load(network, seed=seed or 0), [SELF_DUAL_REFUSAL] * (order - 1)
    chip = recipe_of(netlist).with_chip({"prune": prune, "hardware": hardware, "seed": seed})
    hardware, seed = chip.hardware, chip.seed
    prune = order == 1 and (prune or chip.pruning == Pruning() or chip.pruning or False)
    trial, costs = None, {}
    for name in names:
        whole = wire(netlist, name, prune=False).links if prune else None
        circuit = _wire(netlist, name, prune, order)
        trial = trial if trial and order == 1 else Trial(circuit, seed)
        costs[name] = _cost(circuit, whole, trial, hardware, engine)
        del circuit  # only one is in memory at a time
    assert trial
    verdict = _verdict(netlist, costs, trial)
    return Comparison(
        netlist, hardware, seed, prune, order, costs, (verdict, *notes, *netlist.notes)
    )


def constructions_for(
    constructions: str | Sequence[str] = (), order: int = 1, prune: bool | Pruning = False
) -> list[str]:
    """The constructions that `compare` builds for these arguments, if it can."""
    if order not in (1, 2) or (order == 2 and prune):
        raise InputError("The order must be 1 or 2, and only circuits of order 1 can be pruned.")
    names = [constructions] if isinstance(constructions, str) else list(constructions)
    if names in ([], ["all"]):
        return [n for n in (CONSTRUCTIONS if names else PLAIN) if order == 1 or n in TWICE_DUAL]
    for name in names:
        (check_construction if order == 1 else check_twice_dual)(name)
    return names


def _verdict(netlist: Netlist, costs: dict[str, Cost], trial: Trial) -> str:
    if wrong := [name for name, cost in costs.items() if not cost.gradient_error <= TOLERANCE]:
        if not np.isfinite(trial.differences.outputs).all():
            return (
                "THE GRADIENT CANNOT BE CHECKED: the outputs are not finite on a random sample. "
                "A value overflows, or leaves its element's domain."
            )
        return f"THE GRADIENT IS WRONG in: {', '.join(wrong)}. `check` tests each rule."
    verdict = f"Each gradient agrees with finite differences, taken {trial.method}."
    rules = (group.part for group in netlist.groups if isinstance(group.part, Rule))
    if approximate := dict.fromkeys(rule.name for rule in rules if rule.approximate):
        verdict += f" Approximate rules were taken at their word: {listing(approximate)}."
    return verdict


def _wire(netlist: Netlist, construction: str, prune: bool | Pruning, order: int) -> Circuit:
    if order == 1:
        return wire(netlist, construction, prune)
    return wire_twice(converted(netlist, Netlist), construction)  # squared error, as at order 1


def _cost(
    circuit: Circuit, whole: int | None, trial: Trial, hardware: Hardware, engine: str
) -> Cost:
    run, counts, deviation = trial.run(circuit, hardware.ideal(), engine), count(circuit), None
    if not hardware.is_ideal:
        exact, real = flat_gradient(run), flat_gradient(trial.run(circuit, hardware, engine))
        deviation = float(np.linalg.norm(real - exact) / (np.linalg.norm(exact) or 1))
    ticks, storage = run.trace.schedule, run.trace.stored
    least, path = Overlap(ticks, hardware).least_interval(), critical_inlets(ticks)
    streaming = stored(ticks, least) if least else None
    link_share, element_share = utilisation(ticks, least) if least else (None, None)
    bits, units = signal_bits(circuit, hardware.numbers), arithmetic_units(circuit.banks)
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
        operations=operations(circuit.banks),
        units=sum(units.values()),
        units_by_kind=units,
        stored_values=storage.values,
        stored_parameters=storage.parameters,
        stored_bits=stored_bits(ticks, bits),
        forward_ticks=ticks.forward_ticks,
        round_trip_ticks=ticks.ticks,
        critical_path_links=len(path),
        critical_path=[hop(ticks, inlet) for inlet in path[:MOST_HOPS_NAMED]],
        least_interval=least,
        stored_values_at_interval=streaming and streaming.values,
        stored_bits_at_interval=least and stored_bits(ticks, bits, least),
        depth_at_interval=streaming and streaming.depth,
        link_utilisation=link_share,
        element_utilisation=element_share,
        gradient_error=trial.error(run),
        hardware_error=deviation,
        engine=run.engine,
    )
