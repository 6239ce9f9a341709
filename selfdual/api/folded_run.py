"""A simulation on shared multipliers: the usual values, with the folded design's ticks."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NoReturn

from selfdual.api.folding import fitted
from selfdual.api.hardware_job import counted_job
from selfdual.api.prediction import TrainedRun
from selfdual.api.run import Run
from selfdual.engines.chip import Chip
from selfdual.errors import InputError
from selfdual.files import FilePath
from selfdual.folding.passes import Plan
from selfdual.folding.settings import Folding
from selfdual.timing.schedule import Schedule
from selfdual.training.losses import LossSource
from selfdual.views.drawing import Drawing, FigureSize
from selfdual.views.folded_activity import Panel
from selfdual.views.folded_tables import cost_table, folded_json
from selfdual.views.recording import Patterns, TickRange
from selfdual.views.tables import Block

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from selfdual.rtl.folded.fitting import FoldedCost


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class FoldedRun(Run):
    """Views of single links and elements are refused, since a folded design has none."""

    folded: FoldedCost
    plan: Plan

    @property
    def ticks(self) -> int:
        """As in a long run, with no time for the first sample to arrive."""
        return self.samples * self.interval

    @property
    def schedule(self) -> Schedule:
        """Steps, traces, waveforms and reports are all made from it."""
        refuse_unrolled("This view")

    def schematic(self, path: FilePath | None = None, **_: Any) -> Figure:
        refuse_unrolled("A schematic")

    def timeline(
        self,
        path: FilePath | None = None,
        *,
        signals: Patterns = (),
        ticks: TickRange | None = None,
        figsize: FigureSize = None,
        ax: Axes | None = None,
    ) -> Figure:
        """What each layer's multipliers and buses do during one sample."""
        from selfdual.views.folded_timeline import draw

        if signals or ticks:
            refuse_unrolled("A choice of signals or ticks")
        construction, forward_only = (
            self.job.chip.wiring.construction.name,
            self.job.evaluator is None,
        )
        panel = Panel(construction, self.plan, self.folded.multipliers, self.interval, forward_only)
        return Drawing(path, figsize, ax).of(draw, self.netlist.name, [panel])

    def to_json(self) -> dict[str, Any]:
        unrolled = dict.fromkeys(("forward_ticks", "stored_values", "storage_depth"))
        return super().to_json() | unrolled | {"folded": folded_json(self.folded)}

    def blocks(self) -> list[Block]:
        title, *others = super().blocks()
        return [title, cost_table({"folded": self.folded}), *others]


@dataclass(frozen=True, eq=False, repr=False)
class FoldedTrainedRun(FoldedRun, TrainedRun):
    """It also has `predictions`."""


def refuse_unrolled(what: str) -> NoReturn:
    raise InputError(
        f"{what} is only for unrolled circuits. Leave it out, or give no multipliers or device."
    )


def design_for(chip: Chip, loss: LossSource, folding: Folding) -> tuple[Plan, FoldedCost]:
    """The design that `compare` counts.

    A run changes no weight, so it is not refused for the optimiser that trained its network.
    """
    design, cost = fitted(counted_job(chip, {"loss": loss}, plain=True), folding)
    return design.plan, cost
