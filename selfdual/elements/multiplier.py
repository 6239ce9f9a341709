"""The multiplier: multiplies two signals."""

from selfdual.elements.process import Process, Steps


def multiplier(self: Process) -> Steps:
    x1, x2 = yield self.receive("x1", "x2")  # stored until the backward signal
    yield self.work("multiply")
    self.send(y=x1 * x2)

    g = yield self.receive_backward("y")
    yield self.work("multiply")
    self.send_backward(x1=g * x2, x2=g * x1)
