"""A run of a trained network, which takes raw rows and answers in the data's own terms."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from numpy.typing import NDArray

from selfdual.api.run import Run
from selfdual.graph.arrays import Floats, unflatten
from selfdual.training.settings import Recipe
from selfdual.training.trained import recipe_of
from selfdual.views.tables import Block, Table
from selfdual.views.tensors import VALUES_SHOWN

ROWS_SHOWN = 20


@dataclass(frozen=True, eq=False, repr=False)
class TrainedRun(Run):
    """Its inputs, outputs and gradients are the chip's signals, so they are scaled."""

    @cached_property
    def outputs(self) -> dict[str, Floats]:
        """The forward wave alone gives no output that serves only for training."""
        every = unflatten(self._result(self.trace.outputs), self.netlist.outputs)
        hidden = self._recipe.auxiliary if self.job.evaluator is None else ()
        return {name: signals for name, signals in every.items() if name not in hidden}

    @cached_property
    def predictions(self) -> dict[str, NDArray[Any]]:
        """For each output that was trained: class names, or numbers in the data's units."""
        found = {}
        for name, encoding in self._recipe.coding.outputs.items():
            if name in self._recipe.auxiliary:
                continue
            signals = self.outputs[name]
            answers = encoding.answers(signals.reshape(self.samples, -1))
            found[name] = answers if encoding.classes else answers.reshape(signals.shape)
        return found

    def to_json(self) -> dict[str, Any]:
        return super().to_json() | {"predictions": self.predictions}

    def blocks(self) -> list[Block]:
        if self.hazard:
            return super().blocks()
        rows = [
            (row + 1, *(_told(each[row]) for each in self.predictions.values()))
            for row in range(min(self.samples, ROWS_SHOWN))
        ]
        headers = "row", *(f"predicted {name}" for name in self.predictions)
        more = [f"--json gives all {self.samples:,} rows."] * (self.samples > ROWS_SHOWN)
        return [*super().blocks(), Table(headers, rows), *more]

    @property
    def _recipe(self) -> Recipe:
        return recipe_of(self.netlist)


def _told(answer: Any) -> str:
    if isinstance(answer, str):
        return str(answer)
    numbers = ", ".join(f"{number:.7g}" for number in answer.reshape(-1)[:VALUES_SHOWN])
    return numbers + ", ..." * bool(answer.size > VALUES_SHOWN)
