"""What all the elements share during a run."""

from collections.abc import Callable
from typing import Any

import numpy as np

from selfdual.elements.kinds import Operation
from selfdual.engines.job import Job, evaluated
from selfdual.engines.outside import Outside
from selfdual.engines.reference.clock import Clock
from selfdual.engines.reference.flaws import Flaws
from selfdual.engines.reference.monitor import Monitor
from selfdual.graph.arrays import Mask
from selfdual.hardware.draws import Purpose, draw, rounding_draw, site_stream, stream
from selfdual.timing.schedule import NEVER


class World:
    def __init__(
        self, job: Job, deliver: Callable[[list[Any]], None], counted: Mask | None
    ) -> None:
        """`counted` are the signals whose overflows count, if not all."""
        self.job, self.chip, self.counted, circuit = job, job.chip, counted, job.chip.circuit
        self.arithmetic, self.flaws, self.clock = (
            job.chip.arithmetic,
            Flaws(job.chip),
            Clock(deliver),
        )
        self.losses = list(evaluated(job.chip, job.evaluator or {}).values())
        self.outside = Outside.of(job.chip, job.evaluator)
        formats = job.chip.formats
        self.formats = np.array(formats.table, object)[formats.numbers]  # of each signal
        self.overflows = np.zeros(len(circuit.netlist.layers), np.int64)
        # One sample at a time can clash only with itself, on a link that is slow to turn.
        watched = job.interval or job.chip.hardware.delay.turnaround
        self.monitor = Monitor(job.chip) if watched else None

        self.timed = 0  # the sample whose ticks are noted: the very first
        self.start, self.end = [NEVER] * circuit.firing_count, [NEVER] * circuit.firing_count
        self.sent, self.arrival = [NEVER] * circuit.signal_count, [NEVER] * circuit.signal_count

    def given(self, operation: Operation, row: int, sample: int) -> Any:
        """A value that no element computes."""
        if operation is Operation.ONE:
            return self.arithmetic.one
        return (self.job.inputs if operation is Operation.INPUT else self.job.targets).item(
            sample, row
        )

    def rounding_draw(self, signal: Any, sample: int) -> Any:
        chip, job = self.chip, self.job
        keys = chip.rounding_keys
        if chip.draws_by_signal:
            return draw(stream(chip.seed, Purpose.ROUNDING, job.first_sample + sample), signal)
        if isinstance(signal, int):
            number = job.first_sample + (-job.skipped if keys.once[signal] else sample)
            return rounding_draw(
                site_stream(keys.sites.item(signal), number), keys.salts.item(signal)
            )
        return rounding_draw(
            site_stream(keys.sites[signal], job.first_sample + sample), keys.salts[signal]
        )

    def count_overflows(self, described: int, signals: Any, count: int) -> None:
        if count and (self.counted is None or self.counted[signals].any()):
            netlist = self.chip.netlist
            self.overflows[netlist.layers[netlist.groups[netlist.group_of(described)].layer]] += (
                count
            )
