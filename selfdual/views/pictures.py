"""The look that all pictures share, and how they are saved. None needs a display."""

import io
import textwrap
import warnings
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache
from pathlib import Path
from typing import Any

from matplotlib import rc_context, rcParams, rcParamsDefault
from matplotlib.colors import to_hex, to_rgba
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.rcsetup import cycler
from matplotlib.textpath import text_to_path

from selfdual.elements.kinds import Role
from selfdual.files import FilePath, replacing
from selfdual.views.recording import SAMPLES_BY_DEFAULT
from selfdual.views.tables import shown

ALARM = "#d0021b"
# Okabe and Ito's colours, which colour-blind readers can tell apart, and one more.
PALETTE = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#6f4c9b")
ROLE_COLOURS: dict[str, str] = {
    Role.FORWARD: PALETTE[0],
    Role.BACKWARD: PALETTE[1],
    Role.DERIVATIVE: PALETTE[2],
    Role.CONTROL: PALETTE[3],
    Role.TAP: PALETTE[5],
    Role.FAN_OUT: PALETTE[4],
    Role.TARGET: PALETTE[6],
}
TITLE, TEXT, SMALL = 9.0, 8.0, 7.0  # points, at our own font size
MUTED, FAINT, SHADED = 0.7, 0.17, 0.05  # shares of ink
SETTINGS: dict[Any, Any] = {  # where the user has set no other
    "font.size": TEXT,
    "text.color": "#1d2430",
    "axes.edgecolor": "#5f6b7a",
    "axes.linewidth": 0.6,
    "axes.prop_cycle": cycler(color=PALETTE),
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": "medium",
    "grid.color": "#d5dae1",
    "grid.linewidth": 0.5,
    "legend.frameon": False,
    "savefig.dpi": 200,
    "pdf.fonttype": 42,  # journals refuse Type 3 fonts
    "svg.fonttype": "none",
    "svg.hashsalt": "selfdual",
}
AS_TEXT: dict[Any, Any] = {"text.parse_math": False, "text.usetex": False}  # even a name like $x^$
# With no date in it, the same picture is the same file.
UNDATED: dict[str, Any] = {
    "svg": dict.fromkeys(("Date", "Creator", "Format", "Type")),
    "pdf": {"CreationDate": None},
}


def styled() -> AbstractContextManager[None]:
    usual = {key: each for key, each in SETTINGS.items() if rcParams[key] == rcParamsDefault[key]}
    return rc_context(usual | AS_TEXT)


class Picture(Figure):
    """A figure that shows itself in a notebook without pyplot."""

    def _repr_png_(self) -> bytes:
        return encoded(self, "png", dpi=110)


def encoded(figure: Figure, form: str, **options: Any) -> bytes:
    content = io.BytesIO()
    with styled(), _any_glyph() if form == "svg" else nullcontext():
        figure.savefig(content, format=form, metadata=UNDATED.get(form), **options)
    return content.getvalue()


def saved(figure: Figure, path: FilePath | None) -> Figure:
    """The figure, after writing it to `path` if there is one."""
    if path is not None:
        with replacing(path) as scratch:
            scratch.write_bytes(encoded(figure, Path(path).suffix[1:].lower()))
    return figure


def em() -> float:
    """The user's font size over ours."""
    return float(rcParams["font.size"]) / TEXT


def ink(share: float = 1, colour: str = "") -> str:
    """So much of a colour on the background; by default of the text's."""
    paper = to_rgba(rcParams["figure.facecolor"])
    return _mixed(paper if paper[3] else "white", colour or rcParams["text.color"], share)


def for_text(colour: str) -> str:
    """Text needs more contrast than a line."""
    return _mixed(colour, ink(), 0.3)


def _mixed(first: Any, second: Any, share: float) -> str:
    red, green, blue, _ = (
        a + share * (b - a) for a, b in zip(*map(to_rgba, (first, second)), strict=True)
    )
    return to_hex((red, green, blue))


def role_colour(role: str) -> str:
    return ROLE_COLOURS.get(role) or ink()


def series_colour(number: int) -> str:
    colours = rcParams["axes.prop_cycle"].by_key().get("color", PALETTE)
    return to_hex(colours[number % len(colours)])


def sample_colour(sample: int) -> str:
    return series_colour(sample % SAMPLES_BY_DEFAULT)


def label(name: str, most: int = 60) -> str:
    """A name that fits a picture: a very long one loses its middle."""
    text = shown(name)
    return text if len(text) <= most else f"{text[: most // 2 - 1]}…{text[-(most // 2) :]}"


def inches(text: str, points: float, weight: str = "normal") -> float:
    """How wide the longest of its lines is."""
    font = FontProperties(size=points, weight=weight)
    return max(_width(line, font) for line in text.split("\n"))


def wrapped(text: str, width: float, points: float, weight: str = "normal") -> str:
    """In lines of at most so many inches."""
    letters, width = len(text), 0.96 * width  # letters on a screen's grid are a little wider
    while letters > 8 and (needed := inches(textwrap.fill(text, letters), points, weight)) > width:
        letters = min(letters - 1, int(1.1 * letters * width / needed))
    return textwrap.fill(text, max(letters, 8))


@cache
def _width(line: str, font: FontProperties) -> float:
    with _any_glyph():
        return float(text_to_path.get_text_width_height_descent(line, font, ismath=False)[0]) / 72


@contextmanager
def _any_glyph() -> Iterator[None]:
    """A letter that our font lacks matters only where we draw it; in SVG the viewer does."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        yield
