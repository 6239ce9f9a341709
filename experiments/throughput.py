"""What the self-dual circuit pays for its few links, beside all its rivals."""

from collections import Counter

import numpy as np

import selfdual as sd
from experiments.networks import EXAMPLES, examples
from experiments.pages import COLOURS, REPORTS, figure_with, span, write_page
from selfdual.costs.widths import wires
from selfdual.hardware.settings import Delays, Numbers
from selfdual.timing.hazards import Overlap
from selfdual.timing.schedule import schedule
from selfdual.timing.storage import stored_bits
from selfdual.views.tables import Table
from selfdual.wiring.constructions import CONSTRUCTIONS
from selfdual.wiring.formats import SignalFormats

WAYS = [name for name in COLOURS if name in CONSTRUCTIONS]  # the exact ones, by family
NUMBERS = Numbers(fixed="16.12")
RANDOM_DELAYS = 25


def stream(circuit, delays):
    ticks = schedule(circuit, delays)
    return ticks, Overlap(ticks, sd.Hardware(delay=delays)).least_interval()


def random_delays(rng):
    names = ("link", "multiply", "add", "convert", "derive", "evaluate")
    return Delays(**{name: int(rng.integers(1, 9)) for name in names})


def main(folder=REPORTS):
    rows, winners, rng = [], Counter(), np.random.default_rng(0)
    for name, network in examples().items():
        circuits = {each: sd.wire(network, each) for each in WAYS}
        counted = {each: wires(circuit, NUMBERS) for each, circuit in circuits.items()}
        for each, circuit in circuits.items():
            ticks, interval = stream(circuit, Delays())
            bits = stored_bits(ticks, SignalFormats(circuit, NUMBERS), interval)
            rows.append(
                (name, each, counted[each], interval, bits, 1e6 / (interval * counted[each]))
            )
        for delays in (random_delays(rng) for _ in range(RANDOM_DELAYS)):
            winners[min(circuits, key=lambda c: stream(circuits[c], delays)[1] * counted[c])] += 1
    names = list(dict.fromkeys(row[0] for row in rows))
    found = {(row[0], row[1]): row[2:] for row in rows}

    def against(rival, column):
        return [found[n, "self-dual"][column] / found[n, rival][column] for n in names]

    figure, panel = figure_with(width=10)
    for i, each in enumerate(WAYS):
        places = np.arange(len(names)) + (i - 3) * 0.12
        panel.bar(places, 1 / np.array(against(each, 3)), 0.12, color=COLOURS[each], label=each)
    panel.set(
        xticks=range(len(names)),
        xticklabels=names,
        ylabel="samples per tick per wire\n(self-dual = 1)",
    )
    figure.legend(frameon=False, ncols=7, loc="outside upper center", fontsize=9)

    best = Counter(max(WAYS, key=lambda each: found[name, each][3]) for name in names)

    def ranking(counter):
        return ", ".join(f"`{each}` on {n}" for each, n in counter.most_common())

    def by_construction(title, column):
        return Table((title, *WAYS), [(n, *(found[n, c][column] for c in WAYS)) for n in names])

    write_page(
        folder,
        "throughput",
        "What does self-dual pay in throughput and storage, and who wins per wire?",
        f"Its least safe interval is {span(against('unified-lean', 1), '.1f')} times the lean "
        f"unified circuit's, with {span(against('unified-lean', 0), '.0%')} of the wires. Each at "
        f"its own interval, it stores {span(against('unified-lean', 2), '.0%')} of the bits. With "
        f"the default delays the most samples per tick per wire come from {ranking(best)} of the "
        f"{len(names)} networks; with random delays, from {ranking(winners)} of "
        f"{winners.total()} cases.",
        figure,
        Table(
            (
                "network",
                "construction",
                "wires",
                "least interval",
                "stored bits",
                "samples per million wire-ticks",
            ),
            rows,
        ),
        by_construction("least safe interval", 1),
        by_construction("wires", 0),
        by_construction("bits stored at that interval", 2),
        "A self-dual element does both waves, and so does a loaded one that waits for a control "
        "signal. The interval must then keep the two apart in every element at once, so it jumps "
        "about with the network and the delays; in a unified circuit it is just the longest single "
        "delay. A slow stream has few samples in flight, and so needs little storage. Registers "
        "are as deep as each stream needs, and the ranking counts wires only, not storage or "
        f"arithmetic. Words have 16 bits. For each network, {RANDOM_DELAYS} seeded draws give "
        "every delay but `branch` a value from 1 to 8. " + EXAMPLES,
    )


if __name__ == "__main__":
    main()
