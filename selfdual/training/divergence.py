"""Noticing that a run has blown up, and finding where that began."""

from bisect import bisect_left
from typing import Any

import numpy as np

from selfdual.engines.arithmetic import Words
from selfdual.engines.choice import engine_named
from selfdual.engines.job import Job
from selfdual.training.loop import Loop, Progress

GROWTH = 1e6  # of the weights, beyond the largest that the run began with


class DivergenceError(RuntimeError):
    """Training blew up, so there is no result. The message says where that began."""


class Watch:
    """Fixed point cannot blow up: it overflows, which the diagnosis reports."""

    def __init__(self, loop: Loop) -> None:
        self.loop, plan = loop, loop.plan
        given = plan.netlist.flat_parameters(), plan.targets
        self.limit = GROWTH * max(float(np.abs(each).max(initial=1)) for each in given)

    def is_sound(self, progress: Progress, outputs: Words) -> bool:
        if outputs.dtype.kind == "i":
            return True
        largest = np.abs(progress.learned.parameters).max()
        return bool(largest <= self.limit and np.isfinite(outputs).all())

    def error(self, sound: Progress, stop: int) -> DivergenceError:
        """For a run that went wrong between `sound` and sample `stop`."""
        loop, plan, batch = self.loop, self.loop.plan, self.loop.plan.recipe.used_batch
        starts = range(sound.learned.samples, stop, batch)

        def after(start: int) -> tuple[Progress, Words]:
            return loop.advance(sound, min(start + batch, stop))

        start = starts[bisect_left(starts, True, key=lambda s: not self.is_sound(*after(s)))]
        before = sound if start == starts[0] else loop.advance(sound, start)[0]
        cause = self._first_fault(before, min(start + batch, stop))
        if not cause:
            netlist, weights = plan.netlist, after(start)[0].learned.parameters
            sizes = netlist.named_parameters(np.nan_to_num(np.abs(weights), nan=np.inf))
            name = max(sizes, key=lambda name: sizes[name].max(initial=0))
            rate = plan.recipe.optimiser.rate
            cause = f"'{name}' was the first to grow past {self.limit:.0e}. "
            cause += f"Lower the rate from {rate:g}, or scale the data."
        place = f"sample {start + 1:,} (epoch {start // loop.rows + 1:,})"
        return DivergenceError(f"Training diverged at {place}: {cause}")

    def _first_fault(self, before: Progress, stop: int) -> str | None:
        """The element whose result was the first not to be finite in this batch, if any was."""
        plan, start = self.loop.plan, before.learned.samples
        circuit, netlist = plan.chip.circuit, plan.netlist
        rows, run = self.loop.order.between(start, stop), engine_named(plan.engine).run

        def trace(samples: slice, probes: Words) -> Any:
            data = before.learned.parameters, *plan.words(rows[samples]), plan.scorer.evaluator
            with np.errstate(all="ignore"):
                found = run(Job(plan.chip, *data, None, probes, start + samples.start))
            return (
                found.probed[-1] if len(probes) else found.parameter_gradients + found.outputs.sum()
            )

        def fails(last: int) -> bool:
            return not np.isfinite(trace(slice(0, last + 1), np.empty(0, np.int32))).all()

        if (row := bisect_left(range(len(rows)), True, key=fails)) == len(rows):
            return None
        ranks = np.array([group.rank for group in netlist.groups])
        readers = np.repeat(np.arange(len(netlist.place)), np.diff(netlist.first_link))
        for wave, inlets, senders, direction in (
            ("value", circuit.forward_inlet, netlist.source, 1),
            ("gradient", circuit.backward_inlet, readers, -1),
        ):
            values = trace(slice(row, row + 1), inlets[inlets >= 0])
            if len(bad := senders[inlets >= 0][~np.isfinite(values)]):
                element = bad[np.argmin(direction * ranks[netlist.group_of(bad)])]
                return (
                    f"the {wave} from '{netlist.element_name(element)}' was the first not to be "
                    f"finite, on row {plan.row_numbers[rows[row]] + 1:,} of the data. "
                    "Keep that element's operands within its domain, or lower the rate."
                )
        return None
