"""The changes that may help a run, each as words and as the settings to try."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from copy import replace
from typing import Any

from selfdual.errors import InputError
from selfdual.graph.formats import Formats
from selfdual.hardware.fixed import MOST_BITS, Format
from selfdual.hardware.settings import EXACT, QUANTITIES, Imperfections, LayerNumbers, Numbers
from selfdual.training.plan import TrainingPlan
from selfdual.training.settings import Recipe

MORE_BITS, MOST_MORE_BITS, RATE_FACTOR = 4, 12, 4

type Remedy = tuple[str, Recipe]


def of_rate(recipe: Recipe, *directions: int) -> Iterator[Remedy]:
    for direction in directions:
        rate = recipe.optimiser.rate * RATE_FACTOR**direction
        with suppress(InputError):
            verb = "raise" if direction > 0 else "lower"
            optimiser = recipe.optimiser.parse(dict(recipe.optimiser) | {"rate": rate}, "")
            yield f"{verb} the rate to {rate:g}", replace(recipe, optimiser=optimiser)


def of_hardware(plan: TrainingPlan, overflowed: bool) -> Iterator[Remedy]:
    recipe, hardware = plan.recipe, plan.recipe.hardware
    for flaw in hardware.flaws:
        flaws = Imperfections(**hardware.imperfections.model_dump(exclude={flaw}))
        yield (
            f"reduce {flaw} to nothing",
            replace(recipe, hardware=replace(hardware, imperfections=flaws)),
        )
    if hardware.numbers.formats:
        yield from _possible(plan, _of_numbers(plan, overflowed))


def of_range(plan: TrainingPlan) -> Iterator[Remedy]:
    """For values that a few more bits do not hold."""
    numbers = plan.recipe.hardware.numbers
    if (more := min(MOST_BITS - numbers.span.bits, MOST_MORE_BITS)) > MORE_BITS:
        yield from _possible(plan, [_widened(numbers, QUANTITIES, "whole part", more)])


def _possible(
    plan: TrainingPlan, changes: Iterable[tuple[str, dict[str, Any]]]
) -> Iterator[Remedy]:
    for words, numbers in changes:
        try:
            hardware = plan.recipe.hardware.changed({"numbers": numbers})
            Formats(plan.netlist.structure.graph, hardware.numbers)
        except InputError:  # a word has grown past the limit
            continue
        yield words, replace(plan.recipe, hardware=hardware)


def _of_numbers(plan: TrainingPlan, overflowed: bool) -> Iterator[tuple[str, dict[str, Any]]]:
    """The likeliest first. Lost steps also end in overflow, unless the network began with it."""
    numbers = plan.recipe.hardware.numbers
    if overflowed and numbers.overflow == "wrap":
        yield "saturate in place of wrapping", {"overflow": "saturate"}
    updating = numbers.update_rounding or numbers.rounding
    if {numbers.rounding, updating} & {"floor", "toward-zero"}:
        yield "round to nearest", {"rounding": "half-even", "update_rounding": None}
    began_with_it = plan.recipe.fine_tunes or any(count for _, count in plan.loaded.values())
    parts = ["fraction", "whole part"][: 1 + overflowed]
    forms = dict(zip(QUANTITIES, numbers.formats.values(), strict=True))
    for part in reversed(parts) if began_with_it else parts:
        room = {
            k: f.fraction if part == "fraction" else f.bits - f.fraction for k, f in forms.items()
        }
        if len({*forms.values()}) == 1 and not numbers.layer:
            yield _widened(numbers, QUANTITIES, part)
        else:
            yield from (
                _widened(numbers, [key], part) for key in sorted(room, key=room.__getitem__)
            )
    if updating != "stochastic":
        exact = (
            {"products": EXACT} if numbers.widest <= 16 and numbers.rounding != "stochastic" else {}
        )
        words = 'use stochastic rounding for updates (update_rounding = "stochastic"'
        yield (
            words + f', products = "{EXACT}"' * bool(exact) + ")",
            {"update_rounding": "stochastic"} | exact,
        )


def _widened(
    numbers: Numbers, keys: Sequence[str], part: str, more: int = MORE_BITS
) -> tuple[str, dict[str, Any]]:
    def wider(text: str) -> str:
        old = Format.parse(text, may_be_small=True)
        return str(Format(old.bits + more, old.fraction + more * (part == "fraction")))

    def table(own: Numbers | LayerNumbers) -> dict[str, Any]:
        return {key: wider(text) for key in keys if (text := getattr(own, key) or own.fixed)}

    whose = f"{keys[0]}' " * (len(keys) == 1)
    if numbers.layer or len({getattr(numbers, key) or numbers.fixed for key in keys}) > 1:
        layers = {
            pattern: each.model_dump(exclude_none=True) | table(each)
            for pattern, each in numbers.layer.items()
        }
        lengths = (
            each.bits + more * (key in keys)
            for key, each in zip(QUANTITIES, numbers.formats.values(), strict=True)
        )
        flag = f", as with --bits {','.join(map(str, lengths))}" * (
            bool(layers) and part == "fraction"
        )
        return f"widen the {whose}{part} by {more} bits{flag}", table(numbers) | {
            "layer": layers,
            "products": numbers.products,
        }
    old = str(getattr(numbers, keys[0]) or numbers.fixed)
    return f"widen the {whose}{part}, from {old} to {wider(old)}", table(numbers)
