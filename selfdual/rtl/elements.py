"""The module of an element, from its kind's firings.

A firing starts on the strobes of the signals that arrive last; those that come earlier wait in
queues. Its results are computed in that cycle, kept for the firing's delay, and then put into
the output registers that are the links' ticks.
"""

from dataclasses import replace
from functools import cache, partial

import numpy as np

from selfdual.elements.kinds import Operation, Result
from selfdual.errors import InputError
from selfdual.graph.arrays import Indices
from selfdual.hardware.draws import DRAWN_BITS, HALF_WORD
from selfdual.hardware.fixed import DRAW_BITS
from selfdual.rtl.datapath import Datapath, Value, constant, word_on
from selfdual.rtl.formulas import Formulas, segments_module
from selfdual.rtl.hierarchy import ONE_WAY, Hierarchy, Inlet, Unit
from selfdual.rtl.library import Library
from selfdual.rtl.module import VerilogModule, joined
from selfdual.rtl.names import Texts, identifier, texts
from selfdual.wiring.circuit import Stage


class ElementWriter:
    """Writes `module`. The terminals and the evaluator add to it what lies beyond their links."""

    def __init__(self, hierarchy: Hierarchy, unit: Unit, library: Library) -> None:
        self.hierarchy, self.design, self.unit, self.library = (
            hierarchy,
            hierarchy.design,
            unit,
            library,
        )
        circuit = hierarchy.circuit
        # A comment that began with a user's name could be a directive to a tool.
        purpose = f"Element {identifier(unit.title)}, in the {circuit.construction} construction."
        self.module = VerilogModule(library.name(unit.title), purpose, len(unit.rows))
        self.path = Datapath(self.module, self.design.arithmetic)
        self.formulas = Formulas(self.path, partial(segments_module, self.path, library))
        self.stages = [stage for stage in circuit.stages if stage.array is unit.array]
        # For each register: its strobe, its value in that cycle, and its tick.
        self._registers: dict[str, tuple[str, Value, Indices]] = {}
        self._recalled: dict[str, Value] = {}
        self._kept: dict[tuple[Value, str, str], Value] = {}

    def write(self) -> VerilogModule:
        unit, design = self.unit, self.design
        for name in ("clk", "reset"):
            self.module.port("input", name, 1, name)
        received = [self._receive(inlet) for inlet in unit.inlets]
        for port, inlet, own in zip(unit.array.kind.ports, unit.inlets, received, strict=False):
            ticks = design.arrival[design.circuit.source[inlet.numbers]]
            self._registers[port.name] = *own, ticks
        self.prepare(received)
        for stage in self.stages:
            self._fire(stage)
        return self.module

    def prepare(self, received: list[tuple[str, Value]]) -> None:
        """Add what comes before the firings, given each inlet's strobe and value."""

    def from_outside(self, result: Result, column: int) -> Value:
        raise InputError(
            f"'{self.unit.title}' cannot be exported as Verilog: its result '{result.name}' "
            "has no hardware form. Choose another construction."
        )

    def recall(self, name: str) -> Value:
        """A register's value in the cycle in which the present firing starts."""
        if name not in self._recalled:
            self._recalled[name] = self.waited(name, *self._registers[name])
        return self._recalled[name]

    def waited(self, name: str, strobe: str, value: Value, born: Indices) -> Value:
        if not value.net:
            return value
        depth = self._depth(name, born)
        key = value, strobe, "" if depth == "1" else self.fire  # one register serves all firings
        if key not in self._kept:
            self._kept[key] = self._queue(
                f"kept_{identifier(name)}_", depth, strobe, value, self.fire
            )
        return self._kept[key]

    def fitted(self, value: Value, result: Result, column: int) -> Value:
        return self.path.fitted(value, self.unit.outlets[column].format, lambda: self._draw(result))

    def salted(self, stream: str, name: str, salts: np.ndarray) -> Value:
        salt = self.tied(name, DRAWN_BITS, salts)
        return self.path.wire("draw", 0, HALF_WORD, 0, lambda _: f"{stream} ^ {salt}")

    def tied(self, name: str, width: int, words: np.ndarray) -> str:
        """An input that each instance ties to a number of its own."""
        numbers = f"{width}'d" + texts(words.astype(np.int64) & ((1 << width) - 1))
        return self.module.read(self.module.port("input", name, width, numbers))

    def _receive(self, inlet: Inlet) -> tuple[str, Value]:
        module = self.module
        nets: Texts = self.hierarchy.inlet_nets[inlet.numbers]
        reads, drives = inlet.strobes
        value = constant(1)  # all that a link with no bits can say
        if inlet.format.bits:
            direction = "input" if inlet.answer == ONE_WAY else "inout"
            data = module.port(
                direction, f"{inlet.name}_data", bus_width(self.unit, inlet), nets + "_data"
            )
            value = word_on(data, inlet.format)
        strobe = module.port("input", f"{inlet.name}_{reads}", 1, nets + f"_{reads}")
        if inlet.answer != ONE_WAY:
            module.port("output", f"{inlet.name}_{drives}", 1, nets + f"_{drives}")
        return strobe, value

    def _fire(self, stage: Stage) -> None:
        module, design, rows = self.module, self.design, self.unit.rows
        self.stage, self.start = stage, design.start[stage.firings][rows]
        self._recalled = {}
        self._samples = cache(self._count_samples)
        module.add("", f"// Firing: {identifier(stage.firing.name)}")
        self.fire = module.wire("fire", 1, self._trigger())
        values = {}
        for column, result in enumerate(stage.firing.results, stage.results.start):
            module.add(f"// Result: {identifier(result.name)}")
            values[column] = self._recalled[result.name] = self._make(result, column)
            self._registers[result.name] = self.fire, values[column], self.start
        self._send(values)

    def _trigger(self) -> str:
        module, firing, terms = self.module, self.stage.firing, []
        for port in firing.ports:
            strobe, _, born = self._registers[port.name]
            if (born == self.start).any():
                depth, strobe = self._depth(port.name, born), module.read(strobe)
                terms.append(strobe if depth == "0" else f"{strobe} || {depth} > 0")
        if firing.needs_sample and not self.start.any():
            terms.append(module.shared("launch"))
        terms = terms or [module.shared("share")]
        return f"&{joined(terms)}" if terms[1:] else terms[0]

    def _depth(self, name: str, born: Indices) -> str:
        number = self.unit.array.kind.registers.get(name, "")
        label = f"depth{number}_{identifier(f'{name} {self.stage.firing.name}')}"
        return self.module.setting(label, self.design.depth(born, self.start))

    def _make(self, result: Result, column: int) -> Value:
        path = self.path
        if result.operation is Operation.ONE:
            return constant(1)
        operands = [self.recall(name) for name in result.operands]
        if result.operation is Operation.PASS:
            return (
                path.choice(operands[1], operands[0], constant(0)) if operands[1:] else operands[0]
            )
        if result.operation is Operation.PRODUCT:
            value = path.product(*operands)
        elif result.operation is Operation.SUM:
            value = path.sum(operands)
        elif result.program:
            (value,) = self.formulas.run(result.program, [operands])
        else:
            return self.from_outside(result, column)
        return self.fitted(value, result, column)

    def _draw(self, result: Result) -> Value:
        """What is made from parameters alone goes by the first sample of the batch."""
        module, keys = self.module, self.design.training.chip.rounding_keys
        signals = self.unit.array.signal(result.name)[self.unit.rows]
        name = self.unit.array.kind.registers[result.name]
        once = module.setting(f"once{name}", keys.once[signals])
        sample = first = "" if once == "0" else module.shared("first_sample", DRAW_BITS)
        if once != "1":
            sample = f"({once} > 0 ? {first} : {self._samples()})" if first else self._samples()
        word = f"{self.tied(f'site{name}', DRAW_BITS, keys.sites[signals])} + {sample}"
        stream = module.place(self.library.part("scramble"), DRAWN_BITS, "stream", word=word)
        return self.salted(module.read(stream), f"salt{name}", keys.salts[signals])

    def _count_samples(self) -> str:
        module = self.module
        sample = module.read(module.wire("sample", DRAW_BITS, kind="reg"))
        module.add(
            "always @(posedge clk)",
            f"    if (reset) {sample} <= 0;",
            f"    else if ({module.read(self.fire)}) {sample} <= {sample} + 1;",
        )
        return sample

    def _send(self, values: dict[int, Value]) -> None:
        module, unit, name = self.module, self.unit, identifier(self.stage.firing.name)
        buses: dict[int, list[Inlet]] = {column: [] for column in values}
        for inlet in unit.inlets:
            buses.get(inlet.answer, []).append(inlet)
        if not (sent := [c for c in values if buses[c] or unit.outlets[c].name]):
            return
        work, travel = (each[self.stage.firings][unit.rows] for each in self.design.delays)
        module.add("// The firing's ticks, and then the link's")
        done = self._timer("done", module.setting(f"ticks_{name}", work), self.fire)
        valid = module.read(self._timer("valid", module.setting(f"link_{name}", travel), done))
        waits = module.setting(f"works_{name}", work > 0)
        for column in sent:
            outlet, value = unit.outlets[column], values[column]
            if value.net:
                value = self._queue("worked", waits, self.fire, value)
                value = self._queue("sent", "1", done, value)
            if outlet.name:
                nets: Texts = self.hierarchy.signal_nets[outlet.signals]
                if bits := outlet.format.bits:
                    module.port("output", f"{outlet.name}_data", bits, nets + "_data")
                    module.add(
                        f"assign {outlet.name}_data = {self.path.word(value, outlet.format)};"
                    )
                module.port("output", f"{outlet.name}_valid", 1, nets + "_valid")
                module.add(f"assign {outlet.name}_valid = {valid};")
            for bus in buses[column]:
                width = bus_width(unit, bus)
                word = self.path.text(value, width, outlet.format.fraction)
                module.add(
                    f"assign {bus.name}_data = {valid} ? {word} : {width}'bz;",
                    f"assign {bus.name}_{bus.strobes[1]} = {valid};",
                )

    def _timer(self, hint: str, ticks: str, strobe: str) -> str:
        if ticks == "0":
            return strobe
        module = self.module
        clocked = {name: module.shared(name) for name in ("clk", "reset")}
        timer, go = self.library.part("timer"), module.read(strobe)
        return module.place(timer, 1, hint, f".TICKS({ticks})", **clocked, go=go)

    def _queue(self, hint: str, depth: str, put: str, value: Value, take: str = "") -> Value:
        """`value` from when `put` is high until later. Only a depth over 1 needs `take`."""
        if depth == "0":
            return value
        module, word = self.module, self.path.text(value, value.width)
        if depth == "1":
            net = module.wire(hint, value.width, kind="reg")
            module.add(f"always @(posedge clk) if ({module.read(put)}) {net} <= {word};")
        else:
            net = module.place(
                self.library.part("queue"), value.width, hint,
                f".WIDTH({value.width}), .DEPTH({depth})",
                clk="clk", reset="reset", put=module.read(put), word=word,
                take=module.read(take) if take else "1'b0",
            )  # fmt: skip
        return replace(value, net=net, lsb=0)


def bus_width(unit: Unit, inlet: Inlet) -> int:
    """A two-way link is as wide as the wider of its two formats."""
    answer = 0 if inlet.answer == ONE_WAY else unit.outlets[inlet.answer].format.bits
    return max(inlet.format.bits, answer)
