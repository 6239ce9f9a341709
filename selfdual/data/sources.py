"""Data from arrays, files and names, lined up with a network's inputs and outputs."""

import math
import os
from collections.abc import Collection, Mapping, Sequence
from copy import replace
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from selfdual.data import columns
from selfdual.data.arrays import arrays_for, as_rows, holds_arrays, read_arrays
from selfdual.data.encoding import Columns, DataEncoding, Target
from selfdual.data.frames import Frame, as_frame, is_frame
from selfdual.data.integers import looked_up, needs_arrays
from selfdual.data.labels import GAP, Labels, column_key, places_among
from selfdual.data.tables import DataTable, Form, Reading
from selfdual.errors import InputError, listing, missing, unknown
from selfdual.files import FilePath
from selfdual.graph.arrays import Floats, Mask, as_array, finite, size_of
from selfdual.graph.names import Shape
from selfdual.netlist.netlist import Netlist

DATA_SETS = ("digits", "iris", "wine", "breast-cancer")

type DataSource = FilePath | tuple[Any, Any] | Mapping[str, Any] | Data
type Targets = Target | dict[str, Target]  # for all the outputs, or by output


@dataclass(frozen=True)
class Data:
    """Rows as they were given, with no scaling. A missing input is NaN."""

    inputs: Floats  # (row, signal)
    targets: Targets
    columns: Columns = field(default_factory=Columns)
    new_targets: tuple[str, ...] = ()  # the outputs that were trained for another target
    form: Form | None = None
    kept: NDArray[np.int64] | None = None  # the rows' numbers, if some were dropped
    notes: tuple[str, ...] = ()

    def numbers(self, rows: Any) -> Any:
        """Of these rows in the user's data."""
        return rows if self.kept is None else self.kept[rows]


def load_data(
    source: DataSource,
    netlist: Netlist,
    reading: Reading | None = None,
    known: DataEncoding | None = None,
) -> Data:
    """`known` is how a trained network read its data."""
    if isinstance(source, Data):
        return source
    reading, known = reading or Reading(), known or DataEncoding()
    if isinstance(source, str | os.PathLike):
        if str(source).lower().replace("_", "-") in DATA_SETS and not Path(source).is_file():
            source = _data_set(str(source).lower().replace("-", "_"))
        elif holds_arrays(source):
            source = read_arrays(source)  # type: ignore[assignment]
        elif not (Path(source).suffix or os.path.lexists(source)):
            raise unknown("file or data set", str(source), DATA_SETS)
    if table := as_table(source, reading, known):
        if netlist.look_ups:
            raise needs_arrays(netlist)
        return _without_gaps(_from_table(table, netlist, reading, known), reading)
    if reading.target or reading.ignore or reading.header is not None or reading.decimal:
        raise InputError(
            "Only a table has columns to choose from. Leave out target, ignore, header and decimal."
        )
    if isinstance(source, Mapping):
        x = arrays_for("x", source, netlist.model_inputs)
        source = x, arrays_for("y", source, netlist.outputs)
    if not isinstance(source, tuple | list) or len(source) != 2:
        raise InputError(
            "The data must be a pair (x, y), an .npz file that holds x and y, a table, or one of: "
            f"{listing(DATA_SETS)}."
        )
    source = looked_up(source[0], netlist), source[1]
    return _without_gaps(_from_pair(*source, netlist, reading, known), reading)


def as_table(given: Any, reading: Reading, known: DataEncoding) -> DataTable | None:
    """None for what is no table."""
    if is_frame(given):
        return Frame.of(given)
    if not isinstance(given, str | os.PathLike) or holds_arrays(given):
        return None
    if not os.path.isfile(given):  # noqa: PTH113 (it never raises)
        raise InputError(f"Cannot read {given}: there is no such file.")
    if Path(given).suffix.lower() in (".parquet", ".pq"):
        return Frame.from_parquet(given)
    from selfdual.data.csv_files import CsvFile  # its libraries are slow to import

    return CsvFile(given, reading, known)


def as_inputs(given: Any, known: Columns) -> Frame | None:
    """A data frame or one of its rows; or plain rows that hold text."""
    if frame := as_frame(given, known.inputs):
        return frame
    numeric = isinstance(given, np.ndarray) and given.dtype.kind in "biuf"
    if numeric or not known.categories or isinstance(given, Mapping | str | os.PathLike):
        return None
    rows = np.array(given, object, ndmin=2)
    has_text = rows.ndim == 2 and any(isinstance(each, str) for each in rows[0])
    return Frame("The data", [""] * rows.shape[1], list(rows.T)) if has_text else None


def read_input(
    given: Any, shapes: Mapping[str, Shape], known: Columns, what: str, gaps: bool
) -> tuple[Floats, Columns]:
    """The rows of these inputs side by side, and their columns if they came as a data frame."""
    if frame := as_inputs(given, known):
        chosen = columns.input_columns(frame, shapes, known)
        rows, _, found = columns.read(frame, chosen, [], size_of(shapes), known, gaps)
        return rows, replace(found, width=0)
    whole = next(iter(shapes.values())) if len(shapes) == 1 else (size_of(shapes),)
    return as_rows(given, whole, what, gaps), Columns()


def as_target(given: Any, classes: Collection[str], gaps: bool = False) -> Target:
    """From an array, or from a data frame's column. `classes` are those that the network knows."""
    try:
        array = np.atleast_1d(as_array(given))
        if array.dtype == object and not any(isinstance(each, str) for each in array.flat):
            array = np.array(array.tolist(), float)
    except TypeError, ValueError:
        raise InputError("The target's rows differ in length. Give the same for all.") from None
    if not array.size:
        raise InputError("The target is empty. Give one for each row.")
    if array.dtype.kind not in "USOT" or array.size != len(array):
        return finite(array, "The target", gaps).reshape(len(array), math.prod(array.shape[1:]))
    labels = Labels.of(array).with_gaps(classes) if hasattr(given, "to_frame") else Labels.of(array)
    for row in np.flatnonzero(_gaps(labels))[: not gaps]:
        raise InputError(
            f"Row {row + 1:,} of the target has no label. Give it one, "
            "or train with --missing drop."
        )
    return labels


def share_out(targets: Targets, netlist: Netlist, outputs: Sequence[str]) -> dict[str, Target]:
    """The targets of these outputs. Without names, they share the columns or each gets all."""
    if isinstance(targets, dict):
        if lacking := [name for name in outputs if name not in targets]:
            raise InputError(f"The data has no targets for: {listing(lacking)}. Add them.")
        return {name: targets[name] for name in outputs}
    ends = np.cumsum([math.prod(netlist.outputs[name]) for name in outputs])
    if not isinstance(targets, Labels) and targets.shape[1] == ends[-1]:
        return dict(zip(outputs, np.split(targets, ends[:-1], axis=1), strict=True))
    return dict.fromkeys(outputs, targets)


def _data_set(name: str) -> tuple[Any, Any]:
    try:
        from sklearn import datasets
    except ImportError:
        raise missing(f"The data set '{name}'", "scikit-learn") from None
    found = getattr(datasets, f"load_{name}")()
    labels = found.target if name == "digits" else found.target_names[found.target]
    return Frame(
        f"The data set '{name}'", list(map(str, found.feature_names)), found.data.T
    ), labels


def _from_table(table: DataTable, netlist: Netlist, reading: Reading, coding: DataEncoding) -> Data:
    known, classes = coding.columns, _classes(netlist, coding, netlist.outputs)
    found = columns.read_both(table, netlist.inputs, reading, known, classes)
    inputs, target, now = found
    if not (reading.target or known.target_places or known.targets):
        columns.check_last_is_target(table, found, size_of(netlist.outputs))
    if known.targets and now.targets:
        is_new = _is_new(target, now.targets, known.targets, classes)
    else:
        is_new = bool(reading.target) and known.target_places not in ((), now.target_places)
    notes = [f"The target is the table's {listing(map(repr, now.targets))}."] * bool(now.targets)
    notes += ["Its row numbers are no input."] * bool(table.row_numbers)
    for i, values in now.categories.items():
        title = table.title(table.columns[now.input_places[i]])
        notes.append(f"Column {title} is text, and makes a signal for each of: {listing(values)}.")
    return Data(inputs, target, now, (*netlist.outputs,) * is_new, table.form, notes=tuple(notes))


def _from_pair(x: Any, y: Any, netlist: Netlist, reading: Reading, coding: DataEncoding) -> Data:
    known, gaps = coding.columns, bool(reading.missing)
    if isinstance(x, Mapping):
        inputs, found = _named_inputs(x, netlist.inputs, known, gaps)
    else:
        inputs, found = read_input(x, netlist.inputs, known, f"the inputs of {netlist.name}", gaps)

    if not isinstance(y, Mapping):
        classes = _classes(netlist, coding, netlist.outputs)
        target, names, is_new = _named_target(y, known.targets, classes, gaps)
        return Data(inputs, target, replace(found, targets=names), (*netlist.outputs,) * is_new)
    for stranger in y.keys() - netlist.outputs.keys():
        raise unknown("output", stranger, netlist.outputs)
    targets, titles, new = dict[str, Target](), dict[str, tuple[str, ...]](), list[str]()
    for name in filter(y.__contains__, netlist.outputs):
        before, classes = known.targets_of(name), _classes(netlist, coding, [name])
        targets[name], names, is_new = _named_target(y[name], before, classes, gaps)
        titles[name] = names or known.output_targets.get(name, ())
        new += [name] * is_new
    every = sum(titles.values(), ()) if all(titles.values()) else ()
    return Data(inputs, targets, replace(found, targets=every, output_targets=titles), tuple(new))


def _named_inputs(
    x: Mapping[str, Any], shapes: Mapping[str, Shape], known: Columns, gaps: bool
) -> tuple[Floats, Columns]:
    if x.keys() != shapes.keys():
        raise InputError(f"Give data for just these inputs: {listing(shapes)}.")
    parts, found, is_named = [], [], False
    for name, own in known.by_input(shapes).items():
        rows, now = read_input(x[name], {name: shapes[name]}, own, f"input '{name}'", gaps)
        is_named |= bool(now.inputs)
        # An array's columns get names too, so that those beside it keep their places.
        stand_in = Columns(inputs=tuple(f"{name}[{i}]" for i in range(rows.shape[1])))
        found.append(next(each for each in (now, own, stand_in) if each.inputs))
        parts.append(rows)
    if len(set(map(len, parts))) > 1:
        raise InputError("The inputs have different numbers of rows. Give the same for all.")
    return np.concatenate(parts, axis=1), Columns.joined(found) if is_named else Columns()


def _named_target(
    given: Any, before: Sequence[str], classes: Sequence[str], gaps: bool
) -> tuple[Target, tuple[str, ...], bool]:
    """With its columns' names, if it has any, and whether it is another than `before`."""
    if frame := as_frame(given):
        chosen = columns.named_targets(frame, before) or frame.offered
        target, names = read_target(frame, chosen, classes, gaps), frame.headers(chosen)
    else:
        name = getattr(given, "name", None) if hasattr(given, "to_frame") else None
        target, names = as_target(given, classes, gaps), () if name in (None, "") else (str(name),)
    return target, names, _is_new(target, names, before, classes)


def read_target(
    table: DataTable, chosen: Sequence[int], classes: Collection[str], gaps: bool = False
) -> Target:
    return columns.read(table, [], chosen, 0, Columns(), gaps, classes).target


def _is_new(
    target: Target, names: Sequence[str], before: Sequence[str], classes: Sequence[str]
) -> bool:
    """A target of another name is a new one, unless its labels are all among the `classes`."""
    now, known = ([*map(column_key, each)] for each in (names, before))
    if not known or now == [name for name in known if name in now]:
        return False
    if not classes or not (isinstance(target, Labels) or target.shape[1] == 1):
        return True
    labels = target if isinstance(target, Labels) else Labels.of(target)
    return GAP in places_among(labels.names, classes)


def _classes(netlist: Netlist, coding: DataEncoding, outputs: Collection[str]) -> list[str]:
    """Those that these outputs were trained for, here or before they were imported."""
    known = {**netlist.classes} | {name: each.classes for name, each in coding.outputs.items()}
    return [*dict.fromkeys(label for name in outputs for label in known.get(name, ()))]


def _without_gaps(data: Data, reading: Reading) -> Data:
    """No mean can stand in for a target, so a row that lacks one is dropped either way."""
    targets = data.targets if isinstance(data.targets, dict) else {"": data.targets}
    for target in targets.values():
        if len(target) != len(data.inputs):
            raise InputError(
                f"The data has {len(data.inputs):,} rows of inputs but {len(target):,} of "
                "targets. Give one target for each row."
            )
    if not reading.missing:
        return data
    needed = [*targets.values(), *[data.inputs] * (reading.missing == "drop")]
    kept = np.flatnonzero(~np.any([_gaps(each) for each in needed], axis=0))
    if len(kept) == len(data.inputs):
        return data
    if not len(kept):
        raise InputError("Every row has an empty cell. Leave out the columns that have most.")
    rows = len(data.inputs)
    note = f"{rows - len(kept):,} of {rows:,} rows had empty cells, and were dropped."
    left = {name: target[kept] for name, target in targets.items()}
    return replace(
        data,
        inputs=data.inputs[kept],
        targets=left if isinstance(data.targets, dict) else left[""],
        kept=kept,
        notes=(*data.notes, note),
    )


def _gaps(values: Target) -> Mask:
    """The rows that lack something."""
    return np.asarray(
        values.codes == GAP if isinstance(values, Labels) else np.isnan(values).any(1)
    )
