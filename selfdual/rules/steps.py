"""Expressions as plain data. A step is a primitive's name and its arguments' step numbers, or else
an operand's name or a constant's value."""

from collections.abc import Iterable, Sequence
from typing import Any

from selfdual.rules.expression import Expression, Op, nodes


def steps_of(*roots: Expression) -> tuple[list[list[Any]], list[int]]:
    """The steps, and the number of each root's."""
    number = {node: i for i, node in enumerate(nodes(*roots))}
    steps = [
        [node.op.name.lower(), *([number[each] for each in node.arguments] or [node.leaf])]
        for node in number
    ]
    return steps, [number[root] for root in roots]


def from_steps(
    steps: Iterable[Sequence[Any]], operands: Sequence[str], is_loss: bool = False
) -> list[Expression]:
    made: list[Expression] = []
    for name, *rest in steps:
        if (op := Op[name.upper()]) is Op.OPERAND:
            made.append(Expression(op, leaf=operands[operands.index(*rest)]))
        elif op is Op.CONSTANT:
            made.append(Expression(op, leaf=float(*rest)))
        elif (is_loss or op not in (Op.TOTAL, Op.LARGEST)) and len(rest) == _arity(op):
            made.append(Expression(op, tuple(made[i] for i in rest)))
        else:
            raise ValueError("there is a fault in a rule's steps")
    return made


def _arity(op: Op) -> int:
    return 3 if op is Op.WHERE else 2 if Op.DIVIDE <= op <= Op.AT_MOST else 1
