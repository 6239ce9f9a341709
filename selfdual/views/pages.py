"""What goes into the HTML reports of a run and of a comparison."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from selfdual.costs.counts import count
from selfdual.engines.job import Job, Trace
from selfdual.graph.arrays import unflatten
from selfdual.rules.losses import given
from selfdual.timing.hazards import Overlap
from selfdual.views import timeline
from selfdual.views.charts import Bars, charts
from selfdual.views.cost_tables import Costs, layer_table, summary_table
from selfdual.views.diagram import MOST_LINKS_DRAWN
from selfdual.views.meanings import FIGURES, MEANING, meaning_of
from selfdual.views.recording import Patterns, Recording, TickRange
from selfdual.views.report import Circuits, Exhibit, Section, Widths, exhibit, settings_table
from selfdual.views.tables import Block, Table
from selfdual.views.tensors import tensor_table
from selfdual.wiring.construction import Construction

CHARTED = {
    "Links": "links_by_role",
    "Elements": "elements",
    "Stored values": "stored_values",
    "Round trip, in ticks": "round_trip_ticks",
    "Least safe interval, in ticks": "least_interval",
    "Stored values at that interval": "stored_values_at_interval",
}


def constructions_section(constructions: Iterable[Construction]) -> Section:
    rows = [(each.name, meaning_of(each)) for each in constructions]
    told = (
        "A chip that learns must send gradients back through its network. A construction is one "
        "way to build that path. Time is in ticks."
    )
    return Section("Construction" + "s" * (len(rows) > 1), [told, Table(("", MEANING), rows)])


def comparison_sections(
    network: str, costs: Costs, recordings: Iterable[Recording]
) -> list[Section]:
    bars = {
        title: {name: getattr(cost, field) for name, cost in costs.items()}
        for title, field in CHARTED.items()
    }
    return [
        Section("Cost", [summary_table(costs, full=False, explained=True), charts(bars)]),
        Section("Cost by layer", [layer_table(costs)]),
        Section("All figures", [summary_table(costs, explained=True)], folded=True),
        *_drawn(network, recordings),
    ]


def run_sections(
    job: Job,
    trace: Trace,
    engine: str,
    recording: Recording,
    results: Sequence[Block],
    steps: Callable[[], Table],
    signals: Patterns,
    ticks: TickRange | None,
) -> list[Section]:
    circuit, hazard = job.chip.circuit, recording.hazard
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
    is_told = circuit.links <= MOST_LINKS_DRAWN and not hazard
    return [
        Section("Results", results),
        constructions_section([circuit.construction]),
        *_drawn(circuit.netlist.name, [recording], signals, ticks),
        Section("Cost", [*_cost(job, trace, bool(hazard)), *circuit.netlist.notes]),
        Section("The first sample, step by step", [steps()] if is_told else [], folded=True),
        Section(
            "Settings", [settings_table(settings, job.chip.hardware), _given(job)], folded=True
        ),
    ]


def _drawn(
    network: str,
    recordings: Iterable[Recording],
    signals: Patterns = (),
    ticks: TickRange | None = None,
) -> list[Section]:
    """Only one circuit is in memory at a time."""
    exhibits, activities = list[Exhibit](), []
    for recording in recordings:
        exhibits.append(exhibit(recording, ticks))
        activities.append(timeline.choices(recording, signals, ticks))
        drawn, samples = len(recording.drawn(ticks)[0]), recording.samples
    which = "One sample is drawn." if samples == 1 else f"All {samples:,} samples are drawn."
    if drawn < samples:
        which = f"Only {drawn:,} of the {samples:,} samples are drawn."
    told = (
        f"{which} The forward wave runs down the rows, and the backward wave up them. Shaded rows "
        "are elements. The others are links, each named after the port that reads it."
    )
    return [
        Section("Circuit" + "s" * (len(exhibits) > 1), [Circuits(exhibits)]),
        Section("Timeline", [told, Widths.drawn(timeline.draw, network, activities)]),
    ]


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
        "forward_ticks": schedule.forward_ticks,
        "round_trip_ticks": schedule.ticks if job.evaluator is not None else None,
        "least_interval": Overlap(schedule, job.chip.hardware).least_interval(),
    }
    rows = [(FIGURES[key].label, each, FIGURES[key].meaning) for key, each in figures.items()]
    if not stopped:
        rows.append(("stored values", trace.stored.values, "The storage that this run needs."))
        rows.append(("deepest register", trace.stored.depth, "The most samples that one holds."))
    return [Table(("", job.chip.circuit.construction.name, MEANING), rows), charts(bars)]
