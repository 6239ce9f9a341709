"""How long signals take through an element, measured on the construction's own wiring of it.

An element's *sources* are its operands, then its gradient, then the evaluator's control signal.
Whatever it sends arrives some ticks after each source, and the latest of those counts.
"""

from collections.abc import Iterator, Sequence
from functools import reduce
from typing import Any

import numpy as np

from selfdual.counting.sample import Sample
from selfdual.counting.specimens import NOBODY, Operand, Specimens
from selfdual.counting.survey import Survey
from selfdual.graph.nodes import Basic
from selfdual.timing.schedule import HELD, NEVER
from selfdual.wiring.construction import Construction

FORWARD = -1  # the output, where an operand's number stands for the gradient that goes back to it


class Transits:
    def __init__(self, survey: Survey, construction: Construction) -> None:
        self.survey, self.construction = survey, construction
        self._measured: dict[Any, Any] = {}
        self._delays = list(zip(*(each.tolist() for each in survey.delays.values()), strict=True))

    def sort_of(self, group: int) -> Any:
        """Equal for groups whose elements take the same ticks."""
        own = self.survey.groups[group]
        return own.part, own.is_feedback, self._delays[group]

    def arrival(self, group: int, sent: int, operands: Sequence[Operand], *later: Any) -> Any:
        """Of one thing that is sent. A gradient also needs the `later` sources' ticks."""
        sources, found = [*(each.arrival for each in operands), *later], np.array(NEVER)
        for returning, own in _patterns(operands):
            if sent == FORWARD or returning[sent]:
                after = zip(sources, self.after(group, returning)[sent].tolist(), strict=False)
                ticks = (np.where(tick >= 0, tick + d, HELD) for tick, d in after if d >= 0)
                found = np.where(own, reduce(np.maximum, ticks, np.array(HELD)), found)
        return found

    def after(self, group: int, returning: tuple[bool, ...]) -> Any:
        """By what is sent and by source, the ticks between them; negative if it does not wait."""
        if (key := (self.sort_of(group), returning)) not in self._measured:
            self._measured[key] = self._measure(group, returning)
        return self._measured[key]

    def specimen(
        self, group: int, returning: Sequence[bool], ticks: Any, again: bool = False
    ) -> Sample:
        """Elements whose operands and gradient arrive at `ticks`. A branch point has a second
        reader, whose gradient comes at the same tick if `again`, or else not at all."""
        operands = [Operand(NOBODY, *each) for each in zip(ticks, returning, strict=False)]
        gradients = [ticks[len(returning)] if any(returning) else NEVER]
        if self.survey.groups[group].part is Basic.branch:
            gradients.append(gradients[0] if again else NEVER)
        specimens = Specimens()
        specimens.add(group, 1, operands, *gradients)
        return Sample(self.survey, self.construction, specimens)

    def _measure(self, group: int, returning: tuple[bool, ...]) -> Any:
        # An element for each source, which gets that one at tick 0 and has long had the others.
        sources = len(returning) + 2
        sample = self.specimen(group, returning, np.where(np.eye(sources), 0, HELD))
        circuit, links = sample.circuit, sample.operand_links.reshape(sources, -1)
        output = sample.reader_links.reshape(sources, -1)[:, :1]
        inlets = np.hstack([circuit.backward_inlet[links], circuit.forward_inlet[output]])
        early, controlled = (sample.schedule(t).arrival[circuit.source[inlets]] for t in (HELD, 0))
        found = np.vstack([early[:-1], controlled[-1]]).T
        if self.survey.groups[group].is_feedback:
            found[FORWARD] = HELD
        return found


def _patterns(operands: Sequence[Operand]) -> Iterator[tuple[tuple[bool, ...], Any]]:
    """Each choice of operands that get a gradient, and where it holds."""
    pending: list[tuple[tuple[bool, ...], Any]] = [((), np.True_)]
    for operand in operands:
        pending = [
            ((*chosen, gets), own)
            for chosen, so_far in pending
            for gets in (False, True)
            if (own := so_far & (operand.returning == gets)).any()
        ]
    yield from pending
