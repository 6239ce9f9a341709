"""Self-dual: each element stores its inputs and returns gradients over the same links."""

from selfdual.wiring.construction import construction
from selfdual.wiring.element import Element


def wire(element: Element) -> None:
    element.work_back()


self_dual = construction(wire, name="self-dual", two_way=True)
paired = construction(wire, name="paired")  # each link is a pair of one-way links
