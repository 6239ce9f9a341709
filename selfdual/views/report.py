"""One HTML page that needs no network: tables, pictures, and a slider over the schematics."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any, NamedTuple

import jinja2
from markupsafe import Markup
from matplotlib import style
from matplotlib.figure import Figure

from selfdual.files import FilePath
from selfdual.hardware.settings import Hardware
from selfdual.views.destinations import check_destination, write_text
from selfdual.views.diagram import diagram
from selfdual.views.drawing import Drawing
from selfdual.views.meanings import MEANING
from selfdual.views.motion import motion
from selfdual.views.pictures import encoded, styled
from selfdual.views.recording import Recording, TickRange
from selfdual.views.schematic import MOST_LINKS_NUMBERED, Draft, draw_drafts
from selfdual.views.sheet import Sheet
from selfdual.views.tables import Block, Table, shown

MOST_ROWS_LISTED, MOST_STORED_SHOWN = 500, 2
# Inches that fit a page's column, a wide screen and a phone, when pictures are at reading size.
COLUMN, SCREEN, PHONE = 9.8, 16.5, 3.3

type Content = Block | Widths | list[Figure] | Circuits


class Section(NamedTuple):
    title: str
    content: Sequence[Content]
    folded: bool = False


class Widths(NamedTuple):
    """One picture, drawn for a wide window and for a phone."""

    wide: Figure
    narrow: Figure

    @classmethod
    def of(cls, draw: Callable[..., Figure]) -> Widths:
        return cls(draw(), draw(figsize=PHONE))

    @classmethod
    def drawn(cls, draw: Callable[..., None], *content: Any) -> Widths:
        return cls.of(lambda **size: Drawing(**size).of(draw, *content))


class Exhibit(NamedTuple):
    schematic: Figure
    motion: dict[str, Any] | None  # what the slider moves, if each link is drawn
    is_numbered: bool


@dataclass(frozen=True)
class Circuits:
    exhibits: Sequence[Exhibit]


def exhibit(recording: Recording, ticks: TickRange | None = None) -> Exhibit:
    drawn, sheet = diagram(recording.circuit), Sheet()
    moving = motion(recording, ticks) if drawn.detailed else None
    holders = Counter(each["element"] for each in moving["holds"]) if moving else {}
    spare = {element: min(count, MOST_STORED_SHOWN) for element, count in holders.items()}
    draft = Draft(drawn, False, spare)
    if draft.width > (SCREEN if drawn.detailed else COLUMN):
        draft = min(draft, Draft(drawn, True, spare), key=lambda each: each.width)
    draw_drafts(sheet, [draft])
    return Exhibit(sheet.figure, moving, len(drawn.wires) <= MOST_LINKS_NUMBERED)


@contextmanager
def page_for(path: FilePath) -> Iterator[None]:
    """While its pictures are made. They have the page's look, and not the user's own."""
    check_destination(path, "report")
    with style.context("default"), styled():
        yield


def write_report(
    path: FilePath,
    title: str,
    lead: Sequence[str],
    sections: Sequence[Section],
    alarm: str | None = None,
) -> None:
    loader = jinja2.PackageLoader("selfdual.views", "page")
    environment = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True)
    environment.filters |= {"markup": _markup, "shown": shown}
    circuits = (x for each in sections for x in each.content if isinstance(x, Circuits))
    page = environment.get_template("report.html").render(
        title=title,
        lead=lead,
        alarm=alarm,
        sections=[each for each in sections if each.content],
        motions=[x.motion for each in circuits for x in each.exhibits if x.motion],
        version=version("selfdual"),
    )
    write_text(path, "report", page)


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


def _markup(content: Block | Widths | Figure | list[Figure]) -> Markup:
    """matplotlib and tabulate both escape the text that they are given."""
    if isinstance(content, Widths):
        both = Markup('<div class="wide">{}</div><div class="narrow">{}</div>')
        return both.format(*map(_markup, content))
    if isinstance(content, list):
        return Markup('<div class="charts">{}</div>').format(Markup().join(map(_markup, content)))
    if isinstance(content, Figure):
        svg, width = encoded(content, "svg").decode(), content.get_figwidth()
        size = f"--width: {width:.2f}in"
        return Markup(f'<figure style="{size}">{svg[svg.index("<svg") :]}</figure>')
    if isinstance(content, Table):
        rows, kind = content.rows, "table" + " explained" * (content.headers[-1] == MEANING)
        listed = Table(content.headers, rows[:MOST_ROWS_LISTED]).text("html")
        more = f"<p>And {len(rows) - MOST_ROWS_LISTED:,} more rows.</p>"
        return Markup(f'<div class="{kind}">{listed}{more * (len(rows) > MOST_ROWS_LISTED)}</div>')
    return Markup("<p>{}</p>").format(shown(content))
