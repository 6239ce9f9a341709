"""The stores between a folded network's nodes, as planning finds them."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from selfdual.counting.survey import Survey
from selfdual.engines.arithmetic import Fixed
from selfdual.engines.job import TrainingJob
from selfdual.engines.rounding_keys import site_of
from selfdual.errors import InputError
from selfdual.folding.loops import NOWHERE, Address, Loops
from selfdual.folding.passes import Access, Bus, Fitting, Key, Plan, Store, Use
from selfdual.folding.products import live_box
from selfdual.graph.arrays import Indices
from selfdual.graph.nodes import Basic, Group, Node
from selfdual.graph.signals import Read
from selfdual.hardware.fixed import Format
from selfdual.hardware.settings import EXACT, Delays
from selfdual.wiring.pruning import Pruning

type Shaping = Callable[[Any], Any]  # from an array over a read to one over a pass's loops


@dataclass(frozen=True)
class Box:
    """The part of a tensor that holds all its live elements."""

    shape: tuple[int, ...]
    ends: list[tuple[int, int]]

    @property
    def loops(self) -> Loops:
        return Loops(tuple(stop - first for first, stop in self.ends))

    def __call__(self, values: Any) -> Any:
        return np.asarray(np.broadcast_to(values, self.shape)[tuple(slice(*x) for x in self.ends)])

    @property
    def places(self) -> Address:
        """Each element's place in the whole tensor."""
        steps = Loops(self.shape).tick_steps
        return Address(sum(x[0] * step for x, step in zip(self.ends, steps, strict=True)), steps)


class Outlet(NamedTuple):
    """A store for a node's signals or their gradients, with each one's cell if that differs."""

    store: Store
    cells: Indices | None = None


class Links:
    def __init__(self, training: TrainingJob) -> None:
        self.training, self.chip, self.netlist = training, training.chip, training.chip.netlist
        fixed = self.chip.arithmetic
        assert isinstance(fixed, Fixed)
        self.fixed, self.plan, self.graph = fixed, Plan(), self.netlist.structure.graph
        self.survey = Survey(self.netlist, Pruning([*training.evaluator]), Delays())
        self.readings = self.survey.reading()
        self.sent = defaultdict[int, list[Outlet]](list)  # by node
        self.returned = defaultdict[int, list[Outlet]](list)

    def box(self, number: int) -> Box:
        shape = self.graph.nodes[number].group.shape
        return Box(shape, live_box(self.survey.readers[number] > 0, shape))

    def learns(self, number: int) -> bool:
        """Whether a gradient reaches a node, on its way to a parameter that trains."""
        return bool((self.survey.wanted[number] & self.survey.reached[number]).any())

    def operand(
        self, read: Read, shaping: Shaping, reader: Group, role: str = "forward"
    ) -> dict[int, Access]:
        """A store for each node that it reads, by that node."""
        found = {}
        for source, address in self._addresses(read, shaping).items():
            node = self.graph.nodes[source]
            store = Store(f"{node.group.name} for {reader.name}", node.size, self.forward(node))
            if node.group.part is Basic.parameter:
                store.use, store.initial = Use.LASTING, self.words(node.group)
            else:
                store.use = Use.ARRIVING if node.group.part is Basic.input else Use.PASSING
                self.plan.buses.append(Bus(role, reader.layer, store))
            self.sent[source].append(Outlet(store))
            found[source] = Access(store, address)
        return found

    def gradient(self, source: int, forward: Access, loops: Loops, form: Format) -> Access:
        """The way back beside a forward one."""
        node, visits = self.graph.nodes[source], forward.address.most_visits(loops)
        store = Store(f"gradient of {node.group.name}", node.size, summed(form, visits))
        store.use = Use.SUMMING if visits > 1 else Use.PASSING
        self.returned[source].append(Outlet(store))
        self.add_bus_back(forward.store, store)
        return Access(store, forward.address)

    def add_bus_back(self, forward: Store, backward: Store | None) -> None:
        for place in reversed(range(len(buses := self.plan.buses))):
            if buses[place].forward is forward:
                buses[place] = buses[place]._replace(backward=backward)
                break

    def along(self, number: int, outlets: list[Outlet], box: Box) -> list[Access]:
        """A node's own accesses to these stores, as it runs through a box of its elements."""
        shape = self.graph.nodes[number].group.shape
        return [
            Access(store, box.places if cells is None else Address.of(box(cells.reshape(shape))))
            for store, cells in outlets
        ]

    def forward(self, node: Node) -> Format:
        return self.fixed.formats[node.group].forward

    def backward(self, source: int, maker: Group) -> dict[Format, Any]:
        """The formats in which gradients reach a node, each with a mask of the signals."""
        group, readers = self.graph.nodes[source].group, self.survey.readers[source]
        alone, shared = (self.fixed.formats[each].backward for each in (group, group.branches))
        if not (readers > 1).any():
            return {alone: True}
        # An exact product is rounded by the branch point just as it would have been by its maker.
        exact = self.fixed.formats.of_layer(maker.layer).products == EXACT
        if alone == shared or not (readers == 1).any() or (exact and not self.fixed.stochastic):
            return {shared: True}
        return {alone: readers <= 1, shared: readers > 1}

    def fitting(
        self, form: Format, group: Group, role: str, index: Address, once: bool = False
    ) -> Fitting:
        return Fitting(form, Key(site_of(self.chip.seed, group, role), index, once))

    def is_held(self, *reads: Read) -> bool:
        """Whether they are made from parameters alone, and so drawn for once in a batch."""
        for held in ({self.graph.held[source] for source in read.nodes} for read in reads):
            if len(held) > 1 and self.fixed.stochastic and self.training.batch > 1:
                raise InputError(
                    "A tensor that mixes parameters with signals does not fold with stochastic "
                    "rounding in batches. Round only the updates at random."
                )
        return all(self.graph.held[source] for read in reads for source in read.nodes)

    def words(self, parameter: Group) -> Any:
        """In its own format."""
        form = self.fixed.formats[parameter].forward
        words, _ = self.fixed.encode(self.netlist.parameters[parameter.name].ravel(), form)
        return words >> self.fixed.zeros(form)

    def _addresses(self, read: Read, shaping: Shaping) -> dict[int, Address]:
        numbers, found = shaping(read.numbers()), {}
        for source in (each for each in read.nodes if self.survey.readers[each].any()):
            node = self.graph.nodes[source]
            own = (numbers >= node.start) & (numbers < node.start + node.size)
            if own.any():
                found[source] = Address.of(np.where(own, numbers - node.start, NOWHERE))
        return found


def summed(form: Format, terms: int) -> Format:
    """Of an exact sum of so many."""
    return Format(form.bits + max(terms - 1, 0).bit_length(), form.fraction)
