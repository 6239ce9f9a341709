"""Nests straight from the layer graph, with nothing kept for a synapse but its weight.

This serves a chip whose links and elements are sound. What each element computes comes from a
specimen of the construction.
"""

from collections.abc import Sequence

from selfdual.engines.compiled.by_layer.backward import Backward
from selfdual.engines.compiled.by_layer.forward import Forward
from selfdual.engines.compiled.by_layer.layers import Layers, axes_of
from selfdual.engines.compiled.nests import Index
from selfdual.engines.compiled.plan import Plan, Task
from selfdual.engines.compiled.tiling import Vectors
from selfdual.graph.arrays import Indices, size_of


def by_layer(task: Task, vectors: Vectors, noted: Sequence[Indices] = ()) -> Plan:
    """`noted` are the graph's signals to record, and then those whose gradients to record."""
    layers = Layers(task, vectors)
    plan = layers.plan
    first = size_of(plan.netlist.outputs) + size_of(plan.netlist.inputs) * (not task.training)
    plan.records.per_sample = first + sum(map(len, noted))
    live = [(number, node) for number, node in layers.survey.live if node.size]
    for wave, nodes in (Forward, live), (Backward, live[::-1]):
        add = wave(layers).add
        for number, node in nodes:
            add(number, node)
    for numbers, array in zip(noted, (plan.signals, layers.gradients), strict=False):
        if len(numbers):
            axes, slots = axes_of(len(numbers)), layers.layout.slots[numbers]
            words = plan.at(array, Index.of(slots, axes), plan.any_word_of(array))
            plan.record("probe", axes, Index.in_order(axes, first), words)
            first += len(numbers)
    layers.gradients.size = plan.signals.size
    return plan
