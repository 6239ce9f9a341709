"""Gathers a scattered pattern of nodes once, when many products go through it in turn.

Every output channel of a convolution reads the same windows, a few words from each row of the
image. Copied side by side, they make long runs. Going back, the terms are first added up side by
side, and then sent to their places.
"""

from dataclasses import replace

import numpy as np

from selfdual.engines.compiled.streams import Code, Phase, Plan, Stream
from selfdual.graph.arrays import Indices

FEWEST_PRODUCTS, FEWEST_REPEATS = 256, 3
SHORT_RUN = 64
PERIODS_TRIED = 8


def gather_windows(plan: Plan) -> None:
    streams: list[Stream] = []
    copies: dict[bytes, Indices] = {}  # the weights' gradients read the windows again
    for stream in plan.streams:
        after = []
        if (
            stream.code is Code.MULTIPLY
            and stream.phase is Phase.SAMPLE
            and len(stream.out) >= FEWEST_PRODUCTS
        ):
            stream.operands = list(stream.operands)  # another stream may share the list
            for i, operand in enumerate(stream.operands):
                if len(pattern := _pattern(operand, plan)):
                    if (key := pattern.tobytes()) not in copies:
                        copies[key] = plan.new(len(pattern))
                        streams.append(_adding(stream, copies[key], pattern))
                    stream.operands[i] = np.resize(copies[key], len(operand))
            if len(pattern := _pattern(stream.out, plan)):
                sums = plan.new(len(pattern))
                after.append(_adding(stream, pattern, sums))
                stream.out = np.resize(sums, len(stream.out))
        streams += stream, *after
    plan.streams = streams


def _adding(like: Stream, out: Indices, terms: Indices) -> Stream:
    return replace(like, code=Code.ADD, out=out, operands=[terms], keys=out)


def _pattern(nodes: Indices, plan: Plan) -> Indices:
    """What `nodes` repeat, if that is a sample's own nodes in short runs; or else nothing."""
    periods = np.flatnonzero(nodes[1 : len(nodes) // FEWEST_REPEATS + 1] == nodes[0]) + 1
    for period in periods[len(nodes) % periods == 0][:PERIODS_TRIED]:
        pattern = nodes[:period]
        steps = np.diff(pattern)
        breaks = min(np.count_nonzero(steps != 1), np.count_nonzero(steps))
        is_scattered = breaks * SHORT_RUN > period and pattern.min() >= plan.constant_nodes
        if is_scattered and (nodes.reshape(-1, period) == pattern).all():
            return pattern
    return nodes[:0]
