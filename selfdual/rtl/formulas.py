"""A rule's program as logic: the hardware form of `rules.segments`."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import reduce

import numpy as np

from selfdual.rtl.datapath import Datapath, Value, constant
from selfdual.rtl.library import Library
from selfdual.rtl.module import literal
from selfdual.rules.expression import Op
from selfdual.rules.program import Program
from selfdual.rules.segments import Working, along, knots


class Formulas:
    def __init__(self, path: Datapath, working: Working, library: Library) -> None:
        self.path, self.working, self.library = path, working, library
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
        words = self.working.encode(program.constants).tolist()
        constants = ([constant(word, self.working.fraction)] * len(signals) for word in words)
        registers: list[Sequence[Value]] = [*zip(*signals, strict=True), *constants]
        largest = {}  # the register that holds each one's maximum
        for op, numbers in program.steps:
            arguments = [registers[number] for number in numbers]
            if op is Op.TOTAL:
                total = reduce(lambda a, b: self._saturated(self.path.sum([a, b])), *arguments)
                found = [total] * len(signals)
            elif op is Op.LARGEST:
                largest[numbers[0]] = len(registers)
                found = [_paired(self.path.larger, *arguments)] * len(signals)
            elif op in self._steps:
                found = [self._saturated(x) for x in map(self._steps[op], *arguments, strict=True)]
            else:
                found = [self._curve(op, x) for x in arguments[0]]
            if op is Op.SUBTRACT and largest.get(numbers[0]) == numbers[1]:  # which halves a table
                found = [self.path.within(x, min(x.low, -1), 0, x.fraction, "below") for x in found]
            registers.append(found)
        return list(registers[program.results[0]])

    def _saturated(self, value: Value) -> Value:
        return self.path.clamped(value, -self.working.top, self.working.top, self.working.fraction)

    def _times(self, a: Value, b: Value) -> Value:
        return self._saturated(self.path.floor(self.path.product(a, b), self.working.fraction))

    def _curve(self, op: Op, x: Value) -> Value:
        if (op, x) not in self._curves:
            self._curves[op, x] = self._along(op, x) if x.net else self._at(op, x)
        return self._curves[op, x]

    def _at(self, op: Op, x: Value) -> Value:
        fraction, curve = self.working.fraction, knots(op, self.working)[None]
        return constant(along(curve, 0, x.range(fraction)[0], self.working), fraction)

    def _along(self, op: Op, x: Value) -> Value:
        """As `segments.along`, with a table of only the segments that `x` can reach."""
        path, (fraction, _, detail) = self.path, self.working
        table, zeros = knots(op, self.working), fraction - x.fraction
        low, high = x.range(fraction)
        negative = path.less(x, constant(0))
        index, share = self._locate(x, negative)

        # Each side's segments, without those that lie between two neighbouring values of x.
        numbers = np.arange(index.high + 1)
        octaves = np.maximum((numbers >> detail) - 1, 0)
        starts = (numbers - (octaves << detail)) << octaves
        met = (starts % (1 << zeros) == 0, starts + (1 << octaves))
        sides = [
            numbers[met[0] & (starts <= most) & (met[1] > least)].tolist()
            for least, most in ((low, high), (max(-high, 1), -low))
        ]
        ends = [int(table[s, i + step]) for s in (0, 1) for i in sides[s] for step in (0, 1)]
        is_odd = np.array_equal(table[0], -table[1])  # then one side serves both
        entries = {
            i if is_odd else side << index.width | i: table[0 if is_odd else side, i : i + 2]
            for side in (0, 1)
            for i in sides[side]
        }
        address = path.text(index, index.width)
        if not is_odd:
            address = f"{{{path.text(negative, 1)}, {address}}}"
        segments = {key: (int(a), int(b) - int(a)) for key, (a, b) in entries.items()}
        left, rise = self._look_up(op, segments, address, index.width + (not is_odd))
        if is_odd:
            left, rise = (
                path.choice(negative, path.difference(constant(0), each), each)
                for each in (left, rise)
            )
        point = path.sum([left, self._times(rise, share)])
        return path.within(point, min(ends), max(ends), fraction, "curve")

    def _locate(self, x: Value, negative: Value) -> tuple[Value, Value]:
        """The number of the segment that |x| lies on, and how far along it."""
        path, (fraction, _, detail) = self.path, self.working
        largest = max(map(abs, x.range(fraction)))
        last = max(largest.bit_length() - detail - 1, 0)
        size = path.choice(negative, path.difference(constant(0), x), x)
        size = path.within(size, 0, max(largest, 1), fraction, "size")

        def highest_bit(width: int) -> str:
            bits = ((path.bits(size, detail + o, detail + o), o) for o in range(last, 0, -1))
            return "".join(f"\n        {bit} ? {width}'d{o} :" for bit, o in bits) + f" {width}'d0"

        octave = path.wire("octave", 0, last, 0, highest_bit)
        shift = path.difference(constant(last), octave)
        spread = path.wire(
            "spread", 0, (2 << (detail + last)) - 1, last,
            lambda w: f"{path.text(size, w, fraction)} << {path.text(shift, shift.width)}",
        )  # fmt: skip
        index = path.sum([replace(octave, fraction=-detail), path.floor(spread, 0)])
        index = path.within(index, 0, max((last << detail) + (largest >> last), 1), 0, "segment")
        if (bits := min(last - (fraction - x.fraction), fraction)) <= 0:
            return index, constant(0)
        return index, path.low_bits(path.floor(spread, bits), bits)

    def _look_up(
        self, op: Op, segments: dict[int, tuple[int, int]], address: str, address_bits: int
    ) -> tuple[Value, Value]:
        """A segment's left end and its rise, from a module of their own."""
        module, fraction = self.path.module, self.working.fraction
        left, rise = (
            Value("", min(*column, 0), max(*column, 1), fraction)
            for column in zip(*segments.values(), strict=True)
        )

        def entry(segment: tuple[int, int]) -> str:
            return f"{{{literal(segment[0], left.width)}, {literal(segment[1], rise.width)}}}"

        ((commonest, _),) = Counter(segments.values()).most_common(1)
        width = left.width + rise.width
        child = self.library.table(
            "reciprocal" if op is Op.DIVIDE else op.name.lower(),
            address_bits=address_bits,
            width=width,
            fraction=fraction,
            entries=[
                (key, entry(each)) for key, each in sorted(segments.items()) if each != commonest
            ],
            default=entry(commonest),
        )
        both = module.place(child, width, "entry", address=address)
        return replace(left, net=both, lsb=rise.width), replace(rise, net=both)


def _paired(join: Callable[[Value, Value], Value], values: Sequence[Value]) -> Value:
    half = len(values) // 2
    return join(_paired(join, values[:half]), _paired(join, values[half:])) if half else values[0]
