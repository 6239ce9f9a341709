"""The loss and the metrics by which training is watched."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate, pairwise, starmap
from typing import Any

import numpy as np

from selfdual.data.encoding import OutputEncoding, marked
from selfdual.errors import InputError
from selfdual.graph.arrays import Floats
from selfdual.netlist.netlist import Netlist
from selfdual.rules.evaluators import FlatEvaluator, plain_among
from selfdual.rules.losses import Evaluator

type Metric = Callable[[Any, Any], float]

BUILT_IN_SCORES = ("loss", "accuracy", "rmse", "r2")


def check_metrics(metrics: Any) -> None:
    if not isinstance(metrics, Mapping):
        raise InputError(
            f"Metrics are functions by name, as in {{'worst': function}}, not {metrics!r}. "
            "Accuracy, or rmse and r2, are always reported."
        )
    for name, metric in metrics.items():
        if name in BUILT_IN_SCORES:
            raise InputError(f"'{name}' is a built-in score. Give your metric another name.")
        if not callable(metric):
            raise InputError(f"The metric '{name}' must be a function of (outputs, targets).")


@dataclass(frozen=True)
class Scorer:
    """Works out the loss and the metrics in float64, from outputs that the chip gave."""

    netlist: Netlist
    evaluator: Evaluator
    encodings: Mapping[str, OutputEncoding]
    metrics: Mapping[str, Metric] = field(default_factory=dict)

    def __call__(self, outputs: Floats, targets: Floats) -> dict[str, float]:
        """The metrics of the first output go by their own names, and others' by 'OUTPUT.NAME'."""
        scores, plain = {"loss": 0.0}, plain_among(self.evaluator)
        if plain:
            with np.errstate(all="ignore"):
                judged = map(
                    FlatEvaluator(plain, self.netlist.outputs), outputs, targets, strict=True
                )
                scores["loss"] = float(np.mean([value for value, _ in judged]))
        for place, (name, encoding) in enumerate(self.encodings.items()):
            y, target = outputs[:, self._columns[name]], targets[:, self._columns[name]]
            with np.errstate(all="ignore"):
                scores["loss"] += 0 if plain else float(self.evaluator[name](y, target).mean())
                found = self._metrics(y, target, encoding)
            scores |= {f"{name}." * (place > 0) + key: float(each) for key, each in found.items()}
        return scores

    @property
    def headline(self) -> str | None:
        """The first output's main metric."""
        first = next(iter(self.encodings.values()))
        return "accuracy" if first.classes else None if first.logits else "r2"

    def skill(self, outputs: Floats, targets: Floats) -> float:
        """For the first output: 1 for no errors, 0 for the best constant answer."""
        scores, first = self(outputs, targets), next(iter(self.encodings))
        if not self.encodings[first].classes:
            return scores.get("r2", np.nan)
        chance = float(np.bincount(marked(targets[:, self._columns[first]])).max() / len(targets))
        return (scores["accuracy"] - chance) / (1 - chance) if chance < 1 else 0.0

    @cached_property
    def _columns(self) -> dict[str, slice]:
        starts = accumulate(map(math.prod, self.netlist.outputs.values()), initial=0)
        return dict(zip(self.netlist.outputs, starmap(slice, pairwise(starts)), strict=True))

    def _metrics(self, y: Floats, target: Floats, encoding: OutputEncoding) -> dict[str, Any]:
        found: dict[str, Any]
        if encoding.classes:
            found = {"accuracy": np.mean(encoding.chosen(y) == marked(target))}
        elif encoding.logits:
            found = {}
        else:
            y, target = encoding.answers(y), encoding.answers(target)
            squares = np.mean((y - target) ** 2)
            found = {"rmse": np.sqrt(squares), "r2": 1 - squares / target.var(axis=0).mean()}
        for name, metric in self.metrics.items():
            found[name] = metric(y, target)
            if np.shape(found[name]) != () or found[name] is None:
                raise InputError(f"The metric '{name}' must return one number, such as a mean.")
        return found
