"""How rows of data become signals, and outputs become answers."""

import math
from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from selfdual.data.labels import Labels
from selfdual.data.tables import Form
from selfdual.errors import InputError
from selfdual.graph.arrays import Floats, unflatten
from selfdual.graph.names import Shape
from selfdual.hardware.validation import Settings
from selfdual.netlist.netlist import Netlist

type Target = Labels | Floats  # the numbers are (row, column)


class Scaling(Settings):
    """A signal is (value − offset) × gain, with one of each for all columns or for each."""

    offset: tuple[float, ...] = (0.0,)
    gain: tuple[float, ...] = (1.0,)

    @classmethod
    def fitted(cls, rows: Floats, together: bool = False, constant_gain: float = 1.0) -> Scaling:
        """Centres each column, or all `together`, and brings it within ±1."""
        values = rows.reshape(-1, 1) if together else rows
        with np.errstate(all="ignore"):
            low, middle, high = values.min(axis=0), values.mean(axis=0), values.max(axis=0)
            gain = np.where(low < high, 1 / np.maximum(high - middle, middle - low), constant_gain)
        if not np.isfinite(np.array([middle, gain])).all():
            raise InputError(
                "The data's numbers are too large or small to scale. Change their units."
            )
        return cls(offset=middle.tolist(), gain=gain.tolist())

    @classmethod
    def of_inputs(cls, netlist: Netlist, rows: Floats) -> Scaling:
        """An image is scaled as a whole, so that shared weights see its pixels alike."""
        offsets, gains = [], []
        for tensor in unflatten(rows, netlist.inputs).values():
            flat, image = tensor.reshape(len(rows), -1), sum(n > 1 for n in tensor.shape[1:]) > 1
            # A column that never varied has taught its weights nothing, so it is shut off.
            scaling = cls.fitted(flat, together=image, constant_gain=0.0)
            offsets += np.broadcast_to(scaling.offset, flat.shape[1]).tolist()
            gains += np.broadcast_to(scaling.gain, flat.shape[1]).tolist()
        return cls(offset=tuple(offsets), gain=tuple(gains))

    def to_signals(self, values: NDArray[Any]) -> Floats:
        signals: Floats = np.subtract(values, self.offset, dtype=float)
        signals *= self.gain
        return signals

    def to_values(self, signals: NDArray[Any]) -> Floats:
        return np.asarray(signals / self.gain + self.offset)


class OutputEncoding(Settings):
    """What an output stands for: one of some classes, or else numbers."""

    classes: tuple[str, ...] = ()
    logits: bool = False  # whether it was trained with a cross-entropy
    scaling: Scaling = Field(default_factory=Scaling)

    def to_signals(self, target: Target, size: int) -> Floats:
        """Scaled numbers; or 1 at a row's class and 0 elsewhere."""
        # Two classes may be labelled with any two numbers; a row of several is the signals.
        labelled = size == 1 and self.classes
        if not isinstance(target, Labels) and target.shape[1] == size and not labelled:
            return self.scaling.to_signals(target)
        if not self.classes or not (isinstance(target, Labels) or target.shape[1] == 1):
            raise InputError(
                f"This network was trained for other targets. Give {size:,} number(s)."
            )
        numbers = (target if isinstance(target, Labels) else Labels.of(target)).among(self.classes)
        return np.asarray(numbers[:, None] == np.arange(len(self.classes))[-size:], float)

    def chosen(self, signals: NDArray[Any]) -> NDArray[np.intp]:
        """The number of the class in each row."""
        if signals.shape[1] > 1:
            return np.asarray(signals.argmax(axis=1))
        return np.asarray(signals[:, 0] > (0 if self.logits else 0.5), np.intp)

    def answers(self, signals: NDArray[Any]) -> NDArray[Any]:
        """Class names, or numbers in the data's own units."""
        if self.classes:
            return np.asarray(np.array(self.classes)[self.chosen(signals)])
        return self.scaling.to_values(signals)


def marked(targets: Floats) -> NDArray[np.intp]:
    """The class that each row of target signals stands for."""
    return OutputEncoding().chosen(targets)


class Columns(Settings):
    """Which columns of a table a network reads: by name, or by place in a table as wide."""

    inputs: tuple[str, ...] = ()
    targets: tuple[str, ...] = ()
    width: int = 0
    input_places: tuple[int, ...] = ()
    target_places: tuple[int, ...] = ()
    # The values of each input that is text, under its number among the inputs. Each is a signal.
    categories: dict[int, tuple[str, ...]] = Field(default_factory=dict)
    output_targets: dict[str, tuple[str, ...]] = Field(default_factory=dict)  # if given apart

    @classmethod
    def of_signals(cls, names: Sequence[str]) -> Self:
        """The columns that have these `signal_names`."""
        inputs, categories = list[str](), {}
        for column, group in groupby(names, lambda name: name.partition("=")[0]):
            own = list(group)
            if len(own) > 1 and column not in own:
                categories[len(inputs)] = tuple(name.partition("=")[2] for name in own)
                own = [column]
            inputs += own
        return cls(inputs=tuple(inputs), categories=categories)

    @classmethod
    def joined(cls, parts: Sequence[Columns]) -> Self:
        """The input columns of several tables, side by side."""
        names, categories = list[str](), dict[int, tuple[str, ...]]()
        for part in parts:
            categories |= {len(names) + i: each for i, each in part.categories.items()}
            names += part.inputs
        return cls(inputs=tuple(names), categories=categories)

    def by_input(self, shapes: Mapping[str, Shape]) -> dict[str, Columns]:
        """The columns that each of a network's inputs reads."""
        if len(shapes) == 1:
            return dict.fromkeys(shapes, self)
        ends = np.cumsum([len(self.categories.get(i, [0])) for i in range(len(self.inputs))])
        cuts = np.searchsorted(ends, np.cumsum([0, *map(math.prod, shapes.values())]), "right")
        return {
            name: Columns(
                inputs=self.inputs[start:stop],
                categories={i - start: c for i, c in self.categories.items() if start <= i < stop},
            )
            for name, start, stop in zip(shapes, cuts.tolist(), cuts[1:].tolist(), strict=False)
        }

    def targets_of(self, output: str) -> tuple[str, ...]:
        return self.output_targets.get(output, self.targets)

    @property
    def signal_names(self) -> list[str]:
        return [
            name if value is None else f"{name}={value}"
            for i, name in enumerate(self.inputs or (f"column {p + 1}" for p in self.input_places))
            for value in self.categories.get(i, [None])
        ]


class DataEncoding(Settings):
    columns: Columns = Field(default_factory=Columns)
    form: Form = Field(default_factory=Form)
    means: tuple[float, ...] = ()  # of each input, if they stand in for missing values
    scaling: Scaling = Field(default_factory=Scaling)
    outputs: dict[str, OutputEncoding] = Field(default_factory=dict)

    @property
    def classes(self) -> list[str]:
        return [name for each in self.outputs.values() for name in each.classes]

    def filled(self, rows: Floats) -> Floats:
        return np.where(np.isnan(rows), self.means, rows) if self.means else rows

    def to_signals(self, rows: Floats) -> Floats:
        return self.scaling.to_signals(self.filled(rows))
