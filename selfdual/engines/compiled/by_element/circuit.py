"""A circuit's references and work so far, and the plan that they end in."""

from collections.abc import Callable, Iterable

import numpy as np

from selfdual.engines.compiled.by_element.rows import LONG, Rows, Work, in_turns
from selfdual.engines.compiled.nests import Axis, Index, Load, Store
from selfdual.engines.compiled.plan import Placement, Plan, Task, over
from selfdual.engines.compiled.tiling import Vectors
from selfdual.engines.job import Update
from selfdual.engines.relevance import relevant
from selfdual.graph.arrays import Indices, size_of
from selfdual.timing.schedule import Schedule

ZERO, ONE = ~0, ~1


class Lowered:
    def __init__(self, task: Task, vectors: Vectors, ticks: Schedule) -> None:
        chip, circuit = task.chip, task.chip.circuit
        self.task, self.chip, self.circuit, self.ticks = task, chip, circuit, ticks
        self.plan = plan = Plan(task, vectors, circuit.signal_count)
        self.needed = relevant(task.training) if task.training else None
        self.references = np.full(circuit.signal_count + len(circuit.source), ZERO, np.int32)
        self.of_signal, self.of_inlet = np.split(self.references, [circuit.signal_count])
        self.works: list[Work] = []
        self.gates: list[tuple[Indices, Indices]] = []  # signals, and the controls that let them go
        self.returning: dict[Work, list[Indices]] = {}  # products: their signals and their factors
        self.evaluate: Callable[[], None] = lambda: None

        stuck, which = np.unique(chip.stuck[1], return_inverse=True)
        self.stuck = np.where(chip.stuck[1], ~(2 + which), ZERO)
        plan.constants = np.concatenate([[0, chip.arithmetic.one], stuck])
        count = size_of(chip.netlist.parameter_shapes)
        plan.take(plan.signals, len(plan.constants))
        self.first_weight = plan.take(plan.signals, count)
        plan.placements.append(Placement(slice(count), (count,), self.first_weight, (1,)))
        if plan.across:  # each sample gets a copy
            plan.weights = plan.array("weights", words := plan.operations.range())
            plan.weights.size = self.first_weight + count
            each = Index(0, {(axis := Axis("weight", plan.weights.size)): 1})
            plan.add("weights", [axis], Store(plan.signal(each), Load(plan.weights, each, words)))
        self.inputs = self._taken_in("inputs", size_of(chip.netlist.inputs))
        self.targets = self._taken_in("targets", size_of(chip.netlist.outputs))

    def new(self, count: int) -> Indices:
        first = self.plan.take(self.plan.signals, count)
        return ~np.arange(first, first + count, dtype=np.int32)

    def slots(self, references: Indices) -> Indices:
        return ~np.where(references < 0, references, self._resolved[np.maximum(references, 0)])

    def finish(self) -> Plan:
        plan, circuit = self.plan, self.circuit
        self._resolve()
        for signals, controls in self.gates:
            self.of_signal[signals[self.slots(controls) == ~ZERO]] = ZERO
        self._resolve()
        for work, (signals, gradient, factor) in self.returning.items():
            if (self.slots(factor) == ~ONE).all():  # as in an adder's dual
                self.works.remove(work)
                self.of_signal[signals] = np.where(self.of_signal[signals] == ZERO, ZERO, gradient)
        self._resolve()
        before, after = in_turns(plan, circuit, self.works, self.slots)
        plan.steps.append(before)
        self.evaluate()
        plan.steps.append(after)

        inputs, (terminals, inlets) = len(self.inputs), circuit.gradient_inlets
        gradients = np.full(inputs + size_of(plan.netlist.parameter_shapes), ZERO, np.int32)
        gradients[terminals] = self.of_inlet[inlets]
        recorded = [self.of_inlet[circuit.output_inlets]]
        if not self.task.training:
            recorded += gradients[:inputs], self.of_inlet[self.task.probes]
        rows = Rows.of(plan, self.slots, slice(0, len(kept := np.concatenate(recorded))), kept)
        plan.records.per_sample = len(kept)
        plan.record("kept", rows.axes, rows.counting(), rows.load(kept))
        self._learn(gradients[inputs:])
        return plan

    def _taken_in(self, name: str, count: int) -> Indices:
        made, axis = self.new(count), Axis("signal", count)
        slots, places = (Index.in_order([axis], first) for first in (int(~made[0]), 0))
        self.plan.add(name, [axis], Store(self.plan.signal(slots), self.plan.data(name, places)))
        return made

    def _resolve(self) -> None:
        self._resolved = found = self.references.copy()
        passing = np.flatnonzero(found >= 0)
        while len(passing):  # each round doubles the way that they have come
            found[passing] = further = found[found[passing]]
            passing = passing[further >= 0]

    def _learn(self, gradients: Indices) -> None:
        plan = self.plan
        if not self.task.training and self.task.evaluator is not None and len(gradients):
            rows = Rows.of(plan, self.slots, slice(0, len(gradients)), gradients)
            weights = rows.counting(self.first_weight)
            plan.steps.append(plan.summed("gradients", rows.axes, weights, rows.load(gradients)))
        for update in _joined(plan.updates.values()):
            rows = Rows.of(plan, self.slots, own := update.parameters, gradients)
            weights, gradient = (
                rows.counting(self.first_weight),
                rows.load(gradients, update.formats.backward),
            )
            if plan.learns_at_once:
                total = over(plan.across, gradient)
                plan.steps += plan.updating(update, rows.axes, weights, total, rows.counting())
            else:
                plan.steps.append(plan.summed(update.name, rows.axes, weights, gradient))
                count = own.stop - own.start
                plan.update_after_batch(update, self.first_weight + own.start, count, own.start)


def _joined(updates: Iterable[Update]) -> list[Update]:
    """Small neighbours that learn alike go together, since a network wired by hand has many."""
    found: list[Update] = []
    was_small = False
    for update in updates:
        own = update.parameters
        is_small = own.stop - own.start < LONG
        ends = [(each.parameters.stop, *each[2:]) for each in found[-1:]]
        if is_small and was_small and ends == [(own.start, *update[2:])]:
            own = slice(found.pop().parameters.start, own.stop)
        found.append(update._replace(parameters=own))
        was_small = is_small
    return found
