"""A circuit's cost in a hardware designer's units: wires and arithmetic."""

from collections import Counter
from collections.abc import Iterable

import numpy as np

from selfdual.elements.kinds import Firing, Operation
from selfdual.graph.arrays import Indices
from selfdual.hardware.fixed import Quantity
from selfdual.hardware.settings import Numbers
from selfdual.wiring.circuit import Circuit, ElementArray
from selfdual.wiring.quantities import quantities

FLOAT_BITS = 64


def signal_bits(circuit: Circuit, numbers: Numbers) -> Indices:
    """The width of each signal. A strobe has none."""
    bits = {quantity: format.bits for quantity, format in numbers.formats.items()}
    table = [bits.get(q, FLOAT_BITS) * (q is not Quantity.STROBE) for q in Quantity]
    return np.array(table, np.int8)[quantities(circuit)]  # type: ignore[return-value]


def wires(circuit: Circuit, numbers: Numbers) -> int:
    """Each link's bits, plus a strobe for each direction. A two-way link has the wider format."""
    bits = signal_bits(circuit, numbers)[circuit.source]
    forward, backward = circuit.two_way_inlets
    return int(bits.sum()) + len(bits) - int(np.minimum(bits[forward], bits[backward]).sum())


def arithmetic_units(arrays: Iterable[ElementArray]) -> dict[str, int]:
    """Multipliers, two-input adders and function units. An element's firings share theirs."""
    units: Counter[str] = Counter()
    for array in arrays:
        if not array.kind.outside:
            most: Counter[str] = Counter()
            for firing in array.kind.firings:
                most |= _operations(firing)
            units.update({name: count * len(array) for name, count in most.items()})
    return dict(units)


def operations(arrays: Iterable[ElementArray]) -> int:
    """Products, two-input additions and functions worked out in one round trip."""
    inside = (array for array in arrays if not array.kind.outside)
    return sum(_operations(f).total() * len(array) for array in inside for f in array.kind.firings)


def _operations(firing: Firing) -> Counter[str]:
    counts: Counter[str] = Counter()
    for result in firing.results:
        if result.operation is Operation.PRODUCT:
            counts["multipliers"] += 1
        elif result.operation is Operation.SUM:
            counts["two-input adders"] += len(result.operands) - 1
        elif result.operation is Operation.EVALUATE or (
            result.operation is Operation.FORMULA and result.operands
        ):
            counts["function units"] += 1
    return +counts
