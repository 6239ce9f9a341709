"""The modules that meet the top level's ports: inputs, targets, parameters and the evaluator."""

from dataclasses import replace

import numpy as np

from selfdual.elements.kinds import Operation, Result
from selfdual.engines.job import losses_by_output
from selfdual.hardware.fixed import DRAW_BITS, Quantity
from selfdual.rtl.datapath import Value, constant, word_on
from selfdual.rtl.elements import ElementWriter
from selfdual.rtl.hierarchy import Hierarchy, Unit
from selfdual.rtl.library import Library
from selfdual.rtl.module import Connection, VerilogModule, joined, literal
from selfdual.rtl.names import texts


def module_of(hierarchy: Hierarchy, unit: Unit, library: Library) -> VerilogModule:
    operation = unit.array.kind.results[0].operation if unit.array.kind.results else Operation.PASS
    return WRITERS.get(operation, ElementWriter)(hierarchy, unit, library).write()


class TerminalWriter(ElementWriter):
    """Sends `value` into the network."""

    value: Value

    def from_outside(self, result: Result, column: int) -> Value:
        return self.value

    def given(self, port: str, connection: Connection) -> Value:
        form = self.design.format(Quantity.SIGNAL)
        return word_on(self.module.port("input", port, form.bits, connection), form)


class TargetWriter(TerminalWriter):
    def prepare(self, received: list[tuple[str, Value]]) -> None:
        bits = self.design.format(Quantity.SIGNAL).bits
        targets = self.hierarchy.slices("target_{}", self.hierarchy.outputs, bits)
        self.value = self.given("given", targets[self.unit.rows])


class InputWriter(TerminalWriter):
    def prepare(self, received: list[tuple[str, Value]]) -> None:
        module, form = self.module, self.design.format(Quantity.GRADIENT)

        def own(port: str, width: int) -> Connection:
            return self.hierarchy.slices(port, self.hierarchy.inputs, width)[self.unit.rows]

        self.value = self.given("given", own("in_{}", self.design.format(Quantity.SIGNAL).bits))
        module.port("output", "result", form.bits, own("gradient_{}", form.bits))
        module.port("output", "arrived", 1, own("arrived_{}", 1))
        arrived, result = "1'b0", literal(0, form.bits)
        for strobe, gradient in received:
            arrived = module.read(strobe)
            result = f"{arrived} ? {self.path.word(gradient, form)} : {result}"
        module.add(f"assign result = {result};", f"assign arrived = {arrived};")


class ParameterWriter(TerminalWriter):
    """A register that can be loaded and read, and that descends by its summed gradients."""

    def prepare(self, received: list[tuple[str, Value]]) -> None:
        module, design, rows = self.module, self.design, self.unit.rows
        form, bits = design.format(Quantity.WEIGHT), design.address_bits
        initial = self.tied(
            "at_reset", form.bits, design.words(design.parameters[rows], form.fraction)
        )
        own, address = self.tied("own_address", bits, rows), module.shared("address", bits)
        store, data = module.shared("store"), module.shared("write_data", form.bits)
        module.port("output", "present", form.bits, "weights[" + texts(rows) + "]")
        weight = module.read(module.wire("weight", form.bits, kind="reg"))
        self.value = word_on(weight, form)
        changes = [f"if (reset) {weight} <= {initial};"]
        changes.append(f"else if ({store} && {address} == {own}) {weight} <= {data};")
        if self.unit.trains:
            descended = self.path.word(self._descended(self._summed(*received[0])), form)
            changes.append(f"else if (step) {weight} <= {descended};")
        module.add("always @(posedge clk)", *(f"    {line}" for line in changes))
        module.add(f"assign present = {weight};")

    def _summed(self, strobe: str, gradient: Value) -> Value:
        """The exact sum of a batch's gradients."""
        module, batch = self.module, self.design.training.batch
        total = replace(gradient, low=gradient.low * batch, high=gradient.high * batch)
        net = module.read(module.wire("total", total.width, kind="reg"))
        added = f"{net} + " * (batch > 1) + self.path.text(gradient, total.width)
        module.add(
            "always @(posedge clk)",
            f"    if (reset || {module.shared('step')}) {net} <= 0;",
            f"    else if ({module.read(strobe)} && {module.shared('learn')}) {net} <= {added};",
        )
        return replace(total, net=net)

    def _descended(self, total: Value) -> Value:
        """As `fixed.descended`."""
        multiplier, shift = self.design.training.optimiser.fixed_rate()
        self.module.add(f"// SGD at a rate of {multiplier} / 2**{shift}")
        change = self.rounded(
            self.path.product(constant(multiplier, shift), total),
            Quantity.WEIGHT,
            self.design.arithmetic.carried.fraction + shift,
            lambda: self.draw(self.module.shared("update_stream", DRAW_BITS), 0),
        )
        return self.limited(self.path.difference(self.value, change), Quantity.WEIGHT)


class EvaluatorWriter(TerminalWriter):
    """It also shows the outputs, all together, in the cycle in which it starts."""

    def prepare(self, received: list[tuple[str, Value]]) -> None:
        hierarchy, losses = self.hierarchy, self.design.training.evaluator
        self._ports = [port.name for port in self.unit.array.kind.ports]
        self._losses = [
            loss
            for own, loss in losses_by_output(hierarchy.circuit.netlist, losses)
            for _ in range(own.start, own.stop)
        ]
        bits = self.design.format(Quantity.SIGNAL).bits
        self._targets = hierarchy.slices("target_{}", hierarchy.outputs, bits)

    def from_outside(self, result: Result, column: int) -> Value:
        outputs, loss = len(self._losses), self._losses[column]
        if self.unit.array.kind.takes_targets:
            target = self.recall(self._ports[outputs + column])
        else:
            given = self.given(f"target{column}_given", self._targets[column])
            target = self.waited(
                "target", self.module.shared("launch"), given, np.zeros(1, np.int32)
            )
        operands = self.recall(self._ports[column]), target
        gradient = self.formulas.run(loss.gradient, operands, loss.rule.name)
        exact = self.design.arithmetic.working.fraction
        return self.fitted(gradient, result.quantity, exact, self.draw_for(result))

    def write(self) -> VerilogModule:
        module = super().write()
        module.port("output", "shown", 1, "outputs_valid")
        module.add("", f"assign shown = {module.read(self.fire)};")
        for tensor in self.hierarchy.outputs:
            port, form = f"{tensor.identifier}_shown", tensor.format
            words = [self.path.word(self.recall(name), form) for name in self._ports[tensor.own]]
            module.port("output", port, tensor.size * form.bits, f"out_{tensor.identifier}")
            module.add(f"assign {port} = {joined(reversed(words))};")
        return module


WRITERS: dict[Operation, type[ElementWriter]] = {
    Operation.INPUT: InputWriter,
    Operation.TARGET: TargetWriter,
    Operation.PARAMETER: ParameterWriter,
    Operation.EVALUATE: EvaluatorWriter,
}
