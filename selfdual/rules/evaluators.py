"""Evaluators in plain Python. They are not traced, so they can compute anything."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from selfdual.errors import InputError, in_users_code, listing, unknown
from selfdual.rules.losses import Evaluator, Loss, given
from selfdual.rules.rule import Function

type Shapes = Mapping[str, tuple[int, ...]]


def evaluator(function: Function) -> Loss:
    """Make a loss from `function(y, target)`, which returns F and ∂F/∂y; use it as a decorator.

    It gets one sample's arrays. With several outputs, all but F are dictionaries by output.
    """
    name = getattr(function, "__name__", type(function).__name__).strip("<>_")
    return Loss(replace(given.rule, name=name), function=function)


def plain_among(losses: Evaluator | None) -> Loss | None:
    return next((each for each in (losses or {}).values() if each.function), None)


def refuse_plain(losses: Evaluator, reason: str) -> None:
    if plain := plain_among(losses):
        raise InputError(
            f"The evaluator '{plain.rule.name}' is plain Python, and {reason} A formula that is "
            "made with @sd.loss works there too."
        )


@dataclass(frozen=True)
class FlatEvaluator:
    """On a sample's flat outputs and targets."""

    loss: Loss
    shapes: Shapes

    def __call__(self, outputs: Any, targets: Any) -> tuple[float, Any]:
        assert self.loss.function
        name, is_single = self.loss.rule.name, len(self.shapes) == 1
        tensors = [self._tensors(np.array(each, float)) for each in (outputs, targets)]
        try:
            found = self.loss.function(*(x.popitem()[1] if is_single else x for x in tensors))
            return self._checked(found)
        except Exception:  # entering the context for each sample would take a tenth of the time
            with in_users_code(f"The evaluator '{name}' failed."):
                raise

    def _tensors(self, flat: Any) -> dict[str, Any]:
        found, start = {}, 0
        for name, shape in self.shapes.items():
            found[name] = flat[start : (start := start + math.prod(shape))].reshape(shape)
        return found

    def _checked(self, found: Any) -> tuple[float, Any]:
        if not isinstance(found, tuple | list) or len(found) != 2 or np.size(found[0]) != 1:
            raise InputError("It must return one number F, and then ∂F/∂y.")
        value, gradients = found
        if not isinstance(gradients, Mapping):
            if len(self.shapes) > 1:
                raise InputError(f"Its gradient must be a dictionary by: {listing(self.shapes)}.")
            gradients = dict.fromkeys(self.shapes, gradients)
        for name, each in gradients.items():
            if name not in self.shapes:
                raise unknown("output", str(name), self.shapes)
            if (
                np.shape(each) != self.shapes[name]
                and np.size(each) * math.prod(self.shapes[name]) != 1
            ):
                raise InputError(
                    f"Its gradient for '{name}' has shape {np.shape(each)}, and that output has "
                    f"{self.shapes[name]}."
                )
        flat = [
            np.asarray(gradients[name], float) if name in gradients else np.zeros(shape)
            for name, shape in self.shapes.items()
        ]
        return float(np.asarray(value).item()), np.concatenate(flat, axis=None)
