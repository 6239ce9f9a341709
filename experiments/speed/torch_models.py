"""The float64 workloads in PyTorch. It runs eagerly, so it has nothing to compile."""

from functools import partial
from itertools import pairwise

import torch
from torch import nn

from experiments.speed.workload import POOL, best_seconds


def model_of(work):
    if work.name == "mnist8":
        first = nn.Conv2d(1, 8, 5, padding=2), nn.ReLU(), nn.MaxPool2d(2)
        second = nn.Conv2d(8, 16, 5, padding=2), nn.ReLU(), nn.MaxPool2d(3)
        layers = nn.Unflatten(1, (1, 28, 28)), *first, *second, nn.Flatten(), nn.Linear(256, 10)
    else:
        layers = [x for sizes in pairwise(work.sizes) for x in (nn.Linear(*sizes), nn.ReLU())][:-1]
    model = nn.Sequential(*layers).double()
    for own, value in zip(model.parameters(), work.network.parameters.values(), strict=True):
        own.data = torch.tensor(value)
    return model


def trained(work, samples):
    model, (xs, ts) = model_of(work), map(torch.tensor, work.data)
    kind = {"sgd": torch.optim.SGD, "adam": torch.optim.Adam}[work.optimiser]
    optimiser = kind(model.parameters(), 2.0**-work.rate_shift, fused=True)
    for start in range(0, samples, work.batch):
        rows = slice(start % POOL, start % POOL + work.batch)
        optimiser.zero_grad()
        (0.5 * nn.functional.mse_loss(model(xs[rows]), ts[rows], reduction="sum")).backward()
        optimiser.step()
    tensors = [each.detach().numpy() for each in model.parameters()]
    return list(zip(tensors[::2], tensors[1::2], strict=True))


def measure(work, seconds):
    """The best seconds per sample, on one thread or on all, and the weights after the pool."""
    found, most = [], torch.get_num_threads()
    for threads in (1, most):
        torch.set_num_threads(threads)
        samples = POOL * max(int(seconds / best_seconds(partial(trained, work, POOL), 2)), 1)
        found.append(best_seconds(partial(trained, work, samples)) / samples)
    return min(found), trained(work, POOL)
