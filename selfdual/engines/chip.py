"""One made chip: a circuit, its hardware, and the faults that its seed gave it."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from selfdual.elements.kinds import Role
from selfdual.engines.arithmetic import Real, Words, arithmetic_of
from selfdual.errors import InputError
from selfdual.graph.arrays import Floats, Indices, Mask
from selfdual.hardware.draws import WORD, Purpose, bell, draw, stream
from selfdual.hardware.fixed import Quantity
from selfdual.hardware.settings import Hardware
from selfdual.netlist.netlist import Netlist
from selfdual.wiring.circuit import Circuit
from selfdual.wiring.quantities import quantities
from selfdual.wiring.wired import Wiring


@dataclass(frozen=True, eq=False)
class Chip:
    wiring: Wiring
    hardware: Hardware = field(default_factory=Hardware)
    seed: int = 0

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
        return arithmetic_of(self.hardware.numbers)

    @cached_property
    def quantities(self) -> NDArray[np.uint8]:
        """Of each signal."""
        return quantities(self.circuit)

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
        values, carried = values[inlets], self.quantities[circuit.source[inlets]]
        words = np.where(values != 0, self.arithmetic.one, 0).astype(self.arithmetic.dtype)
        for quantity in (Quantity.SIGNAL, Quantity.GRADIENT, Quantity.WEIGHT):  # all but strobes
            own = carried == quantity
            words[own] = self.arithmetic.encode(values[own], quantity)[0]
        return inlets, words

    def _chosen(self, purpose: Purpose, keys: NDArray[np.int64], share: float) -> Mask:
        chosen: Mask = draw(stream(self.seed, purpose, 0), keys) < share * (WORD + 1)
        return chosen


def check_seed(seed: int) -> None:
    if not isinstance(seed, int | np.integer) or not 0 <= seed <= WORD:
        raise InputError(f"The seed must be a whole number from 0 to {WORD}, not {seed!r}.")
