"""The pieces that the constructions put together in their different ways."""

from collections.abc import Iterable, Mapping

from selfdual.elements.kinds import ElementKind, Firing, Operation, Port, Result, Role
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


def place_element(
    builder: CircuitBuilder, like: LikeElements, *firings: Firing, more: tuple[object, ...] = ()
) -> ElementArray:
    """Place the described elements themselves. `more` wires the ports after the operands."""
    own = all(each in (like.traced.forward, like.traced.backward) for each in firings)
    kind = ElementKind(like.part.name, firings, traced=like.traced if own else None)
    array = builder.place(kind, like.members, like.links, *more)
    builder.forward[like.members] = array.signal(like.output)
    return array


def send_back(
    builder: CircuitBuilder, like: LikeElements, array: ElementArray, results: Mapping[int, str]
) -> None:
    """Let these results go back along the links of the operands with these numbers."""
    for name in set(results.values()):
        operands = [operand for operand, each in results.items() if each == name]
        builder.backward[like.links[:, operands]] = array.signal(name)[:, None]
