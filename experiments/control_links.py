"""What the loaded circuit's control links add."""

import numpy as np

import selfdual as sd
from experiments.networks import EXAMPLES, examples
from experiments.pages import REPORTS, figure_with, span, write_page
from selfdual.costs.counts import count
from selfdual.views.tables import Table

HALF = (0.4, 0.6)  # what counts as "about half"


def main(folder=REPORTS):
    rows = []
    for name, network in examples().items():
        counts = count(sd.wire(network, "loaded"))
        control, forward = (counts.links_by_role[role] for role in ("control", "forward"))
        embedded = sd.wire(network, "loaded-embedded").links
        shares = control / forward, control / (counts.links - control)
        rows.append((name, forward, control, counts.links, embedded, *shares))
    names, *_, of_forward, of_rest = zip(*rows, strict=True)

    figure, panel = figure_with()
    places = np.arange(len(rows))
    panel.bar(places - 0.2, of_forward, 0.4, color="#E69F00", label="of the forward links")
    panel.bar(
        places + 0.2, of_rest, 0.4, color="#D55E00", label="of the rest of the loaded circuit"
    )
    panel.axhline(0.5, color="black", ls="--", lw=1, label="the claim")
    panel.set(xticks=places, xticklabels=names, ylabel="control links, as a share", ylim=(0, 0.62))
    panel.legend(frameon=False, ncols=3, loc="upper right")

    def holding(shares):
        chosen = [n for n, share in zip(names, shares, strict=True) if HALF[0] <= share <= HALF[1]]
        return ", ".join(f"`{name}`" for name in chosen) or "no network"

    headers = "network", "forward links", "control links", "loaded", "loaded-embedded"
    table = Table((*headers, "control ÷ forward", "control ÷ the rest"), rows)
    write_page(
        folder,
        "control_links",
        "Do control links add about half as many links again?",
        f"It depends on the total. They add {span(of_rest, '.0%')} to the rest of the loaded "
        f"circuit, so of that total the claim holds for {holding(of_rest)}. They are "
        f"{span(of_forward, '.0%')} of the forward links alone, which is about half "
        f"({HALF[0]:.0%} to {HALF[1]:.0%}) for {holding(of_forward)}.",
        figure,
        table,
        table,
        "Every element but a branch point has one control link. An embedded evaluator does without "
        "them, for one target link per output. " + EXAMPLES,
    )


if __name__ == "__main__":
    main()
