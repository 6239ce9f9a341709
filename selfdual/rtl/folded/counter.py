"""The logic that runs through a pass's loops. Its outputs are the pipeline's stage 0."""

from functools import cache

import numpy as np

from selfdual.folding.loops import Address
from selfdual.folding.passes import Pass
from selfdual.rtl.datapath import Value, constant
from selfdual.rtl.folded.fabric import bits_for
from selfdual.rtl.folded.pipeline import Pipeline
from selfdual.rtl.module import literal

FLAG = Value("", 0, 1, 0)


class Counter:
    """It moves on in each cycle in which `on` is up, and ends where it began."""

    def __init__(
        self, path: Pipeline, own: Pass, on: Value | None = None, reset: str = "reset"
    ) -> None:
        """With no `on`, it goes by itself once `finish` has given it a start."""
        self.path, self.own = path, own
        self._reset = path.module.shared(reset) if own.loops.places > 1 or not on else ""
        self.on = path.timed(on or path.register("on", FLAG), 0, is_control=True)
        self._axes = [axis for axis, length in enumerate(own.loops.lengths) if length > 1]
        self._is_last: dict[int, Value] = {}
        for axis in reversed(self._axes):
            self._count(axis)
        self._stepping = cache(self._stepped)

    def is_last(self, inner: int | None = None) -> Value:
        """Whether it is at the end of so many of the last axes; by default of all."""
        first = 0 if inner is None else len(self.own.loops.lengths) - inner
        flags = [flag for axis, flag in self._is_last.items() if axis >= first]
        if len(flags) < 2:
            return flags[0] if flags else constant(1)
        return self.path.wire("gate", 0, 1, 0, lambda _: " && ".join(map(self.path.whole, flags)))

    def is_first(self, last: Value) -> Value:
        """Whether the place before had `last` up, in that one's stage."""
        path, stage = self.path, self.path.stage(last)
        if not last.net:
            return last
        first = path.register("first", FLAG, stage)
        self._set(first, "1'b1", path.whole(last), path.whole(path.at(self.on, stage)))
        return first

    def address(self, address: Address) -> tuple[Value, Value]:
        """With whether it leads anywhere."""
        if address.table is None:
            return self._stepping(address.first, address.steps), constant(1)
        place = self.address(Address.counting(self.own.loops.lengths))[0]
        words = np.column_stack([np.maximum(address.table, 0), address.table >= 0])
        ends = zip(words.min(axis=0).tolist(), words.max(axis=0).tolist(), strict=True)
        found = [Value("", 0, high, 0) if low < high else constant(low) for low, high in ends]
        varying = [column for column, each in enumerate(found) if each.low < each.high]
        if varying:
            made = self.path.table(
                "addresses", place, words[:, varying], [found[x] for x in varying]
            )
            found = [
                made[varying.index(x)] if x in varying else each for x, each in enumerate(found)
            ]
        return found[0], found[1]

    def finish(self, start: str) -> None:
        """Its pace is known only once all passes have been scheduled."""
        path, loops, on = self.path, self.own.loops, self.path.whole(self.on)
        ends, module = path.whole(self.is_last()), path.module
        if not loops.rest:
            module.add(
                f"always @(posedge clk) {on} <= !{self._reset} && ({start} || {on} && !{ends});"
            )
            return
        left = path.register("rest", Value("", 0, loops.rest, 0)).net
        pauses = f"{on} && {path.whole(self.is_last(loops.inner))}"
        begins = f"{start} || {module.read(left)} == 1"
        module.add(
            "always @(posedge clk) begin",
            f"    {on} <= !{self._reset} && ({begins} || {on} && !({pauses}));",
            f"    if ({self._reset}) {left} <= 0;",
            f"    else if ({pauses} && !{ends}) {left} <= {loops.rest};",
            f"    else if ({left} != 0) {left} <= {left} - 1;",
            "end",
        )
        path.usage.luts += 2.5 * bits_for(loops.rest) + 3

    def _count(self, axis: int) -> None:
        path, most = self.path, self.own.loops.lengths[axis] - 1
        moves = " && ".join(map(path.whole, [self.on, *self._is_last.values()]))
        last = self._is_last[axis] = path.register("last", FLAG, 0)
        if most == 1:
            self._set(last, "1'b0", f"!{path.whole(last)}", moves)
            return
        left = path.register("left", Value("", 0, most, 0))
        self._set(last, "1'b0", f"{path.whole(left)} == 1", moves)
        self._set(left, str(most), f"{path.whole(last)} ? {most} : {left.net} - 1", moves)
        path.usage.luts += 2.3 * left.width + 3

    def _stepped(self, first: int, steps: tuple[int, ...]) -> Value:
        path, loops = self.path, self.own.loops
        low, high = Address(first, steps).span(loops)
        if low == high:
            return constant(low)
        found, back, jumps = path.register("address", Value("", low, high, 0), 0), 0, ""
        for axis in reversed(self._axes):
            jump = literal(steps[axis] - back, found.width)
            jumps += f"!{path.whole(self._is_last[axis])} ? {jump} : "
            back += steps[axis] * (loops.lengths[axis] - 1)
        jump = f"({jumps}{literal(-back, found.width)})"
        self._set(
            found, literal(first, found.width), f"{path.whole(found)} + {jump}", path.whole(self.on)
        )
        path.usage.luts += found.width + 2 + min(found.width, 2 * len(self._axes))
        return found

    def _set(self, register: Value, at_first: str, then: str, when: str) -> None:
        self.path.module.add(
            "always @(posedge clk)",
            f"    if ({self._reset}) {register.net} <= {at_first};",
            f"    else if ({when}) {register.net} <= {then};",
        )
