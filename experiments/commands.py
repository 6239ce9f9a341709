"""Every command as a whole process, on small and large inputs; and how wiring scales."""

import tempfile
import time
import tracemalloc
from pathlib import Path

import numpy as np

import selfdual as sd
from experiments.pages import REPORTS, figure_with, machine, write_page
from experiments.processes import process
from selfdual.views.tables import Table

LARGE = "784-1024-1024-10"
COMMANDS = (
    "--help",
    "compare chain",
    "compare chain --report r.html",
    "compare 64-32-10",
    "compare 311-97-45-6 --all",
    "compare 311-97-45-6 --order 2",
    "compare 784-128-10 --report r.html",
    f"compare {LARGE}",
    "check",
    "check 311-97-45-6",
    "simulate synapse --steps",
    "simulate chain --plot p.png",
    "simulate 784-128-10",
    "simulate 784-128-10 --input x.npy --interval auto",
    "simulate 784-128-10 --plot p.png",
    "simulate 23-17-5 --vcd w.vcd",
    "train 4-8-3 iris",
    "train 64-32-10 digits",
    "train 64-32-10 digits --fixed 16.12",
    "export 4-8-3 --fixed 16.12 --verilog small",
    "export 784-128-10 --fixed 16.12 --verilog large",
    f"export {LARGE} --onnx m.onnx",
)
WIDTHS = (100, 300, 1000, 2900)  # of one dense layer; the last has 100 million unified links


def wiring_cost(width):
    def build():
        return sd.wire(f"{width}-{width}", "unified").links

    tracemalloc.start()
    began, links = time.perf_counter(), build()
    seconds, peak = time.perf_counter() - began, tracemalloc.get_traced_memory()[1]
    tracemalloc.reset_peak()
    described = sd.wire(f"{width}-{width}").links
    self_dual_peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return links, round(seconds, 3), 1e9 * seconds / links, peak / links, self_dual_peak / described


def main(folder=REPORTS):
    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        np.save(Path(scratch, "x.npy"), np.random.default_rng(0).random((5000, 784)))
        for command in COMMANDS:
            runs = [process(["-m", "selfdual", *command.split()], scratch) for _ in range(2)]
            rows.append((f"selfdual {command}", *min(runs)[:2]))
    scaling = [wiring_cost(width) for width in WIDTHS]

    figure, panel = figure_with(height=1 + 0.22 * len(rows), width=10)
    panel.barh(
        [row[0].removeprefix("selfdual ") for row in rows],
        [row[1] for row in rows],
        color="#0072B2",
    )
    panel.set(xscale="log", xlabel="seconds, whole process", ylim=(len(rows) - 0.5, -0.5))
    panel.tick_params(axis="y", labelsize=8)
    found, table = {row[0]: row[1:] for row in rows}, Table(("command", "seconds", "peak MB"), rows)
    write_page(
        folder,
        "commands",
        "How long does each command take?",
        f"`compare chain` takes {found['selfdual compare chain'][0]} s, and `compare {LARGE}` "
        "{} s in {:,} MB. ".format(*found[f"selfdual compare {LARGE}"])
        + f"`simulate 784-128-10` takes {found['selfdual simulate 784-128-10'][0]} s.",
        figure,
        table,
        table,
        "Each is the better of two runs of a whole process on "
        f"{machine()}. `x.npy` has 5,000 samples.",
        Table(
            (
                "unified links",
                "seconds to build and wire",
                "ns per link",
                "peak bytes per link",
                "the same, self-dual",
            ),
            scaling,
        ),
        "That is one square dense layer, from its sizes to its circuit, "
        "with memory traced by `tracemalloc`.",
    )


if __name__ == "__main__":
    main()
