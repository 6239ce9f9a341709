"""How long do a first training run and a large table take?"""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import duckdb

import selfdual as sd
from experiments.pages import COLOURS, REPORTS, figure_with, machine, write_page
from selfdual.data.sources import load_data
from selfdual.views.tables import Table

INPUTS = 10


def train_digits(*flags):
    command = [sys.executable, "-m", "selfdual", "train", "64-32-10", "digits", "--json", *flags]
    return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)


def write_tables(folder, rows):
    """The same rows in three forms, by name."""
    duckdb.execute("set enable_progress_bar = false")
    numbers = [f"(hash(i, {k}) % 2000000) / 1e5 - 10" for k in range(INPUTS)]
    plain = [f"round({each}, 5)" for each in numbers]
    commas = [f"replace({each}::varchar, '.', ',')" for each in plain]
    forms = {
        "CSV": ("plain.csv", plain, "format csv"),
        "CSV with decimal commas": ("commas.csv", commas, "format csv, delimiter ';'"),
        "Parquet": ("table.parquet", plain, "format parquet"),
    }
    for name, cells, options in forms.values():
        columns = ", ".join(f"{cell} as x{k}" for k, cell in enumerate(cells))
        query = (
            f"select {columns}, ['ash', 'elm', 'oak'][i % 3 + 1] as kind from range({rows}) t(i)"
        )
        duckdb.execute(f"copy ({query}) to '{folder / name}' ({options})")
    return {form: folder / name for form, (name, _, _) in forms.items()}


def timed(work, repeats):
    """The median seconds, and the last result."""
    seconds = []
    for _ in range(repeats):
        began = time.perf_counter()
        result = work()
        seconds.append(time.perf_counter() - began)
    return statistics.median(seconds), result


def main(folder=REPORTS, rows=10**6, repeats=3):
    trained, loaded = [], []
    for name, flags in (("float64", ()), ("16.12", ("--fixed", "16.12"))):
        seconds, result = timed(partial(train_digits, *flags), repeats)
        trained.append(
            (f"digits, {name}", seconds, result["train_seconds"], result["test_accuracy"])
        )
    with tempfile.TemporaryDirectory() as scratch:
        for form, path in write_tables(Path(scratch), rows).items():
            seconds, data = timed(partial(load_data, path, sd.load(f"{INPUTS}-3")), repeats)
            assert data.inputs.shape == (rows, INPUTS)
            loaded.append((f"{rows:,} rows of {form}", seconds, None, None))

    table = Table(("task", "seconds", "of them training", "held-out accuracy"), trained + loaded)
    figure, axes = figure_with(height=2.6)
    tasks, seconds, *_ = zip(*table.rows, strict=True)
    axes.bar_label(axes.barh(tasks, seconds, color=COLOURS["self-dual"]), fmt="%.1f", padding=3)
    axes.invert_yaxis()
    axes.set_xlabel("seconds")
    (_, whole, _, accuracy), (_, whole_fixed, _, accuracy_fixed) = trained
    verdict = (
        f"`selfdual train 64-32-10 digits` reaches {accuracy:.1%} on held-out rows in {whole:.1f} "
        f"s, and {accuracy_fixed:.1%} in {whole_fixed:.1f} s at `--fixed 16.12`. A CSV file of "
        f"{rows:,} rows loads in {loaded[0][1]:.1f} s."
    )
    method = (
        f"Each figure is the median of {repeats} runs on {machine()}. A training run is the whole "
        "command, from starting Python. A table has "
        f"{INPUTS} columns of numbers and one of text labels, and is timed until it is in arrays."
    )
    write_page(folder, "training_speed", __doc__, verdict, figure, table, table, method)


if __name__ == "__main__":
    main()
