"""Making a layer graph: one element at a time, or a whole layer."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from selfdual.elements import catalogue
from selfdual.errors import InputError, listing
from selfdual.graph.arrays import Floats, finite
from selfdual.graph.classes import RESULT, Classes
from selfdual.graph.layer_graph import LayerGraph
from selfdual.graph.limits import check_values
from selfdual.graph.names import Namespace, Shape
from selfdual.graph.nodes import SOURCES, Basic, Feed, Group, Node, Part, Products
from selfdual.graph.pools import Pool, Pooling
from selfdual.graph.products import Form
from selfdual.graph.signals import FEW, SIGNAL, Read, Signals, nodes_of
from selfdual.graph.unrolling import factors, terms
from selfdual.graph.windows import Window
from selfdual.rules.rule import Rule


class GraphBuilder:
    """Each method takes and returns arrays of signals, and broadcasts."""

    def __init__(self, name: str = "network") -> None:
        self.name = name
        self.notes: list[str] = []
        self.parameters: dict[str, Floats] = {}
        self.frozen: set[str] = set()
        self._nodes: list[Node] = []
        self._pools: list[Pool] = []
        self._starts = [0]  # of each node, and of the next
        self._held: list[bool] = []
        self._adding_bias: list[int] = []
        self._outputs: set[str] = set()
        self._names = Namespace()
        self._layer = ""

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
        converted = getattr(value, "dtype", None) == np.float32  # and so a copy already
        self.parameters[name] = array if converted else array.copy()
        if frozen:
            self.frozen.add(name)
        return signals

    def constant(self, value: ArrayLike) -> Signals:
        """A frozen parameter with a name of its own."""
        return self._parameter(self._fresh("constant"), value, frozen=True)

    def is_held(self, signals: Signals) -> bool:
        """Whether these signals are parameters, or are made from parameters alone."""
        return all(self._held[n] for n in nodes_of(signals["element"], self._starts))

    def layer_of(self, signals: Signals) -> str:
        """The layer that made the newest of these signals; empty for inputs and parameters."""
        group = self._nodes[max(nodes_of(signals["element"], self._starts), default=0)].group
        return group.layer if group.rank else ""

    def output(self, name: str, signals: Signals) -> None:
        read = self._read(signals, f"Output '{name}'")
        if name in self._outputs:
            raise InputError(f"Two outputs are named '{name}'. Rename one.")
        self._outputs.add(name)
        self._add(Basic.output, name, "output", read.shape, Feed((read,), read.shape))

    def apply(self, rule: Rule, *operands: Signals, name: str | None = None) -> Signals:
        """An element with this rule for each position of the operands."""
        if len(operands) != len(rule.operands):
            takes = f"{len(rule.operands)} operand(s) ({listing(rule.operands)})"
            raise InputError(f"'{rule.name}' takes {takes}, not {len(operands)}.")
        shape, reads = self._broadcast(operands, name or rule.name)
        return self._element(rule, name, shape, Feed(reads, shape))

    def synapse(self, weight: Signals, x: Signals, name: str | None = None) -> Signals:
        return self.apply(catalogue.synapse, weight, x, name=name)

    def multiplier(self, x1: Signals, x2: Signals, name: str | None = None) -> Signals:
        return self.apply(catalogue.multiplier, x1, x2, name=name)

    def adder(self, *terms: Signals, name: str | None = None) -> Signals:
        """An adder for each position of the terms."""
        if not terms:
            raise InputError("An adder needs at least one term.")
        shape, reads = self._broadcast(terms, name or "adder")
        return self._element(Basic.adder, name, shape, *(Feed((each,), shape) for each in reads))

    def biased(self, sums: Signals, bias: Signals) -> Signals:
        """`sums + bias`. If `sums` are adders that nothing else reads, the bias goes into them."""
        total = self.adder(sums, bias)
        self._adding_bias.append(len(self._nodes) - 1)
        return total

    def sum(self, terms: Signals, name: str | None = None) -> Signals:
        """Adders over the last axis of `terms`. A lone term needs none."""
        read = self._read(terms, "A sum")
        shape, count = read.shape[:-1], read.shape[-1]
        if count < 2:
            return terms[..., 0] if count else self.constant(np.zeros(shape))
        return self._element(Basic.adder, name, shape, Feed((read,), (*shape, 1)))

    def sum_into(
        self, terms: Signals, into: ArrayLike, shape: Shape, name: str | None = None
    ) -> Signals:
        """Adders of uneven sizes: each term goes to the flat position of `shape` given in `into`.

        A position with one term needs no adder, and one with none is a constant 0.
        """
        numbers, into = self._read(terms, "A sum").numbers().ravel(), np.ravel(into)
        self.check_room(size := math.prod(shape), "adder")
        counts = np.bincount(into, minlength=size)
        alone = counts[into] == 1
        read = Read.of(numbers[~alone], self._starts)
        entries: Any = np.arange(read.size, dtype=np.int32), into[~alone]
        # The adders with no terms are read by nothing, so they are dropped.
        sums = self._element(Basic.adder, name, shape, Feed((read,), (size,), {0: entries}))
        sums["element"].flat[into[alone]] = numbers[alone]
        return self._with_zeros(sums, (counts == 0).reshape(shape))

    def sum_of_products(
        self, form: Form, a: Signals, b: Signals, bias: Signals | None = None
    ) -> Signals:
        """Adders of a bias and of products: synapses if a factor is a weight, or multipliers."""
        rank = max(a.ndim, b.ndim)
        reads = [self._read(each, "A product").with_rank(rank) for each in (a, b)]
        held = [all(self._held[n] for n in each.nodes) for each in reads]
        rule = catalogue.synapse if any(held) else catalogue.multiplier
        joining, swapped = form.join(*(each.shape for each in reads)), held[1] and not held[0]
        self.check_room(math.prod(shape := joining.sums), "adder")
        order = (1, 0, 2) if swapped else (0, 1, 2)
        listed = {axis: tuple(own[i] for i in order) for axis, own in joining.listed.items()}
        bare = Feed(tuple(reads[i] for i in order[:2]), joining.result, listed)
        layer = self._layer or self.name
        group = Group(self._fresh(rule.name), layer, rule, joining.products, self._rank(bare))
        products = Products(group, form, swapped, joining.places)
        feed = Feed(bare.operands, bare.result, listed, products)

        classes = Classes(feed, [[], [], []], RESULT)
        counts = classes.reduce(np.add, classes.counts, 0)
        if bias is None and (counts == 1).any():
            return self._one_by_one(feed, shape)
        feeds = [feed]
        if bias is not None:
            feeds.append(Feed(self._broadcast([bias], "A bias", shape)[1], shape))
        sums = self._element(Basic.adder, None, shape, *feeds)
        if counts.all():
            return sums
        empty = np.broadcast_to(counts == 0, feed.result).reshape(shape)
        return self._with_zeros(sums, empty) if bias is None else np.where(empty, bias, sums)

    def pooled(self, how: Pooling, window: Window, x: Signals, result: Signals) -> Signals:
        """`result`, with a record that it is a pool of `x`. This makes no elements."""
        self._pools.append(Pool(how, window, self._read(x, "A pool"), self._read(result, "A pool")))
        return result

    def check_room(self, more: int, name: str) -> None:
        """Refuse to go on if a tensor of so many signals would pass the size limit."""
        check_values(more, f"Network '{self.name}', at '{self._layer or name}',", self._starts[-1])

    def graph(self) -> LayerGraph:
        for part in (Basic.input, Basic.output):
            if not any(node.group.part is part and node.size for node in self._nodes):
                raise InputError(f"Network '{self.name}' has no {part.name}. Give it one.")
        graph = LayerGraph(tuple(self._nodes), tuple(self._pools))
        return graph.with_biases_joined(self._adding_bias) if self._adding_bias else graph

    def _one_by_one(self, feed: Feed, shape: Shape) -> Signals:
        """Some products go into no adder, so they need signals of their own."""
        assert feed.products
        group = feed.products.group
        self.check_room(math.prod(group.shape), "synapse")
        reads = tuple(Read.of(each, self._starts) for each in factors(feed))
        made = self._add(group.part, group.name, group.layer, group.shape, Feed(reads, group.shape))
        places, counts = terms(feed)
        if np.ndim(counts) == 0:
            return made.reshape(shape)
        return self.sum_into(made.ravel()[places], np.arange(len(counts)).repeat(counts), shape)

    def _with_zeros(self, signals: Signals, where: Any) -> Signals:
        if where.any():
            signals[where] = self.constant(np.zeros(np.count_nonzero(where)))
        return signals

    def _own(self, name: str) -> str:
        if self._names.fresh(name) != name:
            raise InputError(f"Two parts of the network are named '{name}'. Rename one.")
        return name

    def _terminal(self, part: Basic, name: str, layer: str, shape: Shape) -> Signals:
        self.check_room(math.prod(shape), name)
        return self._add(part, name, layer, shape)

    def _broadcast(
        self, operands: Sequence[Signals], name: str, *more: Shape
    ) -> tuple[Shape, tuple[Read, ...]]:
        reads = [self._read(operand, f"'{name}'") for operand in operands]
        shapes = [*(each.shape for each in reads), *more]
        try:
            shape = np.broadcast_shapes(*shapes) if len(set(shapes)) > 1 else shapes[0]
        except ValueError:
            shown = listing(map(str, shapes))
            raise InputError(f"The operands of '{name}' have unequal shapes: {shown}.") from None
        if more and shape != more[0]:
            raise InputError(f"{name} of shape {shapes[0]} does not fit sums of shape {more[0]}.")
        self.check_room(math.prod(shape), name)
        return shape, tuple(each.with_rank(len(shape)) for each in reads)

    def _element(self, part: Part, name: str | None, shape: Shape, *feeds: Feed) -> Signals:
        name, layer = self._fresh(name or part.name), self._layer or self.name
        return self._add(part, name, layer, shape, *feeds)

    def _add(self, part: Part, name: str, layer: str, shape: Shape, *feeds: Feed) -> Signals:
        start, stop = self._starts[-1], self._starts[-1] + math.prod(shape)
        rank = 0 if part in SOURCES else max(map(self._rank, feeds))
        read = (n for feed in feeds for operand in feed.operands for n in operand.nodes)
        self._held.append(part is not Basic.input and all(self._held[n] for n in read))
        self._nodes.append(Node(Group(name, layer, part, shape, rank), start, feeds))
        self._starts.append(stop)
        return np.arange(start, stop, dtype=np.int32).view(SIGNAL).reshape(shape)

    def _rank(self, feed: Feed) -> int:
        """Of what reads this feed. Odd ranks are left for branch points."""
        ranks = (self._nodes[n].group.rank for each in feed.operands for n in each.nodes)
        return max(ranks, default=0) + (4 if feed.products else 2)

    def _fresh(self, name: str) -> str:
        return self._names.fresh(f"{self._layer}.{name}" if self._layer else name)

    def _read(self, signals: Signals, reader: str) -> Read:
        if getattr(signals, "dtype", None) != SIGNAL:
            raise InputError(
                f"{reader} reads a {type(signals).__name__}, which is not a signal. "
                "Make a number into one with `parameter` or `constant`."
            )
        if signals.size > FEW:  # a broadcast array can be far larger than its memory
            check_values(signals.size, f"Network '{self.name}', at '{self._layer or reader}',")
        return Read.of(np.asarray(signals["element"]), self._starts)
