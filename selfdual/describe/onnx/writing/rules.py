"""An element's rule as ONNX nodes: its own operator, or one for each of its steps."""

import numpy as np
from onnx import TensorProto

from selfdual.describe.onnx.writing.builder import OnnxBuilder, Tensor
from selfdual.rules import converters
from selfdual.rules.expression import Op
from selfdual.rules.rule import Rule

PRIMITIVES = {
    Op.EXP: "Exp",
    Op.LOG: "Log",
    Op.SQRT: "Sqrt",
    Op.TANH: "Tanh",
    Op.LOGISTIC: "Sigmoid",
    Op.ERF: "Erf",
    Op.SIN: "Sin",
    Op.DIVIDE: "Div",
    Op.ADD: "Add",
    Op.SUBTRACT: "Sub",
    Op.MULTIPLY: "Mul",
    Op.FLOOR: "Floor",
    Op.HOLD: "Identity",
}
COMPARISONS = {Op.LESS: "Less", Op.AT_MOST: "LessOrEqual"}
# By program, since a saved run's rules are copies.
OPERATORS = {
    converters.relu.program: "Relu",
    converters.gelu.program: "Gelu",
    converters.maximum.program: "Max",
    converters.minimum.program: "Min",
    converters.absolute.program: "Abs",
}


def applied(builder: OnnxBuilder, rule: Rule, operands: list[Tensor]) -> Tensor:
    program = rule.program
    if program in OPERATORS:
        return builder.node(OPERATORS[program], *operands)
    for slope in program.constants:
        if program == converters.leaky(slope).program:
            return builder.node("LeakyRelu", *operands, alpha=slope)
    registers, truths = (
        [*operands, *(builder.constant(np.float32(c)) for c in program.constants)],
        {},
    )
    for op, arguments in program.steps:
        a, *others = (registers[i] for i in arguments)
        if op in COMPARISONS:
            truth = builder.node(COMPARISONS[op], a, *others)
            registers.append(builder.node("Cast", truth, to=TensorProto.FLOAT))
            truths[registers[-1]] = truth
        elif op is Op.WHERE:
            truth = truths.get(a) or builder.node("Less", np.float32(0), builder.node("Abs", a))
            registers.append(builder.node("Where", truth, *others))
        else:
            registers.append(builder.node(PRIMITIVES[op], a, *others))
    return registers[program.results[0]]
