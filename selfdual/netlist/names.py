"""Names such as `hidden.synapse[3,2].x`, made and matched without listing them all."""

import re
from collections.abc import Container
from dataclasses import dataclass
from itertools import count
from typing import Any

import numpy as np
from numpy.typing import NDArray

type Shape = tuple[int, ...]

_LAST_INDEX = re.compile(r"(.*)\[((?:\d{1,12}|\*)(?:, ?(?:\d{1,12}|\*))*)\](.*)", re.DOTALL)


def indexed(name: str, shape: Shape, place: int) -> str:
    return f"{name}[{','.join(map(str, np.unravel_index(place, shape)))}]" if shape else name


def unused(name: str, taken: Container[str]) -> str:
    """`name`, or else the first of name_2, name_3, ... that is not taken."""
    names = (f"{name}_{number}" if number > 1 else name for number in count(1))
    return next(each for each in names if each not in taken)


def _glob(text: str) -> re.Pattern[str]:
    # Not fnmatch: brackets are part of names here.
    return re.compile(re.escape(text).replace(r"\*", ".*").replace(r"\?", "."), re.DOTALL)


@dataclass
class Pattern:
    """A name in which `*` and `?` are wildcards. Without its index it means every index."""

    text: str

    def __post_init__(self) -> None:
        parts = _LAST_INDEX.fullmatch(self.text)
        self._whole = _glob(self.text)
        self._stem = _glob(parts[1] + parts[3]) if parts else None
        self._index = parts[2].replace(" ", "").split(",") if parts else []

    def matches(self, name: str) -> bool:
        return bool(self._whole.fullmatch(name))

    def may_match(self, name: str) -> bool:
        """Whether `name` matches with some index."""
        return self.matches(name) or bool(self._stem and self._stem.fullmatch(name))

    def select(self, name: str, shape: Shape, places: NDArray[Any]) -> NDArray[np.intp]:
        """The positions in `places` that match, given their common name without its index."""
        if self.matches(name):
            return np.arange(len(places))
        if not self.may_match(name) or len(shape) != len(self._index):
            return np.arange(0)
        chosen = np.ones(len(places), bool)
        for wanted, actual in zip(self._index, np.unravel_index(places, shape), strict=True):
            if wanted != "*":
                chosen &= actual == int(wanted)
        return np.flatnonzero(chosen)
