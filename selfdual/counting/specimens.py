"""Elements of a large circuit, each known by its group and the ticks of its signals."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from selfdual.graph.classes import labels, one_of_each
from selfdual.graph.compact import table_of

NOBODY = -1  # the sender of a link that the large circuit does not have
FEW_ROWS = 1000  # are merged only at the end


class Operand(NamedTuple):
    """Each is a number, or an array of them."""

    sender: Any  # its group
    arrival: Any
    returning: Any  # whether a gradient goes back


class Rows(NamedTuple):
    group: int
    copies: NDArray[np.int64]
    operands: NDArray[np.int64]  # (row, operand, field)
    gradients: NDArray[np.int64]  # (row, reader): when each arrives, or NEVER


class Specimens:
    """Elements, with how many copies each has. With `merge`, equal ones become one."""

    def __init__(self, merge: bool = False) -> None:
        self._table = _merged if merge else table_of
        self._tables: dict[tuple[int, int], list[NDArray[np.int64]]] = defaultdict(list)

    def add(self, group: int, copies: Any, operands: Sequence[Operand], *gradients: Any) -> None:
        """All broadcast. There is a gradient for each reader."""
        columns = copies, *(field for operand in operands for field in operand), *gradients
        few = math.prod(np.broadcast_shapes(*map(np.shape, columns))) < FEW_ROWS
        self._tables[group, len(operands)].append((table_of if few else self._table)(*columns))

    def rows(self) -> Iterator[Rows]:
        for (group, operands), tables in self._tables.items():
            if len(table := self._table(*np.concatenate(tables).T)):
                copies, fields, gradients = np.split(table, [1, 1 + 3 * operands], axis=1)
                yield Rows(group, copies[:, 0], fields.reshape(-1, operands, 3), gradients)


def _merged(*columns: Any) -> NDArray[np.int64]:
    """Equal rows as one with the sum of their first column, unless that is 0."""
    whole = np.broadcast_arrays(*columns)
    present = whole[0] != 0
    copies, *others = (each[present] for each in whole)
    if not len(copies):
        return table_of(copies, *others)
    totals = np.zeros((kinds := labels(others)).max() + 1, np.int64)
    np.add.at(totals, kinds, copies)
    chosen = one_of_each(kinds)[totals != 0]
    return table_of(totals[totals != 0], *(each[chosen] for each in others))
