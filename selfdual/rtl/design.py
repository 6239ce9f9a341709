"""What the hardware needs to know beyond the circuit: formats, cycles and depths."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from selfdual.engines.arithmetic import Fixed, Words
from selfdual.engines.job import TrainingJob
from selfdual.errors import InputError, listing
from selfdual.graph.arrays import Indices
from selfdual.graph.nodes import Basic
from selfdual.hardware.fixed import ONE, Format
from selfdual.hardware.settings import Hardware
from selfdual.rules.evaluators import refuse_plain
from selfdual.rules.losses import Evaluator
from selfdual.rules.updates import Optimiser
from selfdual.timing.delays import delays_of
from selfdual.timing.schedule import HELD, Schedule
from selfdual.wiring.circuit import Circuit
from selfdual.wiring.formats import SignalFormats


def check_buildable(
    hardware: Hardware, optimiser: Optimiser, evaluator: Evaluator, verb: str
) -> None:
    """Refuse what has no hardware form, and so cannot be "exported as Verilog" or "folded"."""
    if flaws := hardware.flaws:
        raise InputError(
            f"Imperfections cannot be {verb}: {listing(flaws)}. "
            "To leave them out, give a hardware file with an empty [imperfections] table."
        )
    refusal = f"cannot be {verb}. To go on with plain SGD, give --optimiser sgd."
    if optimiser.built_in != "sgd":
        raise InputError(f"The optimiser '{optimiser.name}' {refusal}")
    if used := optimiser.regularisers:
        raise InputError(f"Regularisation ({listing(used)}) {refusal}")
    refuse_plain(evaluator, f"so cannot be {verb}.")


@dataclass(frozen=True, eq=False)
class Design:
    """A chip that learns, with storage enough for a sample every `interval` ticks."""

    training: TrainingJob
    schedule: Schedule
    interval: int

    @property
    def circuit(self) -> Circuit:
        return self.training.chip.circuit

    @cached_property
    def arithmetic(self) -> Fixed:
        found = self.training.chip.arithmetic
        assert isinstance(found, Fixed)
        return found

    @cached_property
    def parameters(self) -> Words:
        """The network's own, on the engines' scale."""
        return self.training.chip.encode(self.circuit.netlist.flat_parameters(), Basic.parameter)[0]

    @property
    def address_bits(self) -> int:
        return max(len(self.parameters) - 1, 1).bit_length()

    def terminal_formats(self, part: Basic) -> list[Format]:
        """Of each tensor of inputs, parameters or targets."""
        return [link.forward for _, link in self.training.chip.terminals(part)]

    def terminal_words(self, carried: Words, part: Basic) -> Words:
        """Flat inputs, parameters or targets as they are on their wires."""
        fractions = np.zeros(carried.shape[-1], np.int64)
        for own, link in self.training.chip.terminals(part):
            fractions[own] = link.forward.fraction
        return self.words(carried, fractions)

    @property
    def weight_bits(self) -> int:
        """Of the port through which they are loaded and read."""
        return max((each.bits for each in self.terminal_formats(Basic.parameter)), default=1)

    def words(self, carried: Words, fraction: Any) -> Words:
        """Words on the engines' scale as they are on wires with so many fraction bits."""
        return np.asarray(carried >> (self.arithmetic.carried.fraction - fraction))

    @cached_property
    def formats(self) -> SignalFormats:
        """An adder's derivative is exactly 1, which the signals' format may not hold."""
        return SignalFormats(self.circuit, self.arithmetic.numbers, ones=ONE)

    @cached_property
    def delays(self) -> tuple[Indices, Indices]:
        """As `delays_of`, but what is held takes only the one cycle of its output register."""
        work, travel = delays_of(self.circuit, self.training.chip.hardware.delay)
        held = self.schedule.start == HELD
        return np.where(held, 0, work), np.where(held, 1, travel)

    @property
    def round_trip(self) -> int:
        return self.schedule.one_at_a_time(self.training.chip.hardware.delay)

    @cached_property
    def settling(self) -> int:
        """The cycles before tick 0 in which changed parameters reach their readers."""
        return int(self._loading[1].max()) + 1 + self.training.chip.hardware.delay.turnaround

    @cached_property
    def start(self) -> Indices:
        """The tick of each firing; negative if it is held."""
        start = self.schedule.start
        return np.where(start == HELD, self._loading[0] - self.settling, start)

    @cached_property
    def arrival(self) -> Indices:
        """The tick of each signal; negative if it is held."""
        arrival = self.schedule.arrival
        return np.where(arrival == HELD, self._loading[1] - self.settling, arrival)

    def depth(self, born: Any, used: Any) -> Indices:
        """How many values a register holds at once if each waits from `born` until `used`."""
        return np.asarray(np.where(born < 0, used > born, -((born - used) // self.interval)))

    @cached_property
    def _loading(self) -> tuple[Indices, Indices]:
        """When held firings start and held signals arrive, counted from the parameters' leaving."""
        circuit = self.circuit
        start = np.zeros(circuit.firing_count, np.int32)
        arrival = np.zeros(circuit.signal_count, np.int32)
        for stage, rows, _ in circuit.segments:
            if (held := self.schedule.start[stage.firings][rows] == HELD).any():
                sources = stage.array.by_port(circuit.source)[rows, stage.ports]
                start[stage.firings][rows] = begins = arrival[sources].max(axis=1, initial=0)
                stage.array.by_result(arrival)[stage.results, rows] = (begins + 1) * held
        return start, arrival
