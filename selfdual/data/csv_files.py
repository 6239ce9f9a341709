"""Text tables. Libraries find the encoding and the separator, split cells and read numbers."""

import bz2
import csv
import gzip
import lzma
import zlib
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from copy import replace
from functools import partial
from itertools import chain, count, islice
from pathlib import Path
from statistics import mode
from typing import IO, Any

import charset_normalizer
import numpy as np

from selfdual.data import headers
from selfdual.data.cells import DECIMAL_COMMA, MISSING, THOUSANDS, Cell, kind_of, number_in
from selfdual.data.encoding import DataEncoding
from selfdual.data.labels import Labels
from selfdual.data.tables import EMPTY, SHOWN, Cells, DataTable, Form, Reading, not_a_number
from selfdual.errors import InputError, brief
from selfdual.files import FilePath
from selfdual.memory import memory_limit

OPENERS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
ENCODINGS = ["utf_8", "utf_16", "cp1252"]  # what spreadsheets save
SEPARATORS = ";\t|,"  # the comma last, since it may be a decimal sign
HEAD_CELLS, FEWEST_HEAD_ROWS = 20_000, 12  # from which the table's form is worked out
MOST_COLUMNS = 200_000
SNIFFED_LINES = 4
BETWEEN = "\x1f"  # the cells of a record, once their quotes are off
SWAP_SIGNS = str.maketrans(".,", ",.")


class CsvFile(DataTable):
    form: Form

    def __init__(self, path: FilePath, reading: Reading, known: DataEncoding) -> None:
        self.path, self.origin, self._decimal = path, str(path), reading.decimal
        self.form, self._encoding = known.form, self._find_encoding()
        with self._opened("rt", encoding=self._encoding) as file:
            filled = (line for line in file if line.strip(f"{SEPARATORS} \n"))
            lines = list(islice(filled, 2 * FEWEST_HEAD_ROWS))
        if any(line.count(each) >= MOST_COLUMNS for line in lines for each in SEPARATORS):
            raise InputError(
                f"{path} has a row of over {MOST_COLUMNS:,} cells, which is the limit for a text "
                "table. Save it as an .npz file that holds x and y."
            )
        self._separator = ";"  # or any other that is not in a lone column of numbers
        if not self._is_one_column(lines, known):
            self._separator = _separator_of(lines[len(lines) // 2 :][-SNIFFED_LINES:])
        rows = [[c.strip() for c in each.split(BETWEEN)] for each in _head(self._records())]
        self._skipped = headers.count_titles(rows)
        rows = rows[self._skipped :]
        width = mode(map(len, reversed(rows))) if rows else 0
        if rows and headers.lacks_row_names(rows, width):
            rows[0].insert(0, "")
        names, first = [""] * width, rows[0] if rows else []
        rows = [(row + [""] * width)[:width] for row in rows]
        if rows and self._has_header(rows, reading.header, known):
            names, rows = [first[0].removeprefix("# "), *first[1:width]], rows[1:]
            self._skipped += 1
        super().__init__(self.origin, names, list(zip(*rows, strict=True))[: len(names)])

    def _is_one_column(self, lines: Sequence[str], known: DataEncoding) -> bool:
        """Whether the commas are decimal signs, which would pass for separators."""
        usual = self.form.comma and len(known.columns.inputs or known.columns.input_places) != 2
        if not (self._decimal == "comma" if self._decimal else usual):
            return False
        parted = (line.strip() for line in lines if any(each in line for each in SEPARATORS))
        return all(line.count(",") == 1 and kind_of(line) is Cell.NUMBER for line in parted)

    def _has_header(self, rows: list[list[str]], told: bool | None, known: DataEncoding) -> bool:
        key = zlib.crc32(BETWEEN.join(rows[0]).encode())
        if told is not None:
            self.form = replace(self.form, headers=self.form.headers | {key: told})
        if key in self.form.headers:
            return self.form.headers[key]
        labels = list(chain(known.classes, *known.columns.categories.values()))
        return headers.has_header(self.origin, rows, known.columns.inputs, labels)

    def _find_signs(self, columns: Sequence[int]) -> tuple[bool, bool]:
        """Whether the decimal sign is a comma, and whether the other sign marks thousands."""
        form, thousands = self.form, bool(self._decimal)
        cells = [cell for column in columns for cell in self.head[column]]
        alike = form.separator == self._separator or (form.separator and len(self.columns) == 1)
        if alike and not thousands:
            numbers = (cell for cell in cells if kind_of(cell) is Cell.NUMBER)
            if all(_is_number(cell, form.comma, form.thousands) for cell in numbers):
                return form.comma, form.thousands
        comma = self._decimal == "comma" if thousands else any(map(_shows_comma, cells))
        if comma or thousands:
            self.form = replace(form, separator=self._separator, comma=comma, thousands=thousands)
        return comma, thousands

    def read(self, columns: Sequence[int], text: Collection[int], gaps: bool) -> Cells:
        numeric = [column for column in columns if column not in text]
        comma, thousands = self._find_signs(numeric)
        signs = SWAP_SIGNS if comma else {}
        # NumPy reads plain numbers by itself, many times faster than through a converter.
        careful = partial(number_in, thousands=True) if thousands else number_in
        converters: dict[int | str, Callable[[str], float]] = {
            column: careful
            for column in numeric
            if gaps or thousands or Cell.TRUTH in self.kinds[column]
        }
        codes = {column: defaultdict[str, int](count().__next__) for column in text}
        converters |= {column: each.__getitem__ for column, each in codes.items()}
        row, record = 0, ""

        def records() -> Iterator[str]:
            nonlocal row, record
            fewest, filled = max(columns), self.columns[-1]
            for row, record in enumerate(islice(self._records(), self._skipped, None)):
                if record.count(BETWEEN) != filled:
                    self._check_width(row, record.split(BETWEEN), fewest)
                yield record.translate(signs) if comma else record

        try:
            values = np.loadtxt(
                records(), float, None, BETWEEN, converters, usecols=columns, ndmin=2
            )
        except InputError:
            raise
        except ValueError:  # NumPy has stopped at the record that it cannot read
            cells = record.split(BETWEEN)
            faults = (
                (column, self._cause(cells[column].strip(), comma, thousands, gaps))
                for column in numeric
            )
            column, cause = next((each for each in faults if each[1]), (numeric[0], ""))
            raise self.fault(row, column, cause or "the row has a cell that is no number") from None
        texts = {
            place: Labels.coded(
                [cell.translate(signs) for cell in codes[column]],
                values[:, place].astype(np.intp),
                {""},
            )
            for place, column in enumerate(columns)
            if column in text
        }
        return Cells(values, texts)

    def _records(self) -> Iterator[str]:
        """Each row that is not blank."""
        separator, blank = self._separator, f"{BETWEEN} \t\n"
        with self._opened("rt", encoding=self._encoding) as file:
            lines = enumerate(file, start=1)
            for number, line in lines:
                if '"' in line:
                    record = self._unquoted(number, chain([line], (each for _, each in lines)))
                else:
                    record = line.replace(separator, BETWEEN)
                if record.strip(blank):
                    yield record

    def _unquoted(self, number: int, lines: Iterator[str]) -> str:
        """A quoted cell may run over several lines, unless those are whole rows."""
        separator = self._separator
        with suppress(csv.Error):
            cells = next(csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True))
            if not any("\n" in c and c.count(separator) >= len(cells) - 1 for c in cells):
                return BETWEEN.join(cells).replace("\n", " ")
        raise InputError(
            f"{self.origin}, line {number:,}: a quote does not close where its cell ends. "
            "Remove it, or put the whole cell in quotes."
        )

    def _check_width(self, row: int, cells: list[str], last_read: int) -> None:
        if len(cells) <= last_read:
            cause = "the row ends before this cell. Fill it, or leave that row out"
            raise self.fault(row, len(cells), cause)
        for column in range(self.columns[-1] + 1, len(cells)):
            if cell := cells[column].strip():
                raise InputError(
                    f"{self.origin}, data row {row + 1:,}, column {column + 1}: "
                    f"{cell[:SHOWN]!r} is one too many. Remove it, or leave that row out."
                )

    def _cause(self, cell: str, comma: bool, thousands: bool, gaps: bool) -> str | None:
        """Why a cell gives no number."""
        if _is_number(cell, comma, thousands) and kind_of(cell) is not Cell.TRUTH:
            return EMPTY if cell in MISSING and not gaps else None
        shown = repr(cell[:SHOWN])
        if kind_of(cell) is Cell.NUMBER and comma and "." in cell:
            return (
                f"{shown} has a point, but other numbers have a decimal comma. Write them all one "
                "way or, if points mark thousands, give --decimal comma"
            )
        if kind_of(cell) is Cell.NUMBER and "," in cell and not (comma or thousands):
            return (
                f"{shown} may have a decimal comma or a thousands separator. "
                "Give --decimal comma or --decimal point"
            )
        return not_a_number(cell)

    def _find_encoding(self) -> str:
        most = memory_limit() // 4  # it is held as bytes, as text, and then as numbers
        with self._opened("rb") as file:
            content = bytearray()
            while len(content) <= most and (block := file.read(2**20)):
                content += block
        if len(content) > most:
            raise InputError(f"{self.path} does not fit in memory. Use fewer rows.")
        found = charset_normalizer.from_bytes(content, cp_isolation=ENCODINGS, threshold=1).best()
        if found is None or "\0" in str(found):
            raise InputError(
                f"{self.path} is not a text table. Save it as CSV in UTF-8, or as Parquet."
            )
        return "utf_8_sig" if found.encoding == "utf_8" else found.encoding

    @contextmanager
    def _opened(self, mode: str, **options: str) -> Iterator[IO[Any]]:
        opener = OPENERS.get(Path(self.path).suffix.lower(), open)
        try:
            with opener(self.path, mode, **options) as file:
                yield file
        except (OSError, EOFError, UnicodeError, zlib.error, lzma.LZMAError) as error:
            cause = getattr(error, "strerror", None) or brief(error)
            raise InputError(f"Cannot read {self.path}: {cause}.") from None


def _shows_comma(cell: str) -> bool:
    """Whether it is a number with a comma that cannot be for thousands."""
    return "," in cell and bool(DECIMAL_COMMA.fullmatch(cell)) and not THOUSANDS.fullmatch(cell)


def _is_number(cell: str, comma: bool, thousands: bool) -> bool:
    try:
        number_in(cell.translate(SWAP_SIGNS) if comma else cell, thousands)
    except ValueError:
        return False
    return cell.isascii()


def _head(lines: Iterator[str]) -> list[str]:
    head, cells = list[str](), 0
    for line in lines:
        head.append(line)
        cells += line.count(BETWEEN) + 1
        if cells > HEAD_CELLS and len(head) >= FEWEST_HEAD_ROWS:
            break
    return head


def _separator_of(lines: list[str]) -> str:
    sniffer = csv.Sniffer()
    sniffer.preferred = list(SEPARATORS)
    try:
        return sniffer.sniff("".join(lines), SEPARATORS).delimiter
    except csv.Error:  # a single column has none
        return ","
