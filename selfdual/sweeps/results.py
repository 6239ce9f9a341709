"""A finished sweep: its table, its means over seeds, and its plots."""

import math
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from selfdual.errors import InputError, unknown
from selfdual.files import FilePath
from selfdual.sweeps.commands import FAILED, OK
from selfdual.sweeps.folder import MEAN_PLOT, PARETO_PLOT, TABLE, check_folder
from selfdual.sweeps.plan import Plan
from selfdual.views.destinations import write_text
from selfdual.views.drawing import Drawing, FigureSize
from selfdual.views.spreads import (
    Contest,
    Panel,
    Row,
    grouped,
    label_of,
    pareto_front,
    spread,
    varying,
)
from selfdual.views.tables import Block, Printable, Table

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

ROWS_PRINTED = 60
CAUSES_PRINTED = 5
MOST_PANELS = 12
MORE_IS_BETTER = ("accuracy", "utilisation", "saved", "r2", "per_1000_ticks", "fits")


@dataclass(frozen=True, repr=False)
class Sweep(Printable):
    """`rows` has a dictionary for each point, in the plan's order: its settings, then figures."""

    plan: Plan
    rows: list[dict[str, Any]]
    cases: list[int]  # of each row
    reused: int  # how many rows an earlier run had finished
    folder: Path | None

    @property
    def passed(self) -> bool:
        """Whether no point failed. Divergence is a result, not a failure."""
        return all(row["status"] != FAILED for row in self.rows)

    def table(self) -> Table:
        return Table(list(self.rows[0]), [list(row.values()) for row in self.rows])

    def to_json(self) -> list[dict[str, Any]]:
        return self.rows

    def means(self, figure: str | None = None) -> list[dict[str, Any]]:
        """For each setting, a figure's `mean`, `low` and `high` over the seeds."""
        keys, figure = self._keys, self._figure(figure)
        spreads = (spread(rows, keys, figure) for rows in grouped(self.rows, keys))
        return [s.settings | {"mean": s.mean, "low": s.low, "high": s.high} for s in spreads]

    def front(self, figure: str | None = None) -> list[dict[str, Any]]:
        """The settings that no other beats in both a figure's mean and wires, cheapest first."""
        return [
            contest.spreads[i].settings
            | {"wires": int(contest.wires[i]), "mean": contest.spreads[i].mean}
            for contest in self._contests(self._figure(figure))
            for i in contest.front
        ]

    def plot(
        self,
        x: str | None = None,
        y: str | None = None,
        *,
        figsize: FigureSize = None,
        ax: Axes | None = None,
    ) -> Figure:
        """A figure's mean and spread against a key, with a panel for each case and data set."""
        from selfdual.views.sweeps import draw

        x, y = x or self.plan.plot.x, self._figure(y)
        if x and x not in self.plan.keys:
            raise unknown("key", x, self.plan.keys)
        numbered = [row | {"case": case} for row, case in zip(self.rows, self.cases, strict=True)]
        parts = grouped(numbered, ["case", *(key for key in self._data_key if key != x)])
        differing, panels = varying(self.rows, self._keys), []
        for rows in parts[:MOST_PANELS]:
            keys = varying(rows, self._keys)
            given = x and any(row[x] is not None for row in rows)
            along = x if x and given else _most_values(rows, keys or ["network"])
            title = label_of({key: rows[0][key] for key in differing if key not in keys})
            keys = list(dict.fromkeys([*keys, along]))
            panels.append(Panel(title, along, [spread(g, keys, y) for g in grouped(rows, keys)]))
        return Drawing(None, figsize, ax).of(draw, panels, y)

    def plot_front(
        self, y: str | None = None, *, figsize: FigureSize = None, ax: Axes | None = None
    ) -> Figure:
        """A figure's mean against wires, with the Pareto front."""
        from selfdual.views.sweeps import draw

        y = self._figure(y)
        return Drawing(None, figsize, ax).of(draw, self._contests(y)[:MOST_PANELS], y)

    def save(self, folder: FilePath) -> None:
        """Write table.csv, mean.png and pareto.png."""
        from selfdual.views.pictures import saved

        check_folder(folder, self.plan.files)
        self.to_csv(Path(folder, TABLE))
        saved(self.plot(), Path(folder, MEAN_PLOT))
        saved(self.plot_front(), Path(folder, PARETO_PLOT))

    def to_csv(self, path: FilePath) -> None:
        write_text(path, "table", self.table().csv())

    def report(self, path: FilePath) -> None:
        """Write one offline HTML file with the best trade-offs, both plots and the table."""
        from selfdual.views.report import Section, Widths, page_for, write_report
        from selfdual.views.sweep_page import fronts_section, lead

        y, keys = self._figure(None), varying(self.rows, self.plan.keys)
        same = [(key, str(self.rows[0][key])) for key in self.plan.keys if key not in keys]
        table, *notes = replace(self, folder=None, reused=0).blocks()
        with page_for(path):
            sections = [
                fronts_section(self._contests(y), y, Widths.of(self.plot_front)),
                Section("All settings", [Widths.of(self.plot), table, *notes]),
                Section("The same for all points", [Table(("setting", "value"), same)]),
                Section("Every point", [self.table()], folded=True),
            ]
            told = lead(self._contests(y), y)
            alarm = None if self.passed else "Some points failed. Their causes are given below."
            write_report(
                path,
                f"A sweep of {len(self.rows):,} runs of {self.plan.name}",
                told,
                sections,
                alarm,
            )

    def blocks(self) -> list[Block]:
        keys = varying(self.rows, self._keys) or ["network"]
        y, groups = self._figure(None), grouped(self.rows, self._keys)
        others = [name for name in self._measured(self.plan.headline) if name != y]
        seeds = len(groups) < len(self.rows)
        lines = []
        for rows in groups[:ROWS_PRINTED]:
            _, mean, *bounds = spread(rows, (), y)
            figures = [mean, *bounds * seeds, *(spread(rows, (), name).mean for name in others)]
            settings = (None if rows[0][key] is None else str(rows[0][key]) for key in keys)
            lines.append([*settings, *map(_tidy, figures)])
        table = Table([*keys, y, *("least", "greatest") * seeds, *others], lines)
        return [table, self._summary(len(groups), seeds), *self._causes()]

    def _summary(self, groups: int, seeds: bool) -> str:
        statuses = Counter(row["status"] for row in self.rows)
        counts = ", ".join(f"{count:,} {status}" for status, count in statuses.items())
        sentences = [
            "Figures are means over seeds." * seeds,
            f"The first {ROWS_PRINTED} of {groups:,} settings are shown." * (groups > ROWS_PRINTED),
            f"Points: {counts}.",
            f"{self.reused:,} came from an earlier run." * bool(self.reused),
            f"{TABLE}, {MEAN_PLOT} and {PARETO_PLOT} are in {self.folder}." * bool(self.folder),
        ]
        return " ".join(filter(None, sentences))

    def _causes(self) -> list[str]:
        keys = varying(self.rows, self.plan.keys) or ["network"]
        troubled = grouped((row for row in self.rows if row["status"] != OK), ["message"])
        return [
            f"{row['status'].capitalize()} at {label_of({key: row[key] for key in keys})}"
            f"{f' and {len(more):,} more' if more else ''}: {row['message']}"
            for row, *more in troubled[:CAUSES_PRINTED]
        ]

    @property
    def _keys(self) -> list[str]:
        return [key for key in self.plan.keys if key != "seed"]

    @property
    def _data_key(self) -> list[str]:
        """Accuracies on different data are not to be ranked against each other."""
        return varying(self.rows, [key for key in self.plan.keys if key == "data"])

    def _measured(self, figures: tuple[str, ...]) -> list[str]:
        return [name for name in figures if any(row[name] is not None for row in self.rows)]

    def _figure(self, figure: str | None) -> str:
        headline = self.plan.headline
        figure = figure or self.plan.plot.y or (self._measured(headline) or headline)[0]
        if figure not in self.rows[0]:
            raise unknown("figure", figure, self.plan.figures)
        if any(isinstance(row[figure], str) for row in self.rows):
            raise InputError(f"'{figure}' is text. Choose a figure that is a number.")
        return figure

    def _contests(self, y: str) -> list[Contest]:
        contests, sign = [], 1 if y.endswith(MORE_IS_BETTER) else -1
        for rows in grouped(self.rows, self._data_key):
            keys = varying(rows, self._keys)
            groups = grouped(rows, keys)
            spreads = [spread(group, self._keys, y) for group in groups]
            wires = [spread(group, (), "wires").mean for group in groups]
            front = pareto_front(wires, [sign * each.mean for each in spreads])
            title = label_of({key: rows[0][key] for key in self._data_key})
            contests.append(Contest(title, keys, spreads, wires, front))
        return contests


def _most_values(rows: list[Row], keys: list[str]) -> str:
    """Constructions are better seen as lines, if there is anything else for the axis."""
    return max(keys, key=lambda key: (key != "construction", len(grouped(rows, [key]))))


def _tidy(mean: float) -> float | None:
    return None if math.isnan(mean) else int(mean) if mean.is_integer() else mean
