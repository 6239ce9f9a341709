"""Constructions as users write them, with documented names only."""

import selfdual as sd


def sign(x):
    return (x > 0) - (x < 0)


@sd.construction(two_way=True)
def stored_slopes(element):
    """A converter works its slope out on the way forward, and keeps that."""
    if element.kind != "converter":
        element.work_back()
        return
    forward, backward = element.forward("derive"), element.backward("multiply")
    for x in element.wanted:
        element.send_back(x, backward.product(element.gradient, forward.slope(x)))


@sd.construction(two_way=True)
def converters_apart(element):
    element.work_back(apart=element.kind == "converter")


@sd.construction(two_way=True, approximate=True)
def sign_feedback(element):
    if element.kind != "synapse":
        element.work_back()
        return
    weight, x = element.operands.values()
    back = element.backward("multiply")
    element.send_back("weight", back.product(element.gradient, x))
    element.send_back("x", back.product(element.gradient, back.apply(sign, weight)))


@sd.construction(two_way=True, embedded=True)
def roundabout(element):
    """Exact, by every way that there is: taps, copies, sums and releases."""
    g = element.gradient
    if element.kind == "branch":
        total = element.add("collect", "add").sum(g)
        element.send_back("x", element.add("relay", "branch").copy(total))
    elif element.kind == "adder":
        element.send_back("x", element.backward("branch").copy(g))
    elif element.name == "tanh":
        slope = element.add("slope", "derive").apply(lambda y: 1 - y * y, element.output)
        element.send_back("x", element.backward("multiply").product(slope, g))
    else:
        g = element.backward().copy(g)
        for x in element.wanted:
            early = element.add(f"early_{x}")
            held = element.add(f"held_{x}").release(early.slope(x))
            late = element.add(f"late_{x}", "multiply")
            element.send_back(x, late.copy(late.product(g, held)))


OWN = (stored_slopes, converters_apart, sign_feedback, roundabout)
