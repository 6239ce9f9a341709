"""Do the simulator's cost figures hold up when Yosys synthesises the circuits?"""

import json
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from matplotlib.figure import Figure

import selfdual as sd
from experiments.pages import REPORTS, figure_with, write_page
from selfdual.views.tables import Table

FIXED = "16.12"
NETWORKS = ("chain", "2-2-1", "4-8-3")
CONSTRUCTIONS = ("self-dual", "paired", "loaded", "loaded-lean", "unified", "unified-lean")
SCRIPT = "hierarchy -check -top {top}; proc; tribuf; synth; write_json netlist.json"
LINK_PORTS = ("_data", "_valid", "_return")


class Row(NamedTuple):
    network: str
    construction: str
    links: int
    wires: int
    stored_bits: int
    units: int
    reader_ports: int
    nets: int
    flip_flops: int
    gates: int
    buffers: int
    latches: int
    cells_outside: int


HEADERS = (
    *("network", "construction", "links", "wires", "stored bits", "arithmetic units"),
    *("reader ports", "nets", "flip-flops", "gates", "tri-state buffers", "latches"),
    "cells outside",
)


def measure(network: str, construction: str) -> Row:
    hardware, circuit = {"numbers": {"fixed": FIXED}}, sd.wire(network, construction)
    with tempfile.TemporaryDirectory() as folder:
        export = sd.export_verilog(circuit, folder, hardware=hardware)
        sources = [path.name for path in export.files if path.suffix == ".v"]
        command = ["yosys", "-qq", "-p", SCRIPT.format(top=export.top), *sources]
        subprocess.run(command, cwd=folder, check=True)
        modules = json.loads(Path(folder, "netlist.json").read_text())["modules"]

    @cache
    def cells(kind: str) -> Counter[str]:
        if kind in modules:
            return sum((cells(each["type"]) for each in modules[kind]["cells"].values()), Counter())
        sorts = {"DFF": "flip-flops", "TBUF": "buffers", "LATCH": "latches"}
        return Counter([next((sorts[mark] for mark in sorts if mark in kind), "gates")])

    beyond = ["control", *(array.kind.name for array in circuit.arrays if array.kind.outside)]
    inside, outside, nets, readers = Counter[str](), Counter[str](), set[Any](), 0
    for cell in modules[export.top]["cells"].values():
        kind = cell["type"]
        is_element = kind in modules and not any(f"{export.top}_{n}" in kind for n in beyond)
        (inside if is_element else outside).update(cells(kind))
        for port, bits in cell["connections"].items():
            if port.endswith(LINK_PORTS) and port != "write_data":
                nets.update(bits)
                readers += port.endswith("_valid") and cell["port_directions"][port] == "input"
    cost = sd.compare(network, constructions=construction, hardware=hardware)[construction]
    return Row(
        *(network, construction, cost.links, cost.wires, cost.stored_bits, cost.units),
        *(readers, len(nets), inside["flip-flops"], inside["gates"], inside["buffers"]),
        inside["latches"] + outside["latches"],
        outside.total(),
    )


def plot(rows: list[Row]) -> Figure:
    figure, every = figure_with(3, width=11, sharey=True)
    panels = (
        ("Wiring", "wires", "nets"),
        ("Storage", "stored_bits", "flip_flops"),
        ("Logic", "units", "gates"),
    )
    for axes, (title, *fields) in zip(every, panels, strict=True):
        for offset, field, source in zip((-0.2, 0.2), fields, ("simulator", "Yosys"), strict=True):
            ratios = [getattr(row, field) / getattr(rows[0], field) for row in rows]
            label = f"{HEADERS[Row._fields.index(field)]} ({source})"
            bars = axes.barh([i + offset for i in range(len(rows))], ratios, 0.4, label=label)
            axes.bar_label(bars, fmt="%.2f", padding=2, fontsize=8)
        axes.set_yticks(range(len(rows)), [row.construction for row in rows])
        axes.set(title=title, ylim=(len(rows) - 0.5, -0.5))
        axes.margins(x=0.12)
        axes.legend(
            loc="upper center", bbox_to_anchor=(0.5, -0.08), ncols=2, frameon=False, fontsize=8
        )
    figure.suptitle(f"{rows[0].network} in {FIXED}, as multiples of the self-dual circuit")
    return figure


def report(folder: Path, rows: list[Row], yosys: str) -> None:
    largest = rows[-len(CONSTRUCTIONS) :]
    by_name = {row.construction: row for row in largest}
    own = by_name["self-dual"]

    def times(field: str, *names: str) -> str:
        return " and ".join(
            f"{getattr(by_name[n], field) / getattr(own, field):.2f}" for n in names
        )

    rivals, lean = ("loaded", "unified"), ("loaded-lean", "unified-lean")
    write_page(
        folder,
        "synthesis",
        __doc__,
        "Yosys finds as many reader ports as `compare` counts links in "
        f"{sum(row.links == row.reader_ports for row in rows)} of {len(rows)} circuits, and "
        f"{sum(row.latches for row in rows)} latches. On `{own.network}`, the loaded and unified "
        f"circuits have {times('nets', *rivals)} times the self-dual one's inter-element nets, "
        f"where the simulator's wires say {times('wires', *rivals)}. They have "
        f"{times('flip_flops', *rivals)} times its flip-flops (stored bits: "
        f"{times('stored_bits', *rivals)}) and {times('gates', *rivals)} times its gates "
        f"(arithmetic units: {times('units', *rivals)}). Their lean forms have "
        f"{times('nets', *lean)} times its nets, and self-dual elements on one-way pairs, as an "
        f"FPGA needs them, {times('nets', 'paired')}.",
        plot(largest),
        Table(HEADERS, rows),
        Table(HEADERS, rows),
        "## Method",
        f"Each circuit is exported in {FIXED} with the default delays, for one sample at a time, "
        f"and synthesised to generic gates by {yosys}: `{SCRIPT.format(top='TOP')}`. Links, "
        "wires, stored bits and arithmetic units are `compare`'s; the other columns are counted "
        "in Yosys's netlist. Nothing is flattened, so no element shares logic or registers with "
        "another. Nothing is placed, routed or timed.",
        "**Nets** are the distinct one-bit nets on link ports. The simulator's wires count each "
        "reader of a signal, while taps, control links and the copies that a one-way branch point "
        "sends share a net. An adder's derivative, the constant 1, takes 2 bits here and a whole "
        "word there.",
        "**Flip-flops** include two registers for each result, one for the firing's delay and one "
        "for the link's tick, and the delay counters. Stored bits count none of those.",
        "**Gates** include a multiplier for every product and a table for every use of a curve. "
        "The simulator's arithmetic units let an element's two waves share theirs, which the "
        "export does not do, and count an adder and a multiplier as one each.",
        "**Cells outside** are the parameter registers with their update and read port, the "
        "boundary's output registers, the controller, and the evaluator unless it is an element. "
        "They are in no other column.",
    )


def main(folder: Path = REPORTS) -> None:
    if not shutil.which("yosys"):
        sys.exit("This experiment needs Yosys. On Debian: apt-get install yosys")
    version = subprocess.run(["yosys", "-V"], capture_output=True, text=True, check=True).stdout
    rows = [measure(network, name) for network in NETWORKS for name in CONSTRUCTIONS]
    report(folder, rows, " ".join(version.split()[:2]))


if __name__ == "__main__":
    main()
