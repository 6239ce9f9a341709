"""A rule's program as logic: the hardware form of `rules.segments`."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np

from selfdual.hardware.portable import bit_length
from selfdual.rtl.datapath import Datapath, Value, constant
from selfdual.rtl.library import Library
from selfdual.rtl.module import literal
from selfdual.rules.expression import Op
from selfdual.rules.program import Program, Step
from selfdual.rules.segments import along, knots

# Builds a table from its name, its address and its entries. The values stand for its columns, and
# it returns them with their nets.
type LookUp = Callable[[str, Value, Mapping[int, tuple[int, ...]], Sequence[Value]], list[Value]]


class Formulas:
    def __init__(self, path: Datapath, look_up: LookUp) -> None:
        self.path, self.working, self._look_up = path, path.arithmetic.working, look_up
        self._curves: dict[tuple[Op, Value], Value] = {}
        self._steps: dict[Op, Callable[..., Value]] = {
            Op.ADD: lambda a, b: path.sum([a, b]),
            Op.SUBTRACT: path.difference,
            Op.MULTIPLY: self._times,
            Op.DIVIDE: lambda a, b: self._times(a, self._curve(Op.DIVIDE, b)),
            Op.LESS: path.less,
            Op.AT_MOST: lambda a, b: path.less(a, b, or_equal=True),
            Op.WHERE: path.choice,
            Op.FLOOR: lambda a: path.floor(a, 0),
            Op.HOLD: lambda a: a,
        }

    def run(self, program: Program, signals: Sequence[Sequence[Value]]) -> list[Value]:
        """The program's result for each of these sets of operands, not yet rounded.

        A loss's totals and maxima run over them all.
        """
        rows = [dict(enumerate(operands)) | self.constants(program) for operands in signals]
        for register, (op, numbers) in steps_of(program).items():
            terms = [row[numbers[0]] for row in rows]
            if op is Op.TOTAL:
                total = reduce(lambda a, b: self.saturated(self.path.sum([a, b])), terms)
                found = [self.bounded(program, register, total)] * len(rows)
            elif op is Op.LARGEST:
                found = [_paired(self.path.larger, terms)] * len(rows)
            else:
                found = [self.step(program, register, row) for row in rows]
            for row, value in zip(rows, found, strict=True):
                row[register] = value
        return [row[program.results[0]] for row in rows]

    def constants(self, program: Program) -> dict[int, Value]:
        words = enumerate(self.working.encode(program.constants).tolist(), len(program.operands))
        return {register: constant(word, self.working.fraction) for register, word in words}

    def step(self, program: Program, register: int, known: Mapping[int, Value]) -> Value:
        """One that is neither a total nor a maximum."""
        op, numbers = steps_of(program)[register]
        arguments = [known[each] for each in numbers]
        if op not in self._steps:
            return self._curve(op, *arguments)
        return self.bounded(program, register, self.saturated(self._steps[op](*arguments)))

    def bounded(self, program: Program, register: int, value: Value) -> Value:
        """With the range that a softmax's form gives it, which shortens its tables."""
        steps, low, high = steps_of(program), value.low, value.high

        def is_below_largest(register: int) -> bool:
            op, numbers = steps.get(register, (None, ()))
            return op is Op.SUBTRACT and steps.get(numbers[1]) == (Op.LARGEST, numbers[:1])

        op, (term, *_) = steps[register]
        if is_below_largest(register):
            high = 0
        elif op is Op.TOTAL and term in steps and steps[term].op is Op.EXP:
            low = 1 << value.fraction if is_below_largest(steps[term].arguments[0]) else low
        if not value.net or not value.low <= low < high <= value.high:
            return value
        return self.path.within(value, low, high, value.fraction, "bounded")

    def saturated(self, value: Value) -> Value:
        return self.path.clamped(value, -self.working.top, self.working.top, self.working.fraction)

    def _times(self, a: Value, b: Value) -> Value:
        return self.saturated(self.path.floor(self.path.product(a, b), self.working.fraction))

    def _curve(self, op: Op, x: Value) -> Value:
        if (op, x) not in self._curves:
            self._curves[op, x] = self._along(op, x) if x.net else self._at(op, x)
        return self._curves[op, x]

    def _at(self, op: Op, x: Value) -> Value:
        fraction, curve = self.working.fraction, knots(op, self.working)[None]
        return constant(along(curve, 0, x.range(fraction)[0], self.working), fraction)

    def _along(self, op: Op, x: Value) -> Value:
        """As `segments.along`, with a table of only the segments that `x` can reach.

        They are numbered by its own last bit, so none lies between two of its values.
        """
        path, (fraction, _, detail) = self.path, self.working
        table, zeros = knots(op, self.working)[None], fraction - x.fraction
        negative = path.less(x, constant(0)) if x.high > 0 else constant(1)
        index, share = self._locate(x, negative)
        numbers = np.arange(index.high + 1)
        octaves = np.maximum((numbers >> detail) - 1, 0)
        starts = (numbers - (octaves << detail)) << octaves
        stops = starts + (1 << octaves)
        sizes = {
            1: (x.low, x.high * (x.high > 0) - (x.high <= 0)),
            -1: (max(-x.high, x.high > 0), -x.low),
        }
        is_odd = np.array_equal(table[0, 0], -table[0, 1])  # then one side serves both
        has_sides = bool(negative.net) and not is_odd
        entries: dict[int, tuple[int, ...]] = {}
        ends: list[Any] = []
        for sign, (least, most) in sizes.items():
            own = (starts <= most) & (stops > least)
            # A knot is the same whichever segment it is reached by. The last may lie past the top.
            points = sign * (starts[own] << zeros), sign * ((stops[own] << zeros) - 1)
            left = along(table, 0, points[0], self.working)
            beyond = table[0, int(sign < 0), _segment(abs(points[1]), detail) + 1]
            rise = np.where(octaves[own] > 0, beyond - left, 0)
            ends += *left.tolist(), *(left + rise).tolist()
            flip = sign if is_odd and negative.net else 1
            keys = numbers[own] + ((sign < 0 and has_sides) << index.width)
            entries |= dict(
                zip(
                    keys.tolist(),
                    zip((flip * left).tolist(), (flip * rise).tolist(), strict=True),
                    strict=True,
                )
            )
        address = (
            path.sum([index, replace(negative, fraction=-index.width)]) if has_sides else index
        )
        columns = [
            Value("", min(*own, 0), max(*own, 1), fraction)
            for own in zip(*entries.values(), strict=True)
        ]
        name = "reciprocal" if op is Op.DIVIDE else op.name.lower()
        first, slope = self._look_up(name, address, entries, columns)
        if is_odd and negative.net:
            first, slope = (
                path.choice(negative, path.difference(constant(0), each), each)
                for each in (first, slope)
            )
        point = path.sum([first, self._times(slope, share)])
        return path.within(point, min(ends), max(ends), fraction, "curve")

    def _locate(self, x: Value, negative: Value) -> tuple[Value, Value]:
        """The number of the segment that |x| lies on, and how far along it."""
        path, (fraction, _, detail) = self.path, self.working
        largest, word = max(abs(x.low), abs(x.high)), replace(x, fraction=0)
        last = max(largest.bit_length() - detail - 1, 0)
        size = (
            path.choice(negative, path.difference(constant(0), word), word) if x.low < 0 else word
        )
        size = path.within(size, 0, max(largest, 1), 0, "size")
        if not last:
            return size, constant(0)
        first = max(max(x.low, -x.high, 0).bit_length() - detail - 1, 0)

        def highest_bit(width: int) -> str:
            bits = ((path.bits(size, detail + o, detail + o), o) for o in range(last, first, -1))
            choices = "".join(f"\n        {bit} ? {width}'d{last - o} :" for bit, o in bits)
            return f"{choices} {width}'d{last - first}"

        shift = path.wire("octave", 0, last - first, 0, highest_bit)
        spread = path.wire(
            "spread", 0, (2 << (detail + last)) - 1, last,
            lambda w: f"{path.text(size, w)} << {path.text(shift, shift.width)}",
        )  # fmt: skip
        octave = (
            replace(path.difference(constant(last), shift), fraction=-detail)
            if shift.net
            else constant(last << detail)
        )
        index = path.sum([octave, path.floor(spread, 0)])
        index = path.within(index, 0, (last << detail) + (largest >> last), 0, "segment")
        return index, path.low_bits(path.floor(spread, bits := min(last, fraction)), bits)


def segments_module(
    path: Datapath,
    library: Library,
    name: str,
    address: Value,
    entries: Mapping[int, tuple[int, ...]],
    columns: Sequence[Value],
) -> list[Value]:
    """A table as combinational logic, in a module of its own."""
    left, rise = columns

    def entry(segment: tuple[int, ...]) -> str:
        return f"{{{literal(segment[0], left.width)}, {literal(segment[1], rise.width)}}}"

    ((commonest, _),) = Counter(entries.values()).most_common(1)
    child = library.table(
        name,
        address_bits=address.width,
        width=(width := left.width + rise.width),
        fraction=left.fraction,
        entries=[(key, entry(each)) for key, each in sorted(entries.items()) if each != commonest],
        default=entry(commonest),
    )
    both = path.module.place(child, width, "entry", address=path.text(address, address.width))
    return [replace(left, net=both, lsb=rise.width), replace(rise, net=both)]


def steps_of(program: Program) -> dict[int, Step]:
    """By the register that each fills."""
    return dict(enumerate(program.steps, len(program.operands) + len(program.constants)))


def _segment(size: np.ndarray, detail: int) -> np.ndarray:
    octave = np.maximum(bit_length(size) - detail - 1, 0)
    return np.asarray((octave << detail) + (size >> octave))


def _paired(join: Callable[[Value, Value], Value], values: Sequence[Value]) -> Value:
    half = len(values) // 2
    return join(_paired(join, values[:half]), _paired(join, values[half:])) if half else values[0]
