"""The shapes of a network's inputs, as users give them."""

import operator
import re
from collections.abc import Mapping, Sequence
from typing import Any

from selfdual.errors import InputError, listing, unknown
from selfdual.graph.names import Shape

# One shape, a shape for each input in order, or shapes by name.
type InputShapes = int | Sequence[Any] | Mapping[str, Any]


def shape_of(given: Any, what: str) -> Shape:
    try:
        sizes = given if isinstance(given, Sequence) else [given]
        shape = tuple(map(operator.index, sizes))
    except TypeError:
        shape = (0,)
    if min(shape, default=1) < 1:
        raise InputError(
            f"{what} must be whole numbers of at least 1, such as (1, 28, 28), not {given!r}."
        )
    return shape


def shapes_by_name(given: InputShapes, inputs: Sequence[str]) -> dict[str, Shape]:
    if not isinstance(given, Mapping):
        several = isinstance(given, Sequence) and any(isinstance(g, Sequence) for g in given)
        shapes: Any = given if several else [given]
        if len(shapes) > len(inputs):
            raise InputError(f"{len(shapes)} shape(s) are given for the inputs: {listing(inputs)}.")
        given = dict(zip(inputs, shapes, strict=False))
    for stranger in given.keys() - set(inputs):
        raise unknown("input", stranger, inputs)
    return {n: shape_of(given[n], f"The shape of input '{n}'") for n in inputs if n in given}


def read_shapes(texts: Sequence[str]) -> InputShapes:
    """Shapes from texts such as `1,28,28`, `1x28x28` or `image=1,28,28`."""
    names, shapes = [], []
    for text in texts:
        name, _, sizes = text.rpartition("=")
        numbers = re.split(r"\s*[,x×]\s*", sizes.strip("()[], ").lower())
        if not all(re.fullmatch(r"\d{1,18}", each) for each in numbers):
            raise InputError(f"--input-shape takes sizes such as 1,28,28 or x=64, not '{text}'.")
        names.append(name)
        shapes.append(tuple(map(int, numbers)))
    if any(names) and not all(names):
        raise InputError("Give a name with every --input-shape, or with none.")
    return dict(zip(names, shapes, strict=True)) if any(names) else shapes
