"""ElementSorter of networks, each from a few links to millions."""

import numpy as np

import selfdual as sd


def dense(n):
    return sd.load(f"{n}-{n}-{max(n // 4, 1)}")


def deep(layers):
    return sd.load("-".join(["16"] * (layers + 1)))


def convolutional(side):
    layers = (
        sd.Conv2d(1, 4, 3, padding=1),
        sd.ReLU(),
        sd.MaxPool2d(2),
        sd.Conv2d(4, 8, 3, padding=1),
    )
    model = sd.Sequential(*layers, sd.ReLU(), sd.Flatten(), sd.Linear(8 * (side // 2) ** 2, 10))
    return sd.compile(model, x=(1, side, side))


def sparse(n):
    """A tenth of the weights are there."""
    masks = np.random.default_rng(0).random((2, n, n)) < 0.1
    model = sd.Sequential(sd.Linear(n, n, mask=masks[0]), sd.Tanh(), sd.Linear(n, n, mask=masks[1]))
    return sd.compile(model, x=(n,))


class Recurrent(sd.Module):
    def __init__(self, width):
        super().__init__()
        self.cell = sd.GRUCell(width, width)

    def forward(self, x):
        state = None
        for step in range(8):
            state = self.cell(x[step], state)
        return state


def recurrent(width):
    """A gated cell, unrolled over 8 steps."""
    return sd.compile(Recurrent(width), x=(8, width))


class Attention(sd.Module):
    def __init__(self, width):
        super().__init__()
        self.query, self.key, self.value = (sd.Linear(width, width) for _ in range(3))

    def forward(self, x):
        return sd.softmax(self.query(x) @ self.key(x).T) @ self.value(x)


def attention(n):
    """One head, over n tokens of width n."""
    return sd.compile(Attention(n), x=(n, n))


FAMILIES = {
    dense: (1, 2, 4, 8, 24, 80, 240, 640, 1640),
    deep: (1, 2, 4, 12, 40, 120, 400, 1250, 12500),
    convolutional: (2, 4, 8, 16, 32, 64, 164),
    sparse: (10, 20, 50, 150, 500, 1500, 4100),
    recurrent: (1, 2, 4, 10, 30, 90, 260),
    attention: (2, 4, 8, 16, 32, 50, 88),
}


def examples():
    """A small one of each kind, by name."""
    sizes = {deep: 6, convolutional: 8, sparse: 50, recurrent: 4, attention: 4}
    named = {name: sd.load(name) for name in ("chain", "2-2-1", "64-32-10")}
    return named | {family.__name__: family(size) for family, size in sizes.items()}


EXAMPLES = (
    "`deep` has six 16-wide layers; `convolutional` two 3×3 layers with pooling on an 8×8 image; "
    "`sparse` two 50-wide layers with a tenth of their weights; `recurrent` a 4-wide gated cell "
    "over 8 steps; `attention` one head over 4 tokens of width 4."
)
