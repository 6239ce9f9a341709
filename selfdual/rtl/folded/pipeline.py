"""The datapath, cut into clock cycles as it is built.

Each net knows its *stage*, and how far into that cycle it settles. An operation that would not fit
in its operands' cycle goes into the next, and whatever comes early is delayed by registers. A net
with no stage stays as it is for as long as it is read.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import reduce
from typing import NamedTuple

import numpy as np

from selfdual.engines.arithmetic import Fixed
from selfdual.hardware.draws import DRAWN_BITS, HALF_WORD, SHIFTS, WORD, salt
from selfdual.rtl.datapath import Datapath, Value, constant
from selfdual.rtl.folded.fabric import Fabric, Usage, bits_for, hex_lines
from selfdual.rtl.module import VerilogModule

# Nanoseconds on an ECP5 of the slowest grade, with the routes to each operation.
BLOCK, GATE, CARRY, CARRY_A_BIT, FAR = 6.0, 1.3, 2.0, 0.035, 2.4
# The other operations: their delay in gates, and their LUTs for each bit that they give.
GATES = {
    "choice": (1, 0.9),
    "pick": (1.5, 0.6),
    "gate": (1, 0.7),
    "saturated": (2, 1.2),
    "carry": (1.5, 3.5),
    "octave": (2, 2.5),
    "spread": (3, 2.6),
}
FEWEST_FOR_DSP = 5  # bits in the narrower factor


class Timing(NamedTuple):
    stage: int
    delay: float = 0.0
    is_control: bool = False  # whether its registers need a reset


class Pipeline(Datapath):
    def __init__(self, module: VerilogModule, arithmetic: Fixed, fabric: Fabric) -> None:
        super().__init__(module, arithmetic)
        self.fabric, self.usage, self.has_own_dsp = fabric, Usage(), False
        self._timings: dict[str, Timing] = {}
        self._later: dict[str, str] = {}  # each net's register
        self._read: list[str] | None = None  # by the operation that is being looked at
        self._stage: int | None = None  # of the operation that is being written

    def timed(self, value: Value, stage: int, delay: float = 0, is_control: bool = False) -> Value:
        if value.net:
            self._timings[value.net] = Timing(stage, delay, is_control)
        return value

    def stage(self, *values: Value) -> int:
        return max(
            (self._timings[x.net].stage for x in values if x.net in self._timings), default=0
        )

    def at(self, value: Value, stage: int) -> Value:
        """As it is in a later stage."""
        return replace(value, net=self._delayed(value.net, stage))

    def registered(self, value: Value) -> Value:
        return self.at(value, self.stage(value) + 1)

    def together(self, *values: Value, stage: int = 0) -> list[Value]:
        """In one stage, and straight out of registers."""
        timings = (self._timings[each.net] for each in values if each.net in self._timings)
        stage = max([stage, *(each.stage + (each.delay > 0) for each in timings)])
        return [self.at(each, stage) for each in values]

    def whole(self, value: Value) -> str:
        return self.text(value, value.width)

    def bits(self, value: Value, high: int, low: int) -> str:
        if self._read is not None:
            self._read.append(value.net)
        elif self._stage is not None:
            value = self.at(value, self._stage)
        return super().bits(value, high, low)

    def wire(
        self, hint: str, low: int, high: int, fraction: int, driver: Callable[[int], str]
    ) -> Value:
        if low == high:
            return constant(low, fraction)
        outer, width = (self._read, self._stage), Value("", low, high, 0).width
        self._read = read = list[str]()
        driver(width)
        timings = [self._timings[net] for net in read if net in self._timings]
        delay, luts = _cost(hint, width, {net: self.module.width(net) for net in read})
        stage = max((each.stage for each in timings), default=0)
        before = max((each.delay for each in timings if each.stage == stage), default=0)
        if before and before + delay > self.fabric.family.cycle:
            stage, before = stage + 1, 0
        self._read, self._stage, known = None, stage, len(self._made)
        found = super().wire(hint, low, high, fraction, driver)
        self._read, self._stage = outer
        self.usage.luts += luts * (len(self._made) > known)
        if timings:
            is_control = width == 1 and any(each.is_control for each in timings)
            self.timed(found, stage, before + delay, is_control)
        return found

    def sum(self, terms: Sequence[Value]) -> Value:
        """As a tree of two-input adders."""
        fixed = super().sum([term for term in terms if not term.net])
        left = [term for term in terms if term.net] + [fixed] * bool(fixed.low)
        while len(left) > 2:
            pairs = (left[first : first + 2] for first in range(0, len(left), 2))
            left = [Datapath.sum(self, pair) for pair in pairs]
        return super().sum(left)

    def product(self, a: Value, b: Value) -> Value:
        wide, narrow = sorted(
            [a, b], key=lambda each: (bool(each.net), _signed_bits(each)), reverse=True
        )
        corners = [x * y for x in (a.low, a.high) for y in (b.low, b.high)]
        low, high = max(min(corners), 0) if a == b else min(corners), max(corners)
        fraction, most = a.fraction + b.fraction, self.fabric.family.factor_bits
        if not wide.net:
            return constant(low, fraction)
        is_small = not narrow.net or _signed_bits(narrow) < FEWEST_FOR_DSP or wide.width < 7
        if is_small or not (self.has_own_dsp or self.fabric.spare_dsp >= 1):
            found = self._shifted_and_added(wide, narrow)
        elif (more := _signed_bits(wide) - most) > 0:
            parts = self.floor(wide, wide.fraction - more), self.low_bits(wide, more)
            found = self.sum([self.product(each, narrow) for each in parts])
        else:
            self.usage.dsp += 1
            self.fabric.spare_dsp -= not self.has_own_dsp
            # Registers on both sides, since the block lies far from the logic.
            found = self.registered(
                super().product(*self.together(a, b, stage=self.stage(a, b) + 1))
            )
            self.timed(found, self.stage(found), FAR)
        return self.within(found, low, high, fraction, "product_bits")

    def both(self, a: Value, b: Value) -> Value:
        if not (a.net and b.net):
            return self.choice(b, a, constant(0)) if a.net else self.choice(a, b, constant(0))
        return self.wire("gate", 0, 1, 0, lambda _: f"{self.whole(a)} && {self.whole(b)}")

    def any(self, flags: Iterable[Value]) -> Value:
        own = list(flags)
        if len(own) < 2:
            return own[0] if own else constant(0)
        return self.wire("pick", 0, 1, 0, lambda _: " || ".join(map(self.whole, own)))

    def pick(self, choices: Iterable[tuple[Value, Value]], or_zero: bool = False) -> Value:
        """The value whose flag is up. With none up it is anything, unless `or_zero`."""
        flags: dict[Value, list[Value]] = {}
        for flag, value in choices:
            flags.setdefault(value, []).append(flag)
        if len(flags) < 2 and not (flags and or_zero):
            return next(iter(flags), constant(0))
        # The flags are joined well ahead, so that they come out of a register.
        joined = {value: self.together(self.any(own))[0] for value, own in flags.items()}
        if len(joined) == 2 and not or_zero:
            (first, flag), (second, _) = joined.items()
            return self.choice(flag, first, second)
        fraction = max(value.fraction for value in joined)
        ends = [0, *(end for value in joined for end in value.range(fraction))]
        return self.wire(
            "pick", min(ends), max(ends), fraction,
            lambda w: "\n        | ".join(
                f"({self.whole(flag)} ? {self.text(value, w, fraction)} : {w}'d0)"
                for value, flag in joined.items()
            ),
        )  # fmt: skip

    def register(self, hint: str, like: Value, stage: int | None = None) -> Value:
        """For a loop. Its caller writes the line that sets it."""
        self.usage.flip_flops += like.width
        self.module.shared("clk")
        found = replace(like, net=self.module.wire(hint, like.width, kind="reg"), lsb=0)
        return found if stage is None else self.timed(found, stage)

    def running_sum(self, term: Value, first: Value, low: int, high: int) -> Value:
        """Of the terms since `first` was last up, a stage later."""
        term, first = self.together(term, first)
        total = self.register(
            "total", Value("", low, high, term.fraction), self.stage(term, first) + 1
        )
        before = f"({self.whole(first)} ? {total.width}'d0 : {self.whole(total)})"
        self.module.add(
            f"always @(posedge clk) {total.net} <= {before} + {self.text(term, total.width)};"
        )
        self.usage.luts += 2 * total.width
        return total

    def look_up(
        self,
        name: str,
        address: Value,
        entries: Mapping[int, tuple[int, ...]],
        columns: Sequence[Value],
    ) -> list[Value]:
        """A table in a memory, at as few of the address's low bits as tell its entries apart."""
        bits = bits_for(max(entries) - min(entries) + 1)
        keys, rows = np.fromiter(entries, int) % (1 << bits), np.array([*entries.values()])
        table = np.zeros((keys.max() + 1, len(columns)), np.int64)
        table[keys] = rows
        return self.table(name, self.low_bits(address, bits), table, columns)

    def table(
        self, name: str, address: Value, words: np.ndarray, columns: Sequence[Value]
    ) -> list[Value]:
        (address,), widths = self.together(address), [each.width for each in columns]
        memory = self.fabric.memory(sum(widths), len(words), is_fixed=True)
        file, bits = self.fabric.file(name, hex_lines(lambda: words, widths)), memory.address_bits
        net = self.module.place(
            self.fabric.ram(memory), memory.width, "entry", memory.sizes + file,
            clk=self.module.shared("clk"), write="1'b0", write_address=f"{bits}'d0",
            word=f"{memory.width}'d0", address=self.text(address, bits),
        )  # fmt: skip
        self._timings[net] = Timing(self.stage(address) + 2, GATE)
        return unpacked(net, columns)

    def scrambled(self, word: Value) -> Value:
        """As `draws.scrambled`."""

        def step(word: Value, turn: tuple[int, int]) -> Value:
            hint, joined = (
                ("gate", "{0} ^ ({0} >> {1})") if turn[0] % 2 else ("sum", "{0} + ({0} << {1})")
            )
            return self.wire(hint, 0, WORD, 0, lambda w: joined.format(self.text(word, w), turn[1]))

        if not word.net:
            return constant(salt(word.low & WORD))
        return replace(self.floor(reduce(step, enumerate(SHIFTS), word), -DRAWN_BITS), fraction=0)

    def stream(self, site: int, once: bool) -> Value:
        name = self.fabric.streams.setdefault((site, once), f"draws{len(self.fabric.streams)}")
        return Value(self.module.port("input", name, DRAWN_BITS, name), 0, HALF_WORD, 0)

    def draw(self, stream: Value, index: Value, stage: int) -> Value:
        """As `draws.rounding_draw`, ready by about this stage."""
        own = self.scrambled(self.at(index, stage - len(SHIFTS) // 2 - 1))
        return self.wire(
            "gate", 0, HALF_WORD, 0, lambda w: f"{self.text(stream, w)} ^ {self.text(own, w)}"
        )

    def _shifted_and_added(self, wide: Value, narrow: Value) -> Value:
        """A row for each bit of `narrow`, or for each signed digit of a constant."""
        rows: dict[int, list[Value]] = {1: [], -1: []}
        digits = _digits(narrow.low) if not narrow.net else dict.fromkeys(range(narrow.width), 1)
        for place, sign in digits.items():
            row = replace(wide, fraction=wide.fraction + narrow.fraction - place)
            if narrow.net:
                sign = -1 if narrow.low < 0 and place + 1 == narrow.width else 1
                row = self.choice(
                    Value(narrow.net, 0, 1, 0, narrow.lsb + place), row, constant(0, row.fraction)
                )
            rows[sign].append(row)
        added, taken = (self.sum(each) for each in rows.values())
        return self.difference(added, taken) if rows[-1] else added

    def _delayed(self, net: str, stage: int) -> str:
        while net in self._timings and (timing := self._timings[net]).stage < stage:
            if net not in self._later:
                module, width = self.module, self.module.width(net)
                later = self._later[net] = module.wire("later", width, kind="reg")
                unless = f"!{module.shared('reset')} && " if timing.is_control else ""
                module.clocked(later, unless + module.read(net))
                self._timings[later] = Timing(timing.stage + 1, 0, timing.is_control)
                self.usage.flip_flops += width
            net = self._later[net]
        return net


def unpacked(net: str, columns: Sequence[Value]) -> list[Value]:
    """Values that lie side by side on a net, the first in its lowest bits. Constants take none."""
    found, lsb = [], 0
    for each in columns:
        found.append(replace(each, net=net, lsb=lsb) if each.low < each.high else each)
        lsb += each.width * (each.low < each.high)
    return found


def _cost(hint: str, width: int, read: Mapping[str, int]) -> tuple[float, float]:
    """An operation's delay and LUTs. Any other than these only renames wires, or is a DSP block."""
    widths = sorted(read.values())
    if hint in ("sum", "difference"):
        bits = min(width, widths[-1] + 1)
        return CARRY + CARRY_A_BIT * bits, bits + 2
    if hint == "less":
        return CARRY + CARRY_A_BIT * widths[-1], widths[-1]
    if hint == "product":
        return BLOCK, 0
    gates, luts = GATES.get(hint, (0, 0))
    return gates * GATE, luts * width * (max(len(widths) // 2, 1) if hint == "pick" else 1)


def _signed_bits(value: Value) -> int:
    return value.width + (value.low >= 0)


def _digits(word: int) -> dict[int, int]:
    """The fewest ±1s, by their places, that make it."""
    found, place = {}, 0
    while word:
        if word & 1:
            found[place] = 2 - word % 4
            word -= found[place]
        word, place = word >> 1, place + 1
    return found
