"""The losses that drive training, and the metrics that only watch it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from selfdual.engines.job import losses_by_output
from selfdual.errors import InputError, unknown
from selfdual.learning.coding import marked
from selfdual.netlist.netlist import Floats, Netlist, finite
from selfdual.netlist.recipe import Meaning, Recipe
from selfdual.rules import losses
from selfdual.rules.losses import Evaluator, Loss

type OneLoss = str | Loss
type LossSource = OneLoss | Sequence[OneLoss] | Mapping[str, OneLoss | Sequence[OneLoss]] | None
type Terms = list[tuple[str, Loss]]  # each with its output
type Metric = Callable[[Any, Any], float]

BUILT_IN_SCORES = ("loss", "accuracy", "rmse", "r2")


def chosen_terms(source: LossSource, outputs: Sequence[str]) -> Terms:
    """A loss applies to every output, unless it is under an output's name or is 'OUTPUT=NAME'."""
    terms: Terms = []
    for key, given in source.items() if isinstance(source, Mapping) else [("", source or ())]:
        for each in given if isinstance(given, list | tuple) else [given]:
            output, loss = key, each
            if isinstance(each, str):
                prefix, _, name = each.rpartition("=")
                output, loss = prefix or key, losses.loss_named(name)
            if not isinstance(loss, Loss):
                raise InputError(f"{each!r} is not a loss. Name one, or make one with @sd.loss.")
            if output and output not in outputs:
                raise unknown("output with a backward wave", output, outputs)
            terms += [(name, loss) for name in ([output] if output else outputs)]
    return terms


def default_loss(classes: Sequence[str], size: int, linear: bool) -> Loss:
    """Cross-entropy takes scores. An output that is already squashed gets squared error."""
    if not (classes and linear):
        return losses.squared_error
    return losses.smoothed_cross_entropy if size > 1 else losses.smoothed_binary_cross_entropy


def weighted(terms: Terms, weights: Sequence[float] | None) -> Terms:
    """By default each of n losses weighs 1/n."""
    given = finite(() if weights is None else weights, "The list of loss weights").ravel().tolist()
    given = given or [1 / len(terms)] * len(terms)
    if len(given) != len(terms):
        raise InputError(
            f"There are {len(terms)} losses and {len(given)} weights. Give one weight for each."
        )
    if not any(given):
        raise InputError("Every loss weighs 0, so nothing would be learned. Give one some weight.")
    pairs = zip(terms, given, strict=True)
    return [(name, replace(loss, weight=loss.weight * weight)) for (name, loss), weight in pairs]


def evaluator_of(terms: Terms) -> Evaluator:
    return {name: losses.added([loss for own, loss in terms if own == name]) for name, _ in terms}


def remembered(recipe: Recipe) -> Evaluator:
    """The losses that a network was trained with, if they are built in."""
    terms = []
    for term in recipe.losses:
        if not (loss := losses.LOSSES.get(term.name.replace("_", "-"))):
            raise InputError(
                f"This network was trained with your own loss '{term.name}'. Pass it as `loss`, "
                "or give a backward signal in place of the targets."
            )
        terms.append((term.output, replace(loss, weight=term.weight)))
    return evaluator_of(terms)


@dataclass(frozen=True)
class Scorer:
    """Works out the loss and the metrics in float64, from outputs that the chip gave."""

    netlist: Netlist
    evaluator: Evaluator
    meanings: Mapping[str, Meaning]
    metrics: Mapping[str, Metric] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for name, metric in self.metrics.items():
            if name in BUILT_IN_SCORES:
                raise InputError(f"'{name}' is a built-in score. Give your metric another name.")
            if not callable(metric):
                raise InputError(f"The metric '{name}' must be a function of (outputs, targets).")

    def __call__(self, outputs: Floats, targets: Floats) -> dict[str, float]:
        """The metrics of the first output go by their own names, and others' by 'OUTPUT.NAME'."""
        scores = {"loss": 0.0}
        for place, (name, meaning) in enumerate(self.meanings.items()):
            y, target = outputs[:, self._columns[name]], targets[:, self._columns[name]]
            with np.errstate(all="ignore"):
                scores["loss"] += float(self.evaluator[name](y, target).mean())
                found = self._metrics(y, target, meaning)
            scores |= {f"{name}." * (place > 0) + key: float(each) for key, each in found.items()}
        return scores

    def skill(self, outputs: Floats, targets: Floats) -> float:
        """For the first output: 1 for no errors, 0 for the best constant answer."""
        scores, first = self(outputs, targets), next(iter(self.meanings))
        if not self.meanings[first].classes:
            return scores.get("r2", np.nan)
        chance = float(np.bincount(marked(targets[:, self._columns[first]])).max() / len(targets))
        return (scores["accuracy"] - chance) / (1 - chance) if chance < 1 else 0.0

    @cached_property
    def _columns(self) -> dict[str, slice]:
        spans = (own for own, _ in losses_by_output(self.netlist, self.evaluator))
        return dict(zip(self.netlist.outputs, spans, strict=True))

    def _metrics(self, y: Floats, target: Floats, meaning: Meaning) -> dict[str, Any]:
        if meaning.classes:
            found = {"accuracy": np.mean(meaning.chosen(y) == marked(target))}
        elif meaning.logits:
            found = {}
        else:
            y, target = meaning.answers(y), meaning.answers(target)
            squares = np.mean((y - target) ** 2)
            found = {"rmse": np.sqrt(squares), "r2": 1 - squares / target.var(axis=0).mean()}
        for name, metric in self.metrics.items():
            found[name] = metric(y, target)
            if np.shape(found[name]) != () or found[name] is None:
                raise InputError(f"The metric '{name}' must return one number, such as a mean.")
        return found
