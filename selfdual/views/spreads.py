"""A sweep's rows as means and spreads over seeds, and the Pareto front among those."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

type Row = Mapping[str, Any]


class Spread(NamedTuple):
    """One figure over the rows that differ only by seed."""

    settings: dict[str, Any]
    mean: float
    low: float
    high: float


class Panel(NamedTuple):
    title: str
    x: str
    spreads: Sequence[Spread]


class Contest(NamedTuple):
    """Settings that can be ranked against each other, and the places of those on the front."""

    title: str
    keys: Sequence[str]  # those that tell its settings apart
    spreads: Sequence[Spread]
    wires: Sequence[float]
    front: Sequence[int]


def grouped(rows: Iterable[Row], keys: Sequence[str]) -> list[list[Row]]:
    groups: dict[str, list[Row]] = {}
    for row in rows:
        groups.setdefault(repr([row[key] for key in keys]), []).append(row)
    return list(groups.values())


def varying(rows: Sequence[Row], keys: Iterable[str]) -> list[str]:
    return [key for key in keys if len(grouped(rows, [key])) > 1]


def spread(rows: Sequence[Row], keys: Sequence[str], figure: str) -> Spread:
    """NaN if any row lacks the figure: a mean of the seeds that survived would flatter."""
    values = np.array([row.get(figure) for row in rows], float)
    settings = {key: rows[0][key] for key in keys}
    return Spread(settings, float(values.mean()), float(values.min()), float(values.max()))


def pareto_front(costs: Sequence[float], merits: Sequence[float]) -> list[int]:
    """The places of those that nothing beats in one respect and matches in the other, by cost."""
    usable = [
        i for i, pair in enumerate(zip(costs, merits, strict=True)) if np.isfinite(pair).all()
    ]
    front: list[int] = []
    for i in sorted(usable, key=lambda i: (costs[i], -merits[i])):
        if not front or merits[i] > merits[front[-1]]:
            front.append(i)
    return front


def label_of(settings: Row) -> str:
    """Text speaks for itself; a number needs its name."""
    return ", ".join(
        value if isinstance(value, str) else f"{key} {value}"
        for key, value in settings.items()
        if value is not None
    )
