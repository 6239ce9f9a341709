"""The look that all pictures share, and how they are saved. None needs a display."""

import io
import warnings
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache
from pathlib import Path
from typing import Any

from matplotlib import style
from matplotlib.colors import to_hex, to_rgb
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path

from selfdual.costs.counts import TWO_WAY
from selfdual.elements.kinds import Role
from selfdual.files import FilePath, replacing
from selfdual.views.recording import SAMPLES_BY_DEFAULT
from selfdual.views.tables import shown

INK, MUTED, FAINT, PAPER, ALARM = "#1d2430", "#5f6b7a", "#d5dae1", "#f3f5f8", "#d0021b"
# Okabe and Ito's colours, which colour-blind readers can tell apart, and one more.
PALETTE = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#6f4c9b")
ROLE_COLOURS: dict[str, str] = {
    TWO_WAY: INK,
    Role.FORWARD: PALETTE[0],
    Role.BACKWARD: PALETTE[1],
    Role.DERIVATIVE: PALETTE[2],
    Role.CONTROL: PALETTE[3],
    Role.TAP: PALETTE[5],
    Role.FAN_OUT: PALETTE[4],
    Role.TARGET: PALETTE[6],
}
TITLE, TEXT, SMALL = 9.0, 8.0, 7.0  # points
SETTINGS: dict[Any, Any] = {
    "font.size": TEXT,
    "text.color": INK,
    "text.parse_math": False,  # a name such as $x^$ stays text
    "axes.edgecolor": MUTED,
    "axes.linewidth": 0.6,
    "legend.frameon": False,
    "pdf.fonttype": 42,  # journals refuse Type 3 fonts
    "svg.fonttype": "none",
    "svg.hashsalt": "selfdual",
}
# With no date in it, the same picture is the same file.
UNDATED: dict[str, Any] = {
    "svg": dict.fromkeys(("Date", "Creator", "Format", "Type")),
    "pdf": {"CreationDate": None},
}


def styled() -> AbstractContextManager[None]:
    """Our settings for a while, whatever the user's own are."""
    return style.context(["default", SETTINGS])


class Picture(Figure):
    """A figure that shows itself in a notebook without pyplot."""

    def encoded(self, form: str, dpi: int = 200) -> bytes:
        content = io.BytesIO()
        with styled(), _any_glyph() if form == "svg" else nullcontext():
            self.savefig(content, format=form, dpi=dpi, metadata=UNDATED.get(form))
        return content.getvalue()

    def saved(self, path: FilePath | None) -> Picture:
        """Itself, after writing it to `path` if there is one."""
        if path is not None:
            with replacing(path) as scratch:
                scratch.write_bytes(self.encoded(Path(path).suffix[1:].lower()))
        return self

    def _repr_png_(self) -> bytes:
        return self.encoded("png", 110)


def role_colour(role: str) -> str:
    return ROLE_COLOURS.get(role, MUTED)


def sample_colour(sample: int) -> str:
    return PALETTE[sample % SAMPLES_BY_DEFAULT]


def darker(colour: str) -> str:
    """For text, which needs more contrast than a line."""
    red, green, blue = (0.75 * share for share in to_rgb(colour))
    return to_hex((red, green, blue))


def label(name: str, most: int = 44) -> str:
    """A name that fits a picture: a long one loses its middle."""
    text = shown(name)
    return text if len(text) <= most else f"{text[: most // 2 - 1]}…{text[-(most // 2) :]}"


@cache
def inches(text: str, points: float = TEXT) -> float:
    """How wide a line of text is."""
    font = FontProperties(family=["DejaVu Sans"], size=points)
    with _any_glyph():
        return float(text_to_path.get_text_width_height_descent(text, font, ismath=False)[0]) / 72


@contextmanager
def _any_glyph() -> Iterator[None]:
    """A letter that our font lacks matters only where we draw it; in SVG the viewer does."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        yield
