"""How long does it take to export 100,000 elements as Verilog?"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import selfdual as sd
from experiments.pages import COLOURS, REPORTS, figure_with, machine, write_page
from selfdual.costs.counts import count
from selfdual.views.tables import Table
from selfdual.wiring.constructions import PLAIN

NETWORKS = ("64-32-10", "784-32-10", "784-126-10")
REPEATS = 3
HEADERS = ("network", "construction", "elements", "seconds", "megabytes")


def measure(network, construction):
    def once():
        with tempfile.TemporaryDirectory() as folder:
            options = "--construction", construction, "--fixed", "16.12", "--verilog", folder
            command = [sys.executable, "-m", "selfdual", "export", network, *options]
            start = time.perf_counter()
            subprocess.run(command, check=True, capture_output=True)
            seconds = time.perf_counter() - start
            return seconds, sum(path.stat().st_size for path in Path(folder).iterdir()) / 1e6

    seconds, megabytes = map(median, zip(*(once() for _ in range(REPEATS)), strict=True))
    return network, construction, count(sd.wire(network, construction)).elements, seconds, megabytes


def main(folder=REPORTS):
    rows = [measure(network, construction) for construction in PLAIN for network in NETWORKS]
    figure, axes = figure_with(width=6)
    for construction in PLAIN:
        _, _, elements, seconds, _ = zip(*(r for r in rows if r[1] == construction), strict=True)
        axes.plot(elements, seconds, "o-", color=COLOURS[construction], label=construction)
    axes.set(xlabel="elements", ylabel="seconds", xscale="log", ylim=(0, None))
    axes.legend(frameon=False)
    network, construction, size, took, megabytes = rows[len(NETWORKS) - 1]
    write_page(
        folder,
        "export_speed",
        __doc__,
        f"{took:.1f} s for the {size:,} elements of `{network}` as a {construction} circuit, "
        f"which make {megabytes:.0f} MB of files.",
        figure,
        table := Table(HEADERS, rows),
        table,
        f"Each figure is the median wall time of {REPEATS} runs "
        "of `selfdual export NETWORK --fixed "
        f"16.12 --verilog DIR`, on {machine()}. It includes starting Python, simulating the test "
        "bench's vectors, and flushing the files to disk.",
    )


if __name__ == "__main__":
    main()
