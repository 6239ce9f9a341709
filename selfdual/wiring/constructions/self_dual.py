"""Self-dual: each element stores its inputs and returns gradients over the same links."""

from selfdual.wiring import parts
from selfdual.wiring.builder import CircuitBuilder
from selfdual.wiring.circuit import Circuit
from selfdual.wiring.like_elements import LikeElements


def build(builder: CircuitBuilder, two_way: bool = True) -> Circuit:
    """Without `two_way`, each link is a pair of one-way links."""
    for like in builder.sorter:
        place(builder, like)
    builder.place_evaluator(embedded=False)
    return builder.finish(two_way)


def place(builder: CircuitBuilder, like: LikeElements) -> None:
    """The elements just as their generator has them."""
    forward, backward = like.traced.forward, like.traced.backward
    if like.wanted:
        array = parts.place_element(builder, like, forward, backward, more=(like.readers,))
        parts.send_back(builder, like, array, like.traced.returned)
    else:
        parts.place_element(builder, like, forward)
