"""What the text in a table's cell is."""

import re
from collections.abc import Sequence
from enum import Enum, auto

MISSING = frozenset({"", "?", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null"})
TRUTHS = {"true": 1.0, "false": 0.0}
NUMBER = re.compile(r"[-+]?([.,]?\d[\d.,]*(e[-+]?\d+)?|inf)", re.IGNORECASE | re.ASCII)
PLAIN_NUMBERS = re.compile(r"(?:-?[0-9][0-9.]*+\n)+")
DECIMAL_COMMA = re.compile(r"[-+]?\d*,\d+([eE][-+]?\d+)?")
THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?")


class Cell(Enum):
    NUMBER = auto()  # with either decimal sign
    GAP = auto()
    TRUTH = auto()
    WORD = auto()


def kind_of(cell: str) -> Cell:
    if NUMBER.fullmatch(cell):
        return Cell.NUMBER
    return Cell.GAP if cell in MISSING else Cell.TRUTH if cell.lower() in TRUTHS else Cell.WORD


def kinds_of(cells: Sequence[str]) -> list[Cell]:
    if PLAIN_NUMBERS.fullmatch("\n".join(cells) + "\n"):  # a wide table has very many such columns
        return [Cell.NUMBER] * len(cells)
    return list(map(kind_of, cells))


def number_in(cell: str, thousands: bool = False) -> float:
    """NaN for a missing value. Raises ValueError for a word, and for Python's own `1_0`."""
    try:
        if "_" not in cell:
            return float(cell)
    except ValueError:
        pass
    if (text := cell.strip()) in MISSING:
        return float("nan")
    if thousands and THOUSANDS.fullmatch(text):
        return float(text.replace(",", ""))
    if text.lower() not in TRUTHS:
        raise ValueError(cell)
    return TRUTHS[text.lower()]
