"""Whether each signal of a circuit is a signal proper, a gradient, a weight or a strobe."""

import numpy as np
from numpy.typing import NDArray

from selfdual.elements.kinds import Operation
from selfdual.wiring.circuit import Circuit


def quantities(circuit: Circuit) -> NDArray[np.uint8]:
    """The `Quantity` of each signal. What is only passed on keeps its operand's."""
    found = np.zeros(circuit.signal_count, np.uint8)
    for stage, rows, _ in circuit.segments:
        array, ports = stage.array, len(stage.array.kind.ports)
        own = array.by_result(found)[:, rows]
        for column, result in enumerate(stage.firing.results, stage.results.start):
            if result.operation is not Operation.PASS:
                own[column] = result.quantity
            elif (register := array.kind.registers[result.operands[0]]) < ports:
                own[column] = found[array.by_port(circuit.source)[rows, register]]
            else:
                own[column] = own[register - ports]
    return found
