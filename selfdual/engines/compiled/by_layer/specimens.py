"""What a construction makes of an element, found by wiring one and following its signals."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from selfdual.elements.catalogue import returning_operands
from selfdual.elements.kinds import Operation, Result
from selfdual.engines.compiled.nests import Term
from selfdual.engines.compiled.operations import Operations, Site
from selfdual.graph.signals import Signals
from selfdual.hardware.fixed import Format
from selfdual.hardware.settings import Delays
from selfdual.netlist.builder import Builder
from selfdual.rules.rule import Rule
from selfdual.timing.schedule import HELD, schedule
from selfdual.wiring.building import built
from selfdual.wiring.construction import Construction

GRADIENT, ONE = "gradient 0", "one"


class Made(NamedTuple):
    result: Result
    operands: tuple[Value, ...]
    is_held: bool
    is_early: bool  # whether the forward wave makes it


type Value = Made | int | str  # an operand goes by its number


class Specimen(NamedTuple):
    outputs: list[Value]
    gradients: list[Value]  # of each operand that gets one

    def term(
        self,
        value: Value,
        given: Mapping[int | str, Term],
        operations: Operations,
        site: Callable[[bool], Site],
        form: Callable[[Result], Format],
    ) -> Term:
        """`site` is told whether a result is held."""
        forward, found = (
            [] if value in self.outputs else made_for(self.outputs[0]),
            dict[Made, Term](),
        )
        for each in made_for(value):
            operands = [found[x] if isinstance(x, Made) else given[x] for x in each.operands]
            own = site(each.is_held)._replace(layer=None) if each in forward else site(each.is_held)
            found[each] = operations.result(each.result, operands, form(each.result), own)
        return found[value] if isinstance(value, Made) else given[value]


def made_for(value: Value) -> list[Made]:
    """All that it takes, operands first."""
    if not isinstance(value, Made):
        return []
    return list(dict.fromkeys([*(m for each in value.operands for m in made_for(each)), value]))


def of_rule(rule: Rule, held: Sequence[bool], construction: Construction) -> Specimen:
    return _followed(held, lambda net, operands: [net.apply(rule, *operands)], construction, rule)


@cache
def sums_plainly(construction: Construction) -> bool:
    """Whether its adders and branch points only add and copy, so that sums can be loops."""
    found = _followed([False] * 2, lambda net, x: [net.adder(*x), x[0]], construction)

    def terms(value: Value) -> set[Value]:
        is_sum = isinstance(value, Made) and value.result.operation is Operation.SUM
        return (
            {*value.operands}
            if isinstance(value, Made) and is_sum and len(value.operands) == 2
            else {value}
        )

    expected = [{0, 1}, {0}, {GRADIENT, "gradient 1"}, {GRADIENT}]
    return [*map(terms, found.outputs + found.gradients)] == expected


def _followed(
    held: Sequence[bool],
    make: Callable[[Builder, list[Signals]], list[Signals]],
    construction: Construction,
    rule: Rule | None = None,
) -> Specimen:
    net = Builder()
    net.input("spare")
    operands = [
        net.parameter(f"x{i}", 0) if own else net.input(f"x{i}") for i, own in enumerate(held)
    ]
    for number, signal in enumerate(make(net, operands)):
        net.output(f"y{number}", signal)
    netlist = net.netlist()
    returning = np.ones(len(netlist.source), bool)
    for group, own in netlist.spans():
        if rule and group.part is rule:
            returning[netlist.links_into(own)] = returning_operands(rule)
    circuit = built(netlist, construction, returning).finish()
    ticks, names = (
        schedule(circuit, Delays()),
        [*circuit.netlist.inputs, *circuit.netlist.parameters],
    )
    values: dict[int, Value] = {}
    for stage, rows, _ in circuit.segments:
        array, ports = stage.array, len(stage.array.kind.ports)
        for row in range(rows.start, rows.stop):
            signals = array.read_by(row, circuit.source)
            for column, result in enumerate(stage.firing.results, stage.results.start):
                read = tuple(
                    values[signals[array.kind.registers[name]]] for name in result.operands
                )
                value: Value = ONE  # nothing here reads a target
                if result.operation in (Operation.INPUT, Operation.PARAMETER):
                    name = names[array.origin[row]]
                    value = name if name == "spare" else int(name[1:])
                elif result.operation is Operation.EVALUATE:
                    value = f"gradient {column}"
                elif result.operation is Operation.PASS or (
                    result.operation is Operation.PRODUCT and result.returns and read[1] == ONE
                ):
                    value = read[0]
                elif result.is_computed:
                    is_held = bool(ticks.start[stage.firings][row] == HELD)
                    value = Made(result, read, is_held, circuit.runs(stage, forward_only=True))
                values[signals[ports + column]] = value
    gradients = {
        names[t]: values[circuit.source[i]] for t, i in zip(*circuit.gradient_inlets, strict=True)
    }
    outputs = [values[signal] for signal in circuit.source[circuit.output_inlets]]
    return Specimen(outputs, [gradients.get(f"x{i}", ONE) for i in range(len(held))])
