"""What goes into the HTML report of a training run."""

from collections.abc import Sequence

from selfdual.training.ranges import Range
from selfdual.views import curve, ranges as range_view
from selfdual.views.report import Section, Widths
from selfdual.views.tables import Block, Table

DIAGNOSIS = (
    "Saturations are results that did not fit their format, over the whole run. An update that "
    "rounds to 0 leaves its weight unmoved. The angle lies between the chip's gradient and the "
    "true one: 0° is exact, and 90° useless. The last two also grow once a run has converged."
)


def learning_section(history: curve.History, scores: Sequence[Block]) -> Section:
    told = "An epoch is one pass over the training rows. The held-out rows are never trained on."
    return Section("Learning", [told, Widths.drawn(curve.draw, history, ""), *scores])


def ranges_section(ranges: Sequence[Range], formats: Sequence[Block]) -> Section:
    told = (
        "Each line runs from the smallest twentieth of a layer's values to the largest, with a dot "
        "at the median. They are measured in float64, at the weights that were learned."
    )
    if any(each.format for each in ranges):
        told += (
            " Each bar is what the chip's format holds: values to its left round to 0, and those "
            "to its right overflow. A format such as 16.12 has 16 bits, 12 of them after the point."
        )
    rows = [
        (x.layer, x.quantity, str(x.format or "float64"), x.small, x.median, x.largest)
        for x in ranges
    ]
    table = Table(("layer", "", "format", "smallest twentieth", "median", "largest"), rows)
    picture = Widths.drawn(range_view.draw, ranges, "Sizes of the values")
    told_too = [each for each in formats if isinstance(each, str)]
    return Section("Values against their formats", [told, picture, table, *told_too])


def diagnosis_section(blocks: Sequence[Block]) -> Section:
    return Section("Diagnosis", [DIAGNOSIS, *blocks])
