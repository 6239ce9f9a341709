"""One HTML page that needs no network: tables, pictures, and a slider over the schematics."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any, NamedTuple

import jinja2
import numpy as np
from markupsafe import Markup

from selfdual.files import FilePath, replacing
from selfdual.hardware.settings import Hardware
from selfdual.timing.hazards import Clash
from selfdual.timing.schedule import HELD, NEVER
from selfdual.views import pictures
from selfdual.views.activity import culprit, element_times, told_hazard
from selfdual.views.diagram import diagram
from selfdual.views.pictures import Picture
from selfdual.views.recording import Patterns, Recording, TickRange
from selfdual.views.schematic import schematic
from selfdual.views.tables import Block, Table, shown
from selfdual.views.timeline import Choices, choices, timeline

MOST_ROWS_LISTED = 500


class Section(NamedTuple):
    title: str
    content: Sequence[Block | list[Picture]]
    folded: bool = False


@dataclass(frozen=True)
class Exhibit:
    """All that a page shows of one circuit."""

    schematic: Picture
    activity: Choices
    motion: dict[str, Any] | None  # what the slider moves, if each link is drawn


def exhibit(
    recording: Recording, signals: Patterns = (), ticks: TickRange | None = None
) -> Exhibit:
    drawn = diagram(recording.circuit)
    motion = _motion(recording, ticks) if drawn.detailed else None
    return Exhibit(schematic([drawn]), choices(recording, signals, ticks), motion)


def write_report(
    path: FilePath,
    network: str,
    lead: str,
    sections: tuple[Sequence[Section], Sequence[Section]],
    exhibits: Sequence[Exhibit],
    alarm: str | None = None,
) -> None:
    """`sections` are those before the schematics and the timeline, and those after."""
    loader = jinja2.PackageLoader("selfdual.views", "page")
    environment = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True)
    environment.filters |= {"markup": _markup, "shown": shown}
    page = environment.get_template("report.html").render(
        network=network,
        lead=lead,
        alarm=alarm,
        before=sections[0],
        after=sections[1],
        exhibits=exhibits,
        motions=[each.motion for each in exhibits],
        timeline=timeline(network, [each.activity for each in exhibits]),
        version=version("selfdual"),
    )
    with replacing(path) as scratch:
        scratch.write_text(page, "utf-8")


def settings_table(settings: Mapping[str, Any], hardware: Hardware) -> Table:
    """The hardware's settings go by their keys in a hardware file."""

    def flat(prefix: str, values: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
        for key, value in values.items():
            if isinstance(value, Mapping):
                yield from flat(f"{prefix}{key}.", value)
            elif value is not None:
                yield prefix + key, str(value)

    usual = hardware.model_dump(include={"delay"}, exclude={"delay": {"element"}})
    chosen = hardware.model_dump(mode="json", exclude_unset=True)
    numbers = hardware.numbers
    modes = {"rounding": numbers.rounding, "overflow": numbers.overflow}
    usual["numbers"] = modes if numbers.formats else "float64"
    rows = dict([*flat("", settings), *flat("", usual), *flat("", chosen)])
    return Table(("setting", "value"), list(rows.items()))


def _markup(content: Block | Picture | list[Picture]) -> Markup:
    """matplotlib and tabulate both escape the text that they are given."""
    if isinstance(content, list):
        return Markup('<div class="charts">{}</div>').format(Markup().join(map(_markup, content)))
    if isinstance(content, Picture):
        svg, width = content.encoded("svg").decode(), content.get_figwidth()
        size = f"--width: {width:.2f}in"
        return Markup(f'<figure style="{size}">{svg[svg.index("<svg") :]}</figure>')
    if isinstance(content, Table):
        rows = content.rows
        listed = Table(content.headers, rows[:MOST_ROWS_LISTED]).text("html")
        more = f"<p>And {len(rows) - MOST_ROWS_LISTED:,} more rows.</p>"
        return Markup(f'<div class="table">{listed}{more * (len(rows) > MOST_ROWS_LISTED)}</div>')
    return Markup("<p>{}</p>").format(shown(content))


def _motion(recording: Recording, ticks: TickRange | None) -> dict[str, Any]:
    """One sample's signals and busy times, and for each sample its delay, colour and values."""
    circuit, schedule = recording.circuit, recording.schedule
    samples, (first, last) = recording.drawn(ticks)
    inlets = np.flatnonzero(~np.isin(schedule.sent[circuit.source], (HELD, NEVER)))
    signals = [
        {
            "link": int(circuit.links_of(inlet)),
            "name": shown(circuit.link_name(inlet)),
            "returning": bool(circuit.links_of(inlet) != inlet),
            "gradient": (role := circuit.reader(inlet)[1].role).carries_gradient,
            "colour": pictures.role_colour(role),
            "start": int(schedule.sent[circuit.source[inlet]]),
            "stop": int(schedule.arrival[circuit.source[inlet]]),
        }
        for inlet in inlets.tolist()
    ]
    states = [
        {"element": element, "state": state, "start": start, "stop": max(stop, start + 0.25)}
        for state, elements, starts, stops in element_times(schedule)
        for element, (start, stop) in enumerate(
            zip(starts.tolist(), stops.tolist(), strict=True), elements.start
        )
        if start >= 0
    ]
    waves = [
        {
            "late": sample * recording.interval,
            "colour": pictures.sample_colour(sample) if len(samples) > 1 else None,
            "values": values,
        }
        for sample, values in zip(
            samples, recording.labels(inlets.astype(np.int32), samples), strict=True
        )
    ]
    found = {"signals": signals, "states": states, "samples": waves, "first": first, "last": last}
    if hazard := recording.hazard:
        on_link = hazard.kind is Clash.LINK_COLLISION
        place = f"link-{hazard.number}" if on_link else f"element-{culprit(circuit, hazard)}"
        told = shown(f"Hazard at {told_hazard(circuit, hazard)}")
        found |= {"last": min(last, hazard.tick), "hazard": [hazard.tick, place, told]}
    return found
