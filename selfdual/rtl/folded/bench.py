"""The folded design's test bench: packets to send, and those that the simulator answers with."""

import math
from copy import replace
from dataclasses import replace as changed

import numpy as np

from selfdual.engines.arithmetic import Words
from selfdual.engines.choice import choose, engine_named
from selfdual.engines.job import Learned
from selfdual.engines.ticks import crossings_of
from selfdual.errors import InputError
from selfdual.graph.nodes import Basic
from selfdual.rtl.folded.design import Command, FoldedDesign
from selfdual.rtl.folded.fabric import hex_lines
from selfdual.rtl.library import Files, render

LAST, STALLED, LEARNS, PREDICTS = 1, 2, 4, 8  # a beat's marks
MOST_STALLED, PREDICTED = 4, 3  # samples
MOST_WORDS = 100_000_000


def check_size(design: FoldedDesign, samples: int) -> None:
    streams = design.streams
    beats = samples * (streams.lengths[Command.LEARN] + streams.beats * streams.outputs)
    if (beats := beats + 6 * streams.beats * streams.weights) > MOST_WORDS:
        raise InputError(
            f"The test bench would hold {beats:,} words, and the limit is {MOST_WORDS:,}. "
            "Give it fewer samples, or a smaller network."
        )


class FoldedBench:
    """Trains on the samples with no stalls, and reads the weights. Then, under random stalls, it
    loads the first weights again, and trains at twice and at half the rate."""

    def __init__(self, design: FoldedDesign, inputs: Words, targets: Words, engine: str) -> None:
        self.design, self.chip, self.inputs, self.targets = (
            design,
            design.training.chip,
            inputs,
            targets,
        )
        self.engine = choose(engine, (len(inputs) + 3 * MOST_STALLED) * crossings_of(self.chip))
        self._sent, self._expected, self._marks = list[Words](), list[Words](), 0
        first = self.chip.encode(self.chip.netlist.flat_parameters(), Basic.parameter)[0]
        self._learned, self._order = (
            Learned(first.copy(), np.empty((0, len(first)), np.int64)),
            design.order(),
        )
        rows, self.steps = np.arange(len(inputs)), -(-len(inputs) // design.training.batch)
        self._learn(rows, 0)
        self.weights = self._learned.parameters.copy()
        self._predict(np.resize(rows, PREDICTED))
        self._read_weights()

        self._marks, few = STALLED, np.resize(rows, MOST_STALLED)
        self._learned.parameters[:] = first
        self._send(Command.WRITE_WEIGHTS, self._weight_words())
        self._learn(few, 1)
        for words in (0, design.streams.lengths[Command.LEARN] + 1):  # too few, and too many
            self._send(Command.LEARN, np.ones((1, words), np.int64))
        self._learn(few[:1], -1)
        self._read_weights()
        self._predict(few[:1])

    def files(self, top: str) -> Files:
        streams, vectors = self.design.streams, {"sent": self._sent, "expected": self._expected}
        tables = {name: np.concatenate([*own, [[-1, -1]]]) for name, own in vectors.items()}
        lengths = {name: len(table) - 1 for name, table in tables.items()}
        bench = render(
            "folded_bench.v", top=top, bits=streams.data_bits, lengths=lengths, ticks=streams.period
        )
        files: Files = {
            f"{name}.hex": hex_lines(table.view, [streams.data_bits, 4])
            for name, table in tables.items()
        }
        return files | {"testbench.v": [bench]}

    def _learn(self, rows: Words, doublings: int) -> None:
        training = self.design.training
        optimiser = replace(training.optimiser, rate=training.optimiser.rate * 2.0**doublings)
        train = engine_named(self.engine).trainer(
            changed(training, optimiser=optimiser, samples=len(rows))
        )
        outputs, _ = train(self._learned, self.inputs, self.targets, rows)
        targets = self._words(self.targets[rows], Basic.output)
        taken = [
            n in training.evaluator
            for n, s in self.chip.netlist.outputs.items()
            for _ in range(math.prod(s))
        ]
        words = np.hstack([self._words(self.inputs[rows], Basic.input), targets[:, taken]])
        rate = doublings % 8 << 4
        self._send(Command.LEARN + rate, words[:-1])
        self._send(Command.LEARN_AND_UPDATE + rate, words[-1:])
        self._answer(outputs, LEARNS)

    def _predict(self, rows: Words) -> None:
        """A prediction does not count as a sample, so all draw by the same number."""
        job = changed(self.design.training, learns=False, samples=len(rows))
        run, data = engine_named(self.engine).trainer(job), (self.inputs, self.targets)
        outputs = [run(changed(self._learned), *data, row[None])[0] for row in rows]
        self._send(Command.PREDICT, self._words(self.inputs[rows], Basic.input))
        self._answer(np.concatenate(outputs), PREDICTS)

    def _read_weights(self) -> None:
        self._send(Command.READ_WEIGHTS, np.empty((1, 0), np.int64))
        if len(self._order):
            self._expected.append(self._marked(self._beats(self._weight_words())))

    def _weight_words(self) -> Words:
        words = np.append(self._words(self._learned.parameters, Basic.parameter), 0)
        return np.asarray(words[self._order][None])

    def _words(self, carried: Words, part: Basic) -> Words:
        found = carried.copy()
        for own, link in self.chip.terminals(part):
            found[..., own] >>= self.design.board.arithmetic.zeros(link.forward)
        return found

    def _answer(self, outputs: Words, timed: int) -> None:
        zeros = [
            self.design.board.arithmetic.zeros(x.format)
            for x in self.design.plan.outputs
            if x.format
        ]
        words = outputs >> np.repeat(zeros, [x.loops.places for x in self.design.plan.outputs])
        self._expected.append(self._marked(self._beats(words), 0 if self._marks else timed))

    def _send(self, header: int, words: Words) -> None:
        self._sent.append(self._marked(np.insert(self._beats(words), 0, header, axis=1)))

    def _beats(self, words: Words) -> Words:
        streams = self.design.streams
        parts = words[..., None] >> streams.data_bits * np.arange(streams.beats)
        return parts.reshape(len(words), words.shape[1] * streams.beats)

    def _marked(self, packets: Words, timed: int = 0) -> Words:
        """A row for each beat. All packets but the first are `timed`."""
        marks = np.full(packets.shape, self._marks)
        marks[:, -1] += LAST
        marks[1:, -1] += timed
        return np.column_stack([packets.ravel(), marks.ravel()])
