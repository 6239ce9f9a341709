"""Runs a circuit once on node numbers in place of values, noting the arithmetic that it needs.

A sound link, a branch point and a product with an adder's exact 1 only pass a node on, so they
cost nothing, and all constructions come down to the same operations. A link that is cut, noisy
or wired elsewhere passes on another node, so the circuit that runs is the one that was given.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from selfdual.elements.kinds import Operation, Result, Role
from selfdual.engines.chip import Chip
from selfdual.engines.compiled.streams import FIRST_PARAMETER, ONE, ZERO, Code, Phase, Plan, Stream
from selfdual.engines.job import losses_by_output
from selfdual.graph.arrays import Indices, Mask, size_of
from selfdual.hardware.fixed import Quantity
from selfdual.rules.losses import Evaluator
from selfdual.timing.schedule import HELD, NEVER, Schedule
from selfdual.wiring.circuit import Segment

FEW_PORTS = 4


class Lowering:
    def __init__(self, chip: Chip, schedule: Schedule, evaluator: Evaluator | None) -> None:
        self.chip, self.circuit, self.schedule = chip, chip.circuit, schedule
        self.evaluator, netlist = evaluator, chip.circuit.netlist
        self.fixed = bool(chip.hardware.numbers.formats)
        self.noisy = any(map(chip.noise, Role))

        stuck_inlets, stuck_words = chip.stuck
        self.constants, which = np.unique(stuck_words, return_inverse=True)
        first_constant = FIRST_PARAMETER + len(netlist.flat_parameters())
        self.stuck = None
        if len(stuck_inlets):
            self.stuck = np.full(len(self.circuit.source), -1, np.int32)
            self.stuck[stuck_inlets] = np.where(stuck_words, first_constant + which, ZERO)
        kept = first_constant + len(self.constants)
        inputs, targets = size_of(netlist.inputs), size_of(netlist.outputs)
        outside = np.arange(kept, kept + inputs + targets, dtype=np.int32)
        self.plan = Plan(kept + len(outside), kept, outside[:inputs], outside[inputs:])

        self.of_signal = np.zeros(self.circuit.signal_count, np.int32)
        self.of_inlet = np.zeros(len(self.circuit.source), np.int32)
        self._sums: dict[Any, int] = {}
        for segment in self.circuit.segments:
            if self.circuit.runs(segment.stage, evaluator is None):
                _Firing(self, segment).lower()
            else:  # signals arrive, though nothing fires on them
                _Firing(self, segment).receive()

    def sum_nodes(self, key: Any, origin: Indices) -> Indices:
        """Sums lie in the described order, whatever their sizes, which keeps rows contiguous."""
        if key not in self._sums:
            self._sums[key] = self.plan.nodes
            self.plan.nodes += len(self.circuit.netlist.place)
        return np.int32(self._sums[key]) + origin


class _Firing:
    """One segment's firing, for all its rows at once."""

    def __init__(self, lowering: Lowering, segment: Segment) -> None:
        self.lowering, self.chip, self.plan = lowering, lowering.chip, lowering.plan
        self.stage, self.rows, self.layer = segment
        self.array, self.kind = self.stage.array, self.stage.array.kind
        self.start = lowering.schedule.start[self.stage.firings][self.rows]
        self.sources = self.array.by_port(lowering.circuit.source)[self.rows]
        self.received = self.array.by_port(lowering.of_inlet)[self.rows]
        self.made = self.array.by_result(lowering.of_signal)[:, self.rows]
        self.held: Mask = self.start == HELD

    def lower(self) -> None:
        self.receive()
        decays = self.chip.hardware.imperfections.decay and not self.kind.outside
        read = cache(self.recall) if decays else self.register
        results = enumerate(self.stage.firing.results, self.stage.results.start)
        if self.stage is self.lowering.circuit.evaluator:
            self.evaluate()
        for column, result in results:
            if result.operation is not Operation.EVALUATE:
                self.made[column] = self.distort(result, self.make(result, column, read))

    def receive(self) -> None:
        lowering, ports = self.lowering, self.stage.ports
        sources, received = self.sources[:, ports], self.received[:, ports]
        received[:] = lowering.of_signal[sources]
        if not sources.size or not (lowering.noisy or lowering.stuck is not None):
            return
        first = self.array.inlets.start + self.rows.start * len(self.kind.ports)
        inlets = np.arange(first, first + self.sources.size, dtype=np.int32)
        inlets = inlets.reshape(self.sources.shape)[:, ports]
        deviations = np.array([self.chip.noise(port.role) for port in self.stage.firing.ports])
        moving = lowering.schedule.arrival[sources] >= 0
        for deviation in np.unique(deviations[deviations > 0]).tolist():
            self.disturb(
                received, moving & (deviations == deviation), sources, inlets, None, deviation
            )
        if lowering.stuck is not None:
            arrives = lowering.schedule.arrival[sources] != NEVER
            np.copyto(
                received, lowering.stuck[inlets], where=arrives & (lowering.stuck[inlets] >= 0)
            )

    def register(self, name: str) -> Indices:
        number, ports = self.kind.registers[name], len(self.kind.ports)
        return self.received[:, number] if number < ports else self.made[number - ports]

    def recall(self, name: str) -> Indices:
        """A register after decay."""
        number, ports = self.kind.registers[name], len(self.kind.ports)
        if number < ports:
            return self.recall_ports([number])[:, 0]
        signals, nodes = self.signals(number - ports), self.register(name).copy()
        return self.decayed(nodes[:, None], signals[:, None], self.lowering.schedule.sent)[:, 0]

    def recall_ports(self, ports: Any) -> Indices:
        nodes = self.received[:, ports].copy()
        if self.kind.outside or not self.chip.hardware.imperfections.decay:
            return nodes
        return self.decayed(nodes, self.sources[:, ports], self.lowering.schedule.arrival)

    def decayed(self, nodes: Indices, signals: Indices, since: Indices) -> Indices:
        ticks = self.start[:, None] - since[signals]
        strobes = self.chip.quantities[signals] == Quantity.STROBE
        waited = (since[signals] >= 0) & (ticks > 0) & ~strobes
        self.disturb(nodes, waited, signals, signals, self.chip.retention(np.maximum(ticks, 0)))
        return nodes

    def make(self, result: Result, column: int, read: Callable[[str], Indices]) -> Any:
        operation, plan = result.operation, self.plan
        if operation is Operation.ONE:
            return np.full(len(self.start), ONE, np.int32)
        if operation is Operation.PARAMETER:
            return FIRST_PARAMETER + np.arange(self.rows.start, self.rows.stop, dtype=np.int32)
        if operation in (Operation.INPUT, Operation.TARGET):
            return (plan.inputs if operation is Operation.INPUT else plan.targets)[self.rows]
        if operation is Operation.SUM:
            return self.sum(result, column, read)
        operands = [read(name) for name in result.operands]
        if operation is Operation.PASS:
            return operands[0] if len(operands) == 1 else operands[0] * (operands[1] != ZERO)
        if operation is Operation.PRODUCT and (operands[1] == ONE).all():
            return operands[0]
        code, out = (
            Code.MULTIPLY if operation is Operation.PRODUCT else Code.FORMULA,
            plan.new(len(self.start)),
        )
        keys = self.signals(column)
        self.emit(
            Stream(
                code, Phase.SAMPLE, self.layer, result.quantity, out, operands, keys, result.program
            )
        )
        return out

    def sum(self, result: Result, column: int, read: Callable[[str], Indices]) -> Indices:
        registers = [self.kind.registers[name] for name in result.operands]
        if max(registers) < len(self.kind.ports):
            terms = self.recall_ports(registers)
        else:
            terms = np.column_stack([read(name) for name in result.operands])
        key = self.stage.firing.wave, self.kind.duty, result.name
        out, common = (
            self.lowering.sum_nodes(key, self.array.origin[self.rows]),
            (Phase.SAMPLE, self.layer, result.quantity),
        )
        outs = np.repeat(out, len(registers))
        self.emit(Stream(Code.ADD, *common, outs, [terms.ravel()], outs), len(registers))
        if self.lowering.fixed:
            self.emit(Stream(Code.LIMIT, *common, out, [out], self.signals(column)))
        return out

    def evaluate(self) -> None:
        lowering, targets = self.lowering, self.plan.targets
        arrived = self.recall_ports(slice(None))[0]
        if self.kind.takes_targets:
            targets = arrived[len(targets) :]
        for own, loss in losses_by_output(lowering.circuit.netlist, lowering.evaluator or {}):
            self.made[own, 0] = out = self.plan.new(own.stop - own.start)
            keys = self.array.signals.start + np.arange(own.start, own.stop, dtype=np.int32)
            operands, common = (
                [arrived[own], targets[own]],
                (Phase.SAMPLE, self.layer, Quantity.GRADIENT),
            )
            self.plan.streams.append(
                Stream(Code.FORMULA, *common, out, operands, keys, loss.gradient)
            )

    def distort(self, result: Result, nodes: Indices) -> Indices:
        """What dead and mismatched elements make of a result."""
        gains, dead = self.chip.gains, self.chip.dead
        if gains is not None and result.is_computed:
            out, own = self.plan.new(len(nodes)), gains[self.array.elements][self.rows]
            common = Phase.SAMPLE, self.layer, result.quantity
            self.emit(Stream(Code.DISTURB, *common, out, [nodes], out, gains=own))
            nodes = out
        return nodes if dead is None else nodes * ~dead[self.array.elements][self.rows]

    def disturb(
        self,
        nodes: Indices,
        chosen: Mask,
        signals: Indices,
        keys: Indices,
        gains: Any,
        deviation: float = 0.0,
    ) -> None:
        """Replace the chosen ones of (row, column) `nodes` by disturbed copies."""
        carried = self.chip.quantities[signals]
        # A product's operands stay contiguous port by port, and an adder's row by row.
        turn: Any = np.transpose if nodes.shape[1] <= FEW_PORTS else np.asarray
        for quantity in np.unique(carried[chosen]).tolist():
            own = turn(chosen & (carried == quantity))
            before, out = turn(nodes)[own], self.plan.new(int(own.sum()))
            stream = Stream(
                Code.DISTURB,
                Phase.SAMPLE,
                self.layer,
                Quantity(quantity),
                out,
                [before],
                turn(keys)[own],
            )
            stream.gains, stream.deviation = None if gains is None else turn(gains)[own], deviation
            self.plan.streams.append(stream)
            turn(nodes)[own] = out

    def emit(self, stream: Stream, per_row: int = 1) -> None:
        """Add a stream over the rows. Those that need no sample run once, beforehand."""
        if self.held.any():
            held = np.repeat(self.held, per_row)
            if not held.all():
                self.plan.streams.append(stream.only(~held))
            stream = stream.only(held)
            stream.phase = Phase.LOAD
        self.plan.streams.append(stream)

    def signals(self, column: int) -> Indices:
        first = self.array.signals.start + column * len(self.array)
        return np.arange(first + self.rows.start, first + self.rows.stop, dtype=np.int32)
