"""One made chip: a circuit, its hardware, and the faults that its seed gave it."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from selfdual.elements.kinds import Role
from selfdual.engines.arithmetic import Fixed, Real, Words
from selfdual.engines.rounding_keys import RoundingKeys
from selfdual.errors import InputError
from selfdual.graph.arrays import Floats, Indices, Mask
from selfdual.graph.formats import Link
from selfdual.graph.nodes import Basic, Group
from selfdual.hardware.draws import WORD, Purpose, bell, draw, stream
from selfdual.hardware.fixed import FLOAT, STROBE
from selfdual.hardware.settings import Hardware
from selfdual.netlist.netlist import Netlist
from selfdual.rules.losses import Loss
from selfdual.wiring.circuit import Circuit
from selfdual.wiring.formats import SignalFormats
from selfdual.wiring.wired import Wiring


@dataclass(frozen=True, eq=False)
class Chip:
    wiring: Wiring
    hardware: Hardware = field(default_factory=Hardware)
    seed: int = 0
    draws_by_signal: bool = False  # for stochastic rounding, as the chip of a format-1 run does
    resting: tuple[str, ...] = ()  # outputs for which nothing fires, in a forward wave alone

    def __post_init__(self) -> None:
        check_seed(self.seed)

    @property
    def netlist(self) -> Netlist:
        return self.wiring.netlist

    @property
    def circuit(self) -> Circuit:
        return self.wiring.circuit

    @cached_property
    def arithmetic(self) -> Real:
        if not (numbers := self.hardware.numbers).formats:
            return Real()
        return Fixed(numbers, self.netlist.structure.graph, self.draws_by_signal)

    @cached_property
    def formats(self) -> SignalFormats:
        return SignalFormats(self.circuit, self.hardware.numbers)

    @cached_property
    def rounding_keys(self) -> RoundingKeys:
        return RoundingKeys(self.circuit, self.seed)

    def link(self, group: Group) -> Link:
        """The formats on the links that leave a group."""
        fixed = self.arithmetic
        return fixed.formats[group] if isinstance(fixed, Fixed) else Link(FLOAT, FLOAT)

    def terminals(self, part: Basic) -> Iterator[tuple[slice, Link]]:
        """Each tensor of inputs, parameters or outputs, as its place among all of them."""
        start = 0
        for group in self.netlist.structure.terminals(part):
            yield slice(start, start := start + math.prod(group.shape)), self.link(group)

    def encode(self, values: Floats, part: Basic, backward: bool = False) -> tuple[Words, int]:
        """Flat inputs, parameters or targets as words, and how many did not fit."""
        spans = [(own, link[backward]) for own, link in self.terminals(part)]
        if len(forms := {form for _, form in spans}) == 1:
            return self.arithmetic.encode(values, *forms)
        words, overflows = np.empty(np.shape(values), self.arithmetic.dtype), 0
        for own, form in spans:
            words[..., own], more = self.arithmetic.encode(values[..., own], form)
            overflows += more
        return words, overflows

    def limits(self, output: str, loss: Loss) -> tuple[Words, Words] | None:
        """Where the evaluator stops pushing each of an output's signals, if it does."""
        fixed, graph = self.arithmetic, self.netlist.structure.graph
        if not (isinstance(fixed, Fixed) and fixed.numbers.overflow == "saturate" and loss.pushes):
            return None
        node = next(
            n for n in graph.nodes if n.group.part is Basic.output and n.group.name == output
        )
        (read,) = node.feeds[0].operands
        senders = [graph.nodes[number] for number in read.nodes]
        forms = [fixed.formats[sender.group].forward for sender in senders]
        ends = np.array([(f.low << fixed.zeros(f), f.high << fixed.zeros(f)) for f in forms])
        which = (
            np.searchsorted([each.start for each in senders], read.numbers().ravel(), "right") - 1
        )
        return ends[which, 0], ends[which, 1]

    def noise(self, role: Role) -> float:
        """The deviation of the noise on links of this role. Held values get none."""
        flaws = self.hardware.imperfections
        if role in (Role.CONTROL, Role.TARGET):
            return 0.0
        return flaws.backward_noise if role.carries_gradient else flaws.forward_noise

    def retention(self, ticks: Any) -> Any:
        """The share of a stored value that is left after so many ticks."""
        return np.exp(np.log(max(1 - self.hardware.imperfections.decay, 1e-300)) * ticks)

    @cached_property
    def gains(self) -> Floats | None:
        """By which each element scales all that it computes; None without mismatch."""
        if not (mismatch := self.hardware.imperfections.mismatch):
            return None
        elements = np.arange(self.circuit.element_count)
        gains: Floats = 1 + mismatch * bell(stream(self.seed, Purpose.MISMATCH, 0), elements)
        return gains

    @cached_property
    def dead(self) -> Mask | None:
        """The elements whose every result is 0; None if there are none. No evaluator dies."""
        flaws, circuit = self.hardware.imperfections, self.circuit
        if not (flaws.dead or flaws.dead_share):
            return None
        dead = self._chosen(Purpose.DEAD, np.arange(circuit.element_count), flaws.dead_share)
        for pattern in flaws.dead:
            dead[circuit.select_elements(pattern)] = True
        for array in circuit.arrays:
            dead[array.elements] &= not array.kind.outside and array is not circuit.evaluator.array
        return dead

    @cached_property
    def stuck(self) -> tuple[Indices, Words]:
        """The inlets that always deliver the same word, and that word. A cut link's is 0."""
        flaws, circuit = self.hardware.imperfections, self.circuit
        if not (flaws.cut or flaws.stuck or flaws.cut_share):
            return np.empty(0, np.int32), np.empty(0, self.arithmetic.dtype)
        links = circuit.links_of(np.arange(len(circuit.source))).astype(np.int64)
        values = np.where(self._chosen(Purpose.CUT, links, flaws.cut_share), 0.0, np.nan)
        for pattern, value in (dict.fromkeys(flaws.cut, 0.0) | flaws.stuck).items():
            values[circuit.select_links(pattern)] = value
        inlets = np.flatnonzero(~np.isnan(values)).astype(np.int32)
        values, words = values[inlets], np.empty(len(inlets), self.arithmetic.dtype)
        for form, own in self.formats.among(circuit.source[inlets]):
            if form == STROBE:
                words[own] = np.where(values[own] != 0, self.arithmetic.one, 0)
            else:
                words[own] = self.arithmetic.encode(values[own], form)[0]
        return inlets, words

    def _chosen(self, purpose: Purpose, keys: NDArray[np.int64], share: float) -> Mask:
        chosen: Mask = draw(stream(self.seed, purpose, 0), keys) < share * (WORD + 1)
        return chosen


def check_seed(seed: int) -> None:
    if not isinstance(seed, int | np.integer) or not 0 <= seed <= WORD:
        raise InputError(f"The seed must be a whole number from 0 to {WORD}, not {seed!r}.")
