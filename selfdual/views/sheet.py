"""The room for a picture: a figure of its own, or the place of one of the user's axes."""

from collections.abc import Sequence
from typing import Any

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.transforms import Transform

from selfdual.errors import InputError, notice
from selfdual.views.pictures import TEXT, TITLE, Picture, em, inches, wrapped

LEAST_POINTS = 5.5  # that can be read in print
KEY_LINE, KEY_HANDLE = 0.19, 0.42  # inches, at our own font size


class Sheet:
    """`width` and `height` are in inches, and None until they are settled."""

    def __init__(
        self, figsize: tuple[float, float | None] | None = None, ax: Axes | None = None
    ) -> None:
        if ax is not None and not isinstance(ax, Axes):
            raise InputError(f"`ax` must be one matplotlib Axes, not {type(ax).__name__}.")
        self._host, self.figure = ax, Figure()
        self.width: float | None = figsize[0] if figsize else None
        self.height: float | None = figsize[1] if figsize else None
        if ax is not None:
            self.figure = ax.get_figure(root=True) or self.figure
            self.width, self.height = (side / self.figure.dpi for side in ax.bbox.size)

    def open(self, width: float, height: float) -> None:
        """For parts that are placed by hand. It has this size, unless another was asked for."""
        self._size = self.width or width, self.height or height
        if self._host is None:
            self.figure = Picture(self._size)
            self.figure.set_layout_engine("none")
        else:
            self._host.set_axis_off()

    def axes(self, left: float, top: float, width: float, height: float, **options: Any) -> Axes:
        x, y = self._shares(left, top + height)
        box = x, y, width / self._size[0], height / self._size[1]
        if self._host is None:
            return self.figure.add_axes(box, **options)
        return self._host.inset_axes(box, **options)

    def text(self, left: float, top: float, text: str, **look: Any) -> None:
        holder = self._host or self.figure
        holder.text(*self._shares(left, top), text, va="top", transform=self._transform, **look)

    def key(self, handles: Sequence[Artist]) -> None:
        """Along the foot, in the room that `key_height` gives."""
        columns = _columns([str(each.get_label()) for each in handles], self._size[0])
        tight = {
            "columnspacing": 1.0,
            "handlelength": 1.5,
            "handletextpad": 0.5,
            "borderaxespad": 0.2,
        }
        (self._host or self.figure).legend(
            handles=handles, loc="lower center", ncols=columns, **tight
        )

    def panels(
        self,
        count: int,
        title: str,
        each: tuple[float, float],
        most_across: int = 3,
        key: Sequence[str] = (),
    ) -> list[Axes]:
        """For ordinary plots of about `each` size, as many across as fit."""
        across = min(count, most_across, max(int((self.width or 99) / (0.75 * each[0])), 1))
        down, width = -(-count // across), self.width or each[0] * across
        title = wrapped(title, width - 0.2, TITLE * em())
        if self._host is None:
            height = each[1] * down + key_height(key, width) + 0.2 * len(title.splitlines())
            self.figure = Picture((width, self.height or height), layout="constrained")
            self.figure.suptitle(title, fontsize=TITLE * em())
            return [self.figure.add_subplot(down, across, n + 1) for n in range(count)]
        if count == 1:
            return [self._host]
        if not (place := self._host.get_subplotspec()):
            raise InputError(f"This picture has {count} panels, so `ax` must be a subplot.")
        holder, grid = (
            self._host.get_figure(root=False) or self.figure,
            place.subgridspec(down, across),
        )
        self._host.remove()
        return [holder.add_subplot(grid[n]) for n in range(count)]

    def legend(self, axes: Axes, handles: Sequence[Artist], names: Sequence[str]) -> None:
        """For `panels`: below them all, or in a user's figure inside these axes."""
        width = self.width or self.figure.get_figwidth()
        # The space keeps a leading _ from hiding a name.
        names = [f" {name}" for name in _fitted(names, width)]
        if self._host is None:
            self.figure.legend(
                handles,
                names,
                loc="outside lower center",
                ncols=_columns(names, width),
                columnspacing=0.8,
                handletextpad=0.2,
            )
        else:
            axes.legend(handles, names)

    @property
    def _transform(self) -> Transform:
        return self.figure.transFigure if self._host is None else self._host.transAxes

    def _shares(self, left: float, top: float) -> tuple[float, float]:
        return left / self._size[0], 1 - top / self._size[1]


def key_height(names: Sequence[str], width: float) -> float:
    names = _fitted(names, width)
    lines = sum(name.count("\n") + 1 for name in names)
    return KEY_LINE * em() * -(-lines // _columns(names, width))


def check_legible(points: float) -> None:
    if points < LEAST_POINTS:
        notice(
            f"At this size the picture's text has {points:.1f} points. Give it more room, leave "
            "its height open, or draw less."
        )


def _fitted(names: Sequence[str], width: float) -> list[str]:
    return [wrapped(name, width - 1.5 * KEY_HANDLE * em(), TEXT * em()) for name in names]


def _columns(names: Sequence[str], width: float) -> int:
    widest = max((inches(name, TEXT * em()) for name in names), default=0)
    return max(int(width / (widest + KEY_HANDLE * em())), 1)
