"""A wired circuit: banks of like elements, and the signal that each of their ports reads.

Four things are numbered, each bank by bank: elements, firings, *signals* (one for each result of
each element) and *inlets* (one for each port). An inlet is a link in one direction.
"""

from bisect import bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from selfdual.errors import InputError
from selfdual.netlist.names import Pattern
from selfdual.netlist.netlist import Indices, Netlist, size_of
from selfdual.wiring.kinds import Does, Firing, Kind, Port
from selfdual.wiring.pruning import Pruning

UNCONNECTED = -1


@dataclass(frozen=True, eq=False)
class Bank:
    """Elements of one kind, a row each."""

    kind: Kind
    origin: Indices  # the described element that each stands for, ascending
    elements: slice
    inlets: slice  # row by row
    signals: slice  # result by result

    def __len__(self) -> int:
        return len(self.origin)

    def by_port(self, per_inlet: NDArray[Any]) -> NDArray[Any]:
        """This bank's part of an array over inlets, as a (row, port) view."""
        return per_inlet[self.inlets].reshape(len(self), -1)

    def by_result(self, per_signal: NDArray[Any]) -> NDArray[Any]:
        """This bank's part of an array over signals, as a (result, row) view."""
        return per_signal[self.signals].reshape(-1, len(self))

    def inlet_numbers(self) -> Indices:
        return np.arange(self.inlets.start, self.inlets.stop, dtype=np.int32).reshape(len(self), -1)

    def signal(self, result: str) -> Indices:
        """The number of this result's signal in each row."""
        column = self.kind.registers[result] - len(self.kind.ports)
        start = self.signals.start + column * len(self)
        return np.arange(start, start + len(self), dtype=np.int32)

    def signals_of(self, results: Iterable[str]) -> Indices:
        """The same for several results, as a (row, result) array."""
        return np.array([self.signal(name) for name in results], np.int32).T


@dataclass(frozen=True, eq=False)
class Stage:
    """One firing of all the elements of a bank."""

    bank: Bank
    firing: Firing
    ports: slice  # among the kind's
    results: slice
    firings: slice  # among the circuit's


class Segment(NamedTuple):
    """Rows of a stage that do not depend on each other and lie in one layer."""

    stage: Stage
    rows: slice
    layer: int


@dataclass(frozen=True, eq=False, repr=False)
class Circuit:
    """A network with the hardware for its backward wave. Made by `wire`."""

    netlist: Netlist
    construction: str
    banks: tuple[Bank, ...]
    source: Indices  # the signal that each inlet reads
    forward_inlet: Indices  # of each described link
    backward_inlet: Indices  # of each described link; UNCONNECTED where it is pruned
    two_way: bool  # whether those two are one and the same link
    pruning: Pruning | None = None
    twice_dual: bool = False

    def __repr__(self) -> str:
        return f"<{self.title} circuit of {self.netlist.name}: {self.links:,} links>"

    @property
    def title(self) -> str:
        return "pruned " * bool(self.pruning) + "twice-dual " * self.twice_dual + self.construction

    @property
    def links(self) -> int:
        return len(self.source) - self.two_way * int(np.count_nonzero(self.backward_inlet >= 0))

    @property
    def element_count(self) -> int:
        """With the terminals and an evaluator outside."""
        return int(self.banks[-1].elements.stop)

    @property
    def signal_count(self) -> int:
        return int(self.banks[-1].signals.stop)

    @property
    def firing_count(self) -> int:
        return int(self.stages[-1].firings.stop)

    @cached_property
    def stages(self) -> tuple[Stage, ...]:
        stages, firings = [], slice(0, 0)
        for bank in self.banks:
            ports = results = slice(0, 0)
            for firing in bank.kind.firings:
                ports = following(ports, len(firing.ports))
                results = following(results, len(firing.results))
                firings = following(firings, len(bank))
                stages.append(Stage(bank, firing, ports, results, firings))
        return tuple(stages)

    @cached_property
    def evaluator(self) -> Stage:
        """Its first ports read the flat outputs. If it has more, they read the targets."""
        return next(
            s for s in self.stages if any(r.does is Does.EVALUATE for r in s.firing.results)
        )

    @property
    def output_inlets(self) -> Indices:
        return self.evaluator.bank.inlet_numbers()[0, : size_of(self.netlist.outputs)]

    @cached_property
    def gradient_inlets(self) -> tuple[Indices, Indices]:
        """The inputs and parameters that get a gradient, and the inlet on which it arrives."""
        for bank in self.banks:
            if bank.kind.outside and not bank.kind.results:
                return bank.origin, bank.inlet_numbers()[:, 0]
        return np.empty(0, np.int32), np.empty(0, np.int32)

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

    def runs(self, stage: Stage, forward_only: bool) -> bool:
        return not forward_only or stage.firing.wave < self.evaluator.firing.wave

    @cached_property
    def segments(self) -> list[Segment]:
        """All firings, in an order that puts every signal before its readers."""
        netlist = self.netlist
        marks = np.array([(group.rank, netlist.layers[group.layer]) for group in netlist.groups])
        found = []
        for stage in self.stages:
            wave, cuts = stage.firing.wave, np.searchsorted(stage.bank.origin, netlist.bounds)
            present = np.flatnonzero(np.diff(cuts))
            firsts = present[np.diff(marks[present], axis=0, prepend=-1).any(axis=1)]
            rows = pairwise([*cuts[firsts].tolist(), len(stage.bank)])
            for (start, stop), (rank, layer) in zip(rows, marks[firsts].tolist(), strict=True):
                order = wave, -rank if wave % 2 else rank
                found.append((order, Segment(stage, slice(start, stop), layer)))
        return [segment for _, segment in sorted(found, key=lambda pair: pair[0])]

    def links_of(self, inlets: Any) -> Any:
        """The link of each inlet. A two-way link goes by its forward inlet's number."""
        return self._link[inlets] if self.two_way else inlets

    @cached_property
    def _link(self) -> Indices:
        link, returning = np.arange(len(self.source), dtype=np.int32), self.backward_inlet >= 0
        link[self.backward_inlet[returning]] = self.forward_inlet[returning]
        return link

    def locate(self, element: int) -> tuple[Bank, int]:
        """An element's bank and row."""
        bank = self.banks[bisect_right(self.banks, element, key=lambda b: b.elements.stop)]
        return bank, element - bank.elements.start

    def reader(self, inlet: int) -> tuple[int, Port]:
        """The element that an inlet leads to, and its port."""
        bank = self.banks[bisect_right(self.banks, inlet, key=lambda b: b.inlets.stop)]
        row, column = divmod(inlet - bank.inlets.start, len(bank.kind.ports))
        return bank.elements.start + row, bank.kind.ports[column]

    def sender(self, signal: int) -> tuple[int, str]:
        """The element that makes a signal, and the result's name."""
        bank = self.banks[bisect_right(self.banks, signal, key=lambda b: b.signals.stop)]
        column, row = divmod(signal - bank.signals.start, len(bank))
        return bank.elements.start + row, bank.kind.results[column].name

    def element_name(self, element: int) -> str:
        bank, row = self.locate(element)
        if bank.kind.suffix is None:
            return bank.kind.name
        return self.netlist.element_name(bank.origin[row]) + bank.kind.suffix

    def link_name(self, inlet: int) -> str:
        """A link is named after the port that reads it; a two-way one, in the forward direction."""
        element, port = self.reader(self.links_of(inlet))
        return f"{self.element_name(element)}.{port.name}"

    def select_elements(self, text: str) -> Indices:
        """The elements inside the network whose names match a pattern."""
        pattern = Pattern(text)
        found = [
            bank.elements.start + rows
            for bank in self.banks
            if not bank.kind.outside
            for rows in self._matching(pattern, bank, "")
        ]
        return self._some(found, "element", text)

    def select_links(self, text: str) -> Indices:
        """The inlets of the links whose names match a pattern, in both directions."""
        pattern = Pattern(text)
        found = [
            bank.inlets.start + rows * len(bank.kind.ports) + column
            for bank in self.banks
            for column, port in enumerate(bank.kind.ports)
            if not (self.two_way and port.role.carries_gradient)
            for rows in self._matching(pattern, bank, f".{port.name}")
        ]
        inlets = self._some(found, "link", text)
        if self.two_way:
            returning = self.backward_inlet[np.isin(self.forward_inlet, inlets, kind="table")]
            inlets = np.sort(np.concatenate([inlets, returning[returning >= 0]]))
        return inlets

    def _matching(self, pattern: Pattern, bank: Bank, ending: str) -> Iterator[NDArray[np.intp]]:
        if bank.kind.suffix is None:
            yield np.arange(len(bank) * pattern.matches(bank.kind.name + ending))
            return
        cuts = np.searchsorted(bank.origin, self.netlist.bounds)
        for g in np.flatnonzero(np.diff(cuts)):
            group, members = self.netlist.groups[g], bank.origin[cuts[g] : cuts[g + 1]]
            name = group.name + bank.kind.suffix + ending
            if pattern.may_match(name):
                yield cuts[g] + pattern.select(name, group.shape, self.netlist.place[members])

    def _some(self, found: list[NDArray[np.intp]], what: str, text: str) -> Indices:
        if not any(map(len, found)):
            inlet = next((b.inlets.start for b in self.banks if not b.kind.outside), 0)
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
