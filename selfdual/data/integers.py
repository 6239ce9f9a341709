"""Tokens and masks, for a network whose look-ups turn them into its inputs."""

from collections.abc import Mapping
from os import PathLike
from typing import Any

import numpy as np

from selfdual.data.arrays import arrays_for, as_rows, holds_arrays, read_arrays
from selfdual.data.frames import is_frame
from selfdual.errors import InputError, listing, notice, unknown
from selfdual.netlist.netlist import Netlist


def looked_up(given: Any, netlist: Netlist) -> Any:
    """A model's inputs as its circuit's. The circuit's own, given by name, stay as they are."""
    if not (look_ups := netlist.look_ups):
        return given
    from selfdual.describe.onnx.looking_up import hides_all, look_up  # onnx is slow to load

    names = netlist.model_inputs
    if isinstance(given, str | PathLike) and holds_arrays(given):
        given = read_arrays(given)
        given = arrays_for("x", given, names) if isinstance(given, Mapping) else given
    if not isinstance(given, Mapping):
        if len(names) > 1 or isinstance(given, str | PathLike) or is_frame(given):
            raise needs_arrays(netlist)
        given = dict.fromkeys(names, given)
    for stranger in given.keys() - names.keys() - netlist.inputs.keys():
        raise unknown("input", str(stranger), names)
    if look_ups.inputs.keys().isdisjoint(given):
        return given
    if not look_ups.inputs.keys() <= given.keys() <= names.keys():
        raise needs_arrays(netlist)

    rows = {n: as_rows(given[n], shape, f"input '{n}'") for n, shape in look_ups.inputs.items()}
    count = max(map(len, rows.values()))
    if set(map(len, rows.values())) - {1, count}:
        raise InputError(
            f"The numbers of samples differ in {listing(rows)}. Give the same for all."
        )
    rows = {name: np.broadcast_to(each, (count, each.shape[1])) for name, each in rows.items()}
    entering = look_up(netlist, rows, count)
    if hides_all(entering):
        notice(
            "A mask hides everything from some positions. The results there mean nothing, and "
            "may differ from the model's own."
        )
    return {name: each for name, each in given.items() if name not in rows} | entering


def needs_arrays(netlist: Netlist) -> InputError:
    return InputError(
        f"{netlist.name} takes integers for its look-ups. Give an array for each of "
        f"{listing(netlist.model_inputs)}, by name: in a dictionary or an .npz file."
    )
