"""The adder: sums its terms. On the way back it is a branch point."""

from selfdual.elements.process import Process, Steps


def adder(self: Process) -> Steps:
    terms = yield self.receive_all()
    yield self.work("add")
    self.send(y=self.sum(terms.values()))

    g = yield self.receive_backward("y")
    yield self.work("branch")
    self.send_backward(dict.fromkeys(terms, g))  # the same gradient to every term
