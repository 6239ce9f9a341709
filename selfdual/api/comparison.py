"""`compare`: what each construction costs, from circuits that are run or only counted."""

from collections import Counter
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
from selfdual.files import FilePath
from selfdual.folding.settings import FOLDED, Folding
from selfdual.graph.arrays import size_of
from selfdual.hardware.settings import Hardware, HardwareSource
from selfdual.netlist.faults import faulty_rules
from selfdual.netlist.limits import most_links
from selfdual.netlist.netlist import Netlist
from selfdual.rules.checker import TOLERANCE, Finding
from selfdual.rules.rule import Rule
from selfdual.timing.critical import critical_path
from selfdual.timing.schedule import Schedule, schedule
from selfdual.training.diagnosis import angle
from selfdual.training.losses import LossSource
from selfdual.training.settings import TrainingOptions
from selfdual.training.trained import converted, recipe_of
from selfdual.views import cost_tables
from selfdual.views.destinations import write_text
from selfdual.views.drawing import Drawing, FigureSize
from selfdual.views.findings import findings
from selfdual.views.recording import Recording
from selfdual.views.tables import Block, Printable, Table
from selfdual.wiring.circuit import Circuit
from selfdual.wiring.construction import Construction
from selfdual.wiring.constructions import CONSTRUCTIONS, PLAIN, ConstructionSource, construction_of
from selfdual.wiring.pruning import Pruning
from selfdual.wiring.second_order import SELF_DUAL_REFUSAL, TWICE_DUAL, check_twice_dual
from selfdual.wiring.wired import Wiring

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

MOST_LINKS_WITH_VALUES = 120
FAR_OFF = 0.5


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
    wired_by: dict[str, Construction]
    faults: list[Finding]  # of the network's own rules

    def __getitem__(self, construction: str) -> Cost:
        return self.constructions[construction]

    @property
    def passed(self) -> bool:
        """False if a rule, or the gradient of a circuit that was run, fails its check."""
        return not (self.faults or _wrong(self.constructions))

    def circuit(self, construction: str) -> Circuit:
        """The circuit that was counted, wired again."""
        return _wire(self.network, self.wired_by[construction], self.prune, self.order)

    @property
    def findings(self) -> str:
        """Which construction is best at what, in a few sentences."""
        return findings(self.constructions)

    def table(self, full: bool = True) -> Table:
        """Without `full`, only the rows that are printed."""
        return cost_tables.summary_table(self.constructions, full)

    def layer_table(self) -> Table:
        return cost_tables.layer_table(self.constructions)

    def to_csv(self, path: FilePath) -> None:
        """All figures, per-layer ones included, with a column for each construction."""
        write_text(path, "table", cost_tables.full_table(self.constructions).csv())

    def report(self, path: FilePath) -> None:
        """Write one offline HTML file with the costs, pictures and settings."""
        from selfdual.views.pages import comparison_sections, constructions_section
        from selfdual.views.report import Section, page_for, settings_table, write_report

        name, (verdict, *notes) = self.network.name, self.notes
        settings = {"network": name, "seed": self.seed, "prune": self.prune, "order": self.order}
        with page_for(path):
            sections = [
                constructions_section(self.wired_by.values()),
                *comparison_sections(name, self.constructions, self._recordings()),
                Section("Notes", notes),
                Section("Settings", [settings_table(settings, self.hardware)], folded=True),
            ]
            lead = [f"{self._title}. {self.findings}", *[verdict] * self.passed]
            write_report(path, name, lead, sections, None if self.passed else verdict)

    def timeline(
        self,
        path: FilePath | None = None,
        *,
        signals: Sequence[str] = (),
        figsize: FigureSize = None,
        ax: Axes | None = None,
    ) -> Figure:
        """All constructions on one time axis. The options are as for `Run.timeline`."""
        from selfdual.views.timeline import choices, draw

        drawing = Drawing(path, figsize, ax)
        return drawing.of(
            draw, self.network.name, [choices(x, signals) for x in self._recordings()]
        )

    def schematic(
        self, path: FilePath | None = None, *, figsize: FigureSize = None, ax: Axes | None = None
    ) -> Figure:
        from selfdual.views.schematic import draw

        sampled = [sample.circuit for sample in self.samples.values()]
        return Drawing(path, figsize, ax).of(draw, sampled or map(self.circuit, self.constructions))

    def to_json(self) -> dict[str, Any]:
        costs = {
            name: asdict(cost) | {"critical_path": [each._asdict() for each in cost.critical_path]}
            for name, cost in self.constructions.items()
        }
        found = {
            "network": self.network.name,
            "passed": self.passed,
            "run": not self.samples,
            "findings": self.findings,
            "constructions": costs,
        }
        repeated = cost_tables.repeated_layers(self.constructions)
        return found | {"repeated_layers": repeated, "notes": list(self.notes)}

    def blocks(self, full: bool = False) -> list[Block]:
        return [self._title, self.findings, self.table(full), *self.notes]

    @property
    def _title(self) -> str:
        aim = "trainable" if self.order == 1 else "give second derivatives"
        return f"What it costs to make {self.network.name} {aim}, in {self.hardware.numbers.title}"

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
    constructions: ConstructionSource | Sequence[ConstructionSource] = (),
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
        constructions: names or your own, or "all" to add the rivals to the usual three.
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
        return compare_folded(netlist, names.values(), chip, folding, learning)
    hardware, seed = chip.hardware, chip.seed
    prune = order == 1 and (prune or chip.pruning == Pruning() or chip.pruning or False)
    costs, samples = {}, {}
    if is_only_counted(netlist, hardware, order, engine):
        counter, verdict = (
            CostCounter(netlist, Pruning.of(prune), hardware),
            _not_run(netlist, hardware),
        )
        for name, construction in names.items():
            costs[name], samples[name] = counter.count(construction)
    else:
        trial = None
        for name, construction in names.items():
            whole = wire(netlist, construction, prune=False).links if prune else None
            circuit = _wire(netlist, construction, prune, order)
            trial = trial if trial and order == 1 else Trial(circuit, seed)
            costs[name] = _cost(circuit, whole, trial, hardware, engine)
            del circuit  # only one is in memory at a time
        assert trial
        verdict = _verdict(netlist, costs, trial)
    if (faults := faulty_rules(netlist)) and not _wrong(costs):
        verdict = f"A BACKWARD RULE IS WRONG. {faults[0].fault}"
    told = verdict, *notes, *netlist.notes
    return Comparison(netlist, hardware, seed, prune, order, costs, told, samples, names, faults)


def check_learning(options: TrainingOptions, folding: Folding | None) -> None:
    if not folding and (idle := [name for name, each in options.items() if each is not None]):
        raise InputError(f"Only a folded design is counted with a {idle[0]}. Give its multipliers.")


def is_only_counted(netlist: Netlist, hardware: Hardware, order: int, engine: str) -> bool:
    return order == 1 and engine == "auto" and is_large(netlist, hardware)


def constructions_for(
    constructions: ConstructionSource | Sequence[ConstructionSource] = (),
    order: int = 1,
    prune: bool | Pruning = False,
    folded: bool = False,
) -> dict[str, Construction]:
    """The constructions that `compare` builds for these arguments, if it can."""
    if order not in (1, 2) or (order == 2 and prune):
        raise InputError("The order must be 1 or 2, and only circuits of order 1 can be pruned.")
    asked: list[Any] = (
        [*constructions] if isinstance(constructions, list | tuple) else [constructions]
    )
    if folded and order == 2:
        raise InputError("Circuits of order 2 do not fold.")
    if asked in ([], ["all"]):
        usual = (FOLDED if folded else CONSTRUCTIONS) if asked else PLAIN
        asked = [name for name in usual if order == 1 or name in TWICE_DUAL]
    found = dict.fromkeys(map(construction_of, asked))
    for name, count in Counter(each.name for each in found).items():
        if count > 1:
            raise InputError(f"Two constructions are named '{name}'. Give one another `name`.")
        if order == 2:
            check_twice_dual(name)
    return {each.name: each for each in found}


def _not_run(netlist: Netlist, hardware: Hardware) -> str:
    links, products = netlist.structure.graph.size
    size = f"{products:,} multiply-adds" if products else f"{links:,} links"
    unmeasured = "" if hardware.is_ideal else ", nor its deviation on this hardware"
    return (
        f"Counted, and not run: it has {size}. The figures are exact, but the gradient was not "
        f"checked{unmeasured}." + " Name an engine to run it too." * (links <= most_links())
    )


def _wrong(costs: dict[str, Cost]) -> list[str]:
    exact = {name: cost for name, cost in costs.items() if cost.gradient_angle is None}
    return [name for name, cost in exact.items() if not (cost.gradient_error or 0) <= TOLERANCE]


def _verdict(netlist: Netlist, costs: dict[str, Cost], trial: Trial) -> str:
    if wrong := _wrong(costs):
        if not np.isfinite(trial.differences.outputs).all():
            return (
                "THE GRADIENT CANNOT BE CHECKED: the outputs are not finite on a random sample. "
                "A value overflows, or leaves its element's domain."
            )
        return (
            f"THE GRADIENT IS WRONG in: {', '.join(wrong)}. `check` tests each rule; if all pass, "
            "the construction is at fault."
        )
    told = [
        f"The gradient of {name} is approximate: {cost.gradient_angle:.0f}° from the true one."
        for name, cost in costs.items()
        if cost.gradient_angle is not None
    ]
    each = "Each exact" if told else "Each"
    agrees = f"{each} gradient agrees with finite differences, taken {trial.method}."
    verdict = " ".join([agrees] * (len(told) < len(costs)) + told)
    if deviations := [x for cost in costs.values() if (x := cost.hardware_error) is not None]:
        verdict = f"On ideal hardware, {verdict[0].lower()}{verdict[1:]} {_deviation(deviations)}"
    rules = (group.part for group in netlist.groups if isinstance(group.part, Rule))
    if approximate := dict.fromkeys(rule.name for rule in rules if rule.approximate):
        verdict += f" Approximate rules were taken at their word: {listing(approximate)}."
    return verdict


def _deviation(shares: list[float]) -> str:
    worst = float(np.max(shares))
    most = "up to " * (min(shares) < 0.99 * worst)
    if worst < FAR_OFF:
        return f"On this hardware it deviates by {most}{100 * worst:.2g}% of its length."
    return (
        f"On this hardware it is far off: for this sample, its error is {most}{worst:.3g} times "
        "the ideal gradient's length."
    )


def _wire(
    netlist: Netlist, construction: Construction, prune: bool | Pruning, order: int
) -> Circuit:
    if order == 1:
        return wire(netlist, construction, prune)
    return wire_twice(
        converted(netlist, Netlist), construction.name
    )  # squared error, as at order 1


def _cost(
    circuit: Circuit, whole: int | None, trial: Trial, hardware: Hardware, engine: str
) -> Cost:
    run, deviation = trial.run(circuit, hardware.ideal(), engine), None
    if not hardware.is_ideal:
        exact, real = flat_gradient(run), flat_gradient(trial.run(circuit, hardware, engine))
        deviation = float(np.linalg.norm(real - exact) / (np.linalg.norm(exact) or 1))
    cost = cost_of(ticks := run.trace.schedule, critical_path(ticks), hardware, whole)
    if circuit.construction.approximate:
        true = trial.run(Wiring.of(circuit).exact.circuit, hardware.ideal(), engine)
        first = size_of(circuit.netlist.inputs) * bool(circuit.netlist.trainable)
        cost = replace(cost, gradient_angle=angle(*(flat_gradient(x)[first:] for x in (run, true))))
    return replace(
        cost, gradient_error=trial.error(run), hardware_error=deviation, engine=run.engine
    )
