"""Whether each signal of a circuit is a signal proper, a gradient, a weight or a strobe."""

import numpy as np
from numpy.typing import NDArray

from selfdual.elements.kinds import Operation
from selfdual.wiring.circuit import Circuit


def quantities(circuit: Circuit) -> NDArray[np.uint8]:
    """The `Quantity` of each signal. What is only passed on keeps its operand's."""
    found, origin = (
        np.zeros(circuit.signal_count, np.uint8),
        np.arange(circuit.signal_count, dtype=np.int32),
    )
    for array in circuit.arrays:
        for result in array.kind.results:
            own = array.signal(result.name)
            if result.operation is not Operation.PASS:
                found[own] = result.quantity
            elif (register := array.kind.registers[result.operands[0]]) < len(array.kind.ports):
                origin[own] = array.by_port(circuit.source)[:, register]
            else:
                origin[own] = array.signal(result.operands[0])
    for _ in range(circuit.signal_count.bit_length()):  # each round doubles the way that is known
        if np.array_equal(origin, origin := origin[origin]):
            break
    return found[origin]
