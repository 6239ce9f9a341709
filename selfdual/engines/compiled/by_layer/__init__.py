"""Nests straight from the layer graph, with nothing kept for a synapse but its weight.

This serves a chip whose links and elements are sound. What each element computes comes from a
specimen of the construction.
"""

from selfdual.engines.compiled.by_layer.backward import Backward
from selfdual.engines.compiled.by_layer.forward import Forward
from selfdual.engines.compiled.by_layer.layers import Layers
from selfdual.engines.compiled.plan import Plan, Task
from selfdual.engines.compiled.tiling import Vectors


def by_layer(task: Task, vectors: Vectors) -> Plan:
    layers = Layers(task, vectors)
    live = [(number, node) for number, node in layers.survey.live if node.size]
    for wave, nodes in (Forward, live), (Backward, live[::-1]):
        add = wave(layers).add
        for number, node in nodes:
            add(number, node)
    layers.gradients.size = layers.plan.signals.size
    return layers.plan
