"""The modules that meet the top level's ports: inputs, targets, parameters and the evaluator."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache

import numpy as np

from selfdual.elements.kinds import Operation, Result
from selfdual.engines.job import evaluated
from selfdual.hardware.draws import DRAWN_BITS, salt
from selfdual.hardware.fixed import Format
from selfdual.rtl.datapath import Value, constant, word_on
from selfdual.rtl.elements import ElementWriter
from selfdual.rtl.hierarchy import Hierarchy, Tensor, Unit, other_bits, own_bits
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

    def given(self, port: str, form: Format, connection: Connection) -> Value:
        return word_on(self.module.port("input", port, form.bits, connection), form)


class TargetWriter(TerminalWriter):
    def prepare(self, received: list[tuple[str, Value]]) -> None:
        targets = self.hierarchy.slices("target_{}", self.hierarchy.outputs, other_bits)
        self.value = self.given("given", self.unit.outlets[0].format, targets[self.unit.rows])


class InputWriter(TerminalWriter):
    def prepare(self, received: list[tuple[str, Value]]) -> None:
        module, rows, inputs = self.module, self.unit.rows, self.hierarchy.inputs
        tensor = next(each for each in inputs if rows[0] < each.own.stop)
        form = tensor.other

        def own(port: str, width: Callable[[Tensor], int]) -> Connection:
            return self.hierarchy.slices(port, inputs, width)[rows]

        self.value = self.given("given", tensor.format, own("in_{}", own_bits))
        module.port("output", "result", form.bits, own("gradient_{}", other_bits))
        module.port("output", "arrived", 1, own("arrived_{}", lambda _: 1))
        arrived, result = "1'b0", literal(0, form.bits)
        for strobe, gradient in received:
            arrived = module.read(strobe)
            result = f"{arrived} ? {self.path.word(gradient, form)} : {result}"
        module.add(f"assign result = {result};", f"assign arrived = {arrived};")


class ParameterWriter(TerminalWriter):
    """A register that can be loaded and read, and that descends by its summed gradients."""

    def prepare(self, received: list[tuple[str, Value]]) -> None:
        module, design, rows = self.module, self.design, self.unit.rows
        form, bits = self.unit.outlets[0].format, design.address_bits
        initial = self.tied(
            "at_reset", form.bits, design.words(design.parameters[rows], form.fraction)
        )
        own, address = self.tied("own_address", bits, rows), module.shared("address", bits)
        store, data = (
            module.shared("store"),
            module.port("input", "write_data", design.weight_bits, "write_data"),
        )
        module.port("output", "present", design.weight_bits, "weights[" + texts(rows) + "]")
        weight = module.read(module.wire("weight", form.bits, kind="reg"))
        self.value = word_on(weight, form)
        changes = [f"if (reset) {weight} <= {initial};"]
        written = module.read(data, form.bits - 1)
        changes.append(f"else if ({store} && {address} == {own}) {weight} <= {written};")
        if self.unit.trains:
            descended = self.path.word(self._descended(self._summed(*received[0]), form), form)
            changes.append(f"else if (step) {weight} <= {descended};")
        module.add("always @(posedge clk)", *(f"    {line}" for line in changes))
        module.add(f"assign present = {self.path.text(self.value, design.weight_bits)};")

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

    def _descended(self, total: Value, form: Format) -> Value:
        """As `fixed.descended`."""
        multiplier, shift = self.design.training.optimiser.fixed_rate()
        self.module.add(f"// SGD at a rate of {multiplier} / 2**{shift}")

        def draw() -> Value:
            stream = self.module.shared("update_stream", DRAWN_BITS)
            return self.salted(stream, "salt", salt(self.unit.rows.astype(np.int64)))

        exact = self.path.product(constant(multiplier, shift), total)
        change = self.path.rounded(exact, form, draw, updating=True)
        return self.path.limited(self.path.difference(self.value, change), form)


class EvaluatorWriter(TerminalWriter):
    """It also shows the outputs, all together, in the cycle in which it starts."""

    def prepare(self, received: list[tuple[str, Value]]) -> None:
        self._ports = [port.name for port in self.unit.array.kind.ports]
        self._outputs = evaluated(self.design.training.chip, self.design.training.evaluator)
        self._targets = self.hierarchy.slices("target_{}", self.hierarchy.outputs, other_bits)
        self._exact = cache(self._exact_gradients)

    def from_outside(self, result: Result, column: int) -> Value:
        tensor = next(each for each in self.hierarchy.outputs if column < each.own.stop)
        place, limits = column - tensor.own.start, self._outputs[tensor.name].limits
        gradient = self.fitted(self._exact(tensor.name)[place], result, column)
        if not limits:
            return gradient
        ends = (
            constant(int(each[place]), self.design.arithmetic.carried.fraction) for each in limits
        )
        return self.path.restrained(gradient, self.recall(self._ports[column]), *ends)

    def _exact_gradients(self, name: str) -> list[Value]:
        tensor = next(each for each in self.hierarchy.outputs if each.name == name)
        columns = range(tensor.own.start, tensor.own.stop)
        operands = [(self.recall(self._ports[c]), self._target(c, tensor.other)) for c in columns]
        return self.formulas.run(self._outputs[name].loss.gradient, operands)

    def _target(self, column: int, form: Format) -> Value:
        if self.unit.array.kind.takes_targets:
            return self.recall(self._ports[len(self._targets) + column])
        given = self.given(f"target{column}_given", form, self._targets[column])
        return self.waited("target", self.module.shared("launch"), given, np.zeros(1, np.int32))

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
