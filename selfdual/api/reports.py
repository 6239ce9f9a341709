"""What goes into the HTML reports of a run and of a comparison."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from selfdual.files import FilePath
from selfdual.netlist.netlist import unflatten
from selfdual.rules.losses import given
from selfdual.timing.hazards import Overlap
from selfdual.views.activity import told_hazard
from selfdual.views.charts import Bars, charts
from selfdual.views.recording import Patterns, Recording, Window
from selfdual.views.report import Section, exhibit, settings_table, write_report
from selfdual.views.tables import Table
from selfdual.views.tensors import tensor_table
from selfdual.wiring.counts import count

if TYPE_CHECKING:
    from selfdual.api.comparison import Comparison
    from selfdual.api.run import Run

CHARTED = {
    "Links": "links_by_role",
    "Elements": "elements",
    "Stored values": "stored_values",
    "Round trip, in ticks": "round_trip_ticks",
    "Least safe interval, in ticks": "least_interval",
    "Stored values at that interval": "stored_values_at_interval",
}


def comparison_report(
    comparison: Comparison, recordings: Iterable[Recording], path: FilePath
) -> None:
    costs, network = comparison.constructions, comparison.network.name
    lead, table, *notes = comparison.blocks()
    bars = {
        title: {name: getattr(cost, field) for name, cost in costs.items()}
        for title, field in CHARTED.items()
    }
    settings = {"network": network} | {
        name: getattr(comparison, name) for name in ("seed", "prune", "order")
    }
    before = [Section("Cost", [table, charts(bars), *notes])]
    after = [
        Section("Settings", [settings_table(settings, comparison.hardware)]),
        Section("Links and elements by layer", [comparison.layer_table()], folded=True),
    ]
    exhibits = [exhibit(recording) for recording in recordings]
    alarm = None if comparison.passed else comparison.notes[0]
    write_report(path, network, f"{lead}.", (before, after), exhibits, alarm)


def run_report(run: Run, path: FilePath, signals: Patterns, ticks: Window | None) -> None:
    circuit, shown = run.circuit, exhibit(run.recording, signals, ticks)
    lead, *results = run.blocks()
    evaluator = run.job.evaluator or {}
    settings = {
        "network": circuit.netlist.name,
        "construction": circuit.construction,
        "prune": bool(circuit.pruning),
        "engine": run.engine,
        "seed": run.job.chip.seed,
        "samples": run.samples,
        "interval": run.job.interval or "one sample at a time",
        "loss": {name: loss.rule.name for name, loss in evaluator.items()} or "none: forward only",
    }
    before = [Section("Results", results)] if results else []
    after = [
        Section("Cost", [*_cost(run), *circuit.netlist.notes]),
        Section("Settings", [settings_table(settings, run.hardware), _given(run)]),
    ]
    if shown.motion and not run.hazard:
        after.append(Section("The first sample, step by step", [run.steps()], folded=True))
    alarm = run.hazard and f"Hazard at {told_hazard(circuit, run.hazard)}."
    write_report(path, circuit.netlist.name, str(lead), (before, after), [shown], alarm)


def _given(run: Run) -> Table:
    """The numbers that went in, as the chip got them."""
    job, netlist, decode = run.job, run.circuit.netlist, run.job.chip.arithmetic.decode
    tensors = {"input": run.inputs, "parameter": netlist.named_parameters(decode(job.parameters))}
    if job.evaluator:
        aim = "backward signal" if given in job.evaluator.values() else "target"
        tensors[aim] = unflatten(decode(job.targets), netlist.outputs)
    return tensor_table(tensors)


def _cost(run: Run) -> list[Any]:
    counts, schedule = count(run.circuit), run.trace.schedule
    bars: dict[str, Bars] = {
        "Links by role": {role: {role: links} for role, links in counts.links_by_role.items()},
        "Links by layer": {layer: n for layer, n in counts.links_by_layer.items() if n},
        "Elements by kind": counts.elements_by_kind,
    }
    figures = {
        "links": counts.links,
        "elements": counts.elements,
        "forward ticks": schedule.forward_ticks,
        "round-trip ticks": schedule.ticks if run.job.evaluator is not None else None,
        "least safe interval": Overlap(schedule, run.hardware).least_interval(),
        "stored values in this run": None if run.hazard else run.trace.stored.values,
        "deepest register": None if run.hazard else run.trace.stored.depth,
    }
    return [Table(("", run.circuit.construction), list(figures.items())), charts(bars)]
