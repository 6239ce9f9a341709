"""Seeded random netlists and hardware for the property tests."""

import numpy as np

from selfdual.netlist.builder import Builder
from selfdual.rules import converters

CONVERTERS = [
    converters.tanh,
    converters.sigmoid,
    converters.relu,
    converters.leaky(0.1),
    converters.gelu,
]
DELAYS = ["multiply", "add", "branch", "convert", "derive", "evaluate"]


def random_netlist(seed, size=12):
    """Uneven depths, fan-out, shared weights, x·x, parameter-only parts and unread ends."""
    rng, net = np.random.default_rng(seed), Builder(f"random{seed}")
    signals = list(net.input("x", int(rng.integers(1, 4))))
    weights = list(net.parameter("w", rng.normal(size=4)))
    weights.append(net.parameter("frozen", 0.7, frozen=True))
    alpha = net.parameter("alpha", 1.5)

    def pick(pool):
        return pool[rng.integers(len(pool))]

    def signal():
        return pick(weights) if rng.random() < 0.1 else pick(signals[-6:])

    def dense():
        terms = net.synapse(
            net.parameter(f"dense{len(signals)}", rng.normal(0, 0.4, (3, 18))),
            np.array([signal() for _ in range(18)]),
        )
        *others, last = net.sum(terms)
        signals.extend(others)
        return last

    makers = [
        lambda: net.synapse(pick(weights), signal()),
        lambda: net.synapse(pick(weights), signal()),
        lambda: net.multiplier(signal(), signal()),
        lambda: net.multiplier(x := signal(), x),
        lambda: net.adder(*(signal() for _ in range(rng.integers(1, 5)))),
        lambda: net.apply(pick(CONVERTERS), signal()),
        lambda: net.apply(pick(CONVERTERS), signal()),
        lambda: net.apply(converters.rational, signal(), alpha),
        lambda: net.apply(converters.maximum, signal(), signal()),
    ]
    for step in range(size):
        with net.layer(f"layer{step // 5}"):
            signals.append(dense() if rng.random() < 0.03 else pick(makers)())
    net.output("y", np.array([signals[-1], signal()]))
    net.output("z", pick(signals))
    return net.build()


def random_delays(seed):
    rng = np.random.default_rng([seed, 1])

    def some():
        chosen = {name: int(rng.integers(0, 5)) for name in DELAYS if rng.random() < 0.6}
        return chosen | {"link": int(rng.integers(1, 4))}

    return some() | {"element": {"layer*": some(), "x[0]": some()} if seed % 2 else {}}


def random_numbers(seed, netlist):
    rng = np.random.default_rng([seed, 2])
    roundings = ["half-even", "half-up", "half-away", "floor", "toward-zero", "stochastic"]
    formats = [
        {"fixed": "16.12"},
        {"fixed": "6.4"},
        {"fixed": "32.24"},
        {"signals": "8.5", "gradients": "12.10", "weights": "10.7"},
        {"signals": "12.4", "gradients": "6.5", "weights": "20.18"},
    ]
    overflow = "wrap" if rng.random() < 0.3 else "saturate"
    numbers = formats[seed % len(formats)] | {"rounding": roundings[seed % 6], "overflow": overflow}
    if rng.random() < 0.4:
        numbers["update_rounding"] = roundings[rng.choice([0, 3, 5, 5])]
    if numbers.get("fixed") == "32.24":
        return numbers

    def some(*keys):
        texts = {
            key: f"{(bits := rng.integers(5, 13))}.{bits + rng.integers(-5, 2)}" for key in keys
        }
        return {key: text for key, text in texts.items() if rng.random() < 0.7}

    quantities = "signals", "gradients", "weights"
    if rng.random() < 0.6:
        inner = [layer for layer in netlist.layers if layer != "output"]
        numbers["layer"] = {name: some(*quantities) for name in ("*", *inner)}
        numbers["layer"][inner[-1]] |= some("products")
    if rng.random() < 0.6:
        numbers["products"] = (
            "exact" if rng.random() < 0.7 and numbers.get("weights") != "20.18" else "14.9"
        )
    return numbers


def random_imperfections(seed):
    rng = np.random.default_rng([seed, 3])
    sizes = {
        "forward_noise": 0.05,
        "backward_noise": 0.02,
        "update_noise": 0.01,
        "mismatch": 0.1,
        "decay": 0.02,
        "cut_share": 0.04,
        "dead_share": 0.04,
    }
    flaws = {name: size for name, size in sizes.items() if rng.random() < 0.4}
    return flaws | ({"stuck": {"evaluator.z": 0.3}} if rng.random() < 0.3 else {})
