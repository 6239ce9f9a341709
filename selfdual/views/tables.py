"""Tables and notes as text, HTML and CSV. Whatever users named stays text in all three."""

import csv
import html
import io
import textwrap
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from tabulate import tabulate

from selfdual.files import FilePath
from selfdual.views.destinations import write_text

WIDTH = 100
# A bracket at the start of a row would be read as the last row's option.
LATEX = {"[": "{[}", "*": "{*}", "|": r"\textbar{}", "°": r"$^\circ$", "×": r"$\times$", "–": "--"}
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


@dataclass(frozen=True)
class Table:
    headers: Sequence[str]
    rows: Sequence[Sequence[Any]]

    def text(self, style: str = "simple") -> str:
        """`style` is one of tabulate's, such as "html" or "pipe"."""
        cells = [[shown(cell) for cell in row] for row in self.rows]
        columns = zip(*self.rows, strict=True)
        sides = [
            "right" if any(isinstance(c, int | float) for c in each) else "left" for each in columns
        ]
        headers = [shown(header) for header in self.headers]
        return tabulate(
            cells, headers, style, colalign=sides, disable_numparse=True, preserve_whitespace=True
        )

    def csv(self) -> str:
        text = io.StringIO()
        csv.writer(text, lineterminator="\n").writerows(map(csv_row, (self.headers, *self.rows)))
        return text.getvalue()

    def latex(self) -> str:
        """A tabular, for the booktabs package."""
        text = self.text("latex_booktabs")
        for letter, command in LATEX.items():
            text = text.replace(letter, command)
        return text + "\n"


type Block = Table | str


class Printable:
    """A result that prints as its tables and notes, and shows as them in a notebook."""

    def blocks(self) -> list[Block]:
        raise NotImplementedError

    def tables(self) -> list[Table]:
        return [block for block in self.blocks() if isinstance(block, Table)]

    def to_latex(self, path: FilePath) -> None:
        """Write the tables that it prints."""
        write_text(path, "LaTeX table", "\n".join(each.latex() for each in self.tables()))

    def __repr__(self) -> str:
        return as_text(self.blocks())

    def _repr_html_(self) -> str:
        return "\n".join(
            block.text("html") if isinstance(block, Table) else f"<p>{html.escape(block)}</p>"
            for block in self.blocks()
        )


def as_text(blocks: Iterable[Block]) -> str:
    return "\n\n".join(
        block.text()
        if isinstance(block, Table)
        else textwrap.fill(shown(block), WIDTH, break_on_hyphens=False)
        for block in blocks
    )


def shown(cell: Any) -> str:
    """A cell as people read it. Control characters are spelt out, so no name drives a terminal."""
    if cell is None:
        return "-"
    if isinstance(cell, int | np.integer):
        return f"{cell:,}"
    if isinstance(cell, float):
        return f"{cell + 0.0:.4g}"
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in str(cell))


def csv_row(cells: Iterable[Any]) -> list[Any]:
    """Text that a spreadsheet would take for a formula gets the apostrophe that marks text."""
    return [
        f"'{cell}"
        if isinstance(cell, str) and cell.lstrip(" ").startswith(FORMULA_STARTS)
        else cell
        for cell in cells
    ]
