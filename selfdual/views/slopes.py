"""A rule's value, and its slope beside the measured one."""

from collections.abc import Sequence

from selfdual.rules.checker import Finding
from selfdual.views.pictures import ALARM, INK, PALETTE, Picture, label, styled

MOST_RULES = 4


def slopes_picture(findings: Sequence[Finding]) -> Picture:
    findings = findings[:MOST_RULES]
    with styled():
        picture = Picture(figsize=(3.4 * len(findings), 3.8), layout="constrained")
        panels = picture.subplots(2, len(findings), sharex="col", squeeze=False).T
        for finding, (above, below) in zip(findings, panels, strict=True):
            own = finding.slopes
            assert own
            above.plot(own.x, own.value, color=INK)
            above.set(title=f"{label(finding.subject, 28)}: {finding.verdict}", ylabel="value")
            measured = "smoothed" if finding.approximate else "differences"
            below.plot(own.x, own.measured, color=PALETTE[5], linewidth=4, label=measured)
            below.plot(own.x, own.declared, color=INK, label="the rule's")
            if not finding.passed:
                below.axvline(own.at, color=ALARM, linestyle=":", label="worst")
            below.set(xlabel=label(own.operand), ylabel="slope")
            below.legend()
    return picture
