"""A folded design: its modules, and the schedule that their depths allow."""

from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from selfdual.engines.job import TrainingJob
from selfdual.folding.passes import Access, Drain, Multiply, Plan, Store, Transfer
from selfdual.folding.schedule import schedule
from selfdual.graph.arrays import Indices
from selfdual.hardware.draws import DRAWN_BITS, WORD
from selfdual.rtl.datapath import Value, constant
from selfdual.rtl.folded.elements import Element
from selfdual.rtl.folded.fabric import Fabric, bits_for
from selfdual.rtl.folded.multipliers import Multipliers
from selfdual.rtl.folded.stores import StoreWriter
from selfdual.rtl.folded.unit import Board, Unit
from selfdual.rtl.module import VerilogModule

OTHER_PINS = 9  # the handshakes, the clock, the reset and the error
START_TICKS = 2  # from the controller's count to a pass's first place


class Command(IntEnum):
    PREDICT = 0
    LEARN = 1
    LEARN_AND_UPDATE = 2
    WRITE_WEIGHTS = 3
    READ_WEIGHTS = 4


class Period(NamedTuple):
    """Ticks from one sample to the next, when nothing stalls."""

    learning: int
    predicting: int


@dataclass(frozen=True)
class Streams:
    """The numbers that the controller is made from."""

    data_bits: int
    beats: int  # for each word
    lengths: dict[Command, int]  # in beats, after the header
    outputs: int  # words
    weights: int
    takers: int
    sample_takers: int  # the first of those, which take a sample's words
    givers: int
    output_givers: int
    tail: int  # ticks in which the last word that came gets to its memory
    wait: int  # and in which a word that goes is fetched
    answer_tick: int
    last_tick: int

    @property
    def period(self) -> Period:
        """The slowest of taking a packet, working on it, and sending the outputs."""
        sending = self.answer_tick + 2 + self.outputs * (self.wait + 1 + self.beats)
        taking = [self.lengths[each] + self.tail + 4 for each in (Command.LEARN, Command.PREDICT)]
        return Period(max(taking[0], self.last_tick + 2, sending), max(taking[1], sending))


class FoldedDesign:
    def __init__(self, training: TrainingJob, plan: Plan, fabric: Fabric, pins: float) -> None:
        self.training, self.plan, self.fabric = training, plan, fabric
        board = self.board = Board(training, fabric)
        board.written.update(x.store for each in plan.passes for x in each.writes)
        takers = [*plan.inputs, *plan.targets, *self._parameters(loading=True)]
        givers = [*plan.outputs, *self._parameters(loading=False)]
        forms = [
            *(x.format for x in (*takers, *givers)),
            *(x.formats.forward for x in plan.products),
        ]
        word_bytes = 1 << bits_for(max(form.bits for form in forms if form)) >> 3 or 1
        data_bits = 8 * word_bytes
        while data_bits > 8 and 2 * data_bits + OTHER_PINS > pins:
            data_bits //= 2

        units: dict[str, Element] = {}

        def unit(title: str) -> Element:
            return units.get(title) or units.setdefault(title, Element(board, title))

        for turn, each in enumerate(takers):
            unit(each.unit).take(each, turn, 8 * word_bytes)
        for own in plan.passes:
            if not isinstance(own, Multiply | Drain):
                unit(own.unit).add(own)
        for turn, each in enumerate(givers):
            unit(each.unit).give(each, turn, 8 * word_bytes)
        self.units: list[Unit] = [*units.values()]
        self.multipliers = None
        if plan.products:
            self.multipliers = Multipliers(board, plan, 8 * word_bytes, (len(takers), len(givers)))
            self.units.append(self.multipliers)
            takers.append(self.multipliers.transfer)
            givers.append(self.multipliers.transfer)
        lead = self._add_draws()
        self.ticks = schedule(plan, lead)
        for made in self.units:
            made.finish()

        beats = 8 * word_bytes // data_bits
        inputs, targets, outputs = (_words(x) for x in (plan.inputs, plan.targets, plan.outputs))
        weights = _words(givers) - outputs
        lengths = dict(
            zip(Command, [inputs, inputs + targets, inputs + targets, weights], strict=False)
        )
        self.streams = Streams(
            data_bits, beats, {x: beats * words for x, words in lengths.items()}, outputs, weights,
            len(takers), len(plan.inputs) + len(plan.targets), len(givers), len(plan.outputs),
            tail=1 + max((access.stage for each in takers for access in each.writes), default=0),
            wait=1 + max(each.lasting for each in givers),
            answer_tick=self.ticks.forward + START_TICKS - 1,
            last_tick=self.ticks.whole + START_TICKS - 1,
        )  # fmt: skip
        self._write_top()

    def order(self) -> Indices:
        """The parameter in each word of a packet of weights, or -1 where it only fills a row."""
        own = [each.first + np.arange(each.loops.places) for each in self.plan.parameters]
        shared = [self.multipliers.order().ravel()] if self.multipliers else []
        return np.concatenate([*own, *shared, np.empty(0, int)]).astype(np.int32)

    def _parameters(self, loading: bool) -> list[Transfer]:
        return [
            Transfer(
                f"{x.name} {'loading' if loading else 'reading'}", x.unit, x.layer, x.loops,
                x.weights.store.format,
                writes=[Access(each.store, each.address) for each in x.writes if loading],
                reads=[Access(x.weights.store, x.weights.address)] * (not loading),
            )
            for x in self.plan.parameters
        ]  # fmt: skip

    def _add_draws(self) -> int:
        """What a sample's draws at each site have in common. Returns the ticks that this takes."""
        if not self.fabric.streams:
            return 0
        self.units.append(unit := Unit(self.board, "draws"))
        path, ticks = unit.path, 0
        for (site, once), name in self.fabric.streams.items():
            port = "first_sample" if once else "sample"
            number = path.timed(Value(unit.module.port("input", port, 32, port), 0, WORD, 0), 0)
            (stream,) = path.together(
                path.scrambled(path.low_bits(path.sum([number, constant(site)]), 32))
            )
            unit.output(name, stream, DRAWN_BITS)
            ticks = max(ticks, path.stage(stream))
        return ticks

    def _write_top(self) -> None:
        library, s, construction = (
            self.fabric.library,
            self.streams,
            self.training.chip.wiring.construction.name,
        )
        top = VerilogModule(
            library.top, f"The folded {construction} circuit. README.md describes the ports."
        )
        outer = {
            "clk": 1,
            "reset": 1,
            "s_axis_tdata": s.data_bits,
            "s_axis_tvalid": 1,
            "s_axis_tlast": 1,
            "m_axis_tready": 1,
        }
        given = {
            "s_axis_tready": 1,
            "m_axis_tdata": s.data_bits,
            "m_axis_tvalid": 1,
            "m_axis_tlast": 1,
            "error": 1,
        }
        for name in sorted(
            outer | given, key=lambda name: {"s": 1, "m": 2, "e": 3}.get(name[0], 0)
        ):
            top.port("input" if name in outer else "output", name, (outer | given)[name], name)
        word_bits, starts = s.data_bits * s.beats, self.board.starts
        inner = {
            "word": word_bits, "restart": 1, "take": s.takers, "taken": s.takers,
            "giving": s.givers, "give": s.givers, "given": s.givers, "answer": word_bits,
            "half": 1, "round": 2, "boost": 3, "begins_batch": 1, "ends_batch": 1,
            "sample": 32, "first_sample": 32, "start": len(starts),
        }  # fmt: skip
        for name, width in inner.items():
            top.named(name, width)
        for module in (unit.module for unit in self.units):
            for port in (port for port in module.outputs if module.connections[port] == port):
                top.named(port, module.outputs[port])
        stores = {store: ports for store, ports in self.board.stores.items() if ports.readers}
        for store, ports in stores.items():
            top.named(f"{ports.net}_out", ports.width * (store.spread.lanes if store.spread else 1))
        top.add(
            f"assign answer = {' | '.join(top.read(f'answer{turn}') for turn in range(s.givers))};"
        )
        controller = library.part(
            "streams", s=s, commands=Command, batch=self.training.batch,
            starts=[(each.start, each.is_backward) for each in starts],
        )  # fmt: skip
        for name in (*outer, "taken", "given", "answer"):
            top.read(name)
        top.add(
            "",
            f"{controller} streams (",
            ",\n    ".join(f"    .{x}({x})" for x in outer | given | inner) + ");",
        )
        self.fabric.usage.luts += (
            150 + 6 * len(starts) + word_bits * (2 + s.givers / 2) + 64 * bool(self.fabric.streams)
        )
        self.fabric.usage.flip_flops += 80 + 2 * word_bits + len(starts)

        buses: dict[Store, str] = {}
        for _, _, forward, backward in self.plan.buses if construction == "self-dual" else ():
            if forward in stores and backward in stores and forward and backward:
                net = top.wire("bus", max(stores[forward].width, stores[backward].width))
                buses |= {forward: net, backward: net}
        for store in stores:
            top.add("")
            StoreWriter(self.board, top, store, buses.get(store))
        for turn, unit in enumerate(self.units):
            top.add("", *_instance(top, unit.module, f"element{turn}"))
        lanes = self.multipliers.sides if self.multipliers else []
        for module in (top, *(x.module for x in self.units), *(x.module for x in lanes)):
            library.files[f"{module.name}.v"] = map(VerilogModule.text, [module])


def _instance(top: VerilogModule, child: VerilogModule, name: str) -> list[str]:
    ports = []
    for port, connection in child.connections.items():
        net, _, bit = str(connection).rstrip("]").partition("[")
        ends = (int(bit),) * 2 if bit else ()
        text = net if port in child.outputs and not bit else top.read(net, *ends)
        ports.append(f"    .{port}({text})")
    return [f"{child.name} {name} (", ",\n    ".join(ports) + ");"]


def _words(transfers: list[Transfer]) -> int:
    return sum(each.loops.places for each in transfers)
