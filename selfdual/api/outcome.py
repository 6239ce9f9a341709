"""The result of training."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from selfdual.api.samples import Samples
from selfdual.api.simulation import predict
from selfdual.data.holding_out import Rows
from selfdual.engines.job import TrainingJob
from selfdual.files import FilePath, replacing
from selfdual.graph.arrays import Floats
from selfdual.hardware.settings import LayerNumbers
from selfdual.training.advice import Trial
from selfdual.training.costs import Costs
from selfdual.training.diagnosis import LayerDiagnosis
from selfdual.training.loop import Scores
from selfdual.training.ranges import Range, Ranges
from selfdual.training.settings import Recipe
from selfdual.training.trained import TrainedNetwork
from selfdual.views.cost_tables import with_meanings
from selfdual.views.destinations import write_text
from selfdual.views.drawing import Drawing, FigureSize
from selfdual.views.folded_tables import cost_table, folded_json
from selfdual.views.meanings import TRAINING
from selfdual.views.tables import Block, Printable, Table
from selfdual.wiring.constructions import construction_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from selfdual.rtl.folded.fitting import FoldedCost


@dataclass(frozen=True, eq=False, repr=False)
class Training(Printable):
    """`network` has the learned weights, and serves wherever a network does."""

    network: TrainedNetwork
    engine: str
    samples: int
    train_seconds: float  # in the training waves alone
    costs: Costs
    start: Scores  # of the starting weights
    history: tuple[Scores, ...]
    kept: Scores  # the point, among those, whose weights `network` has
    diagnosis: dict[str, LayerDiagnosis]
    advice: str | None  # what to change, if learning went poorly
    trials: tuple[Trial, ...]  # the short runs that the advice rests on
    test_rows: Rows  # the numbers of the rows that were held out
    validation_rows: Rows  # and of the training rows that were set aside
    notes: tuple[str, ...]
    _ranges: Ranges
    folded: FoldedCost | None = None

    @property
    def recipe(self) -> Recipe:
        return self.network.recipe

    @property
    def weights(self) -> dict[str, Floats]:
        return dict(self.network.parameters)

    @property
    def scores(self) -> dict[str, float]:
        """The kept weights' losses and metrics, such as `train_loss` and `test_r2`."""
        return {name: value for name, value in self.kept.items() if name != "epoch"}

    @property
    def test_accuracy(self) -> float | None:
        """None without classes or without held-out rows."""
        return self.scores.get("test_accuracy")

    @property
    def test_loss(self) -> float | None:
        return self.scores.get("test_loss")

    @property
    def ticks(self) -> int:
        return self.costs.ticks

    @property
    def epochs(self) -> int:
        """How many were run."""
        return int(self.history[-1]["epoch"])

    @property
    def best(self) -> Scores:
        """The point with the best held-out accuracy, or else loss. It decides nothing."""
        rows, points = "test" if len(self.test_rows) else "train", (self.start, *self.history)
        return min(points, key=lambda p: (-p.get(f"{rows}_accuracy", 0), p[f"{rows}_loss"]))

    @property
    def formats(self) -> dict[str, dict[str, str]]:
        """Those that the hardware sets by layer, such as `bits` has placed."""
        layers = self.recipe.hardware.numbers.layer.items()
        return {name: each.model_dump(exclude_none=True) for name, each in layers}

    def save_hardware(self, path: FilePath) -> None:
        """Write the hardware file of the chip that was trained."""
        with replacing(path) as scratch:
            scratch.write_text(self.recipe.hardware.toml(), "utf-8")

    def predict(self, inputs: Samples) -> Any:
        """Class names or numbers for raw rows, from the chip that was trained."""
        return predict(self.network, inputs)

    def code(self) -> str:
        """The training loop that the compiled engine makes for this run, as LLVM's text."""
        from selfdual.engines.compiled import code_for

        recipe = self.recipe
        settings = recipe.evaluator, recipe.optimiser, recipe.used_batch
        return code_for(TrainingJob(recipe.chip(self.network), *settings))

    @cached_property
    def ranges(self) -> list[Range]:
        """The sizes of each layer's signals, gradients and weights, with their formats."""
        return self._ranges.found()

    def plot(
        self, path: FilePath | None = None, *, figsize: FigureSize = None, ax: Axes | None = None
    ) -> Figure:
        """The learning curve, also saved if a path is given."""
        from selfdual.views.curve import draw

        title = f"{self.network.name}, {self._chip()}"
        return Drawing(path, figsize, ax).of(draw, (self.start, *self.history), title)

    def plot_ranges(
        self, path: FilePath | None = None, *, figsize: FigureSize = None, ax: Axes | None = None
    ) -> Figure:
        from selfdual.views.ranges import draw

        return Drawing(path, figsize, ax).of(
            draw, self.ranges, f"{self.network.name}, {self._chip()}"
        )

    def to_csv(self, path: FilePath) -> None:
        """Write the history, with a row for each point."""
        points = self.start, *self.history
        names = [*dict.fromkeys(name for point in points for name in point)]
        write_text(path, "table", Table(names, [[*map(x.get, names)] for x in points]).csv())

    def report(self, path: FilePath) -> None:
        """Write one offline HTML file with the curve, the values' ranges, diagnosis and costs."""
        from selfdual.views import training_page as page
        from selfdual.views.pages import constructions_section
        from selfdual.views.report import Section, page_for, settings_table, write_report

        recipe = self.recipe
        settings = recipe.model_dump(include={"seed", "epochs", "batch", "test_share", "scale"})
        with page_for(path):
            sections = [
                page.learning_section((self.start, *self.history), self._learning()),
                page.ranges_section(self.ranges, self._format_table()),
                page.diagnosis_section([self._diagnosis(), *self._trial_table()]),
                Section("Cost", self._costs(explained=True)),
                constructions_section([construction_of(recipe.construction)]),
                Section("Notes", self.notes),
                Section("Settings", [settings_table(settings, recipe.hardware)], folded=True),
            ]
            write_report(
                path, self.network.name, [self._finding(), self._title()], sections, self.advice
            )

    def to_json(self) -> dict[str, Any]:
        recipe = self.recipe
        return {
            "network": self.network.name,
            "construction": str(recipe.construction),
            "prune": bool(recipe.pruning),
            "engine": self.engine,
            "test_accuracy": self.test_accuracy,
            "test_loss": self.test_loss,
            **self.scores,
            **{
                f"{when}_{name}": point.get(name)
                for when, point in self._points().items()
                for name in dict.fromkeys(["epoch", "test_accuracy", "test_loss", *point])
                if name.startswith("test_") or (name == "epoch" and when == "best")
            },
            "samples": self.samples,
            "train_seconds": self.train_seconds,
            **self.costs._asdict(),
            "folded": self.folded and folded_json(self.folded),
            "epochs": self.epochs,
            "kept_epoch": self.kept["epoch"],
            "batch": recipe.used_batch,
            "optimiser": recipe.optimiser.name,
            "rate": recipe.optimiser.rate,
            "losses": [term.model_dump(exclude={"rule"}) for term in recipe.losses],
            "seed": recipe.seed,
            "diagnosis": {layer: each._asdict() for layer, each in self.diagnosis.items()},
            "advice": self.advice,
            "trials": [each._asdict() for each in self.trials],
            "numbers": recipe.hardware.numbers.model_dump(exclude_none=True),
            "history": list(self.history),
            "notes": list(self.notes),
        }

    def blocks(self) -> list[Block]:
        return [
            self._title(),
            *self._learning(),
            *self._costs(),
            *self._format_table(),
            self._diagnosis(),
            *self.notes,
            *self._trial_table(),
            *filter(None, [self.advice]),
        ]

    def _title(self) -> str:
        recipe = self.recipe
        losses = " + ".join(dict.fromkeys(term.name.replace("_", "-") for term in recipe.losses))
        return (
            f"{self.network.name}, {self._chip()}, on the {self.engine} engine: "
            f"{self.epochs:,} epoch{'s' * (self.epochs > 1)} of {recipe.optimiser.name} on "
            f"{losses}, rate {recipe.optimiser.rate:g}, batch {recipe.used_batch:,}."
        )

    def _finding(self) -> str:
        key, rows = ("test", "held-out") if len(self.test_rows) else ("train", "training")
        name = next(x for x in ("accuracy", "r2", "loss") if f"{key}_{x}" in self.kept)
        first, last = (
            format(x[f"{key}_{name}"], ".1%" if name == "accuracy" else ".3g")
            for x in (self.start, self.kept)
        )
        return f"On the simulated chip, the {rows} {name} went from {first} to {last}."

    def _learning(self) -> list[Block]:
        scores = self.scores
        names = [name.removeprefix("train_") for name in scores if name.startswith("train_")]
        rows = [(name, scores[f"train_{name}"], scores.get(f"test_{name}")) for name in names]
        held_out = f"held out ({len(self.test_rows):,} rows)"
        return [Table(("", "training", held_out), rows), *self._course()]

    def _costs(self, explained: bool = False) -> list[Block]:
        costs = self.costs
        figures = costs._asdict() | {
            "samples": self.samples,
            "interval": costs.interval if self.recipe.used_batch > 1 else None,
            "optimiser_values": costs.optimiser_values or None,
            "train_seconds": round(self.train_seconds, 3),
        }
        rows = [
            (x.label, figures[key], x.meaning)
            for key, x in TRAINING.items()
            if figures[key] is not None
        ]
        folded = [cost_table({"folded": self.folded}, explained)] if self.folded else []
        return [with_meanings(Table(("cost", ""), rows), explained), *folded]

    def _diagnosis(self) -> Table:
        layers = [
            (layer, count, lost and round(100 * lost, 1), angle and round(angle, 2))
            for layer, (count, lost, angle) in self.diagnosis.items()
        ]
        return Table(
            ("layer", "saturations", "updates rounded to 0, %", "gradient angle, °"), layers
        )

    def _points(self) -> dict[str, Scores]:
        return {"start": self.start, "best": self.best, "last": self.history[-1]}

    def _course(self) -> list[Block]:
        rows, title = ("test_", "held out") if len(self.test_rows) else ("train_", "training")
        names, points = [key for key in self.start if key.startswith(rows)], self._points()
        if self.recipe.validates:
            points["kept"] = self.kept
        table = Table(
            (title, "epoch", *(name.removeprefix(rows) for name in names)),
            [(when, point["epoch"], *map(point.get, names)) for when, point in points.items()],
        )
        why = (
            f"The weights that were kept did best on {len(self.validation_rows):,} of the training "
            "rows, which were set aside for that."
        )
        return [table, *[why] * self.recipe.validates]

    def _format_table(self) -> list[Block]:
        numbers, layers = self.recipe.hardware.numbers, self.formats.items()
        if not numbers.formats:
            return []
        keys = [key for key in LayerNumbers.model_fields if any(key in own for _, own in layers)]
        table = Table(("layer", *keys), [(name, *map(own.get, keys)) for name, own in layers])
        told = [f"Products are {numbers.products}."] * bool(numbers.products)
        told += [f"Updates are rounded by the mode {numbers.update_rounding}."] * bool(
            numbers.update_rounding
        )
        return [*[table] * bool(layers), *[" ".join(told)] * bool(told)]

    def _trial_table(self) -> list[Block]:
        name = "accuracy" if "train_accuracy" in self.start else "r2"
        rows = [(each.change, each.start, each.samples, each.score) for each in self.trials]
        return [Table(("change tried", "from weights", "samples", name), rows)] * bool(rows)

    def _chip(self) -> str:
        hardware = self.recipe.hardware
        numbers = hardware.numbers.title + f", {hardware.numbers.rounding}" * bool(
            hardware.numbers.formats
        )
        flawed = " with imperfections" * bool(hardware.flaws)
        return (
            f"{'pruned ' * bool(self.recipe.pruning)}{self.recipe.construction}, {numbers}{flawed}"
        )
