"""`compare` on shared multipliers: each construction's figures, with no run and no synthesis."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from selfdual.api.folding import IN_FLOAT, folded, in_fixed_point
from selfdual.api.hardware_job import counted_job
from selfdual.engines.chip_settings import ChipSettings
from selfdual.files import FilePath, replacing
from selfdual.folding.passes import Plan
from selfdual.folding.settings import Folding
from selfdual.hardware.settings import Hardware
from selfdual.netlist.netlist import Netlist
from selfdual.training.settings import TrainingOptions
from selfdual.views import drawing
from selfdual.views.destinations import check_destination
from selfdual.views.folded_activity import Panel
from selfdual.views.folded_tables import cost_table, folded_json, layer_table
from selfdual.views.tables import Block, Printable, Table
from selfdual.wiring.construction import Construction

if TYPE_CHECKING:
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

    def table(self) -> Table:
        return cost_table(self.constructions)

    def layer_table(self) -> Table:
        return layer_table(self.plans)

    def to_csv(self, path: FilePath) -> None:
        check_destination(path, "table")
        with replacing(path) as scratch:
            scratch.write_text(self.table().csv(), "utf-8")

    def timeline(self, path: FilePath | None = None) -> Figure:
        """What each layer's multipliers and buses do during one sample, in each construction."""
        panels = [
            Panel(name, self.plans[name], cost.multipliers, cost.ticks_per_sample)
            for name, cost in self.constructions.items()
        ]
        return drawing.folded_timeline(self.network.name, panels, path)

    def to_json(self) -> dict[str, Any]:
        return {
            "network": self.network.name,
            "passed": self.passed,
            "run": False,
            "device": self.folding.device,
            "constructions": {name: folded_json(x) for name, x in self.constructions.items()},
            "notes": list(self.notes),
        }

    def blocks(self) -> list[Block]:
        title = f"{self.network.name} folded onto {self.folding.title}"
        return [f"{title}, in {self.hardware.numbers.title}", self.table(), *self.notes]


def compare_folded(
    netlist: Netlist,
    constructions: Iterable[Construction],
    settings: ChipSettings,
    folding: Folding,
    options: TrainingOptions,
) -> FoldedComparison:
    costs, plans, notes = {}, {}, [IN_FLOAT] * (not settings.hardware.numbers.formats)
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
