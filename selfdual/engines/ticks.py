"""A chip's ticks, with no unrolling if it is large."""

from selfdual.counting.census import census
from selfdual.counting.counted import is_large
from selfdual.counting.survey import Survey
from selfdual.counting.waves import Waves
from selfdual.engines.chip import Chip
from selfdual.timing.schedule import Schedule, schedule
from selfdual.wiring.resting import resting_elements

MOST_LINKS_TIMED = 150_000  # more are quicker to count


def is_counted(chip: Chip) -> bool:
    return not chip.wiring.built and is_large(chip.netlist, chip.hardware, MOST_LINKS_TIMED)


def ticks_of(chip: Chip, forward_only: bool = False) -> Schedule:
    """The circuit's schedule, or that of a sample with the same ticks, storage and intervals."""
    if not is_counted(chip):
        return every_tick(chip, forward_only)
    survey = Survey(chip.netlist, chip.wiring.pruning, chip.hardware.delay)
    return _awake(census(Waves(survey, chip.wiring.construction), forward_only), chip)


def every_tick(chip: Chip, forward_only: bool = False) -> Schedule:
    """The schedule of the whole circuit, however large."""
    return _awake(schedule(chip.circuit, chip.hardware.delay, forward_only), chip)


def _awake(ticks: Schedule, chip: Chip) -> Schedule:
    return ticks.without(resting_elements(ticks.circuit, chip.resting)) if chip.resting else ticks


def crossings_of(chip: Chip) -> int:
    """How many signals cross a link for each sample; in a large circuit, at the least."""
    return 2 * chip.netlist.structure.links if is_counted(chip) else len(chip.circuit.source)
