"""An evaluator in plain Python, as the engines call it."""

import numpy as np

from selfdual.engines.arithmetic import Fixed, Words
from selfdual.engines.chip import Chip
from selfdual.errors import InputError, brief
from selfdual.hardware.fixed import FLOAT, Format
from selfdual.rules.evaluators import FlatEvaluator, plain_among, refuse_plain
from selfdual.rules.losses import Evaluator, Loss

USUAL = 100  # outputs beyond this are blamed on the training, which has diverged


class Outside:
    """Its answers take the targets' place, and are rounded to the links' formats from there."""

    def __init__(self, chip: Chip, loss: Loss) -> None:
        self._evaluator, self._numbers = FlatEvaluator(loss, chip.netlist.outputs), chip.arithmetic
        self.format = FLOAT
        if isinstance(fixed := chip.arithmetic, Fixed):  # a bit more, so that an overflow counts
            self.format = Format(fixed.operands.bits + 1, fixed.operands.fraction)

    @classmethod
    def of(cls, chip: Chip, evaluator: Evaluator | None) -> Outside | None:
        if evaluator and (construction := chip.wiring.construction).embedded:
            refuse_plain(
                evaluator,
                f"the {construction} construction builds its evaluator of elements. Choose one "
                "whose evaluator is outside, such as self-dual or loaded.",
            )
        return cls(chip, loss) if (loss := plain_among(evaluator)) else None

    def __call__(self, outputs: Words, targets: Words) -> Words:
        numbers = self._numbers
        _, gradient = self._evaluator(numbers.decode(outputs), numbers.decode(targets))
        if (
            not np.isfinite(gradient).all()
            and np.abs(found := numbers.decode(outputs)).max() < USUAL
        ):
            raise InputError(
                f"The evaluator '{self._evaluator.loss.rule.name}' gave a gradient that is not "
                f"finite, for the outputs {brief(found)}."
            )
        return numbers.encode(
            gradient if self.format is FLOAT else np.nan_to_num(gradient), self.format
        )[0]
