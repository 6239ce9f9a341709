"""What a schematic shows: every element and link of a small circuit, or a large one's layers."""

import textwrap
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from selfdual.costs.counts import TWO_WAY, count
from selfdual.elements.kinds import Duty, ElementKind
from selfdual.graph.nodes import Basic, Group
from selfdual.views.layers import bands
from selfdual.views.pictures import ROLE_COLOURS, label
from selfdual.wiring.circuit import Circuit

MOST_LINKS_DRAWN = 120
MOST_LEVELS_DRAWN = 14
MOST_BLOCKS = 7
MOST_KINDS_LISTED = 8
FORWARD_SIDE, MIDDLE, DUAL_SIDE = range(3)


@dataclass(eq=False)
class Node:
    """An element, a terminal on the boundary, or a layer."""

    lines: list[str]
    level: int | None  # its place along the forward wave; a terminal goes beside its reader
    order: tuple[int, ...] = ()  # within its level
    side: int = FORWARD_SIDE
    outside: bool = False
    element: int | None = None
    inner: Counter[str] = field(default_factory=Counter)  # a layer's own links, by role


class Wire(NamedTuple):
    """One link, or all those of a role from one block to another."""

    sender: Node
    reader: Node
    role: str
    links: int = 1
    link: int | None = None


@dataclass(frozen=True)
class Diagram:
    title: str
    nodes: list[Node]
    wires: list[Wire]
    links_by_role: dict[str, int]
    detailed: bool
    blocks: Diagram | None = None  # for where this one has no room


def diagram(circuit: Circuit) -> Diagram:
    wires = _links(circuit) if circuit.links <= MOST_LINKS_DRAWN and not circuit.copies else []
    detailed = 0 < len({wire.reader.level for wire in wires}) <= MOST_LEVELS_DRAWN
    title = f"{label(circuit.netlist.name)}, {label(circuit.title)}: {circuit.links:,} links"
    roles, bundles = count(circuit).links_by_role, _bundles(circuit)
    blocks = Diagram(title, _ends(bundles), bundles, roles, False)
    return Diagram(title, _ends(wires), wires, roles, True, blocks) if detailed else blocks


def _ends(wires: list[Wire]) -> list[Node]:
    return list(dict.fromkeys(node for wire in wires for node in wire[:2]))


def _links(circuit: Circuit) -> list[Wire]:
    nodes: dict[int, Node] = {}

    def node(element: int) -> Node:
        return nodes.get(element) or nodes.setdefault(element, _element(circuit, element))

    inlets = np.arange(len(circuit.source))
    links, directions = np.unique(circuit.links_of(inlets), return_counts=True)
    wires = []
    for link, ways in zip(links.tolist(), directions.tolist(), strict=True):
        (reader, port), (sender, _) = circuit.reader(link), circuit.sender(circuit.source[link])
        role = TWO_WAY if ways > 1 else port.role
        wires.append(Wire(node(sender), node(reader), role, link=link))
    return wires


def _element(circuit: Circuit, element: int) -> Node:
    (array, row), netlist = circuit.locate(element), circuit.netlist
    kind, number = array.kind, circuit.arrays.index(array)
    name = circuit.element_name(element)
    lines = [line for part in name.rsplit(".", 2) for line in _lines(part, 18)]
    dual = kind.firings[0].wave % 2 and kind.duty is not Duty.EVALUATOR
    if kind.duty in (Duty.TERMINAL, Duty.TARGET):
        lines[0] = f"dF/d {lines[0]}" if dual else lines[0]
        return Node(lines, None, side=DUAL_SIDE * dual, outside=True, element=element)
    rank = netlist.groups[netlist.group_of(array.origin[row])].rank
    # Those of the backward wave are placed in the order in which they fire, so from the right.
    order = (1, -number) if dual else (0, number)
    side = (
        DUAL_SIDE
        if dual
        else FORWARD_SIDE
        if kind.duty in (Duty.DESCRIBED, Duty.EVALUATOR)
        else MIDDLE
    )
    return Node(lines, rank, order, side, kind.outside, element)


def _lines(name: str, letters: int) -> list[str]:
    return textwrap.wrap(label(name), letters, break_long_words=False) or [""]


def _bundles(circuit: Circuit) -> list[Wire]:
    nodes, of_element = _blocks(circuit)
    of_signal = np.empty(circuit.signal_count, np.int16)
    for array in circuit.arrays:
        array.by_result(of_signal)[:] = of_element[array.elements]
    ways = np.bincount(
        circuit.links_of(np.arange(len(circuit.source))), minlength=len(circuit.source)
    )
    found: Counter[tuple[int, int, str]] = Counter()
    for array in circuit.arrays:
        for role, columns in array.kind.columns.items():
            own, copies, signals = (
                array.by_port(each)[:, columns]
                for each in (ways, circuit.inlet_copies, circuit.source)
            )
            pairs = of_signal[signals] * len(nodes) + of_element[array.elements, None]
            totals = np.bincount((2 * pairs + own - 1)[own > 0], copies[own > 0])
            for key in np.flatnonzero(totals).tolist():
                sender, reader = divmod(key // 2, len(nodes))
                found[sender, reader, TWO_WAY if key % 2 else role] += int(totals[key])
    wires, roles_in_order = [], [TWO_WAY, *ROLE_COLOURS]
    for sender, reader, name in sorted(+found, key=lambda key: roles_in_order.index(key[2])):
        links = found[sender, reader, name]
        if sender == reader:
            nodes[sender].inner[name] = links
        else:
            wires.append(Wire(nodes[sender], nodes[reader], name, links))
    return wires


def _blocks(circuit: Circuit) -> tuple[list[Node], Any]:
    """A block for each layer, its parameters, and each other thing outside; and each element's."""
    netlist = circuit.netlist
    band, names = bands(circuit, MOST_BLOCKS, by_block=True)
    blocks: dict[tuple[str, int], int] = {}
    kinds: dict[int, Counter[str]] = defaultdict(Counter)
    of_element = np.empty(circuit.element_count, np.int16)
    for array in circuit.arrays:
        for g, rows in netlist.by_group(array.origin):
            what, level = _block(array.kind, netlist.groups[g], int(band[g]), len(names))
            block = of_element[array.elements][rows] = blocks.setdefault((what, level), len(blocks))
            kinds[block][array.kind.name] += int(circuit.row_copies(array)[rows].sum())
    nodes, lone = [], {b.kind.name: b.kind for b in circuit.arrays if b.kind.duty is Duty.EVALUATOR}
    for (what, level), block in blocks.items():
        layer = _lines(names[level], 26) if 0 <= level < len(names) else []
        if not what:
            listed = [f"{n:,} × {label(kind, 40)}" for kind, n in (+kinds[block]).most_common()]
            more = ["…"] * (len(listed) > MOST_KINDS_LISTED)
            nodes.append(Node(layer + listed[:MOST_KINDS_LISTED] + more, level))
        elif what in lone:  # such as the evaluator
            nodes.append(Node([what], level, (block,), outside=lone[what].outside))
        else:
            side = FORWARD_SIDE if what == "inputs" else DUAL_SIDE
            nodes.append(Node([*layer, what], None, side=side, outside=True))
    return nodes, of_element


def _block(kind: ElementKind, group: Group, band: int, last: int) -> tuple[str, int]:
    """What it is, unless it is a layer; and its level."""
    if kind.duty in (Duty.EVALUATOR, Duty.TARGET):
        return kind.name if kind.duty is Duty.EVALUATOR else "targets", last
    if not kind.outside or group.rank:  # in a sample, terminals also stand in for elements
        return "", band
    return ("inputs", -1) if group.part is Basic.input else ("parameters", band)
