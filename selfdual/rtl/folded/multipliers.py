"""The module of the shared multipliers: their weights, their passes, and the lanes themselves."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from selfdual.folding.loops import Address, Loops
from selfdual.folding.passes import Drain, Multiply, Plan, Store, Transfer, Wave
from selfdual.folding.settings import sides_of
from selfdual.folding.sharing import UNIT
from selfdual.graph.arrays import Indices
from selfdual.graph.nodes import Basic
from selfdual.hardware.fixed import Format
from selfdual.rtl.datapath import Value, constant, word_on
from selfdual.rtl.folded.counter import FLAG
from selfdual.rtl.folded.fabric import bits_for, hex_lines
from selfdual.rtl.folded.lane import Lane, as_word, whole
from selfdual.rtl.folded.unit import READ_TICKS, Board, Unit, shared

ADDRESSED = 2  # the stage in which the weights' memory gets its address


class Multipliers(Unit):
    def __init__(self, board: Board, plan: Plan, word_bits: int, turns: tuple[int, int]) -> None:
        """`turns` are the weights' among those that take words, and among those that give them."""
        super().__init__(board, UNIT)
        self.plan, self.lanes, path = plan, plan.lanes, self.path
        self.jobs = [each for each in plan.passes if isinstance(each, Multiply)]
        self._weight = word_on("", Format(max(x.formats.forward.bits for x in plan.products), 0))
        self._counting = {job: self.counter(job) for job in self.jobs}
        self._on = {job: path.registered(each.on) for job, each in self._counting.items()}
        self._last = {job: self._counting[job].is_last(job.loops.inner) for job in self.jobs}
        self._rows = {
            job: self._counting[job].address(job.products.row(job.axes))[0] for job in self.jobs
        }
        # The rows that are read, each with whether it is wanted now, in the cycle before.
        self._reading = [
            (self._on[job], self._rows[job]) for job in self._doing(Wave.FORWARD, Wave.BACKWARD)
        ]
        self._reading = [(on, path.at(row, ADDRESSED - 1)) for on, row in self._reading]
        self._read_late, self._writing = 0, list[tuple[Value, Value]]()
        self._read_operands()

        construction = board.chip.wiring.construction.name
        is_apart = sides_of(construction) > 1 and bool(self._doing(Wave.BACKWARD, Wave.UPDATE))
        copies = ["weights", "dual_weights"][: 1 + (is_apart and construction == "unified")]
        for name in (*copies, "written"):
            self.module.named(name, self.lanes * self._weight.width)
        self.sides = [self._lane("lane", self._doing(Wave.FORWARD) if is_apart else self.jobs)]
        if is_apart:
            self.sides.append(self._lane("dual_lane", self._doing(Wave.BACKWARD, Wave.UPDATE)))
        terms = [
            self._term(lane, copies[min(side, len(copies) - 1)], side and not copies[1:])
            for side, lane in enumerate(self.sides)
        ]
        # The widths of the buses that bring a loaded circuit's dual its weights and signals.
        signal = max(each.width for each in self._signals.values())
        is_loaded = is_apart and not copies[1:]
        self.between_sides = [self.lanes * self._weight.width, self.lanes * signal] * is_loaded
        self._add_sums(self.sides[0], terms[0])
        updated = self._go_back(self.sides[-1], terms[-1], copies[-1])
        self.transfer = Transfer("weights", UNIT, UNIT, Loops((plan.rows, self.lanes)))
        self._take(self.sides[-1], updated, turns[0], word_bits)
        self._give(turns[1], word_bits)
        self._add_weights(copies)
        for lane in self.sides:
            self._place(lane)
        for before, job in pairwise(self.jobs):
            is_late = before.wave is Wave.UPDATE and job.wave is not Wave.UPDATE
            job.waits.append((before, self._read_late * is_late))
        for before, job in pairwise(self._doing(Wave.BACKWARD)):
            job.waits.append((before, before.products.lanes))

    def order(self) -> Indices:
        """The parameter in each of its words, as they are streamed; or -1."""
        return np.concatenate([each.weights(self.lanes) for each in self.plan.products])

    def _doing(self, *waves: Wave) -> list[Multiply]:
        return [job for job in self.jobs if job.wave in waves]

    def _first(self, jobs: Iterable[Multiply]) -> Value:
        """Whether a sum begins."""
        firsts = {job: self._counting[job].is_first(self._last[job]) for job in jobs}
        return self.path.any(self.path.both(self._on[job], first) for job, first in firsts.items())

    def _ending(self, jobs: Iterable[Multiply]) -> Value:
        return self.path.any(self.path.both(self._on[job], self._last[job]) for job in jobs)

    def _read_operands(self) -> None:
        self._signals: dict[Store, Value] = {}
        gradients = []
        for job, counter in self._counting.items():
            for access, (value,) in self.read(counter, job.reads, 1).items():
                if access is job.gradient:
                    gradients.append((self._on[job], whole(value)))
                else:
                    self._signals.setdefault(access.store, value)
        self._gradient = self.path.together(
            self.path.pick(gradients), stage=ADDRESSED + READ_TICKS
        )[0]

    def _lane(self, title: str, jobs: Sequence[Multiply]) -> Lane:
        def key(job: Multiply, among: str) -> tuple[Value, Sequence[int]]:
            products = job.products
            first, steps = (
                products.address(job.axes, "product"),
                [x.steps.product for x in products.across],
            )
            if among != "product":
                first, steps = (
                    products.in_tensor(job.axes),
                    [*products.in_tensor([], lanes=True).steps],
                )
            if among == "parameters":
                first = replace(first, first=first.first + products.first_weight)
            return self._counting[job].address(first)[0], steps

        return Lane(self.board, self.path, title, {job: self._on[job] for job in jobs}, key)

    def _slice(self, net: str, like: Value, lane: str = "lane") -> str:
        return f"{self.module.read(net)}[{lane}*{like.width} +: {like.width}]"

    def _term(self, lane: Lane, weights: str, over_buses: bool | int) -> Value:
        """A loaded circuit's dual gets its operands over buses, which takes a cycle."""
        stage, signals = ADDRESSED + READ_TICKS, dict[Store, Value]()
        for store in dict.fromkeys(access.store for job in lane.jobs for access in job.signals):
            assert store.spread
            like, used = self._signals[store], store.spread.lanes
            own = f"lane < {used} ? {self._slice(like.net, like, f'lane%{used}')} : {like.width}'d0"
            signals[store] = lane.path.at(
                lane.own(f"signal{len(signals)}", like, stage, own), stage + over_buses
            )
        weight = lane.own("weight", self._weight, stage, self._slice(weights, self._weight))
        return lane.term(
            lane.path.at(weight, stage + over_buses), signals, lane.given(self._gradient)
        )

    def _from_lanes(self, lane: Lane, name: str, value: Value) -> str:
        net = self.module.named(name, self.lanes * value.width)
        lane.output(name, value, value.width, f"{net}[lane*{value.width} +: {value.width}]")
        return net

    def _each(self, net: str, like: Value, stage: int) -> list[Value]:
        """Each lane's word, on a net of its own."""
        ends = (
            (first + like.width - 1, first)
            for first in range(0, self.lanes * like.width, like.width)
        )
        nets = (self.module.wire("own", like.width, self.module.read(net, *own)) for own in ends)
        return [self.path.timed(replace(like, net=each, lsb=0), stage) for each in nets]

    def _add_sums(self, lane: Lane, term: Value) -> None:
        path, jobs = self.path, self._doing(Wave.FORWARD)
        bits = max(job.format.bits for job in jobs)
        term = as_word(lane.path, term, Format(bits, 0))
        terms = self._each(self._from_lanes(lane, "terms", term), term, lane.path.stage(term))
        forms = [access.store.format for job in jobs for access in job.writes]
        widest = Format(max(form.bits for form in forms if form), 0)
        total = path.running_sum(path.sum(terms), self._first(jobs), widest.low, widest.high)
        for job, form in zip(jobs, forms, strict=True):
            assert form
            self.write(
                self._counting[job], job.writes[0], as_word(path, total, form), when=self._last[job]
            )

    def _go_back(self, lane: Lane, term: Value, weights: str) -> Value | None:
        """Returns a lane's new weight, if any learns."""
        jobs, updates = self._doing(Wave.BACKWARD, Wave.UPDATE), self._doing(Wave.UPDATE)
        counts = {
            job: math.prod(job.loops.lengths[len(job.axes) - job.loops.inner :]) for job in jobs
        }
        total = term
        if most := max(
            (counts[job] << job.format.bits - 1 for job in jobs if counts[job] > 1), default=0
        ):
            most = max(most, -term.low, term.high + 1)
            total = lane.path.running_sum(term, lane.given(self._first(jobs)), -most, most - 1)
        if self._doing(Wave.BACKWARD):
            self._drain(lane, total, counts)
        if not updates:
            return None
        return self._update(
            lane, lane.gradient(total if any(counts[job] > 1 for job in updates) else term), weights
        )

    def _drain(self, lane: Lane, total: Value, counts: dict[Multiply, int]) -> None:
        """The lanes hand their sums down to the first, while they work on the next."""
        stage, path = lane.path.stage(total), lane.path
        held, ends = (
            path.register("held", total),
            path.at(lane.given(self._ending(self._doing(Wave.BACKWARD))), stage),
        )
        net = self._from_lanes(lane, "sums", held)
        above = lane.own("above", total, None, self._slice(net, total, f"(lane+1)%{self.lanes}"))
        lane.module.clocked(
            held.net, f"{path.whole(ends)} ? {path.whole(total)} : {path.whole(above)}"
        )
        path.usage.luts += total.width
        first = self.module.wire("drained", total.width, self.module.read(net, total.width - 1))
        drained = self.path.timed(replace(total, net=first, lsb=0), 0)
        for drain in (each for each in self.plan.passes if isinstance(each, Drain)):
            counter, count = self.counter(drain), counts[drain.after]
            drain.delay = count + stage
            for access in drain.writes:
                self.write(counter, access, as_word(self.path, drained, drain.after.format, count))

    def _update(self, lane: Lane, gradient: Value, weights: str) -> Value:
        path, jobs, batch = self.path, self._doing(Wave.UPDATE), self.board.training.batch
        ending, row = (
            self._ending(jobs),
            path.pick((self._on[job], self._rows[job]) for job in jobs),
        )
        if batch > 1:
            gradient = self._totalled(lane, lane.path.together(gradient)[0], ending, row, batch)
        changes = lane.change(gradient, batch)
        stage = lane.path.stage(*changes.values())
        weight = lane.own("old_weight", self._weight, stage, self._slice(weights, self._weight))
        self._read_late = stage - READ_TICKS - ADDRESSED
        self._reading.append(
            (path.at(ending, stage - READ_TICKS - 1), path.at(row, stage - READ_TICKS - 1))
        )
        new = lane.updated(weight, changes)
        stage = lane.path.stage(new)
        steps = path.both(ending, shared(path, "ends_batch")) if batch > 1 else ending
        self._writing.append((path.at(steps, stage), path.at(row, stage)))
        for job in jobs:
            job.lasting = stage + 1
        return new

    def _totalled(
        self, lane: Lane, gradient: Value, ending: Value, row: Value, batch: int
    ) -> Value:
        path, stage = self.path, lane.path.stage(gradient)
        like = Value("", min(gradient.low, 0) * batch, max(gradient.high, 0) * batch, 0)
        net = self.module.named("totals_before", self.lanes * like.width)
        before = lane.own("total_before", like, stage, self._slice(net, like))
        before = lane.path.choice(shared(lane.path, "begins_batch"), constant(0), before)
        total = lane.path.within(lane.path.sum([before, gradient]), like.low, like.high, 0, "total")
        (total,) = lane.path.together(total)
        write, to = (path.at(each, lane.path.stage(total)) for each in (ending, row))
        word = self._from_lanes(lane, "totals", total)
        self._ram(net, like.width, write, to, word, path.at(row, stage - READ_TICKS))
        return total

    def _take(self, lane: Lane, updated: Value | None, turn: int, word_bits: int) -> None:
        """Words are handed down the lanes too, until they make a row."""
        path, like, counter = lane.path, self._weight, self.following(self.transfer, "take", turn)
        word = self.module.read(
            self.module.port("input", "word", word_bits, "word"), like.width - 1
        )
        next_one = self._slice("written", like, f"(lane+1)%{self.lanes}")
        above = lane.own(
            "next_weight", like, None, f"lane == {self.lanes - 1} ? {word} : {next_one}"
        )
        written, shifts = (
            path.register("written", like),
            lane.own("shift", FLAG, None, self.path.whole(counter.on)),
        )
        lane.module.add(
            f"always @(posedge clk) if ({path.whole(shifts)}) {written.net} <= {path.whole(above)};"
        )
        if updated:
            ends = lane.own("update", FLAG, None, self.path.whole(self._writing[0][0]))
            new = path.text(updated, like.width)
            lane.module.add(f"    else if ({path.whole(ends)}) {written.net} <= {new};")
            path.usage.luts += like.width
        lane.output(
            "new_weight", written, like.width, f"written[lane*{like.width} +: {like.width}]"
        )
        row = counter.address(Address(0, (1, 0)))[0]
        self._writing.append((self.path.both(counter.on, counter.is_last(1)), row))

    def _give(self, turn: int, word_bits: int) -> None:
        path, counter = self.path, self.following(self.transfer, "give", turn)
        on = replace(FLAG, net=self.module.port("input", f"giving{turn}", 1, f"giving[{turn}]"))
        self._reading.append((on, counter.address(Address(0, (1, 0)))[0]))
        column, words = (
            counter.address(Address(0, (0, 1)))[0],
            self._each("weights", self._weight, 1 + READ_TICKS),
        )
        for bit in range(bits_for(self.lanes) * (self.lanes > 1)):
            odd = Value(column.net, 0, 1, 0, bit)
            pairs = (words[first : first + 2] for first in range(0, len(words), 2))
            words = [path.choice(odd, pair[-1], pair[0]) if pair[1:] else pair[0] for pair in pairs]
        (word,) = path.together(words[0])
        self.output(f"answer{turn}", path.choice(on, word, constant(0)), word_bits)
        self.transfer.lasting = path.stage(word)

    def _joined(self, choices: Sequence[tuple[Value, Value]]) -> tuple[Value, Value]:
        """Whether any of them is on, and its row, a cycle later. They are of different stages."""
        path, like = self.path, Value("", 0, max(self.plan.rows - 1, 1), 0)
        on, row = path.register("is_on", FLAG), path.register("row", like)
        rows = (
            f"({path.whole(flag)} ? {path.text(each, like.width)} : {like.width}'d0)"
            for flag, each in choices
        )
        flags = " || ".join(path.whole(flag) for flag, _ in choices)
        self.module.clocked(on.net, f"!{self.module.shared('reset')} && ({flags})")
        self.module.clocked(row.net, "\n        | ".join(rows))
        path.usage.luts += 0.6 * len(choices) * like.width
        return on, row

    def _add_weights(self, copies: Sequence[str]) -> None:
        def words() -> np.ndarray:
            chip, found = (
                self.board.chip,
                np.zeros(1 + len(flat := self.board.chip.netlist.flat_parameters()), np.int64),
            )
            found[:-1] = chip.encode(flat, Basic.parameter)[0]
            for own, link in chip.terminals(Basic.parameter):
                found[own] >>= self.board.arithmetic.zeros(link.forward)
            return found[self.order()]

        file = self.board.fabric.file(
            "weights", hex_lines(words, [self._weight.width] * self.lanes)
        )
        (write, to), (_, row) = self._joined(self._writing), self._joined(self._reading)
        for name in copies:
            self._ram(name, self._weight.width, write, to, "written", row, file)

    def _ram(
        self, out: str, bits: int, write: Value, to: Value, word: str, row: Value, file: str = ""
    ) -> None:
        """With a word for each lane in a row."""
        path, fabric = self.path, self.board.fabric
        memory = fabric.memory(
            self.lanes * bits, self.plan.rows, style="block" * (self.plan.rows > 2)
        )
        written, wanted = (path.text(each, memory.address_bits) for each in (to, row))
        self.module.add(
            f"{fabric.ram(memory)} #({memory.sizes}{file}) {out}_memory (",
            f"    .clk(clk), .write({path.whole(write)}), .write_address({written}),",
            f"    .word({self.module.read(word)}), .address({wanted}), .out({out}));",
        )

    def _place(self, lane: Lane) -> None:
        module, child, numbers, ports = self.module, lane.module, [], []
        for port, connection in child.connections.items():
            if connection == port and port not in child.outputs:
                module.shared(port, child.width(port))
            elif str(connection).startswith("="):
                numbers.append(f"    localparam [31:0] {port.upper()} = {connection[1:]};")
                connection = f"{port.upper()}[{child.width(port) - 1}:0]"
            ports.append(f"        .{port}({connection})")
        title = f"lanes{self.sides.index(lane)}"
        n = f"{title}_lane"
        module.add(
            "", f"genvar {n};",
            f"generate for ({n} = 0; {n} < {self.lanes}; {n} = {n} + 1) begin : {title}",
            f"    localparam lane = {n};", *numbers,
            f"    {child.name} each (", ",\n    ".join(ports) + ");", "end endgenerate",
        )  # fmt: skip
        self.board.fabric.usage.add(lane.path.usage, self.lanes)
