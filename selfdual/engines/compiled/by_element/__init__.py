"""Nests for any circuit, from its arrays of elements: loops over lists of slots.

Each value goes by a *reference*: a signal's or an inlet's number, or ~slot where the value is made.
A sound link or a branch point only passes a reference on, so it costs nothing. A link that is cut,
noisy or wired elsewhere passes on another, so what runs is the circuit as it was given.
"""

from selfdual.engines.compiled.by_element.circuit import Lowered
from selfdual.engines.compiled.by_element.firings import Fired
from selfdual.engines.compiled.plan import Plan, Task
from selfdual.engines.compiled.tiling import Vectors
from selfdual.timing.schedule import Schedule


def by_element(task: Task, vectors: Vectors, ticks: Schedule) -> Plan:
    circuit = Lowered(task, vectors, ticks)
    for stage in task.chip.circuit.stages:
        firing = Fired(circuit, stage)
        firing.receive()  # signals arrive, even if nothing fires on them
        if task.chip.circuit.runs(stage, task.evaluator is None):
            firing.fire()
    return circuit.finish()
