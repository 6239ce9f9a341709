"""`compare` on shared multipliers: each construction's figures, with no run and no synthesis."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from selfdual.api.folding import folded, folding_notes, in_fixed_point
from selfdual.api.hardware_job import counted_job
from selfdual.engines.chip_settings import ChipSettings
from selfdual.files import FilePath
from selfdual.folding.passes import Plan
from selfdual.folding.settings import Folding
from selfdual.hardware.settings import Hardware
from selfdual.netlist.netlist import Netlist
from selfdual.training.settings import TrainingOptions
from selfdual.views.destinations import write_text
from selfdual.views.drawing import Drawing, FigureSize
from selfdual.views.findings import folded_findings
from selfdual.views.folded_activity import Panel
from selfdual.views.folded_tables import cost_table, folded_json, layer_table
from selfdual.views.meanings import FOLDING
from selfdual.views.tables import Block, Printable, Table
from selfdual.wiring.construction import Construction
from selfdual.wiring.constructions import construction_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from selfdual.rtl.folded.fitting import FoldedCost


@dataclass(frozen=True, repr=False)
class FoldedComparison(Printable):
    """`comparison["loaded"].ticks_per_sample` is one figure."""

    network: Netlist
    hardware: Hardware
    folding: Folding
    constructions: dict[str, FoldedCost]
    plans: dict[str, Plan]
    notes: tuple[str, ...]
    passed = True  # nothing is run, so no gradient can be wrong

    def __getitem__(self, construction: str) -> FoldedCost:
        return self.constructions[construction]

    @property
    def findings(self) -> str:
        return folded_findings(
            self.constructions, {row[0]: row[1] for row in self.layer_table().rows}
        )

    def table(self) -> Table:
        return cost_table(self.constructions)

    def layer_table(self) -> Table:
        return layer_table(self.plans)

    def to_csv(self, path: FilePath) -> None:
        write_text(path, "table", self.table().csv())

    def report(self, path: FilePath) -> None:
        """Write one offline HTML file with the costs and the timeline."""
        from selfdual.views.pages import constructions_section
        from selfdual.views.report import Section, Widths, page_for, settings_table, write_report

        name, costs = self.network.name, cost_table(self.constructions, explained=True)
        with page_for(path):
            sections = [
                constructions_section(map(construction_of, self.constructions)),
                Section("Cost", [FOLDING, costs, *self.notes]),
                Section("Cost by layer", [self.layer_table()]),
                Section("Timeline", ["One training sample is drawn.", Widths.of(self.timeline)]),
                Section(
                    "Settings", [settings_table({"network": name}, self.hardware)], folded=True
                ),
            ]
            write_report(path, name, [f"{self._title}. {self.findings}"], sections)

    def timeline(
        self, path: FilePath | None = None, *, figsize: FigureSize = None, ax: Axes | None = None
    ) -> Figure:
        """What each layer's multipliers and buses do during one sample, in each construction."""
        from selfdual.views.folded_timeline import draw

        panels = [
            Panel(name, self.plans[name], cost.multipliers, cost.ticks_per_sample)
            for name, cost in self.constructions.items()
        ]
        return Drawing(path, figsize, ax).of(draw, self.network.name, panels)

    def to_json(self) -> dict[str, Any]:
        return {
            "network": self.network.name,
            "passed": self.passed,
            "run": False,
            "findings": self.findings,
            "device": self.folding.device,
            "constructions": {name: folded_json(x) for name, x in self.constructions.items()},
            "notes": list(self.notes),
        }

    def blocks(self, full: bool = False) -> list[Block]:
        """It has no more rows to give in `full`."""
        return [self._title, self.findings, self.table(), *self.notes]

    @property
    def _title(self) -> str:
        numbers = self.hardware.numbers.title
        return f"{self.network.name} folded onto {self.folding.title}, in {numbers}"


def compare_folded(
    netlist: Netlist,
    constructions: Iterable[Construction],
    settings: ChipSettings,
    folding: Folding,
    options: TrainingOptions,
) -> FoldedComparison:
    costs, plans, notes = {}, {}, folding_notes(settings.hardware)
    for each in constructions:
        job = counted_job(settings.with_chip({"construction": each}).chip(netlist), options)
        design, costs[each.name] = folded(job, folding)
        plans[each.name] = design.plan
    losses = " and ".join(
        dict.fromkeys(each.rule.name.replace("_", "-") for each in job.evaluator.values())
    )
    notes += (f"{name}: {cost.shortage}" for name, cost in costs.items() if cost.shortage)
    notes.append(
        f"Counted for SGD on {losses} in batches of {job.batch:,}. A tick is a clock cycle. "
        f"Blocks and LUTs are {design.fabric.family.name}'s, and LUTs are an estimate."
    )
    hardware = in_fixed_point(settings.hardware)
    return FoldedComparison(netlist, hardware, folding, costs, plans, (*notes, *netlist.notes))
