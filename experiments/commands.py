"""Every command and its Python call as a whole process, on a small and a large input."""

import shutil
import tempfile
from pathlib import Path

import duckdb
import numpy as np

import selfdual as sd
from experiments.pages import REPORTS, figure_with, machine, span, write_timing
from experiments.processes import process
from selfdual.views.tables import Table

SMALL, MIDDLE, LARGE, HUGE = "5-9-3", "97-41-6", "613-217-83-6", "3001-2003-1009-11"
CHIP = "hardware=dict(numbers=dict(fixed='16.12'))"
FOLDED = "construction='paired', device='ecp5-45f'"
ROWS = 1_000_000
PLAN = """
command = "train"
[grid]
network = ["{}"]
data = ["{}.npz"]
bits = [6, 8, 10, 12]
seed = {}
"""
OWN = """
import selfdual as sd

@sd.evaluator
def squares(y, target):
    return (y - target) @ (y - target) / 2, y - target
"""
# For each job: its sizes, its command and its call. Each size has data under its own name.
JOBS = (
    ((SMALL, HUGE), "compare {0}", "sd.compare('{0}')"),
    ((SMALL, LARGE), "compare {0} --report r.html", "sd.compare('{0}').report('r.html')"),
    ((SMALL, MIDDLE), "compare {0} --order 2", "sd.compare('{0}', order=2)"),
    ((SMALL, HUGE), "compare {0} --multipliers 64", "sd.compare('{0}', multipliers=64)"),
    ((SMALL, LARGE), "check {0}", "sd.check('{0}')"),
    ((SMALL, LARGE), "simulate {0} --input {0}.npy", "sd.simulate('{0}', '{0}.npy')"),
    ((SMALL, LARGE), "simulate {0} --plot p.png", "sd.simulate('{0}').timeline('p.png')"),
    ((SMALL, MIDDLE), "simulate {0} --vcd w.vcd", "sd.simulate('{0}').vcd('w.vcd')"),
    ((SMALL, LARGE), "train {0} {0}.npz", "sd.train('{0}', '{0}.npz')"),
    (
        (SMALL, LARGE),
        "train {0} {0}.npz --bits 8,8,16 --report r.html",
        "sd.train('{0}', '{0}.npz', bits='8,8,16').report('r.html')",
    ),
    (
        (SMALL, LARGE),
        "train {0} {0}.npz --construction direct-feedback --loss own.py:squares",
        "sd.train('{0}', '{0}.npz', construction='direct-feedback', loss='own.py:squares')",
    ),
    ((SMALL,), "train {0} million.csv --epochs 1", "sd.train('{0}', 'million.csv', epochs=1)"),
    ((SMALL, MIDDLE), "sweep {0}.toml --out out", "sd.sweep('{0}.toml', out='out')"),
    (
        (SMALL, LARGE),
        "export {0} --fixed 16.12 --verilog out",
        f"sd.export_verilog('{{0}}', 'out', {CHIP})",
    ),
    (
        (SMALL, MIDDLE),
        "export {0} --fixed 16.12 --construction paired --device ecp5-45f --verilog out",
        f"sd.export_verilog('{{0}}', 'out', {CHIP}, {FOLDED})",
    ),
    ((SMALL, HUGE), "export {0} --onnx m.onnx", "sd.export_onnx('{0}', 'm.onnx')"),
)


def write_inputs(folder):
    """Classes that a network of the same sizes tells apart."""
    rng = np.random.default_rng(0)
    for name, rows in {SMALL: 300, MIDDLE: 2000, LARGE: 5000}.items():
        x = rng.normal(size=(rows, int(name.partition("-")[0])))
        np.save(folder / f"{name}.npy", x)
        np.savez(folder / f"{name}.npz", x=x, y=sd.predict(sd.load(name, seed=7), x).argmax(axis=1))
        seeds = [*range(1 if name == SMALL else 4)]
        (folder / f"{name}.toml").write_text(PLAN.format(name, name, seeds))
    (folder / "own.py").write_text(OWN)
    columns = ", ".join(f"(hash(i, {k}) % 20000) / 1e3 as x{k}" for k in range(5))
    query = f"select {columns}, ['ash', 'elm', 'oak'][1 + floor(x0 / 7)::int] as kind"
    duckdb.execute("set enable_progress_bar = false")
    duckdb.execute(f"copy ({query} from range({ROWS}) t(i)) to '{folder / 'million.csv'}'")


def timed(arguments, folder):
    shutil.rmtree(folder / "out", ignore_errors=True)
    return process(arguments, folder)


def measured(folder):
    for sizes, command, call in JOBS:
        for size in sizes:
            typed = timed(["-m", "selfdual", *command.format(size).split()], folder)
            called = timed(["-c", f"import selfdual as sd; print({call.format(size)})"], folder)
            yield command.format(size), typed.seconds, called.seconds, typed.megabytes


def main(folder=REPORTS):
    with tempfile.TemporaryDirectory() as scratch:
        write_inputs(Path(scratch))
        start = min(timed(["-c", "import selfdual"], Path(scratch)).seconds for _ in range(3))
        rows = [*measured(Path(scratch))]

    figure, panel = figure_with(height=1 + 0.2 * len(rows), width=10)
    names, typed, called, _ = zip(*rows, strict=True)
    panel.barh(names, typed, color="#56B4E9", label="command")
    panel.plot(called, names, "|", color="black", label="Python call")
    panel.set(xlabel="seconds, whole process", ylim=(len(rows) - 0.5, -0.5))
    panel.tick_params(axis="y", labelsize=7)
    panel.legend(frameon=False)
    table = Table(("selfdual", "seconds", "as a Python call", "peak MB"), rows)
    small = [row[1] for row in rows if SMALL in row[0] and "million" not in row[0]]
    write_timing(
        folder,
        "commands",
        "How long does each command take?",
        f"On {SMALL}, a command takes {span(small, '.1f')} s, of which {start:.1f} s is importing. "
        f"The longest here is `{names[np.argmax(typed)]}`, at {max(typed):.0f} s.",
        figure,
        table,
        table,
        f"Each is one run of a whole process, on {machine()}. The data are random rows, classed by "
        f"another network: 300 for {SMALL}, 2,000 for {MIDDLE} and 5,000 for {LARGE}. "
        "`million.csv` has a million. The sweeps train 4 and 16 points on two workers.",
    )


if __name__ == "__main__":
    main()
