"""The network as described: which elements there are, and who reads whom."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from enum import Enum
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from selfdual.errors import InputError, unknown
from selfdual.netlist.names import Pattern, Shape, indexed
from selfdual.rules.rule import Rule

type Indices = NDArray[np.int32]
type Floats = NDArray[np.float64]
type Mask = NDArray[np.bool_]


class Basic(Enum):
    """The parts that have no rule. The first three are terminals on the network's boundary."""

    input = "input"
    parameter = "parameter"
    output = "output"
    adder = "adder"
    branch = "branch"


type Part = Rule | Basic


@dataclass(frozen=True, slots=True)
class Group:
    """Like elements that were made together, such as a layer's synapses. None reads another."""

    name: str
    layer: str
    part: Part
    shape: Shape
    rank: int  # higher than the rank of all that it reads


@dataclass(frozen=True, eq=False, repr=False)
class Netlist:
    """Elements and links as flat arrays.

    Each element has one signal, which goes by the element's number. A link is one reader of one
    signal, and only a branch point has several readers. Elements are numbered group by group:
    the inputs, the parameters, the others by rank, the outputs, and last the branch points.
    """

    name: str
    groups: tuple[Group, ...]
    bounds: Indices  # group g is the elements bounds[g]:bounds[g + 1]
    place: Indices  # each element's flat index in its group's shape
    first_link: Indices  # element e reads the links first_link[e]:first_link[e + 1]
    source: Indices  # the element that drives each link
    parameters: Mapping[str, Floats]
    frozen: frozenset[str]
    notes: tuple[str, ...] = ()  # what a user should know about how it was made
    blueprint: bytes | None = None  # an ONNX model of it, for writing its weights back
    classes: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # by output, if known
    input_names: tuple[str, ...] = ()  # of each input signal's column in its data, if known
    scales_itself: bool = False  # whether it has its data's scaling built in

    def __repr__(self) -> str:
        return f"<network {self.name}: {len(self.source):,} links>"

    @cached_property
    def inputs(self) -> dict[str, Shape]:
        return {group.name: group.shape for group in self.groups if group.part is Basic.input}

    @cached_property
    def outputs(self) -> dict[str, Shape]:
        return {group.name: group.shape for group in self.groups if group.part is Basic.output}

    @cached_property
    def trainable(self) -> list[str]:
        return [name for name in self.parameters if name not in self.frozen]

    @cached_property
    def parameter_layers(self) -> dict[str, str]:
        return {group.name: group.layer for group in self.groups if group.part is Basic.parameter}

    @cached_property
    def layers(self) -> dict[str, int]:
        """The number of each layer, in the order in which signals reach them."""
        groups = sorted(self.groups, key=lambda group: group.part is Basic.parameter)
        return {name: i for i, name in enumerate(dict.fromkeys(group.layer for group in groups))}

    @cached_property
    def output_elements(self) -> slice:
        own = [g for g, group in enumerate(self.groups) if group.part is Basic.output]
        return slice(int(self.bounds[own[0]]), int(self.bounds[own[-1] + 1]))

    def spans(self) -> Iterator[tuple[Group, slice]]:
        """Each group with its elements, sources before their readers."""
        bounds = self.bounds.tolist()
        for g in sorted(range(len(self.groups)), key=lambda g: self.groups[g].rank):
            yield self.groups[g], slice(bounds[g], bounds[g + 1])

    def links_into(self, elements: slice) -> slice:
        return slice(self.first_link[elements.start], self.first_link[elements.stop])

    def group_of(self, elements: ArrayLike) -> Any:
        return np.searchsorted(self.bounds, elements, side="right") - 1

    def by_group(self, elements: Indices) -> Iterator[tuple[int, slice]]:
        """For ascending element numbers: each group that has some, and their places among them."""
        cuts = np.searchsorted(elements, self.bounds)
        for g in np.flatnonzero(np.diff(cuts)).tolist():
            yield g, slice(int(cuts[g]), int(cuts[g + 1]))

    def element_name(self, element: int) -> str:
        group = self.groups[self.group_of(element)]
        return indexed(group.name, group.shape, self.place[element])

    def select(self, text: str) -> Mask:
        """The elements that a pattern names: by their own name, their layer's or their part's."""
        pattern, chosen = Pattern(text), np.zeros(len(self.place), bool)
        for group, own in self.spans():
            chosen[own] = pattern.matches(group.layer) or pattern.matches(group.part.name)
            chosen[own][pattern.select(group.name, group.shape, self.place[own])] = True
        if not chosen.any():
            raise unknown("element", text, (group.name for group in self.groups))
        return chosen

    def with_parameters(self, values: Mapping[str, ArrayLike]) -> Self:
        """The same network with some parameters changed. One number fills a whole tensor."""
        parameters = dict(self.parameters)
        for name, value in values.items():
            if name not in parameters:
                raise unknown("parameter", name, parameters)
            array, shape = finite(value, f"Parameter '{name}'"), parameters[name].shape
            if array.shape not in (shape, (math.prod(shape),), (), (1,)):
                raise InputError(f"Parameter '{name}' has shape {shape}, not {array.shape}.")
            parameters[name] = np.resize(array, shape)
        return replace(self, parameters=parameters)

    def parameters_matching(self, text: str) -> list[str]:
        """The parameters that a pattern names, by their own name or their layer's."""
        matches, layers = Pattern(text).matches, self.parameter_layers
        if not (found := [n for n, layer in layers.items() if matches(n) or matches(layer)]):
            raise unknown("layer or parameter", text, dict.fromkeys([*layers.values(), *layers]))
        return found

    def flat_parameters(self) -> Floats:
        return np.concatenate([np.empty(0), *(each.ravel() for each in self.parameters.values())])

    def named_parameters(self, flat: NDArray[Any]) -> dict[str, NDArray[Any]]:
        """A flat vector over the parameters, as tensors under their names."""
        return unflatten(flat, {name: value.shape for name, value in self.parameters.items()})


def size_of(shapes: Mapping[str, Shape]) -> int:
    return sum(map(math.prod, shapes.values()))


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
