"""Unified duality: a dual network of ordinary one-way elements, with the evaluator among them."""

from selfdual.elements.kinds import Duty, ElementKind, Firing, Operation, Port, Result, Role
from selfdual.graph.arrays import Indices
from selfdual.rules.rule import Rule
from selfdual.wiring import parts
from selfdual.wiring.builder import CircuitBuilder
from selfdual.wiring.circuit import Circuit
from selfdual.wiring.like_elements import LikeElements


def build(builder: CircuitBuilder, lean: bool = False) -> Circuit:
    """With `lean`, a derivative that is a constant or an operand gets no element of its own."""
    for like in builder.sorter:
        place(builder, like, lean)
    builder.place_evaluator(embedded=True)
    return builder.finish()


def place(builder: CircuitBuilder, like: LikeElements, lean: bool = False) -> None:
    parts.place_element(builder, like, like.traced.forward)
    if like.wanted and isinstance(like.part, Rule):
        _place_dual(builder, like, lean)
    elif like.wanted:
        parts.place_swapped(builder, like)


def _place_dual(builder: CircuitBuilder, like: LikeElements, lean: bool) -> None:
    """For each operand, a derivative element and a multiplier."""
    arriving, gradient = like.traced.backward.ports[0], like.readers
    if len(like.wanted) > 1:
        copy = Result("copy", Operation.PASS, (arriving.name,))
        firing = Firing("backward", 1, (arriving,), ("branch",), (copy,))
        branch = builder.place(
            ElementKind("branch", (firing,), Duty.DUAL, ".dual"), like.members, gradient
        )
        gradient, arriving = branch.signal(copy.name), arriving._replace(role=Role.FAN_OUT)
    for operand in like.wanted:
        partial = parts.derivative(like, operand)
        ports, results = [arriving], [parts.gradient(like, operand, partial.name)]
        wire = like.links[:, [like.operands.index(name) for name in partial.operands]]
        if lean and partial.operation is Operation.PASS:
            ports.append(Port(partial.name, Role.TAP))
        elif lean and not partial.operands:
            results.insert(0, partial)
        else:
            ports.append(Port(partial.name, Role.DERIVATIVE))
            wire = _place_derivative(builder, like, operand, partial, wire)
        firing = Firing("backward", 1, tuple(ports), ("multiply",), tuple(results))
        kind = ElementKind("multiplier", (firing,), Duty.DUAL, f".times_{like.operands[operand]}")
        array = builder.place(kind, like.members, gradient, wire)
        parts.send_back(builder, like, array, {operand: results[-1].name})


def _place_derivative(
    builder: CircuitBuilder, like: LikeElements, operand: int, partial: Result, tapped: Indices
) -> Indices:
    taps = parts.ports(partial.operands, Role.TAP)
    firing = Firing("derive", 0, taps, parts.derive_delay(like), (partial,))
    kind = ElementKind("derivative", (firing,), Duty.DERIVATIVE, f".by_{like.operands[operand]}")
    return builder.place(kind, like.members, tapped).signal(partial.name)
