"""Named columns of numbers or text, wherever they come from."""

import re
from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from functools import cached_property
from typing import Annotated, Any, Literal, NamedTuple, TypedDict

from pydantic import BeforeValidator, Field

from selfdual.data.cells import Cell, kinds_of
from selfdual.data.labels import Labels, column_key
from selfdual.errors import InputError, unknown
from selfdual.graph.arrays import Floats
from selfdual.hardware.validation import Settings

SHOWN = 40  # characters of a cell, in a message
ROW_NUMBERS = re.compile(r"Unnamed: 0(\.\d+)?|__index_level_\d+__")  # as pandas names its index
EMPTY = (
    "the cell is empty, or marked as missing. "
    "Fill it, leave that row out, or train with --missing drop or mean"
)

type Names = str | Sequence[str]


def listed(names: Any) -> list[str]:
    """One name or several, as a list."""
    if names is None:
        return []
    return [str(names)] if isinstance(names, str | int) else list(map(str, names))


NameList = Annotated[tuple[str, ...], BeforeValidator(listed)]


class TableOptions(TypedDict, total=False):
    """The keywords that settle what a file leaves open."""

    header: bool | None
    decimal: str | None


class Reading(Settings):
    """How one table is to be read."""

    target: NameList = ()
    ignore: NameList = ()
    missing: Literal["drop", "mean"] | None = None
    header: bool | None = None
    decimal: Literal["point", "comma"] | None = None


class Form(Settings):
    """How the text tables that a network was trained on were written, for those that follow."""

    separator: str = ""
    comma: bool = False  # as the decimal sign
    thousands: bool = False  # whether the other sign marks them, as it does if the sign was given
    headers: dict[int, bool] = Field(default_factory=dict)  # as was told, by a first row's CRC


class Cells(NamedTuple):
    values: Floats  # (row, column), with NaN where one is missing
    texts: dict[int, Labels]  # in place of the values, under the same places


class DataTable(ABC):
    """Columns go by their place from 0. A name is empty where there is none."""

    form: Form | None = None  # of a text table, once it has been read

    def __init__(self, origin: str, names: Sequence[str], head: Sequence[Sequence[str]]) -> None:
        """`head` has the first few cells of each column."""
        if not head or not head[0]:
            raise InputError(
                f"{origin} has no rows of data. Give a table with a row for each sample."
            )
        self.origin, self.names, self.head = origin, names, head
        self.columns = [i for i, name in enumerate(names) if name or any(head[i])]
        # Data frames write their row numbers first, with no name. Those are never an input.
        self.row_numbers = {i for i in self.columns if ROW_NUMBERS.fullmatch(names[i])}
        if names[1:] and not names[0] and all(names[i] for i in self.columns[1:]):
            self.row_numbers.add(0)

    @abstractmethod
    def read(self, columns: Sequence[int], text: Collection[int], gaps: bool) -> Cells:
        """These columns, of which some are `text`. Without `gaps`, it may refuse an empty cell."""

    @property
    def offered(self) -> list[int]:
        """The columns that are read even if nobody names them."""
        return [i for i in self.columns if i not in self.row_numbers]

    @cached_property
    def kinds(self) -> list[list[Cell]]:
        return list(map(kinds_of, self.head))

    def holds_text(self, column: int) -> bool:
        """As an input. A few words among numbers are mistakes."""
        kinds = self.kinds[column]
        return 2 * kinds.count(Cell.WORD) > len(kinds) - kinds.count(Cell.GAP)

    def holds_labels(self, column: int) -> bool:
        """As a target: unless nearly all cells are numbers."""
        kinds = self.kinds[column]
        return kinds.count(Cell.NUMBER) < 0.9 * max(len(kinds) - kinds.count(Cell.GAP), 1)

    def find(self, name: str) -> int:
        """A column by its name, or by its number from 1."""
        if found := self.named([name]):
            return found[0]
        if name.isdecimal() and 1 <= int(name[:9]) <= len(self.columns):
            return self.columns[int(name) - 1]
        raise unknown("column", name, (self.names[i] or str(i + 1) for i in self.columns))

    def named(self, names: Sequence[str]) -> list[int]:
        """The columns of all these names, or else none. Capitals count only if they must."""
        found: list[int] = []
        for name in names:
            alike = self._by_name.get(column_key(name), [])
            match [i for i in alike if self.names[i] == name] or alike:
                case [column]:
                    found.append(column)
                case []:
                    return []
                case _:
                    raise InputError(
                        f"{self.origin} has several columns named '{name}'. Rename one."
                    )
        return found if len(set(found)) == len(found) else []

    def headers(self, columns: Sequence[int]) -> tuple[str, ...]:
        """The names of these columns, if each has its own."""
        names = tuple(self.names[i] for i in columns)
        return names if all(names) and len(set(names)) == len(names) else ()

    def title(self, column: int) -> str:
        return repr(self.names[column][:SHOWN]) if self.names[column] else str(column + 1)

    def fault(self, row: int, column: int, cause: str) -> InputError:
        return InputError(
            f"{self.origin}, data row {row + 1:,}, column {self.title(column)}: {cause}."
        )

    @cached_property
    def _by_name(self) -> dict[str, list[int]]:
        found: dict[str, list[int]] = {}
        for column in self.columns:
            if self.names[column]:
                found.setdefault(column_key(self.names[column]), []).append(column)
        return found


def not_a_number(cell: str) -> str:
    return f"{cell[:SHOWN]!r} is not a finite number. Correct it, or leave that row or column out"
