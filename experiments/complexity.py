"""What a self-dual element costs, and what an evaluator costs when it is built of elements."""

import numpy as np

import selfdual as sd
from experiments.pages import COLOURS, REPORTS, figure_with, span, write_page
from selfdual.costs.counts import count
from selfdual.costs.widths import operations
from selfdual.elements.kinds import Duty
from selfdual.timing.schedule import schedule
from selfdual.timing.storage import holdings
from selfdual.views.tables import Table
from selfdual.wiring.constructions import PLAIN
from selfdual.wiring.embedding import with_loss

ELEMENTS = ("synapse", "multiplier", "tanh", "rational", "adder", "branch")
LOSSES = {"squared error": sd.squared_error, "cross-entropy": sd.cross_entropy}
NETWORKS = ("4-8-3", "64-32-10")


def cost(element, construction, with_dual):
    """Operations in a round trip and stored values, of the element alone or with its dual parts."""
    circuit = sd.wire(element, construction)
    arrays = [
        b for b in circuit.arrays if b.kind.duty is Duty.DESCRIBED or (with_dual and b.kind.suffix)
    ]
    held = (
        each for each in holdings(schedule(circuit, sd.Hardware().delay)) if each.array in arrays
    )
    return operations(circuit, arrays), sum(
        int((h.depths(None) + h.parameters()).sum()) for h in held
    )


def evaluator_rows(name):
    network = sd.load(name)
    plain = count(sd.wire(network, "unified"))
    for title, loss in LOSSES.items():
        built = count(sd.wire(with_loss(network, {"y": loss}), "unified"))
        more = built.elements - plain.elements, built.links - plain.links
        yield name, title, *more, more[1] / plain.links, built.links_by_layer["loss"]


def main(folder=REPORTS):
    columns = {
        "one-way element": ("unified", False),
        "self-dual element": ("self-dual", False),
        "loaded element": ("loaded", False),
        "loaded, with its dual": ("loaded", True),
        "unified, with its dual": ("unified", True),
    }
    costs = {e: {title: cost(e, *how) for title, how in columns.items()} for e in ELEMENTS}
    evaluators = [row for name in NETWORKS for row in evaluator_rows(name)]
    rewired = sum(row[-1] for row in evaluators if row[0] == NETWORKS[-1])

    figure, panels = figure_with(2, width=10)
    colours = "#999999", COLOURS["self-dual"], COLOURS["loaded-lean"], *map(COLOURS.get, PLAIN[1:])
    for measure, (panel, label) in enumerate(
        zip(panels, ("operations per sample", "stored values"), strict=True)
    ):
        for i, (title, colour) in enumerate(zip(columns, colours, strict=True)):
            heights = [costs[element][title][measure] for element in ELEMENTS]
            panel.bar(
                np.arange(len(ELEMENTS)) + (i - 2) * 0.17, heights, 0.17, color=colour, label=title
            )
        panel.set(xticks=range(len(ELEMENTS)), xticklabels=ELEMENTS, ylabel=label)
        panel.yaxis.get_major_locator().set_params(integer=True)
    figure.legend(
        *panels[0].get_legend_handles_labels(), frameon=False, ncols=5, loc="outside upper center"
    )

    synapse = costs["synapse"]
    leanest = all(
        own["self-dual element"][m] <= own[t][m]
        for own in costs.values()
        for m in (0, 1)
        for t in list(columns)[3:]
    )
    busier = [
        name
        for name, own in costs.items()
        if own["self-dual element"][0] > max(own["one-way element"][0], own["loaded element"][0])
    ]
    write_page(
        folder,
        "complexity",
        "How complex is a self-dual element, and what does an embedded evaluator cost?",
        "A self-dual synapse does {} operations and stores {} values, where a one-way one does {} "
        "and stores {}. ".format(*synapse["self-dual element"], *synapse["one-way element"])
        + f"Element for element, {len(busier)} of the {len(costs)} kinds do more operations than "
        "their loaded and one-way counterparts. But counting their dual parts, the other "
        f"constructions {'never' if leanest else 'sometimes'} need fewer operations or stored "
        "values. An evaluator built of elements adds "
        f"{span([row[4] for row in evaluators], '.1%')} to the unified circuit's links. Swapping "
        f"squared error for cross-entropy on {NETWORKS[-1]} takes out and puts in {rewired} links "
        "there. A self-dual circuit has no evaluator in it to rewire.",
        figure,
        Table(
            ("element", "built as", "operations", "stored values"),
            [(e, t, *c) for e, own in costs.items() for t, c in own.items()],
        ),
        Table(
            ("operations / stored values", *columns),
            [(e, *(f"{a} / {b}" for a, b in own.values())) for e, own in costs.items()],
        ),
        "An operation is a product, a two-input addition, or a converter's value or derivative. "
        "The adder and the branch point have two terms. Stored values include a held weight, and "
        "operands that wait, with one sample in flight.",
        Table(
            (
                "network",
                "evaluator",
                "more elements",
                "more links",
                "as a share",
                "links of its own",
            ),
            evaluators,
        ),
        "The evaluator is the loss wired as ordinary elements, with an adder for each sum and a "
        "converter for what lies between sums, and the whole is given its unified dual. It is set "
        "against the unified circuit whose evaluator is one element.",
    )


if __name__ == "__main__":
    main()
