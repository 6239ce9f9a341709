"""Users' samples, from arrays or files, as the flat rows that the engines take."""

import math
from collections.abc import Mapping, Sequence
from os import PathLike

import numpy as np
from numpy.typing import ArrayLike

from selfdual.errors import InputError, listing, unknown
from selfdual.files import FilePath
from selfdual.learning.arrays import as_rows, holds_arrays, read_arrays
from selfdual.learning.coding import target_signals
from selfdual.learning.data import as_target, open_sheet, share_out
from selfdual.netlist.names import Shape
from selfdual.netlist.netlist import Floats, Netlist, size_of, unflatten
from selfdual.netlist.values import outputs_at

type Samples = Mapping[str, ArrayLike] | ArrayLike | FilePath


def input_rows(given: Samples, netlist: Netlist) -> dict[str, Floats]:
    """A trained network finds the columns that it was trained on by their names."""
    columns = netlist.recipe.coding.columns if netlist.recipe else ()
    return named_rows(given, netlist.inputs, "input", columns)


def input_signals(rows: Mapping[str, Floats], netlist: Netlist) -> dict[str, Floats]:
    """Raw rows, scaled as in training if the network was trained."""
    if not (netlist.recipe and rows):
        return dict(rows)
    flat = side_by_side(rows, netlist.inputs, sample_count(rows))
    scaled = _flat_tensors(netlist.recipe.coding.scaling.to_signals(flat), netlist.inputs)
    return {name: scaled[name] for name in rows}


def target_rows(given: Samples, netlist: Netlist) -> dict[str, Floats]:
    """A trained network takes labels and numbers as they were in its data."""
    if not netlist.recipe:
        return named_rows(given, netlist.outputs, "output")
    coding, targets = netlist.recipe.coding, {}
    if isinstance(given, str | PathLike) and not holds_arrays(given):
        sheet = open_sheet(
            given, [name for each in coding.outputs.values() for name in each.classes]
        )
        columns = sheet.named(coding.target_columns) or sheet.columns
        targets = share_out(sheet.target(columns), netlist, [*coding.outputs])
    else:
        given = read_arrays(given) if isinstance(given, str | PathLike) else given
        if isinstance(given, Mapping) and not given.keys() & coding.outputs.keys():
            given = given.get("y", next(iter(given.values()), ()))
        for name, meaning in coding.outputs.items():
            if not isinstance(given, Mapping) or name in given:
                own, shape = (
                    given[name] if isinstance(given, Mapping) else given,
                    netlist.outputs[name],
                )
                targets[name] = (
                    as_target(own) if meaning.classes else as_rows(own, shape, f"output '{name}'")
                )
    sizes = {name: math.prod(netlist.outputs[name]) for name in targets}
    return {n: target_signals(t, coding.outputs[n], sizes[n]) for n, t in targets.items()}


def named_rows(
    given: Samples, shapes: Mapping[str, Shape], what: str, columns: Sequence[str] = ()
) -> dict[str, Floats]:
    """A (sample, signal) array for each tensor that is given. `what` is "input" or "output"."""
    if isinstance(given, str | PathLike) and not holds_arrays(given):
        sheet = open_sheet(given)
        chosen = sheet.named(list(shapes)) if len(shapes) == size_of(shapes) else []
        given = sheet.numbers(
            sheet.named(columns) or chosen or sheet.inputs(sheet.columns, size_of(shapes), columns)
        )
    elif isinstance(given, str | PathLike):
        given = read_arrays(path := given)
        if isinstance(given, Mapping) and not given:
            raise InputError(f"{path} holds no arrays. Save one for each {what}.")
        if isinstance(given, Mapping) and len(given) == len(shapes) == 1:
            (given,) = given.values()  # with one of each, the names need not agree
        elif isinstance(given, Mapping) and given.keys() == {"x", "y"} != shapes.keys():
            given = given["x" if what == "input" else "y"]  # as `train` reads it
    if isinstance(given, Mapping):
        for stranger in given.keys() - shapes.keys():
            raise unknown(what, str(stranger), shapes)
        return {name: as_rows(given[name], shapes[name], f"{what} '{name}'") for name in given}
    if len(shapes) == 1:
        return named_rows(dict.fromkeys(shapes, given), shapes, what)
    flat = as_rows(given, (size_of(shapes),), f"the {what}s together ({listing(shapes)})")
    return _flat_tensors(flat, shapes)


def _flat_tensors(flat: Floats, shapes: Mapping[str, Shape]) -> dict[str, Floats]:
    return unflatten(flat, {name: (math.prod(shape),) for name, shape in shapes.items()})


def sample_count(*tensors: Mapping[str, Floats]) -> int:
    """A tensor with one sample is repeated; all others must agree."""
    counts = [(name, len(rows)) for each in tensors for name, rows in each.items()]
    if len({count for _, count in counts} - {1}) > 1:
        found = listing(f"{count:,} for '{name}'" for name, count in counts)
        raise InputError(f"The numbers of samples differ: {found}. Give the same number for all.")
    return max((count for _, count in counts), default=1)


def side_by_side(rows: Mapping[str, Floats], shapes: Mapping[str, Shape], count: int) -> Floats:
    """All tensors in order as one (sample, signal) array, with 0 for those not given."""
    parts = [np.broadcast_to(rows.get(n, 0.0), (count, math.prod(s))) for n, s in shapes.items()]
    return np.concatenate(parts, axis=1)


def random_sample(netlist: Netlist, seed: int) -> Floats:
    """Flat inputs within ±1; positive ones for a network that needs them, such as a log."""
    sample = np.random.default_rng([seed, 1]).uniform(-1, 1, size_of(netlist.inputs))
    with np.errstate(all="ignore"):
        outputs = outputs_at(netlist, np.concatenate([sample, netlist.flat_parameters()]))
    return sample if np.isfinite(outputs).all() else 0.55 + 0.45 * sample
