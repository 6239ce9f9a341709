"""What a folded network costs, for each call that takes `multipliers` or `device`."""

from copy import replace
from typing import TYPE_CHECKING

from selfdual.engines.chip import Chip
from selfdual.engines.job import TrainingJob
from selfdual.errors import InputError
from selfdual.folding.settings import Folding
from selfdual.hardware.settings import Hardware
from selfdual.rtl.design import check_buildable

if TYPE_CHECKING:
    from selfdual.rtl.folded.design import FoldedDesign
    from selfdual.rtl.folded.fitting import FoldedCost

USUAL_FORMAT = "16.12"
IN_FLOAT = f"A folded chip has no float64, so its figures are for {USUAL_FORMAT}."
OWN_TIMING = (
    "A folded chip has its own schedule, so the delays and storage that were set do not apply."
)


def folded(job: TrainingJob, folding: Folding) -> tuple[FoldedDesign, FoldedCost]:
    """A job in float64 is costed in USUAL_FORMAT."""
    # Imported only now, since they need Jinja.
    from selfdual.rtl.folded.fitting import cost_of, fold

    check_buildable(job.chip.hardware, job.optimiser, job.evaluator, "folded")
    chip = Chip(job.chip.wiring, in_fixed_point(job.chip.hardware), job.chip.seed)
    design = fold(replace(job, chip=chip), folding)
    return design, cost_of(design, folding.device)


def fitted(job: TrainingJob, folding: Folding) -> tuple[FoldedDesign, FoldedCost]:
    """As `folded`, but what does not fit its device is refused."""
    design, cost = folded(job, folding)
    if cost.shortage:
        raise InputError(cost.shortage)
    return design, cost


def folding_notes(hardware: Hardware) -> list[str]:
    """On what a folded design does not take from this hardware."""
    has_timing = (hardware.delay, hardware.storage) != (Hardware().delay, Hardware().storage)
    return [IN_FLOAT] * (not hardware.numbers.formats) + [OWN_TIMING] * has_timing


def in_fixed_point(hardware: Hardware) -> Hardware:
    if hardware.numbers.formats:
        return hardware
    return hardware.changed({"numbers": {"fixed": USUAL_FORMAT}})
