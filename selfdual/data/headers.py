"""Which of a text table's first rows are titles, and which is its header."""

from collections.abc import Collection, Sequence
from itertools import pairwise

from selfdual.data.cells import Cell, kind_of, kinds_of
from selfdual.data.labels import plain
from selfdual.data.tables import SHOWN
from selfdual.errors import InputError

type Row = Sequence[str]


def count_titles(rows: Sequence[Row]) -> int:
    """A title has words alone, none of them a label below, and does not span the table."""
    width = max((_width(row) for row in rows[len(rows) // 2 :]), default=0)
    for place, (row, below) in enumerate(pairwise(rows)):
        filled = [cell for cell in row if cell]
        if row[0].startswith("#") and len(row) != len(rows[-1]):
            continue
        # A row that is one cell short of the numbers below it may be their header.
        short = len(row) < width - (len(row) > 1 and Cell.NUMBER in kinds_of(below))
        sparse = len(filled) <= width // 2 and (width > 2 or row[0])
        long = _width(row) > len(rows[-1]) and Cell.NUMBER not in kinds_of(below)
        if not (short or sparse or long) or set(kinds_of(filled)) != {Cell.WORD}:
            return place
        if len(row) == len(rows[-1]) and any(filled[0] in each[:1] for each in rows[place + 2 :]):
            return place
    return max(len(rows) - 1, 0)


def _width(row: Row) -> int:
    return next(len(row) - i for i, cell in enumerate(reversed(row)) if cell or i == len(row) - 1)


def has_header(
    origin: str, rows: Sequence[Row], names: Sequence[str], labels: Collection[str]
) -> bool:
    """`names` and `labels` are those that a trained network knows."""
    first, *body = rows
    if names and set(map(plain, names)) <= set(map(plain, first)):
        return True
    columns = list(zip(*body or [first], strict=True))
    numeric = [i for i, cells in enumerate(columns) if _is_numeric(cells)]
    kinds = {i: kind_of(first[i]) for i in numeric}
    words = [first[i] for i in numeric if kinds[i] is Cell.WORD]
    numbers = [i for i in numeric if kinds[i] is Cell.NUMBER]
    known = set(map(plain, labels))
    labelled = any(
        cell and (plain(cell) in known or (body and plain(cell) in map(plain, columns[i])))
        for i, cell in enumerate(first)
        if i not in kinds
    )

    # Data frames number the columns that have no names, and write real numbers with a point.
    if numbers and body and [first[i] for i in numbers] == list(map(str, range(len(numbers)))):
        pointed = any(all(not cell.isdecimal() for cell in columns[i]) for i in numbers)
        if not labelled and (words or not first[0] or (pointed and len(numbers) > 2)):
            return True
        if not labelled and (pointed or len(numbers) > 1):
            raise _ambiguous(origin, "counts up from 0, as a data frame's column numbers do")
    if words and numbers:
        raise _ambiguous(origin, f"has {words[0][:SHOWN]!r} beside numbers")
    return bool(words) or not (numeric or labelled)


def _is_numeric(cells: Sequence[str]) -> bool:
    kinds = [kind for kind in kinds_of(cells) if kind is not Cell.GAP]
    return 2 * kinds.count(Cell.WORD) < len(kinds) + bool(kinds)


def _ambiguous(origin: str, cause: str) -> InputError:
    return InputError(
        f"The first row of {origin} {cause}, so it may be a header or data. "
        "Give --header or --no-header."
    )
