"""Unified duality: a dual network of ordinary one-way elements, with the evaluator among them."""

from functools import partial

from selfdual.wiring.construction import construction
from selfdual.wiring.element import Element


def wire(element: Element, lean: bool = False) -> None:
    """For each operand, a derivative element and a multiplier.

    With `lean`, a derivative that is a constant or an operand gets no element of its own.
    """
    if element.kind in ("adder", "branch"):
        element.work_back(apart=True)
        return
    gradient, derive = element.gradient, ["derive"] * (element.kind == "converter")
    if len(element.wanted) > 1:
        gradient = element.add("dual", "branch", kind="branch").copy(gradient)
    for x in element.wanted:
        derivative = element.add(f"by_{x}", *derive, kind="derivative")
        multiplier = element.add(f"times_{x}", "multiply", kind="multiplier")
        slope = (multiplier if lean and element.slopes[x] != "formula" else derivative).slope(x)
        element.send_back(x, multiplier.product(gradient, slope))


unified = construction(wire, name="unified", embedded=True)
lean = construction(partial(wire, lean=True), name="unified-lean", embedded=True)
