"""A plan, and the combinations of settings that it asks for."""

import json
import math
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BeforeValidator, Field

from selfdual.errors import InputError, unknown
from selfdual.folding.settings import Folding
from selfdual.hardware.validation import Settings
from selfdual.sweeps.commands import COMMANDS, FOLDED_FIGURES, Command
from selfdual.sweeps.keys import Key, Keys

READ = ("network", "data", "hardware")  # the keys that may name files

type Grid = dict[Key, list[Any]]


class Plot(Settings):
    """The key along the mean plot's x axis, and the figure on both plots' y axis."""

    x: str | None = None
    y: str | None = None


class PlanFile(Settings):
    command: Annotated[Literal["compare", "train"], BeforeValidator(lambda name: str(name).lower())]
    grid: dict[str, Any] = Field(default_factory=dict)
    case: list[dict[str, Any]] = Field(default_factory=list)
    plot: Plot = Field(default_factory=Plot)
    max_points: int = Field(100_000, ge=1, strict=True)


@dataclass(frozen=True)
class Plan:
    name: str  # of its command
    grids: list[Grid]  # one for each case
    plot: Plot
    files: list[Path]  # that it reads

    @classmethod
    def of(cls, written: PlanFile) -> Plan:
        command = COMMANDS[written.command]
        keys = Keys(command)
        shared = _grid(written.grid, keys)
        grids = [shared | _grid(case, keys) for case in written.case or [{}]]
        for grid in grids:
            grid.setdefault(keys.find(("construction",)), [None])
            for name in command.required:
                if keys.find((name,)) not in grid:
                    raise InputError(f"The key '{name}' is required: {name} = [\"...\"] in [grid].")
        if (count := sum(math.prod(map(len, g.values())) for g in grids)) > written.max_points:
            raise InputError(
                f"It has {count:,} points, and the limit is {written.max_points:,}. "
                "Shorten its lists, or set max_points above [grid]."
            )
        x, y = written.plot.x, written.plot.y
        read = (v for grid in grids for key in grid if key.name in READ for v in grid[key])
        files = [Path(each).absolute() for each in read if isinstance(each, str)]
        plan = cls(written.command, grids, Plot(x=x and keys.find((x,)).name, y=y), files)
        if x and plan.plot.x not in plan.keys:
            raise unknown("key for the plot's x", x, plan.keys)
        numbers = [name for name in (*plan.figures, "seconds") if name != "engine"]
        if y and y not in numbers:
            raise unknown("figure for the plot's y", y, numbers)
        return plan

    @property
    def command(self) -> Command:
        return COMMANDS[self.name]

    @cached_property
    def keys(self) -> list[str]:
        """In the plan's order, with the seed last."""
        names = dict.fromkeys(key.name for grid in self.grids for key in grid)
        return sorted(names, key=lambda name: name == "seed")

    @cached_property
    def figures(self) -> tuple[str, ...]:
        """Only a plan that folds has columns for that."""
        folds = any(key in Folding.model_fields for key in self.keys)
        return (*self.command.figures, *FOLDED_FIGURES * folds)

    @property
    def headline(self) -> tuple[str, ...]:
        return tuple(name for name in self.command.headline if name in self.figures)

    def cell(self, key: Key, value: Any) -> Any:
        """A value as the table shows it. Objects given from Python are numbered, to differ."""
        if _is_plain(value):
            return json.dumps(value) if isinstance(value, list | tuple | dict) else value
        objects = dict.fromkeys(id(each) for grid in self.grids for each in grid.get(key, ()))
        name = getattr(value, "name", type(value).__name__)
        return f"{name} #{[*objects].index(id(value)) + 1}" if len(objects) > 1 else str(name)

    def choices(self) -> Iterator[tuple[int, dict[Key, Any]]]:
        """Each point's case, and its value for each key. Later keys vary faster."""
        for case, grid in enumerate(self.grids):
            keys = sorted(grid, key=lambda key: self.keys.index(key.name))
            for values in product(*(grid[key] for key in keys)):
                yield case, dict(zip(keys, values, strict=True))


def _grid(table: Mapping[str, Any], keys: Keys) -> Grid:
    grid: Grid = {}
    for words, given in _leaves(table):
        key = keys.find(words)
        if key in grid:
            raise InputError(f"'{key.name}' is given twice. Put all its values in one list.")
        several = isinstance(given, list | range | np.ndarray) or (
            isinstance(given, tuple) and _is_plain(given)  # not the pair (x, y)
        )
        grid[key] = [key.accept(value) for value in (given if several else [given])]
        if not grid[key]:
            raise InputError(f"'{key.name}' has no values. Give it some, or leave it out.")
        for value, count in Counter(map(repr, filter(_is_plain, grid[key]))).items():
            if count > 1:
                raise InputError(f"'{key.name}' has {value} twice. List each value once.")
    return grid


def _is_plain(value: Any) -> bool:
    if isinstance(value, list | tuple | dict):
        return all(map(_is_plain, value.values() if isinstance(value, dict) else value))
    return isinstance(value, str | int | float | None)


def _leaves(table: Any, above: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Any]]:
    """TOML reads `delay.link = [1, 2]` as a table inside a table."""
    if not isinstance(table, Mapping):
        yield above, table
        return
    for word, inside in table.items():
        yield from _leaves(inside, (*above, str(word)))
