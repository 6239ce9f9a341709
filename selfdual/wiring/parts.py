"""The pieces that the constructions put together in their different ways."""

from collections.abc import Iterable, Mapping

from selfdual.elements.kinds import Duty, ElementKind, Firing, Operation, Port, Result, Role
from selfdual.graph.nodes import Basic
from selfdual.hardware.fixed import Quantity
from selfdual.rules.expression import Op
from selfdual.rules.rule import Rule
from selfdual.wiring.builder import CircuitBuilder
from selfdual.wiring.circuit import ElementArray
from selfdual.wiring.like_elements import LikeElements


def ports(names: Iterable[str], role: Role) -> tuple[Port, ...]:
    return tuple(Port(name, role) for name in names)


def derivative(like: LikeElements, operand: int) -> Result:
    """The output's partial derivative by one operand."""
    name = f"d{like.output}/d{like.operands[operand]}"
    if not isinstance(like.part, Rule):
        return Result(name, Operation.ONE)
    return result_of(like.part.derivatives[operand], name)


def result_of(rule: Rule, name: str) -> Result:
    if rule.value.op is Op.OPERAND:
        return Result(name, Operation.PASS, rule.operands)
    return Result(name, Operation.FORMULA, rule.operands, rule=rule)


def derive_delay(like: LikeElements) -> tuple[str, ...]:
    """Only a converter's derivative takes time: a product's partials are its operands."""
    return tuple(each for each in like.traced.backward.delays if each == "derive")


def gradient(like: LikeElements, operand: int, partial: str) -> Result:
    """The backward signal for one operand: the output's times the register `partial`."""
    name, factors = f"dF/d{like.operands[operand]}", (like.traced.backward.ports[0].name, partial)
    return Result(name, Operation.PRODUCT, factors, Quantity.GRADIENT, returns=True)


def place_element(
    builder: CircuitBuilder, like: LikeElements, *firings: Firing, more: tuple[object, ...] = ()
) -> ElementArray:
    """Place the described elements themselves. `more` wires the ports after the operands."""
    own = all(each in (like.traced.forward, like.traced.backward) for each in firings)
    kind = ElementKind(like.part.name, firings, traced=like.traced if own else None)
    array = builder.place(kind, like.members, like.links, *more)
    builder.forward[like.members] = array.signal(like.output)
    return array


def place_swapped(builder: CircuitBuilder, like: LikeElements) -> None:
    """Place the backward half apart: an adder for a branch point, and the other way round."""
    name = "adder" if like.part is Basic.branch else "branch"
    kind = ElementKind(name, (like.traced.backward,), Duty.DUAL, ".dual")
    send_back(builder, like, builder.place(kind, like.members, like.readers), like.traced.returned)


def send_back(
    builder: CircuitBuilder, like: LikeElements, array: ElementArray, results: Mapping[int, str]
) -> None:
    """Let these results go back along the links of the operands with these numbers."""
    for name in set(results.values()):
        operands = [operand for operand, each in results.items() if each == name]
        builder.backward[like.links[:, operands]] = array.signal(name)[:, None]
