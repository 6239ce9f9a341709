"""Regenerates reports/: `python -m experiments`, or the timings with `... benchmarks`.

The timings are apart because they need an otherwise idle machine.
"""

import re
import sys
from importlib import import_module

from experiments.pages import REPORTS

SECTIONS = {
    "Mirkes's claims": (
        "six_links",
        "link_counts",
        "published_models",
        "control_links",
        "response_time",
        "throughput",
        "complexity",
    ),
    "Learning and hardware": ("word_length", "defaults", "imperfections", "feedback", "synthesis"),
}
TIMINGS = "speed", "commands", "counting_speed"
INTRODUCTION = """\
# Reports

Each page is written by the script of its name in `experiments/`. `make reports` regenerates the
answers, and `make benchmarks` the timings, which need an otherwise idle machine."""
SPEED = "## Speed\n\n[One page](speed.md) has all the timings."


def index():
    """Each page's question, verdict and plot."""
    parts = [INTRODUCTION]
    for section, names in SECTIONS.items():
        parts.append(f"## {section}")
        for name in names:
            page = (REPORTS / f"{name}.md").read_text("utf-8")
            question, verdict = re.match(r"# (.*?)\n\n(.*?)\n\n", page, re.DOTALL).groups()
            parts += f"### [{question}]({name}.md)", verdict, f"![{question}]({name}.png)"
    return "\n\n".join([*parts, SPEED]) + "\n"


if __name__ == "__main__":
    chosen = {"": sum(SECTIONS.values(), ()), "benchmarks": TIMINGS, "index": ()}[
        " ".join(sys.argv[1:])
    ]
    for name in chosen:
        print(name, file=sys.stderr)
        import_module(f"experiments.{name}").main()
    (REPORTS / "README.md").write_text(index(), "utf-8")
