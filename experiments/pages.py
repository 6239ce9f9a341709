"""What every experiment writes: a page with its verdict, a plot, and the data."""

import os
import platform
import re
import textwrap
from importlib.metadata import version
from pathlib import Path

from matplotlib.figure import Figure

from selfdual.engines.compiled.processor import host
from selfdual.views.tables import Table

REPORTS = Path(__file__).parents[1] / "reports"
COLOURS = {
    "self-dual": "#0072B2",
    "paired": "#56B4E9",
    "loaded": "#D55E00",
    "loaded-embedded": "#CC79A7",
    "loaded-lean": "#E69F00",
    "unified": "#00704F",
    "unified-lean": "#55C39B",
    "feedback-alignment": "#E69F00",
    "direct-feedback": "#6F4C9B",
}


def figure_with(panels=1, width=9.0, height=3.6, **options):
    figure = Figure((width, height), layout="constrained")
    axes = figure.subplots(1, panels, **options)
    for each in figure.axes:
        each.spines[["top", "right"]].set_visible(False)
    return figure, axes


def write_page(folder, name, question, verdict, figure, data, *blocks):
    """`data` is the table for the CSV file; `blocks` are the page's paragraphs and tables."""
    text = _written(folder, name, f"# {question}", verdict, figure, data, blocks)
    (folder / f"{name}.md").write_text(text, "utf-8")


def write_timing(folder, name, question, verdict, figure, data, *blocks):
    """The same as one section of the page on speed, whose others stay as they are."""
    page = folder / "speed.md"
    old = re.split(r"\n(?=## )", page.read_text("utf-8"))[1:] if page.exists() else []
    sections = {each.partition("\n")[0]: each for each in old}
    heading = f"## {question}"
    sections[heading] = _written(folder, name, heading, verdict, figure, data, blocks)
    page.write_text("\n".join(["# Speed\n", *sections.values()]), "utf-8")


def _written(folder, name, heading, verdict, figure, data, blocks):
    folder.mkdir(exist_ok=True)
    figure.savefig(folder / f"{name}.png", dpi=120)
    (folder / f"{name}.csv").write_text(data.csv(), "utf-8")
    made = f"Made by `python -m experiments.{name}`; the data is in [{name}.csv]({name}.csv)."
    picture = f"![{heading.lstrip('# ')}]({name}.png)"
    parts = heading, f"**Verdict:** {verdict}", picture, *blocks, made
    return "\n\n".join(map(_markdown, parts)) + "\n"


def _markdown(block):
    if isinstance(block, Table):
        return block.text("pipe")
    return (
        block
        if block.startswith(("#", "!["))
        else textwrap.fill(block, 100, break_on_hyphens=False)
    )


def machine():
    """The processor and the versions that timings depend on."""
    info = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    libraries = ", ".join(
        f"{name} {version(name)}" for name in ("NumPy", "llvmlite", "JAX", "SimPy")
    )
    processor = named[1] if named else platform.processor()
    processor += " with AVX-512" * host().is_wide
    python = platform.python_version()
    return f"{os.cpu_count()} cores of {processor}, with Python {python}, {libraries}"


def span(values, form=".2f"):
    """The least and the greatest, as "1.00 to 2.00"."""
    low, high = (format(pick(values), form) for pick in (min, max))
    return low if low == high else f"{low} to {high}"
