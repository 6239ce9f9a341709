"""What goes into the HTML reports of a run and of a comparison."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from selfdual.costs.counts import count
from selfdual.engines.job import Job, Trace
from selfdual.files import FilePath
from selfdual.graph.arrays import unflatten
from selfdual.hardware.settings import Hardware
from selfdual.rules.losses import given
from selfdual.timing.hazards import Overlap
from selfdual.views.activity import told_hazard
from selfdual.views.charts import Bars, charts
from selfdual.views.cost_tables import Costs, layer_table
from selfdual.views.destinations import check_destination
from selfdual.views.recording import Patterns, Recording, TickRange
from selfdual.views.report import Section, exhibit, settings_table, write_report
from selfdual.views.tables import Block, Table
from selfdual.views.tensors import tensor_table

CHARTED = {
    "Links": "links_by_role",
    "Elements": "elements",
    "Stored values": "stored_values",
    "Round trip, in ticks": "round_trip_ticks",
    "Least safe interval, in ticks": "least_interval",
    "Stored values at that interval": "stored_values_at_interval",
}


def comparison_page(
    path: FilePath,
    costs: Costs,
    blocks: Sequence[Block],
    recordings: Iterable[Recording],
    settings: Mapping[str, Any],
    hardware: Hardware,
    alarm: str | None,
) -> None:
    check_destination(path, "report")
    lead, table, *notes = blocks
    bars = {
        title: {name: getattr(cost, field) for name, cost in costs.items()}
        for title, field in CHARTED.items()
    }
    before = [Section("Cost", [table, charts(bars), *notes])]
    after = [
        Section("Settings", [settings_table(settings, hardware)]),
        Section("Links and elements by layer", [layer_table(costs)], folded=True),
    ]
    exhibits = list(map(exhibit, recordings))
    write_report(path, settings["network"], f"{lead}.", (before, after), exhibits, alarm)


def run_page(
    path: FilePath,
    job: Job,
    trace: Trace,
    engine: str,
    recording: Recording,
    blocks: Sequence[Block],
    steps: Callable[[], Table],
    signals: Patterns,
    ticks: TickRange | None,
) -> None:
    check_destination(path, "report")
    circuit, hazard, shown = job.chip.circuit, recording.hazard, exhibit(recording, signals, ticks)
    losses = {name: loss.rule.name for name, loss in (job.evaluator or {}).items()}
    settings = {
        "network": circuit.netlist.name,
        "construction": circuit.construction.name,
        "prune": bool(circuit.pruning),
        "engine": engine,
        "seed": job.chip.seed,
        "samples": recording.samples,
        "interval": job.interval or "one sample at a time",
        "loss": losses or "none: forward only",
    }
    before = [Section("Results", blocks[1:])] if blocks[1:] else []
    after = [
        Section("Cost", [*_cost(job, trace, bool(hazard)), *circuit.netlist.notes]),
        Section("Settings", [settings_table(settings, job.chip.hardware), _given(job)]),
    ]
    if shown.motion and not hazard:
        after.append(Section("The first sample, step by step", [steps()], folded=True))
    alarm = hazard and f"Hazard at {told_hazard(circuit, hazard)}."
    write_report(path, circuit.netlist.name, str(blocks[0]), (before, after), [shown], alarm)


def _given(job: Job) -> Table:
    """The numbers that went in, as the chip got them."""
    netlist, decode = job.chip.netlist, job.chip.arithmetic.decode
    tensors = {"input": unflatten(decode(job.inputs), netlist.inputs)}
    tensors["parameter"] = netlist.named_parameters(decode(job.parameters))
    if job.evaluator:
        aim = "backward signal" if given in job.evaluator.values() else "target"
        tensors[aim] = unflatten(decode(job.targets), netlist.outputs)
    return tensor_table(tensors)


def _cost(job: Job, trace: Trace, stopped: bool) -> list[Any]:
    counts, schedule = count(job.chip.circuit), trace.schedule
    bars: dict[str, Bars] = {
        "Links by role": {role: {role: links} for role, links in counts.links_by_role.items()},
        "Links by layer": {layer: n for layer, n in counts.links_by_layer.items() if n},
        "Elements by kind": counts.elements_by_kind,
    }
    figures = {
        "links": counts.links,
        "elements": counts.elements,
        "forward ticks": schedule.forward_ticks,
        "round-trip ticks": schedule.ticks if job.evaluator is not None else None,
        "least safe interval": Overlap(schedule, job.chip.hardware).least_interval(),
        "stored values in this run": None if stopped else trace.stored.values,
        "deepest register": None if stopped else trace.stored.depth,
    }
    return [Table(("", job.chip.circuit.construction.name), list(figures.items())), charts(bars)]
