"""Every network of six links, and which of them give 6 / 20 / 27."""

from collections import Counter
from itertools import combinations_with_replacement, permutations, product

import numpy as np

import selfdual as sd
from experiments.pages import REPORTS, figure_with, write_page
from selfdual.costs.usage import parameter_links
from selfdual.elements.kinds import Role
from selfdual.timing.schedule import schedule
from selfdual.views.tables import Table
from selfdual.wiring.constructions import PLAIN

LINKS, CLAIMED = 6, (6, 20, 27)
RULES = {rule.name: rule for rule in (sd.synapse, sd.multiplier, sd.tanh, sd.rational)}
# A sketch is (nodes, outputs). A node is (kind, operands): terminals are of kind "x" or "w".


def links_of(nodes, outputs, with_parameters):
    readers = Counter([*outputs, *(i for _, operands in nodes for i in operands)])
    return sum(n + (n > 1) for i, n in readers.items() if with_parameters or nodes[i][0] != "w")


def operand_choices(nodes, kinds, shares_parameters):
    """Each way to give an element operands of these kinds, old or new."""
    if not kinds:
        yield nodes, ()
        return
    for grown, rest in operand_choices(nodes, kinds[1:], shares_parameters):
        yield (*grown, (kinds[0], ())), (len(grown), *rest)
        for i, (kind, _) in enumerate(grown):
            if (kind == "w") == (kinds[0] == "w") and (kind != "w" or shares_parameters):
                yield grown, (i, *rest)


def canonical(nodes, outputs):
    """The same for all sketches that differ only in order."""

    def numbered(order, operands):
        numbers, found = {}, []

        def visit(i):
            if i not in numbers:
                found.append((nodes[i][0], tuple(map(visit, operands[i]))))
                numbers[i] = len(found) - 1
            return numbers[i]

        ends = tuple(map(visit, order))
        return tuple(found), ends

    free = [
        set(permutations(ops)) if kind in ("adder", "multiplier") else [ops] for kind, ops in nodes
    ]
    return min(
        numbered(order, ops) for order in set(permutations(outputs)) for ops in product(*free)
    )


def ends_of(nodes):
    read = {i for _, operands in nodes for i in operands}
    return tuple(i for i in range(len(nodes)) if i not in read)


def is_connected(nodes):
    parts = [{i, *operands} for i, (_, operands) in enumerate(nodes)]
    reached = set(parts[0])
    for _ in nodes:
        reached = reached.union(*(part for part in parts if part & reached))
    return len(reached) == len(nodes)


def sketches(with_parameters):
    """Grown an element at a time."""
    shapes = {"synapse": ["wx"], "rational": ["xw"], "tanh": ["x"], "multiplier": ["xx"]}
    shapes["adder"] = [
        "x" * n + bias for n in range(1, LINKS) for bias in ("", "w") if n > 1 or bias
    ]
    found, frontier = set(), {()}
    while frontier:
        grown = set()
        for nodes, (kind, operand_kinds) in product(frontier, shapes.items()):
            room = LINKS - 1 - links_of(nodes, (), with_parameters)
            for kinds in (each for each in operand_kinds if each.count("x") <= room):
                for more, operands in operand_choices(nodes, kinds, with_parameters):
                    new = (*more, (kind, operands))
                    # An end that a later element reads still takes one link.
                    if links_of(new, ends_of(new), with_parameters) <= LINKS:
                        grown.add(canonical(new, ends_of(new))[0])
        for nodes in filter(is_connected, grown):
            signals = [i for i, (kind, _) in enumerate(nodes) if kind != "w"]
            spare = LINKS - links_of(nodes, ends_of(nodes), with_parameters)
            for extra in (
                c for n in range(spare + 1) for c in combinations_with_replacement(signals, n)
            ):
                if links_of(nodes, outputs := ends_of(nodes) + extra, with_parameters) == LINKS:
                    found.add(canonical(nodes, outputs))
        frontier = grown
    return sorted(found)


def build(nodes, outputs):
    net, signals = sd.Builder(), []
    for i, (kind, operands) in enumerate(nodes):
        read = [signals[j] for j in operands]
        if kind in RULES:
            signals.append(net.apply(RULES[kind], *read))
        else:
            signals.append(
                net.adder(*read)
                if read
                else net.input(f"x{i}")
                if kind == "x"
                else net.parameter(f"w{i}", 1)
            )
    net.output("y", np.array([signals[i] for i in outputs]))
    return net.build()


def formula(nodes, outputs):
    texts, seen = [], Counter()
    for kind, operands in nodes:
        seen[kind] += 1
        texts.append(
            f"{kind}({', '.join(texts[i] for i in operands)})"
            if operands
            else f"{kind}{seen[kind]}"
        )
    return "; ".join(texts[i] for i in outputs)


def with_tap_branches(circuit):
    """A tapped signal needs one more link, into a branch point, unless it comes from one."""
    tapped = {
        signal
        for array in circuit.arrays
        for column, port in enumerate(array.kind.ports)
        if port.role is Role.TAP
        for signal in array.by_port(circuit.source)[:, column].tolist()
    }
    senders = (circuit.locate(circuit.sender(signal)[0])[0] for signal in tapped)
    return circuit.links + sum(array.kind.name != "branch" for array in senders)


def without_parameters(circuit):
    return circuit.links - parameter_links(schedule(circuit, sd.Hardware().delay))


COUNTINGS = {
    "as selfdual counts": (True, lambda circuit: circuit.links),
    "taps through branch points": (True, with_tap_branches),
    "parameter links left out": (False, without_parameters),
}


def main(folder=REPORTS):
    figure, panels = figure_with(3, width=11)
    summary, matches = [], []
    for panel, (counting, (with_parameters, count)) in zip(panels, COUNTINGS.items(), strict=True):

        def counts(network, count=count):
            return tuple(count(sd.wire(network, name)) for name in PLAIN)

        found = {sketch: counts(build(*sketch)) for sketch in sketches(with_parameters)}
        assert {links for links, _, _ in found.values()} == {LINKS}
        matching = sorted(formula(*sketch) for sketch, links in found.items() if links == CLAIMED)
        matches += [(counting, text) for text in matching]
        summary.append((counting, len(found), len(matching), " / ".join(map(str, counts("chain")))))
        tally = Counter(links[1:] for links in found.values())
        sizes = 10 + 250 * np.array(list(tally.values())) / max(tally.values())
        panel.scatter(*zip(*tally, strict=True), sizes, color="#0072B2", alpha=0.5, lw=0)
        panel.scatter(*CLAIMED[1:], 120, color="#D55E00", marker="+")
        panel.set(
            title=f"{counting}: {len(matching)} of {len(found):,}",
            xlabel="loaded links",
            ylabel="unified links",
        )
        panel.xaxis.get_major_locator().set_params(integer=True)
        panel.yaxis.get_major_locator().set_params(integer=True)

    (_, every, usual, _), (_, _, branched, chain_branched), (_, more, bare, chain_bare) = summary
    write_page(
        folder,
        "six_links",
        "Which six-link networks give 6 / 20 / 27?",
        f"{usual} of the {every} six-link networks do, so the figures do not single out `chain`. "
        f"They also depend on the counting: with taps as branch points `chain` gives "
        f"{chain_branched} and {branched} networks match; with parameter links left out it gives "
        f"{chain_bare}, and {bare} of {more:,} networks match.",
        figure,
        Table(("counting", "network"), matches),
        "Each dot is a pair of counts, with an area for how many networks have it; the cross is "
        "20 / 27. Mirkes's figure is lost. `chain` is a reconstruction, and selfdual's counting "
        "rules were settled with 6 / 20 / 27 in view, so a match shows consistency and proves "
        "nothing.",
        Table(("counting", "six-link networks", "giving 6 / 20 / 27", "chain gives"), summary),
        Table(
            ("giving 6 / 20 / 27 as selfdual counts",),
            [(f"`{text}`",) for c, text in matches if c == summary[0][0]],
        ),
        "The networks are all connected ones with at least one synapse, multiplier, adder (with at "
        "most one bias), one-operand converter (`tanh`) or converter "
        "with a parameter (`rational`), "
        "with any sharing of signals and parameters and any outputs. Those that differ only in the "
        "order of an adder's or multiplier's operands, or of outputs, count once. Each is wired in "
        "all three ways and counted. A parameter link is one that carries a held value, or the "
        "gradient that returns along it; where those are left out, no parameter is shared.",
    )


if __name__ == "__main__":
    main()
