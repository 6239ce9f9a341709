"""A column of class labels, whatever their spelling."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Sequence, Set
from dataclasses import dataclass
from itertools import count
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from selfdual.data.cells import MISSING, number_in
from selfdual.errors import InputError, listing

ABSENT = frozenset({"", "nan", "<NA>", "NaT"})  # how arrays and data frames print a missing value
GAP = -1
CODE = re.compile("[A-Z]{2}")  # as of a continent or a country, among which NA is one


def plain(name: str) -> str:
    """A name without the capitals and stray spaces that people vary."""
    return " ".join(unicodedata.normalize("NFKC", name).split()).casefold()


def column_key(name: str) -> str:
    """NumPy writes `# ` before a header, which is no part of the first name."""
    return plain(name).removeprefix("# ")


def places_among(names: Sequence[str], classes: Sequence[str]) -> list[int]:
    """Of the class that is spelt most like each name, or else GAP. True is 1, and so is 1.0."""
    places = [GAP] * len(names)
    for key in (_value, plain, str):
        keys = {key(name): i for i, name in enumerate(classes)}
        if key is not _value or len(keys) == len(classes):
            places = [keys.get(key(name), at) for name, at in zip(names, places, strict=True)]
    return places


@dataclass(frozen=True)
class Labels:
    names: tuple[str, ...]
    codes: NDArray[np.intp]  # each row's place among the names, or GAP

    @classmethod
    def of(cls, column: NDArray[Any]) -> Self:
        """From text or from numbers."""
        if column.dtype.kind in "biuf":
            found, codes = np.unique(column, return_inverse=True)
            return cls.coded([f"{each + 0.0:.15g}" for each in found.tolist()], codes.reshape(-1))
        places: defaultdict[str, int] = defaultdict(count().__next__)
        cells = (column if column.dtype == object else column.astype(str)).ravel().tolist()
        codes = np.array([places["" if each is None else str(each)] for each in cells], np.intp)
        return cls.coded(list(places), codes)

    @classmethod
    def coded(cls, cells: Sequence[str], codes: NDArray[Any], absent: Set[str] = ABSENT) -> Self:
        """Row i has `cells[codes[i]]`. The names are those that occur, in sorted order."""
        stripped = [each.strip() for each in cells]
        names = sorted({stripped[code] for code in np.unique(codes).tolist()} - absent)
        places = {name: i for i, name in enumerate(names)}
        return cls(tuple(names), np.array([places.get(s, GAP) for s in stripped], np.intp)[codes])

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: NDArray[Any]) -> Self:
        return self.coded([*self.names, ""], self.codes[rows], {""})

    def with_gaps(self, known: Collection[str]) -> Self:
        """In a table, NA and its like mark gaps, unless they are among the `known` labels."""
        others = set(self.names) - MISSING
        every = set(known) if GAP not in places_among([*others], [*known]) else others
        if every and all(map(CODE.fullmatch, every)):
            every.add("NA")
        return self.coded([*self.names, ""], self.codes, MISSING - every)

    def classes(self) -> tuple[str, ...]:
        """Each class once, in its commonest spelling."""
        spellings: dict[str, str] = {}
        for code in np.argsort(-np.bincount(self.codes[self.codes != GAP]), kind="stable"):
            spellings.setdefault(plain(self.names[code]), self.names[code])
        return tuple(spellings[key] for key in sorted(spellings, key=_natural))

    def among(
        self, classes: Sequence[str], what: str = "this network's classes"
    ) -> NDArray[np.intp]:
        """Each row's place among `classes`."""
        found = places_among(self.names, classes)
        numbers: NDArray[np.intp] = np.array([*found, GAP])[self.codes]
        for row in np.flatnonzero((numbers == GAP) & (self.codes != GAP))[:1]:
            raise InputError(
                f"Row {row + 1:,} has the label '{self.names[self.codes[row]]}', which is none "
                f"of {what}: {listing(classes)}. Correct it."
            )
        return numbers


def _value(name: str) -> float | str:
    try:
        return number_in(name)
    except ValueError:
        return name


def _natural(name: str) -> tuple[float, str]:
    """Sorts 2 before 10."""
    whole = name.removeprefix("-").isdecimal()
    return float(name) if whole else np.inf, name
