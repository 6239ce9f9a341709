"""A circuit's cost in a hardware designer's units: wires and arithmetic."""

from collections import Counter
from collections.abc import Iterable, Iterator
from functools import reduce
from operator import or_

import numpy as np

from selfdual.elements.kinds import Firing, Operation
from selfdual.hardware.settings import Numbers
from selfdual.wiring.circuit import Circuit, ElementArray, weighed
from selfdual.wiring.formats import SignalFormats


def wires(circuit: Circuit, numbers: Numbers) -> int:
    """Each link's bits, plus a strobe for each direction. A two-way link has the wider format."""
    bits = SignalFormats(circuit, numbers).bits[circuit.source]
    forward, backward = circuit.two_way_inlets
    shared = np.minimum(bits[forward], bits[backward])
    return weighed(bits + 1, circuit.inlet_copies) - weighed(shared, circuit.inlet_copies[forward])


def arithmetic_units(circuit: Circuit) -> dict[str, int]:
    """Multipliers, two-input adders and function units. An element's firings share theirs."""
    units: Counter[str] = Counter()
    for copies, firings in _operations(circuit, circuit.arrays):
        units.update({name: count * copies for name, count in reduce(or_, firings).items()})
    return dict(+units)


def operations(circuit: Circuit, arrays: Iterable[ElementArray]) -> int:
    """Products, two-input additions and functions that these work out in one round trip."""
    return sum(n * each.total() for n, own in _operations(circuit, arrays) for each in own)


def _operations(
    circuit: Circuit, arrays: Iterable[ElementArray]
) -> Iterator[tuple[int, list[Counter[str]]]]:
    """For each array inside the network, its elements and what each of their firings does."""
    outputs = int(circuit.inlet_copies[circuit.output_inlets].sum())
    for array in arrays:
        if not array.kind.outside:
            firings = [_of_firing(firing, outputs) for firing in array.kind.firings]
            yield int(circuit.row_copies(array).sum()), firings


def _of_firing(firing: Firing, outputs: int) -> Counter[str]:
    counts: Counter[str] = Counter()
    for result in firing.results:
        if result.operation is Operation.PRODUCT:
            counts["multipliers"] += 1
        elif result.operation is Operation.SUM:
            counts["two-input adders"] += len(result.operands) - 1
        elif result.operation is Operation.FORMULA and result.operands:
            counts["function units"] += 1
    counts["function units"] += outputs * any(
        result.operation is Operation.EVALUATE for result in firing.results
    )
    return +counts
