"""Named arrays as a table."""

from collections.abc import Mapping

from selfdual.graph.arrays import Floats
from selfdual.views.tables import Table

VALUES_SHOWN = 6


def tensor_table(tensors: Mapping[str, Mapping[str, Floats]]) -> Table:
    """The shape and first values of each array, under what it is and its name."""
    rows = [
        (what, name, "×".join(map(str, array.shape)) or "1", _first_values(array))
        for what, each in tensors.items()
        for name, array in each.items()
    ]
    return Table(("", "name", "shape", "values"), rows)


def _first_values(array: Floats) -> str:
    first = [f"{value + 0.0:.7g}" for value in array.flat[:VALUES_SHOWN].tolist()]
    return ", ".join(first + ["..."] * (array.size > VALUES_SHOWN))
