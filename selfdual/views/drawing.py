"""Where a picture goes. matplotlib is imported only when one is drawn."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from numbers import Real
from typing import TYPE_CHECKING, Any

from selfdual.errors import InputError
from selfdual.files import FilePath
from selfdual.views.destinations import check_destination

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

type Size = tuple[float, float | None]
type FigureSize = float | Size | None

LEAST_INCHES, MOST_INCHES = 1.5, 50


@dataclass(frozen=True)
class Drawing:
    """`figsize` is a width in inches, or a width and a height. `ax` is where to draw instead."""

    path: FilePath | None = None
    figsize: FigureSize = None
    ax: Axes | None = None

    def __post_init__(self) -> None:
        check_destination(self.path, "plot")
        size_of(self.figsize)
        if self.figsize is not None and self.ax is not None:
            raise InputError("Give only one of figsize and ax.")

    def of(self, draw: Callable[..., None], *content: Any) -> Figure:
        """The picture that a view draws on a sheet, after saving it if there is a path."""
        from selfdual.views.pictures import saved, styled
        from selfdual.views.sheet import Sheet

        with styled():
            sheet = Sheet(size_of(self.figsize), self.ax)
            draw(sheet, *content)
        return saved(sheet.figure, self.path)


def size_of(figsize: Any) -> Size | None:
    if figsize is None:
        return None
    given = [*figsize] if isinstance(figsize, Iterable) else [figsize]
    sizes = given[:1] + [each for each in given[1:] if each is not None]
    if not (1 <= len(given) <= 2 and all(map(_is_length, sizes))):
        raise InputError(
            f"The figsize must be a width, or a width and a height, of {LEAST_INCHES} to "
            f"{MOST_INCHES} inches, not {figsize!r}."
        )
    return float(sizes[0]), float(sizes[1]) if sizes[1:] else None


def _is_length(value: Any) -> bool:
    return isinstance(value, Real) and LEAST_INCHES <= float(value) <= MOST_INCHES
