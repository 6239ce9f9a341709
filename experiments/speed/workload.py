"""The work that selfdual and every baseline do: a ReLU network learns by SGD from squared error.

Fixed point is 16.12. Each product is rounded half up and saturated, and each sum saturated once.
"""

import time
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

import selfdual as sd

FRACTION, LOW, HIGH = 12, -(2**15), 2**15 - 1
ONE, HALF = 1 << FRACTION, 1 << (FRACTION - 1)
POOL = 256  # distinct samples; a longer run goes round them
IMAGE, CHANNELS, KERNEL = 28, 8, 3
REPEATS = 2


@sd.element
def size(x):
    """Unlike a ReLU it never dies, so weights that are rounded down drift without end."""
    return abs(x)


@dataclass(frozen=True)
class Workload:
    name: str  # layer sizes, "convolutional" or "mnist8"
    fixed: bool = True
    batch: int = 1
    density: float = 1.0
    rounding: str = "half-up"
    noise: float = 0.0
    activation: str = "relu"
    construction: str = "self-dual"
    optimiser: str = "sgd"
    skips: bool = True  # whether selfdual may skip updates that move no weight

    @property
    def sizes(self):
        if self.name == "mnist8":
            return [IMAGE**2, 256, 10]
        if self.name == "convolutional":
            return [IMAGE**2, CHANNELS * (IMAGE - 2 * (KERNEL - 1)) ** 2, 10]
        return [int(each) for each in self.name.split("-")]

    @property
    def rate_shift(self):
        """Wide layers need a lower rate, or their ReLUs die and there is less work to do."""
        lower = 3 * (max(self.sizes) > 500) + 4 * (self.optimiser == "adam")
        return 6 + lower + self.batch.bit_length() - 1

    @cached_property
    def masks(self):
        rng = np.random.default_rng(1)
        return [rng.random((m, n)) < self.density for n, m in pairwise(self.sizes)]

    @cached_property
    def network(self):
        with sd.seeded(0):
            if self.name == "convolutional":
                first, second = (
                    sd.Conv2d(1, CHANNELS, KERNEL),
                    sd.Conv2d(CHANNELS, CHANNELS, KERNEL),
                )
                layers = (
                    first,
                    sd.ReLU(),
                    second,
                    sd.ReLU(),
                    sd.Flatten(),
                    sd.Linear(*self.sizes[1:]),
                )
                return sd.compile(sd.Sequential(*layers), x=(1, IMAGE, IMAGE))
            if self.name == "mnist8":  # the layers of the ONNX Model Zoo's MNIST network
                first = sd.Conv2d(1, 8, 5, padding=2), sd.ReLU(), sd.MaxPool2d(2)
                second = sd.Conv2d(8, 16, 5, padding=2), sd.ReLU(), sd.MaxPool2d(3)
                model = sd.Sequential(*first, *second, sd.Flatten(), sd.Linear(256, 10))
                return sd.compile(model, x=(1, IMAGE, IMAGE))
            if self.density < 1:
                linears = [sd.Linear(*mask.shape[::-1], mask=mask) for mask in self.masks]
                layers = [each for linear in linears for each in (linear, sd.ReLU())]
                return sd.compile(sd.Sequential(*layers[:-1]), x=(self.sizes[0],))
        return sd.load(self.name, size if self.activation == "size" else self.activation)

    @cached_property
    def data(self):
        """Samples labelled by a random teacher."""
        rng, (inputs, *_, outputs) = np.random.default_rng(0), self.sizes
        x = rng.uniform(-0.5, 0.5, (POOL, inputs))
        return x, np.tanh(x @ rng.normal(0, 2 * inputs**-0.5, (inputs, outputs)))

    def words(self, values):
        return (
            np.clip(np.rint(values * ONE), LOW, HIGH).astype(np.int32)
            if self.fixed
            else values.copy()
        )

    def layers(self, parameters=None):
        """(weight, bias) for each layer, as words; by default the starting ones."""
        tensors = [self.words(each) for each in (parameters or self.network.parameters).values()]
        return list(zip(tensors[::2], tensors[1::2], strict=True))

    def train(self, samples, engine="compiled"):
        """Through the public call, with its default diagnostics."""
        numbers = {"fixed": "16.12", "rounding": self.rounding} if self.fixed else {}
        flaws = {"forward_noise": self.noise, "backward_noise": self.noise}
        return sd.train(
            self.network,
            tuple(each[:samples] for each in self.data),
            epochs=max(samples // POOL, 1),
            batch=self.batch,
            rate=2.0**-self.rate_shift,
            optimiser=self.optimiser,
            loss=sd.squared_error,
            construction=self.construction,
            hardware={"numbers": numbers, "imperfections": flaws},
            engine=engine,
            **{"test_share": 0, "scale": False, "shuffle": False, "progress": False},
        )

    def check(self, layers, samples, engine="compiled"):
        """A baseline's weights must be selfdual's: bit for bit, or in float64 to 1e-9."""
        ours = self.layers(self.train(samples, engine).weights)
        for (weight, bias), theirs in zip(ours, layers, strict=True):
            np.testing.assert_allclose(theirs[0], weight, rtol=0, atol=1e-9, err_msg=str(self))
            np.testing.assert_allclose(theirs[1], bias, rtol=0, atol=1e-9, err_msg=str(self))


def best_seconds(run, repeats=REPEATS):
    def once():
        began = time.perf_counter()
        run()
        return time.perf_counter() - began

    return min(once() for _ in range(repeats))
