"""How a network is trained, as one value. Every default is here or in `Optimiser`."""

from collections.abc import Mapping, Sequence
from copy import replace
from typing import Annotated, Any, Literal, Self, TypedDict

from pydantic import Field

from selfdual.data.encoding import DataEncoding
from selfdual.data.tables import NameList, Names
from selfdual.describe.scripts import named_in_file
from selfdual.elements.serialising import rule_data, rule_from
from selfdual.engines.chip_settings import ChipSettings, Seed
from selfdual.errors import InputError, notice
from selfdual.graph.arrays import finite
from selfdual.hardware.validation import Settings
from selfdual.rules.evaluators import evaluator
from selfdual.rules.losses import LOSSES, Evaluator, Loss
from selfdual.rules.update_rules import OptimiserRule, Regulariser
from selfdual.rules.updates import Optimiser
from selfdual.training.losses import LossSource, Terms, chosen_terms, evaluator_of

Count = Annotated[int, Field(ge=1, le=10**9)]
type Strengths = float | Mapping[str, float]
type Regularisers = str | Regulariser | Mapping[str, str | Regulariser]

# The keywords that are fields of `Optimiser`.
UPDATING = ("rate", "momentum", "beta2", "l1", "l2")


class TrainingOptions(TypedDict, total=False):
    """The keywords for `TrainingSettings`. One that is None is not given."""

    epochs: int | None
    batch: int | None
    rate: float | None
    optimiser: str | OptimiserRule | None
    momentum: float | None
    beta2: float | None
    regulariser: Regularisers | None
    l1: Strengths | None
    l2: Strengths | None
    loss: LossSource
    loss_weights: Sequence[float] | None
    auxiliary: Names | None
    test_share: float | None
    scale: bool | None
    shuffle: bool | None
    missing: str | None
    stop_early: bool | None


class LossTerm(Settings):
    output: str
    name: str
    weight: Annotated[float, Field(ge=0)]
    rule: dict[str, Any] | None = Field(None, repr=False)  # of a user's own; empty if it was lost
    function: Any = Field(None, repr=False, exclude=True)  # plain Python, which is never saved

    @classmethod
    def of(cls, output: str, loss: Loss) -> Self:
        rule = None if loss.is_among([*LOSSES.values()]) else rule_data(loss.rule)
        term = {"output": output, "name": loss.rule.name, "weight": loss.weight, "rule": rule}
        term |= {"rule": {}, "function": loss.function} if loss.function else {}
        return cls.parse(term, "The loss")

    @property
    def loss(self) -> Loss:
        if self.rule is None:
            return replace(LOSSES[self.name.replace("_", "-")], weight=self.weight)
        if self.function:
            return replace(evaluator(self.function), weight=self.weight)
        if not self.rule:
            raise InputError(
                f"This network was trained with your own loss '{self.name}', and its run did not "
                "keep that. Give it again, or another, with --loss."
            )
        return Loss(rule_from(self.rule, is_loss=True), self.weight)


class TrainingSettings(Settings):
    """Those that are `automatic` were not given, and are worked out from the network and data."""

    optimiser: Optimiser = Field(default_factory=Optimiser)
    losses: tuple[LossTerm, ...] = ()
    loss_weights: tuple[float, ...] = ()  # as they were given
    auxiliary: NameList = ()  # the outputs that serve only for training
    epochs: Count = 1
    batch: Count = 1
    short_batch: Count | None = None  # the training rows, if they did not fill a batch
    test_share: Annotated[float, Field(ge=0, lt=1)] = 0.2
    shuffle: bool = True
    scale: bool = True
    missing: Literal["drop", "mean"] | None = None
    validates: bool = False  # whether some training rows are set aside, to judge the epochs by
    stop_early: bool = True
    fine_tunes: bool = False  # whether the network fitted the data before it was trained here
    automatic: tuple[str, ...] = ("epochs", "loss", "rate", "scale")

    def with_training(self, options: TrainingOptions, outputs: Sequence[str]) -> Self:
        """With just the given options changed. `outputs` are those that can have a loss."""
        given: dict[str, Any] = {name: each for name, each in options.items() if each is not None}
        weights = finite(given.pop("loss_weights", ()), "The list of loss weights").ravel().tolist()
        if terms := chosen_terms(given.pop("loss", None), outputs):
            given["losses"] = terms
        named = {*given, *["loss"] * bool(terms)}
        updating = {name: given.pop(name) for name in UPDATING if name in given}
        if "optimiser" in given:
            updating |= _optimiser_fields(given["optimiser"])
        if "regulariser" in given:
            updating["regulariser"] = _regularisers(given.pop("regulariser"))
        given["optimiser"] = dict(self.optimiser) | updating
        given["automatic"] = [name for name in self.automatic if name not in named]
        if "epochs" in named:
            given["validates"] = False
        if "batch" in named:
            given["short_batch"] = None
        if terms:
            given["losses"] = [LossTerm.of(*term) for term in terms]
        if weights or (terms and len(terms) != len(self.losses)):
            given["loss_weights"] = weights
        changed = self.parse(dict(self) | given, "")
        if terms or (weights and "loss" not in changed.automatic):
            changed = changed.with_losses(terms or self.unweighted_terms())

        if "momentum" in named and changed.optimiser.built_in not in ("momentum", "adam"):
            used = changed.optimiser.rule.name if changed.optimiser.rule else "plain SGD"
            notice(f"Momentum has no effect on {used}. Add --optimiser momentum or adam.")
        if "beta2" in named and changed.optimiser.built_in != "adam":
            notice("beta2 is Adam's alone. Add --optimiser adam.")
        alike = replace(self, short_batch=changed.short_batch)  # until the rows are known
        if "rate" not in {*named, *self.automatic} and not changed.suits_rate_of(alike):
            notice(
                f"The rate stays at {self.optimiser.rate:g}, as it was given for other settings. "
                "Change it with --rate."
            )
        return changed

    def with_losses(self, terms: Terms) -> Self:
        """Unless their weights were given, each of n losses weighs 1/n."""
        is_plain = any(loss.function for _, loss in terms)
        if is_plain and self.loss_weights:
            raise InputError("An evaluator in plain Python weighs its own terms. Give no weights.")
        weights = self.loss_weights or [1 if is_plain else 1 / len(terms)] * len(terms)
        if len(weights) != len(terms):
            raise InputError(
                f"There are {len(terms)} losses and {len(weights)} weights. "
                "Give one weight for each."
            )
        if not any(weights):
            raise InputError(
                "Every loss weighs 0, so nothing would be learned. Give one some weight."
            )
        losses = (
            LossTerm.of(output, replace(loss, weight=loss.weight * weight))
            for (output, loss), weight in zip(terms, weights, strict=True)
        )
        return self.model_copy(update={"losses": tuple(losses)})

    def unweighted_terms(self) -> Terms:
        return [(term.output, replace(term.loss, weight=1.0)) for term in self.losses]

    def suits_rate_of(self, other: TrainingSettings) -> bool:
        """Whether the two agree in all from which a rate is chosen."""
        ours, theirs = (
            (x.name, x.rule, x.momentum, each.losses, each.used_batch, each.scale)
            for each, x in ((self, self.optimiser), (other, other.optimiser))
        )
        return ours == theirs

    @property
    def used_batch(self) -> int:
        return self.short_batch or self.batch

    @property
    def evaluator(self) -> Evaluator:
        return evaluator_of([(term.output, term.loss) for term in self.losses])


def _optimiser_fields(source: Any) -> dict[str, Any]:
    if isinstance(source, str):
        source = named_in_file(source, "optimiser", OptimiserRule) or source.strip().lower()
    if not isinstance(source, str | OptimiserRule):
        raise InputError(f"{source!r} is no optimiser. Name one, or make one with @sd.optimiser.")
    return (
        {"name": source, "rule": None}
        if isinstance(source, str)
        else {"name": source.name, "rule": source}
    )


def _regularisers(source: Any) -> dict[str, Regulariser]:
    found = {}
    for pattern, each in source.items() if isinstance(source, Mapping) else [("*", source)]:
        own = named_in_file(each, "regulariser", Regulariser) if isinstance(each, str) else each
        if not isinstance(own, Regulariser):
            raise InputError(f"{each!r} is no regulariser. Make one with @sd.regulariser.")
        found[pattern] = own
    return found


class Recipe(ChipSettings, TrainingSettings):
    """All the settings of a run: its chip's, its training's, and how it reads its data."""

    split_seed: Seed = 0  # kept when training goes on
    coding: DataEncoding = Field(default_factory=DataEncoding)
