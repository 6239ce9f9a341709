"""The test bench: a script of what to do in which cycle, and all that the simulator saw."""

from collections.abc import Iterator
from dataclasses import replace
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from selfdual.engines.arithmetic import Words
from selfdual.engines.choice import choose, engine_named
from selfdual.engines.job import Job, Learned
from selfdual.errors import InputError
from selfdual.graph.arrays import Indices
from selfdual.graph.names import Shape
from selfdual.graph.nodes import Basic
from selfdual.rtl.design import Design
from selfdual.rtl.hierarchy import Hierarchy, other_bits, own_bits
from selfdual.rtl.library import Files, render
from selfdual.rtl.names import indices, quoted
from selfdual.rtl.top import top_ports

# Beyond either of these, only the top level's ports and the parameters are checked.
MOST_WATCHED = 20_000
MOST_ARRIVALS = 2_000_000
MOST_WORDS = 100_000_000
LAST_CYCLE = 2**31 - 1
REPEATED = 8  # samples that are sent again at the end, with `learn` low


class Action(IntEnum):
    LEARN = 1
    INFER = 2
    UPDATE = 3
    READ = 4
    WRITE = 5
    FINISH = 6


class Probe(NamedTuple):
    """Something to watch. The two directions of a bus have the channels 2n and 2n + 1."""

    channel: int
    name: str
    strobe: str
    data: str
    inlet: int  # whose word it shows
    tick: int
    fraction: int


def check_size(design: Design, samples: int, columns: int) -> None:
    """Before any vector is made. `columns` is the number of inputs and targets in a sample."""
    steps = -(-samples // design.training.batch)
    words = steps * len(design.parameters) + 4 * samples * columns
    step_cycles = design.round_trip + design.settling + len(design.parameters) + 2
    cycles = (samples + REPEATED) * design.interval + (steps + 5) * step_cycles
    if words > MOST_WORDS or cycles > LAST_CYCLE:
        raise InputError(
            f"The test bench would hold {words:,} words and run {cycles:,} cycles; the limits are "
            f"{MOST_WORDS:,} and {LAST_CYCLE:,}. Give it fewer samples, or a shorter interval."
        )


class Bench:
    """Loads and reads the parameters, trains on the samples, then runs some without learning."""

    def __init__(self, hierarchy: Hierarchy, inputs: Words, targets: Words, engine: str) -> None:
        self.hierarchy, self.design = hierarchy, hierarchy.design
        self.inputs, self.targets = inputs, targets
        inlets = len(hierarchy.circuit.source)
        crossings = inlets * (len(inputs) + REPEATED)
        self.watches_links = inlets <= MOST_WATCHED and crossings <= MOST_ARRIVALS
        self.engine = choose(engine, crossings)
        self.probes = sorted(self._link_probes()) if self.watches_links else []
        self.probes += self._port_probes(inlets * self.watches_links)
        parameters = self.design.parameters.copy()
        self.learned = Learned(parameters, np.empty((0, len(parameters)), np.int64))
        self._figures = np.array([(p.channel, p.tick, p.fraction) for p in self.probes]).T
        self.steps = 0
        self._script: list[tuple[int, Action]] = []
        self._sweeps: list[Words] = []  # the parameters that each READ or WRITE goes through
        self._sent: list[Words] = []
        self._arrivals: list[Words] = []
        self._rehearse()

    def files(self, top: str) -> Files:
        design, parameters = self.design, self.design.circuit.netlist.parameters
        arrivals = np.concatenate(self._arrivals)
        arrivals = arrivals[np.lexsort((arrivals[:, 1], arrivals[:, 0]))]
        vectors = {  # each ends with a row of ones, by which the test bench knows it is whole
            "script": np.array(self._script),
            "samples": np.concatenate(self._sent).reshape(-1, 1),
            "weights": np.array(self._sweeps, np.int64).reshape(-1, 1),
            "arrivals": np.insert(arrivals, 2, arrivals[:, 2] >> 32, axis=1),
        }
        names = [""] * (self.probes[-1].channel + 1)
        for probe in self.probes:
            names[probe.channel] = f"{quoted(probe.name)} (tick {probe.tick})"
        bench = render(
            "testbench.v",
            top=top,
            design=design,
            hierarchy=self.hierarchy,
            ports=top_ports(self.hierarchy),
            probes=self.probes,
            actions=Action,
            lengths={name: len(rows) for name, rows in vectors.items()},
            channels=len(names),
            watched=self._watched,
            samples=len(self.inputs),
            steps=self.steps,
        )
        for name, value in parameters.items():
            names += _element_names(quoted(name), value.shape)
        files: Files = {f"{name}.hex": [_hex(rows)] for name, rows in vectors.items()}
        return files | {"testbench.v": [bench], "names.txt": ["\n".join(names), "\n"]}

    def _rehearse(self) -> None:
        """Run the simulator, and note the cycle of everything."""
        design, learned, engine = self.design, self.learned, engine_named(self.engine)
        training, count, train = (
            design.training,
            len(learned.parameters),
            engine.trainer(design.training),
        )

        def sweep(cycle: int, action: Action, invert: bool = False) -> int:
            """One parameter a cycle. Returns the last of these cycles."""
            if count:
                self._script.append((cycle, action))
                self._sweeps.append(
                    design.terminal_words(learned.parameters, Basic.parameter) ^ -invert
                )
            return cycle + count - 1

        changed = read = 0  # the last cycles in which parameters were changed and read
        for invert in (True, False) if count else ():  # so that every bit is loaded both ways
            read = sweep(changed + 1, Action.READ, not invert)
            changed = sweep(read + design.settling + 1, Action.WRITE, invert)
        first_watched = changed + 1

        order = np.arange(len(self.inputs))
        batches = np.split(order, range(training.batch, len(order), training.batch))
        repeated = np.resize(order, REPEATED if self.watches_links else 2)
        inlets, columns = np.unique([probe.inlet for probe in self.probes], return_inverse=True)
        for rows in (*batches, repeated):
            data = self.inputs[rows], self.targets[rows]
            job = Job(training.chip, learned.parameters, *data, training.evaluator)
            probes: Indices = inlets.astype(np.int32)
            trace = engine.run(replace(job, probes=probes, first_sample=learned.samples))
            starts = changed + 1 + design.settling + design.interval * np.arange(len(rows))
            self._expect(starts, trace.probed[:, columns])
            self._sent.append(
                np.hstack(
                    [*map(design.terminal_words, data, (Basic.input, Basic.output), strict=True)]
                )
            )
            action = Action.INFER if rows is repeated else Action.LEARN
            self._script += [(start, action) for start in starts.tolist()]
            if action is Action.LEARN:
                train(learned, self.inputs, self.targets, rows)
                self.steps += 1
            changed = max(int(starts[-1]) + design.round_trip, read) + 1
            self._script.append((changed, Action.UPDATE))
            read = sweep(changed + 1, Action.READ)
        self._script.append((read + 1, Action.FINISH))
        self._watched = first_watched, changed

    def _expect(self, starts: Any, probed: Words) -> None:
        channels, ticks, fractions = self._figures
        words = self.design.words(probed, fractions)
        rows = np.stack(np.broadcast_arrays(starts[:, None] + ticks, channels, words), axis=-1)
        # What is held crosses its link once, before the first sample.
        self._arrivals += rows[0], rows[1:, ticks >= 0].reshape(-1, 3)

    def _link_probes(self) -> Iterator[Probe]:
        hierarchy, circuit = self.hierarchy, self.hierarchy.circuit
        for port in (port for unit in hierarchy.units for port in unit.inlets):
            for inlet in port.numbers.tolist():
                net, returns = f"chip.{hierarchy.inlet_nets[inlet]}", int(hierarchy.returns[inlet])
                bits = port.format.bits
                yield Probe(
                    2 * int(circuit.links_of(inlet)) + returns,
                    ("the gradient on " if returns else "") + f"link {circuit.link_name(inlet)}",
                    f"{net}_{port.strobes[0]}",
                    f"{net}_data[{bits - 1}:0]" if bits else "2'd1",
                    inlet,
                    int(self.design.arrival[circuit.source[inlet]]),
                    port.format.fraction,
                )

    def _port_probes(self, links: int) -> list[Probe]:
        hierarchy, design, circuit = self.hierarchy, self.design, self.hierarchy.circuit
        probes: list[Probe] = []

        def add(*fields: Any) -> None:
            probes.append(Probe(2 * (links + len(probes)), *fields))

        tick = int(design.start[circuit.evaluator.firings][0])
        for tensor in hierarchy.outputs:
            form, names = tensor.format, _element_names(tensor.name, tensor.shape)
            words = hierarchy.slices("out_{}", [tensor], own_bits)
            for name, word, inlet in zip(
                names, words, circuit.output_inlets[tensor.own], strict=True
            ):
                add(f"output {name}", "outputs_valid", word, inlet, tick, form.fraction)
        for form, name, strobe, word, inlet in zip(
            (each.other for each in hierarchy.inputs for _ in range(each.size)),
            (name for each in hierarchy.inputs for name in _element_names(each.name, each.shape)),
            hierarchy.slices("arrived_{}", hierarchy.inputs, lambda _: 1),
            hierarchy.slices("gradient_{}", hierarchy.inputs, other_bits),
            hierarchy.gradient_inlet,
            strict=False,
        ):
            if inlet >= 0:
                tick = int(design.arrival[circuit.source[inlet]])
                add(f"the gradient of input {name}", strobe, word, inlet, tick, form.fraction)
        return probes


def _element_names(name: str, shape: Shape) -> list[str]:
    return list(f"{name}[" + indices(shape, ",") + "]") if shape else [name]


def _hex(rows: Words) -> str:
    """A line for each row, of eight digits for each column."""
    ended = np.vstack([rows, np.full(rows.shape[1], -1)])
    return ended.astype(">i4").tobytes().hex("\n", 4 * rows.shape[1]) + "\n"
