"""The synapse: multiplies a signal by a weight."""

from selfdual.elements.process import Process, Steps


def synapse(self: Process) -> Steps:
    weight, x = yield self.receive("weight", "x")  # stored until the backward signal
    yield self.work("multiply")
    self.send(y=weight * x)

    g = yield self.receive_backward("y")
    yield self.work("multiply")
    self.send_backward(weight=g * x, x=g * weight)
