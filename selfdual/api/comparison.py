"""`compare`: what each construction costs, from circuits that are run or only counted."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from selfdual.api.checking import Trial, flat_gradient
from selfdual.api.folded_comparison import FoldedComparison, compare_folded
from selfdual.api.networks import Network, load, wire
from selfdual.api.second_order import wire_twice
from selfdual.api.simulation import HazardError, simulate
from selfdual.costs.cost import Cost, cost_of
from selfdual.counting.counted import CostCounter, is_large
from selfdual.errors import InputError, listing
from selfdual.files import FilePath, replacing
from selfdual.folding.settings import FOLDED, Folding
from selfdual.hardware.settings import Hardware, HardwareSource
from selfdual.netlist.limits import most_links
from selfdual.netlist.netlist import Netlist
from selfdual.rules.checker import TOLERANCE
from selfdual.rules.rule import Rule
from selfdual.timing.critical import critical_path
from selfdual.timing.schedule import Schedule, schedule
from selfdual.training.losses import LossSource
from selfdual.training.settings import TrainingOptions
from selfdual.training.trained import converted, recipe_of
from selfdual.views import cost_tables, drawing
from selfdual.views.destinations import check_destination
from selfdual.views.recording import Recording
from selfdual.views.tables import Block, Printable, Table
from selfdual.wiring.circuit import Circuit
from selfdual.wiring.constructions import CONSTRUCTIONS, PLAIN, check_construction
from selfdual.wiring.pruning import Pruning
from selfdual.wiring.second_order import SELF_DUAL_REFUSAL, TWICE_DUAL, check_twice_dual

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_LINKS_WITH_VALUES = 120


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
    samples: dict[str, Schedule]  # of each circuit, if they were counted and not run

    def __getitem__(self, construction: str) -> Cost:
        return self.constructions[construction]

    @property
    def passed(self) -> bool:
        """False if a circuit was run and its gradient disagrees with finite differences."""
        return not _wrong(self.constructions)

    def circuit(self, construction: str) -> Circuit:
        """The circuit that was counted, wired again."""
        return _wire(self.network, construction, self.prune, self.order)

    def table(self) -> Table:
        return cost_tables.summary_table(self.constructions)

    def layer_table(self) -> Table:
        return cost_tables.layer_table(self.constructions)

    def to_csv(self, path: FilePath) -> None:
        """All figures, per-layer ones included, with a column for each construction."""
        check_destination(path, "table")
        with replacing(path) as scratch:
            scratch.write_text(cost_tables.full_table(self.constructions).csv(), "utf-8")

    def report(self, path: FilePath) -> None:
        """Write one offline HTML file with the costs, pictures and settings."""
        from selfdual.views.pages import comparison_page

        settings = {
            "network": self.network.name,
            "seed": self.seed,
            "prune": self.prune,
            "order": self.order,
        }
        alarm, shown = None if self.passed else self.notes[0], (self.blocks(), self._recordings())
        comparison_page(path, self.constructions, *shown, settings, self.hardware, alarm)

    def timeline(self, path: FilePath | None = None, *, signals: Sequence[str] = ()) -> Figure:
        """All constructions on one time axis. `signals` chooses links by name pattern."""
        return drawing.timeline(self.network.name, self._recordings(), path, signals)

    def schematic(self, path: FilePath | None = None) -> Figure:
        sampled = [sample.circuit for sample in self.samples.values()]
        return drawing.schematic(sampled or map(self.circuit, self.constructions), path)

    def to_json(self) -> dict[str, Any]:
        costs = {
            name: asdict(cost) | {"critical_path": [each._asdict() for each in cost.critical_path]}
            for name, cost in self.constructions.items()
        }
        found = {
            "network": self.network.name,
            "passed": self.passed,
            "run": not self.samples,
            "constructions": costs,
        }
        repeated = cost_tables.repeated_layers(self.constructions)
        return found | {"repeated_layers": repeated, "notes": list(self.notes)}

    def blocks(self) -> list[Block]:
        aim = "trainable" if self.order == 1 else "give second derivatives"
        title = f"What it costs to make {self.network.name} {aim}, in {self.hardware.numbers.title}"
        return [title, self.table(), *self.notes]

    def _recordings(self) -> Iterator[Recording]:
        """One sample in each circuit. A large one shows no values, so its ticks are enough."""
        if self.samples:
            yield from map(Recording, self.samples.values())
            return
        for circuit in map(self.circuit, self.constructions):
            if circuit.links > MOST_LINKS_WITH_VALUES and not self.hardware.delay.turnaround:
                yield Recording(schedule(circuit, self.hardware.delay))
                continue
            try:
                yield simulate(circuit, hardware=self.hardware, seed=self.seed).recording
            except HazardError as error:
                assert error.run
                yield error.run.recording


def compare(
    network: Network,
    *,
    constructions: str | Sequence[str] = (),
    order: int = 1,
    prune: bool | Pruning | None = None,
    hardware: HardwareSource = None,
    engine: str = "auto",
    seed: int | None = None,
    multipliers: int | None = None,
    device: str | None = None,
    loss: LossSource = None,
    batch: int | None = None,
    rate: float | None = None,
) -> Comparison | FoldedComparison:
    """Wire a network in each construction, run a random sample through it, and count.

    Each circuit's gradient is checked against finite differences, in float64. A large network is
    counted without being built or run, unless an engine is named.

    Args:
        constructions: names, or "all" to add the rivals to the usual three.
        order: 2 for the twice-dual circuits, which give second derivatives.
        multipliers, device: count the network folded onto so many shared multipliers, or onto as
            many as fit an FPGA. Nothing is run then.
        loss, batch, rate: of a folded design, as for `export_verilog`.
    """
    folding = Folding.of({"multipliers": multipliers, "device": device})
    learning: TrainingOptions = {"loss": loss, "batch": batch, "rate": rate}
    check_learning(learning, folding)
    names = constructions_for(constructions, order, prune or False, bool(folding))
    netlist, notes = load(network, seed=seed or 0), [SELF_DUAL_REFUSAL] * (order - 1)
    chip = recipe_of(netlist).with_chip({"prune": prune, "hardware": hardware, "seed": seed})
    if folding:
        return compare_folded(netlist, names, chip, folding, learning)
    hardware, seed = chip.hardware, chip.seed
    prune = order == 1 and (prune or chip.pruning == Pruning() or chip.pruning or False)
    costs, samples = {}, {}
    if is_only_counted(netlist, hardware, order, engine):
        counter, verdict = (
            CostCounter(netlist, Pruning.of(prune), hardware),
            _not_run(netlist, hardware),
        )
        for name in names:
            costs[name], samples[name] = counter.count(name)
    else:
        trial = None
        for name in names:
            whole = wire(netlist, name, prune=False).links if prune else None
            circuit = _wire(netlist, name, prune, order)
            trial = trial if trial and order == 1 else Trial(circuit, seed)
            costs[name] = _cost(circuit, whole, trial, hardware, engine)
            del circuit  # only one is in memory at a time
        assert trial
        verdict = _verdict(netlist, costs, trial)
    told = verdict, *notes, *netlist.notes
    return Comparison(netlist, hardware, seed, prune, order, costs, told, samples)


def check_learning(options: TrainingOptions, folding: Folding | None) -> None:
    if not folding and (idle := [name for name, each in options.items() if each is not None]):
        raise InputError(f"Only a folded design is counted with a {idle[0]}. Give its multipliers.")


def is_only_counted(netlist: Netlist, hardware: Hardware, order: int, engine: str) -> bool:
    return order == 1 and engine == "auto" and is_large(netlist, hardware)


def constructions_for(
    constructions: str | Sequence[str] = (),
    order: int = 1,
    prune: bool | Pruning = False,
    folded: bool = False,
) -> list[str]:
    """The constructions that `compare` builds for these arguments, if it can."""
    if order not in (1, 2) or (order == 2 and prune):
        raise InputError("The order must be 1 or 2, and only circuits of order 1 can be pruned.")
    names = [constructions] if isinstance(constructions, str) else list(constructions)
    if folded and order == 2:
        raise InputError("Circuits of order 2 do not fold.")
    if folded and names == ["all"]:
        return [*FOLDED]
    if names in ([], ["all"]):
        return [n for n in (CONSTRUCTIONS if names else PLAIN) if order == 1 or n in TWICE_DUAL]
    for name in names:
        (check_construction if order == 1 else check_twice_dual)(name)
    return names


def _not_run(netlist: Netlist, hardware: Hardware) -> str:
    links, products = netlist.structure.graph.size
    size = f"{products:,} multiply-adds" if products else f"{links:,} links"
    unmeasured = "" if hardware.is_ideal else ", nor its deviation on this hardware"
    return (
        f"Counted, and not run: it has {size}. The figures are exact, but the gradient was not "
        f"checked{unmeasured}." + " Name an engine to run it too." * (links <= most_links())
    )


def _wrong(costs: dict[str, Cost]) -> list[str]:
    return [name for name, cost in costs.items() if not (cost.gradient_error or 0) <= TOLERANCE]


def _verdict(netlist: Netlist, costs: dict[str, Cost], trial: Trial) -> str:
    if wrong := _wrong(costs):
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
    run, deviation = trial.run(circuit, hardware.ideal(), engine), None
    if not hardware.is_ideal:
        exact, real = flat_gradient(run), flat_gradient(trial.run(circuit, hardware, engine))
        deviation = float(np.linalg.norm(real - exact) / (np.linalg.norm(exact) or 1))
    cost = cost_of(ticks := run.trace.schedule, critical_path(ticks), hardware, whole)
    return replace(
        cost, gradient_error=trial.error(run), hardware_error=deviation, engine=run.engine
    )
