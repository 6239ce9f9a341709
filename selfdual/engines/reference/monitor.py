"""Finds hazards by running into them, and watches how much is stored."""

from collections import defaultdict

from selfdual.engines.chip import Chip
from selfdual.timing.hazards import Clash, Hazard
from selfdual.wiring.circuit import ElementArray

type Place = tuple[
    ElementArray, int, int
]  # an element's array and row, and its firings in this run


class Monitor:
    def __init__(self, chip: Chip) -> None:
        self.circuit, self.hardware = chip.circuit, chip.hardware
        self.hazards: list[Hazard] = []
        self.peaks: defaultdict[int, int] = defaultdict(int)  # by register
        # By link or element: (until when, which use, which sample).
        self._uses: defaultdict[tuple[Clash, int], list[tuple[int, int, int]]] = defaultdict(list)
        self._stored: defaultdict[int, list[int]] = defaultdict(list)  # samples, by register
        self._filled: set[int] = set()

    def sent(self, inlet: int, now: int, travel: int, sample: int) -> None:
        link, turnaround = int(self.circuit.links_of(inlet)), self.hardware.delay.turnaround
        self._use(Clash.LINK_COLLISION, link, inlet, now, travel, sample, turnaround)

    def asked(self, place: Place, firing: int, now: int, work: int, sample: int) -> None:
        """A firing has all its signals: the element turns busy, and reads its registers."""
        array, row, firings = place
        self._use(
            Clash.BUSY_ELEMENT, array.elements.start + row, firing, now, max(work, 1), sample, 0
        )
        for register, last in array.kind.last_uses[firings].items():
            if last == firing and sample in (stored := self._stored[self._number(place, register)]):
                stored.remove(sample)

    def filled(self, place: Place, register: int, sample: int) -> None:
        """A register has got a sample's value."""
        array, _, firings = place
        if register in array.kind.last_uses[firings] and not array.kind.outside:
            self._stored[number := self._number(place, register)].append(sample)
            self._filled.add(number)

    def end_tick(self, now: int) -> bool:
        """Whether there was a hazard.

        Registers are judged only now, since one can be read and refilled in the same tick.
        """
        depth = self.hardware.storage.depth
        for number in self._filled:
            samples = self._stored[number]
            self.peaks[number] = max(self.peaks[number], len(samples))
            if depth and len(samples) > depth:
                pair = samples[0], samples[-1]
                self.hazards.append(Hazard(now, Clash.OVERWRITTEN_STORAGE, number, pair))
        self._filled.clear()
        return bool(self.hazards)

    def _use(
        self, kind: Clash, place: int, use: int, now: int, ticks: int, sample: int, gap: int
    ) -> None:
        """Take a link or an element. After another kind of use, it needs `gap` idle ticks."""
        uses = self._uses[kind, place]
        uses[:] = [each for each in uses if each[0] + gap > now]
        for until, other_use, other in uses:
            if until + gap * (other_use != use) > now:
                self.hazards.append(
                    Hazard(now, kind, place, (min(sample, other), max(sample, other)))
                )
        uses.append((now + ticks, use, sample))

    def _number(self, place: Place, register: int) -> int:
        array, row, _ = place
        return array.number_of(row, register) + len(self.circuit.source) * (
            register >= len(array.kind.ports)
        )
