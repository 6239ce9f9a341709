"""Users' samples, from arrays or files, as the flat rows that the engines take."""

import math
from collections.abc import Collection, Mapping
from os import PathLike
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from selfdual.data import columns
from selfdual.data.arrays import arrays_for, as_rows, holds_arrays, read_arrays
from selfdual.data.encoding import Columns, DataEncoding, Target
from selfdual.data.frames import as_frame
from selfdual.data.integers import looked_up
from selfdual.data.sources import as_inputs, as_table, as_target, read_input, read_target, share_out
from selfdual.data.tables import DataTable, Reading
from selfdual.engines.chip import Chip
from selfdual.errors import InputError, listing, unknown
from selfdual.files import FilePath
from selfdual.graph.arrays import Floats, size_of, unflatten
from selfdual.graph.names import Shape
from selfdual.netlist.netlist import Netlist
from selfdual.netlist.values import outputs_at
from selfdual.training.probes import Forward
from selfdual.training.trained import GradientNetwork, TrainedNetwork, recipe_of
from selfdual.wiring.embedding import target_name
from selfdual.wiring.wired import Wiring

type Samples = Mapping[str, ArrayLike] | ArrayLike | FilePath


def input_rows(given: Samples, netlist: Netlist, reading: Reading) -> dict[str, Floats]:
    """Raw rows by input. A trained network finds its columns, and fills gaps as in training."""
    coding, shapes = recipe_of(netlist).coding, netlist.inputs
    if isinstance(netlist, GradientNetwork):
        return _with_targets(given, netlist, reading)
    given = looked_up(given, netlist)
    table = as_table(given, reading, coding) or as_inputs(given, coding.columns)
    rows = named_rows(table or given, shapes, "x", reading, coding)
    if not coding.means:
        return rows
    means = _flat_tensors(np.array(coding.means), shapes)
    return {name: np.where(np.isnan(each), means[name], each) for name, each in rows.items()}


def input_signals(rows: Mapping[str, Floats], netlist: Netlist) -> dict[str, Floats]:
    """Raw rows, scaled as in training if the network was trained."""
    if not (isinstance(netlist, TrainedNetwork) and rows):
        return dict(rows)
    flat = side_by_side(rows, netlist.inputs, sample_count(rows))
    scaled = _flat_tensors(netlist.recipe.coding.scaling.to_signals(flat), netlist.inputs)
    return {name: scaled[name] for name in rows}


def target_rows(given: Samples, netlist: Netlist, reading: Reading) -> dict[str, Floats]:
    """A trained network takes labels and numbers as they were in its data."""
    if not isinstance(netlist, TrainedNetwork):
        return named_rows(given, netlist.outputs, "y", reading)
    coding, targets = netlist.recipe.coding, dict[str, Target]()
    if table := as_table(given, reading, coding):
        found = read_target(table, columns.target_columns(table, coding.columns), coding.classes)
        targets = share_out(found, netlist, [n for n in netlist.outputs if n in coding.outputs])
    else:
        given = _from_file(given, "y", coding.outputs)
        by_name = given if isinstance(given, Mapping) else dict.fromkeys(coding.outputs, given)
        for name, own in by_name.items():
            if name not in coding.outputs:
                raise unknown("output that was trained", str(name), coding.outputs)
            names, classes = coding.columns.targets_of(name), coding.outputs[name].classes
            if frame := as_frame(own, names):
                chosen = columns.target_columns(frame, Columns(targets=names))
                targets[name] = read_target(frame, chosen, classes)
            elif classes:
                targets[name] = as_target(own, classes)
            else:
                targets[name] = as_rows(own, netlist.outputs[name], f"output '{name}'")
    sizes = {name: math.prod(netlist.outputs[name]) for name in targets}
    return {n: coding.outputs[n].to_signals(each, sizes[n]) for n, each in targets.items()}


def named_rows(
    given: Samples | DataTable,
    shapes: Mapping[str, Shape],
    side: Literal["x", "y"],
    reading: Reading,
    known: DataEncoding | None = None,
) -> dict[str, Floats]:
    """A (sample, signal) array for each input (x) or output (y) that is given."""
    known, what = known or DataEncoding(), "input" if side == "x" else "output"
    if table := given if isinstance(given, DataTable) else as_table(given, reading, known):
        chosen = columns.input_columns(table, shapes, known.columns)
        found = columns.read(table, chosen, [], size_of(shapes), known.columns, bool(known.means))
        return _flat_tensors(found.inputs, shapes)
    given, gaps = _from_file(given, side, shapes), bool(known.means)
    if not isinstance(given, Mapping) and len(shapes) > 1:
        together = f"the {what}s together ({listing(shapes)})"
        return _flat_tensors(as_rows(given, (size_of(shapes),), together, gaps), shapes)
    by_name = given if isinstance(given, Mapping) else dict.fromkeys(shapes, given)
    for stranger in by_name.keys() - shapes.keys():
        raise unknown(what, str(stranger), shapes)
    own = known.columns.by_input(shapes)
    return {
        name: read_input(each, {name: shapes[name]}, own[name], f"{what} '{name}'", gaps)[0]
        for name, each in by_name.items()
    }


def _from_file(given: Any, side: Literal["x", "y"], names: Collection[str]) -> Any:
    """The arrays of a NumPy file. Anything else is returned as it is."""
    if not (isinstance(given, str | PathLike) and holds_arrays(given)):
        return given
    if not isinstance(arrays := read_arrays(given), Mapping):
        return arrays
    if not arrays:
        raise InputError(f"{given} holds no arrays. Save one for each of: {listing(names)}.")
    if len(arrays) == len(names) == 1:  # with one of each, the names need not agree
        return next(iter(arrays.values()))
    return arrays_for(side, arrays, names)


def _with_targets(given: Samples, netlist: GradientNetwork, reading: Reading) -> dict[str, Floats]:
    """The signals of a twice-dual circuit, whose inputs include its targets."""
    trained, given = netlist.trained, _from_file(given, "x", netlist.inputs)
    named = given if isinstance(given, Mapping) else named_rows(given, netlist.inputs, "x", reading)
    outputs = {target_name(name): name for name in trained.outputs}
    inputs = {name: each for name, each in named.items() if name not in outputs}
    targets = {outputs[name]: each for name, each in named.items() if name in outputs}
    return input_signals(input_rows(inputs, trained, reading), trained) | {
        target_name(name): rows for name, rows in target_rows(targets, trained, reading).items()
    }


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
    weights, targets = netlist.flat_parameters(), np.zeros((1, size_of(netlist.outputs)))
    if netlist.structure.is_large:
        outputs = Forward(Chip(Wiring(netlist)), "compiled", 1)(weights, sample[None], targets)
    else:
        with np.errstate(all="ignore"):
            outputs = outputs_at(netlist, np.concatenate([sample, weights]))
    return sample if np.isfinite(outputs).all() else 0.55 + 0.45 * sample
