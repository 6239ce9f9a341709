"""What the views cost: pictures and reports of a large network, probes, and a long waveform."""

import subprocess
import sys
import tempfile
import time
import tracemalloc
from pathlib import Path

import numpy as np

import selfdual as sd
from experiments.pages import COLOURS, REPORTS, figure_with, machine, span, write_page
from selfdual.views.tables import Table
from selfdual.wiring.constructions import PLAIN

NETWORK, TEN_LINKS = "784-128-10", [f"layer1.synapse[{i},{70 * i}].weight" for i in range(10)]
PROBED_SAMPLES, REPEATS = 10_000, 5
STREAMED, STREAMS = "chain", (10_000, 30_000, 100_000, 300_000)
FILES = {"--plot": "timeline.png", "--schematic": "schematic.png", "--report": "report.html"}


def commands(scratch):
    """Each whole command's seconds, and the megabytes that it writes."""
    runs = [["compare", NETWORK]] + [["simulate", NETWORK, "--construction", c] for c in PLAIN]
    for run in runs:
        for option, name in FILES.items():
            command = [sys.executable, "-m", "selfdual", *run, option, scratch / name]
            began = time.perf_counter()
            subprocess.run(command, check=True, capture_output=True)
            seconds = time.perf_counter() - began
            yield " ".join([*run, option]), seconds, (scratch / name).stat().st_size / 1e6


def probing():
    """The best seconds of a run with no probe and with ten, taking turns."""
    circuit = sd.wire(NETWORK)
    x = np.random.default_rng(0).normal(size=(PROBED_SAMPLES, *circuit.netlist.inputs["x"]))

    def seconds(probe):
        began = time.perf_counter()
        sd.simulate(circuit, x, probe=probe)
        return time.perf_counter() - began

    return np.min([(seconds(()), seconds(TEN_LINKS)) for _ in range(REPEATS)], axis=0).tolist()


def streaming(path):
    """For each length of run, the megabytes of its VCD file and of the memory for writing it."""
    sd.simulate(STREAMED).vcd(path)  # so that imports are not counted
    for samples in STREAMS:
        run = sd.simulate(STREAMED, np.linspace(-1, 1, samples), interval="auto")
        tracemalloc.start()
        run.vcd(path)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        yield samples, path.stat().st_size / 1e6, peak / 1e6


def main(folder=REPORTS):
    plain, probed = probing()
    with tempfile.TemporaryDirectory() as scratch:
        pictures, streams = list(commands(Path(scratch))), list(streaming(Path(scratch, "w.vcd")))
    (_, seconds, sizes), (samples, files, peaks) = (
        zip(*each, strict=True) for each in (pictures, streams)
    )

    figure, axes = figure_with(width=6)
    axes.plot(samples, files, "o-", color=COLOURS["loaded"], label="the file")
    axes.plot(samples, peaks, "o-", color=COLOURS["self-dual"], label="peak memory to write it")
    axes.set(title=f"A VCD file of {STREAMED}", xlabel="samples", ylabel="MB", ylim=(0, None))
    axes.legend(frameon=False)

    rows = [(f"{name}, seconds", value) for name, value, _ in pictures]
    rows += [(f"{name}, MB", value) for name, _, value in pictures]
    rows += [("no probe, seconds", plain), ("ten probes, seconds", probed)]
    rows += [(f"VCD of {n} samples, file MB", value) for n, value, _ in streams]
    rows += [(f"VCD of {n} samples, memory MB", value) for n, _, value in streams]
    write_page(
        folder,
        "view_speed",
        "What does it cost to look at a large network?",
        f"A picture or report of {NETWORK} takes {span(seconds, '.1f')} s and at most "
        f"{max(sizes):.2f} MB. Probing ten of its links takes {probed / plain:.2f} times as long "
        f"as probing none. Writing a VCD file of {span(files, '.0f')} MB takes "
        f"{span(peaks, '.0f')} MB of memory.",
        figure,
        Table(("figure", "value"), rows),
        Table(("command", "seconds", "MB"), pictures),
        "Each command is timed once, from starting Python to its exit. "
        f"The probes are on weights of the first layer, over {PROBED_SAMPLES:,} samples: "
        f"{probed:.2f} s against {plain:.2f} s, the best of {REPEATS} runs each; the "
        "difference is mostly the search for their names, once for a run. Memory is the "
        "peak that `tracemalloc` sees during `Run.vcd`, so it leaves out the run's own arrays. "
        f"Measured on {machine()}.",
    )


if __name__ == "__main__":
    main()
