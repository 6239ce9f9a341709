"""The rows of a timeline: which links and elements share each, in the order of the forward wave."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum
from typing import Any

import numpy as np

from selfdual.elements.kinds import Duty, Port, Role
from selfdual.graph.arrays import Indices, Mask
from selfdual.views.layers import bands
from selfdual.wiring.circuit import Circuit, ElementArray

MOST_BANDS = 8


class Grain(Enum):
    """How much shares a row, with the words that say so in a title."""

    EACH = ""
    GROUP = "like links and elements share a row"
    LAYER = "grouped by layer"


@dataclass(frozen=True, eq=False)
class Row:
    name: str
    of_links: bool
    members: Indices  # links or elements


def rows_of(circuit: Circuit, chosen: Mask, grain: Grain, most: int) -> list[Row] | None:
    """Rows for the chosen inlets' links and the elements that read them; None if over `most`.

    By layer there are always few enough.
    """
    if circuit.copies and grain is not Grain.LAYER:  # a sample's elements have no names
        return None
    real = circuit.links_of(every := np.arange(len(chosen))) == every
    real &= circuit.inlet_copies != 0
    chosen = chosen & real
    if (links := np.count_nonzero(chosen)) > most and grain is Grain.EACH:
        return None
    grouping, everything = _Grouping(circuit, grain), links == np.count_nonzero(real)
    members: dict[Any, list[Indices]] = defaultdict(list)
    order: dict[Any, tuple[int, ...]] = {}
    for number, array in enumerate(circuit.arrays):
        picked = array.by_port(chosen)
        present = np.flatnonzero(picked.any(axis=1) | (everything and not array.kind.outside))
        zones = grouping.zones(array.origin[present])
        for zone in np.flatnonzero(np.bincount(zones)).tolist():
            rows = present[zones == zone]
            for place, name, of_links, found in grouping.pieces(number, rows, picked[rows]):
                members[zone, name, of_links].append(found)
                order.setdefault((zone, name, of_links), place)
            if len(members) > most and grain is not Grain.LAYER:
                return None
    keys = sorted(members, key=lambda key: order[key])
    return [Row(key[1], key[2], np.concatenate(members[key])) for key in keys]


class _Grouping:
    def __init__(self, circuit: Circuit, grain: Grain) -> None:
        self.circuit, self.netlist, self.grain = circuit, circuit.netlist, grain
        self.band, self.band_names = bands(circuit, MOST_BANDS)

    def zones(self, origins: Any) -> Any:
        """For described elements, numbers that are equal where they may share rows."""
        if self.grain is Grain.EACH:
            return origins
        groups = self.netlist.group_of(origins)
        return groups if self.grain is Grain.GROUP else self.band[groups]

    def pieces(self, number: int, rows: Any, picked: Mask) -> Iterator[tuple[Any, str, bool, Any]]:
        """For like elements of an array, and their picked links: the order, name and members."""
        array, by_layer = self.circuit.arrays[number], self.grain is Grain.LAYER
        name, origin = self._name(array, int(rows[0])), array.origin[rows[0]]
        columns = defaultdict(list)
        for column in np.flatnonzero(picked.any(axis=0)).tolist():
            columns[self._ending(array.kind.ports[column])].append(column)
        for ending, own in columns.items():
            inlets = array.inlets.start + rows[:, None] * len(array.kind.ports) + own
            inlets = inlets[picked[:, own]]
            if not array.kind.results and not by_layer:  # a gradient leaves beside its sender
                element, _ = self.circuit.sender(self.circuit.source[inlets[0]])
                sender, row = self.circuit.locate(element)
                origin = sender.origin[row]
            within = [list(Role).index(array.kind.ports[own[0]].role)] if by_layer else [number, 0]
            yield (*self._position(origin), *within), name + ending, True, inlets
        if array.kind.results:
            waves = {firing.wave % 2 for firing in array.kind.firings}
            dual = waves == {1} and array is not self.circuit.evaluator.array
            if by_layer and array.kind.duty is not Duty.EVALUATOR:
                name += ": dual elements" if dual else ": elements"
            within = [len(Role) + dual] if by_layer else [number, 1]
            yield (*self._position(origin), *within), name, False, array.elements.start + rows

    def _position(self, origin: int) -> tuple[int, int]:
        rank = self.netlist.groups[self.netlist.group_of(origin)].rank
        return rank * (self.grain is not Grain.LAYER), int(self.zones(origin))

    def _name(self, array: ElementArray, row: int) -> str:
        group = self.netlist.group_of(array.origin[row])
        if self.grain is Grain.EACH or array.kind.duty is Duty.EVALUATOR:
            return self.circuit.element_name(array.elements.start + row)
        if self.grain is Grain.GROUP:
            return self.netlist.groups[group].name + array.kind.suffix  # type: ignore[no-any-return]
        return self.band_names[self.band[group]]  # type: ignore[no-any-return]

    def _ending(self, port: Port) -> str:
        if self.grain is Grain.LAYER:
            two_way = len(self.circuit.two_way_inlets[0]) and port.role is Role.FORWARD
            return ": links" if two_way else f": {port.role} links"
        alike = re.sub(r"(\d+|\[[\d,]+\])$", "*", port.name)
        return f".{port.name if self.grain is Grain.EACH else alike}"
