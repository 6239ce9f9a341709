"""Seeded random networks of whole layers, small enough to unroll."""

import numpy as np

from selfdual.describe import operations, windows
from selfdual.graph.windows import Window
from selfdual.netlist.builder import Builder
from selfdual.rules import converters


def random_graph(seed, layers=5):
    """With padding, strides, groups, masks, shared weights, fan-out and unread parts."""
    rng, net = np.random.default_rng(seed), Builder(f"graph{seed}")
    weights = {}

    def number(low, high):
        return int(rng.integers(low, high + 1))

    def chance(share):
        return rng.random() < share

    def weight(*shape):
        if shape not in weights or chance(0.5):
            value = rng.normal(size=shape)
            weights[shape] = net.parameter(f"w{len(net.parameters)}", value, frozen=chance(0.3))
        return operations.scale(net, weights[shape], 2) if chance(0.1) else weights[shape]

    def bias(*shape):
        return weight(*shape) if chance(0.6) else None

    def window(x, pads=2):
        kernel = [number(1, min(size, 3)) for size in x.shape[1:]]
        padding = [(number(0, min(pads, k - 1 + (pads > 1))), number(0, k - 1)) for k in kernel]
        dilation = [number(1, 1 + (size > 4 and pads > 1)) for size in x.shape[1:]]
        return Window(kernel, [number(1, 2) for _ in kernel], dilation, padding)

    def convolution(x):
        groups = x.shape[0] if chance(0.3) else 1
        outputs, own = groups * number(1, 3), window(x)
        kernel = weight(outputs, x.shape[0] // groups, *own.kernel)
        spread = tuple(size + 1 for size in x.shape[1:]) if chance(0.25) else None
        return windows.convolve(
            net, x, kernel, bias(outputs), window=own, groups=groups, spreads_to=spread
        )

    def linear(x):
        shape = number(1, 6), x.shape[-1]
        mask = rng.random(shape) < 0.6 if chance(0.4) else None
        return operations.linear(net, x, weight(*shape), bias(shape[0]), mask)

    def linear_then_bias(x):
        sums = operations.matmul(net, x, weight(x.shape[-1], number(2, 5)))
        sums = [sums, sums.swapaxes(0, 2), sums[:, :1]][number(0, 2)]
        return operations.add(net, sums, weight(sums.shape[-1]))

    def attention(x):
        scores = operations.softmax(net, operations.matmul(net, x, x.mT))
        return operations.matmul(net, scores, x)

    def residual(x):
        other = rng.choice(len(made))
        return net.adder(x, made[other] if made[other].shape == x.shape else x[::-1])

    def joined(x):
        return np.concatenate(
            [x, net.apply(converters.stop_gradient, x[:1]), weight(1, *x.shape[1:])]
        )

    makers = [
        convolution,
        convolution,
        linear,
        linear_then_bias,
        attention,
        residual,
        joined,
        lambda x: net.apply(converters.relu, x),
        lambda x: net.apply(converters.rational, x, weight(x.shape[-1])),
        lambda x: net.multiplier(x, net.apply(converters.sigmoid, x)),
        lambda x: windows.max_pool(net, x, window(x, pads=1)),
        lambda x: windows.average_pool(net, x, window(x, pads=1), count_padding=True),
        lambda x: operations.layer_norm(net, x, weight(x.shape[-1]), axes=[-1], epsilon=1e-5),
        lambda x: x[:, ::2, ::-1].swapaxes(1, 2),
    ]
    made = [net.input("x", (number(1, 3), number(2, 6), number(2, 6)))]
    for layer in range(layers):
        with net.layer(f"layer{layer}"):
            made.append(makers[rng.integers(len(makers))](made[-1][:4, :7, :7]))
    net.output("y", made[-1][: number(1, 4)])
    if chance(0.4):
        net.output("z", made[rng.integers(len(made))][0])
    return net.netlist()
