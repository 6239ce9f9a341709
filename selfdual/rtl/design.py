"""What the hardware needs to know beyond the circuit: formats, cycles and depths."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from selfdual.elements.kinds import ElementKind, Operation
from selfdual.engines.arithmetic import Fixed, Words
from selfdual.engines.job import TrainingJob
from selfdual.errors import InputError, listing
from selfdual.graph.arrays import Indices
from selfdual.hardware.fixed import Format, Quantity
from selfdual.hardware.settings import Hardware
from selfdual.rules.losses import squared_error
from selfdual.rules.updates import Optimiser
from selfdual.timing.delays import delays_of
from selfdual.timing.schedule import HELD, Schedule
from selfdual.wiring.circuit import Circuit
from selfdual.wiring.quantities import quantities

# An adder's derivative is exactly 1, which the signals' format may not hold.
ONE, ONE_FORMAT = len(Quantity), Format(2, 0)
NO_BITS = Format(0, 0)


def check_exportable(
    hardware: Hardware, optimiser: Optimiser, losses: Iterable[tuple[str, bool]]
) -> None:
    """Each loss has its name, and whether it is the built-in one of that name."""
    if not hardware.numbers.formats:
        raise InputError(
            "float64 cannot be exported as Verilog. Give a fixed-point format, "
            "such as --fixed 16.12."
        )
    if flaws := hardware.flaws:
        raise InputError(
            f"Imperfections cannot be exported as Verilog: {listing(flaws)}. "
            "To leave them out, give a hardware file with an empty [imperfections] table."
        )
    refusal = "cannot be exported as Verilog. To go on with plain SGD, give --optimiser sgd."
    if optimiser.name != "sgd":
        raise InputError(f"The optimiser '{optimiser.name}' {refusal}")
    if used := [name for name in ("l1", "l2") if any(_strengths(getattr(optimiser, name)))]:
        raise InputError(f"Regularisation ({listing(used)}) {refusal}")
    if others := [name for name, ours in losses if not (ours and name == squared_error.rule.name)]:
        raise InputError(
            f"The loss '{others[0]}' cannot be exported as Verilog. To go on with the squared "
            "error, give --loss squared-error."
        )


def _strengths(setting: float | dict[str, float]) -> Iterable[float]:
    return setting.values() if isinstance(setting, dict) else [setting]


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
        return Fixed(self.training.chip.hardware.numbers)

    @cached_property
    def parameters(self) -> Words:
        """The network's own, on the engines' scale."""
        return self.arithmetic.encode(self.circuit.netlist.flat_parameters(), Quantity.WEIGHT)[0]

    @property
    def address_bits(self) -> int:
        return max(len(self.parameters) - 1, 1).bit_length()

    def format(self, quantity: Quantity) -> Format:
        return self.arithmetic.formats[quantity]

    def words(self, carried: Words, fraction: Any) -> Words:
        """Words on the engines' scale as they are on wires with so many fraction bits."""
        return np.asarray(carried >> (self.arithmetic.carried.fraction - fraction))

    @cached_property
    def formats(self) -> list[Format]:
        """Of each quantity, and of ONE."""
        return [*(self.arithmetic.formats.get(each, NO_BITS) for each in Quantity), ONE_FORMAT]

    @cached_property
    def format_numbers(self) -> NDArray[np.uint8]:
        """For each signal, the first place of its format in `formats`."""
        arrays = tuple(
            replace(array, kind=_with_exact_ones(array.kind)) for array in self.circuit.arrays
        )
        firsts = np.array([self.formats.index(each) for each in self.formats], np.uint8)
        return firsts[quantities(replace(self.circuit, arrays=arrays))]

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


def _with_exact_ones(kind: ElementKind) -> ElementKind:
    def marked(result: Any) -> Any:
        is_one = result.operation is Operation.ONE and result.quantity is not Quantity.STROBE
        return result._replace(quantity=ONE) if is_one else result

    firings = (replace(each, results=tuple(map(marked, each.results))) for each in kind.firings)
    return replace(kind, firings=tuple(firings))
