"""A chip's imperfections, applied to one word at a time."""

from typing import Any

from selfdual.elements.kinds import Result, Role
from selfdual.elements.process import Word
from selfdual.engines.chip import Chip
from selfdual.hardware.draws import Purpose, bell, stream
from selfdual.hardware.fixed import STROBE, Format


class Flaws:
    def __init__(self, chip: Chip) -> None:
        self.chip, self.arithmetic = chip, chip.arithmetic
        self.gains, self.dead = chip.gains, chip.dead
        self.stuck = dict(zip(*(each.tolist() for each in chip.stuck), strict=True))
        self.decays = bool(chip.hardware.imperfections.decay)
        self.in_elements = self.gains is not None or self.dead is not None
        self.on_links = bool(self.stuck) or any(map(chip.noise, Role))

    def carry(self, word: Word, inlet: int, role: Role, sample: int | None) -> Any:
        """What a link delivers. `sample` is the running number, or None for a held value."""
        if inlet in self.stuck:
            return self.stuck[inlet]
        if sample is None or not (deviation := self.chip.noise(role)):
            return word.value
        noise = deviation * bell(stream(self.chip.seed, Purpose.NOISE, sample), inlet)
        return self.arithmetic.disturb(word.value, 1.0, noise, word.form)

    def decayed(self, word: Word, now: int) -> Any:
        """What is left of a stored word. Parameters and strobes do not decay."""
        if not 0 <= word.since < now or word.form == STROBE:
            return word.value
        left = float(self.chip.retention(now - word.since))
        return self.arithmetic.disturb(word.value, left, 0.0, word.form)

    def distort(self, element: int, result: Result, value: Any, form: Format) -> Any:
        """What a dead or mismatched element makes of a result."""
        if self.dead is not None and self.dead[element]:
            return 0 * self.arithmetic.one
        if self.gains is not None and result.is_computed:
            return self.arithmetic.disturb(value, float(self.gains[element]), 0.0, form)
        return value
