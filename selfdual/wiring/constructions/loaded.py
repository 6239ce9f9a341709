"""Loaded functioning: each element stores its derivatives, and releases them to a dual network."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from selfdual.elements.kinds import Duty, ElementKind, Firing, Operation, Port, Result, Role
from selfdual.graph.nodes import Basic
from selfdual.hardware.fixed import Quantity
from selfdual.wiring import parts
from selfdual.wiring.builder import CircuitBuilder
from selfdual.wiring.circuit import Circuit, ElementArray
from selfdual.wiring.like_elements import LikeElements

STROBE = Result("release strobe", Operation.ONE, (), Quantity.STROBE)


def build(builder: CircuitBuilder, embedded: bool = False, lean: bool = False) -> Circuit:
    """With `embedded`, the evaluator is an element, and derivatives leave with no control signal.

    With `lean`, constant derivatives are built into the dual elements, so an adder's dual is a
    branch point.
    """
    evaluator = builder.place_evaluator(embedded, *[STROBE] * (not embedded))
    for like in builder.sorter:
        forward = like.traced.forward
        swaps = like.part is Basic.branch or (lean and like.part is Basic.adder)
        partials = {} if swaps else {i: parts.derivative(like, i) for i in like.wanted}
        sent = [partial for partial in partials.values() if partial.operands or not lean]
        delays = forward.delays + parts.derive_delay(like)
        if not sent:
            loaded = parts.place_element(builder, like, forward)
        elif embedded:
            forward = replace(forward, delays=delays, results=(*forward.results, *sent))
            loaded = parts.place_element(builder, like, forward)
        else:
            forward = replace(forward, delays=delays, results=(*forward.results, *kept(sent)))
            controls = np.broadcast_to(evaluator.signal(STROBE.name), len(like.members))
            firings = forward, release(sent, like.spare("control"), wave=1)
            loaded = parts.place_element(builder, like, *firings, more=(controls,))
        if partials:
            _place_dual(builder, like, loaded, partials, sent)
        elif like.wanted:
            parts.place_swapped(builder, like)
    return builder.finish()


def kept(partials: Iterable[Result]) -> list[Result]:
    """The derivatives that must be computed and stored. The others are operands, or 1."""
    return [
        p._replace(name=f"kept {p.name}", kept_as=p.name)
        for p in partials
        if p.operation is Operation.FORMULA
    ]


def release(partials: list[Result], control: str, wave: int, mark: str = "") -> Firing:
    """On a control signal, let the derivatives go, under their names with `mark` added."""
    one, results = Result(f"one{mark}", Operation.ONE), []
    for partial in partials:
        stored = {Operation.FORMULA: f"kept {partial.name}", Operation.ONE: one.name}.get(
            partial.operation
        )
        results.append(
            Result(partial.name + mark, Operation.PASS, (stored or partial.operands[0], control))
        )
    if any(partial.operation is Operation.ONE for partial in partials):
        results.insert(0, one)
    return Firing("release", wave, (Port(control, Role.CONTROL),), (), tuple(results))


def _place_dual(
    builder: CircuitBuilder,
    like: LikeElements,
    loaded: ElementArray,
    partials: dict[int, Result],
    sent: list[Result],
) -> None:
    names = dict.fromkeys(partial.name for partial in sent)
    ports = like.traced.backward.ports + parts.ports(names, Role.DERIVATIVE)
    constants = (partial for partial in partials.values() if partial.name not in names)
    products = {i: parts.gradient(like, i, partial.name) for i, partial in partials.items()}
    firing = Firing("backward", 1, ports, ("multiply",), (*constants, *products.values()))
    kind = ElementKind("dual", (firing,), Duty.DUAL, ".dual")
    array = builder.place(kind, like.members, like.readers, loaded.signals_of(names))
    parts.send_back(builder, like, array, {i: each.name for i, each in products.items()})
