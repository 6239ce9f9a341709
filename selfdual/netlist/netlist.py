"""The network as described: which elements there are, and who reads whom."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from selfdual.errors import InputError, unknown
from selfdual.graph.arrays import Floats, Indices, Mask, finite, unflatten
from selfdual.graph.names import Pattern, Shape, indexed
from selfdual.graph.nodes import Basic, Group
from selfdual.netlist.look_ups import LookUps
from selfdual.netlist.structure import Structure


@dataclass(frozen=True, eq=False, repr=False)
class Netlist:
    """A network. Its elements and links are unrolled when they are first asked for."""

    name: str
    structure: Structure
    parameters: Mapping[str, Floats]
    frozen: frozenset[str]
    notes: tuple[str, ...] = ()  # what a user should know about how it was made
    blueprint: bytes | None = None  # an ONNX model of it, for writing its weights back
    classes: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # by output, if known
    input_names: tuple[str, ...] = ()  # of each input signal's column in its data, if known
    scales_itself: bool = False  # whether it has its data's scaling built in
    look_ups: LookUps | None = None  # which make some of its inputs from integers

    def __repr__(self) -> str:
        return f"<network {self.name}: {self.structure.links:,} links>"

    @cached_property
    def groups(self) -> tuple[Group, ...]:
        return self.structure.unrolled.groups

    @cached_property
    def bounds(self) -> Indices:
        return self.structure.unrolled.bounds

    @cached_property
    def place(self) -> Indices:
        return self.structure.unrolled.place

    @cached_property
    def first_link(self) -> Indices:
        return self.structure.unrolled.first_link

    @cached_property
    def source(self) -> Indices:
        return self.structure.unrolled.source

    @cached_property
    def inputs(self) -> dict[str, Shape]:
        return {group.name: group.shape for group in self.structure.terminals(Basic.input)}

    @cached_property
    def model_inputs(self) -> dict[str, Shape]:
        """What a user gives: `inputs`, with the integers in place of what is made from them."""
        given, made = (self.look_ups.inputs, self.look_ups.outputs) if self.look_ups else ({}, ())
        return {**given} | {name: shape for name, shape in self.inputs.items() if name not in made}

    @cached_property
    def outputs(self) -> dict[str, Shape]:
        return {group.name: group.shape for group in self.structure.terminals(Basic.output)}

    @cached_property
    def parameter_shapes(self) -> dict[str, Shape]:
        return {name: value.shape for name, value in self.parameters.items()}

    @cached_property
    def trainable(self) -> list[str]:
        return [name for name in self.parameters if name not in self.frozen]

    @cached_property
    def parameter_layers(self) -> dict[str, str]:
        return {group.name: group.layer for group in self.structure.terminals(Basic.parameter)}

    @cached_property
    def layers(self) -> dict[str, int]:
        """The number of each layer, in the order in which signals reach them."""
        groups = sorted(self.structure.groups, key=lambda group: group.part is Basic.parameter)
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
            chosen[own] = group.is_named_by(pattern)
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
        return unflatten(flat, self.parameter_shapes)
