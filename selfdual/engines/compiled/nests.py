"""Nests of loops, as data: for each place along some axes, store some terms."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from selfdual.engines.compiled.lanes import Range
from selfdual.hardware.fixed import Fit


@dataclass(eq=False)
class Array:
    name: str
    dtype: Any
    size: int = 0
    zeros: int = 0  # the low bits of its words that it leaves out
    per_sample: int = 0  # how far it moves on with each sample
    is_ours: bool = True  # and so has room for a vector to run past its end
    is_uniform: bool = False  # whether one word stands for all of a tensor
    constants: NDArray[Any] | None = None


class Asking:
    """The step that calls an evaluator in plain Python."""


@dataclass(frozen=True, eq=False)
class Axis:
    name: str
    length: int  # with bounds, the most
    bounds: tuple[Term, Term] | None = None  # its start and stop, if they vary


@dataclass(frozen=True, eq=False)
class Index:
    """`first`, with a step for each place along each axis, and with multiples of listed numbers."""

    first: int = 0
    steps: Mapping[Axis, int] = field(default_factory=dict)
    listed: tuple[tuple[Load, int], ...] = ()

    @classmethod
    def of(cls, numbers: NDArray[Any], axes: Sequence[Axis]) -> Index:
        """With as few numbers listed as will do."""
        if (parts := separated(numbers)) is None:
            return cls(listed=((table(numbers.astype(np.int32), axes), 1),))
        found = cls(int(numbers.flat[0]))
        for axis, offsets in zip(axes, parts, strict=True):
            if len(offsets) > 2 and np.diff(offsets, 2).any():
                found += cls(listed=((table(offsets.astype(np.int32), [axis]), 1),))
            elif offsets[-1]:
                found += cls(0, {axis: int(offsets[1])})
        return found

    @classmethod
    def in_order(cls, axes: Sequence[Axis], first: int = 0, shape: Sequence[int] = ()) -> Index:
        """Through an array of this shape, by default the axes' own."""
        shape = shape or [axis.length for axis in axes]
        steps, step = dict[Axis, int](), 1
        for axis, length in zip(reversed(axes), reversed(shape), strict=True):
            steps |= {axis: step} if length > 1 else {}
            step *= length
        return cls(first, steps)

    def __add__(self, other: Index) -> Index:
        steps = {
            a: self.steps.get(a, 0) + other.steps.get(a, 0) for a in [*self.steps, *other.steps]
        }
        return Index(self.first + other.first, steps, self.listed + other.listed)

    def __mul__(self, by: int) -> Index:
        listed = tuple((load, times * by) for load, times in self.listed)
        return Index(self.first * by, {a: step * by for a, step in self.steps.items()}, listed)

    def step(self, axis: Axis | None) -> int | None:
        """None if it is uneven."""
        if any(load.index.step(axis) != 0 for load, _ in self.listed):
            return None
        return self.steps.get(axis, 0) if axis else 0


@dataclass(frozen=True, eq=False)
class Load:
    array: Array
    index: Index
    range: Range | None = None  # None in float64


@dataclass(frozen=True, eq=False)
class Given:
    """A number that the loops get from their caller."""

    name: Literal["samples", "start", "stop", "layer"]


@dataclass(frozen=True, eq=False)
class Apply:
    function: Callable[..., Any]
    arguments: tuple[Term, ...]


@dataclass(frozen=True, eq=False)
class Limit:
    """Brings a rounded word within its format, and counts an overflow."""

    term: Term
    fit: Fit
    layer: int | Given | None  # None if it is counted elsewhere
    counts_if: tuple[Load, ...] = ()
    may_be_hasty: bool = False


@dataclass(frozen=True, eq=False)
class Only:
    """0 where `mask` is 0, with no overflow counted."""

    mask: Load
    term: Term


@dataclass(frozen=True, eq=False)
class Total:
    axes: tuple[Axis, ...]
    term: Term
    fold: Callable[[Any, Any], Any] | None = None  # in place of adding, and strictly in turn
    start: float = 0


type Term = Load | Index | Given | Apply | Limit | Only | Total | int | float


class Store(NamedTuple):
    to: Load
    term: Term
    adds: bool = False
    is_padded: bool = False  # whether a row's last vector may be written whole


class Nest(NamedTuple):
    name: str
    axes: tuple[Axis, ...]
    stores: tuple[Store, ...]
    busy: Term | None = None  # a truth; where it is false, the stores would change nothing


class Turns(NamedTuple):
    """Nests that run in a listed order, each time on some rows. The code does not grow with it."""

    nests: Mapping[int, Nest]
    order: NDArray[Any]  # (turn, field), with the fields in TURN


SAMPLE = "sample"  # the name of the axis of samples that go together
TURN = ("nest", "start", "stop", "layer")


def table(values: NDArray[Any], axes: Sequence[Axis]) -> Load:
    values = np.ascontiguousarray(values, np.int32 if values.dtype == bool else None)
    found = None if values.dtype == float else Range(int(values.min()), int(values.max()))
    array = Array("tables", values.dtype, constants=values)
    return Load(array, Index.in_order(axes, 0, values.shape if axes else ()), found)


def edge(numbers: NDArray[Any], axis: int) -> NDArray[Any]:
    """Those along one axis, from the first."""
    return numbers[tuple(slice(None) if each == axis else 0 for each in range(numbers.ndim))]


def separated(numbers: NDArray[Any]) -> list[NDArray[Any]] | None:
    """What each axis adds to the first number, if that gives them all."""
    whole = numbers.flat[0]
    parts = [edge(numbers, axis) - whole for axis in range(numbers.ndim)]
    if numbers.size in numbers.shape:
        return parts
    for part in parts:
        whole = np.add.outer(whole, part)
    return parts if np.array_equal(whole, numbers) else None


def parts(*terms: Term) -> Iterator[Term]:
    """Each part once, but none from inside a total."""
    seen, waiting = set(), list(terms)
    while waiting:
        if (term := waiting.pop()) not in seen:
            seen.add(term)
            yield term
            match term:
                case Apply():
                    waiting += term.arguments
                case Limit():
                    waiting.append(term.term)
                case Only():
                    waiting += term.mask, term.term


def varies(term: Term, axis: Axis) -> bool:
    return any(isinstance(part, Load) and part.index.step(axis) != 0 for part in parts(term))
