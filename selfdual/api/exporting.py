"""`export_verilog`: hardware that trains as the simulation does."""

import math
from collections.abc import Mapping
from copy import replace
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Unpack

import numpy as np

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
from selfdual.engines.job import TrainingJob
from selfdual.errors import InputError, notice
from selfdual.files import FilePath
from selfdual.graph.arrays import Floats, size_of
from selfdual.graph.names import Shape
from selfdual.graph.nodes import Basic
from selfdual.rtl.design import Design, check_exportable
from selfdual.timing.hazards import Overlap
from selfdual.timing.schedule import Schedule, schedule
from selfdual.training import defaults
from selfdual.training.losses import LossSource
from selfdual.training.order import spread
from selfdual.training.probes import MOST_ROWS
from selfdual.training.settings import TrainingOptions
from selfdual.training.trained import recipe_of
from selfdual.views.tables import Block, Printable
from selfdual.wiring.circuit import Circuit

RANDOM_STEPS, MOST_RANDOM_SAMPLES = 4, 1024
MOST_BATCH = 2**20
USUAL_DEVIATION = 0.4  # of a column that is scaled to within ±1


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

    def to_json(self) -> dict[str, Any]:
        return vars(self) | {"folder": str(self.folder), "files": list(map(str, self.files))}

    def blocks(self) -> list[Block]:
        return [
            f"Wrote {len(self.files)} files to {self.folder}. The top module is {self.top}, and "
            f"README.md describes its ports. It learns at a rate of {self.rate:g}.",
            f"The test bench trains on {self.samples:,} sample{'s' * (self.samples > 1)} in "
            f"{self.steps:,} step{'s' * (self.steps > 1)}. "
            "In that folder, run:",
            "iverilog -g2012 -o tb *.v && vvp tb",
        ]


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

    Raises:
        InputError: for what has no exact hardware form. Nothing is written then.
        HazardError: if the interval is not safe for an endless stream.
    """
    # Imported only now, since they need Jinja.
    from selfdual.rtl.bench import check_size
    from selfdual.rtl.export import exported
    from selfdual.rtl.folder import write_folder

    settings, table = sorted_options(options, ChipOptions, TableOptions)
    chip, reading = chip_of(network, settings), Reading.parse(table, "")
    chip, netlist = replace(chip, draws_by_signal=False), chip.netlist
    rows = {} if inputs is None else input_signals(input_rows(inputs, netlist, reading), netlist)
    aims = {} if target is None else target_rows(target, netlist, reading)
    job = _job(chip, {"loss": loss, "optimiser": optimiser, "rate": rate, "batch": batch}, rows)
    ticks = schedule(chip.circuit, chip.hardware.delay)
    design = Design(job, ticks, _safe_interval(chip, ticks, interval))

    usual = min(RANDOM_STEPS * job.batch, MOST_RANDOM_SAMPLES)
    count = sample_count(rows, aims) if rows or aims else usual
    check_size(design, count, size_of(netlist.inputs) + size_of(netlist.outputs))
    rng = np.random.default_rng([chip.seed, 2])

    def words(
        what: str, given: dict[str, Floats], shapes: Mapping[str, Shape], part: Basic
    ) -> Words:
        ends = (
            (max(f.low / 2**f.fraction, -1), min(f.high / 2**f.fraction, 1))
            for f in design.terminal_formats(part)
        )
        drawn = {
            name: rng.uniform(*own, (count, math.prod(shape)))
            for (name, shape), own in zip(shapes.items(), ends, strict=True)
        }
        return _encoded(chip, what, side_by_side(drawn | given, shapes, count), part)

    _encoded(chip, "parameters", netlist.flat_parameters(), Basic.parameter)
    samples = (
        words("inputs", rows, netlist.inputs, Basic.input),
        words("targets", aims, netlist.outputs, Basic.output),
    )
    library, bench = exported(design, recipe_of(netlist).coding, *samples, engine)
    files = write_folder(folder, library.files, overwrite)
    return Export(
        Path(folder),
        files,
        library.top,
        job.optimiser.rate,
        design.interval,
        count,
        bench.steps,
        bench.engine,
    )


def _job(chip: Chip, options: TrainingOptions, rows: Mapping[str, Floats]) -> TrainingJob:
    """What is not given is as the network was trained, or else plain SGD on the squared error."""
    wiring, earlier = chip.wiring, recipe_of(chip.netlist)
    batch = options.get("batch")
    if batch is not None and not (isinstance(batch, int | np.integer) and 1 <= batch <= MOST_BATCH):
        raise InputError(f"The batch must be 1 to {MOST_BATCH:,} samples, not {batch!r}.")
    if options.get("optimiser"):  # which asks for plain SGD
        options |= {"l1": 0.0, "l2": 0.0}
    if not (options.get("loss") or earlier.losses):
        options |= {"loss": "squared-error"}
    recipe = earlier.with_training(options, wiring.losses)
    if not earlier.losses or options.get("loss"):  # each output's error counts in full
        recipe = replace(recipe, losses=tuple(replace(t, weight=1.0) for t in recipe.losses))
    check_exportable(chip.hardware, recipe.optimiser)

    shapes, rng = chip.netlist.inputs, np.random.default_rng(0)
    count = sample_count(rows) if rows else MOST_ROWS
    chosen = spread(np.arange(count), MOST_ROWS)
    usual = {
        name: rng.normal(0, USUAL_DEVIATION, (len(chosen), math.prod(shape)))
        for name, shape in shapes.items()
    }
    given = {name: each[chosen % len(each)] for name, each in rows.items()}
    probe = side_by_side(usual | given, shapes, len(chosen))
    rates = defaults.Rates(wiring, recipe, probe, defaults.engine_for(wiring))
    recipe = rates.chosen(replace(recipe, hardware=chip.hardware), earlier)
    return TrainingJob(chip, recipe.evaluator, recipe.optimiser, recipe.used_batch)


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
