"""What the views read of a run: which links, which samples, and the values on them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from selfdual.errors import InputError
from selfdual.graph.arrays import Floats, Indices, Mask
from selfdual.timing.hazards import Hazard
from selfdual.timing.schedule import Schedule
from selfdual.wiring.circuit import Circuit

type Patterns = str | Sequence[str]
type TickRange = tuple[int, int]

SAMPLES_BY_DEFAULT = 6
MOST_SAMPLES_DRAWN = 200


@dataclass(frozen=True, eq=False)
class Recording:
    """Sample n follows the schedule, n intervals late."""

    schedule: Schedule
    samples: int = 1
    interval: int = 1
    hazard: Hazard | None = None
    values: Callable[[Indices, slice], Floats] | None = None  # by (sample, inlet), if it was run

    @property
    def circuit(self) -> Circuit:
        return self.schedule.circuit

    @cached_property
    def last_tick(self) -> int:
        """Nothing happened after it: a hazard stops a run."""
        whole = (self.samples - 1) * self.interval + self.schedule.ticks
        return self.hazard.tick if self.hazard else whole

    def drawn(self, ticks: TickRange | None = None) -> tuple[Sequence[int], TickRange]:
        """The samples that a picture of these ticks has; by default, the first few in full."""
        started = min(self.samples, self.last_tick // self.interval + 1)
        if ticks is None:
            few: Sequence[int] = range(min(started, SAMPLES_BY_DEFAULT))
            if self.hazard:
                few = sorted({*few, *self.hazard.samples})
                return few, (0, max(self.schedule.ticks, self.last_tick + 2))
            return few, (0, max(few[-1] * self.interval + self.schedule.ticks, 1))
        first, last = check_window(ticks)
        earliest = max(0, (first - self.schedule.ticks) // self.interval + 1)
        samples = range(earliest, min(started, -(-last // self.interval)))
        if not samples or first > self.last_tick:
            raise InputError(
                f"Nothing happens in ticks {first:,} to {last:,}. Choose some up to "
                f"{self.last_tick:,}, where the run ends."
            )
        if len(samples) > MOST_SAMPLES_DRAWN:
            raise InputError(
                f"Ticks {first:,} to {last:,} hold {len(samples):,} samples, and a timeline has "
                f"room for {MOST_SAMPLES_DRAWN}. Choose fewer ticks, or write a VCD file."
            )
        return samples, (first, last)

    def labels(self, inlets: Indices, samples: Sequence[int]) -> list[list[str]]:
        """Each sample's values as short text; empty for those that never arrived."""
        if self.values is None or not len(inlets):
            return [[""] * len(inlets) for _ in samples]
        values = self.values(inlets, slice(samples[0], samples[-1] + 1))
        arrival = self.schedule.arrival[self.circuit.source[inlets]].tolist()
        return [
            [
                f"{value + 0.0:.3g}".replace("-", "−")
                * (tick + sample * self.interval <= self.last_tick)
                for value, tick in zip(values[sample - samples[0]].tolist(), arrival, strict=True)
            ]
            for sample in samples
        ]


def check_window(ticks: TickRange) -> TickRange:
    match ticks:
        case (int() | np.integer() as first, int() | np.integer() as last) if (
            0 <= first < last < 2**53
        ):
            return int(first), int(last)
    raise InputError(
        f"Ticks must be a first and a later whole tick, such as 0 and 40, not {ticks}."
    )


def chosen_inlets(circuit: Circuit, signals: Patterns) -> Mask:
    """The inlets of the links that these patterns name; with no pattern, all."""
    patterns = [signals] if isinstance(signals, str) else signals
    if patterns and circuit.copies:
        raise InputError("A network that was only counted has no single links to choose from.")
    chosen = np.full(len(circuit.source), not patterns)
    for pattern in patterns:
        chosen[circuit.select_links(pattern)] = True
    return chosen
