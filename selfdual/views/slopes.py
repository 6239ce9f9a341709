"""A rule's value, and its slope beside the measured one."""

from collections.abc import Sequence

from matplotlib.artist import Artist

from selfdual.rules.checker import Finding
from selfdual.views.pictures import ALARM, ink, label, series_colour
from selfdual.views.sheet import Sheet

MOST_RULES = 4


def draw(sheet: Sheet, findings: Sequence[Finding]) -> None:
    findings = findings[:MOST_RULES]
    panels = sheet.panels(2 * len(findings), "", (3.2, 2.0), most_across=2)
    keys: dict[object, Artist] = {}
    for finding, first, second in zip(findings, panels[::2], panels[1::2], strict=True):
        own, name = finding.slopes, label(finding.subject, 28)
        assert own
        first.plot(own.x, own.value, color=ink())
        first.set(title=name, xlabel=label(own.operand), ylabel="value")
        measured = "smoothed" if finding.approximate else "differences"
        second.plot(own.x, own.measured, color=ink(0.45, series_colour(0)), lw=4, label=measured)
        second.plot(own.x, own.declared, color=ink(), label="the rule's")
        if not finding.passed:
            second.axvline(own.at, color=ALARM, linestyle=":", label="worst")
        second.set(title=f"{name}: {finding.verdict}", xlabel=label(own.operand), ylabel="slope")
        keys |= {line.get_label(): line for line in second.lines}
    sheet.legend(panels[1], [*keys.values()], [*map(str, keys)])
