"""The losses that users choose, by output."""

from collections.abc import Mapping, Sequence

from selfdual.describe.scripts import named_in_file
from selfdual.errors import InputError, unknown
from selfdual.rules import losses
from selfdual.rules.losses import Evaluator, Loss

type OneLoss = str | Loss
type LossSource = OneLoss | Sequence[OneLoss] | Mapping[str, OneLoss | Sequence[OneLoss]] | None
type Terms = list[tuple[str, Loss]]  # each with its output


def chosen_terms(source: LossSource, outputs: Sequence[str]) -> Terms:
    """A loss applies to every output, unless it is under an output's name or is 'OUTPUT=NAME'."""
    terms: Terms = []
    for key, given in source.items() if isinstance(source, Mapping) else [("", source or ())]:
        for each in given if isinstance(given, list | tuple) else [given]:
            output, loss = key, each
            if isinstance(each, str):
                prefix, _, name = each.rpartition("=")
                output, loss = (
                    prefix or key,
                    named_in_file(name, "loss", Loss) or losses.loss_named(name),
                )
            if not isinstance(loss, Loss):
                raise InputError(f"{each!r} is not a loss. Name one, or make one with @sd.loss.")
            if output and output not in outputs:
                raise unknown("output with a backward wave", output, outputs)
            terms += [(name, loss) for name in ([output] if output else outputs)]
    if (plain := next((x for _, x in terms if x.function), None)) and (
        len(terms) != len(outputs)
        or {n: x.function for n, x in terms} != dict.fromkeys(outputs, plain.function)
    ):
        raise InputError(f"The evaluator '{plain.rule.name}' sees all outputs, so give it alone.")
    return terms


def evaluator_of(terms: Terms) -> Evaluator:
    return {name: losses.added([loss for own, loss in terms if own == name]) for name, _ in terms}
