"""How well sweeps use two cores, and what they cost beyond their points. Needs a quiet machine."""

import json
import platform
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import loky

from experiments.pages import REPORTS, figure_with, write_page
from selfdual.views.tables import Table

LEAST_SPEED_UP = 1.7
TRAINING = """command = "train"
[grid]
network = "64-128-10"
data = "digits"
epochs = {epochs}
fixed = ["12.8", "16.12"]
rounding = ["half-even", "stochastic"]
seed = {seeds}
"""
COMPARING = """command = "compare"
[grid]
network = ["chain", "2-2-1"]
construction = ["self-dual", "unified"]
delay.link = [1, 2, 3, 4, 5]
seed = {seeds}
"""


def timed(plan, workers):
    """The points, the seconds of the whole command in an empty folder, and those inside points."""
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "plan.toml")).write_text(plan)
        command = [
            sys.executable,
            "-m",
            "selfdual",
            "sweep",
            path,
            "--json",
            f"--workers={workers}",
        ]
        start = time.perf_counter()
        done = subprocess.run(command, stdout=subprocess.PIPE, check=True)
        seconds = time.perf_counter() - start
    rows = json.loads(done.stdout)
    return len(rows), seconds, sum(row["seconds"] for row in rows)


def main(folder=REPORTS, repeats=3, training_seeds=8, comparing_seeds=50):
    plans = {
        "short training": TRAINING.format(epochs=50, seeds=[*range(training_seeds)]),
        "long training": TRAINING.format(epochs=50, seeds=[*range(4 * training_seeds)]),
        "compare": COMPARING.format(seeds=[*range(comparing_seeds)]),
    }
    runs = [
        (name, workers, *timed(plan, workers))
        for _ in range(repeats)
        for name, plan in plans.items()
        for workers in (1, 2)
    ]
    lines = {}
    for key in dict.fromkeys(run[:2] for run in runs):
        points, whole, inside = zip(*(run[2:] for run in runs if run[:2] == key), strict=True)
        lines[key] = points[0], median(whole), median(inside) / key[1]
    speed_ups = (
        f"{lines[name, 1][1] / lines[name, 2][1]:.2f} times for {lines[name, 1][0]} points"
        for name in ("short training", "long training")
    )
    _, whole, inside = lines["short training", 1]
    serial = whole - inside
    points, whole, inside = lines["compare", 2]
    outside = 1 - inside / whole

    figure, panel = figure_with(height=3)
    labels = [f"{name}, {workers} worker{'s' * (workers > 1)}" for name, workers in lines]
    panel.barh(labels, [line[1] for line in lines.values()], color="#BBBBBB", label="all else")
    panel.barh(labels, [line[2] for line in lines.values()], color="#0072B2", label="in points")
    panel.set(xlabel="seconds")
    panel.invert_yaxis()
    panel.legend(frameon=False)
    write_page(
        folder,
        "sweep_speed",
        "Do sweeps use two cores well, and do small points drown in start-up costs?",
        f"Two workers speed up a training sweep {' and '.join(speed_ups)}, against a target of "
        f"{LEAST_SPEED_UP}. Starting and plotting take {serial:.1f} s, which workers cannot share. "
        f"{points:,} small comparisons take {whole:.1f} s on two workers, {outside:.0%} of it "
        f"outside the points, so such costs {'do not ' * (outside < 0.5)}dominate.",
        figure,
        Table(("sweep", "workers", "points", "seconds", "seconds in points"), runs),
        Table(
            ("sweep", "workers", "points", "seconds", "in points, for each worker"),
            [(*key, *line) for key, line in lines.items()],
        ),
        f"Medians of {repeats} runs of the whole `selfdual sweep` command, from starting Python to "
        "writing the plots, with nothing kept from earlier runs. The "
        "training sweeps are 64-128-10 on digits in fixed point, and the comparisons are of "
        f"`chain` and 2-2-1. Measured on {loky.cpu_count()} cores ({platform.machine()}) with "
        f"Python {platform.python_version()}.",
    )


if __name__ == "__main__":
    main()
