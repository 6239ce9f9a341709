"""The arrays and the nests for one task, with the parts that no circuit decides: taking samples in,
the losses, the updates and the records."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from selfdual.engines.chip import Chip
from selfdual.engines.compiled.lanes import Range
from selfdual.engines.compiled.nests import (
    SAMPLE,
    Apply,
    Array,
    Asking,
    Axis,
    Given,
    Index,
    Load,
    Nest,
    Store,
    Term,
    Total,
    Turns,
    table,
)
from selfdual.engines.compiled.operations import Draw, Operations, Site
from selfdual.engines.compiled.tiling import Vectors
from selfdual.engines.job import Evaluated, TrainingJob, Update
from selfdual.engines.outside import Outside
from selfdual.graph.arrays import Indices, size_of
from selfdual.hardware.draws import WORD, rounding_draw
from selfdual.hardware.fixed import Format, restrained
from selfdual.memory import memory_limit
from selfdual.rules.expression import Op
from selfdual.rules.losses import Evaluator
from selfdual.rules.segments import WIDEST, Working, saturated

FEWEST_TOGETHER, MOST_TOGETHER = 4, 64  # samples across the lanes
EDGE = 16  # slots; a tensor begins and ends on one
CACHED_VALUES = 2**20
BYTES_PER_VALUE = 128  # with its gradient, and a wide margin


@dataclass(frozen=True, eq=False)
class Task:
    chip: Chip
    evaluator: Evaluator | None  # None for the forward wave alone
    batch: int  # the samples whose gradients are summed
    training: TrainingJob | None = None  # without it, every result is made and counted
    probes: Indices = field(default_factory=lambda: np.empty(0, np.int32))


class Placement(NamedTuple):
    """Where some of the flat parameters lie among the weights."""

    parameters: slice | Indices
    shape: tuple[int, ...]
    first: int
    steps: tuple[int, ...]
    zeros: int | None = None  # the low bits that its weights leave out, if not as all others do


class Plan:
    def __init__(self, task: Task, vectors: Vectors, values: int) -> None:
        """A sample has about so many `values`."""
        self.task, self.vectors, self.netlist = task, vectors, task.chip.netlist
        self.operations = operations = Operations(task.chip.arithmetic)
        self.updates = {u.name: u for u in task.training.updates} if task.training else {}
        self.together = _together(
            task.batch if self.updates or not task.training else MOST_TOGETHER, values
        )
        self.across: tuple[Axis, ...] = ()
        if self.together > 1:
            self.across = (Axis(SAMPLE, self.together, (0, Given("samples"))),)
        self.steps: list[Nest | Turns | Asking] = []
        self.after_batch: list[Nest] = []
        self.placements: list[Placement] = []
        self.own_zeros: dict[
            str, int
        ] = {}  # of the tensors that leave out other bits than the rest
        self.constants = np.empty(0)  # which lie first among the weights
        self.arrays: dict[str, Array] = {}

        self.signals = self.array("signals", operations.range())
        self.weights = self.signals  # unless they are given an array of their own
        self.totals = self.array("totals", operations.range(times=2 * task.batch))
        self.records, self._working = self.wide("records"), self.wide("working")
        names = task.training.optimiser.state if task.training else ()
        self.state = [self.wide(f"state{i}") for i in range(len(names))]
        self.outside = Outside.of(task.chip, task.evaluator)
        self.salts = None  # each weight's, for its draws
        if self.updates and task.chip.arithmetic.stochastic_updates:
            self.salts = self.arrays["salts"] = Array("salts", "int16")

    def array(self, name: str, words: Range | None) -> Array:
        dtype = f"int{words.bits(words.zeros)}" if words else "float64"
        self.arrays[name] = Array(name, dtype, zeros=words.zeros if words else 0)
        return self.arrays[name]

    def wide(self, name: str) -> Array:
        return self.array(name, Range(-(2**63), 2**63 - 1) if self.operations.fixed else None)

    def any_word_of(self, array: Array) -> Range | None:
        words = self.operations.range()
        return words and words._replace(zeros=array.zeros)

    def take(self, array: Array, count: int) -> int:
        """The first of so many new slots, each with a word for every sample."""
        first = array.size // self.together
        array.size += -(-count // EDGE) * EDGE * self.together
        return first

    def at(self, array: Array, slots: Index, words: Range | None) -> Load:
        return Load(array, slots * self.together + Index(0, dict.fromkeys(self.across, 1)), words)

    def signal(self, slots: Index, *forms: Format) -> Load:
        return self.at(self.signals, slots, self.operations.range(*forms))

    def weight(self, index: Index, *forms: Format, name: str = "") -> Load:
        """`name` is the tensor's, if they all belong to one."""
        array = replace(self.weights, zeros=self.own_zeros.get(name, self.weights.zeros))
        return Load(array, index, self.operations.range(*forms))

    def add(self, name: str, axes: Sequence[Axis], *stores: Store, **more: Any) -> None:
        self.steps.append(self.nest(name, (*axes, *self.across), *stores, **more))

    def nest(self, name: str, axes: Sequence[Axis], *stores: Store, **more: Any) -> Nest:
        return Nest(name, tuple(a for a in axes if a.length > 1 or a.bounds), stores, **more)

    def of_sample(self, name: str, same_in_batch: bool = False) -> Load:
        """A number that each sample brings, such as its row or a stream of draws."""
        array = self.arrays.setdefault(name, Array(name, "int64", per_sample=1, is_ours=False))
        return Load(
            array, Index(0, dict.fromkeys(self.across * (not same_in_batch), 1)), Range(0, WORD)
        )

    def data(self, name: str, places: Index, *forms: Format) -> Load:
        """Of the sample's "inputs" or "targets"."""
        array = Array(name, self.task.chip.arithmetic.dtype, is_ours=False)
        width = size_of(self.netlist.inputs if name == "inputs" else self.netlist.outputs)
        row = Index(listed=((self.of_sample("rows"), width),))
        return Load(
            self.arrays.setdefault(name, array), places + row, self.operations.range(*forms)
        )

    def record(self, name: str, axes: Sequence[Axis], places: Index, term: Term) -> None:
        """Keep a term for each sample, at these places in its record."""
        places += Index(0, dict.fromkeys(self.across, self.records.per_sample))
        self.add(f"{name} record", axes, Store(Load(self.records, places), term))

    def ask(self, outputs: Iterable[tuple[Sequence[Axis], Term]]) -> None:
        """Call the evaluator outside with all the outputs, which come in order."""
        asked, first = self.wide("asked"), 0
        self.take(asked, size_of(self.netlist.outputs))
        for axes, term in outputs:
            self.add(
                "outputs", axes, Store(self.at(asked, Index.in_order(axes, first), None), term)
            )
            first += math.prod(axis.length for axis in axes)
        self.steps.append(Asking())

    def answer(self, places: Index) -> Load:
        """The gradients that it has put in their place."""
        assert self.outside
        return self.at(self.arrays["asked"], places, self.operations.range(self.outside.format))

    def evaluated(self, output: Evaluated, axis: Axis, y: Term, target: Term, site: Site) -> Term:
        """∂F/∂y along an output's axis. The nests for its totals are added."""
        loss = output.loss

        def reducing(op: Op, term: Term, working: Working | None) -> tuple[Term, Term]:
            words = Range(-working.top, working.top) if working else None
            each, whole = self.spare([axis], words), self.spare([], words)
            total = Total((axis,), each)
            if op is Op.LARGEST:
                least = -working.top if working else -np.inf
                total = Total((axis,), each, _larger, least)
            elif working:
                total = Total((axis,), each, lambda a, b: saturated(a + b, working))
            self.add(f"{loss.rule.name} terms", [axis], Store(each, term, is_padded=True))
            self.add(f"{loss.rule.name} {op.name.lower()}", [], Store(whole, total))
            return each, whole

        found = self.operations.formula(loss.gradient, [y, target], output.format, site, reducing)
        if not output.limits:
            return found
        ends = (table(each, [axis]) if np.ptp(each) else int(each[0]) for each in output.limits)
        return Apply(restrained, (found, y, *ends))

    @property
    def learns_at_once(self) -> bool:
        """Whether a whole batch's gradient is at hand, and can go straight into its weight."""
        return self.task.batch <= self.together

    def summed(self, name: str, axes: Sequence[Axis], weights: Index, gradient: Term) -> Nest:
        """Adds the samples' gradients to the batch's totals."""
        total = Load(self.totals, weights, self.operations.range(times=self.task.batch))
        return self.nest(name, axes, Store(total, over(self.across, gradient), adds=True))

    def learn(
        self,
        name: str,
        axes: Sequence[Axis],
        weights: Index,
        gradient: Term,
        tensor: tuple[int, int],
        at_once: bool = True,
        busy: Term | None = None,
    ) -> None:
        """From each sample's gradient. `tensor` is the first of the weights and their count."""
        if (update := self.updates.get(name)) and at_once and self.learns_at_once:
            nest, *more = self.updating(update, axes, weights, over(self.across, gradient))
            is_padded = not any(axis.bounds for axis in axes)
            stores = tuple(each._replace(is_padded=is_padded) for each in nest.stores)
            self.steps += nest._replace(stores=stores, busy=busy), *more
            return
        self.steps.append(self.summed(f"{name} gradient", axes, weights, gradient))
        if update:
            self.update_after_batch(update, *tensor)

    def moves_weights(self, name: str, gradient: Load, axes: Sequence[Axis], factors: Load) -> Term:
        """Whether SGD moves any weight by this gradient times one of the factors along the axes.

        Once learning has settled, most steps round to nothing.
        """
        assert self.task.training
        fixed, sizes, own = self.operations.fixed, Apply(_size, (factors,)), factors.range
        most = self.spare([], own and Range(0, -own.low, own.zeros))
        # In float64 only a product of 0 is idle, and a sum keeps what is not finite.
        self.add("largest", [], Store(most, Total(tuple(axes), sizes, _larger if fixed else None)))
        if not (fixed and own and gradient.range):
            return Apply(lambda g, x: g * x != 0.0, (gradient, most))
        zeros = gradient.range.zeros, own.zeros
        settings = self.task.training.optimiser, self.updates[name].formats
        idle = self.operations.largest_idle(*settings, 2 * fixed.carried.fraction - sum(zeros))
        return Apply(lambda g, x: _size(g >> zeros[0]) * (x >> zeros[1]) > idle, (gradient, most))

    def update_after_batch(self, update: Update, first: int, count: int, keys: int = 0) -> None:
        """By the totals of so many weights in a row."""
        weights, numbers = (
            Index.in_order(axes := [Axis("weight", count)], first),
            Index.in_order(axes, keys),
        )
        words = self.operations.range(update.formats.backward, times=self.task.batch)
        total = Load(self.totals, weights, words)
        nest, *more = self.updating(update, axes, weights, total, numbers)
        cleared = Store(total, self.operations.zero)
        self.after_batch += nest._replace(stores=(*nest.stores, cleared)), *more

    def updating(
        self,
        update: Update,
        axes: Sequence[Axis],
        weights: Index,
        gradient: Term,
        keys: Index | None = None,
    ) -> list[Nest]:
        """By a batch's gradient. A second nest may follow, for the state that the weights share."""
        assert self.task.training
        operations, chip, name = self.operations, self.task.chip, f"{update.name} update"
        weight = self.weight(weights, form := update.formats.forward, name=update.name)
        site = Site(update.layer, may_be_hasty=True)
        if self.salts:
            stream = self.of_sample("update_rounding", same_in_batch=True)
            salts = Load(self.salts, weights, Range(-(2**15), 2**15 - 1))
            site = site._replace(draw=Draw(rounding_draw, stream, salts))
        if not update.program:
            new = operations.descended(weight, gradient, form, self.task.training.optimiser, site)
            return [self.nest(name, axes, Store(weight, new))]
        noise: Term = 0.0
        if keys and (deviation := chip.hardware.imperfections.update_noise):
            noise = operations.noise(self.of_sample("update_noise", True), keys, deviation)
        words = Range(-WIDEST.top, WIDEST.top) if operations.fixed else None
        state = [
            Load(a, Index(weights.first) if a.is_uniform else weights, words) for a in self.state
        ]
        results = operations.updated(update.program, [weight, gradient, noise, *state], form, site)
        stores = list(map(Store, [weight, *state], results, strict=True))
        own, shared = (
            [s for s in stores if s.to.array.is_uniform == each] for each in (False, True)
        )
        return [self.nest(name, axes, *own), *[self.nest(name, [], *shared)] * bool(shared)]

    def spare(self, axes: Sequence[Axis], words: Range | None = None) -> Load:
        first = self.take(self._working, math.prod(axis.length for axis in axes))
        return self.at(self._working, Index.in_order(axes, first), words)


def _larger(a: Any, b: Any) -> Any:
    return (a < b).select(b, a)


def _size(word: Any) -> Any:
    return _larger(word, 0 - word)


def over(axes: Sequence[Axis], term: Term) -> Term:
    """The total along these axes."""
    real = tuple(axis for axis in axes if axis.length > 1 or axis.bounds)
    if real and isinstance(term, Total):  # as one, any of their axes can be the innermost
        return Total((*real, *term.axes), term.term)
    return Total(real, term) if real else term


def _together(batch: int, values: int) -> int:
    most = min(max(CACHED_VALUES // values, 8), memory_limit() // (BYTES_PER_VALUE * values))
    together = min(1 << (batch - 1).bit_length(), 1 << max(most.bit_length() - 1, 0), MOST_TOGETHER)
    return together if together >= FEWEST_TOGETHER else 1
