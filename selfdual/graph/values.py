"""A layer graph's values in plain float64, a whole tensor at a time."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from selfdual.graph.arrays import Floats
from selfdual.graph.layer_graph import LayerGraph
from selfdual.graph.nodes import SOURCES, Basic, Feed
from selfdual.rules.rule import Rule


def evaluate(graph: LayerGraph, given: Mapping[str, ArrayLike]) -> dict[str, Floats]:
    """The outputs for one sample, given the inputs and parameters."""
    values, outputs = np.zeros(graph.signals), {}
    for node in graph.nodes:
        group = node.group
        own = values[node.start : node.start + node.size].reshape(group.shape)
        if group.part in SOURCES:
            own[...] = np.reshape(given[group.name], group.shape)
        for feed in node.feeds:
            operands = [values[each.numbers()] for each in feed.operands]
            if isinstance(group.part, Rule):
                own[...] = group.part.program(*operands)[0]
            elif group.part is Basic.output:
                outputs[group.name] = np.asarray(operands[0])
            else:
                sums = _sums(feed, operands).ravel()
                own += sums.reshape(group.shape) if feed.picks is None else sums[feed.picks]
    return outputs


def _sums(feed: Feed, operands: list[Floats]) -> Floats:
    for axis, indexes in feed.listed.items():
        operands = [x.take(index, axis) for x, index in zip(operands, indexes, strict=False)]
    axes = list(range(len(feed.result)))
    kept = [axis for axis in axes if axis in feed.listed or feed.result[axis] != 1]
    described: Any = (each for x in operands for each in (x, axes))
    sums = np.expand_dims(np.einsum(*described, kept), tuple({*axes} - {*kept}))
    for axis, indexes in feed.listed.items():
        added = np.zeros((*sums.shape[:axis], feed.result[axis], *sums.shape[axis + 1 :]))
        np.add.at(added.swapaxes(0, axis), indexes[-1], sums.swapaxes(0, axis))
        sums = added
    return np.broadcast_to(sums, feed.result)
