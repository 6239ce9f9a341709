"""The primitives in float64. The C library's exp takes a lane at a time, so here is another."""

import math
from typing import Any

from selfdual.engines.compiled.lanes import Lanes, Real, number, side_by_side
from selfdual.rules.expression import Op
from selfdual.rules.segments import exact_step

INTRINSICS = {Op.LOG: "llvm.log", Op.SQRT: "llvm.sqrt", Op.SIN: "llvm.sin", Op.FLOOR: "llvm.floor"}
DECLARED = "declare double @erf(double) memory(none)"
LN2_LEADING, LN2_REST = 0.6931471803691238, 1.9082149292705877e-10  # k times the first is exact
TERMS = 13  # of the series, whose next is below float64's last bit within ±ln(2)/2
FAR, TANH_IS_ONE = 1400.0, 20.0


def real_step(op: Op, a: Any, b: Any = None, c: Any = None) -> Any:
    if op in INTRINSICS:
        return a.step(INTRINSICS[op])
    match op:
        case Op.MULTIPLY:
            return a * b
        case Op.DIVIDE:
            return a / b
        case Op.EXP:
            return _exp(a)
        case Op.LOGISTIC:
            return 1.0 / (1.0 + _exp(0.0 - a))
        case Op.TANH:
            twos, rest = _in_parts(2.0 * a.step("llvm.fabs").clip(0.0, TANH_IS_ONE))
            grown = (power := _two_to(twos)).step("llvm.fmuladd", rest, power - 1.0)
            return (grown / (grown + 2.0)).step("llvm.copysign", a)
        case Op.ERF:
            return _erf(a)
    return exact_step(op, a, b, c, 0.0, 1.0)


def _exp(x: Any) -> Any:
    twos, rest = _in_parts(x.clip(-FAR, FAR))
    half = (twos * 0.5).step("llvm.floor")  # in two steps, which reach infinity and 0
    return (rest + 1.0) * _two_to(half) * _two_to(twos - half)


def _in_parts(x: Any) -> tuple[Any, Any]:
    """A whole k and a small r, for which exp(x) = 2ᵏ(1 + r)."""
    twos = (x * (1 / math.log(2))).step("llvm.roundeven")
    small = twos.step("llvm.fmuladd", -LN2_REST, twos.step("llvm.fmuladd", -LN2_LEADING, x))
    # Pairs of terms are joined level by level, so that few steps wait for each other.
    terms, power = [number(x.code, 1 / math.factorial(n + 2)) for n in range(TERMS - 1)], small
    while len(terms) > 1:
        pairs = zip(terms[::2], terms[1::2], strict=False)
        joined = [power.step("llvm.fmuladd", high, low) for low, high in pairs]
        terms, power = joined + terms[2 * len(joined) :], power * power
    return twos, (small * small).step("llvm.fmuladd", terms[0], small)


def _two_to(whole: Any) -> Real:
    # Added to 2⁵², a whole number lands in the last bits, from where it shifts into the exponent.
    code, width = whole.code, whole.width
    bits = Lanes(code, (whole + (2.0**52 + 1023)).cast("bitcast", "i64"), width, "i64")
    bits.text = bits.join("shl", Lanes(code, "52", 1, "i64"))[0]
    return Real(code, bits.cast("bitcast", "double"), width, "double")


def _erf(x: Real) -> Real:
    if x.width == 1:
        return Real(x.code, x.code.value(f"call double @erf({x.typed})"), 1, "double")
    lanes = (x.code.value(f"extractelement {x.typed}, i32 {lane}") for lane in range(x.width))
    return side_by_side([_erf(Real(x.code, each, 1, "double")) for each in lanes])
