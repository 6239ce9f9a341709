"""Names such as `hidden.synapse[3,2].x`, made and matched without listing them all."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

type Shape = tuple[int, ...]

_LAST_INDEX = re.compile(r"(.*)\[((?:\d{1,12}|\*)(?:, ?(?:\d{1,12}|\*))*)\](.*)", re.DOTALL)


def indexed(name: str, shape: Shape, place: int) -> str:
    return f"{name}[{','.join(map(str, np.unravel_index(place, shape)))}]" if shape else name


class Namespace:
    """Gives out names that are not taken: x, x_2, x_3; or, `primed`, x, x', x''."""

    def __init__(
        self, taken: Iterable[str] = (), primed: bool = False, key: Callable[[str], str] = str
    ) -> None:
        """Names with the same `key` count as the same."""
        self._primed, self._key, self._uses = primed, key, dict.fromkeys(map(key, taken), 1)

    def __contains__(self, name: str) -> bool:
        return self._key(name) in self._uses

    def fresh(self, stem: str) -> str:
        name, key = stem, self._key(stem)
        while name in self:
            self._uses[key] += 1
            name = f"{name}'" if self._primed else f"{stem}_{self._uses[key]}"
        self._uses[self._key(name)] = 1
        return name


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

    @property
    def has_index(self) -> bool:
        return bool(self._index)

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
