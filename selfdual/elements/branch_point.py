"""The branch point: copies a signal to all its readers. On the way back it is an adder."""

from selfdual.elements.process import Process, Steps


def branch_point(self: Process) -> Steps:
    (x,) = yield self.receive("x")
    yield self.work("branch")
    self.send(y=x)

    gradients = yield self.receive_all_backward()  # one from each reader
    yield self.work("add")
    self.send_backward(x=self.sum(gradients))
