"""The arrays that the kernel reads."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from selfdual.graph.arrays import Floats, Indices

INSTRUCTION = np.dtype(
    [
        (name, np.int32)
        for name in (
            *("code", "layer", "fit"),
            *("first", "count"),  # of its blocks; with a program, of its columns and elements
            *("pattern", "key_mode", "has_gains"),
            *("way", "wary"),  # the kernel counts `wary` down after an overflow
            *("span_start", "span"),  # of the slots that an update's second operand reads
            *("operands", "first_step", "steps", "at_once"),
        )
    ]
    + [("deviation", np.float64), ("vanishing", np.int64)]
)
# The fits are three quantities for each of products, sums and formulas, and then these.
PRODUCT_FITS, SUM_FITS, FORMULA_FITS, RATE_FIT, UPDATE_FIT = 0, 3, 6, 9, 10

NO_SKIP = -1  # in place of `vanishing`, the size up to which a product changes nothing
BAND_WORDS = 2**16  # of scratch for a matrix product, unless one vector of columns needs more


class Tape(NamedTuple):
    instructions: NDArray[Any]
    phases: NDArray[np.int64]  # where each phase's instructions begin, and the last one's end
    blocks: NDArray[Any]
    lists: Indices
    matrices: NDArray[np.int64]  # a row for each MATRIX
    gains: Floats
    columns: Indices  # two numbers each: mode, start. A program's are keys, out, operands.
    steps: Indices  # four numbers each: op, a, b, c. A program's results follow its steps.
    constants: NDArray[Any]
    fits: NDArray[np.int64]
    rate: Any
    workings: NDArray[np.int64]  # for formulas, and for updates
    curves: NDArray[np.int64]
    update_curves: NDArray[np.int64]
    fraction: int
    parameters: Indices  # the number of the parameter in each of the first slots
    kept: int
    shared: int
    width: int
    together: int
    registers: int
    first_input: int
    first_target: int
    recorded: Indices
