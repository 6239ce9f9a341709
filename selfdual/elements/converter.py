"""The nonlinear converter: works out a rule, such as tanh or any `@element`."""

from selfdual.elements.process import Process, Steps


def converter(self: Process) -> Steps:
    operands = yield self.receive_all()  # stored until the backward signal
    yield self.work("convert")
    self.send(y=self.value(operands))

    g = yield self.receive_backward("y")
    yield self.work("derive", "multiply")
    self.send_backward({name: g * self.slope(name, operands) for name in operands})
