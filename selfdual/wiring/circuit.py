"""A wired circuit: arrays of like elements, and the signal that each of their ports reads.

Four things are numbered, each array by array: elements, firings, *signals* (one for each result of
each element) and *inlets* (one for each port). An inlet is a link in one direction.
"""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import groupby, pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from selfdual.elements.kinds import Duty, ElementKind, Firing, Operation, Port, Result
from selfdual.errors import InputError
from selfdual.graph.arrays import Floats, Indices, Mask, size_of
from selfdual.graph.layer_graph import LayerGraph
from selfdual.graph.names import Pattern
from selfdual.graph.nodes import Group
from selfdual.netlist.feedback import feedback_weights
from selfdual.netlist.netlist import Netlist
from selfdual.wiring.construction import Construction
from selfdual.wiring.pruning import Pruning

UNCONNECTED = -1


@dataclass(frozen=True, eq=False)
class ElementArray:
    """Elements of one kind, a row each."""

    kind: ElementKind
    origin: Indices  # the described element that each stands for, ascending
    elements: slice
    inlets: slice  # row by row
    signals: slice  # result by result

    def __len__(self) -> int:
        return len(self.origin)

    def by_port(self, per_inlet: NDArray[Any]) -> NDArray[Any]:
        """Their part of an array over inlets, as a (row, port) view."""
        return per_inlet[self.inlets].reshape(len(self), -1)

    def by_result(self, per_signal: NDArray[Any]) -> NDArray[Any]:
        """Their part of an array over signals, as a (result, row) view."""
        return per_signal[self.signals].reshape(-1, len(self))

    def inlet_numbers(self) -> Indices:
        return np.arange(self.inlets.start, self.inlets.stop, dtype=np.int32).reshape(len(self), -1)

    def signal(self, result: str) -> Indices:
        """The number of this result's signal in each row."""
        column = self.kind.registers[result] - len(self.kind.ports)
        start = self.signals.start + column * len(self)
        return np.arange(start, start + len(self), dtype=np.int32)

    def number_of(self, row: int, register: int) -> int:
        """The inlet that fills a port's register, or the signal that a result's register sends."""
        if (column := register - len(self.kind.ports)) < 0:
            return int(self.inlets.start + row * len(self.kind.ports) + register)
        return int(self.signals.start + column * len(self) + row)

    def read_by(self, row: int, source: Indices) -> list[int]:
        """The signal in each of an element's registers."""
        made = range(self.signals.start + row, self.signals.stop, len(self))
        return [*self.by_port(source)[row].tolist(), *made]

    def signals_of(self, results: Iterable[str]) -> Indices:
        """The same for several results, as a (row, result) array."""
        return np.array([self.signal(name) for name in results], np.int32).T


@dataclass(frozen=True, eq=False)
class Stage:
    """One firing of all the elements of an array."""

    array: ElementArray
    firing: Firing
    ports: slice  # among the kind's
    results: slice
    firings: slice  # among the circuit's


class Segment(NamedTuple):
    """Rows of a stage that do not depend on each other and lie in one layer."""

    stage: Stage
    rows: slice
    layer: int


class Copies(NamedTuple):
    """How many of a larger network's each described element and link stands for."""

    elements: NDArray[np.int64]
    links: NDArray[np.int64]
    graph: LayerGraph  # that network's
    groups: Sequence[Group]  # the one there that each group is taken from


class Ends:
    """Where a wired network's backward wave begins and ends."""

    netlist: Netlist
    pruning: Pruning | None

    @property
    def losses(self) -> list[str]:
        """The outputs that can take a backward signal."""
        named = self.pruning.losses if self.pruning else None
        return [name for name in self.netlist.outputs if named is None or name in named]

    @property
    def differentiated(self) -> list[str]:
        """The inputs and parameters whose gradients the circuit gives."""
        inputs = [n for n in self.netlist.inputs if not self.pruning or n in self.pruning.inputs]
        return inputs + self.netlist.trainable


@dataclass(frozen=True, eq=False, repr=False)
class Circuit(Ends):
    """A network with the hardware for its backward wave. Made by `wire`."""

    netlist: Netlist
    construction: Construction
    arrays: tuple[ElementArray, ...]
    source: Indices  # the signal that each inlet reads
    forward_inlet: Indices  # of each described link; UNCONNECTED where it is only for feedback
    backward_inlet: Indices  # of each described link; UNCONNECTED where it is pruned
    two_way: Mask  # of each described link: whether those two are one and the same link
    pruning: Pruning | None = None
    twice_dual: bool = False
    copies: Copies | None = None  # if it is a sample of a circuit that is too large to build
    pairs: tuple[Indices, Indices] | None = None  # the two inlets of each link, if not as described
    as_wired: bool = field(default=False, init=False)  # so no changed copy has it

    def __repr__(self) -> str:
        return f"<{self.title} circuit of {self.netlist.name}: {self.links:,} links>"

    @property
    def title(self) -> str:
        return (
            "pruned " * bool(self.pruning)
            + "twice-dual " * self.twice_dual
            + self.construction.name
        )

    @property
    def feedback(self) -> dict[str, Floats]:
        """The fixed weights through which its gradients go back, if it has any."""
        return feedback_weights(self.netlist)

    @property
    def links(self) -> int:
        return int(self.inlet_copies.sum()) - self.two_way_links

    @property
    def two_way_links(self) -> int:
        return int(self.inlet_copies[self.two_way_inlets[0]].sum())

    def row_copies(self, array: ElementArray) -> NDArray[Any]:
        if self.copies and array.kind.duty is not Duty.EVALUATOR:
            return self.copies.elements[array.origin]
        return np.broadcast_to(np.int8(1), len(array))

    def port_copies(self, array: ElementArray) -> NDArray[Any]:
        """By (row, port). The evaluator is one element, with ports for each output."""
        shape = len(array), len(array.kind.ports)
        if self.copies and array.kind.duty is Duty.EVALUATOR:
            return np.resize(self.copies.elements[self.netlist.output_elements], shape)
        return np.broadcast_to(self.row_copies(array)[:, None], shape)

    @cached_property
    def inlet_copies(self) -> NDArray[Any]:
        if not self.copies:
            return np.broadcast_to(np.int8(1), len(self.source))
        found = np.concatenate([self.port_copies(array) for array in self.arrays], axis=None)
        for inlets in (self.forward_inlet, self.backward_inlet):
            found[inlets[inlets >= 0]] = self.copies.links[inlets >= 0]
        return found

    @property
    def element_count(self) -> int:
        """With the terminals and an evaluator outside."""
        return int(self.arrays[-1].elements.stop)

    @property
    def signal_count(self) -> int:
        return int(self.arrays[-1].signals.stop)

    @property
    def firing_count(self) -> int:
        return int(self.stages[-1].firings.stop)

    @cached_property
    def stages(self) -> tuple[Stage, ...]:
        stages, firings = [], slice(0, 0)
        for array in self.arrays:
            ports = results = slice(0, 0)
            for firing in array.kind.firings:
                ports = following(ports, len(firing.ports))
                results = following(results, len(firing.results))
                firings = following(firings, len(array))
                stages.append(Stage(array, firing, ports, results, firings))
        return tuple(stages)

    @cached_property
    def _stages_of(self) -> dict[ElementArray, list[Stage]]:
        return {array: [*own] for array, own in groupby(self.stages, lambda stage: stage.array)}

    @cached_property
    def evaluator(self) -> Stage:
        """Its first ports read the flat outputs. If it has more, they read the targets."""
        return next(
            s
            for s in self.stages
            if any(r.operation is Operation.EVALUATE for r in s.firing.results)
        )

    @property
    def output_inlets(self) -> Indices:
        return self.evaluator.array.inlet_numbers()[0, : size_of(self.netlist.outputs)]

    @cached_property
    def gradient_inlets(self) -> tuple[Indices, Indices]:
        """The inputs and parameters that get a gradient, and the inlet on which it arrives."""
        for array in self.arrays:
            if array.kind.duty is Duty.TERMINAL and array.kind.ports:
                return array.origin, array.inlet_numbers()[:, 0]
        return np.empty(0, np.int32), np.empty(0, np.int32)

    def runs(self, stage: Stage, forward_only: bool) -> bool:
        return not forward_only or stage.firing.wave < self.evaluator.firing.wave

    @cached_property
    def segments(self) -> list[Segment]:
        """All firings, in an order that puts every signal before its readers."""
        netlist = self.netlist
        marks = np.array([(group.rank, netlist.layers[group.layer]) for group in netlist.groups])
        found = []
        for stage in self.stages:
            wave, cuts = stage.firing.wave, np.searchsorted(stage.array.origin, netlist.bounds)
            present = np.flatnonzero(np.diff(cuts))
            firsts = present[np.diff(marks[present], axis=0, prepend=-1).any(axis=1)]
            rows = pairwise([*cuts[firsts].tolist(), len(stage.array)])
            for (start, stop), (rank, layer) in zip(rows, marks[firsts].tolist(), strict=True):
                order = wave, -rank if wave % 2 else rank
                found.append((order, Segment(stage, slice(start, stop), layer)))
        return [segment for _, segment in sorted(found, key=lambda pair: pair[0])]

    @cached_property
    def two_way_inlets(self) -> tuple[Indices, Indices]:
        """The forward and the backward inlet of each two-way link."""
        return self.forward_inlet[self.two_way], self.backward_inlet[self.two_way]

    def links_of(self, inlets: Any) -> Any:
        """The link of each inlet. A two-way link goes by its forward inlet's number."""
        return self._link[inlets] if len(self.two_way_inlets[0]) else inlets

    @cached_property
    def _link(self) -> Indices:
        link, (forward, backward) = np.arange(len(self.source), dtype=np.int32), self.two_way_inlets
        link[backward] = forward
        return link

    def locate(self, element: int) -> tuple[ElementArray, int]:
        """An element's array and row."""
        array = self.arrays[bisect_right(self.arrays, element, key=lambda b: b.elements.stop)]
        return array, element - array.elements.start

    def reader(self, inlet: int) -> tuple[int, Port]:
        """The element that an inlet leads to, and its port."""
        array = self.arrays[bisect_right(self.arrays, inlet, key=lambda b: b.inlets.stop)]
        row, column = divmod(inlet - array.inlets.start, len(array.kind.ports))
        return array.elements.start + row, array.kind.ports[column]

    def sender(self, signal: int) -> tuple[int, str]:
        """The element that makes a signal, and the result's name."""
        stage, row, result = self.maker(signal)
        return stage.array.elements.start + row, result.name

    def maker(self, signal: int) -> tuple[Stage, int, Result]:
        """The firing that makes a signal, with its row and its result."""
        array = self.arrays[bisect_right(self.arrays, signal, key=lambda b: b.signals.stop)]
        column, row = divmod(signal - array.signals.start, len(array))
        stage = next(each for each in self._stages_of[array] if column < each.results.stop)
        return stage, row, array.kind.results[column]

    def element_name(self, element: int) -> str:
        array, row = self.locate(element)
        if array.kind.duty is Duty.EVALUATOR:
            return array.kind.name
        return self.netlist.element_name(array.origin[row]) + array.kind.suffix

    def link_name(self, inlet: int) -> str:
        """A link is named after the port that reads it; a two-way one, in the forward direction."""
        element, port = self.reader(self.links_of(inlet))
        return f"{self.element_name(element)}.{port.name}"

    def select_elements(self, text: str) -> Indices:
        """The elements inside the network whose names match a pattern."""
        pattern = Pattern(text)
        found = [
            array.elements.start + rows
            for array in self.arrays
            if not array.kind.outside
            for rows in self._matching(pattern, array, "")
        ]
        return self._some(found, "element", text)

    def select_links(self, text: str) -> Indices:
        """The inlets of the links whose names match a pattern, in both directions."""
        pattern = Pattern(text)
        named = (
            array.inlets.start + rows * len(array.kind.ports) + column
            for array in self.arrays
            for column, port in enumerate(array.kind.ports)
            for rows in self._matching(pattern, array, f".{port.name}")
        )
        inlets = self._some([each[self.links_of(each) == each] for each in named], "link", text)
        forward, backward = self.two_way_inlets
        return np.sort(np.concatenate([inlets, backward[np.isin(forward, inlets, kind="table")]]))

    def _matching(
        self, pattern: Pattern, array: ElementArray, ending: str
    ) -> Iterator[NDArray[np.intp]]:
        if array.kind.duty is Duty.EVALUATOR:
            yield np.arange(len(array) * pattern.matches(array.kind.name + ending))
            return
        for g, rows in self.netlist.by_group(array.origin):
            group = self.netlist.groups[g]
            if pattern.may_match(name := group.name + array.kind.suffix + ending):
                places = self.netlist.place[array.origin[rows]]
                yield rows.start + pattern.select(name, group.shape, places)

    def _some(self, found: list[NDArray[np.intp]], what: str, text: str) -> Indices:
        if not any(map(len, found)):
            inlet = next((b.inlets.start for b in self.arrays if not b.kind.outside), 0)
            names = {
                "link": self.link_name(inlet),
                "element": self.element_name(self.reader(inlet)[0]),
            }
            raise InputError(
                f"No {what} of the {self.construction} circuit matches '{text}'. "
                f"Its {what}s have names like '{names[what]}', and * is a wildcard."
            )
        return np.sort(np.concatenate(found)).astype(np.int32)


def following(before: slice, count: int) -> slice:
    return slice(before.stop, before.stop + count)


def weighed(values: Any, copies: NDArray[Any]) -> int:
    """The sum of values, each as often as it has copies."""
    return int((values * copies).sum(dtype=np.int64))
