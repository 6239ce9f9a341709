"""The result of training."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from selfdual.api.samples import Samples
from selfdual.api.simulation import predict
from selfdual.data.holding_out import Rows
from selfdual.engines.job import TrainingJob
from selfdual.files import FilePath
from selfdual.graph.arrays import Floats
from selfdual.training.costs import Costs
from selfdual.training.diagnosis import LayerDiagnosis
from selfdual.training.loop import Scores
from selfdual.training.settings import Recipe
from selfdual.training.trained import TrainedNetwork
from selfdual.views.destinations import check_destination
from selfdual.views.tables import Block, Printable, Table

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, repr=False)
class Training(Printable):
    """`network` has the learned weights, and serves wherever a network does."""

    network: TrainedNetwork
    engine: str
    samples: int
    train_seconds: float  # in the training waves alone
    costs: Costs
    history: tuple[Scores, ...]
    diagnosis: dict[str, LayerDiagnosis]
    advice: str | None  # what to change, if learning went poorly
    test_rows: Rows  # the numbers of the rows that were held out
    notes: tuple[str, ...]

    @property
    def recipe(self) -> Recipe:
        return self.network.recipe

    @property
    def weights(self) -> dict[str, Floats]:
        return dict(self.network.parameters)

    @property
    def scores(self) -> dict[str, float]:
        """The last losses and metrics, such as `train_loss` and `test_r2`."""
        return {name: value for name, value in self.history[-1].items() if name != "epoch"}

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

    def predict(self, inputs: Samples) -> Any:
        """Class names or numbers for raw rows, from the chip that was trained."""
        return predict(self.network, inputs)

    def code(self) -> str:
        """The training loop that the compiled engine makes for this run, as LLVM's text."""
        from selfdual.engines.compiled import code_for

        recipe = self.recipe
        settings = recipe.evaluator, recipe.optimiser, recipe.used_batch
        return code_for(TrainingJob(recipe.chip(self.network), *settings))

    def plot(self, path: FilePath | None = None) -> Figure:
        """The learning curve, also saved if a path is given."""
        from selfdual.views.curve import learning_curve

        check_destination(path, "plot")
        return learning_curve(self.history, f"{self.network.name}, {self._chip()}").saved(path)

    def to_json(self) -> dict[str, Any]:
        recipe = self.recipe
        return {
            "network": self.network.name,
            "construction": recipe.construction,
            "prune": bool(recipe.pruning),
            "engine": self.engine,
            "test_accuracy": self.test_accuracy,
            "test_loss": self.test_loss,
            **self.scores,
            "samples": self.samples,
            "train_seconds": self.train_seconds,
            **self.costs._asdict(),
            "epochs": recipe.epochs,
            "batch": recipe.used_batch,
            "optimiser": recipe.optimiser.name,
            "rate": recipe.optimiser.rate,
            "losses": [term.model_dump(exclude={"rule"}) for term in recipe.losses],
            "seed": recipe.seed,
            "diagnosis": {layer: each._asdict() for layer, each in self.diagnosis.items()},
            "advice": self.advice,
            "history": list(self.history),
            "notes": list(self.notes),
        }

    def blocks(self) -> list[Block]:
        recipe, costs, scores = self.recipe, self.costs, self.scores
        losses = " + ".join(dict.fromkeys(term.name.replace("_", "-") for term in recipe.losses))
        title = (
            f"{self.network.name}, {self._chip()}, on the {self.engine} engine: "
            f"{recipe.epochs:,} epoch{'s' * (recipe.epochs > 1)} of {recipe.optimiser.name} on "
            f"{losses}, rate {recipe.optimiser.rate:g}, batch {recipe.used_batch:,}."
        )
        names = [name.removeprefix("train_") for name in scores if name.startswith("train_")]
        learning = [(name, scores[f"train_{name}"], scores.get(f"test_{name}")) for name in names]
        spent = [
            ("samples", self.samples),
            ("simulated ticks", costs.ticks),
            *[("  between a batch's samples", costs.interval)] * (recipe.used_batch > 1),
            ("links", costs.links),
            ("stored values", costs.stored_values),
            *[("  and in the optimiser", costs.optimiser_values)] * (costs.optimiser_values > 0),
            ("seconds of training", round(self.train_seconds, 3)),
        ]
        layers = [
            (layer, count, lost and round(100 * lost, 1), angle and round(angle, 2))
            for layer, (count, lost, angle) in self.diagnosis.items()
        ]
        held_out = f"held out ({len(self.test_rows):,} rows)"
        return [
            title,
            Table(("", "training", held_out), learning),
            Table(("cost", ""), spent),
            Table(("layer", "saturations", "updates rounded to 0, %", "gradient angle, °"), layers),
            *self.notes,
            *filter(None, [self.advice]),
        ]

    def _chip(self) -> str:
        hardware = self.recipe.hardware
        formats = dict.fromkeys(map(str, hardware.numbers.formats.values()))
        numbers = f"{' / '.join(formats)} {hardware.numbers.rounding}" if formats else "float64"
        flawed = " with imperfections" * bool(hardware.flaws)
        return (
            f"{'pruned ' * bool(self.recipe.pruning)}{self.recipe.construction}, {numbers}{flawed}"
        )
