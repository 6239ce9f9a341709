"""Data from arrays, files and names, lined up with a network's inputs and outputs."""

import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from selfdual.errors import InputError, listing, missing, unknown
from selfdual.files import FilePath
from selfdual.learning.arrays import as_rows, holds_arrays, read_arrays
from selfdual.learning.labels import Labels
from selfdual.netlist.netlist import Floats, Netlist, finite, size_of

if TYPE_CHECKING:
    from selfdual.learning.tables import Sheet

DATA_SETS = ("digits", "iris", "wine", "breast-cancer")

type DataSource = FilePath | tuple[Any, Any] | Mapping[str, Any]
type Target = Labels | Floats  # the numbers are (row, column)


@dataclass(frozen=True)
class Data:
    """Rows as they were given, with no scaling."""

    inputs: Floats  # (row, signal)
    targets: Target | dict[str, Target]  # for all the outputs, or by output
    columns: tuple[str, ...] = ()
    target_columns: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        for target in self.targets.values() if isinstance(self.targets, dict) else [self.targets]:
            if len(target) != len(self.inputs):
                raise InputError(
                    f"The data has {len(self.inputs):,} rows of inputs but {len(target):,} of "
                    "targets. Give one target for each row."
                )


def share_out(
    targets: Target | dict[str, Target], netlist: Netlist, outputs: Sequence[str]
) -> dict[str, Target]:
    """The targets of these outputs. Without names, they share the columns or each gets all."""
    if isinstance(targets, dict):
        if missing := [name for name in outputs if name not in targets]:
            raise InputError(f"The data has no targets for: {listing(missing)}. Add them.")
        return {name: targets[name] for name in outputs}
    ends = np.cumsum([math.prod(netlist.outputs[name]) for name in outputs])
    if not isinstance(targets, Labels) and targets.shape[1] == ends[-1]:
        return dict(zip(outputs, np.split(targets, ends[:-1], axis=1), strict=True))
    return dict.fromkeys(outputs, targets)


def load_data(
    source: DataSource, netlist: Netlist, target: Sequence[str] = (), ignore: Sequence[str] = ()
) -> Data:
    """`target` and `ignore` name columns of a table."""
    if isinstance(source, str | os.PathLike):
        if str(source).lower().replace("_", "-") in DATA_SETS and not Path(source).is_file():
            source = _data_set(str(source).lower().replace("-", "_"))
        elif holds_arrays(source):
            source = read_arrays(source)  # type: ignore[assignment]
        elif Path(source).suffix or os.path.lexists(source):
            return _from_table(source, netlist, target, ignore)
        else:
            raise unknown("file or data set", str(source), DATA_SETS)
    if target or ignore:
        raise InputError("Only a table has columns to choose from. Leave out target and ignore.")
    if isinstance(source, Mapping):
        source = _pair(source, netlist)
    if not isinstance(source, tuple | list) or len(source) != 2:
        raise InputError(
            "The data must be a pair (x, y), an .npz file that holds x and y, a table, or one of: "
            f"{listing(DATA_SETS)}."
        )
    x, y = source
    if not isinstance(y, Mapping):
        return Data(_inputs(x, netlist), as_target(y))
    for stranger in y.keys() - netlist.outputs.keys():
        raise unknown("output", stranger, netlist.outputs)
    return Data(_inputs(x, netlist), {name: as_target(each) for name, each in y.items()})


def open_sheet(path: FilePath, labels: Sequence[str] = ()) -> Sheet:
    from selfdual.learning.tables import Sheet  # DuckDB is slow to import

    return Sheet(path, labels)


def as_target(given: Any) -> Target:
    try:
        array = np.atleast_1d(given)
        if array.dtype == object:  # as in a data frame, where it may be text or numbers
            array = np.array(array.tolist())
    except ValueError:
        raise InputError("The target's rows differ in length. Give the same for all.") from None
    if not array.size:
        raise InputError("The target is empty. Give one for each row.")
    if array.dtype.kind in "USO" and array.size == len(array):
        return Labels.of(array)
    return finite(array, "The target").reshape(len(array), math.prod(array.shape[1:]))


def _data_set(name: str) -> tuple[Any, Any]:
    try:
        from sklearn import datasets
    except ImportError:
        raise missing(f"The data set '{name}'", "scikit-learn") from None
    found = getattr(datasets, f"load_{name}")()
    return found.data, found.target if name == "digits" else found.target_names[found.target]


def _pair(arrays: Mapping[str, Any], netlist: Netlist) -> tuple[Any, Any]:
    """x and y, or else arrays named after the inputs and the outputs."""
    inputs = {name: arrays[name] for name in netlist.inputs if name in arrays}
    targets = {name: arrays[name] for name in netlist.outputs if name in arrays}
    lowered = {name.lower(): array for name, array in arrays.items()}
    x = inputs if len(inputs) == len(netlist.inputs) else lowered.get("x")
    y = targets if targets.keys() - {"y"} else lowered.get("y")
    if x is None or y is None:
        raise InputError(
            f"The data holds the arrays {listing(arrays)}. Name them x and y, or after the "
            f"network's inputs and outputs: {listing([*netlist.inputs, *netlist.outputs])}."
        )
    return x, y


def _inputs(x: Any, netlist: Netlist) -> Floats:
    shapes = netlist.inputs
    if not isinstance(x, Mapping):
        whole = next(iter(shapes.values())) if len(shapes) == 1 else (size_of(shapes),)
        return as_rows(x, whole, f"the inputs of {netlist.name}")
    if x.keys() != shapes.keys():
        raise InputError(f"Give data for just these inputs: {listing(shapes)}.")
    parts = [as_rows(x[name], shape, f"input '{name}'") for name, shape in shapes.items()]
    if len(set(map(len, parts))) > 1:
        raise InputError("The inputs have different numbers of rows. Give the same for all.")
    return np.concatenate(parts, axis=1)


def _from_table(
    path: FilePath, netlist: Netlist, target: Sequence[str], ignore: Sequence[str]
) -> Data:
    sheet, known = open_sheet(path), netlist.recipe and netlist.recipe.coding
    left = sorted(set(sheet.columns) - set(map(sheet.find, ignore)))
    remembered = sheet.named(known.target_columns) if known else []
    aims = list(dict.fromkeys(map(sheet.find, target))) or remembered or left[-1:]
    given = sheet.inputs(
        [i for i in left if i not in aims], size_of(netlist.inputs), known.columns if known else ()
    )
    sheet.columns = [*given, *aims]  # the others have no say in how numbers are written
    names = (sheet.headers(each) for each in (given, aims))
    return Data(sheet.numbers(given), sheet.target(aims), *names)
