"""Passes that make a plan cheaper without changing any value that is read from it."""

from dataclasses import replace

import numpy as np

from selfdual.engines.compiled.streams import UNCOUNTED, Code, Phase, Plan, Stream
from selfdual.graph.arrays import Indices

FEW_RECORDED = 0.1  # of the nodes


def drop_unread(plan: Plan, losses: set[int]) -> None:
    """Leave out work that changes no parameter and is not recorded, such as input gradients."""
    live, kept = np.zeros(plan.nodes, bool), []
    live[plan.recorded] = live[: plan.constant_nodes] = True
    for stream in reversed(plan.streams):
        if (needed := live[stream.out]).any():
            # A loss's signals stay together, since it may sum over them.
            kept.append(stream if stream.out[0] in losses else stream.only(needed))
            for operand in kept[-1].operands:
                live[operand] = True
    plan.streams = kept[::-1]


def fuse(plan: Plan) -> None:
    """Let each product that only a sum or a weight's update reads go straight there.

    The products keep their described order. So a dense layer's become dot products going
    forward, and scaled rows going back, with the weights read in order both times. If few are
    recorded, those are made a second time, which keeps the rows whole.
    """
    read = [plan.recorded[:0], *(each for stream in plan.streams for each in stream.operands)]
    read_once = np.bincount(np.concatenate(read), minlength=plan.nodes) == 1
    recorded = np.zeros(plan.nodes, bool)
    recorded[plan.recorded] = True
    if len(plan.recorded) > FEW_RECORDED * plan.nodes:
        read_once &= ~recorded
    phase_made = np.full(plan.nodes, -1, np.int8)
    for stream in plan.streams:
        if stream.code is Code.MULTIPLY:
            phase_made[stream.out[read_once[stream.out]]] = stream.phase
    steady_in = _steady_layers(plan)

    goes_to = np.full(plan.nodes, -1, np.int32)
    for i, stream in enumerate(plan.streams):
        if stream.code in (Code.ADD, Code.DESCEND):
            terms, adds = stream.operands[0], stream.code is Code.ADD
            fused = phase_made[terms] == (stream.phase if adds else Phase.SAMPLE)
            if not adds:  # an instruction counts its overflows under one layer
                fused &= steady_in[terms] == stream.layer
            goes_to[terms[fused]] = stream.out[fused]
            plan.streams[i] = stream.only(~fused)

    streams: list[Stream] = []
    for stream in plan.streams:
        if stream.code is Code.MULTIPLY:
            to = goes_to[stream.out]
            if (again := recorded[stream.out] & (to >= 0)).any():
                streams.append(replace(stream.only(again), layer=UNCOUNTED))
            stream.out = np.where(to >= 0, to, stream.out)
            if (descends := stream.out < plan.constant_nodes).any():
                streams.append(
                    replace(stream.only(descends), code=Code.DESCEND, phase=Phase.UPDATE)
                )
                stream = stream.only(~descends)
        streams.append(stream)
    plan.streams = sorted((s for s in streams if len(s.out)), key=lambda stream: stream.phase)


def _steady_layers(plan: Plan) -> Indices:
    """The layer of each product that reads no parameter, and -1 for all other nodes.

    Such a product can wait until the parameters are changing.
    """
    if not any(stream.code is Code.DESCEND for stream in plan.streams):
        return np.empty(0, np.int32)
    layers = np.full(plan.nodes, -1, np.int32)
    for stream in plan.streams:
        if stream.code is Code.MULTIPLY:
            steady = np.minimum(*stream.operands) >= plan.constant_nodes
            layers[stream.out] = np.where(steady, stream.layer, -1)
    return layers
