"""Which columns of a table are a network's inputs and targets, and their values."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from selfdual.data.encoding import Columns, Target
from selfdual.data.labels import GAP, Labels, plain
from selfdual.data.tables import EMPTY, SHOWN, Cells, DataTable, Reading, not_a_number
from selfdual.errors import InputError, listing, notice
from selfdual.graph.arrays import Floats, size_of
from selfdual.graph.names import Shape

TARGET_NAMES = ("label", "target")


class Values(NamedTuple):
    """What was read of a table. A missing number is NaN."""

    inputs: Floats  # (row, signal)
    target: Target
    columns: Columns


def read_both(
    table: DataTable,
    shapes: Mapping[str, Shape],
    reading: Reading,
    known: Columns,
    classes: Collection[str],
) -> Values:
    """A table to train on. A trained network goes on with the columns that it knows."""
    ignored = set(map(table.find, reading.ignore))
    left = [column for column in table.offered if column not in ignored]
    targets = list(dict.fromkeys(map(table.find, reading.target)))
    targets = targets or _known(table, known.targets, known.target_places, known.width) or left[-1:]
    inputs = input_columns(table, shapes, known, {*ignored, *targets})
    for column in {*ignored, *targets}.intersection(inputs):
        remedy = "Train a new network for that"
        if column not in ignored and not reading.target:
            remedy = "Name the target with --target"
        raise InputError(
            f"The network was trained with column {table.title(column)} as an input, so it cannot "
            f"be {'ignored' if column in ignored else 'the target'}. {remedy}."
        )
    if not targets or (ignored.intersection(targets) and not reading.target):
        raise InputError(f"{table.origin} is left with no target column. Name one with --target.")
    return read(table, inputs, targets, size_of(shapes), known, bool(reading.missing), classes)


def input_columns(
    table: DataTable, shapes: Mapping[str, Shape], known: Columns, taken: Collection[int] = ()
) -> list[int]:
    """Those that a trained network knows, or that are named like its inputs; or all not `taken`."""
    if found := table.named(known.inputs):
        return found
    offered = [i for i in table.offered if i not in taken]
    _check_names(table, offered, known.inputs)
    single = table.named(list(shapes)) if len(shapes) == size_of(shapes) else []
    single = single if set(single) <= set(offered) else []
    return _known(table, (), known.input_places, known.width) or single or offered


def target_columns(table: DataTable, known: Columns) -> list[int]:
    """Those that a trained network knows, or else all."""
    found = _known(table, known.targets, known.target_places, known.width)
    found = found or named_targets(table, known.targets)
    if not found:
        _check_names(table, table.offered, known.targets)
    return found or table.offered


def named_targets(table: DataTable, names: Sequence[str]) -> list[int]:
    """The columns of all these names, or of some if it has no others, as for one of the outputs."""
    some = table.named([name for name in names if table.named([name])])
    return some if len(some) in (len(names), len(table.offered)) else []


def read(
    table: DataTable,
    inputs: Sequence[int],
    targets: Sequence[int],
    signals: int,
    known: Columns,
    gaps: bool = False,
    classes: Collection[str] = (),
) -> Values:
    """An input of text becomes a signal for each of its values: 1 in that value's rows.

    `classes` are the target's labels that the network knows.
    """
    trained = bool(known.inputs or known.input_places)
    text = {
        column
        for i, column in enumerate(inputs)
        if (i in known.categories if trained else table.holds_text(column))
    }
    text |= {column for column in targets if len(targets) == 1 and table.holds_labels(column)}
    if not text.intersection(inputs) or trained:  # so that a long file is not read in vain
        _check_count(table, inputs, known.categories, signals)
    values, texts = cells = table.read(columns := [*inputs, *targets], text, gaps)
    for i, labels in texts.items():
        texts[i] = labels.with_gaps(known.categories.get(i, ()) if i < len(inputs) else classes)
    _check_cells(table, columns, cells, gaps)
    categories = known.categories or {i: texts[i].classes() for i in texts if i < len(inputs)}
    _check_count(table, inputs, categories, signals)

    rows = values[:, : len(inputs)]
    if categories:
        parts = list(rows.T[:, :, None])
        for i, names in categories.items():
            what = f"the values of column {table.title(inputs[i])}"
            codes = texts[i].among(names, what)[:, None]
            parts[i] = np.where(codes == GAP, np.nan, codes == np.arange(len(names)))
        rows = np.concatenate(parts, axis=1)
    places = {column: place for place, column in enumerate(table.columns)}
    found = Columns(
        inputs=table.headers(inputs),
        targets=table.headers(targets),
        width=len(places),
        input_places=tuple(places[column] for column in inputs),
        target_places=tuple(places[column] for column in targets),
        categories=categories,
    )
    return Values(rows, texts.get(len(inputs), values[:, len(inputs) :]), found)


def check_last_is_target(table: DataTable, found: Values, classes: int) -> None:
    """The last column is only the usual target, and many files have their label first."""
    target, (place,) = found.target, found.columns.target_places
    last = table.columns[place]
    count = len(target.names if isinstance(target, Labels) else np.unique(target))
    named = [i for i in table.columns if plain(table.names[i]) in TARGET_NAMES]
    if named and last not in named and table.columns.index(named[0]) in found.columns.input_places:
        cause = f"column {table.title(named[0])} is named like one"
    elif count == 1 and len(target) > 1:
        cause = "it has the same value in every row"
    elif count < classes and np.array_equal(np.unique(found.inputs[:, 0]), np.arange(classes)):
        cause = f"it has {count} different values, and the first column has one for each class"
    else:
        return
    raise InputError(
        f"The target would be the last column of {table.origin}, {table.title(last)}, but {cause}. "
        "Name the target with --target."
    )


def _known(table: DataTable, names: Sequence[str], places: Sequence[int], width: int) -> list[int]:
    worded = any(name and not name.isdecimal() for name in table.names)
    by_place = width == len(table.columns) and not (names and worded)
    return table.named(names) or [table.columns[place] for place in places if by_place]


def _check_names(table: DataTable, offered: Sequence[int], names: Sequence[str]) -> None:
    """Before columns are taken by position, though the network knows them by these names."""
    if not (names and table.headers(offered)):
        return
    lacking = [name for name in names if not table.named([name])]
    if 0 < len(lacking) < len(names):
        raise InputError(
            f"{table.origin} lacks columns that the network was trained on: {listing(lacking)}."
        )
    if lacking:
        notice(
            f"{table.origin} names none of the columns that the network was trained on, so they "
            f"are taken by position: {listing(names)}."
        )


def _check_cells(table: DataTable, columns: Sequence[int], cells: Cells, gaps: bool) -> None:
    faulty = np.isinf(cells.values) if gaps else ~np.isfinite(cells.values)
    for place, labels in cells.texts.items():
        faulty[:, place] = (labels.codes == GAP) & (not gaps)
    if faulty.any():
        row, place = divmod(int(faulty.argmax()), len(columns))
        value = cells.values[row, place]
        raise table.fault(
            row, columns[place], not_a_number(str(value)) if np.isinf(value) else EMPTY
        )


def _check_count(
    table: DataTable, inputs: Sequence[int], categories: Mapping[int, Sequence[str]], signals: int
) -> None:
    count = len(inputs) + sum(len(each) - 1 for each in categories.values())
    if count == signals and max(categories, default=-1) < len(inputs):
        return
    names = [table.names[column][:SHOWN] or f"column {column + 1}" for column in inputs]
    texts = [f"{names[i]} has {len(c):,}" for i, c in categories.items() if i < len(names)]
    making = f", which make {count:,} with one for each value of text ({listing(texts)})"
    remedy = "Change the network, or leave columns out (in training, with --ignore)."
    if len(table.columns) == 1:
        remedy = "Give every row as many cells, with commas, semicolons or tabs between them."
    raise InputError(
        f"{table.origin} has {len(inputs):,} column(s) of signals ({listing(names)})"
        f"{making * bool(texts)}{', beside its row numbers' * bool(table.row_numbers)}, "
        f"but the network takes {signals:,}. {remedy}"
    )
