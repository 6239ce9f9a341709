"""Arrays of numbers, as users give them and as networks keep them."""

import math
from collections.abc import Mapping
from itertools import takewhile
from typing import Any

import numpy as np
from numpy.typing import NDArray

from selfdual.errors import InputError
from selfdual.graph.names import Shape, indexed

type Indices = NDArray[np.int32]
type Floats = NDArray[np.float64]
type Mask = NDArray[np.bool_]


def size_of(shapes: Mapping[str, Shape]) -> int:
    return sum(map(math.prod, shapes.values()))


def start_of(name: str, shapes: Mapping[str, Shape]) -> int:
    """Where one tensor begins when they all lie flat."""
    return sum(math.prod(shapes[each]) for each in takewhile(name.__ne__, shapes))


def unflatten(flat: NDArray[Any], shapes: Mapping[str, Shape]) -> dict[str, NDArray[Any]]:
    """Cut the last axis of `flat` into tensors of these shapes."""
    tensors, start = {}, 0
    for name, shape in shapes.items():
        stop = start + math.prod(shape)
        tensors[name], start = flat[..., start:stop].reshape(flat.shape[:-1] + shape), stop
    return tensors


def finite(value: Any, what: str, gaps: bool = False) -> Floats:
    """`value` in float64; `what` names it if it is anything but finite real numbers.

    With `gaps`, NaN is allowed.
    """
    try:
        array = as_array(value).astype(float, casting="same_kind", copy=False)
    except TypeError, ValueError:
        raise InputError(f"{what} must be an array of real numbers.") from None
    if not (sound := ~np.isinf(array) if gaps else np.isfinite(array)).all():
        place = int(np.argmin(sound))
        where = indexed(" at ", array.shape, place) if array.shape else ""
        raise InputError(f"{what} has {array.flat[place]}{where}. Give finite numbers.")
    return array


def as_array(value: Any) -> NDArray[Any]:
    """Also of PyTorch's tensors that are on another device or require gradients."""
    try:
        return np.asarray(value.detach().cpu().double() if hasattr(value, "detach") else value)
    except RuntimeError:  # a list of such tensors
        return np.array([as_array(each) for each in value])
