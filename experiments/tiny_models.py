"""The four MLPerf Tiny networks, rebuilt as modules. Counts do not depend on trained weights.

As in the benchmark's deployed files, batch normalisation is folded into the layer before it.
"""

from itertools import pairwise

import selfdual as sd


def convolution(inputs, outputs, kernel=3, stride=1, groups=1):
    return sd.Conv2d(inputs, outputs, kernel, stride, "same", groups=groups)


def separable(inputs, outputs, stride=1):
    by_channel = convolution(inputs, inputs, 3, stride, groups=inputs)
    return sd.Sequential(by_channel, sd.relu, convolution(inputs, outputs, 1), sd.relu)


def classifier(channels, classes):
    return sd.Sequential(lambda x: x.mean((1, 2)), sd.Linear(channels, classes), sd.softmax)


class Residual(sd.Module):
    def __init__(self, inputs, outputs):
        stride = outputs // inputs
        self.first = convolution(inputs, outputs, 3, stride)
        self.second = convolution(outputs, outputs)
        self.skip = convolution(inputs, outputs, 1, stride) if stride > 1 else lambda x: x

    def forward(self, x):
        return sd.relu(self.skip(x) + self.second(sd.relu(self.first(x))))


def resnet8():
    blocks = (Residual(*sizes) for sizes in pairwise((16, 16, 32, 64)))
    return sd.Sequential(convolution(3, 16), sd.relu, *blocks, classifier(64, 10))


def keyword_spotter():
    blocks = (separable(64, 64) for _ in range(4))
    return sd.Sequential(convolution(1, 64, (10, 4), 2), sd.relu, *blocks, classifier(64, 12))


def mobilenet():
    widths = pairwise((8, 16, 32, 32, 64, 64, *[128] * 6, 256, 256))
    blocks = (separable(a, b, 2 if 8 < a < b else 1) for a, b in widths)
    return sd.Sequential(convolution(3, 8, 3, 2), sd.relu, *blocks, classifier(256, 2))


def autoencoder():
    sizes = pairwise((640, *[128] * 4, 8, *[128] * 4))
    hidden = (step for each in sizes for step in (sd.Linear(*each), sd.relu))
    return sd.Sequential(*hidden, sd.Linear(128, 640))


TINY = {
    "MLPerf Tiny ResNet-8": (resnet8, (3, 32, 32)),
    "MLPerf Tiny DS-CNN": (keyword_spotter, (1, 49, 10)),
    "MLPerf Tiny MobileNet": (mobilenet, (3, 96, 96)),
    "MLPerf Tiny autoencoder": (autoencoder, (640,)),
}
