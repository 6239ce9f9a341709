"""A loss's gradient as sweeps along an output. Each total or maximum needs one before its use."""

from typing import NamedTuple

from selfdual.rules.expression import Op
from selfdual.rules.program import Program
from selfdual.rules.segments import CURVES

REDUCING = (Op.TOTAL, Op.LARGEST)


class Sweep(NamedTuple):
    """Its fields are the program's registers."""

    made: list[int]  # for each signal, in order
    reduced: list[int]
    recalled: dict[int, int]  # costly ones from an earlier sweep, with its number
    kept: list[int]  # for a later one


def sweeps_of(program: Program) -> list[Sweep]:
    first = len(program.operands) + len(program.constants)
    steps = dict(enumerate(program.steps, first))
    varies = {register: register < len(program.operands) for register in range(first)}
    level = dict.fromkeys(range(first), 0)
    for register, (op, arguments) in steps.items():
        varies[register] = any(varies[each] for each in arguments)
        level[register] = max(level[each] for each in arguments) + (
            op in REDUCING and varies[register]
        )

    def is_costly(register: int) -> bool:
        op, arguments = steps[register]
        return op < CURVES or (op is Op.MULTIPLY and all(varies[each] for each in arguments))

    sweeps, (result,), makers = list[Sweep](), program.results, dict[int, int]()
    totals = [r for r, step in steps.items() if step.op in REDUCING and varies[r]]
    for number in range(last := level[result] + 1):
        reduced = [register for register in totals if level[register] == number + 1]
        waiting = [steps[each].arguments[0] for each in reduced] + [result] * (number + 1 == last)
        made, recalled = set[int](), dict[int, int]()
        while waiting:
            if (register := waiting.pop()) in makers:
                recalled[register] = makers[register]
            elif register not in made and register not in totals:
                made.add(register)
                waiting += steps[register].arguments if register in steps else ()
        makers |= {each: number for each in made if each in steps and is_costly(each)}
        sweeps.append(Sweep(sorted(made), reduced, recalled, []))
        for register, maker in recalled.items():
            sweeps[maker].kept.extend({register} - {*sweeps[maker].kept})
    return sweeps
