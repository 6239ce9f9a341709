"""What goes into the HTML report of a sweep."""

from collections.abc import Sequence

from selfdual.views.meanings import FIGURES
from selfdual.views.report import Section, Widths
from selfdual.views.spreads import Contest, label_of
from selfdual.views.tables import Table, shown

NEARLY = 0.02  # of the best figure


def lead(contests: Sequence[Contest], figure: str) -> list[str]:
    """For each data set, the best setting and the cheapest that comes near it."""
    found = []
    for contest in (each for each in contests if each.front):
        best = contest.spreads[contest.front[-1]].mean
        near = next(
            i for i in contest.front if abs(contest.spreads[i].mean - best) <= NEARLY * abs(best)
        )
        told = f"The best {_spoken(figure)} is {_told(contest, contest.front[-1])}."
        if near != contest.front[-1]:
            told += f" The cheapest within {NEARLY:.0%} of that is {_told(contest, near)}."
        found.append(f"{contest.title}: {told}" if contest.title else told)
    return found or [f"No point has a {_spoken(figure)}."]


def fronts_section(contests: Sequence[Contest], figure: str, picture: Widths) -> Section:
    told = (
        f"A setting is marked if no other has both a better {_spoken(figure)} and fewer wires. "
        f"Figures are means over the seeds. Wires are {FIGURES['wires'].meaning.lower()}"
    )
    rows = [
        (
            ", ".join(filter(None, [each.title, _name(each, i)])),
            int(each.wires[i]),
            *each.spreads[i][1:],
        )
        for each in contests
        for i in each.front
    ]
    table = Table(("setting", "wires", figure, "least", "greatest"), rows)
    return Section("Best trade-offs", [told, picture, table])


def _name(contest: Contest, place: int) -> str:
    return label_of({key: contest.spreads[place].settings[key] for key in contest.keys})


def _told(contest: Contest, place: int) -> str:
    setting = f" ({name})" if (name := _name(contest, place)) else ""
    return f"{shown(contest.spreads[place].mean)}, on {int(contest.wires[place]):,} wires{setting}"


def _spoken(figure: str) -> str:
    return figure.replace("test_", "held-out ").replace("train_", "training ").replace("_", " ")
