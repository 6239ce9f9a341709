"""Loaded functioning: each element stores its derivatives, and releases them to a dual network."""

from functools import partial

from selfdual.wiring.construction import construction
from selfdual.wiring.element import Element


def wire(element: Element, at_once: bool = False, lean: bool = False) -> None:
    """With `at_once`, derivatives leave with no control signal.

    With `lean`, constant derivatives are built into the dual elements, so an adder's dual is a
    branch point.
    """
    if element.kind == "branch" or (lean and element.kind == "adder"):
        element.work_back(apart=True)
        return
    dual = element.add("dual", "multiply")
    slopes = {x: dual.slope(x) for x in element.wanted if lean and element.slopes[x] == "constant"}
    if sent := [x for x in element.wanted if x not in slopes]:
        forward = element.forward(*["derive"] * (element.kind == "converter"))
        for x in sent:
            slope = forward.slope(x)
            slopes[x] = slope if at_once else element.backward().release(slope)
    for x in element.wanted:
        element.send_back(x, dual.product(element.gradient, slopes[x]))


_loaded = partial(construction, evaluator_first=True)
loaded = _loaded(wire, name="loaded")
embedded = _loaded(partial(wire, at_once=True), name="loaded-embedded", embedded=True)
lean = _loaded(partial(wire, lean=True), name="loaded-lean")
