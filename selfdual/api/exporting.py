"""`export_verilog`: hardware that trains as the simulation does."""

import math
from collections.abc import Mapping
from copy import replace
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Unpack

import numpy as np

from selfdual.api.folding import fitted
from selfdual.api.hardware_job import job_for, recipe_for
from selfdual.api.networks import Network, chip_of, sorted_options
from selfdual.api.samples import (
    Samples,
    input_rows,
    input_signals,
    sample_count,
    side_by_side,
    target_rows,
)
from selfdual.api.simulation import HazardError, SimulationOptions, interval_of
from selfdual.data.tables import Reading, TableOptions
from selfdual.engines.arithmetic import Words
from selfdual.engines.chip import Chip
from selfdual.engines.chip_settings import ChipOptions
from selfdual.errors import InputError, notice
from selfdual.files import FilePath
from selfdual.folding.settings import Folding
from selfdual.graph.arrays import Floats, size_of
from selfdual.graph.names import Shape
from selfdual.graph.nodes import Basic
from selfdual.hardware.devices import DEVICES
from selfdual.rtl import routing
from selfdual.rtl.design import Design, check_buildable
from selfdual.timing.hazards import Overlap
from selfdual.timing.schedule import Schedule, schedule
from selfdual.training.losses import LossSource
from selfdual.training.trained import recipe_of
from selfdual.views.folded_tables import cost_table, folded_json
from selfdual.views.tables import Block, Printable
from selfdual.wiring.circuit import Circuit

if TYPE_CHECKING:
    from selfdual.rtl.folded.fitting import FoldedCost

RANDOM_STEPS, MOST_RANDOM_SAMPLES = 4, 1024


@dataclass(frozen=True, repr=False)
class Export(Printable):
    """What was written."""

    folder: Path
    files: list[Path]
    top: str  # the top module's name
    rate: float
    interval: int
    samples: int  # that the test bench trains on
    steps: int
    engine: str  # that made its vectors
    folded: FoldedCost | None = None
    routed: routing.Routed | None = None

    def to_json(self) -> dict[str, Any]:
        return vars(self) | {
            "folder": str(self.folder),
            "files": list(map(str, self.files)),
            "folded": self.folded and folded_json(self.folded),
            "routed": self.routed and self.routed._asdict(),
        }

    def blocks(self) -> list[Block]:
        return [
            f"Wrote {len(self.files)} files to {self.folder}. The top module is {self.top}, and "
            f"README.md describes its ports. It learns at a rate of {self.rate:g}.",
            f"The test bench trains on {self.samples:,} sample{'s' * (self.samples > 1)} in "
            f"{self.steps:,} step{'s' * (self.steps > 1)}. "
            "In that folder, run:",
            "iverilog -g2012 -o tb *.v && vvp tb",
            *([cost_table({"counted": self.folded})] if self.folded else []),
            *([_routed_text(self.routed)] if self.routed else []),
        ]


def _routed_text(found: routing.Routed) -> str:
    return (
        f"Routed at {found.mhz:.1f} MHz, which is {found.samples_per_second:,.0f} training samples "
        f"a second, with {found.dsp} DSP blocks, {found.ram_blocks} RAM blocks and {found.luts:,} "
        "LUTs."
    )


def export_verilog(
    network: Network | Circuit,
    folder: FilePath,
    inputs: Samples | None = None,
    *,
    target: Samples | None = None,
    loss: LossSource = None,
    optimiser: str | None = None,
    rate: float | None = None,
    batch: int | None = None,
    interval: int | Literal["auto"] | None = None,
    multipliers: int | None = None,
    device: str | None = None,
    route: bool = False,
    engine: str = "auto",
    overwrite: bool = False,
    **options: Unpack[SimulationOptions],
) -> Export:
    """Write a circuit as Verilog, with a test bench that checks it against the simulator.

    For a trained network, the defaults are the settings that it was trained with.

    Args:
        inputs, target: what the test bench trains on, as for `simulate`. By default they are
            random, and enough for four steps, up to 1,024 samples.
        construction, prune, seed, header, decimal: as for `simulate`.
        hardware: must be in fixed point and free of imperfections.
        loss: by default a trained network's own, or else the squared error.
        optimiser: "sgd", in place of a trained network's own.
        rate: by default chosen as `train` does, on `inputs` or else on random rows.
        overwrite: whether to replace an earlier export in which files were edited.
        batch: the most samples whose gradients are summed for one step; by default 1.
        interval: build storage for a sample every so many ticks, or "auto" for the least that is
            safe. By default one sample is in flight at a time.
        multipliers, device: fold the network onto so many shared multipliers, or onto as many as
            fit an FPGA. The design then keeps its weights in RAM, and has AXI4-Stream ports.
        route: also synthesise, place and route for the device.

    Raises:
        InputError: for what has no exact hardware form. Nothing is written then.
        HazardError: if the interval is not safe for an endless stream.
    """
    # Imported only now, since they need Jinja.
    from selfdual.rtl import bench as unrolled
    from selfdual.rtl.export import exported, folded_files
    from selfdual.rtl.folded.bench import FoldedBench, check_size
    from selfdual.rtl.folder import write_folder

    folding = Folding.of({"multipliers": multipliers, "device": device})
    if folding and interval is not None:
        raise InputError("A folded design sets its own interval. Leave that option out.")
    fpga = DEVICES[folding.device] if folding and folding.device else None
    if route and not fpga:
        raise InputError(f"Routing needs a device: {', '.join(DEVICES)}.")
    if route and fpga:
        routing.check_tools(fpga)
    settings, table = sorted_options(options, ChipOptions, TableOptions)
    chip, reading = chip_of(network, settings), Reading.parse(table, "")
    chip, netlist = replace(chip, draws_by_signal=False), chip.netlist
    rows = {} if inputs is None else input_signals(input_rows(inputs, netlist, reading), netlist)
    aims = {} if target is None else target_rows(target, netlist, reading)
    recipe = recipe_for(chip, {"loss": loss, "optimiser": optimiser, "rate": rate, "batch": batch})
    if not chip.hardware.numbers.formats:
        raise InputError(
            "float64 cannot be exported as Verilog. Give a fixed-point format, "
            "such as --fixed 16.12."
        )
    check_buildable(chip.hardware, recipe.optimiser, recipe.evaluator, "exported as Verilog")
    job, coding = job_for(chip, recipe, rows), recipe_of(netlist).coding
    usual = min(RANDOM_STEPS * job.batch, MOST_RANDOM_SAMPLES)
    count, cost = sample_count(rows, aims) if rows or aims else usual, None

    bench: FoldedBench | unrolled.Bench
    if folding:
        shared, cost = fitted(job, folding)
        check_size(shared, count)
        bench = FoldedBench(shared, *_samples(chip, rows, aims, count), engine)
        top, ticks = shared.fabric.library.top, cost.ticks_per_sample
        content = folded_files(bench, cost, coding)
    else:
        timed = schedule(chip.circuit, chip.hardware.delay)
        design = Design(job, timed, _safe_interval(chip, timed, interval))
        unrolled.check_size(design, count, size_of(netlist.inputs) + size_of(netlist.outputs))
        library, bench = exported(design, coding, *_samples(chip, rows, aims, count), engine)
        top, ticks, content = library.top, design.interval, library.files
    files = write_folder(folder, content, overwrite)
    routed = routing.route(files, top, fpga, ticks) if route and fpga else None
    told = job.optimiser.rate, ticks, count, bench.steps, bench.engine
    return Export(Path(folder), files, top, *told, cost, routed)


def _samples(
    chip: Chip, rows: dict[str, Floats], aims: dict[str, Floats], count: int
) -> tuple[Words, Words]:
    """The test bench's inputs and targets. Those that are not given are random."""
    rng, netlist = np.random.default_rng([chip.seed, 2]), chip.netlist

    def words(
        what: str, given: dict[str, Floats], shapes: Mapping[str, Shape], part: Basic
    ) -> Words:
        forms = (link.forward for _, link in chip.terminals(part))
        ends = ((max(f.low / 2**f.fraction, -1), min(f.high / 2**f.fraction, 1)) for f in forms)
        drawn = {
            name: rng.uniform(*own, (count, math.prod(shape)))
            for (name, shape), own in zip(shapes.items(), ends, strict=True)
        }
        return _encoded(chip, what, side_by_side(drawn | given, shapes, count), part)

    _encoded(chip, "parameters", netlist.flat_parameters(), Basic.parameter)
    return (
        words("inputs", rows, netlist.inputs, Basic.input),
        words("targets", aims, netlist.outputs, Basic.output),
    )


def _encoded(chip: Chip, what: str, values: Floats, part: Basic) -> Words:
    words, overflows = chip.encode(values, part)
    if overflows:
        notice(f"{overflows:,} of the {what} did not fit their format, and were saturated.")
    return words


def _safe_interval(chip: Chip, ticks: Schedule, wanted: int | str | None) -> int:
    interval = interval_of(chip, wanted, False) or ticks.one_at_a_time(chip.hardware.delay)
    safe = Overlap(ticks, chip.hardware).nearest_safe(interval)
    if safe is None:
        raise HazardError(
            "A sample's two waves clash on a link, so no interval is safe: "
            "shorten `turnaround`, or lengthen `evaluate`."
        )
    if safe != interval:
        raise HazardError(
            f"Samples that start every {interval:,} ticks clash in an endless stream. "
            f"The nearest safe interval is {safe:,}."
        )
    return interval
