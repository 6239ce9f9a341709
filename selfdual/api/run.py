"""The result of a simulation."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from selfdual.engines.choice import engine_named
from selfdual.engines.job import Job, Trace
from selfdual.engines.ticks import every_tick
from selfdual.errors import InputError
from selfdual.files import FilePath
from selfdual.graph.arrays import Floats, Indices, unflatten
from selfdual.hardware.settings import Hardware
from selfdual.netlist.netlist import Netlist
from selfdual.timing.hazards import Hazard
from selfdual.timing.schedule import Schedule
from selfdual.views.destinations import check_destination
from selfdual.views.drawing import Drawing, FigureSize
from selfdual.views.recording import Patterns, Recording, TickRange
from selfdual.views.steps import steps_table
from selfdual.views.tables import Block, Printable, Table
from selfdual.views.tensors import tensor_table
from selfdual.views.traces import Traces, Waveform
from selfdual.wiring.circuit import Circuit

if TYPE_CHECKING:  # matplotlib, jinja2 and pyvcd are imported only when they are used
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

MOST_LINKS_TOLD = 200_000


@dataclass(frozen=True, eq=False, repr=False)
class Run(Printable):
    """Outputs and input gradients have the sample axis first; parameter gradients are summed."""

    job: Job
    trace: Trace
    engine: str
    interval: int  # ticks from one sample's start to the next's
    notes: tuple[str, ...] = ()
    hazard: Hazard | None = None  # only on the run that a HazardError carries; see its notes
    drawn: tuple[str, ...] = ()  # the inputs that were not given

    @property
    def circuit(self) -> Circuit:
        return self.job.chip.circuit

    @property
    def netlist(self) -> Netlist:
        return self.job.chip.netlist

    @cached_property
    def schedule(self) -> Schedule:
        """Of every element. A large run has worked out only a sample's."""
        if not self.trace.schedule.circuit.copies:
            return self.trace.schedule
        return every_tick(self.job.chip, self.job.evaluator is None)

    @property
    def hardware(self) -> Hardware:
        return self.job.chip.hardware

    @property
    def samples(self) -> int:
        return len(self.job.inputs)

    @property
    def ticks(self) -> int:
        """From the first sample's start until the last signal has arrived."""
        return (self.samples - 1) * self.interval + self.trace.schedule.ticks

    @cached_property
    def inputs(self) -> dict[str, Floats]:
        """As the chip got them, so in fixed point rounded."""
        return unflatten(self._decode(self.job.inputs), self.netlist.inputs)

    @cached_property
    def outputs(self) -> dict[str, Floats]:
        return unflatten(self._result(self.trace.outputs), self.netlist.outputs)

    @cached_property
    def gradients(self) -> dict[str, Floats]:
        """By each input and trainable parameter; empty after the forward wave alone."""
        netlist, trace = self.netlist, self.trace
        found = unflatten(self._result(trace.input_gradients), netlist.inputs)
        found |= netlist.named_parameters(self._result(trace.parameter_gradients))
        wanted = () if self.job.evaluator is None else self.job.chip.wiring.differentiated
        return {name: found[name] for name in wanted}

    @property
    def overflows(self) -> dict[str, int]:
        """How many fixed-point results did not fit, in each layer that had any."""
        counts = zip(self.netlist.layers, self.trace.overflows.tolist(), strict=True)
        return {layer: count for layer, count in counts if count}

    def values(self, inlets: Indices, samples: slice = slice(None)) -> Floats:
        """What arrived on these inlets, as a (sample, inlet) array.

        Inlets that were not probed are found by running those samples again, with the same draws.
        """
        job, (start, stop, _) = self.job, samples.indices(self.samples)
        if np.isin(inlets, job.probes).all():
            return self._decode(self.trace.probed[start:stop, np.searchsorted(job.probes, inlets)])
        chip = replace(job.chip, hardware=self.hardware.without_turnaround())
        data = job.inputs[start:stop], job.targets[start:stop]
        again = Job(
            chip,
            job.parameters,
            *data,
            job.evaluator,
            None,
            inlets,
            job.first_sample + start,
            start,
        )
        return self._decode(engine_named(self.engine).run(again).probed)

    def steps(self, sample: int = 0) -> Table:
        """Every firing of one sample, in order, with ticks counted from that sample's start."""
        if sample not in range(self.samples):
            raise InputError(f"The samples are 0 to {self.samples - 1:,}, so not {sample!r}.")
        inlets = np.arange(len(self.circuit.source), dtype=np.int32)
        if len(inlets) > MOST_LINKS_TOLD:
            raise InputError(
                f"This circuit has {self.circuit.links:,} links; steps are told for up to "
                f"{MOST_LINKS_TOLD:,}. Use a timeline or a VCD file of some signals."
            )
        return steps_table(self.schedule, self.values(inlets, slice(sample, sample + 1))[0])

    def timeline(
        self,
        path: FilePath | None = None,
        *,
        signals: Patterns = (),
        ticks: TickRange | None = None,
        figsize: FigureSize = None,
        ax: Axes | None = None,
    ) -> Figure:
        """A row for each link and element, or for groups of them where there are many.

        Args:
            path: a .png, .svg or .pdf file to save it in.
            signals: name patterns of the links to show; by default all.
            ticks: the first and last tick to show; by default the first six samples.
            figsize: a width in inches, or a width and a height.
            ax: matplotlib axes in whose place to draw.
        """
        from selfdual.views.timeline import choices, draw

        return Drawing(path, figsize, ax).of(
            draw, self.netlist.name, [choices(self.recording, signals, ticks)]
        )

    def schematic(
        self, path: FilePath | None = None, *, figsize: FigureSize = None, ax: Axes | None = None
    ) -> Figure:
        """Every element and link of a small circuit, or the layers of a large one."""
        from selfdual.views.schematic import draw

        return Drawing(path, figsize, ax).of(draw, [self.circuit])

    def traces(self, signals: Patterns = ()) -> dict[str, dict[str, Waveform]]:
        """Each sample's ticks and value, by link and role: `traces["tanh.x"]["backward"].values`.

        With no pattern, all links of a small circuit, or the inputs and outputs of a large one.
        """
        return Traces(self.recording, signals).arrays()

    def to_csv(self, path: FilePath, *, signals: Patterns = ()) -> None:
        """Write `traces` with a row for each signal."""
        check_destination(path, "table")
        Traces(self.recording, signals).write_csv(path)

    def vcd(self, path: FilePath, *, signals: Patterns = ()) -> None:
        """Write `traces` for a waveform viewer: a value and an arrival strobe in each direction."""
        from selfdual.views.waveforms import write_vcd

        check_destination(path, "waveform")
        write_vcd(path, Traces(self.recording, signals), self.job.chip)

    def report(
        self, path: FilePath, *, signals: Patterns = (), ticks: TickRange | None = None
    ) -> None:
        """Write one offline HTML page. `signals` and `ticks` are for its timeline."""
        from selfdual.views.pages import run_sections
        from selfdual.views.report import page_for, write_report

        with page_for(path):
            lead, *results = self.blocks()
            shown = self.recording, results, self.steps, signals, ticks
            sections = run_sections(self.job, self.trace, self.engine, *shown)
            alarm = self.notes[0] if self.hazard else None
            write_report(path, self.netlist.name, [str(lead)], sections, alarm)

    @property
    def recording(self) -> Recording:
        return Recording(self.schedule, self.samples, self.interval, self.hazard, self.values)

    def to_json(self) -> dict[str, Any]:
        return {
            "network": self.netlist.name,
            "construction": self.job.chip.wiring.construction.name,
            "engine": self.engine,
            "samples": self.samples,
            "ticks": self.ticks,
            "forward_ticks": self.trace.schedule.forward_ticks,
            "interval": self.interval,
            "stored_values": self.trace.stored.values,
            "storage_depth": self.trace.stored.depth,
            "overflows": self.overflows,
            "inputs": self.inputs,
            "outputs": self.outputs,
            "gradients": self.gradients,
            "notes": list(self.notes),
        }

    def blocks(self) -> list[Block]:
        wiring, stream = (
            self.job.chip.wiring,
            f", one every {self.interval:,} ticks" * (self.samples > 1),
        )
        title = (
            f"{self.netlist.name}, {wiring.construction}, on the {self.engine} engine: "
            f"{self.samples:,} sample{'s' * (self.samples > 1)} in {self.ticks:,} ticks{stream}."
        )
        if self.hazard:
            return [f"{self.netlist.name}, {wiring.construction}: stopped by a hazard."]
        tensors = {"input": self.inputs, "output": self.outputs, "gradient": self.gradients}
        blocks: list[Block] = [title, tensor_table(tensors)]
        if self.overflows:
            blocks.append(Table(("layer", "overflows"), list(self.overflows.items())))
        return [*blocks, *self.notes]

    def _decode(self, words: Any) -> Floats:
        return self.job.chip.arithmetic.decode(words)

    def _result(self, words: Any) -> Floats:
        if self.hazard:
            raise InputError("This run was stopped by a hazard, so it has no results.")
        return self._decode(words)
