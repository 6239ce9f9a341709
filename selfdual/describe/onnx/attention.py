"""ONNX's Attention. A score that a constant mask hides is never made."""

import math
from typing import Any

import numpy as np

from selfdual.describe import operations
from selfdual.describe.operations import is_signals
from selfdual.errors import InputError
from selfdual.graph.signals import Signals
from selfdual.netlist.builder import Builder
from selfdual.rules import converters
from selfdual.rules.rule import element

HIDDEN = -1e9  # a score whose exponential is 0


def attention(
    net: Builder,
    q: Signals,
    k: Signals,
    v: Signals,
    mask: Any = None,
    past_key: Signals | None = None,
    past_value: Signals | None = None,
    lengths: Any = None,
    *,
    q_num_heads: int = 0,
    kv_num_heads: int = 0,
    scale: float | None = None,
    softcap: float = 0,
    qk_matmul_output_mode: int = 0,
    softmax_precision: int = 0,
    mask_is_boolean: bool = False,
    **limits: int,
) -> list[Signals]:
    """`mask` is a constant, or else signals, which cannot tell whether they are truths."""
    if packed := q.ndim == 3:
        q, k, v = _heads(q, q_num_heads), _heads(k, kv_num_heads), _heads(v, kv_num_heads)
    earlier = 0
    if past_key is not None and past_value is not None:
        k, v = np.concatenate([past_key, k], 2), np.concatenate([past_value, v], 2)
        earlier = past_key.shape[2]
    if q.shape[1] % k.shape[1]:
        raise InputError(f"Its {k.shape[1]} key heads do not divide its {q.shape[1]} query heads.")

    # The queries are fewer than the scores, unless the sequence is short.
    scaled = operations.scale(net, q, 1 / math.sqrt(q.shape[3]) if scale is None else scale)
    raw = capped = _by_groups(net, scaled, k.mT)
    if softcap > 0:
        capped = net.apply(
            element(lambda x: softcap * converters.tanh(x / softcap), name="cap"), raw
        )

    scores, seen, gate = capped, _seen(q.shape[2], k.shape[2], earlier, lengths, **limits), None
    if mask is not None:
        keys = np.arange(k.shape[2])
        seen, mask = seen & (keys < mask.shape[-1]), mask.take(keys, -1, mode="clip")
        if is_signals(mask) and mask_is_boolean:
            scores = net.apply(converters.where, mask, scores, net.constant(HIDDEN))
            every = np.broadcast_arrays(mask, seen)[0]
            gate = operations.reduce(net, _filled(net, seen, every, 0), "max", -1, keepdims=True)
        elif is_signals(mask):
            scores = net.adder(scores, mask)
        elif mask.dtype == bool:
            seen = seen & mask
        else:
            shown = (mask := mask.astype(float)) > HIDDEN
            seen, mask = seen & shown, np.where(shown, mask, 0)
            scores = net.adder(scores, net.constant(mask)) if mask.any() else scores
    scores = _filled(net, seen, scores, HIDDEN)

    # A query that sees no key gives zeros.
    shares = _filled(net, seen.any(-1, keepdims=True), operations.softmax(net, scores), 0)
    shares = shares if gate is None else net.multiplier(gate, shares)
    y = _by_groups(net, shares, v)
    y = y.swapaxes(1, 2).reshape(len(y), y.shape[2], -1) if packed else y
    return [y, k, v, (raw, capped, scores, shares)[qk_matmul_output_mode]]


def _heads(x: Signals, count: int) -> Signals:
    return x.reshape(*x.shape[:2], count, -1).swapaxes(1, 2)


def _by_groups(net: Builder, a: Signals, b: Signals) -> Signals:
    """A matrix product for each head of `a`. Several of those may share a head of `b`."""
    product = operations.matmul(net, a.reshape(len(a), b.shape[1], -1, *a.shape[2:]), b[:, :, None])
    return product.reshape(*a.shape[:3], -1)


def _seen(
    queries: int,
    keys: int,
    earlier: int,
    lengths: Any,
    is_causal: int = 0,
    left_window_size: int = -1,
    right_window_size: int = -1,
) -> Any:
    """The keys that each query may see by its position."""
    query, key = np.ogrid[:queries, :keys]
    ends = keys if lengths is None else lengths.reshape(-1, 1, 1, 1)
    ahead = key - query - (earlier if lengths is None else ends - queries)
    most_ahead = 0 if is_causal else right_window_size
    near = (left_window_size < 0) | (-ahead <= left_window_size)
    return (key < ends) & near & ((most_ahead < 0) | (ahead <= most_ahead))


def _filled(net: Builder, kept: Any, x: Signals, value: float) -> Signals:
    return x if kept.all() else np.where(kept, x, net.constant(value))
