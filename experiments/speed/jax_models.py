"""The workloads in JAX, as jit and scan. They give values only, and skip the inputs' gradient."""

import os
from functools import partial

import numpy as np

import selfdual as sd
from experiments.speed.workload import (
    FRACTION,
    HALF,
    HIGH,
    IMAGE,
    KERNEL,
    LOW,
    ONE,
    POOL,
    best_seconds,
)
from selfdual.engines.rounding_keys import RoundingKeys
from selfdual.hardware import draws
from selfdual.hardware.draws import Purpose


def start(one_core):
    """JAX must be imported after this. Online, it is often faster on one core than on all."""
    global jax, jnp
    if one_core and hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    import jax
    import jax.numpy as jnp

    jax.config.update("jax_enable_x64", True)


def measure(work, seconds):
    """The best formulation's seconds per sample and to compile; and each one's weights."""
    if work.name == "convolutional":
        forms = [partial(convolutional, patches) for patches in (True, False)]
    else:
        forms = [
            dense if work.fixed else adam if work.optimiser == "adam" else autodiff,
            *[gathered] * (work.density < 1),
        ]
    shape = (POOL // work.batch, work.batch, -1) if work.batch > 1 else (POOL, -1)
    xs, ts = (jnp.asarray(work.words(each).reshape(shape)) for each in work.data)
    results = []
    for form in forms:
        initial, step, restore = form(work)

        @partial(jax.jit, static_argnums=3)
        def scan(layers, xs, ts, samples, step=step):
            def one(layers, s):
                return step(layers, xs[s % len(xs)], ts[s % len(xs)], s), None

            return jax.lax.scan(one, layers, jnp.arange(samples // work.batch))[0]

        def run(samples, scan=scan, initial=initial):
            return jax.block_until_ready(scan(initial, xs, ts, samples))

        first, again = (best_seconds(partial(run, POOL), 1) for _ in range(2))
        learned, each = restore(jax.tree.map(np.asarray, run(POOL))), again / POOL
        if (samples := int(seconds / each / POOL) * POOL) > POOL:
            run(samples)
            each = best_seconds(partial(run, samples)) / samples
        results.append(((each, first - again), learned))
    return min(times for times, _ in results), [learned for _, learned in results]


def gradients_of(layers, x, target):
    def loss(layers, x):
        for k, (w, b) in enumerate(layers):
            x = (jax.nn.relu(x) if k else x) @ w.T + b
        return 0.5 * jnp.sum((x - target) ** 2)

    return jax.grad(loss)(layers, x)


def autodiff(work):
    def step(layers, x, target, _):
        gradients = gradients_of(layers, x, target)
        return jax.tree.map(lambda p, g: p - 2.0**-work.rate_shift * g, layers, gradients)

    return work.layers(), step, list


def adam(work):
    def step(state, x, target, sample):
        layers, means, squares = state
        gradients = gradients_of(layers, x, target)
        means = jax.tree.map(lambda m, g: 0.9 * m + 0.1 * g, means, gradients)
        squares = jax.tree.map(lambda s, g: 0.999 * s + 0.001 * g * g, squares, gradients)
        rate = 2.0**-work.rate_shift / (1 - 0.9 ** (sample + 1))
        correction = 1 / (1 - 0.999 ** (sample + 1))

        def moved(p, m, s):
            return p - rate * m / (jnp.sqrt(s * correction) + 1e-8)

        return jax.tree.map(moved, layers, means, squares), means, squares

    zeros = jax.tree.map(np.zeros_like, work.layers())
    return (work.layers(), zeros, zeros), step, lambda state: state[0]


def saturate(words):
    return jnp.clip(words, LOW, HIGH)


def multiply(a, b, offset=HALF):
    return saturate((a * b + offset) >> FRACTION)


def total(words, axis):
    return words.sum(axis, dtype=jnp.int32)


def descend(work, weights, gradient, offset=None):
    offset = 1 << (work.rate_shift - 1) if offset is None else offset
    return saturate(weights - ((gradient + offset) >> work.rate_shift))


def dense(work):
    """Every product is rounded, so each is formed, and the backward wave is written by hand."""
    masks, circuit, is_relu = work.masks, sd.wire(work.network), work.activation == "relu"
    random = work.rounding == "stochastic" or work.noise
    keys = [Keys(circuit, k + 1) if random else None for k in range(len(masks))]

    def step(layers, x, target, sample):
        def offsets(k, name, shift=FRACTION):
            if work.rounding != "stochastic":
                return (work.rounding == "half-up") << (shift - 1)
            site, salts = keys[k].rounding[name]
            drawn = scrambled(site + sample.astype(jnp.uint32)) ^ salts
            return (((drawn << 16) + (1 << 15)) >> (32 - shift)).astype(jnp.int32)

        def link(words, k, name, direction):
            if not work.noise:
                return words
            noise = work.noise * bell(
                keys[k].links[name][direction] + stream(Purpose.NOISE, sample)
            )
            return saturate(jnp.rint(words + noise * ONE)).astype(jnp.int32)

        seen, sums, learned = [], [], []
        for k, (w, b) in enumerate(layers):
            x = link(link(x, k, "branch", 0)[..., None, :], k, "x", 0)
            products = link(multiply(w, x, offsets(k, "y")), k, "term", 0)
            seen.append(x)
            sums.append(link(saturate(total(products, -1) + b), k, "sum", 0))
            x = jnp.maximum(sums[-1], 0) if is_relu else saturate(abs(sums[-1]))
        g = saturate(sums[-1] - target)
        for k, (w, b) in reversed(list(enumerate(layers))):
            g = link(g, k, "sum", 1)
            each = link(g[..., None], k, "term", 1)
            by_weight = link(multiply(each, seen[k], offsets(k, "dF/dweight")), k, "weight", 1)
            by_bias = link(g, k, "bias", 1)
            if work.batch > 1:
                by_weight, by_bias = total(by_weight, 0), total(by_bias, 0)
            if work.density < 1:
                by_weight *= masks[k]
            update = partial(offsets, k, shift=work.rate_shift)
            learned.append(
                (
                    descend(work, w, by_weight, update("weight")),
                    descend(work, b, by_bias, update("bias")),
                )
            )
            if k:
                returned = link(multiply(each, w, offsets(k, "dF/dx")), k, "x", 1)
                g = link(saturate(total(returned, -2)), k, "branch", 1)
                g = g * (sums[k - 1] > 0) if is_relu else saturate(g * jnp.sign(sums[k - 1]))
        return learned[::-1]

    return work.layers(), step, list


def gathered(work):
    """A sparse layer as rows of equal length, padded with synapses that never learn."""
    width = [mask.sum(1).max() for mask in work.masks]
    columns = [
        np.argsort(~m, 1, kind="stable")[:, :n].astype(np.int32)
        for m, n in zip(work.masks, width, strict=True)
    ]
    present = [np.take_along_axis(m, c, 1) for m, c in zip(work.masks, columns, strict=True)]

    def step(layers, x, target, _):
        seen, learned = [], []
        for k, (w, b) in enumerate(layers):
            seen.append(jnp.maximum(x, 0) if k else x)
            x = saturate(total(multiply(w, seen[k][columns[k]]), 1) + b)
        g = saturate(x - target)
        for k, (w, b) in reversed(list(enumerate(layers))):
            by_weight = multiply(g[:, None], seen[k][columns[k]]) * present[k]
            learned.append((descend(work, w, by_weight), descend(work, b, g)))
            if k:
                returned = jnp.zeros_like(seen[k]).at[columns[k]].add(multiply(g[:, None], w))
                g = saturate(returned) * (seen[k] > 0)
        return learned[::-1]

    def restore(layers):
        whole = work.layers()
        for (full, _), (w, _), own in zip(whole, layers, columns, strict=True):
            np.put_along_axis(full, own, w, 1)
        return [(full, b) for (full, _), (_, b) in zip(whole, layers, strict=True)]

    initial = [
        (np.take_along_axis(w, c, 1), b) for (w, b), c in zip(work.layers(), columns, strict=True)
    ]
    return initial, step, restore


def convolutional(patches, work):
    """With `patches` the windows are stacked into one array; without, each shift is done apart."""
    shifts = [(i, j) for i in range(KERNEL) for j in range(KERNEL)]

    def windows(x):
        side = x.shape[1] - KERNEL + 1
        each = [x[:, i : i + side, j : j + side].reshape(len(x), 1, -1) for i, j in shifts]
        return [jnp.concatenate(each, 1)] if patches else each

    def taps(w):
        flat = w.reshape(*w.shape[:2], -1, 1)
        return [flat] if patches else [flat[:, :, i : i + 1] for i in range(len(shifts))]

    def step(layers, x, target, _):
        *convolutions, (top, top_bias) = layers
        seen = [x.reshape(1, IMAGE, IMAGE)]
        for w, b in convolutions:
            y = sum(
                total(multiply(*pair), (1, 2))
                for pair in zip(taps(w), windows(seen[-1]), strict=True)
            )
            side = seen[-1].shape[1] - KERNEL + 1
            seen.append(jnp.maximum(saturate(y + b[:, None]), 0).reshape(-1, side, side))
        flat = seen[-1].ravel()
        g = saturate(saturate(total(multiply(top, flat), 1) + top_bias) - target)
        learned = [(descend(work, top, multiply(g[:, None], flat)), descend(work, top_bias, g))]
        g = saturate(total(multiply(g[:, None], top), 0))
        for k, (w, b) in reversed(list(enumerate(convolutions))):
            side = seen[k + 1].shape[1]
            g = (g.reshape(seen[k + 1].shape) * (seen[k + 1] > 0)).reshape(len(w), 1, 1, -1)
            by_weight = jnp.concatenate(
                [total(multiply(g, each), 3) for each in windows(seen[k])], 2
            )
            by_bias = saturate(total(g, (1, 2, 3)))
            learned.append(
                (descend(work, w, saturate(by_weight).reshape(w.shape)), descend(work, b, by_bias))
            )
            if k:
                back = jnp.concatenate([total(multiply(g, each), 0) for each in taps(w)], 1)
                pads = (((0, 0), (i, KERNEL - 1 - i), (j, KERNEL - 1 - j)) for i, j in shifts)
                g = saturate(
                    sum(
                        jnp.pad(back[:, n].reshape(-1, side, side), pad)
                        for n, pad in enumerate(pads)
                    )
                )
        return learned[::-1]

    return work.layers(), step, list


# selfdual's hash on uint32, with its keys, so that random runs too can be compared bit for bit.
def mix(word):
    word = (word ^ (word >> 16)) * jnp.uint32(draws.MULTIPLIERS[0])
    word = (word ^ (word >> 15)) * jnp.uint32(draws.MULTIPLIERS[1])
    return word ^ (word >> 16)


def scrambled(word):
    for turn, shift in enumerate(draws.SHIFTS):
        word = word ^ (word >> shift) if turn % 2 else word + (word << shift)
    return word >> 16


def stream(purpose, sample):
    return mix(jnp.uint32(draws.mix(draws.mix(0) + purpose)) + sample.astype(jnp.uint32))


def bell(word):
    first = mix(word)
    second = mix(first ^ jnp.uint32(draws.MULTIPLIERS[0]))
    halves = (first & 0xFFFF) + (first >> 16) + (second & 0xFFFF) + (second >> 16)
    return (halves.astype(jnp.int32) - 2 * 0xFFFF) * draws.BELL_SCALE


class Keys:
    """The numbers of one dense layer's signals, parameters and inlets."""

    def __init__(self, circuit, layer):
        netlist = circuit.netlist
        spans = {group.name: (group.shape, own) for group, own in netlist.spans()}
        shape, synapses = spans[f"layer{layer}.synapse"]
        array = next(array for array in circuit.arrays if array.kind.name == "synapse")
        rows = np.searchsorted(array.origin, np.arange(synapses.start, synapses.stop)).reshape(
            shape
        )
        numbers = netlist.named_parameters(np.arange(len(netlist.flat_parameters())))
        keys, updating = RoundingKeys(circuit, 0), draws.site(0, Purpose.UPDATE_ROUNDING)
        signals = {name: array.signal(name)[rows] for name in ("y", "dF/dx", "dF/dweight")}
        rounding = {name: (keys.sites[x.flat[0]], keys.salts[x]) for name, x in signals.items()}
        for name in ("weight", "bias"):
            rounding[name] = updating, draws.salt(numbers[f"layer{layer}.{name}"])
        self.rounding = {name: [*map(np.uint32, both)] for name, both in rounding.items()}

        def into(name):
            shape, own = spans[name]
            return np.arange(len(netlist.source))[netlist.links_into(own)].reshape(*shape, -1)

        operands, terms = into(f"layer{layer}.synapse"), into(f"layer{layer}.adder")
        links = {
            "branch": into(f"layer{layer - 1}.relu.branch" if layer > 1 else "x.branch")[:, 0],
            "weight": operands[..., 0],
            "x": operands[..., 1],
            "term": terms[:, :-1],
            "bias": terms[:, -1],
            "sum": into(f"layer{layer}.relu" if f"layer{layer}.relu" in spans else "y")[:, 0],
        }
        directions = circuit.forward_inlet, circuit.backward_inlet
        self.links = {
            name: [d[own].astype(np.uint32) for d in directions] for name, own in links.items()
        }
