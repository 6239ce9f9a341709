"""ONNX's recurrent operators, unrolled over their steps, with their usual activations."""

from collections.abc import Callable
from typing import Any

import numpy as np

from selfdual.describe.operations import linear, subtract
from selfdual.errors import InputError
from selfdual.graph.signals import Signals
from selfdual.netlist.builder import Builder
from selfdual.rules.converters import relu, sigmoid, tanh

MOST_STEPS = 100_000  # each is wired by itself, however few its signals

# One direction's step, from the input's share of the gates and the state, to the next state.
type Step = Callable[..., list[Signals]]


def _rnn(
    net: Builder, given: Signals, r: Signals, bias: Signals, h: Signals, activation: str = "Tanh"
) -> list[Signals]:
    rule = {"Tanh": tanh, "Relu": relu}[activation]
    return [net.apply(rule, net.adder(given, linear(net, h, r, bias)))]


def _gru(
    net: Builder,
    given: Signals,
    r: Signals,
    bias: Signals,
    h: Signals,
    linear_before_reset: int = 0,
) -> list[Signals]:
    cut = 2 * h.shape[-1]
    gates = net.adder(given[..., :cut], linear(net, h, r[:cut], bias[:cut]))
    update, reset = np.split(net.apply(sigmoid, gates), 2, -1)
    if linear_before_reset:
        kept = net.multiplier(reset, linear(net, h, r[cut:], bias[cut:]))
    else:
        kept = linear(net, net.multiplier(reset, h), r[cut:], bias[cut:])
    new = net.apply(tanh, net.adder(given[..., cut:], kept))
    return [net.adder(new, net.multiplier(update, subtract(net, h, new)))]


def _lstm(
    net: Builder, given: Signals, r: Signals, bias: Signals, h: Signals, c: Signals
) -> list[Signals]:
    sums, cut = net.adder(given, linear(net, h, r, bias)), 3 * h.shape[-1]
    admit, emit, forget = np.split(net.apply(sigmoid, sums[..., :cut]), 3, -1)
    new = net.apply(tanh, sums[..., cut:])
    c = net.adder(net.multiplier(forget, c), net.multiplier(admit, new))
    return [net.multiplier(emit, net.apply(tanh, c)), c]


CELLS: dict[str, tuple[Step, list[str]]] = {
    "RNN": (_rnn, ["Tanh"]),
    "GRU": (_gru, ["Sigmoid", "Tanh"]),
    "LSTM": (_lstm, ["Sigmoid", "Tanh", "Tanh"]),
}


def unroll(
    operator: str,
    net: Builder,
    x: Signals,
    w: Signals,
    r: Signals,
    b: Signals | None = None,
    lengths: np.ndarray | None = None,
    *initial: Signals | None,
    direction: str = "forward",
    layout: int = 0,
    hidden_size: int = 0,
    **options: Any,
) -> list[Signals]:
    """The outputs of all steps, and then each part of the last state."""
    (step, usual), x = CELLS[operator], x.swapaxes(0, layout)
    activations = [each.decode() for each in options.pop("activations", [])]
    if operator == "RNN" and set(activations) == {"Relu"}:
        options["activation"] = "Relu"
    elif activations and activations[: len(usual) * len(w)] != usual * len(w):
        raise InputError(f"Its activations must be {', '.join(usual)}.")
    if options.pop("input_forget", 0) or "clip" in options or initial[2:]:
        raise InputError("Coupled gates, clipping and peepholes are not supported.")
    if lengths is not None and (lengths != len(x)).any():
        raise InputError("Its sequences must all have the full length.")
    if len(x) > MOST_STEPS:
        raise InputError(f"It has {len(x):,} steps, and the limit is {MOST_STEPS:,}. Use fewer.")

    shape = (len(w), x.shape[1], r.shape[-1])
    starts = [
        np.broadcast_to(net.constant(0), shape) if each is None else each.swapaxes(0, layout)
        for each in (*initial, None, None)[: 1 + (operator == "LSTM")]
    ]
    b = np.broadcast_to(net.constant(0), (len(w), 2 * w.shape[1])) if b is None else b
    outputs, lasts = [], []
    for d in range(len(w)):
        way = -1 if d or direction == "reverse" else 1
        input_bias, state_bias = np.split(b[d], 2)
        states = [[each[d] for each in starts]]
        for given in linear(net, x, w[d], input_bias)[::way]:
            states.append(step(net, given, r[d], state_bias, *states[-1], **options))
        outputs.append(np.stack([state[0] for state in states[1:]][::way]))
        lasts.append(states[-1])
    every = np.moveaxis(np.stack(outputs, 1), 2, 0 if layout else 2)
    return [every, *(np.stack(part, layout) for part in zip(*lasts, strict=True))]
