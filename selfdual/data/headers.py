"""Which of a text table's first rows are titles, and which is its header."""

import re
from collections.abc import Collection, Sequence
from itertools import pairwise

from selfdual.data.cells import Cell, kind_of, kinds_of
from selfdual.data.labels import column_key, plain
from selfdual.data.tables import SHOWN
from selfdual.errors import InputError

type Row = Sequence[str]

WHOLE = re.compile(r"[-+]?[0-9]{1,18}")


def count_titles(rows: Sequence[Row]) -> int:
    """A title does not span the table. It may hold a number only if a header follows."""
    width = max((_width(row) for row in rows[len(rows) // 2 :]), default=0)
    count = _count_worded_titles(rows, width)
    if rows and Cell.NUMBER in kinds_of(rows[count]):
        for place, (row, below) in enumerate(pairwise(rows[count:]), count):
            filled, pairs = [*filter(None, row)], zip(kinds_of(row), kinds_of(below), strict=False)
            worded = len(filled) >= width - 1 and set(kinds_of(filled)) == {Cell.WORD}
            if worded and (Cell.WORD, Cell.NUMBER) in pairs:
                return place
            if len(filled) >= width:
                break
    return count


def _count_worded_titles(rows: Sequence[Row], width: int) -> int:
    """Those of words alone, none of them a label below."""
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


def lacks_row_names(rows: Sequence[Row], width: int) -> bool:
    """Whether the first row is one cell short, as R's header is above a column of row names."""
    first, *body = rows
    names = [row[0] for row in body]
    return (
        len(first) == width - 1
        and any(_width(row) == width for row in body)
        and len(set(names)) == len(names)
        and all(name.isdecimal() or kind_of(name) is Cell.WORD for name in names)
    )


def has_header(
    origin: str, rows: Sequence[Row], names: Sequence[str], labels: Collection[str]
) -> bool:
    """`names` and `labels` are those that a trained network knows."""
    first, *body = rows
    named = bool(names) and set(map(column_key, names)) <= set(map(column_key, first))
    if named and set(kinds_of(names)) != {Cell.NUMBER}:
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

    odd = [int(c) for i, c in enumerate(first) if WHOLE.fullmatch(c) and _lacks_whole(columns[i])]
    if named and len(odd) >= max(len(names), 2):
        return True

    # Data frames number the columns that have no names, and write real numbers with a point.
    if numbers and body and [first[i] for i in numbers] == list(map(str, range(len(numbers)))):
        pointed = any(all(not cell.isdecimal() for cell in columns[i]) for i in numbers)
        if not labelled and (words or not first[0] or (pointed and len(numbers) > 2)):
            return True
        if not labelled and (pointed or len(numbers) > 1):
            raise _ambiguous(origin, "counts up from 0, as a data frame's column numbers do")
    rising = len(odd) > 2 and all(a < b for a, b in pairwise(odd))
    if rising and not labelled and all(WHOLE.fullmatch(first[i]) for i in numbers):
        raise _ambiguous(origin, "has rising whole numbers, and the rows below it have none")
    if named and not labelled and not words:
        raise _ambiguous(origin, "has the numbers that name this network's columns")
    if words and numbers:
        raise _ambiguous(origin, f"has {words[0][:SHOWN]!r} beside numbers")
    return bool(words) or not (numeric or labelled)


def _lacks_whole(cells: Sequence[str]) -> bool:
    return not any(map(WHOLE.fullmatch, cells)) and set(kinds_of(cells)) != {Cell.GAP}


def _is_numeric(cells: Sequence[str]) -> bool:
    kinds = [kind for kind in kinds_of(cells) if kind is not Cell.GAP]
    return 2 * kinds.count(Cell.WORD) < len(kinds) + bool(kinds)


def _ambiguous(origin: str, cause: str) -> InputError:
    return InputError(
        f"The first row of {origin} {cause}, so it may be a header or data. "
        "Give --header or --no-header."
    )
