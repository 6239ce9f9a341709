"""BatchNorm's fixed statistics, measured on data."""

from collections import defaultdict
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from selfdual.describe.compiling import input_names, trace
from selfdual.describe.elaboration import Elaboration, Node, numbered, ordered
from selfdual.describe.layers import BatchNorm
from selfdual.describe.module import Module
from selfdual.errors import InputError
from selfdual.graph.arrays import Floats, finite, unflatten
from selfdual.netlist.values import outputs_at

VALUES_AT_ONCE = 2**22


def calibrate(module: Module, /, *data: ArrayLike, **named: ArrayLike) -> None:
    """Give each BatchNorm the mean and variance that it sees on this data, sample axis first.

    They are measured in order, so each sees the ones before it already calibrated.
    """
    given: dict[str, Any] = dict(zip(input_names(module), data, strict=False)) | named
    samples = {name: finite(each, f"The data for '{name}'") for name, each in given.items()}
    counts = {len(each) if each.ndim else 0 for each in samples.values()}
    if len(counts) != 1 or min(counts) < 2:
        raise InputError("Give the same number of samples, at least 2, for each input.")
    traced, outputs = trace(module, {name: each.shape[1:] for name, each in samples.items()})
    seen_by: dict[BatchNorm, list[Node]] = defaultdict(list)
    for each in ordered(list(outputs.values())):
        if isinstance(norm := getattr(each.wiring, "__self__", None), BatchNorm):
            traced.signals(each)  # refuses a wrong shape
            seen_by[norm].append(each.operands[0])
    if not seen_by:
        raise InputError(f"{type(module).__name__} uses no BatchNorm, so has nothing to calibrate.")
    for norm, seen in seen_by.items():
        mean, variance = _moments(seen, {p: samples[n] for n, p in traced.inputs.items()})
        norm.running_mean.value, norm.running_var.value = mean, variance


def _moments(seen: list[Node], samples: dict[Node, Floats]) -> tuple[Floats, Floats]:
    """The mean and variance of each channel of these signals."""
    elaboration = Elaboration()
    for placeholder, each in samples.items():
        elaboration.feed(placeholder, each.shape[1:])
    netlist = elaboration.build(numbered(seen))
    rows = np.concatenate([each.reshape(len(each), -1) for each in samples.values()], axis=1)
    parameters, parts = netlist.flat_parameters(), []
    pieces = min(len(rows), 1 + len(rows) * len(netlist.source) // VALUES_AT_ONCE)
    for some in np.array_split(rows, pieces):
        points = np.concatenate([some, np.tile(parameters, (len(some), 1))], axis=1)
        for each in unflatten(outputs_at(netlist, points), netlist.outputs).values():
            values = each.swapaxes(0, 1).reshape(each.shape[1], -1)
            parts.append((values.shape[1], values.mean(1), values.var(1)))
    sizes, means, variances = map(np.array, zip(*parts, strict=True))
    mean = np.average(means, 0, sizes)
    return mean, np.average(variances + (means - mean) ** 2, 0, sizes)
