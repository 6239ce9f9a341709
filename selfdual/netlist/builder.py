"""Wiring a network by hand: one element at a time, or a whole array of them."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from selfdual.elements import catalogue
from selfdual.errors import NAMES_LISTED, InputError, listing, notice
from selfdual.netlist.assembly import Piece, assemble, piece_of, unreached
from selfdual.netlist.limits import check_size
from selfdual.netlist.names import Namespace, Shape
from selfdual.netlist.netlist import Basic, Floats, Group, Indices, Netlist, Part, finite
from selfdual.rules.rule import Rule

# A record, not a bare integer: arrays of signals can be indexed, reshaped, broadcast and
# concatenated with NumPy, but arithmetic on them is an error and not a wrong wire.
SIGNAL = np.dtype([("element", np.int32)])
type Signals = NDArray[np.void]


class Builder:
    """Makes a netlist. Each method takes and returns arrays of signals, and broadcasts.

    >>> net = Builder()
    >>> a, b = net.input("a"), net.input("b")
    >>> net.output("d", net.multiplier(net.adder(a, b), a))
    >>> net.build()
    <network network: 6 links>

    Branch points are put in wherever a signal has several readers, and elements that reach no
    output are dropped.
    """

    def __init__(self, name: str = "network") -> None:
        self.name = name
        self.notes: list[str] = []
        self._pieces: list[Piece] = []
        self._parameters: dict[str, Floats] = {}
        self._frozen: set[str] = set()
        self._names = Namespace()
        self._layer = ""
        self._rank = np.zeros(64, np.int32)  # of each element so far, with room to grow
        self._held = np.zeros(64, bool)
        self._elements = self._links = 0

    @contextmanager
    def layer(self, name: str) -> Iterator[None]:
        """Count the elements made inside under this layer, and begin their names with it."""
        outer, self._layer = self._layer, name
        try:
            yield
        finally:
            self._layer = outer

    def input(self, name: str, shape: Shape | int = ()) -> Signals:
        shape = (shape,) if isinstance(shape, int) else tuple(shape)
        if any(size < 1 for size in shape):
            raise InputError(f"Input '{name}' has shape {shape}. Every size must be at least 1.")
        return self._terminal(Basic.input, self._own(name), "input", shape)

    def parameter(self, name: str, value: ArrayLike, frozen: bool = False) -> Signals:
        return self._parameter(self._own(name), value, frozen)

    def _parameter(self, name: str, value: ArrayLike, frozen: bool) -> Signals:
        array = finite(value, f"Parameter '{name}'")
        signals = self._terminal(Basic.parameter, name, self._layer or self.name, array.shape)
        self._parameters[name] = array.copy()
        if frozen:
            self._frozen.add(name)
        return signals

    def constant(self, value: ArrayLike) -> Signals:
        """A frozen parameter with a name of its own."""
        return self._parameter(self._fresh("constant"), value, frozen=True)

    def is_held(self, signals: Signals) -> bool:
        """Whether these signals are parameters, or are made from parameters alone."""
        return bool(self._held[signals["element"]].all())

    def layer_of(self, signals: Signals) -> str:
        """The layer that made the newest of these signals; empty for inputs and parameters."""
        group = piece_of(self._pieces, signals["element"].max(initial=0)).group
        return group.layer if group.rank else ""

    def output(self, name: str, signals: Signals) -> None:
        sources = self._numbers(signals, f"Output '{name}'")
        if any(p.group.name == name and p.group.part is Basic.output for p in self._pieces):
            raise InputError(f"Two outputs are named '{name}'. Rename one.")
        self._add(Basic.output, name, "output", sources.shape, sources.ravel(), 1)

    def apply(self, rule: Rule, *operands: Signals, name: str | None = None) -> Signals:
        """An element with this rule for each position of the operands."""
        if len(operands) != len(rule.operands):
            takes = f"{len(rule.operands)} operand(s) ({listing(rule.operands)})"
            raise InputError(f"'{rule.name}' takes {takes}, not {len(operands)}.")
        return self._elementwise(rule, operands, name)

    def synapse(self, weight: Signals, x: Signals, name: str | None = None) -> Signals:
        return self.apply(catalogue.synapse, weight, x, name=name)

    def multiplier(self, x1: Signals, x2: Signals, name: str | None = None) -> Signals:
        return self.apply(catalogue.multiplier, x1, x2, name=name)

    def adder(self, *terms: Signals, name: str | None = None) -> Signals:
        """An adder for each position of the terms."""
        if not terms:
            raise InputError("An adder needs at least one term.")
        return self._elementwise(Basic.adder, terms, name)

    def biased(self, sums: Signals, bias: Signals) -> Signals:
        """`sums + bias`. If `sums` are adders that nothing else reads, the bias goes into them."""
        total = self.adder(sums, bias)
        self._pieces[-1] = replace(self._pieces[-1], adds_bias=True)
        return total

    def sum(self, terms: Signals, name: str | None = None) -> Signals:
        """Adders over the last axis of `terms`. A lone term needs none."""
        sources = self._numbers(terms, "A sum")
        *shape, count = sources.shape
        if count < 2:
            return terms[..., 0] if count else self.constant(np.zeros(shape))
        self.check_room(sources.size, "adder")
        return self._element(Basic.adder, name, tuple(shape), sources.ravel(), count)

    def sum_into(
        self, terms: Signals, into: ArrayLike, shape: Shape, name: str | None = None
    ) -> Signals:
        """Adders of uneven sizes: each term goes to the flat position of `shape` given in `into`.

        A position with one term needs no adder, and one with none is a constant 0.
        """
        sources, into = self._numbers(terms, "A sum").ravel(), np.ravel(into)
        self.check_room(max(sources.size, math.prod(shape)), "adder")
        counts = np.bincount(into, minlength=math.prod(shape))
        sources = sources[np.argsort(into, kind="stable")]
        several = counts > 1
        summed, sizes = sources[np.repeat(several, counts)], np.where(several, counts, 0)
        # The adders with no terms are read by nothing, so they are dropped.
        sums = self._element(Basic.adder, name, shape, summed, sizes).reshape(-1)
        sums["element"][counts == 1] = sources[np.repeat(counts == 1, counts)]
        if not counts.all():
            sums[counts == 0] = self.constant(np.zeros(np.count_nonzero(counts == 0)))
        return sums.reshape(shape)

    def check_room(self, more: int, name: str) -> None:
        """Refuse to go on if so many more links would pass the size limit."""
        needed = max(self._links, self._elements // 2) + more
        check_size(needed, f"Network '{self.name}', at '{self._layer or name}',")

    def build(self) -> Netlist:
        """The network. It says which elements reach no output, since those are left out."""
        netlist = self.netlist()
        if not (names := list(islice(unreached(self._pieces), NAMES_LISTED + 1))):
            return netlist
        notice(note := f"These elements reach no output, and were left out: {listing(names)}.")
        return replace(netlist, notes=(*netlist.notes, note))

    def netlist(self) -> Netlist:
        """The same in silence, for front ends that make more elements than they need."""
        for part in (Basic.input, Basic.output):
            if not any(piece.group.part is part and piece.size for piece in self._pieces):
                raise InputError(f"Network '{self.name}' has no {part.name}. Give it one.")
        frozen, notes = frozenset(self._frozen), tuple(self.notes)
        return Netlist(self.name, *assemble(self._pieces), dict(self._parameters), frozen, notes)

    def _own(self, name: str) -> str:
        if self._names.fresh(name) != name:
            raise InputError(f"Two parts of the network are named '{name}'. Rename one.")
        return name

    def _terminal(self, part: Basic, name: str, layer: str, shape: Shape) -> Signals:
        self.check_room(math.prod(shape), name)
        return self._add(part, name, layer, shape, np.empty(0, np.int32), 0)

    def _elementwise(self, part: Part, operands: Sequence[Signals], name: str | None) -> Signals:
        what = f"'{name or part.name}'"
        numbers = [self._numbers(operand, what) for operand in operands]
        try:
            shape = np.broadcast_shapes(*(each.shape for each in numbers))
        except ValueError:
            shapes = listing(str(each.shape) for each in numbers)
            raise InputError(f"The operands of {what} have unequal shapes: {shapes}.") from None
        self.check_room(math.prod(shape) * len(numbers), name or part.name)
        sources = np.empty((*shape, len(numbers)), np.int32)
        for i, each in enumerate(numbers):
            sources[..., i] = each
        return self._element(part, name, shape, sources.ravel(), len(numbers))

    def _element(
        self, part: Part, name: str | None, shape: Shape, sources: Indices, counts: Any
    ) -> Signals:
        name, layer = self._fresh(name or part.name), self._layer or self.name
        return self._add(part, name, layer, shape, sources, counts)

    def _add(
        self, part: Part, name: str, layer: str, shape: Shape, sources: Indices, counts: Any
    ) -> Signals:
        start, stop = self._elements, self._elements + math.prod(shape)
        terminal = part in (Basic.input, Basic.parameter)
        # Odd ranks are left for branch points.
        rank = 0 if terminal else int(self._rank[sources].max(initial=0)) + 2
        if stop > len(self._rank):
            self._rank, self._held = np.pad(self._rank, (0, stop)), np.pad(self._held, (0, stop))
        self._held[start:stop] = part is not Basic.input and self._held[sources].all()
        self._rank[start:stop] = rank
        self._pieces.append(Piece(Group(name, layer, part, shape, rank), start, sources, counts))
        self._elements, self._links = stop, self._links + len(sources)
        return np.arange(start, stop, dtype=np.int32).view(SIGNAL).reshape(shape)

    def _fresh(self, name: str) -> str:
        return self._names.fresh(f"{self._layer}.{name}" if self._layer else name)

    def _numbers(self, signals: Signals, reader: str) -> Indices:
        if getattr(signals, "dtype", None) != SIGNAL:
            raise InputError(
                f"{reader} reads a {type(signals).__name__}, which is not a signal. "
                "Make a number into one with `parameter` or `constant`."
            )
        return np.asarray(signals["element"])
