"""A chip's ticks, with no unrolling if it is large."""

from selfdual.counting.census import census
from selfdual.counting.counted import is_large
from selfdual.counting.survey import Survey
from selfdual.counting.waves import Waves
from selfdual.engines.chip import Chip
from selfdual.timing.schedule import Schedule, schedule

MOST_LINKS_TIMED = 150_000  # more are quicker to count


def is_counted(chip: Chip) -> bool:
    return not chip.wiring.built and is_large(chip.netlist, chip.hardware, MOST_LINKS_TIMED)


def ticks_of(chip: Chip, forward_only: bool = False) -> Schedule:
    """The circuit's schedule, or that of a sample with the same ticks, storage and intervals."""
    if not is_counted(chip):
        return schedule(chip.circuit, chip.hardware.delay, forward_only)
    survey = Survey(chip.netlist, chip.wiring.pruning, chip.hardware.delay)
    return census(Waves(survey, chip.wiring.construction), forward_only)


def crossings_of(chip: Chip) -> int:
    """How many signals cross a link for each sample; in a large circuit, at the least."""
    return 2 * chip.netlist.structure.links if is_counted(chip) else len(chip.circuit.source)
